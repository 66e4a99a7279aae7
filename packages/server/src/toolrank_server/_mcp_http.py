"""MCP over HTTP, with no sessions to keep.

The SDK serves the handshake protocol either with sessions, which tie a client to one replica, or without,
which loses cancellations and questions. Here a session id only names a client and says what it can be asked,
so any replica takes its calls. Each call is an SDK connection of its own, which ends with the call.
"""

import asyncio
import math
import secrets
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.server import Server
from mcp.server.connection import Connection
from mcp.server.runner import serve_connection
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, check_accept_headers
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.shared.message import ServerMessageMetadata, SessionMessage
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Message, Receive, Scope, Send

from toolrank import LimitError
from toolrank.adapter.server import safe_json
from toolrank_server._guard import replaying
from toolrank_server._limits import MAX_REQUEST_BYTES
from toolrank_server._relay import askable

_KEEP_ALIVE_SECONDS = 15
_INLINE_BYTES = 2**16
_MAX_ID_CHARACTERS = 100
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache, no-transform"),
    (b"x-accel-buffering", b"no"),
]


def client_of(request: Request) -> Hashable | None:
    """What tells a request's client from others with the same key, if anything does."""
    session = request.headers.get(MCP_SESSION_ID_HEADER, "")[:_MAX_ID_CHARACTERS]
    return (request.auth.name, session) if session else None


class McpOverHttp:
    """The ASGI app at `/mcp`."""

    def __init__(self, server: Server[Any]) -> None:
        self._server = server
        options: dict[str, Any] = {"stateless": True, "max_request_body_size": 2 * MAX_REQUEST_BYTES}
        self._json = StreamableHTTPSessionManager(
            server, json_response=True, json_cancel_on_disconnect=True, **options
        )
        # For 2026-07-28, where the SDK opens a stream only once there is something to relay.
        self._streaming = StreamableHTTPSessionManager(server, **options)
        self._calls: dict[tuple[Hashable, types.RequestId], _Call] = {}

    @asynccontextmanager
    async def run(self) -> AsyncIterator[None]:
        async with self._json.run(), self._streaming.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if request.method != "POST":
            return await self._json.handle_request(scope, receive, send)
        body, version = await request.body(), request.headers.get("mcp-protocol-version")
        try:
            body = safe_json(body) if len(body) < _INLINE_BYTES else await asyncio.to_thread(safe_json, body)
        except LimitError as error:
            refusal = {"code": types.INVALID_REQUEST, "message": str(error)}
            return await JSONResponse({"jsonrpc": "2.0", "id": None, "error": refusal}, 413)(
                scope, receive, send
            )
        if version is not None and version not in HANDSHAKE_PROTOCOL_VERSIONS:
            manager = self._streaming if all(check_accept_headers(request)) else self._json
            return await manager.handle_request(scope, replaying(body, receive), send)
        match message := _parsed(body):
            case types.JSONRPCRequest(method="tools/call") if check_accept_headers(request)[0]:
                return await self._call(request, message, version or types.DEFAULT_NEGOTIATED_VERSION, send)
            case types.JSONRPCRequest(method="initialize"):
                send = _naming_the_client(message, send)
            case types.JSONRPCNotification(
                method="notifications/cancelled", params={"requestId": str() | int() as id}
            ):
                if (client := client_of(request)) and (call := self._calls.get((client, id))):
                    call.cancel()
            case types.JSONRPCResponse() | types.JSONRPCError():
                client = client_of(request)
                if not any(
                    call.answer(message) for (owner, _), call in self._calls.items() if owner == client
                ):
                    return await _no_such_question(scope, receive, send)
                return await Response(status_code=202)(scope, receive, send)
        return await self._json.handle_request(scope, replaying(body, receive), send)

    async def _call(self, request: Request, message: types.JSONRPCRequest, version: str, send: Send) -> None:
        call, place = _Call(request, message, send), (client_of(request), message.id)
        if place[0]:
            self._calls[place] = call
        try:
            await call.run(self._server, version)
        finally:
            if self._calls.get(place) is call:
                del self._calls[place]


