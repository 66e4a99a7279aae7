"""The capability, and the toolset through which the agent runs its searches."""

import asyncio
import copy
from collections.abc import AsyncIterable
from dataclasses import replace
from typing import Any, Self, Unpack

import pydantic_ai as ai
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, ToolSearch
from pydantic_ai.models import ModelRequestContext

from toolrank.extend import Options, Planner
from toolrank_pydantic_ai._history import SEARCH, notes
from toolrank_pydantic_ai._model_call import OWN_TOOLSET, Context, ModelCall, fields_of

_ANY_ARGUMENTS = ai.Tool.from_schema(dict, SEARCH, None, {"type": "object"}).function_schema.validator


class Toolrank(AbstractCapability[Any]):
    """Shows the model the few tools that a conversation needs, and a tool to search for the rest.

    It takes the options of every toolrank adapter. `allow` and `caller` are given the `RunContext`.
    """

    # Or else `agent.run` would stream, only so that its events could be wrapped.
    has_wrap_run_event_stream = False
    # The run's latest. There is none while another capability, such as a cache, answers for the model.
    _call: ModelCall | None = None

    def __init__(self, **options: Unpack[Options]) -> None:
        self._planner = Planner(**options)

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="outermost", wraps=[ToolSearch])

    async def for_run(self, ctx: Context) -> Self:
        return copy.copy(self)

    def get_wrapper_toolset(self, toolset: ai.AbstractToolset[Any]) -> ai.AbstractToolset[Any] | None:
        return None if self._planner.shadow else _Searchable(toolset)

    async def prepare_model_request(self, ctx: Context, request_context: ModelRequestContext) -> Any:
        self._call = call = await asyncio.to_thread(ModelCall, self._planner, ctx, request_context)
        return call.request

    async def after_model_request(self, ctx: Context, *, response: ai.ModelResponse, **_: Any) -> Any:
        return await asyncio.to_thread(self._call.restore, response) if self._call else response

    async def wrap_run_event_stream(self, ctx: Context, *, stream: AsyncIterable[Any]) -> AsyncIterable[Any]:
        """A call that has to be mapped back is held until it is whole."""
        held: ai.PartStartEvent | None = None
        async for event in stream:
            if self._call is None:
                yield event
            elif isinstance(event, ai.PartStartEvent) and not self._call.is_plain(event.part):
                held = event
            elif not (held and getattr(event, "index", None) == held.index):
                yield event
            elif isinstance(event, ai.PartEndEvent):
                yield replace(held, part=(part := self._call.own_call(event.part)))
                yield replace(event, part=part)
                held = None

    async def before_tool_validate(self, ctx: Context, *, tool_def: ai.ToolDefinition, **given: Any) -> Any:
        """The access filter. This comes before a request for approval, and again once that is given."""
        is_filtered = self._planner.options.get("allow") and tool_def.toolset_id != OWN_TOOLSET
        if is_filtered and not await asyncio.to_thread(self._planner.permits, fields_of(tool_def), ctx):
            raise ai.ToolFailed(f"You are not permitted to use {tool_def.name}.")
        return given["args"]


class _Searchable(ai.WrapperToolset[Any]):
    """The agent's tools, with toolrank's search in the place of Pydantic AI's."""

    async def get_tools(self, ctx: Context) -> dict[str, ai.ToolsetTool[Any]]:
        tools = {}
        for name, tool in (await self.wrapped.get_tools(ctx)).items():
            if tool.tool_def.with_native == "tool_search":
                tool = replace(tool, tool_def=replace(tool.tool_def, defer_loading=False, with_native=None))
            if tool.tool_def.tool_kind != "tool-search":
                tools[name] = tool
        own = ai.ToolDefinition(name=f"own_{SEARCH}" if SEARCH in tools else SEARCH, toolset_id=OWN_TOOLSET)
        search = ai.ToolsetTool(toolset=self, tool_def=own, max_retries=1, args_validator=_ANY_ARGUMENTS)
        return tools | {own.name: search}

    async def call_tool(self, name: str, tool_args: dict[str, Any], ctx: Context, tool: Any) -> Any:
        if tool.tool_def.toolset_id != OWN_TOOLSET:
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        reply = next(one for one in reversed(ctx.messages) if isinstance(one, ai.ModelResponse))
        return notes(reply, "answers").get(ctx.tool_call_id or "", {}).get("text", "Search again.")
