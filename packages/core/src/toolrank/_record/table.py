"""The record's tables, in SQL that both backends run. docs/store.md describes them."""

import json
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from toolrank._record.event import Event
from toolrank._store.backend import Backend, Cursor
from toolrank._store.cache import keep_latest
from toolrank._store.schema import digest

MAX_EVENTS = 2_000_000
MAX_DAYS = 90
MAX_OFFERED = 200_000
MAX_NAME_CHARACTERS = 200
MAX_TEXT_CHARACTERS = 1_000
MAX_LISTED_TOOLS = 25

# Reading a span of rows at a time keeps memory flat, time linear, and no statement running for long.
_SPAN = 20_000
_TRIM_SECONDS = 10

_TABLES = """
CREATE TABLE IF NOT EXISTS toolrank_offered (tool TEXT PRIMARY KEY, at BIGINT NOT NULL);
CREATE TABLE IF NOT EXISTS toolrank_events (
    seq {serial}, at BIGINT NOT NULL, kind TEXT NOT NULL, caller TEXT NOT NULL, model TEXT NOT NULL,
    shadow INTEGER NOT NULL, outcome TEXT NOT NULL, tool TEXT NOT NULL, reach TEXT NOT NULL,
    seconds DOUBLE PRECISION, opening INTEGER NOT NULL, hosted INTEGER NOT NULL,
    vendor_found INTEGER NOT NULL, both_found INTEGER NOT NULL, tokens_before BIGINT NOT NULL,
    tokens_after BIGINT NOT NULL, tokens_fresh BIGINT NOT NULL, tools TEXT NOT NULL, text TEXT NOT NULL,
    key {bytes});
CREATE INDEX IF NOT EXISTS toolrank_events_at ON toolrank_events (at);
CREATE UNIQUE INDEX IF NOT EXISTS toolrank_events_key ON toolrank_events (key) WHERE key IS NOT NULL
"""


def clean(text: str, most: int = MAX_NAME_CHARACTERS) -> str:
    """Text that any database takes. Long names that begin alike stay distinct."""
    if len(text) > most:
        text = f"{text[:most]}…{digest(text).hex()[:12]}"
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


def iso_time(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


# For each column that has the name of an event's field: how it is written, and how it is read.
_COLUMNS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    **dict.fromkeys(("kind", "caller", "model", "outcome", "tool", "reach"), (clean, str)),
    "tools": (lambda ids: json.dumps([clean(id) for id in ids[:MAX_LISTED_TOOLS]]), json.loads),
    "text": (lambda text: clean(text[:MAX_TEXT_CHARACTERS], MAX_TEXT_CHARACTERS), str),
    "seconds": (lambda seconds: seconds and round(seconds, 6), lambda seconds: seconds),
    **dict.fromkeys(("shadow", "opening", "hosted"), (int, bool)),
    **dict.fromkeys(("tokens_before", "tokens_after", "tokens_fresh"), (int, int)),
    **dict.fromkeys(("vendor_found", "both_found"), (int, int)),
}
_INSERT = (
    f"INSERT INTO toolrank_events AS old (at, key, {', '.join(_COLUMNS)}) "
    f"VALUES (?, ?{', ?' * len(_COLUMNS)}) ON CONFLICT (key) WHERE key IS NOT NULL "
    "DO UPDATE SET outcome = excluded.outcome WHERE old.outcome = 'unanswered'"
)


@dataclass(frozen=True, kw_only=True)
class Filter:
    """Which events to read. Times are seconds since 1970, and `until` is not included."""

    since: float | None = None
    until: float | None = None
    caller: str | None = None
    """Those below it match too: `key:ci` takes in `key:ci/ada`."""
    model: str | None = None
    kind: str | None = None

    def sql(self) -> tuple[str, list[Any]]:
        caller = None if self.caller is None else f"{clean(self.caller)}/"
        tests = {
            "at >= ?": None if self.since is None else int(self.since * 1000),
            "at < ?": None if self.until is None else int(self.until * 1000),
            f"substr(caller || '/', 1, {len(caller or '')}) = ?": caller,
            "model = ?": self.model and clean(self.model),
            "kind = ?": self.kind and clean(self.kind),
        }
        given = {test: value for test, value in tests.items() if value is not None}
        return " AND ".join(given) or "TRUE", [*given.values()]


