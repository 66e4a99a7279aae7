"""The I/O of one call: rounds go out through the SDK, and the outcome goes back in as its HTTP response.

So each round has the SDK's authentication, retries and errors, and the SDK parses what the caller gets.
"""

import json
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import httpx2
import openai

from toolrank.adapter import Json, Steps
from toolrank.adapter.wire import Send, aiterate, iterate

if TYPE_CHECKING:
    from openai._models import FinalRequestOptions

# How `with_raw_response` and `with_streaming_response` ask the SDK not to parse a reply yet.
_RAW = "X-Stainless-Raw-Response"
_BODY_HEADERS = ("content-encoding", "content-length", "transfer-encoding")


@dataclass(frozen=True, slots=True)
class Forward:
    """An effect: send this body, and return whatever the SDK makes of the reply."""

    body: Json


class _Wire:
    def __init__(self, client: Any, request: Callable[..., Any], options: "FinalRequestOptions") -> None:
        self._client, self._request, self._options = client, request, options
        self._headers = dict(options.headers or {})
        fields = {**(options.json_data or {}), **(options.extra_json or {})}  # type: ignore[dict-item]
        self.body = {key: value for key, value in fields.items() if not isinstance(value, openai.Omit)}
        # The latest round: the SDK's unparsed reply, its HTTP response, and what was read from that.
        self._reply: Any = None
        self._http: httpx2.Response
        self._received: Json = {}
        self._events: Any = None
        self._frames: Any = None
        self._ending = b"data: [DONE]\n\n" if options.url.startswith("/chat") else b""

    def whole(self, body: Json) -> Any:
        if body is not self._received:
            self._substitute(content=json.dumps(body).encode())
            with suppress(RuntimeError):
                self._reply.http_response.elapsed = self._http.elapsed
        return self._result()

    def _send(self, effect: Send | Forward) -> Any:
        options = copy(self._options)
        options.json_data, options.extra_json = effect.body or None, None
        options.headers = {_RAW: "true", **self._headers} if isinstance(effect, Send) else self._headers
        return self._request(options)

    def _keep(self, reply: Any) -> None:
        self._reply, self._http = reply, reply.http_response

    def _decode(self) -> Json:
        # The SDK has its own way with a reply that is not a JSON object.
        self._received = {}
        with suppress(TypeError, ValueError):
            self._received |= self._http.json()
        return self._received

    def _substitute(self, **body: Any) -> None:
        http = self._http
        headers = [pair for pair in http.headers.multi_items() if pair[0] not in _BODY_HEADERS]
        self._reply.http_response = httpx2.Response(
            http.status_code, headers=headers, request=http.request, extensions=http.extensions, **body
        )

    def _result(self) -> Any:
        return self._reply if _RAW in self._headers else self._reply.parse()


class SyncWire(_Wire, httpx2.SyncByteStream):
    def perform(self, effect: object) -> Any:
        if isinstance(effect, Forward):
            return self._send(effect)
        if isinstance(effect, Send):
            self._keep(self._send(effect))
            self._events = None
            return None
        if self._frames is None:
            self._http.read()
            return self._decode()
        self._events = self._events or openai.Stream(cast_to=object, response=self._http, client=self._client)
        return next(self._events, None)

    def streamed(self, steps: Steps[None]) -> Any:
        self._frames = iterate(steps, self.perform)
        self._substitute(stream=self)
        return self._result()

    def __iter__(self) -> Iterator[bytes]:
        yield from map(_frame, self._frames)
        yield self._ending

    def close(self) -> None:
        self._http.close()


class AsyncWire(_Wire, httpx2.AsyncByteStream):
    async def perform(self, effect: object) -> Any:
        if isinstance(effect, Forward):
            return await self._send(effect)
        if isinstance(effect, Send):
            self._keep(await self._send(effect))
            self._events = None
            return None
        if self._frames is None:
            await self._http.aread()
            return self._decode()
        self._events = self._events or openai.AsyncStream(
            cast_to=object, response=self._http, client=self._client
        )
        return await anext(self._events, None)

    def streamed(self, steps: Steps[None]) -> Any:
        self._frames = aiterate(steps, self.perform)
        self._substitute(stream=self)
        return self._result()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for event in self._frames:
            yield _frame(event)
        yield self._ending

    async def aclose(self) -> None:
        await (self._events.close() if self._events else self._http.aclose())


def _frame(event: Json) -> bytes:
    name = f"event: {event['type']}\n".encode() if "type" in event else b""
    return name + b"data: " + json.dumps(event).encode() + b"\n\n"