class _Call:
    """One call of the handshake protocol. Its reply is plain JSON, unless something comes before it."""

    def __init__(self, request: Request, message: types.JSONRPCRequest, send: Send) -> None:
        self._request, self._message, self._send = request, message, send
        self._scope = anyio.CancelScope()
        self._is_streaming = False
        # Every connection numbers its questions from the start, so each gets a name on the way out.
        self._prefix = f"{secrets.token_hex(12)}-"
        self._questions: dict[types.RequestId | None, types.RequestId] = {}
        self._to_server: MemoryObjectSendStream[SessionMessage | Exception]
        self._to_server, self._server_reads = anyio.create_memory_object_stream[Any](math.inf)
        has_stream, self._has_session = check_accept_headers(request)[1], bool(client_of(request))
        wants_progress = (
            isinstance(meta := (message.params or {}).get("_meta"), dict) and "progressToken" in meta
        )
        self._may_stream = has_stream and (self._has_session or wants_progress)

    def cancel(self) -> None:
        self._scope.cancel()

    def answer(self, reply: types.JSONRPCResponse | types.JSONRPCError) -> bool:
        """Take the reply, if it is to a question of this call."""
        if (id := self._questions.pop(reply.id, None)) is not None:
            with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                self._to_server.send_nowait(SessionMessage(reply.model_copy(update={"id": id})))
        return id is not None

    async def run(self, server: Server[Any], version: str) -> None:
        server_writes, from_server = anyio.create_memory_object_stream[SessionMessage]()
        session = self._request.headers.get(MCP_SESSION_ID_HEADER, "") if self._may_stream else ""
        modes: dict[str, Any] = {mode: {} for mode in ("form", "url") if mode in session.split(".")}
        connection = Connection.from_envelope(version, None, {"elicitation": modes} if modes else {})
        dispatcher: JSONRPCDispatcher[Any] = JSONRPCDispatcher(self._server_reads, server_writes)
        metadata = ServerMessageMetadata(request_context=self._request)
        self._to_server.send_nowait(SessionMessage(self._message, metadata))

        async def serve() -> None:
            await serve_connection(server, dispatcher, connection=connection, lifespan_state={})

        reply = None
        with self._to_server, self._server_reads, server_writes, self._scope:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(serve)
                if not self._has_session:
                    tasks.start_soon(self._cancel_on_disconnect)
                with from_server:
                    reply = await self._relay_until_reply(from_server)
                tasks.cancel_scope.cancel()
        if reply and not self._is_streaming:
            response = Response(_json(reply), media_type="application/json")
            return await response(self._request.scope, self._request.receive, self._send)
        return await self._write(_event(reply) if reply else b"", more=False)

    async def _relay_until_reply(self, messages: MemoryObjectReceiveStream[SessionMessage]) -> Any:
        while True:
            message = None
            with anyio.move_on_after(_KEEP_ALIVE_SECONDS):
                message = (await messages.receive()).message
            if isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
                return message
            if self._may_stream:
                await self._write(_event(self._renamed(message)) if message else b": ping\n\n", more=True)

    def _renamed(self, message: types.JSONRPCRequest | types.JSONRPCNotification) -> Any:
        if isinstance(message, types.JSONRPCRequest):
            self._questions[name := f"{self._prefix}{message.id}"] = message.id
            return message.model_copy(update={"id": name})
        if message.method == "notifications/cancelled" and message.params:
            message.params["requestId"] = f"{self._prefix}{message.params['requestId']}"
        return message

    async def _write(self, body: bytes, *, more: bool) -> None:
        if not self._is_streaming:
            self._is_streaming = True
            await self._send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
        await self._send({"type": "http.response.body", "body": body, "more_body": more})

    async def _cancel_on_disconnect(self) -> None:
        """The protocol has a client say so when it cancels, but one without a session id cannot."""
        while (await self._request.receive())["type"] != "http.disconnect":
            pass
        self.cancel()


def _parsed(body: bytes) -> types.JSONRPCMessage | None:
    with suppress(ValueError):  # The SDK says what is wrong with it.
        return types.jsonrpc_message_adapter.validate_json(body, by_name=False)
    return None


def _naming_the_client(hello: types.JSONRPCRequest, send: Send) -> Send:
    try:
        modes = askable(types.ClientCapabilities.model_validate((hello.params or {}).get("capabilities")))
    except ValueError:
        return send

    async def send_with_id(message: Message) -> None:
        if message["type"] == "http.response.start":
            session = ".".join([secrets.token_hex(16), *sorted(modes - {"roots"})])
            MutableHeaders(scope=message)[MCP_SESSION_ID_HEADER] = session
        await send(message)

    return send_with_id


_no_such_question = JSONResponse(
    {"detail": "No call is waiting here for this answer: it has ended, or another replica holds it."}, 409
)


def _json(message: Any) -> bytes:
    return bytes(message.model_dump_json(by_alias=True, exclude_unset=True).encode())


def _event(message: Any) -> bytes:
    return b"event: message\ndata: %b\n\n" % _json(message)
