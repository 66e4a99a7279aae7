"""Making a call's rounds. Each is a whole LiteLLM call, with its own retries, cache entry, spend and log."""

from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from typing import Any

from litellm.exceptions import MidStreamFallbackError
from pydantic import BaseModel

from toolrank.adapter import Json, adrive, drive
from toolrank.adapter.wire import Send, aiterate, iterate
from toolrank_litellm._call import Call
from toolrank_litellm._stream import AsyncStream, Stream

enclosing_call: ContextVar[Call | None] = ContextVar("toolrank_enclosing_call", default=None)
"""The call whose round is being sent. LiteLLM's bridge to another API makes a call inside it."""


class _Rounds:
    def __init__(self, call: Call, send: Callable[[Json], Any]) -> None:
        self._call, self._send, self._codec = call, send, call.codec
        self._reply: Any = None
        self._chunks: Any = None
        self._events: deque[Json] = deque()

    @property
    def _is_stream(self) -> bool:
        return not isinstance(self._reply, dict | BaseModel)

    @contextmanager
    def _sending(self) -> Iterator[None]:
        token = enclosing_call.set(self._call)
        try:
            yield
        except Exception as error:
            is_in_stream = self._reply is not None and self._is_stream
            if not (is_in_stream and self._call.is_routed and _may_pass(error)):
                raise
            # A router that has handed out a stream falls back on this error alone.
            model, provider = (getattr(error, name, "") for name in ("model", "llm_provider"))
            raise MidStreamFallbackError(
                str(error), model, provider, error, is_pre_first_chunk=True
            ) from error
        finally:
            enclosing_call.reset(token)


class Rounds(_Rounds):
    def run(self) -> Any:
        """What the caller gets."""
        exchange = self._call.exchange
        self._ask(self._call.first_round())
        if not exchange.reads_reply:
            return self._reply
        if not self._is_stream:
            return self._codec.write_reply(drive(exchange.reply(), self._perform))
        events = iterate(exchange.events(), self._perform)
        return Stream(map(self._codec.write_chunk, events), lambda: self._reply)

    def _ask(self, kwargs: Json) -> None:
        with self._sending():
            self._reply, self._chunks = self._send(kwargs), None

    def _perform(self, effect: Any) -> Json | None:
        if isinstance(effect, Send):
            self._ask(self._call.next_round(effect.body))
            return None
        if not self._is_stream:
            return self._codec.read_reply(self._reply)
        self._chunks = self._chunks or iter(self._reply)
        while not self._events and (chunk := next(self._chunks, None)) is not None:
            self._events += self._codec.read_chunk(chunk)
        return self._events.popleft() if self._events else None


class AsyncRounds(_Rounds):
    async def run(self) -> Any:
        exchange = self._call.exchange
        await self._ask(self._call.first_round())
        if not exchange.reads_reply:
            return self._reply
        if not self._is_stream:
            return self._codec.write_reply(await adrive(exchange.reply(), self._perform))
        return AsyncStream(self._relay(), lambda: self._reply)

    async def _relay(self) -> AsyncIterator[Any]:
        async with aclosing(aiterate(self._call.exchange.events(), self._perform)) as events:
            async for event in events:
                yield self._codec.write_chunk(event)

    async def _ask(self, kwargs: Json) -> None:
        with self._sending():
            self._reply, self._chunks = await self._send(kwargs), None

    async def _perform(self, effect: Any) -> Json | None:
        if isinstance(effect, Send):
            await self._ask(self._call.next_round(effect.body))
            return None
        if not self._is_stream:
            return self._codec.read_reply(self._reply)
        self._chunks = self._chunks or aiter(self._reply)
        while not self._events and (chunk := await anext(self._chunks, None)) is not None:
            self._events += self._codec.read_chunk(chunk)
        return self._events.popleft() if self._events else None


def _may_pass(error: Exception) -> bool:
    """Whether the fault is the provider's, so that another attempt may succeed."""
    status: int = getattr(error, "status_code", None) or 0
    return status in (408, 429) or status >= 500
