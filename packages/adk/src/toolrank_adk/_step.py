"""One model call and the tool calls that follow from it."""

import copy
from collections.abc import Iterable
from typing import Any

from google.adk.agents.context import Context
from google.adk.models.google_llm import Gemini
from google.adk.models.llm_request import LlmRequest
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.genai import types

from toolrank.extend import Capabilities, Entry, Planner, Shown
from toolrank_adk import _history
from toolrank_adk._tools import Known, convert, declare, is_quoted, quote

# An agent gives its answer through these, so they are neither ranked nor filtered.
ANSWERING = ("set_model_response", "finish_task")
# ADK's own tools, which its instructions tell the model to call.
_BUILT_IN = """adk_request_input get_user_choice load_artifacts load_mcp_resource load_memory
    list_skills search_skills load_skill unload_skill load_skill_resource run_skill_script""".split()


class Step(BaseTool):
    """A planned request. It is kept among the request's tools, undeclared, so that it lives as long."""

    def __init__(self, planner: Planner, context: Context, request: LlmRequest, shown: Shown, known: Known):
        super().__init__(name="<toolrank>", description="What this request was shown.")
        tools, config = request.tools_dict, request.config
        self._declared = {one.name: one for group in config.tools or () for one in _declarations(group)}
        self._kept = [self._declared.pop(name) for name in ANSWERING if name in self._declared]
        # In the session the application's own tools keep their names.
        self.own_names = {f"toolrank_{n}" if n in tools else n: n for n in ("search_tools", "call_tool")}
        choice = config.tool_config and config.tool_config.function_calling_config
        self._forced = (choice and choice.allowed_function_names) or []
        agent: Any = context.get_invocation_context().agent
        helpers = [one.name for one in agent.sub_agents if isinstance(tools.get(one.name), AgentTool)]
        self.known = convert(self._declared, tools, known)
        self.plan = planner.plan(
            [tool for _, tool in self.known.values()],
            _history.read(request, self.own_names),
            shown,
            _capabilities(agent.canonical_model, (request.model or "").lower(), len(self._kept)),
            required=[*_BUILT_IN, *helpers, *self._forced],
            context=context,
        )

    def write(self, request: LlmRequest) -> None:
        """Make the request show what was planned. Every tool stays among those that ADK can run."""
        plan, config = self.plan, request.config
        for at in plan.void_replies(len(request.contents)):
            said = [part for part in request.contents[at].parts or () if not part.thought]
            request.contents[at] = request.contents[at].model_copy(update={"parts": said})
        if plan.loading:
            contents = [_history.renamed(content, self._as_shown) for content in request.contents]
            for at, text in plan.inlined_text.items():
                contents[at] = _history.with_text(contents[at], self.quoted(text, plan.inlined[at]))
            own = [(one.pop("input_schema"), one) for one in plan.own_tools]
            listed = [types.FunctionDeclaration(parameters_json_schema=schema, **one) for schema, one in own]
            listed += [declare(entry, self._declared[entry.tool.name]) for entry in plan.listed]
            request.contents = contents
            config.tool_config = copy.deepcopy(config.tool_config)
            if self._forced and config.tool_config and (choice := config.tool_config.function_calling_config):
                choice.allowed_function_names = [plan.as_shown(name, {})[0] for name in self._forced]
        elif dropped := {entry.tool.name for entry in plan.dropped}:
            listed = [one for name, one in self._declared.items() if name not in dropped]
        else:
            return
        request.tools_dict[self.name] = self
        emptied, groups = {"function_declarations": None}, list[Any](config.tools or ())
        rest = [one.model_copy(update=emptied) if _declarations(one) else one for one in groups]
        functions = types.Tool(function_declarations=[*self._kept, *listed] or None)
        config.tools = [one for one in (functions, *rest) if one != types.Tool()] or None

    def as_own(self, name: str, arguments: Any) -> tuple[str, Any]:
        """A model's call as the session keeps it: under the name of the tool that it means."""
        meant = self.plan.resolve(name, arguments)
        if meant.kind == "tool":
            return meant.name, meant.arguments
        if meant.kind == "search":
            name, arguments = meant.name, meant.arguments if isinstance(meant.arguments, dict) else {}
        return next((kept for kept, own in self.own_names.items() if own == name), name), arguments

    def quoted(self, text: str, entries: Iterable[Entry]) -> str:
        return quote(text, [one.name for one in entries if is_quoted(self._declared[one.tool.name])])

    def _as_shown(self, name: str, arguments: Any) -> tuple[str, Any]:
        own = self.own_names.get(name)
        return (own, arguments) if own else self.plan.as_shown(name, arguments)


def _capabilities(model: object, name: str, other_tools: int) -> Capabilities:
    # LiteLLM sends Gemini a kind of schema in which the arguments of `call_tool` cannot be declared,
    # and the Interactions API holds the messages that definitions would go in.
    dispatches = not model.use_interactions_api if isinstance(model, Gemini) else "gemini" not in name
    # ADK does not say whether Claude will think, after which its tools may not change.
    known = {"dispatches": dispatches, "frozen": "claude" in name, "other_tools": other_tools}
    return Capabilities.of("other", name, None, preloads_each_turn=True, **known)


def _declarations(group: object) -> list[Any]:
    return getattr(group, "function_declarations", None) or []
