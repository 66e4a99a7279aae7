"""The record, as adapters, the gateway and the command line use it."""

import os
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from toolrank._errors import UsageError
from toolrank._log import log_once
from toolrank._memo import Memo
from toolrank._record.event import Event
from toolrank._record.spans import emit_span, tracing
from toolrank._tool import Tool

if TYPE_CHECKING:
    from toolrank._record.table import Filter, Table
    from toolrank._record.writer import Writer
    from toolrank._store import Store

Keep: TypeAlias = bool | Literal["text"]

VARIABLE = "TOOLRANK_RECORD"
MAX_RECENT = 1_000

_OFFER_SECONDS = 600
_SETTINGS: dict[str, Keep | None] = {
    "": None,
    "text": "text",
    **dict.fromkeys(("1", "true", "yes", "on"), True),
    **dict.fromkeys(("0", "false", "no", "off"), False),
}


class Record:
    """The record in a store, or else in the cache folder. Writing never raises and never blocks.

    `keep` is the `record` option, and `TOOLRANK_RECORD` stands in for None. With neither, events are only
    traced. Reading blocks, may raise `StoreError`, and takes the fields of `Filter` as keywords.
    """

    def __init__(self, store: "Store | None" = None, keep: Keep | None = None) -> None:
        self.keep = _from_environment() if keep is None else keep
        self._store = store
        self._offered: Memo[int, tuple[Sequence[Tool], float]] = Memo(16)

    @property
    def is_wanted(self) -> bool:
        """Whether an event would go anywhere."""
        return bool(self.keep) or (self.keep is None and tracing() is not None)

    @property
    def exists(self) -> bool:
        return self._table().exists()

    def add(self, event: Event) -> None:
        try:
            if event.text and self.keep != "text":
                event = replace(event, text="")
            if self.keep:
                self._writer.add(event)
            if self.keep is not False and event.outcome != "unanswered" and (trace := tracing()):
                emit_span(trace, event)
        except Exception as error:
            log_once("An event could not be recorded, and the request went on", error)

    def offer(self, tools: Sequence[Tool]) -> None:
        """Note what there is to choose from, to tell what is never used. The same object again is free."""
        noted = self._offered.get(id(tools))
        if self.keep and not (noted and time.monotonic() < noted[1]):
            self._offered.put(id(tools), (tools, time.monotonic() + _OFFER_SECONDS))
            self._writer.offer(tool.id for tool in tools)

    def flush(self) -> None:
        """Write now what would be written in a moment."""
        if self.keep:
            self._writer.flush()

    def report(self, *, tools: Collection[str] | None = None, **where: Any) -> dict[str, Any]:
        """What the record says, as JSON. Unused tools are among the ids in `tools`, or else all offered."""
        from toolrank._record.report import build_report

        table, wanted = self._table(), _filter(where)
        if tools is None:
            tools = table.offered(wanted.since and wanted.since - _OFFER_SECONDS)
        return build_report(table, wanted, tools)

    def recent(self, count: int = 50, **where: Any) -> list[dict[str, Any]]:
        """The latest events as JSON, newest first."""
        return self._table().latest(_filter(where), min(max(count, 0), MAX_RECENT))

    def export(self, **where: Any) -> Iterator[dict[str, Any]]:
        """Every event as JSON, oldest first."""
        return self._table().every(_filter(where))

    @cached_property
    def _writer(self) -> "Writer":
        from toolrank._record.writer import writer_for

        return writer_for(self._store)

    def _table(self) -> "Table":
        self._writer.flush()
        return self._writer.table


def _filter(fields: dict[str, Any]) -> "Filter":
    from toolrank._record.table import Filter

    return Filter(**fields)


def _from_environment() -> Keep | None:
    setting = os.environ.get(VARIABLE, "").strip().lower()
    if setting not in _SETTINGS:
        raise UsageError(f"{VARIABLE} must be 1, 0 or text, not {setting!r:.40}")
    return _SETTINGS[setting]
