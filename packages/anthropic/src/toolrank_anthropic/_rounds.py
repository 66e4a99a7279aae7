"""Carrying out an exchange's effects through the SDK: further model calls, and reading their replies."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing, contextmanager
from typing import Any

import httpx2
from anthropic import (
    AnthropicError,
    APIRequest,
    APIResponse,
    AsyncAPIResponse,
    AsyncStream,
    Middleware,
    Stream,
)
from anthropic._base_client import errors_not_to_retry
from anthropic._constants import RAW_RESPONSE_HEADER

from toolrank.adapter import adrive, drive
from toolrank.adapter.wire import Exchange, Send, aiterate, iterate
from toolrank_anthropic._wire import decode_event, encode_event, rewritten, with_content


class _Relay(Middleware):
    """Bedrock's streams become server-sent events only on a client that has some middleware."""

    def handle(self, request: APIRequest, call_next: Any) -> Any:
        return call_next(request)

    async def handle_async(self, request: APIRequest, call_next: Any) -> Any:
        return await call_next(request)


@contextmanager
def _retried_already() -> Iterator[None]:
    """A later round has had its retries. The SDK would take its error for the first's, and start again."""
    try:
        yield
    except AnthropicError as error:
        errors_not_to_retry[id(error)] = error
        raise


class _Rounds:
    """Starts from the first round's `response`. For a streamed request, it is the merged reply's body."""

    def __init__(self, caller: Middleware, request: APIRequest, exchange: Exchange, response: Any):
        self._caller, self._request, self._exchange, self._response = caller, request, exchange, response
        self._client = response._client
        self._events: Any = None

    def _send(self, effect: Send) -> Any:
        """Through a client, not `call_next`, so that the SDK retries just this round, and raises."""
        chain = self._client.middleware
        client = self._client.with_options(middleware=chain[chain.index(self._caller) + 1 :] or [_Relay()])
        request = rewritten(self._request, effect.body, self._exchange.betas)
        request.options.headers = {**request.headers, RAW_RESPONSE_HEADER: "raw"}
        self._events = None
        return client.request(
            request.cast_to, request.options, stream=request.stream, stream_cls=request.stream_cls
        )

    def _respond(self, content: bytes | httpx2.SyncByteStream | httpx2.AsyncByteStream) -> Any:
        return type(self._response)(
            raw=with_content(self._response.http_response, content),
            cast_to=self._request.cast_to,
            client=self._client,
            stream=self._request.stream,
            stream_cls=self._request.stream_cls,
            options=self._request.options,
            retries_taken=self._request.retries_taken,
        )


class SyncRounds(_Rounds, httpx2.SyncByteStream):
    def merged(self) -> APIResponse[Any]:
        streams = self._request.stream
        content = self if streams else json.dumps(drive(self._exchange.reply(), self._perform)).encode()
        response: APIResponse[Any] = self._respond(content)
        return response

    def __iter__(self) -> Iterator[bytes]:
        with closing(self):
            yield from map(encode_event, iterate(self._exchange.events(), self._perform))

    def close(self) -> None:
        self._response.close()

    def _perform(self, effect: object) -> Any:
        if isinstance(effect, Send):
            with _retried_already():
                self._response = self._send(effect)
            return None
        if not self._request.stream:
            return self._response.json()
        self._events = self._events or Stream.raw_events(self._response.http_response)
        return next(filter(None, map(decode_event, self._events)), None)


class AsyncRounds(_Rounds, httpx2.AsyncByteStream):
    async def merged(self) -> AsyncAPIResponse[Any]:
        content: bytes | AsyncRounds = self
        if not self._request.stream:
            content = json.dumps(await adrive(self._exchange.reply(), self._perform)).encode()
        response: AsyncAPIResponse[Any] = self._respond(content)
        return response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async with aclosing(self), aclosing(aiterate(self._exchange.events(), self._perform)) as events:
            async for event in events:
                yield encode_event(event)

    async def aclose(self) -> None:
        await self._response.close()

    async def _perform(self, effect: object) -> Any:
        if isinstance(effect, Send):
            with _retried_already():
                self._response = await self._send(effect)
            return None
        if not self._request.stream:
            return await self._response.json()
        self._events = self._events or AsyncStream.raw_events(self._response.http_response)
        async for sse in self._events:
            if event := decode_event(sse):
                return event
        return None
