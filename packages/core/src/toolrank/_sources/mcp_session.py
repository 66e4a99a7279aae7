"""One connection to an MCP server, over any transport and either generation of the protocol."""

import asyncio
import json
import logging
import math
import warnings
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from functools import partial
from typing import Any, cast
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.client.oauth import OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic import ValidationError

from toolrank._errors import SourceError, ToolrankError, ToolrankWarning
from toolrank._limits import MAX_FILE_BYTES, check_tool_count
from toolrank._sources.credentials import LoginNeededError
from toolrank._sources.documents import within_depth
from toolrank._sources.mcp_answers import Answers
from toolrank._sources.mcp_http import McpHttp, refusal
from toolrank._sources.mcp_listing import for_catalogue, mend_listing, with_instructions
from toolrank._sources.mcp_process import ServerProcess
from toolrank._sources.mcp_relay import Call, Calls, Offer, current_call
from toolrank._sources.mcp_sign_in import SignIn, sign_in_for
from toolrank._sources.mcp_streams import Incoming, Outgoing
from toolrank._sources.safe_json import safe_json
from toolrank._sources.secrets import Redactor
from toolrank._sources.settings import Settings, Source, first_fault, is_url
from toolrank._sources.shapes import as_tool
from toolrank._tool import Tool, canonical_json

logger = logging.getLogger("toolrank")

_STDERR_LINES = 12
_LINE_LENGTH = 300
_PING_SECONDS, _SET_LEVEL_SECONDS = 30.0, 2.0


