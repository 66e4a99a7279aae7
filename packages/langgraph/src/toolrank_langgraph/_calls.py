"""A model call and a tool call on their way through the planner, in an agent or a hand-built graph."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest

from toolrank import Tool
from toolrank.adapter import SEARCH_TOOL, Json, Roster, Steps, blocking
from toolrank.extend import Capabilities, Planner, Shown, merge_shown
from toolrank_langgraph._history import History, notes_of
from toolrank_langgraph._render import map_calls, render_messages, render_tools
from toolrank_langgraph._routes import route_of
from toolrank_langgraph._tools import core_tool, is_function, roster_of


@dataclass
class ModelCall:
    """One call to a model. Its methods block. `reserved` counts the tools that LangChain will add."""

    planner: Planner
    tools: Sequence[Any]
    messages: Sequence[BaseMessage]
    shown: Shown
    context: Any
    tool_choice: Any = None
    system: Any = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    reserved: int = 0

    def __post_init__(self) -> None:
        self._functions, self._others = list[Any](), list[Any]()
        for tool in self.tools:
            (self._functions if is_function(tool) else self._others).append(tool)
        self._roster = roster_of(self._functions)
        self._digest = f"{zlib.crc32(' '.join(self._roster.entries).encode()):08x}"
        notes = (notes_of(message).get("loaded", {}).get(self._digest) for message in self.messages)
        self._noted = reduce(merge_shown, filter(None, notes), Shown())
        self.shown = merge_shown(self.shown, self._noted)

    def present(self, model: Any, *, observed: bool = False) -> Json:
        """Plan for a model, or for any if it is None. Returns the `tools`, `messages` and `tool_choice`."""
        provided = [tool for tool in self._others if isinstance(tool, dict)]
        is_old = "coverage" in self.shown and "directory" not in self.shown
        api, can = route_of(model, {**self.settings, "tools": provided}, is_old)
        history = History(self.system, self.messages, loads_natively=api != "responses")
        shown = history.as_on_old_version(self.shown) if is_old else self.shown
        # Signed thinking fixes the list, whatever the model is called. Gemini's does not.
        is_signed = can.vendor != "gemini" and any(cue.signature for cue in history.conversation.cues)
        other_tools = len(self._others) + self.reserved
        can = replace(can, frozen=can.frozen or is_signed or model is None, other_tools=other_tools)
        if any(str(tool.get("type")).startswith("tool_search") for tool in provided):
            can = Capabilities(frozen=True, searches=False, dispatches=False)
        roster = roster_of(self._functions, "gemini") if can.vendor == "gemini" else self._roster
        choice = _shown_choice(self.tool_choice, roster, forced := list[str]())
        self.plan = plan = self.planner.plan(
            roster, history.conversation, shown, can, required=forced, context=self.context, observed=observed
        )
        self.shown = plan.shown
        if not plan.loading:
            dropped = {entry.tool.name for entry in plan.dropped}
            tools = [tool for tool in self.tools if getattr(tool, "name", None) not in dropped]
            return {"tools": tools, "messages": [*self.messages], "tool_choice": self.tool_choice}
        tools = [*self._others, *render_tools(plan, api, self._functions)]
        return {"tools": tools, "messages": render_messages(plan, api, history), "tool_choice": choice}

    def restore(self, reply: BaseMessage) -> BaseMessage:
        """A reply under the caller's own names, with its searches answered."""
        if not (self.plan.loading and isinstance(reply, AIMessage)):
            return reply
        notes: Json = {}

        def own_call(call: ToolCall) -> tuple[str, Json]:
            meant = self.plan.resolve(call["name"], call["args"])
            if meant.kind == "search":
                found = self.planner.search(self.plan, meant.arguments).found
                answer = {"names": found.names, "note": found.note, "text": found.text(dispatch=False)}
                notes.setdefault("answers", {})[call["id"] or ""] = answer
            elif not meant.entry:
                return call["name"], call["args"]
            return (
                (meant.name, meant.arguments)
                if isinstance(meant.arguments, dict)
                else (call["name"], call["args"])
            )

        reply = map_calls(reply, own_call)
        # Replies reach end users, who should not learn the names of tools that they may not use.
        if loaded := self.plan.shown_since(self._noted | {"withheld": self.shown.get("withheld", [])}):
            notes["loaded"] = {self._digest: loaded}
        metadata = {**reply.response_metadata, "toolrank": notes}
        return reply.model_copy(update={"response_metadata": metadata}) if notes else reply


def call_tool(planner: Planner, request: ToolCallRequest) -> Steps[Any]:
    """Yields the request if the tool may run, and is sent its result."""
    name, id = request.tool_call["name"], request.tool_call["id"]
    history = reversed(read_field(request.state, "messages") or ())
    reply = next((message for message in history if isinstance(message, AIMessage)), None)
    if reply and (answer := notes_of(reply).get("answers", {}).get(id or "")):
        return ToolMessage(answer["text"], name=SEARCH_TOOL, tool_call_id=id)
    if not planner.options.get("allow") or (yield from blocking(_is_permitted, planner, request)):
        # An unregistered name goes on too, since other middleware may supply its tool.
        result = yield request
        # ToolNode's own answer to an unknown name lists every tool.
        if request.tool or not (isinstance(result, ToolMessage) and "not a valid tool" in result.text):
            return result
    text = yield from blocking(_refusal, planner, request)
    return ToolMessage(text, name=name, tool_call_id=id, status="error")


def read_field(state: Any, name: str) -> Any:
    """Graph state is a dict, a dataclass or a pydantic model."""
    return state.get(name) if isinstance(state, dict) else getattr(state, name, None)


def _is_permitted(planner: Planner, request: ToolCallRequest) -> bool:
    allow, name = planner.access(request.runtime.context).allow, request.tool_call["name"].strip()
    return not allow or allow((request.tool and core_tool(request.tool)) or Tool(name or "?"))


def _refusal(planner: Planner, request: ToolCallRequest) -> str:
    call, access = request.tool_call, planner.access(request.runtime.context)
    if request.tool:
        return f"You are not permitted to use {call['name']}."
    registered = roster_of([tool for tool in request.runtime.tools if is_function(tool)])
    return planner.resolve(registered, call["name"], call["args"], access).refusal or "That tool is not here."


def _shown_choice(choice: Any, roster: Roster, forced: list[str]) -> Any:
    """`tool_choice` under shown names, however it nests them. Those names are added to `forced`."""
    if isinstance(choice, list):
        return [_shown_choice(item, roster, forced) for item in choice]
    if isinstance(choice, dict):
        return choice | {
            k: _shown_choice(choice[k], roster, forced) for k in choice.keys() - {"type", "mode"}
        }
    forced += (names := roster.names([choice] if isinstance(choice, str) else []))
    return names[0] if names else choice
