"""Working out what an ingest changes in a store."""

import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from toolrank._errors import SourceError, ToolrankWarning, UsageError
from toolrank._sources.files import by_source
from toolrank._sources.reading import Reading
from toolrank._sources.records import EntryRemovedError, Record, from_record, origin, to_record
from toolrank._sources.settings import Source, is_url
from toolrank._store import Store, open_store
from toolrank._store.backend import MissingError
from toolrank._tool import Tool


@dataclass(frozen=True)
class Change:
    """What becomes of one source. The lists hold tool ids."""

    name: str
    state: str  # new, changed, unchanged, removed or failed
    tool_count: int
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    failure: str = ""


class Ingest:
    """Collects readings, compares them with the store, and commits the difference in one step.

    A store that does not exist yet is made only when there is something to put in it.
    """

    def __init__(self, location: str) -> None:
        self._location = location
        self.store: Store | None = None
        with suppress(MissingError):
            self.store = open_store(location)
        self._stored = {source.name: source for source in self.store.sources()} if self.store else {}
        self._put: dict[str, tuple[str, dict[str, Any], list[Tool]]] = {}
        self._origins: dict[str, str] = {}
        self.changes: dict[str, Change] = {}

    def stored_sources(self) -> list[Source]:
        """The store's sources, to read again. A server that has left its config is removed."""
        sources: dict[object, Source] = {}
        for name, stored in self._stored.items():
            if "entry" not in stored.config:
                continue  # Its tools were put there by code.
            try:
                source = from_record(name, stored.config)
            except EntryRemovedError:
                self._remove(name)
            except SourceError as error:
                self._fail(name, str(error))
            else:
                sources.setdefault(_document(stored.config) or name, source)
        return list(sources.values())

    def remove_missing(self, configs: Collection[Path], sources: Sequence[Source]) -> None:
        """Remove the servers that these config files no longer list."""
        files, names = set(map(str, configs)), {source.name for source in sources}
        for name, stored in self._stored.items():
            if stored.config.get("config_file") in files and name not in names:
                self._remove(name)

    def add(self, reading: Reading) -> None:
        if reading.failure:
            self._fail(reading.source.name, reading.failure)
            self._remember(reading.source)
            return
        record = to_record(reading.source)
        groups = by_source(reading.tools, reading.source.name) or {reading.source.name: []}
        for name, failure in reading.unreadable.items():
            if self._would_lose_tools(name, record, groups.get(name, [])):
                groups.pop(name, None)
                self._fail(name, failure)
            else:
                warnings.warn(f"Skipped a file: {failure}", ToolrankWarning, stacklevel=2)
        for name, tools in groups.items():
            self._compare(name, record, tools)
        if document := _document(record):
            for name, stored in self._stored.items():
                if name not in self.changes and _document(stored.config) == document:
                    self._remove(name)

    def commit(self) -> None:
        remove = [name for name, change in self.changes.items() if change.state == "removed"]
        if self._put or remove:
            self.store = self.store or open_store(self._location, create=True)
            self.store.update(put=list(self._put.values()), remove=remove)

    def close(self) -> None:
        if self.store:
            self.store.close()

    def _compare(self, name: str, record: dict[str, Any], tools: list[Tool]) -> None:
        if name in self._origins:
            raise UsageError(
                f"Two sources are named {name!r}: {self._origins[name]} and {origin(record)}. "
                "Rename one, or ingest it by itself with --name"
            )
        self._origins[name] = origin(record)
        stored = self._stored.get(name)
        if stored and origin(stored.config) not in ("", origin(record)):
            message = f"{name}: replaces the source of that name from {origin(stored.config)}"
            warnings.warn(message, ToolrankWarning, stacklevel=2)
        old, new = self._old_tools(name), {tool.id: tool for tool in tools}
        same = stored is not None and old == new and _settings(stored.config) == _settings(record)
        if not same:
            self._put[name] = (name, record, tools)
        self.changes[name] = Change(
            name,
            "unchanged" if same else "changed" if stored else "new",
            len(new),
            added=sorted(new.keys() - old.keys()),
            changed=sorted(key for key in new.keys() & old.keys() if new[key] != old[key]),
            removed=sorted(old.keys() - new.keys()),
        )

    def _remember(self, source: Source) -> None:
        """A new server or URL that failed is kept without tools, so that it is tried again."""
        is_file = "document" in source.entry and not is_url(str(source.entry["document"]))
        if source.name not in self._stored and not is_file:
            self._put.setdefault(source.name, (source.name, to_record(source), []))

    def _would_lose_tools(self, name: str, record: Record, tools: Sequence[Tool]) -> bool:
        is_from_here = name in self._stored and _document(self._stored[name].config) == _document(record)
        return is_from_here and not self._old_tools(name).keys() <= {tool.id for tool in tools}

    def _remove(self, name: str) -> None:
        self.changes[name] = Change(name, "removed", 0, removed=sorted(self._old_tools(name)))

    def _fail(self, name: str, failure: str) -> None:
        kept = self._stored[name].tool_count if name in self._stored else 0
        self.changes[name] = Change(name, "failed", kept, failure=failure)

    def _old_tools(self, name: str) -> dict[str, Tool]:
        return {tool.id: tool for tool in self.store.tools(name)} if self.store else {}


def _document(record: Record) -> tuple[str, str] | None:
    """Equal for the sources that came from one file or folder in one reading."""
    entry = record.get("entry", {})
    return (entry["document"], entry.get("name", "")) if "document" in entry else None


def _settings(record: Record) -> Record:
    """Where toolrank was run from matters only to a command."""
    return (
        record if "config_file" in record or "command" in record.get("entry", {}) else record.get("entry", {})
    )