class Session:
    """A live connection. `stale` is set when the tools should be listed again, or the connection is gone."""

    def __init__(
        self,
        name: str,
        settings: Settings,
        transport: str,
        offer: Offer | None = None,
        sign_in: SignIn | None = None,
    ) -> None:
        self._sign_in = sign_in
        self.name, self.settings = name, settings
        self.stale = asyncio.Event()
        self.tools: list[Tool] = []
        self._transport = transport
        self._process = ServerProcess(settings) if transport == "stdio" else None
        self._refusal = ""
        self._has_session_id = False
        self._calls, self._offer = Calls(), offer or Offer()
        self._answers = Answers(self._calls, self._offer, settings)

    @property
    def calls_stand_alone(self) -> bool:
        """Whether each call has a connection of its own, which may be well when another is not."""
        return self._transport == "http"

    async def open(self, stack: AsyncExitStack, mode: str) -> None:
        incoming, outgoing = await stack.enter_async_context(self._streams())
        streams: Any = (
            Incoming(incoming, partial(mend_listing, self._warn), self.stale.set),
            Outgoing(outgoing),
        )
        self._client = Client(
            nullcontext(streams),
            mode=mode,
            message_handler=self._on_message,
            validate_tool_results=False,
            cache=None,
            **self._answers.callbacks(),
        )
        await stack.enter_async_context(self._client)
        if self._offer.elicitation and self._client.server_capabilities.logging and self._has_handshake:
            # Each client's own level is applied as messages are relayed.
            await self._try(
                types.SetLevelRequest(params=types.SetLevelRequestParams(level="debug")), _SET_LEVEL_SECONDS
            )
        await self.list_tools()

    async def list_tools(self) -> None:
        tools: dict[str, Tool] = {}
        async for item in self._listing():
            if item.execution and item.execution.task_support == "required":
                logger.info("%s: %r is left out, since it runs only as a task", self.name, item.name)
                continue
            try:
                tools.setdefault(item.name, as_tool(for_catalogue(item), self.name))
            except ToolrankError as error:
                self._warn(f"skipped a tool: {error}")
            check_tool_count(len(tools))
        self.tools = with_instructions(list(tools.values()), self._client.instructions or "")

    async def call(self, name: str, arguments: Mapping[str, Any], call: Call) -> types.CallToolResult:
        relay, meta = call.relay, None
        if relay and relay.log_level and not self._has_handshake:
            meta = cast(types.RequestParamsMeta, {types.LOG_LEVEL_META_KEY: relay.log_level})
        progress = call.progress if relay and relay.wants_progress else None
        sendable = _sendable(dict(arguments))
        with self._calls.running(call):
            return await self._client.call_tool(name, sendable, progress_callback=progress, meta=meta)

    async def read(self, uri: str, call: Call) -> types.ReadResourceResult:
        with self._calls.running(call):
            return await self._client.read_resource(uri)

    async def is_forgotten(self) -> bool:
        """Whether the server has lost this session, as in a restart. A ping is safe to lose."""
        if not self._has_session_id:
            return False
        token = current_call.set(probe := Call(_PING_SECONDS))
        try:
            error = await self._try(types.PingRequest(), probe.seconds)
        finally:
            current_call.reset(token)
        if error is None or error.code == types.METHOD_NOT_FOUND:
            return False
        return isinstance(error, SessionNotFoundError) or probe.status == 400

    async def roots_changed(self) -> None:
        if self._has_handshake and not self.settings.roots:
            await self._client.session.send_notification(types.RootsListChangedNotification())

    async def listen(self) -> None:
        """Since 2026-07-28 a server tells only its subscribers of changes."""
        offered = self._client.server_capabilities.tools
        while offered and offered.list_changed:
            try:
                async with self._client.listen(tools_list_changed=True) as events:
                    self.stale.set()  # Changes made before now are not replayed.
                    async for _ in events:
                        self.stale.set()
            except (SubscriptionLost, ConnectionClosedError, OAuthError):
                self.stale.set()
            except (ListenNotSupportedError, MCPError):
                return
            await anyio.sleep(5)

    def sign_in_failure(self, error: BaseException) -> SourceError | None:
        error = _innermost(error)
        return self._sign_in.explain(error) if self._sign_in and isinstance(error, OAuthError) else None

    def explain(self, error: BaseException, redact: Redactor) -> str:
        """Why the connection ended, with the last of the server's stderr."""
        cause = str(self.sign_in_failure(error) or self._refusal or describe(error))
        if self._process is None:
            return redact(f"{cause} ({urlsplit(self.settings.url).netloc.rpartition('@')[2]})")
        if self._process.exit_code is not None and isinstance(_innermost(error), ConnectionClosedError):
            cause = f"the server exited with code {self._process.exit_code}"
        lines = [line for line in redact(self._process.stderr).splitlines() if line.strip()]
        return "\n".join([redact(cause), *(f"  | {line[:_LINE_LENGTH]}" for line in lines[-_STDERR_LINES:])])

    @property
    def _has_handshake(self) -> bool:
        return self._client.protocol_version < "2026"

    async def _try(self, request: Any, seconds: float) -> MCPError | None:
        with anyio.move_on_after(seconds), suppress(ValidationError):
            try:
                await self._client.session.send_request(request, types.EmptyResult)
            except MCPError as error:
                return error
            except OAuthError:  # The request that follows will say so.
                pass
        return None

    async def _listing(self) -> AsyncIterator[Any]:
        cursor: str | None = None
        seen: set[str] = set()
        while True:
            try:
                page = await self._client.list_tools(cursor=cursor)
            except MCPError as error:
                if error.code == types.METHOD_NOT_FOUND and self._client.server_capabilities.tools is None:
                    return  # It offers only prompts or resources.
                if cursor == "" and not isinstance(error, ConnectionClosedError):
                    return  # An empty cursor is a cursor, but some servers mean the end by it.
                raise
            for item in page.tools:
                yield item
            if (cursor := page.next_cursor) is None:
                return
            if cursor in seen:
                if "" not in seen:
                    self._warn("the server repeated a page cursor, so its list of tools may be incomplete")
                return
            seen.add(cursor)

    @asynccontextmanager
    async def _streams(self) -> AsyncIterator[Any]:
        url, headers = self.settings.url, self.settings.headers
        async with AsyncExitStack() as stack:
            if self._process:
                transport = self._process.streams()
            elif self._transport == "sse":
                transport = sse_client(
                    url, headers, httpx_client_factory=self._http, max_sse_event_size=MAX_FILE_BYTES
                )
            else:
                http = await stack.enter_async_context(self._http(headers))
                transport = streamable_http_client(
                    url, http_client=http, max_sse_event_size=MAX_FILE_BYTES, keep_open_on_network_error=True
                )
            yield await stack.enter_async_context(transport)

    def _http(self, headers: dict[str, str] | None = None, timeout: Any = None, auth: Any = None) -> Any:
        # Deadlines belong to each request as a whole, and an event stream may be silent for hours.
        return McpHttp(
            headers=headers,
            timeout=httpx2.Timeout(30, read=None),
            auth=self._sign_in.auth if self._sign_in else None,
            event_hooks={
                "request": [self._sign_in.note_token] if self._sign_in else [],
                "response": [self._on_response],
            },
        )

    async def _on_response(self, response: httpx2.Response) -> None:
        """Keep the status of a refusal, which the SDK's errors leave out."""
        if response.request.method == "POST" or self._transport == "sse":
            self._refusal = refusal(response) if response.is_error else ""
            self._has_session_id |= "mcp-session-id" in response.headers

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.stale.set()
        elif isinstance(message, types.LoggingMessageNotification | types.ElicitCompleteNotification):
            self._answers.pass_on(message)

    def _warn(self, message: str) -> None:
        warnings.warn(f"{self.name}: {message}", ToolrankWarning, stacklevel=2)


