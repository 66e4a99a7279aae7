"""The gateway as an MCP server: a few fixed tools, in place of all the others."""

import asyncio
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext

from toolrank import ToolrankError, ToolResult
from toolrank.adapter import SEARCH_TOOL
from toolrank.adapter.server import as_mcp, call_definition, unwrap_call
from toolrank_server._gateway import Gateway, RefusedError
from toolrank_server._keys import OWNER, Key

CALL_TOOL = call_definition()["name"]
READ_TOOL = "call_read_only_tool"

_INSTRUCTIONS = (
    f"This server stands for many tools. Find them with {SEARCH_TOOL}, then run one with {READ_TOOL} if "
    f"its annotations have readOnlyHint, or else with {CALL_TOOL}."
)
_READ_DESCRIPTION = (
    f"Run a tool that a search found with readOnlyHint: true. Prefer this to {CALL_TOOL} for such tools, "
    "since it can be approved once for all. It refuses any other tool."
)
# Claude Code would otherwise hide these behind its own tool search.
_ALWAYS_LOAD = {"anthropic/alwaysLoad": True}


class McpFront:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self.running: set[asyncio.Future[None]] = set()
        """One for each request being answered."""
        self.server: Server[Any] = Server(
            "toolrank",
            version=version("toolrank-server"),
            instructions=_INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )

    async def _list_tools(
        self, context: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        key = _key(context)
        tools = []
        if "search" in key.rights:
            tools.append(_tool(await self._search_definition(key), read_only=True, open_world=False))
        if "call" in key.rights:
            reading = {**call_definition(), "name": READ_TOOL, "description": _READ_DESCRIPTION}
            tools += [_tool(call_definition(), read_only=False), _tool(reading, read_only=True)]
        return types.ListToolsResult(tools=tools)

    async def _search_definition(self, key: Key) -> dict[str, Any]:
        # A client may list once, before a slow server has answered.
        definition = (await self._gateway.view(key)).roster.search_tool(self._gateway.sources(key))
        properties = definition["input_schema"]["properties"]
        properties["k"] = properties.pop("limit")
        return definition

    async def _call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        self.running.add(done := asyncio.get_running_loop().create_future())
        try:
            result = await self._answer(_key(context), params.name, params.arguments or {})
        except ToolrankError as error:
            self._gateway.refused(_key(context), error, params.name)
            result = ToolResult.error(str(error))
        finally:
            self.running.discard(done)
            done.set_result(None)
        return types.CallToolResult.model_validate(as_mcp(result))

    async def _answer(self, key: Key, name: str, arguments: dict[str, Any]) -> ToolResult:
        if name == SEARCH_TOOL:
            return await self._search(key, arguments)
        if name not in (CALL_TOOL, READ_TOOL):
            raise RefusedError(
                HTTPStatus.NOT_FOUND, f"There is no tool named {name[:200]!r} here. {_INSTRUCTIONS}"
            )
        if (call := unwrap_call(dict(arguments))) is None:
            raise RefusedError(
                HTTPStatus.BAD_REQUEST, f'{name} takes {{"name": "the tool", "arguments": {{...}}}}.'
            )
        return await self._gateway.call(key, *call, read_only=name == READ_TOOL)

    async def _search(self, key: Key, arguments: dict[str, Any]) -> ToolResult:
        text = await self._gateway.find(key, {"limit": arguments.get("k"), **arguments})
        if text is None:
            return ToolResult.error(f'{SEARCH_TOOL} takes {{"query": "what the tool should do"}}.')
        return ToolResult.of(f"{text}\n\n{self._gateway.notice(key)}".strip())


def _key(context: ServerRequestContext[Any]) -> Key:
    """Over HTTP, the key that the guard let in. Over stdio there is no request."""
    key: Key = OWNER if context.request is None else context.request.auth
    return key


def _tool(definition: dict[str, Any], *, read_only: bool, open_world: bool = True) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=read_only, destructive_hint=not read_only, open_world_hint=open_world
    )
    return types.Tool(**definition, annotations=hints, _meta=_ALWAYS_LOAD)
