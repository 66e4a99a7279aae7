"""The account of each call and each refusal: a line in the log, a count in the metrics, and an event.

It holds no arguments, results or secrets.
"""

import json
import logging
import re
from datetime import UTC, datetime
from http import HTTPStatus

from toolrank import Hits, Tool
from toolrank.adapter.record import Event, Record
from toolrank_server._keys import Key
from toolrank_server._metrics import Metrics

logger = logging.getLogger("toolrank")

_MAX_VALUE_CHARS = 200
_PLAIN = re.compile(r"[\w./:@+-]+", re.ASCII)
_REASONS = {
    HTTPStatus.UNAUTHORIZED: "unauthorized",
    HTTPStatus.FORBIDDEN: "forbidden",
    HTTPStatus.MISDIRECTED_REQUEST: "forbidden",
    HTTPStatus.NOT_FOUND: "unknown",
}


class Audit:
    def __init__(self, metrics: Metrics, record: Record) -> None:
        self._metrics, self._record = metrics, record

    def searched(self, caller: str, query: str, hits: Hits, seconds: float) -> None:
        """A program's search. A model's goes through the planner, which records it."""
        found = sum(tool.tokens for tool in hits.tools)
        event = Event(
            kind="search",
            caller=caller,
            text=query,
            tools=tuple(tool.id for tool in hits.tools),
            outcome="weak" if hits.weak else "degraded" if hits.degraded else "ok",
            seconds=seconds,
            tokens_before=hits.tokens_saved + found,
            tokens_after=found,
            tokens_fresh=found,
        )
        self._record.add(event)

    def called(self, key: Key, tool: Tool, outcome: str, seconds: float, caller: str) -> None:
        self._metrics.called(tool.source, outcome, seconds)
        ended = "failed" if outcome == "error" else outcome
        self._record.add(
            Event(kind="call", caller=key.scope(caller), tool=tool.id, outcome=ended, seconds=seconds)
        )
        _log(
            logging.INFO, "call", key, tool=tool.id, outcome=outcome, seconds=f"{seconds:.3f}", caller=caller
        )

    def refused_call(self, key: Key, name: str, tool: Tool | None, status: int, caller: str) -> None:
        """`tool` is the one that was meant, if it exists. The key is told of none that it may not use."""
        reason = "denied" if tool and not key.policy.permits(tool) else _reason(status)
        self._metrics.refused_call(tool.source if tool else None)
        self._metrics.refused(reason)
        id, made_up = (tool.id, "") if tool else ("", name)
        self._record.add(
            Event(kind="refusal", caller=key.scope(caller), tool=id, text=made_up, outcome=reason)
        )
        _log(logging.WARNING, "refusal", key, tool=tool.id if tool else name, reason=reason, caller=caller)

    def refused(self, key: Key | None, status: int, path: str) -> None:
        """A request that did not get as far as naming a tool."""
        reason = "expired" if key and key.is_expired else _reason(status)
        self._metrics.refused(reason)
        self._record.add(Event(kind="refusal", caller=key.scope() if key else "", outcome=reason))
        _log(logging.WARNING, "refusal", key, reason=reason, path=path)


def _reason(status: int) -> str:
    return _REASONS.get(HTTPStatus(status), "invalid")


def _log(level: int, event: str, key: Key | None, **fields: str) -> None:
    if logger.isEnabledFor(level):
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        pairs = " ".join(f"{name}={_quoted(value)}" for name, value in fields.items() if value)
        logger.log(
            level, "%s time=%s key=%s %s", event, now, _quoted(key.name if key and key.name else "-"), pairs
        )


def _quoted(value: str) -> str:
    """A caller chooses some of these, and must not be able to forge a field or a line."""
    value = value[:_MAX_VALUE_CHARS]
    return value if _PLAIN.fullmatch(value) else json.dumps(value)
