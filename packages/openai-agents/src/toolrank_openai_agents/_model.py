"""The model that a run has chosen, behind the planner. What was shown travels in items' `provider_data`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from functools import reduce
from typing import Any

from agents import ItemHelpers, ModelSettings, OpenAIChatCompletionsModel, OpenAIResponsesModel
from agents.models.openai_responses import Converter

from toolrank.extend import Capabilities, Conversation, Plan, Shown, merge_shown
from toolrank_openai_agents._step import SEARCH, Answer, Json, Step, changed, definitions

_POSITIONAL = "system_instructions input model_settings tools output_schema handoffs tracing".split()


class SelectingModel:
    """Stands in for `model` during one call. The settings tell what `tool_choice` was before a reset."""

    def __init__(self, model: Any, agents: ModelSettings, runs: ModelSettings | None) -> None:
        self._model, self._must_call = model, agents.resolve(runs).tool_choice == "required"
        self._is_responses = isinstance(model, OpenAIResponsesModel)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    async def get_response(self, **request: Any) -> Any:
        step, sent = await asyncio.to_thread(self._rewrite, request)
        response = await self._model.get_response(**sent)
        if step:
            response.output = await self._reply(step, response.output, response.response_id)
        return response

    async def stream_response(self, *positional: Any, **request: Any) -> AsyncIterator[Any]:
        request.update(zip(_POSITIONAL, positional, strict=False))
        step, sent = await asyncio.to_thread(self._rewrite, request)
        positional = tuple(map(sent.pop, _POSITIONAL))
        async with aclosing(self._model.stream_response(*positional, **sent)) as events:
            async for event in events:
                if step and event.type == "response.output_item.done":
                    event.item = step.meant_item(event.item)
                elif step and event.type == "response.completed":
                    event.response.output = await self._reply(step, event.response.output, event.response.id)
                yield event

    def _rewrite(self, request: Json) -> tuple[Step | None, Json]:
        tools, settings = request["tools"], request["model_settings"]
        ours = [tool for tool in tools if isinstance(getattr(tool, "on_invoke_tool", None), Answer)]
        if not ours:
            return None, request
        step, items = ours[0].on_invoke_tool.step, ItemHelpers.input_to_new_input_list(request["input"])
        skipped = set(map(id, [*ours, *step.planned.values()]))
        tools = [tool for tool in tools if id(tool) not in skipped]
        forced = step.ids.get(str(settings.tool_choice), "")
        step.plan = plan = self._plan(step, request, items, forced, len(tools) + len(request["handoffs"]))
        sent = {**request, "input": _written(items, step)}
        if not plan.loading:
            dropped = {id(step.planned[entry.tool.id]) for entry in plan.dropped}
            return step, {**sent, "tools": [tool for tool in step.tools if id(tool) not in dropped]}
        for own in plan.own_tools:
            tools.append(changed(ours[-1], **own, params_json_schema=own["input_schema"]))
        if entry := plan.roster.find(forced):
            settings = replace(settings, tool_choice=entry.name)
        elif self._must_call and all(call.name == SEARCH for call in plan.conversation.turns[-1].calls):
            settings = replace(settings, tool_choice="required")  # A search does not count.
        tools += map(step.shown_tool, plan.listed)
        return step, {**sent, "tools": tools, "model_settings": settings}

    def _plan(self, step: Step, request: Json, items: list[Any], forced: str, other_tools: int) -> Plan:
        self._conversation_id, settings = request.get("conversation_id"), request["model_settings"]
        notes = [(item.get("provider_data") or {}).get("toolrank", {}).get(step.agent) for item in items]
        conversation, self._shown = Conversation(), reduce(merge_shown, filter(None, notes), Shown())
        if self._is_responses and (follows := self._conversation_id or request.get("previous_response_id")):
            conversation, self._shown = step.planner.recall(follows, step.access, step.agent)
        conversation.system(request["system_instructions"])
        _read(conversation, items, step)
        is_chat = isinstance(self._model, OpenAIChatCompletionsModel)
        route = Capabilities.of(
            "responses" if self._is_responses else "chat" if is_chat else "other",
            str(getattr(self._model, "model", "")),
            {"reasoning": dict(settings.reasoning or {}), **(settings.extra_args or {})},
            strict=any(tool.strict_json_schema for tool in step.planned.values()),
            other_tools=other_tools,
        )
        tools, access = definitions(step.planned), step.access
        return step.planner.plan(tools, conversation, self._shown, route, required=[forced], context=access)

    async def _reply(self, step: Step, output: list[Any], response_id: str | None) -> list[Any]:
        output, more = list(map(step.meant_item, output)), step.plan.shown_since(self._shown)
        # Only the next request will say whether it follows this reply by its id.
        if self._is_responses and (holder := self._conversation_id or response_id):
            _read(step.plan.conversation, [item.model_dump(warnings=False) for item in output], step)
            await asyncio.to_thread(step.planner.keep, step.plan, holder, step.agent)
        # The SDK would drop a reasoning item that had provider_data.
        if more and (item := next((one for one in output if one.type in ("message", "function_call")), None)):
            data = getattr(item, "provider_data", None) or {}
            item.provider_data = {**data, "toolrank": {step.agent: more}}
        return output


def _read(conversation: Conversation, items: list[Json], step: Step) -> None:
    for at, item in enumerate(items):
        kind, role = item.get("type") or "message", item.get("role")
        if kind == "function_call":
            conversation.call(item["call_id"], step.planned_name(item), item.get("arguments"))
        elif kind.endswith("_output"):
            conversation.result(item.get("call_id") or "", item.get("output"), at)
        elif kind == "compaction":
            conversation.forget()
        elif role == "user":
            conversation.user(item.get("content"), at)
        elif role == "assistant" or kind.endswith("_call"):
            conversation.assistant(item.get("content"))
        elif kind == "message":
            conversation.system(item.get("content"))


def _written(history: list[Any], step: Step) -> list[Json]:
    """The items for the model, with the tools that are loaded inside them."""
    items, texts = list(map(step.shown_item, history)), step.plan.inlined_text
    replies = (items[at] for at in step.plan.void_replies(len(items)))
    # OpenAI's own reasoning has no provider_data, and is bound to no list.
    void = {id(item) for item in replies if item.get("type") == "reasoning" and "provider_data" in item}
    for at, entries in sorted(step.plan.inlined.items(), reverse=True):
        key = {"message": "content", "function_call_output": "output"}.get(items[at].get("type", "message"))
        if step.plan.loading == "native":
            tools = Converter.convert_tools([*map(step.shown_tool, entries)], []).tools
            items.insert(at + 1, {"type": "additional_tools", "role": "developer", "tools": tools})
        elif key is None:
            items.insert(at + 1, {"role": "developer", "content": texts[at]})
        elif isinstance(items[at][key], str):
            items[at][key] += f"\n\n{texts[at]}"
        else:
            items[at][key] = [*items[at][key], {"type": "input_text", "text": texts[at]}]
    return [item for item in items if id(item) not in void]
