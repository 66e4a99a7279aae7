"""The tools that one retriever or agent holds, and how a model's call reaches them."""

import asyncio
from dataclasses import replace
from typing import Any

from llama_index.core.tools import BaseTool, ToolOutput
from llama_index.core.workflow import Context

from toolrank.adapter import Roster
from toolrank.extend import Conversation, Plan, Planner
from toolrank_llamaindex._tools import Alias, Tools, as_llamaindex_tools, describe, run_tool

HANDOFF = "handoff"


class Toolset:
    """LlamaIndex tools with their planner. `tools` has them by the name that the model sees."""

    def __init__(self, tools: Tools, planner: Planner) -> None:
        self.planner = planner
        self.given = as_llamaindex_tools(tools)
        # AgentWorkflow keeps this name for itself.
        ranked = [
            replace(tool, name=f"{HANDOFF}_tool") if tool.name == HANDOFF else tool
            for tool in map(describe, self.given)
        ]
        self.roster = Roster.of(ranked)
        runners = dict(zip(map(id, ranked), self.given, strict=True))
        self.tools: dict[str, BaseTool] = {}
        for name, entry in self.roster.entries.items():
            tool = runners[id(entry.tool)]
            self.tools[name] = Alias(tool, entry) if entry.altered or name != tool.metadata.name else tool

    def everything(self) -> list[BaseTool]:
        return list(self.given if self.planner.shadow else self.tools.values())

    def own_tools(self) -> list[dict[str, Any]]:
        """Every definition that a plan for these tools can add. A list that is sent whole gains none."""
        dispatching = Planner(loading="dispatch", shadow=self.planner.shadow)
        return dispatching.plan(self.roster, Conversation(), {"coverage": ""}, observed=False).own_tools

    def prepare(self) -> None:
        self.planner.prepare(self.roster, wait=True)

    async def answer(
        self, plan: Plan, name: str, arguments: dict[str, Any], ctx: Context | None
    ) -> ToolOutput:
        """The result of a call to `search_tools` or `call_tool`. A search's raw output is the names found."""
        call = plan.resolve(name, arguments)
        if call.kind == "search":
            plan = await asyncio.to_thread(self.planner.search, plan, call.arguments)
            return ToolOutput(call.name, plan.answer, raw_input=arguments, raw_output=plan.found.names)
        if call.kind == "tool" and call.entry:
            return await run_tool(
                self.tools[call.entry.name], call.entry.shown_arguments(call.arguments), ctx
            )
        return ToolOutput(name, call.refusal, raw_input=arguments, is_error=True)
