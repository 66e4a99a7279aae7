"""One connection to an MCP server, over any transport and either generation of the protocol."""

import asyncio
import math
import warnings
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp import Client, MCPError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types import METHOD_NOT_FOUND, CallToolResult, JSONRPCResponse, ToolListChangedNotification
from mcp.types import Tool as ListedTool
from pydantic import ValidationError

from toolrank._errors import SourceError, ToolrankError, ToolrankWarning
from toolrank._limits import MAX_FILE_BYTES, check_tool_count
from toolrank._sources.mcp_process import ServerProcess
from toolrank._sources.secrets import Redactor
from toolrank._sources.settings import Settings, Source, first_fault, is_url
from toolrank._sources.shapes import as_tool
from toolrank._tool import Tool

_STDERR_LINES = 12
_LINE_LENGTH = 300


class Session:
    """A live connection. `stale` is set when the tools should be listed again, or the connection is gone."""

    def __init__(self, name: str, settings: Settings, transport: str) -> None:
        self.name, self.settings = name, settings
        self.stale = asyncio.Event()
        self.tools: list[Tool] = []
        self._transport = transport
        self._process = ServerProcess(settings) if transport == "stdio" else None
        self._refusal = ""

    async def open(self, stack: AsyncExitStack, mode: str) -> None:
        incoming, outgoing = await stack.enter_async_context(self._streams())
        self._client = Client(
            self._watched(incoming, outgoing),
            mode=mode,
            message_handler=self._on_message,
            validate_tool_results=False,
            cache=None,
        )
        await stack.enter_async_context(self._client)
        await self.list_tools()

    async def list_tools(self) -> None:
        tools: dict[str, Tool] = {}
        async for item in self._listing():
            try:
                tools.setdefault(item.name, as_tool(_for_catalogue(item), self.name))
            except ToolrankError as error:
                self._warn(f"skipped a tool: {error}")
            check_tool_count(len(tools))
        self.tools = list(tools.values())

    async def call(self, name: str, arguments: Mapping[str, Any]) -> CallToolResult:
        return await self._client.call_tool(name, dict(arguments))

    async def listen(self) -> None:
        """Since 2026-07-28 a server tells only its subscribers of changes."""
        offered = self._client.server_capabilities.tools
        while offered and offered.list_changed:
            try:
                async with self._client.listen(tools_list_changed=True) as events:
                    self.stale.set()  # Changes made before now are not replayed.
                    async for _ in events:
                        self.stale.set()
            except (SubscriptionLost, ConnectionClosedError):
                self.stale.set()
            except (ListenNotSupportedError, MCPError):
                return
            await anyio.sleep(5)

    def explain(self, error: BaseException, redact: Redactor) -> str:
        """Why the connection ended, with the last of the server's stderr."""
        cause = self._refusal or describe(error)
        if self._process is None:
            return redact(f"{cause} ({urlsplit(self.settings.url).netloc.rpartition('@')[2]})")
        if self._process.exit_code is not None and isinstance(_innermost(error), ConnectionClosedError):
            cause = f"the server exited with code {self._process.exit_code}"
        lines = [line for line in redact(self._process.stderr).splitlines() if line.strip()]
        return "\n".join([redact(cause), *(f"  | {line[:_LINE_LENGTH]}" for line in lines[-_STDERR_LINES:])])

    async def _listing(self) -> AsyncIterator[Any]:
        cursor: str | None = None
        seen: set[str] = set()
        while True:
            try:
                page = await self._client.list_tools(cursor=cursor)
            except MCPError as error:
                if error.code == METHOD_NOT_FOUND and self._client.server_capabilities.tools is None:
                    return  # It offers only prompts or resources.
                raise
            for item in page.tools:
                yield item
            if not (cursor := page.next_cursor):
                return
            if cursor in seen:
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
                transport = streamable_http_client(url, http_client=http, max_sse_event_size=MAX_FILE_BYTES)
            yield await stack.enter_async_context(transport)

    @asynccontextmanager
    async def _watched(self, incoming: Any, outgoing: Any) -> AsyncIterator[Any]:
        """Pass messages on. The SDK does not say when an idle connection ends; this does."""
        send, receive = anyio.create_memory_object_stream[Any]()

        async def relay() -> None:
            with send, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for item in incoming:
                    if isinstance(reply := getattr(item, "message", None), JSONRPCResponse):
                        self._mend_listing(reply.result)
                    await send.send(item)
            self.stale.set()

        async with receive, anyio.create_task_group() as tasks:
            tasks.start_soon(relay)
            yield receive, outgoing
            tasks.cancel_scope.cancel()

    def _mend_listing(self, result: dict[str, Any]) -> None:
        """The SDK refuses a whole page for one sloppy tool, such as one whose schema is `{}`."""
        if not isinstance(listed := result.get("tools"), list):
            return
        result["tools"] = []
        for tool in listed:
            try:
                mended = {key: value for key, value in tool.items() if value is not None}
                mended["inputSchema"] = {**mended.get("inputSchema", {}), "type": "object"}
                ListedTool.model_validate(mended)
            except ValidationError as error:
                self._warn(f"skipped a tool, {tool.get('name')!r:.80}: {first_fault(error)}")
            except (AttributeError, TypeError):
                self._warn("skipped a tool: it or its schema is not an object")
            else:
                result["tools"].append(mended)

    def _http(self, headers: dict[str, str] | None = None, timeout: Any = None, auth: Any = None) -> Any:
        # Deadlines belong to each request as a whole, and an event stream may be silent for hours.
        return httpx2.AsyncClient(
            headers=headers,
            timeout=httpx2.Timeout(30, read=None),
            event_hooks={"response": [self._on_response]},
        )

    async def _on_response(self, response: httpx2.Response) -> None:
        """Keep the status of a refusal, which the SDK's errors leave out."""
        if response.request.method == "POST" or self._transport == "sse":
            hint = "; check its headers" if response.status_code in (401, 403) else ""
            status = f"the server answered {response.status_code} {response.reason_phrase}{hint}"
            self._refusal = status if response.is_error else ""

    async def _on_message(self, message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            self.stale.set()

    def _warn(self, message: str) -> None:
        warnings.warn(f"{self.name}: {message}", ToolrankWarning, stacklevel=2)


@asynccontextmanager
async def connect(source: Source, redactor: Redactor, seconds: float) -> AsyncIterator[Session]:
    """A session with its tools listed within `seconds`. Whatever ends it early becomes a `SourceError`."""
    settings = source.resolve(redactor)
    deadline = anyio.current_time() + seconds
    causes = []
    for transport, mode in _ways_in(settings):
        session, opened = Session(source.name, settings, transport), False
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
            causes.append(session.explain(error, redactor))
        if opened or anyio.current_time() >= deadline:
            break
    # A second transport is only a guess, so the first one's refusal says more.
    raise SourceError(causes[-1 if opened or transport == "stdio" else 0])


def _ways_in(settings: Settings) -> list[tuple[str, str]]:
    if settings.command and (settings.type == "stdio" or not settings.url):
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


def _for_catalogue(item: Any) -> dict[str, Any]:
    """Only MCP's own fields: a server does not choose its tools' ids, source or way of being called."""
    fields = {"name", "title", "description", "input_schema", "output_schema", "annotations", "meta"}
    return dict(item.model_dump(mode="json", by_alias=True, exclude_none=True, include=fields))


def describe(error: BaseException) -> str:
    error = _innermost(error)
    if isinstance(error, ValidationError):
        return f"the server's answer is not valid MCP ({first_fault(error)})"
    return str(error) or ("no answer in time" if isinstance(error, TimeoutError) else type(error).__name__)


def _innermost(error: BaseException) -> BaseException:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
