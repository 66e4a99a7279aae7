"""The tools that can be called now, by source: from files, from live servers and from a store."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from toolrank._errors import LimitError, SourceError, StoreError, ToolrankError, UsageError
from toolrank._forks import reset_now_and_after_fork
from toolrank._sources.files import by_source, load_tools
from toolrank._sources.mcp_config import is_config_file, read_config
from toolrank._sources.records import Record, switched_on, to_record
from toolrank._sources.secrets import Redactor
from toolrank._sources.settings import Source
from toolrank._tool import Tool
from toolrank._unicode import well_formed

if TYPE_CHECKING:
    from toolrank._store import Store

logger = logging.getLogger("toolrank")

_STORE_PAUSE_SECONDS = 5.0
_SPEC_KEYS = ("spec", "name", "base_url", "headers", "allow_writes", "include", "exclude")

# A path, or a spec's path with how to call it.
SourceLike: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class SourceEntry:
    record: Record = field(repr=False)
    tools: tuple[Tool, ...] = ()
    is_stored: bool = False


class LiveCatalogue:
    """Safe for threads. `entries` and `tools` are replaced, never changed in place."""

    def __init__(self, sources: Iterable[SourceLike], store: "Store | None") -> None:
        self.listeners: list[Callable[[], object]] = []
        self.entries: dict[str, SourceEntry] = {}
        self.tools: tuple[Tool, ...] = ()
        self._owners: dict[str, str] = {}
        self._store = store
        self._revision: int | None = None
        self._paused_until = 0.0
        reset_now_and_after_fork(self)
        self._publish(_read_sources(sources))
        if store is not None:
            self._load(store)

    def _reset_threads(self) -> None:
        self._lock = threading.RLock()

    def source_of(self, tool: Tool) -> str | None:
        return self._owners.get(tool.id)

    def refresh(self) -> None:
        """Take in what was ingested since. While the store is away, the last tools stand."""
        if self._store is None or time.monotonic() < self._paused_until:
            return
        try:
            self._load(self._store)
        except StoreError as error:
            if not self._paused_until:
                logger.warning("Calling the tools last read, since the store cannot be: %s", error)
            self._paused_until = time.monotonic() + _STORE_PAUSE_SECONDS
        else:
            self._paused_until = 0.0

    def listed(self, name: str, record: Record, tools: Sequence[Tool]) -> None:
        """Take a server's own list, and pass it on to the store."""
        self.refresh()
        try:
            current = _offered(name, record, tools)
        except ToolrankError as error:
            logger.warning("%s keeps its tools, since its settings cannot be read: %s", name, error)
            return
        with self._lock:
            entry = self.entries.get(name)
            if entry is None or entry.record != record or entry.tools == current:
                return
            if entry.is_stored and self._store is not None:
                try:
                    self._store.update(put=[(name, dict(record), current)])
                except ToolrankError as error:
                    logger.warning("The new tools of %s could not be stored: %s", name, error)
            self._publish({**self.entries, name: replace(entry, tools=current)})

    def _load(self, store: "Store") -> None:
        if (revision := store.revisions().tools) == self._revision:
            return
        with self._lock:
            entries = {name: entry for name, entry in self.entries.items() if not entry.is_stored}
            for source in store.sources():
                tools = tuple(store.tools(source.name))
                # Without its settings a source cannot be reached, and a call says why.
                with suppress(SourceError, LimitError):
                    tools = _offered(source.name, source.config, tools)
                entries.setdefault(source.name, SourceEntry(source.config, tools, is_stored=True))
            self._publish(entries)
            self._revision = revision

    def _publish(self, entries: dict[str, SourceEntry]) -> None:
        # Unchanged tools stay the same objects, which is what lets a retriever skip them.
        known = {tool.id: tool for tool in self.tools}
        tools: dict[str, Tool] = {}
        owners: dict[str, str] = {}
        for name, entry in entries.items():
            kept = tuple(known[tool.id] if known.get(tool.id) == tool else tool for tool in entry.tools)
            entries[name] = replace(entry, tools=kept)
            for tool in kept:
                tools.setdefault(tool.id, tool)
                owners.setdefault(tool.id, name)
        self.entries, self._owners = entries, owners
        if (current := tuple(tools.values())) != self.tools:
            self.tools = current
            self._tell_listeners()

    def _tell_listeners(self) -> None:
        for listener in self.listeners:
            try:
                listener()
            except Exception:
                logger.exception("A listener for changed tools failed")


def _offered(name: str, record: Record, tools: Sequence[Tool]) -> tuple[Tool, ...]:
    """The tools that are switched on, in a fixed order, and fit to be sent."""
    offered = []
    for tool in switched_on(name, record, tools):
        fields = tool.to_dict()
        offered.append(tool if (sound := well_formed(fields)) is fields else Tool(**sound))
    return tuple(sorted(offered, key=attrgetter("id")))


def _read_sources(sources: Iterable[SourceLike]) -> dict[str, SourceEntry]:
    entries: dict[str, SourceEntry] = {}
    for source in sources:
        found = _read_spec(source) if isinstance(source, Mapping) else _read_path(Path(source))
        for name, entry in found.items():
            if entries.setdefault(name, entry) != entry:
                raise UsageError(f"Two sources are named {name!r}. Rename one")
    return entries


def _read_path(path: Path) -> dict[str, SourceEntry]:
    if is_config_file(path):
        return {source.name: SourceEntry(to_record(source)) for source in read_config(path)}
    return _read_file(path, {})


def _read_spec(options: Mapping[str, Any]) -> dict[str, SourceEntry]:
    if "spec" not in options or not options.keys() <= set(_SPEC_KEYS):
        raise UsageError(
            f"A source given as a dict takes the keys {', '.join(_SPEC_KEYS)}, and needs the first"
        )
    if is_config_file(path := Path(options["spec"])):
        raise UsageError(f"{path} is an MCP config, whose servers take their settings from the file")
    entry = {**options, "document": str(path)}
    try:
        Source(path.stem, entry).resolve(Redactor())  # A mistake shows now, and not at the first call.
    except SourceError as error:
        raise SourceError(f"{path}: {error}") from None
    return _read_file(path, {"entry": entry}, options.get("name"))


def _read_file(path: Path, record: Record, source: str | None = None) -> dict[str, SourceEntry]:
    groups = by_source(load_tools(path, source=source), path.stem)
    return {
        name: SourceEntry(record, tuple(switched_on(name, record, group))) for name, group in groups.items()
    }
