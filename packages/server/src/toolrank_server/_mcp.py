"""The gateway as an MCP server: a few fixed tools, in place of all the others."""

import asyncio
import logging
from collections.abc import Hashable, Sequence
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from cachetools import LRUCache
from mcp import MCPError, types
from mcp.server import Server

from toolrank import Tool, ToolrankError, ToolResult
from toolrank.adapter import SEARCH_TOOL
from toolrank.adapter.server import unwrap_call
from toolrank_server import _mcp_shapes as shapes
from toolrank_server._advice import CALL_TOOL, READ_TOOL
from toolrank_server._gateway import Gateway, RefusedError, require
from toolrank_server._keys import OWNER, Key
from toolrank_server._limits import RESULT_TOKENS
from toolrank_server._mcp_http import client_of
from toolrank_server._paging import MORE_TOOL, Pages
from toolrank_server._relay import Context, Relay, RelayedCalls, has_handshake
from toolrank_server._served import View

logger = logging.getLogger("toolrank")

_INSTRUCTIONS = (
    f"This server stands for many tools. Find them with {SEARCH_TOOL}, then run one with {READ_TOOL} if "
    f"its annotations have readOnlyHint, or else with {CALL_TOOL}."
)
_MAX_LOG_LEVELS = 10_000
_RESOURCE_NOT_FOUND = -32002


