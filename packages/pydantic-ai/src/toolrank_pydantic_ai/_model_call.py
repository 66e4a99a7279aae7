"""One model call: its plan, the request that follows from it, and the way back from the reply."""

import json
from dataclasses import replace
from typing import Any, TypeAlias

from pydantic_ai import ModelResponse, RunContext, ToolCallPart, ToolDefinition
from pydantic_ai.models import Model, ModelRequestContext, ModelRequestParameters
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel

from toolrank.extend import Capabilities, Entry, Planner
from toolrank_pydantic_ai._history import notes, read, write

Context: TypeAlias = RunContext[Any]
OWN_TOOLSET = "<toolrank>"
_APIS: Any = {"AnthropicModel": "claude", "OpenAIResponsesModel": "responses", "OpenAIChatModel": "chat"}


class ModelCall:
    """Plans a call, and has the `request` to send. Making one blocks, and so does `restore`."""

    def __init__(self, planner: Planner, ctx: Context, request: ModelRequestContext) -> None:
        self._planner, given, messages = planner, request.model_request_parameters, request.messages
        self._search = next((one.name for one in given.function_tools if one.toolset_id == OWN_TOOLSET), "")
        tools = [tool for tool in given.function_tools if tool.name != self._search]
        # Pydantic AI shows the rest: once their capability is loaded, or where a provider lacks its own.
        self._tools = {one.name: one for one in tools if not (one.defer_loading or one.unless_native)}
        self._others = {tool.name for tool in (*tools, *given.output_tools)} - self._tools.keys()
        tools = [one for one in tools if one.name in self._tools or planner.permits(fields_of(one), ctx)]

        settings: Any = {**(request.model_settings or {})}
        conversation = read(messages, given.instruction_parts or ())
        can, other_tools = _capabilities(request.model, settings), len(self._others) + len(given.native_tools)
        can = replace(can, strict=any(tool.strict for tool in tools), other_tools=other_tools)
        choice = settings.get("tool_choice")
        forced = choice if isinstance(choice, list) else getattr(choice, "function_tools", [])
        needed = [*forced, *(tool.name for tool in tools if tool.tool_kind)]
        self._key, self._shown = planner.resume((notes(one, "shown") for one in messages), self._tools)
        fields = [*map(fields_of, self._tools.values())]
        self._plan = plan = planner.plan(fields, conversation, self._shown, can, required=needed, context=ctx)

        if planner.shadow:
            is_edited = plan.shown.get("void")
            self.request = replace(request, messages=[*write(messages, plan)]) if is_edited else request
            return
        dropped = {entry.tool.name for entry in plan.dropped}
        sent = replace(given, function_tools=[tool for tool in tools if tool.name not in dropped])
        if plan.loading:
            sent = self._selected(sent)
            if forced != (names := [(plan.roster.names([name]) or [name])[0] for name in forced]):
                settings["tool_choice"] = type(choice)(names)
        messages = [*write(messages, plan)]
        self.request = replace(
            request, messages=messages, model_settings=settings, model_request_parameters=sent
        )

    def _selected(self, given: ModelRequestParameters) -> ModelRequestParameters:
        plan, loaded = self._plan, {*self._plan.shown["names"]}
        tools = [
            ToolDefinition(parameters_json_schema=one.pop("input_schema"), **one) for one in plan.own_tools
        ]
        tools += [tool for tool in given.function_tools if tool.name in self._others]
        # Only Claude has to be told of a tool before it is loaded.
        deferred = [one for one in plan.deferred if plan.capabilities.deferred_cap or one.name in loaded]
        tools += [
            *map(self._defined, plan.listed),
            *(self._defined(one, defer_loading=True) for one in deferred),
        ]
        return replace(
            given,
            function_tools=tools,
            native_tools=[tool for tool in given.native_tools if tool.kind != "tool_search"],
            revealed_tool_names=given.revealed_tool_names & self._others | loaded,
            introduced_tool_names=given.introduced_tool_names & self._others,
        )

    def _defined(self, entry: Entry, **edits: Any) -> ToolDefinition:
        if entry.altered:
            edits.update(name=entry.name, description=entry.description, parameters_json_schema=entry.schema)
        return replace(self._tools[entry.tool.name], **edits)

    def is_plain(self, part: Any) -> bool:
        """Whether a part of a reply needs no mapping back."""
        name = part.tool_name if isinstance(part, ToolCallPart) and self._plan.loading else None
        return not name or name in self._others or self._plan.is_plain(name)

    def own_call(self, part: Any) -> Any:
        """A part of a reply, with the tool's own name and arguments if it is a call."""
        if self.is_plain(part):
            return part
        meant = self._plan.resolve(part.tool_name, part.args)
        name = self._search if meant.kind == "search" else meant.name
        is_known = name in self._tools or name in self._others or name == self._search
        # Anything can come through `call_tool`, and history holds only an object or JSON text.
        args = meant.arguments if isinstance(meant.arguments, dict | str) else json.dumps(meant.arguments)
        return replace(part, tool_name=name, args=args) if is_known else part

    def restore(self, reply: ModelResponse) -> ModelResponse:
        """A reply under the tools' own names, with its searches answered and what was shown noted."""
        answers: dict[str, Any] = {}
        for call in () if self._planner.shadow else reply.tool_calls:
            if (meant := self._plan.resolve(call.tool_name, call.args)).kind == "search":
                found = self._planner.search(self._plan, meant.arguments).found
                note, text = (one.text(dispatch=False) for one in (replace(found, entries=()), found))
                answers[call.tool_call_id] = {"names": found.names, "note": note, "text": text}
            elif not (meant.entry or meant.name in self._others):
                # Pydantic AI's own answer to an unknown name lists every tool.
                answers[call.tool_call_id] = {"text": meant.refusal}
        shown = self._plan.shown_since(self._shown)
        noted = {"toolrank": {"shown": {self._key: shown}, "answers": answers}} if shown or answers else {}
        metadata = {**(reply.metadata or {}), **noted} or None
        return replace(reply, parts=[*map(self.own_call, reply.parts)], metadata=metadata)


def fields_of(tool: ToolDefinition) -> dict[str, Any]:
    # Pydantic AI puts the ids that it makes up in angle brackets.
    source, schema = "" if (id := tool.toolset_id or "").startswith("<") else id, tool.parameters_json_schema
    return {
        "name": tool.name,
        "description": tool.description or "",
        "input_schema": schema,
        "source": source,
    }


def _capabilities(model: Model, given: dict[str, Any]) -> Capabilities:
    """What a model can do. It is known by its class's name, so that no provider's SDK is imported."""
    if isinstance(model, WrapperModel):
        return _capabilities(model.wrapped, given)
    if isinstance(model, FallbackModel):
        return Capabilities(frozen=any(_capabilities(one, given).frozen for one in model.models))
    api: Any = next((_APIS[one.__name__] for one in type(model).__mro__ if one.__name__ in _APIS), "other")
    settings: dict[str, Any] = {**(model.settings or {}), **given}
    asked = {"thinking": settings.get("anthropic_thinking"), "reasoning_effort": settings.get("thinking")}
    can, adds = Capabilities.of(api, model.model_name, asked), model.tool_addition_mode is not None
    if not (adds or model.tool_deferral_mode == "standalone"):
        return replace(can, defers=False, defers_if_asked=False)
    return replace(can, adds_in_messages=can.adds_in_messages and adds)
