"""The store: one contract and one set of SQL, on either backend."""

import itertools
import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from toolrank._closing import Closing
from toolrank._collector import collector_paused
from toolrank._storage import Bookmark, Example, News
from toolrank._store.backend import Backend, Cursor, DamagedError, ReadOnlyError
from toolrank._store.cache import TRIM_INTERVAL, Cache, Capacity, keep_latest
from toolrank._store.examples import delete_examples, insert_examples
from toolrank._store.schema import Revisions, label, read_revisions, to_body
from toolrank._store.sources import SourceRows, write_sources
from toolrank._tool import Tool

T = TypeVar("T")

CAPACITY = Capacity(vectors=2_000_000, ledger=1_000_000)
HEADS_KEPT = 5
MAX_USAGE_ROWS = 100_000


@dataclass(frozen=True)
class StoredSource:
    """`updated_at` is when its config or one of its tools last changed."""

    name: str
    config: dict[str, Any]
    tool_count: int
    updated_at: datetime


@dataclass(frozen=True)
class Usage:
    """`calls` includes the `failures`."""

    caller: str
    tool_id: str
    calls: int
    failures: int


class Store(Cache, Closing):
    """A `Storage`, and the means to change it. Safe across threads, processes and forks."""

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend, CAPACITY)
        self._usage_writes = itertools.count()

    @property
    def location(self) -> str:
        """The folder, or the URL without its password."""
        return self._backend.location

    def revisions(self) -> Revisions:
        return read_revisions(self._backend)

    def sources(self) -> list[StoredSource]:
        sources = self._load(
            lambda body, count, at: StoredSource(
                body["name"], body["config"], count, datetime.fromtimestamp(at, UTC)
            ),
            "SELECT body, (SELECT COUNT(*) FROM toolrank_tools WHERE source = name), updated_at "
            "FROM toolrank_sources",
        )
        return sorted(sources, key=attrgetter("name"))

    def tools(self, source: str | None = None) -> list[Tool]:
        where, parameters = ("", []) if source is None else ("WHERE source = ?", [label(source)])
        tools = self._load(lambda body: Tool(**body), f"SELECT body FROM toolrank_tools {where}", parameters)
        return sorted(tools, key=attrgetter("id"))

    def update(
        self, put: Sequence[tuple[str, Mapping[str, Any], Sequence[Tool]]] = (), remove: Sequence[str] = ()
    ) -> None:
        """Remove sources by name, and add or replace others as (name, config, tools). All of it, or none."""
        sources = {name: SourceRows.of(name, config, tools) for name, config, tools in put}
        names = [remove] if isinstance(remove, str) else remove
        self._change("tools", lambda cursor: write_sources(cursor, [*sources.values()], names))

    def put_vectors(self, model: str, vectors: Mapping[bytes, NDArray[np.float32]]) -> None:
        """A read-only store drops them, so that it can still be searched."""
        with suppress(ReadOnlyError):
            super().put_vectors(model, vectors)

    def examples(self) -> list[Example]:
        return self._load(
            lambda body, origin: Example(body[0], body[1], body[2], origin),
            "SELECT body, origin FROM toolrank_examples ORDER BY seq",
        )

    def _news(self, since: Bookmark) -> News:
        """A new example advances the revision by one, so any further advance is another kind of change."""
        if since.revision >= 0:
            added, now = self._examples_after(since.last_row)
            if now.revision - since.revision == len(added):
                return News(added, False, now)
        everything, now = self._examples_after(0)
        return News(everything, True, now)

    def _examples_after(self, row: int) -> tuple[list[Example], Bookmark]:
        # One statement, so that the revision and the rows are of one moment.
        rows = self._load(
            lambda body, origin, *place: (body and Example(body[0], body[1], body[2], origin), place),
            "SELECT body, origin, 0, seq FROM toolrank_examples WHERE seq > ? "
            "UNION ALL SELECT 'null', '', learning, 0 FROM toolrank_meta ORDER BY 4",
            [row],
        )
        (_, (revision, _)), (_, (_, last_row)) = rows[0], rows[-1]
        return [example for example, _ in rows[1:]], Bookmark(revision, last_row or row)

    def add_examples(self, examples: Sequence[Example]) -> None:
        self._change("learning", lambda cursor: insert_examples(cursor, examples), by_count=True)

    def forget_examples(
        self, *, tool_id: str | None = None, request: str | None = None, caller: str | None = None
    ) -> int:
        """Delete the examples that match everything given, or all of them, and return how many."""
        return self._change("learning", lambda cursor: delete_examples(cursor, tool_id, request, caller))

    def head(self, model: str) -> bytes | None:
        query = "SELECT head FROM toolrank_heads WHERE model = ? ORDER BY seq DESC LIMIT 1"
        return next((head for (head,) in self._backend.read(query, [label(model)])), None)

    def save_head(self, model: str, blob: bytes) -> None:
        def save(cursor: Cursor) -> bool:
            cursor.execute("INSERT INTO toolrank_heads (model, head) VALUES (?, ?)", [label(model), blob])
            cursor.execute(
                "DELETE FROM toolrank_heads WHERE model = ? AND seq NOT IN "
                "(SELECT seq FROM toolrank_heads WHERE model = ? ORDER BY seq DESC LIMIT ?)",
                [label(model), label(model), HEADS_KEPT],
            )
            return True

        self._change("learning", save)

    def roll_back_head(self, model: str) -> bool:
        """Go back to the head before this one, or to none. False if there was no head."""
        sql = "DELETE FROM toolrank_heads WHERE seq = (SELECT MAX(seq) FROM toolrank_heads WHERE model = ?)"
        return self._change("learning", lambda cursor: cursor.execute(sql, [label(model)]).rowcount > 0)

    def record_usage(self, tool_id: str, *, caller: str = "", failed: bool = False) -> None:
        if next(self._usage_writes) % TRIM_INTERVAL == 0:
            with self._backend.write() as cursor:
                keep_latest(cursor, "toolrank_usage", "used_at", MAX_USAGE_ROWS)
        with self._backend.write() as cursor:
            cursor.execute(
                "INSERT INTO toolrank_usage AS old VALUES (?, ?, ?, 1, ?, ?) ON CONFLICT (caller, tool_id) "
                "DO UPDATE SET calls = old.calls + 1, failures = old.failures + excluded.failures, "
                "used_at = excluded.used_at",
                [label(caller), label(tool_id), to_body([caller, tool_id]), int(failed), time.time()],
            )

    def usage(self) -> list[Usage]:
        """Counts for each caller and tool, the most called first."""
        return self._load(
            lambda body, calls, failures: Usage(body[0], body[1], calls, failures),
            "SELECT body, calls, failures FROM toolrank_usage ORDER BY calls DESC, used_at DESC",
        )

    def __repr__(self) -> str:
        return f"Store({self.location!r})"

    def _change(self, revision: str, write: Callable[[Cursor], T], *, by_count: bool = False) -> T:
        """Write, and advance the revision in the same transaction: by one, or by the changes reported."""
        self.revisions()  # A newer toolrank may have upgraded the store since it was opened.
        with self._backend.write(exclusive=True) as cursor:
            if changed := write(cursor):
                cursor.execute(
                    f"UPDATE toolrank_meta SET {revision} = {revision} + ?", [changed if by_count else 1]
                )
        return changed

    def _load(self, build: Callable[..., T], query: str, parameters: Sequence[Any] = ()) -> list[T]:
        """Build one object from each row, whose first column is a JSON body."""
        rows = self._backend.read(query, parameters)
        try:
            with collector_paused():
                # Parsed as one document, the bodies share their keys, which saves time and memory.
                bodies = json.loads(f"[{','.join(row[0] for row in rows)}]")
                return [build(body, *row[1:]) for body, row in zip(bodies, rows, strict=True)]
        except (ValueError, TypeError, LookupError) as error:
            raise DamagedError(self.location, "a row cannot be read") from error