class Table:
    """The tables are made by the first write. Until then, they read as empty."""

    def __init__(self, backend: Backend) -> None:
        self.location = backend.location
        self._backend = backend
        self._trim_at = 0.0

    def exists(self) -> bool:
        return self._backend.has_table("toolrank_events")

    def write(self, events: Sequence[Event], offered: Collection[str] = ()) -> None:
        if not self.exists():
            self._create()
        now = int(time.time() * 1000)
        rows = [_row(event) for event in events]
        # One at a time, so that replicas which write the same keys cannot deadlock.
        with self._backend.write(exclusive=True) as cursor:
            cursor.executemany(_INSERT, rows)
            if offered:
                cursor.executemany(
                    "INSERT INTO toolrank_offered VALUES (?, ?) "
                    "ON CONFLICT (tool) DO UPDATE SET at = excluded.at",
                    [(clean(tool), now) for tool in offered],
                )
                keep_latest(cursor, "toolrank_offered", "at", MAX_OFFERED)
            self._trim(cursor, now)

    def offered(self, since: float | None) -> list[str]:
        """The ids of the tools that there have been to choose from."""
        sql, start = "SELECT tool FROM toolrank_offered WHERE at >= ?", int((since or 0) * 1000)
        return [tool for (tool,) in self._backend.read(sql, [start])] if self.exists() else []

    def extent(self, where: Filter) -> tuple[range, int, int]:
        """The rows that the matching events lie among, and the first and last of their times."""
        test, values = where.sql()
        sql = f"SELECT MIN(seq), MAX(seq), MIN(at), MAX(at) FROM toolrank_events WHERE {test}"
        for low, high, first, last in self._backend.read(sql, values) if self.exists() else ():
            if low is not None:
                return range(low, high + 1), first, last
        return range(0), 0, 0

    def scan(self, columns: str, rest: str, where: Filter, rows: range) -> Iterator[Any]:
        """The result of one query over each span of `rows`, oldest first."""
        test, values = where.sql()
        # `at + 0` keeps SQLite from walking the index of times once for each span.
        test = test.replace("at >=", "at + 0 >=").replace("at <", "at + 0 <")
        sql = f"SELECT {columns} FROM toolrank_events WHERE seq >= ? AND seq < ? AND {test} {rest}"
        for start in rows[::_SPAN]:
            yield from self._backend.read(sql, [start, min(start + _SPAN, rows.stop), *values])

    def latest(self, where: Filter, count: int, also: str = "TRUE") -> list[dict[str, Any]]:
        test, values = where.sql()
        sql = (
            f"SELECT at, {', '.join(_COLUMNS)} FROM toolrank_events WHERE {test} AND {also} "
            "ORDER BY at DESC, seq DESC LIMIT ?"
        )
        return [*map(_as_json, self._backend.read(sql, [*values, count]))] if self.exists() else []

    def every(self, where: Filter) -> Iterator[dict[str, Any]]:
        rows = self.scan(f"at, {', '.join(_COLUMNS)}", "ORDER BY seq", where, self.extent(where)[0])
        return map(_as_json, rows)

    def _create(self) -> None:
        if not self._backend.has_tables():
            self._backend.create([])
        with self._backend.write(exclusive=True) as cursor:
            for statement in _TABLES.format(**self._backend.types).split(";"):
                cursor.execute(statement)

    def _trim(self, cursor: Cursor, now: int) -> None:
        newest = "(SELECT MAX(seq) FROM toolrank_events)"
        cursor.execute(f"DELETE FROM toolrank_events WHERE seq <= {newest} - {MAX_EVENTS}")
        if time.monotonic() >= self._trim_at:
            self._trim_at = time.monotonic() + _TRIM_SECONDS
            for table in ("toolrank_events", "toolrank_offered"):
                cursor.execute(f"DELETE FROM {table} WHERE at < ?", [now - MAX_DAYS * 86_400_000])


def _row(event: Event) -> list[Any]:
    fields = (write(getattr(event, name)) for name, (write, _) in _COLUMNS.items())
    return [int(event.time * 1000), event.key, *fields]


def _as_json(row: Sequence[Any]) -> dict[str, Any]:
    fields = {name: read(value) for (name, (_, read)), value in zip(_COLUMNS.items(), row[1:], strict=True)}
    return {"time": iso_time(row[0]), **fields}
