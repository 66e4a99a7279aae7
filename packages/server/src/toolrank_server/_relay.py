"""A call's progress, log messages and questions, on their way to the client that made it."""

import asyncio
import secrets
from collections.abc import Callable, Collection, Coroutine, Hashable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, TypeAlias, get_args

import anyio
from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.shared.message import ServerMessageMetadata
from pydantic import TypeAdapter

from toolrank import ToolResult
from toolrank_server._gateway import RefusedError
from toolrank_server._keys import Key

Context: TypeAlias = ServerRequestContext[Any]

_LEVELS: tuple[str, ...] = get_args(types.LoggingLevel)
# Past this many, notifications that a slow client has not taken are dropped.
_MAX_UNSENT = 1000
_PAUSE_SECONDS = 600
_MAX_PAUSED_PER_KEY = 256
_REQUEST: TypeAdapter[Any] = TypeAdapter(types.InputRequest)
_NOTIFICATION: TypeAdapter[Any] = TypeAdapter(types.ServerNotification)
_ANSWER_TYPES: dict[str, type[types.Result]] = {
    "elicitation/create": types.ElicitResult,
    "roots/list": types.ListRootsResult,
}


def has_handshake(context: Context) -> bool:
    return context.protocol_version < "2026"


@dataclass(frozen=True)
class _Message:
    """A notification or, with an `answer` to fill in, a question."""

    method: str
    params: dict[str, Any]
    answer: Future[dict[str, Any]] | None = None

    def settle(self, outcome: Any) -> None:
        if self.answer is None or not self.answer.set_running_or_notify_cancel():
            return
        if isinstance(outcome, Exception):
            self.answer.set_exception(outcome)
        else:
            self.answer.set_result(outcome.model_dump(mode="json", by_alias=True, exclude_none=True))


class Relay:
    """One call's way back to its client. The upstream's thread puts messages in, and a request takes them."""

    def __init__(self, context: Context, client: Hashable, log_level: str | None) -> None:
        self.client, self.log_level = client, log_level
        self.wants_progress = (context.meta or {}).get("progress_token") is not None
        self.answers: Collection[str] = askable(context.session.client_capabilities)
        self.messages: asyncio.Queue[_Message | None] = asyncio.Queue()
        self._loop = asyncio.get_running_loop()

    def notify(self, method: str, params: dict[str, Any]) -> None:
        if method == "notifications/message" and not self._wants(params["level"]):
            return
        if self.messages.qsize() < _MAX_UNSENT:
            self._put(_Message(method, params))

    def ask(self, method: str, params: dict[str, Any]) -> Future[dict[str, Any]]:
        answer: Future[dict[str, Any]] = Future()
        self._put(_Message(method, params, answer))
        return answer

    def _wants(self, level: str) -> bool:
        return self.log_level in _LEVELS and _LEVELS.index(level) >= _LEVELS.index(self.log_level)

    def _put(self, message: _Message) -> None:
        with suppress(RuntimeError):  # Shutting down.
            self._loop.call_soon_threadsafe(self.messages.put_nowait, message)


@dataclass(frozen=True)
class _Paused:
    key_name: str
    relay: Relay
    call: asyncio.Task[ToolResult]
    question: _Message
    expiry: asyncio.TimerHandle


