"""The account of each call and each refusal: a line in the log, and a count in the metrics.

It holds no arguments, results or secrets.
"""

import json
import logging
import re
from datetime import UTC, datetime
from http import HTTPStatus

from toolrank import Tool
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
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics

    def called(self, key: Key, tool: Tool, outcome: str, seconds: float, caller: str) -> None:
        self._metrics.called(tool.source, outcome, seconds)
        _log(
            logging.INFO, "call", key, tool=tool.id, outcome=outcome, seconds=f"{seconds:.3f}", caller=caller
        )

    def refused_call(self, key: Key, name: str, tool: Tool | None, status: int, caller: str) -> None:
        """`tool` is the one that was meant, if it exists. The key is told of none that it may not use."""
        reason = "denied" if tool and not key.policy.permits(tool) else _reason(status)
        self._metrics.refused_call(tool.source if tool else None)
        self._metrics.refused(reason)
        _log(logging.WARNING, "refusal", key, tool=tool.id if tool else name, reason=reason, caller=caller)

    def refused(self, key: Key | None, status: int, path: str) -> None:
        """A request that did not get as far as naming a tool."""
        reason = "expired" if key and key.is_expired else _reason(status)
        self._metrics.refused(reason)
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