@asynccontextmanager
async def connect(
    source: Source, redactor: Redactor, seconds: float, offer: Offer | None = None
) -> AsyncIterator[Session]:
    """A session with its tools listed within `seconds`. Whatever ends it early becomes a `SourceError`."""
    settings = source.resolve(redactor)
    deadline = anyio.current_time() + seconds
    causes = []
    for transport, mode in _ways_in(settings):
        sign_in = sign_in_for(source, settings, redactor)
        session, opened = Session(source.name, settings, transport, offer, sign_in), False
        try:
            with anyio.CancelScope(deadline=deadline) as scope:
                async with AsyncExitStack() as stack:
                    await session.open(stack, mode)
                    scope.deadline, opened = math.inf, True
                    yield session
            if opened:
                return
            raise TimeoutError(f"no answer within {seconds:g} s")
        except Exception as error:
            if isinstance(failure := session.sign_in_failure(error), LoginNeededError):
                raise failure from None
            causes.append(session.explain(error, redactor))
        if opened or anyio.current_time() >= deadline:
            break
    # A second transport is only a guess, so the first one's refusal says more.
    raise SourceError(causes[-1 if opened or transport == "stdio" else 0])


def _ways_in(settings: Settings) -> list[tuple[str, str]]:
    if settings.is_process:
        # Some older servers exit when their first message is not the handshake.
        return [("stdio", "auto"), ("stdio", "legacy")]
    if not is_url(settings.url):
        raise SourceError("its url must start with http:// or https://")
    for name, value in settings.headers.items():
        if not (value.isascii() and value.isprintable()):
            raise SourceError(f"its {name} header holds a line break, or a character that is not ASCII")
    http, sse = ("http", "auto"), ("sse", "legacy")
    if settings.type in ("http", "sse"):
        return [http if settings.type == "http" else sse]
    return [sse, http] if settings.url.partition("?")[0].rstrip("/").endswith("/sse") else [http, sse]


def _sendable(arguments: dict[str, Any]) -> dict[str, Any]:
    """What the transport cannot write would end the session for everyone."""
    written = canonical_json(within_depth(arguments, "The arguments"))
    safe = safe_json(written, any_size=True)
    return arguments if safe == written else dict(json.loads(safe))


def describe(error: BaseException) -> str:
    error = _innermost(error)
    if isinstance(error, ConnectionClosedError) and isinstance(error.__cause__, httpx2.RequestError):
        error = error.__cause__
    if isinstance(error, ValidationError):
        return f"the server's answer is not valid MCP ({first_fault(error)})"
    return str(error) or ("no answer in time" if isinstance(error, TimeoutError) else type(error).__name__)


def _innermost(error: BaseException) -> BaseException:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