class RelayedCalls:
    """Runs calls. Since 2026-07-28 a question ends the request, so its call waits here for the next one."""

    def __init__(self) -> None:
        self._paused: dict[str, _Paused] = {}

    async def start(
        self, context: Context, key: Key, relay: Relay, work: Coroutine[Any, Any, ToolResult]
    ) -> ToolResult | types.InputRequiredResult:
        call = asyncio.create_task(work)
        call.add_done_callback(lambda _: relay.messages.put_nowait(None))
        return await self._attend(context, key, relay, call)

    async def resume(
        self, context: Context, key: Key, params: types.CallToolRequestParams
    ) -> ToolResult | types.InputRequiredResult:
        state = params.request_state or ""
        if (paused := self._paused.get(state)) is None or paused.key_name != key.name:
            raise RefusedError(
                HTTPStatus.CONFLICT,
                "No call is waiting here for this answer: it has expired, or another replica holds it. "
                "The call was not sent again.",
            )
        del self._paused[state]
        paused.expiry.cancel()
        answer = (params.input_responses or {}).get("question")
        paused.question.settle(answer or MCPError(types.INVALID_PARAMS, "The client gave no answer"))
        return await self._attend(context, key, paused.relay, paused.call)

    async def _attend(
        self, context: Context, key: Key, relay: Relay, call: asyncio.Task[ToolResult]
    ) -> ToolResult | types.InputRequiredResult:
        try:
            async with anyio.create_task_group() as questions:
                while message := await relay.messages.get():
                    if message.answer is None:
                        await _notify(context, message)
                    elif has_handshake(context):
                        questions.start_soon(_ask, context, message)
                    elif paused := self._pause(key, relay, call, message):
                        return paused
                questions.cancel_scope.cancel()
        except BaseException:
            call.cancel()
            raise
        return call.result()

    def _pause(
        self, key: Key, relay: Relay, call: asyncio.Task[ToolResult], question: _Message
    ) -> types.InputRequiredResult | None:
        if sum(paused.key_name == key.name for paused in self._paused.values()) >= _MAX_PAUSED_PER_KEY:
            question.settle(MCPError(types.INVALID_REQUEST, "Too many questions are waiting for answers"))
            return None
        state = secrets.token_urlsafe()
        expiry = asyncio.get_running_loop().call_later(
            _PAUSE_SECONDS, lambda: self._paused.pop(state).call.cancel()
        )
        self._paused[state] = _Paused(key.name, relay, call, question, expiry)
        request = _REQUEST.validate_python({"method": question.method, "params": question.params})
        return types.InputRequiredResult(input_requests={"question": request}, request_state=state)


def askable(capabilities: types.ClientCapabilities | None) -> frozenset[str]:
    """What a client can be asked for: `form`, `url` and `roots`."""
    if capabilities is None:
        return frozenset()
    asks = capabilities.elicitation
    able = {
        "form": asks is not None and (asks.form is not None or asks.url is None),
        "url": asks is not None and asks.url is not None,
        "roots": capabilities.roots is not None,
    }
    return frozenset(name for name in able if able[name])


async def _notify(context: Context, message: _Message) -> None:
    if message.method == "notifications/progress":
        await context.session.report_progress(**message.params)
    elif message.method == "notifications/message" or has_handshake(context):
        params = {"data": None, **message.params} if "level" in message.params else message.params
        notification = _NOTIFICATION.validate_python({"method": message.method, "params": params})
        await context.session.send_notification(notification, context.request_id)


async def _ask(context: Context, question: _Message) -> None:
    assert question.answer
    params = question.params
    if params.get("mode") == "url":
        params = {"elicitationId": secrets.token_hex(), **params}  # Only the handshake protocol has one.
    request = _REQUEST.validate_python({"method": question.method, "params": params})
    related = ServerMessageMetadata(related_request_id=context.request_id)
    with anyio.CancelScope() as scope:
        question.answer.add_done_callback(_when_withdrawn(scope.cancel))
        try:
            answer = await context.session.send_request(
                request, _ANSWER_TYPES[question.method], None, related
            )
        except (MCPError, ValueError) as error:
            question.settle(error)
        else:
            question.settle(answer)


def _when_withdrawn(action: Callable[[], None]) -> Callable[[Future[Any]], None]:
    loop = asyncio.get_running_loop()

    def check(answer: Future[Any]) -> None:
        if answer.cancelled():
            with suppress(RuntimeError):  # Shutting down.
                loop.call_soon_threadsafe(action)

    return check