class McpFront:
    """`pins` are names, ids or patterns of tools to list directly. A longer result than `tokens` is paged."""

    def __init__(self, gateway: Gateway, pins: Sequence[str] = (), tokens: int = RESULT_TOKENS) -> None:
        self._gateway, self._pins = gateway, pins
        self._pages, self._calls = Pages(tokens), RelayedCalls()
        self._log_levels: LRUCache[Hashable, str] = LRUCache(_MAX_LOG_LEVELS)
        self._unchecked_pins = list(pins)
        self.running: set[asyncio.Future[None]] = set()
        """One for each request being answered."""
        self.server: Server[Any] = Server(
            "toolrank",
            version=version("toolrank-server"),
            instructions=_INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_resources=self._list_resources,
            on_list_resource_templates=_list_no_templates,
            on_read_resource=self._read_resource,
            # Otherwise the SDK lists the tools before every call, to check headers that nothing here reads.
            get_tool_input_schema=lambda name: None,
        )
        self.server.add_request_handler("logging/setLevel", types.SetLevelRequestParams, self._set_log_level)

    async def _list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        key = _key(context)
        if self._pins:  # A client may list only once.
            await self._gateway.let_sources_start(key)
            await self._check_pins()
        view, sources = await self._gateway.view(key), list(self._gateway.sources(key))

        def listing() -> types.ListToolsResult:
            tools = [shapes.search_tool(view, sources)] if "search" in key.rights else []
            if "call" in key.rights:
                tools += shapes.call_tools()
                tools += [shapes.pinned_tool(name, tool) for name, tool in self._pinned(view).items()]
            return types.ListToolsResult(tools=tools)

        return await asyncio.to_thread(listing)

    def _pinned(self, view: View) -> dict[str, Tool]:
        names = (name for pin in self._pins for name in view.roster.matching(pin))
        tools = {name: view.roster.entries[name].tool for name in names if name not in shapes.OWN_TOOLS}
        return {name: tool for name, tool in tools.items() if view.narrow(None)(tool)}

    async def _check_pins(self) -> None:
        pins, self._unchecked_pins = self._unchecked_pins, []
        roster = (await self._gateway.view(OWNER)).roster
        for pin in pins:
            if not roster.matching(pin):
                near = f" Did you mean: {', '.join(names)}?" if (names := roster.suggest(pin)) else ""
                logger.warning("--pin %r matches no tool.%s", pin, near)

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        self.running.add(done := asyncio.get_running_loop().create_future())
        key = _key(context)
        try:
            result = await self._answer(context, key, params)
        except ToolrankError as error:
            self._gateway.refused(key, error, params.name)
            result = ToolResult.error(str(error))
        finally:
            self.running.discard(done)
            done.set_result(None)
        if isinstance(result, types.InputRequiredResult):
            return result
        if params.name == SEARCH_TOOL:
            return shapes.call_result(result, context.protocol_version)
        return await asyncio.to_thread(shapes.call_result, result, context.protocol_version)

    async def _answer(
        self, context: Context, key: Key, params: types.CallToolRequestParams
    ) -> ToolResult | types.InputRequiredResult:
        name, arguments = params.name, params.arguments or {}
        if params.request_state is not None:
            return await self._calls.resume(context, key, params)
        if name == SEARCH_TOOL:
            return await self._search(key, arguments)
        if name == MORE_TOOL:
            return await self._read_more(key, str(arguments.get("handle", "")).strip())
        wanted, values = await self._meant(key, name, arguments)
        relay = Relay(context, _client(context), self._log_level(context))

        async def call() -> ToolResult:
            result = await self._gateway.call(key, wanted, values, read_only=name == READ_TOOL, relay=relay)
            return await asyncio.to_thread(self._pages.fit, key, result)

        return await self._calls.start(context, key, relay, call())

    async def _meant(self, key: Key, name: str, arguments: dict[str, Any]) -> tuple[str, object]:
        if name in (CALL_TOOL, READ_TOOL):
            if (call := unwrap_call(dict(arguments))) is None:
                raise RefusedError(
                    HTTPStatus.BAD_REQUEST, f'{name} takes {{"name": "the tool", "arguments": {{...}}}}.'
                )
            return call
        if self._pins and name not in self._pinned(await self._gateway.view(key)):
            await self._gateway.let_sources_start(key)
        if tool := self._pinned(await self._gateway.view(key)).get(name):
            return tool.id, arguments
        raise RefusedError(
            HTTPStatus.NOT_FOUND, f"There is no tool named {name[:200]!r} here. {_INSTRUCTIONS}"
        )

    async def _search(self, key: Key, arguments: dict[str, Any]) -> ToolResult:
        text = await self._gateway.find(key, {"limit": arguments.get("k"), **arguments})
        if text is None:
            return ToolResult.error(f'{SEARCH_TOOL} takes {{"query": "what the tool should do"}}.')
        return ToolResult.of(f"{text}\n\n{self._gateway.notice(key)}".strip())

    async def _read_more(self, key: Key, handle: str) -> ToolResult:
        require(key, "call")
        if self._gateway.links.find(key, handle):
            return await asyncio.to_thread(self._pages.fit, key, await self._gateway.read(key, handle))
        return self._pages.read(key, handle)

    async def _list_resources(self, context: Context, params: object) -> types.ListResourcesResult:
        links = self._gateway.links.of(_key(context))
        return types.ListResourcesResult(
            resources=[types.Resource(uri=one.uri, name=one.name) for one in links]
        )

    async def _read_resource(
        self, context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        try:
            result = await self._gateway.read(_key(context), params.uri)
        except RefusedError as error:
            self._gateway.refused(_key(context), error, "resources/read")
            code = _RESOURCE_NOT_FOUND if has_handshake(context) else types.INVALID_PARAMS
            raise MCPError(code, str(error)) from None
        if result.is_error:
            raise MCPError(types.INTERNAL_ERROR, result.text)
        return types.ReadResourceResult.model_validate(
            {"contents": [one["resource"] for one in result.content]}
        )

    async def _set_log_level(
        self, context: Context, params: types.SetLevelRequestParams
    ) -> types.EmptyResult:
        self._log_levels[_client(context)] = params.level
        return types.EmptyResult()

    def _log_level(self, context: Context) -> str | None:
        if has_handshake(context):
            return self._log_levels.get(_client(context), "debug")
        meta: Any = context.meta or {}
        return level if isinstance(level := meta.get(types.LOG_LEVEL_META_KEY), str) else None


async def _list_no_templates(context: Context, params: object) -> types.ListResourceTemplatesResult:
    return types.ListResourceTemplatesResult(resource_templates=[])


def _key(context: Context) -> Key:
    """Over HTTP, the key that the guard let in. Over stdio there is no request."""
    key: Key = OWNER if context.request is None else context.request.auth
    return key


def _client(context: Context) -> Hashable:
    """A request that does not say whose it is stands alone."""
    return "stdio" if context.request is None else client_of(context.request) or object()
