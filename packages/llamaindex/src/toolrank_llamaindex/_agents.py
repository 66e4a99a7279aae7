"""Agents that keep each conversation's tools in its workflow `Context`, and let the model search for more."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Any

from llama_index.core.agent.workflow import AgentOutput, BaseWorkflowAgent, FunctionAgent, ReActAgent
from llama_index.core.agent.workflow.agent_context import AgentContext
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import BaseMemory
from llama_index.core.tools import AsyncBaseTool, BaseTool, ToolOutput, ToolSelection
from llama_index.core.workflow import Context

from toolrank import UsageError
from toolrank.extend import Capabilities, Conversation, Options, Plan, Planner
from toolrank_llamaindex._history import History
from toolrank_llamaindex._released import from_released
from toolrank_llamaindex._retriever import ToolRetriever
from toolrank_llamaindex._tools import JsonMetadata, Relay, Tools, for_strict_llm, run_tool
from toolrank_llamaindex._toolset import Toolset


class _ToolSearch(BaseWorkflowAgent):
    """Holds every tool, so that the framework can run any call, and shows the model a few at each step."""

    _toolset: Toolset
    _own_names: list[str]

    def __init__(self, *, tools: Tools | None = None, **kwargs: Any) -> None:
        if isinstance(kwargs.get("tool_retriever"), ToolRetriever):
            raise UsageError(f"{type(self).__name__} ranks its own tools: pass tools=, not a ToolRetriever")
        planner = Planner(**{name: kwargs.pop(name) for name in Options.__annotations__ if name in kwargs})
        toolset = Toolset(() if tools is None else tools, planner)
        own, held = toolset.own_tools(), toolset.everything()
        if planner.options.get("allow"):
            held = [Relay(tool.metadata, partial(self._run_if_permitted, tool)) for tool in held]
        super().__init__(tools=[*(Relay(JsonMetadata(one), self._answer) for one in own), *held], **kwargs)
        self._toolset, self._own_names = toolset, [definition["name"] for definition in own]

    def prepare(self) -> None:
        """Load the model and build the vectors now, or raise `EncoderError`. For start-up."""
        self._toolset.prepare()

    async def take_step(
        self,
        ctx: AgentContext,
        llm_input: list[ChatMessage],
        tools: Sequence[AsyncBaseTool],
        memory: BaseMemory,
    ) -> AgentOutput:
        available, others = await asyncio.to_thread(self._by_name, tools)
        steps_key = (
            self.reasoning_key if isinstance(self, ReActAgent) else getattr(self, "scratchpad_key", "")
        )
        history = await History.of(ctx, llm_input, steps_key)
        plan = await self._plan(ctx, await history.conversation(), other_tools=len(others))
        await ctx.store.set(self._state_key, plan.shown)
        if plan.loading:
            definitions = map(for_strict_llm, plan.own_tools) if plan.capabilities.strict else plan.own_tools
            own = [Relay(JsonMetadata(definition), self._answer) for definition in definitions]
            names = [*others, *(entry.name for entry in plan.listed)]
            tools = [*own, *(available[name] for name in names if name in available)]
        else:
            hidden = {*self._own_names, *(entry.name for entry in plan.dropped)}
            tools = [tool for tool in tools if tool.metadata.name not in hidden]
        if plan.loading or plan.shown.get("void"):
            ctx, llm_input = history.as_planned(plan)
        output = await super().take_step(ctx, llm_input, tools, memory)  # type: ignore[safe-super]
        output.tool_calls = [self._unwrapped(plan, call) for call in output.tool_calls]
        return output

    @property
    def _state_key(self) -> str:
        """Agents of one workflow share its store, which reads a dot as a path."""
        return f"toolrank:{self.name}".replace(".", "%2E")

    def _by_name(self, tools: Sequence[AsyncBaseTool]) -> tuple[dict[str, AsyncBaseTool], list[str]]:
        """All the tools, and the names of those that are not planned: a handoff, and later additions."""
        available = {tool.metadata.get_name(): tool for tool in tools}
        # Once, since pydantic's private attributes are slow to read.
        planned, own = self._toolset.tools, self._own_names
        return available, [name for name in available if name not in planned and name not in own]

    async def _plan(
        self, ctx: AgentContext | None, conversation: Conversation | None = None, other_tools: int = 0
    ) -> Plan:
        """The plan for a model call or, with no `conversation`, for answering a tool call."""
        toolset, llm = self._toolset, self.llm
        # The Anthropic class calls its setting thinking_dict, and Bedrock's calls it thinking.
        settings = {"thinking": getattr(llm, "thinking_dict", None) or getattr(llm, "thinking", None)}
        strict = getattr(llm, "strict", None) is True
        route = Capabilities.of(
            "other", llm.metadata.model_name, settings, strict=strict, other_tools=other_tools
        )
        is_step, conversation = conversation is not None, conversation or Conversation()
        shown: Any = await ctx.store.get(self._state_key, default={}) if ctx else {}
        if "defined" in shown:
            shown = from_released(shown, toolset, conversation, route) if self._own_names else {}
        return await asyncio.to_thread(
            toolset.planner.plan,
            *(toolset.roster, conversation, shown, route),
            required=[getattr(self, "initial_tool_choice", None) or ""],
            context=await ctx.store.get("state", default={}) if ctx else {},
            observed=is_step,
        )

    def _unwrapped(self, plan: Plan, call: ToolSelection) -> ToolSelection:
        """The real call inside `call_tool`, so that events and `return_direct` are the real tool's."""
        if call.tool_name not in self._own_names:
            return call
        real = plan.resolve(call.tool_name, call.tool_kwargs)
        if real.kind != "tool" or real.entry is None:
            return call
        arguments = real.entry.shown_arguments(real.arguments)
        return ToolSelection(tool_id=call.tool_id, tool_name=real.entry.name, tool_kwargs=arguments)

    async def _answer(self, name: str, arguments: dict[str, Any], ctx: Context | None) -> ToolOutput:
        # Parallel searches would race to write the state. The next step reads what they found from history.
        return await self._toolset.answer(await self._plan(ctx), name, arguments, ctx)

    async def _run_if_permitted(
        self, tool: BaseTool, name: str, arguments: dict[str, Any], ctx: Context | None
    ) -> ToolOutput:
        call = (await self._plan(ctx)).resolve(name, arguments)
        if call.kind == "refused":
            return ToolOutput(name, call.refusal, raw_input=arguments, is_error=True)
        return await run_tool(tool, arguments, ctx)


class ToolSearchAgent(_ToolSearch, FunctionAgent):
    """A `FunctionAgent` for hundreds of `tools`. It also takes toolrank's options, such as `pinned`."""


class ToolSearchReActAgent(_ToolSearch, ReActAgent):
    """A `ReActAgent` for hundreds of `tools`. It also takes toolrank's options, such as `pinned`."""
