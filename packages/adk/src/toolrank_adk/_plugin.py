"""The plugin."""

import asyncio
import logging
from typing import Any, Unpack
from weakref import WeakValueDictionary

from google.adk.agents.context import Context
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins.base_plugin import BasePlugin
from google.adk.tools.base_tool import BaseTool

from toolrank.extend import Options, Planner, Shown, merge_shown
from toolrank_adk._history import renamed
from toolrank_adk._step import ANSWERING, Step
from toolrank_adk._tools import Known, core_tool


class ToolrankPlugin(BasePlugin):
    """Shows each agent's model the few tools that its conversation needs, and a tool to search for the rest.

    It takes the options of every toolrank adapter. `allow` and `caller` are given ADK's `Context`.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        super().__init__(name="toolrank")
        self._planner = Planner(**options)
        self._known: dict[str, Known] = {}
        self._steps: WeakValueDictionary[object, Step] = WeakValueDictionary()

    async def before_model_callback(self, *, callback_context: Context, llm_request: LlmRequest) -> None:
        context, request = callback_context, llm_request
        self._steps.pop(_place(context), None)
        # An agent that runs as a tool, or without history, inherits state from a conversation that is over.
        goes_on = request.previous_interaction_id or any(one.role == "model" for one in request.contents)
        shown, known = _shown(context) if goes_on else Shown(), self._known.get(context.agent_name, {})
        try:
            step = await asyncio.to_thread(Step, self._planner, context, request, shown, known)
            step.write(request)
        except Exception:
            if self._planner.options.get("allow"):
                raise
            logging.getLogger("toolrank").exception("A request could not be read, and has all its tools")
            return
        self._steps[_place(context)], self._known[context.agent_name] = step, step.known
        _keep(context, step.plan.shown)

    async def after_model_callback(self, *, callback_context: Context, llm_response: LlmResponse) -> None:
        # Returning a response would keep it from later plugins, and from the agent's own callbacks.
        step = self._steps.get(_place(callback_context))
        if step and step.plan.loading and llm_response.content:
            llm_response.content = renamed(llm_response.content, step.as_own)

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context
    ) -> dict[str, Any] | None:
        # ADK stands a bare BaseTool in for a name that it does not know, and would answer with every name.
        if type(tool) not in (BaseTool, Step):
            allow = tool.name not in ANSWERING and self._planner.access(tool_context).allow
            is_refused = allow and not await asyncio.to_thread(allow, core_tool(tool))
            return {"error": f"You are not permitted to use {tool.name}."} if is_refused else None
        step = self._steps.get(_place(tool_context))
        if not step or not (step.plan.loading or step.plan.dropped):
            return None
        meant = step.plan.resolve(step.own_names.get(tool.name, tool.name), tool_args)
        if meant.kind != "search":
            return {"error": meant.refusal or f"There is no tool named {tool.name!r}."}
        plan = await asyncio.to_thread(self._planner.search, step.plan, meant.arguments)
        _keep(tool_context, merge_shown(_shown(tool_context), plan.shown))
        return {"result": step.quoted(plan.answer, [*plan.found.entries, *plan.found.summarised])}


def _place(context: Context) -> object:
    return context.invocation_id, context.branch, context.agent_name


def _shown(context: Context) -> Shown:
    return context.session.state.get(f"toolrank:{context.agent_name}") or Shown()


def _keep(context: Context, shown: Shown) -> None:
    # State reaches end users, who should not learn the names of tools that they may not use.
    shown = shown | {"withheld": []} if "withheld" in shown else shown
    if shown != _shown(context):
        context.state[f"toolrank:{context.agent_name}"] = shown
