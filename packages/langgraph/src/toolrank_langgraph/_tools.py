"""LangChain tools as toolrank's, and the other way round."""

import asyncio
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from langchain.agents.middleware.tool_search import SearchHit
from langchain_core.tools import BaseTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_function

from toolrank import Tool, Toolbox, ToolrankWarning, ToolResult
from toolrank.adapter import Json, Memo, Roster
from toolrank.extend import Planner, Searcher

# Both keep the tools they were given, so that the ids in their keys cannot be reused.
_rosters: Memo[Hashable, tuple[Roster, Sequence[BaseTool]]] = Memo(16)
_converted: Memo[Hashable, tuple[Tool | None, BaseTool]] = Memo(8192)


class ToolboxTool(BaseTool):
    """Runs through its toolbox, which validates, injects and asks for approval."""

    toolbox: Toolbox
    tool: Tool
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"

    def _run(self, /, **arguments: Any) -> tuple[str | list[Json], Any]:
        return _output(self.toolbox.call(self.tool.id, arguments))

    async def _arun(self, /, **arguments: Any) -> tuple[str | list[Json], Any]:
        return _output(await self.toolbox.acall(self.tool.id, arguments))


def as_langchain_tools(toolbox: Toolbox) -> list[BaseTool]:
    """The tools that a toolbox holds now, under unique names that every provider accepts."""
    make = partial(ToolboxTool.model_construct, toolbox=toolbox, handle_tool_error=True)
    tools: list[BaseTool] = []
    for name, entry in Roster.of(toolbox.tools, None).entries.items():
        fields: Json = {"args_schema": dict(entry.schema), "metadata": dict(entry.tool.metadata)}
        tools.append(make(name=name, description=entry.tool.description, tool=entry.tool, **fields))
    return tools


class ToolSearchRetriever:
    """Pass it as `ToolSearchMiddleware(retriever=...)`. It returns at most `k` tools, best first."""

    def __init__(self, *, retriever: Searcher | None = None, k: int | None = None) -> None:
        self._planner = Planner(retriever=retriever, k=k)

    def retrieve(self, query: str, tools: Sequence[BaseTool], runtime: Any = None) -> list[SearchHit]:
        found = self._planner.find(roster_of(tools), {"query": query})
        given = {tool.name: tool for tool in tools}
        return [SearchHit(given[entry.tool.name]) for entry in (*found.entries, *found.summarised)]

    async def aretrieve(self, query: str, tools: Sequence[BaseTool], runtime: Any = None) -> list[SearchHit]:
        return await asyncio.to_thread(self.retrieve, query, tools)


def is_function(tool: object) -> bool:
    """Provider tools are dicts, or tools that carry a definition of the provider's own."""
    if not isinstance(tool, BaseTool) or "provider_tool_definition" in (tool.extras or ()):
        return False
    return (tool.metadata or {}).get("type") != "custom_tool"


def _identity(tool: BaseTool) -> Hashable:
    """Equal for the shallow copies that other middleware makes on every call."""
    return type(tool), tool.name, tool.description, id(tool.args_schema), id(tool.metadata)


def roster_of(tools: Sequence[BaseTool], vendor: Literal["any", "gemini"] = "any") -> Roster:
    """It blocks while schemas that are new to it are converted."""

    def make() -> tuple[Roster, Sequence[BaseTool]]:
        return Roster.of(list(filter(None, map(core_tool, tools))), vendor), tuple(tools)

    return _rosters.remember((vendor, *map(_identity, tools)), make)[0]


def core_tool(tool: BaseTool) -> Tool | None:
    return _converted.remember(_identity(tool), lambda: (_convert(tool), tool))[0]


def _convert(tool: BaseTool) -> Tool | None:
    # The very dict, so that an access filter sees later edits to it.
    metadata = {} if tool.metadata is None else tool.metadata
    if isinstance(tool, ToolboxTool):
        return replace(tool.tool, name=tool.name, description=tool.description, metadata=metadata)
    try:
        # Conversion leaves out injected arguments.
        given = tool.args_schema
        schema = given if isinstance(given, dict) else convert_to_openai_function(tool)["parameters"]
        return Tool(tool.name, tool.description, schema, metadata=metadata)
    except Exception as error:
        warnings.warn(f"Tool {tool.name!r} is set aside: {error}", ToolrankWarning, stacklevel=2)
        return None


def _output(result: ToolResult) -> tuple[str | list[Json], Any]:
    if result.is_error:
        raise ToolException(result.text)
    blocks = [
        {"type": "image", "base64": block["data"], "mime_type": block["mimeType"]}
        if block.get("type") == "image"
        else {"type": "text", "text": ToolResult((block,)).text}
        for block in result.content
    ]
    return blocks if any(one["type"] == "image" for one in blocks) else result.text, result.structured_content
