"""From LlamaIndex's tools to toolrank's, and back."""

import copy
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, TypeAlias

from llama_index.core.async_utils import asyncio_run
from llama_index.core.base.llms.types import ImageBlock, TextBlock
from llama_index.core.tools import BaseTool, FunctionTool, ToolMetadata, ToolOutput, adapt_to_async_tool
from llama_index.core.workflow import Context
from pydantic import BaseModel

from toolrank import Tool, Toolbox, ToolResult, UsageError
from toolrank.adapter import Roster, is_marked
from toolrank.extend import Entry

Tools: TypeAlias = Toolbox | Iterable[BaseTool | Callable[..., Any]]


class JsonMetadata(ToolMetadata):
    """A JSON `definition`, as LlamaIndex describes a tool."""

    def __init__(self, definition: Mapping[str, Any]) -> None:
        # Some LLM classes read the schema from the model class, and some write into what they get.
        class Arguments(BaseModel, defer_build=True, extra="allow"):
            @classmethod
            def model_json_schema(cls, *args: Any, **kwargs: Any) -> dict[str, Any]:
                return copy.deepcopy(dict(definition["input_schema"]))

        super().__init__(definition["description"], definition["name"], Arguments)

    def to_openai_tool(self, skip_length_check: bool = False) -> dict[str, Any]:
        # Some LLM classes would refuse a description past 1,024 characters, as the search tool's often is.
        return super().to_openai_tool(skip_length_check=True)


class JsonTool(FunctionTool):
    """A tool with a JSON `definition`, whose functions return a finished `ToolOutput`."""

    def __init__(
        self,
        definition: Mapping[str, Any],
        fn: Callable[..., ToolOutput],
        async_fn: Callable[..., Awaitable[ToolOutput]],
    ) -> None:
        super().__init__(fn, JsonMetadata(definition), async_fn, callback=lambda output: output)


class Relay(FunctionTool):
    """A tool whose calls go to `answer(name, arguments, ctx)`. Outside a workflow there is no `ctx`."""

    def __init__(
        self,
        metadata: ToolMetadata,
        answer: Callable[[str, dict[str, Any], Context | None], Awaitable[ToolOutput]],
    ) -> None:
        super().__init__(self.call, metadata, self.acall)
        self._answer = answer
        self.requires_context, self.ctx_param_name = True, "toolrank_ctx"

    def call(self, *args: Any, **arguments: Any) -> Any:
        return asyncio_run(self.acall(**arguments))

    async def acall(self, *args: Any, toolrank_ctx: Context | None = None, **arguments: Any) -> ToolOutput:
        return await self._answer(self.metadata.get_name(), arguments, toolrank_ctx)


class ToolboxTool(JsonTool):
    """Runs through its toolbox, and is ranked as `origin`, with its id, source and examples."""

    def __init__(self, toolbox: Toolbox, entry: Entry) -> None:
        def call(**arguments: Any) -> ToolOutput:
            return self._output(arguments, toolbox.call(entry.tool.id, entry.own_arguments(arguments)))

        async def acall(**arguments: Any) -> ToolOutput:
            return self._output(arguments, await toolbox.acall(entry.tool.id, entry.own_arguments(arguments)))

        super().__init__(entry.definition, call, acall)
        self.origin = entry.tool

    def _output(self, arguments: dict[str, Any], result: ToolResult) -> ToolOutput:
        images = [
            ImageBlock(image=block["data"], image_mimetype=block.get("mimeType"))
            for block in result.content
            if block.get("type") == "image"
        ]
        return ToolOutput(
            self.origin.name,
            blocks=[TextBlock(text=result.text), *images],
            raw_input=arguments,
            raw_output=result,
            is_error=result.is_error,
        )


class Alias(JsonTool):
    """A tool under a name and a schema that providers accept."""

    def __init__(self, tool: BaseTool, entry: Entry) -> None:
        runner: Any = adapt_to_async_tool(tool)

        def call(**arguments: Any) -> Any:
            return runner.call(**entry.own_arguments(arguments))

        async def acall(**arguments: Any) -> Any:
            return await runner.acall(**entry.own_arguments(arguments))

        super().__init__(entry.definition, call, acall)
        self.metadata.return_direct = tool.metadata.return_direct
        if isinstance(tool, FunctionTool):
            self.requires_context, self.ctx_param_name = tool.requires_context, tool.ctx_param_name


def for_strict_llm(definition: Mapping[str, Any]) -> dict[str, Any]:
    """`search_tools` or `call_tool`, for an LLM that marks every tool strict: nothing is optional or open."""
    schema = definition["input_schema"]
    properties = {name: schema["properties"][name] for name in schema["required"]}
    if "arguments" in properties:
        properties["arguments"] = {"type": "string", "description": "The tool's arguments, as a JSON object."}
    return {**definition, "input_schema": {**schema, "properties": properties}}


async def run_tool(tool: BaseTool, arguments: dict[str, Any], ctx: Context | None) -> ToolOutput:
    """Run a tool as a workflow does."""
    if isinstance(tool, FunctionTool) and tool.ctx_param_name:
        arguments = {**arguments, tool.ctx_param_name: ctx}
    runner: Any = adapt_to_async_tool(tool)
    output: ToolOutput = await runner.acall(**arguments)
    return output


def as_llamaindex_tools(tools: Tools) -> list[BaseTool]:
    """The tools that a `Toolbox` holds now, or a list of functions and tools, as LlamaIndex tools."""
    if isinstance(tools, Toolbox):
        return [ToolboxTool(tools, entry) for entry in Roster.of(tools.tools).entries.values()]
    if not isinstance(tools, Iterable) or isinstance(tools, str | Mapping):
        raise UsageError(f"Pass a list of tools or a Toolbox, not a {type(tools).__name__}")
    return [tool for item in tools for tool in _convert(item)]


def _convert(item: object) -> list[BaseTool]:
    if isinstance(item, BaseTool):
        return [item]
    if not callable(item):
        raise UsageError(
            f"An agent takes LlamaIndex tools and functions, and a {type(item).__name__} has no code to run. "
            "To run MCP or OpenAPI tools, pass a Toolbox(sources=...)"
        )
    # LlamaIndex would ignore what @tool says, and would show Injected parameters to the model.
    return as_llamaindex_tools(Toolbox([item])) if is_marked(item) else [FunctionTool.from_defaults(item)]


def describe(tool: BaseTool) -> Tool:
    """What is ranked for a LlamaIndex tool."""
    if isinstance(tool, ToolboxTool):
        return tool.origin
    name = tool.metadata.name or ""
    # A description made from a function opens with its signature, which the schema already says.
    description = re.sub(rf"\A{re.escape(name)}\(.*\)( -> .*)?(\n|\Z)", "", tool.metadata.description or "")
    return Tool(name, description.strip(), tool.metadata.get_parameters_dict())
