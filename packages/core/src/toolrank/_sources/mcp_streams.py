"""The messages between a transport and the SDK's client, corrected where the SDK would lose them."""

import re
from collections.abc import Callable
from typing import Any, Self

import anyio
from mcp.shared.message import SessionMessage
from mcp.types import (
    CLIENT_CAPABILITIES_META_KEY,
    PARSE_ERROR,
    ErrorData,
    JSONRPCError,
    JSONRPCRequest,
    JSONRPCResponse,
    jsonrpc_message_adapter,
)
from pydantic import ValidationError

from toolrank._errors import LimitError
from toolrank._sources.mcp_relay import current_call
from toolrank._sources.safe_json import safe_json

# The SDK checks a result's blocks in one step, during which no other thread runs.
_MAX_BLOCKS = 50_000
_EDGE = 200
_ID_FIRST = re.compile(r'\s*\{\s*(?:"jsonrpc"\s*:\s*"2.0"\s*,\s*)?"id"\s*:\s*(\d+)')
_ID_LAST = re.compile(r'"id"\s*:\s*(\d+)\s*(?:,\s*"jsonrpc"\s*:\s*"2.0"\s*)?\}\s*$')
_LISTING = re.compile(rb'"result"\s*:\s*\{[^\[]*"tools"\s*:\s*\[')


def readable(data: bytes) -> bytes:
    """A server's JSON as the SDK can parse it, or `LimitError`. A list of tools has a limit of its own."""
    return safe_json(data, any_size=current_call.get() is None and bool(_LISTING.search(data[: 5 * _EDGE])))


def read_line(line: bytes) -> SessionMessage | None:
    """The message on a line of a server's output. Many servers print banners and logs there too."""
    try:
        return SessionMessage(jsonrpc_message_adapter.validate_json(readable(line).decode(errors="replace")))
    except LimitError as error:
        return _failure(line.decode(errors="replace"), str(error))
    except ValidationError as error:
        return _unreadable(error)


class _Stream:
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def aclose(self) -> None:
        await self._stream.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()


class Incoming(_Stream):
    """Shows each result to `on_result`, and tells `on_end` when an idle connection ends."""

    def __init__(
        self, stream: Any, on_result: Callable[[dict[str, Any]], None], on_end: Callable[[], None]
    ) -> None:
        super().__init__(stream)
        self._on_result, self._on_end = on_result, on_end

    @property
    def last_context(self) -> Any:
        return getattr(self._stream, "last_context", None)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        try:
            item = await self._stream.receive()
        except (anyio.EndOfStream, anyio.ClosedResourceError):
            self._on_end()
            raise StopAsyncIteration from None
        if isinstance(item, ValidationError):
            return _unreadable(item) or item
        if isinstance(reply := getattr(item, "message", None), JSONRPCResponse):
            blocks = reply.result.get("content") or reply.result.get("contents")
            if isinstance(blocks, list) and len(blocks) > _MAX_BLOCKS:
                return _error(reply.id, f"it is past the limit of {_MAX_BLOCKS:,} content blocks")
            self._on_result(reply.result)
        return item


class Outgoing(_Stream):
    """Since 2026-07-28 each request says what its client can answer, which is not the same for all."""

    async def send(self, item: SessionMessage) -> None:
        if isinstance(item.message, JSONRPCRequest) and (call := current_call.get()):
            meta = (item.message.params or {}).get("_meta") or {}
            if offered := meta.get(CLIENT_CAPABILITIES_META_KEY):
                answers = call.relay.answers if call.relay else ()
                modes: dict[str, Any] = {mode: {} for mode in ("form", "url") if mode in answers}
                others = {name: value for name, value in offered.items() if name != "elicitation"}
                meta[CLIENT_CAPABILITIES_META_KEY] = others | ({"elicitation": modes} if modes else {})
        await self._stream.send(item)


def _unreadable(error: ValidationError) -> SessionMessage | None:
    faults = error.errors()
    if faults[0]["type"] == "json_invalid":
        return _failure(faults[0]["input"], faults[0]["msg"])
    whole = next((fault["input"] for fault in faults if fault["type"] == "missing"), None)
    return _failure(whole, "it holds neither a result object nor an error")


def _failure(reply: object, cause: str) -> SessionMessage | None:
    """An error in place of a reply that cannot be read, so that its request does not wait in vain."""
    if isinstance(reply, str):
        edges = reply[:_EDGE] + reply[-_EDGE:]
        found = _ID_FIRST.match(reply[:_EDGE]) or _ID_LAST.search(reply[-_EDGE:])
        if not found or '"method"' in edges or '"jsonrpc"' not in edges:
            return None
        reply = {"jsonrpc": "2.0", "id": int(found[1])}
    if not isinstance(reply, dict) or "method" in reply or "jsonrpc" not in reply:
        return None
    return _error(reply["id"], cause) if type(reply.get("id")) is int else None


def _error(id: int | str, cause: str) -> SessionMessage:
    error = ErrorData(code=PARSE_ERROR, message=f"its answer was not read: {cause}. The call may have run")
    return SessionMessage(JSONRPCError(jsonrpc="2.0", id=id, error=error))
