"""Copies of agents that hold every tool, so that the runner can run any call, and show the model a few."""

import asyncio
import weakref
from typing import Any, ClassVar, TypeVar, Unpack, cast

from agents import Agent, Handoff, RunConfig, RunContextWrapper, Tool, ToolsToFinalOutputResult
from agents.run_internal import run_loop, turn_preparation

from toolrank import UsageError
from toolrank.extend import Options, Planner
from toolrank_openai_agents._model import SelectingModel
from toolrank_openai_agents._step import Answer, Step, changed

AgentT = TypeVar("AgentT", bound=Agent[Any])


def with_tool_search(agent: AgentT, **options: Unpack[Options]) -> AgentT:
    """A copy of an agent, and of each that it hands off to, whose model sees only the tools that it needs."""
    if not isinstance(agent, Agent):
        raise UsageError(f"with_tool_search takes an agents.Agent, not {type(agent).__name__}")
    # A RunConfig can replace an agent's model or its provider, and the SDK has no hook after that choice.
    vars(run_loop)["get_model"] = _get_model
    earlier: Options = agent._planner.options if isinstance(agent, _Searching) else {}
    return cast(AgentT, _copy(agent, Planner(**(earlier | options)), {}))


class _Searching(Agent[Any]):
    _planner: ClassVar[Planner]  # On the class, so that `clone` keeps it.

    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        step = Step(self._planner, self.name, await super().get_all_tools(run_context), run_context)
        return await asyncio.to_thread(step.runnable) if step.tools or self.handoffs else []

    def __setattr__(self, name: str, value: Any) -> None:
        def past_searches(context: RunContextWrapper[Any], results: list[Any]) -> Any:
            real = [result for result in results if not isinstance(result.tool.on_invoke_tool, Answer)]
            if real and callable(value):
                return value(context, real)
            return ToolsToFinalOutputResult(bool(real), real[0].output if real else None)

        may_stop = name == "tool_use_behavior" and (value == "stop_on_first_tool" or callable(value))
        super().__setattr__(name, past_searches if may_stop else value)


def _get_model(agent: Agent[Any], config: RunConfig) -> Any:
    model, settings = turn_preparation.get_model(agent, config), (agent.model_settings, config.model_settings)
    return SelectingModel(model, *settings) if isinstance(agent, _Searching) else model


def _copy(agent: Any, planner: Planner, copies: dict[int, Any]) -> Any:
    """An agent or a hand-off. Each agent is copied once, so that they can form a cycle."""
    if isinstance(agent, Handoff):

        async def invoke(context: RunContextWrapper[Any], arguments: str) -> Any:
            # An agent that is made on the spot must not stay in `copies`.
            return _copy(await agent.on_invoke_handoff(context, arguments), planner, dict(copies))

        target = agent._agent_ref and agent._agent_ref()  # A saved RunState finds its agents by this.
        reference = target and weakref.ref(_copy(target, planner, copies))
        return changed(agent, on_invoke_handoff=invoke, _agent_ref=reference)
    if id(agent) not in copies:
        own = agent._planner if copies and isinstance(agent, _Searching) else planner
        bases = (type(agent),) if isinstance(agent, _Searching) else (_Searching, type(agent))
        copies[id(agent)] = copy = changed(agent, tools=[*agent.tools], mcp_servers=[*agent.mcp_servers])
        copy.__class__ = type(type(agent).__name__, bases, {"_planner": own})
        copy.tool_use_behavior = agent.tool_use_behavior
        copy.handoffs = [_copy(target, planner, copies) for target in agent.handoffs]
    return copies[id(agent)]
