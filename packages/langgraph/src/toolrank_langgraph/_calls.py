"""A model call and a tool call on their way through the planner, in an agent or a hand-built graph."""

import zlib
from functools import reduce
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest

from toolrank import Tool
from toolrank.adapter import SEARCH_TOOL, Json, Marks, Steps, blocking
from toolrank.extend import Planner, Shown, merge_shown
from toolrank_langgraph._history import History, notes_of
from toolrank_langgraph._render import map_calls, render_messages, render_tools
from toolrank_langgraph._routes import route_of
from toolrank_langgraph._tools import core_tool, is_function, roster_of


class ModelCall:
    """One call to a model, in a conversation whose state holds `shown`. Its methods block."""

    def __init__(self, planner: Planner, request: ModelRequest[Any], shown: Shown, context: Any) -> None:
        self._planner, self._request, self._shown, self._context = planner, request, shown, context

    def present(self, model: Any, *, observed: bool = False) -> Json:
        """Plan the call for a model. Returns the `tools`, `messages` and `tool_choice` to send."""
        request, functions, others = self._request, list[Any](), list[Any]()
        for tool in request.tools:
            (functions if is_function(tool) else others).append(tool)
        roster = roster_of(functions)
        self._digest = f"{zlib.crc32(' '.join(roster.entries).encode()):08x}"
        notes = (notes_of(message).get("loaded", {}).get(self._digest) for message in request.messages)
        self._noted = reduce(merge_shown, filter(None, notes), Shown())
        shown = merge_shown(self._shown, self._noted)
        is_old = "coverage" in shown and "directory" not in shown
        api, can = route_of(model, request, others, is_old)
        history = History(request, loads_natively=api != "responses")
        if is_old:
            shown = history.as_on_old_version(shown)
            roster = roster if api in ("chat", "responses") else roster.as_released
        roster = roster_of(functions, "gemini") if can.vendor == "gemini" else roster
        choice, forced = roster.shown_choice(request.tool_choice)
        options: Json = {"required": forced, "context": self._context, "observed": observed}
        self.plan = plan = self._planner.plan(roster, history.conversation, shown, can, **options)
        self._shown, self._marks = plan.shown, Marks(plan, history.marks)
        messages = render_messages(plan, api, history, self._marks.stale)
        if not plan.loading:
            dropped = {entry.tool.name for entry in plan.dropped}
            tools = [tool for tool in request.tools if getattr(tool, "name", None) not in dropped]
            return {"tools": tools, "messages": messages, "tool_choice": request.tool_choice}
        tools = [*others, *render_tools(plan, api, functions)]
        return {"tools": tools, "messages": messages, "tool_choice": choice}

    def restore(self, reply: BaseMessage) -> BaseMessage:
        """A reply under the caller's own names, with its searches answered."""
        if not ((self.plan.loading or self.plan.shown.get("void")) and isinstance(reply, AIMessage)):
            return reply
        notes: Json = {"mark": self._marks.next} if self._marks.next else {}

        def own_call(call: ToolCall) -> tuple[str, Json]:
            meant = self.plan.resolve(call["name"], call["args"])
            if meant.kind == "search":
                found = self._planner.search(self.plan, meant.arguments).found
                answer = {"names": found.names, "note": found.note, "text": found.text(dispatch=False)}
                notes.setdefault("answers", {})[call["id"] or ""] = answer
                return SEARCH_TOOL, meant.arguments if isinstance(meant.arguments, dict) else {}
            is_ours = meant.entry and isinstance(meant.arguments, dict)
            return (meant.name, meant.arguments) if is_ours else (call["name"], call["args"])

        reply = map_calls(reply, own_call)
        # Replies reach end users, who should not learn the names of tools that they may not use.
        if loaded := self.plan.shown_since(self._noted | {"withheld": self._shown.get("withheld", [])}):
            notes["loaded"] = {self._digest: loaded}
        metadata = {**reply.response_metadata, "toolrank": notes}
        return reply.model_copy(update={"response_metadata": metadata}) if notes else reply


def call_tool(planner: Planner, request: ToolCallRequest) -> Steps[Any]:
    """Yields the request if the tool may run, and is sent its result."""
    name, id = request.tool_call["name"], request.tool_call["id"]
    history = reversed(read_field(request.state, "messages") or ())
    reply = next((message for message in history if isinstance(message, AIMessage)), None)
    if reply and name == SEARCH_TOOL and (answer := notes_of(reply).get("answers", {}).get(id or "")):
        return ToolMessage(answer["text"], name=SEARCH_TOOL, tool_call_id=id)
    if not (planner.options.get("allow") and (yield from blocking(_forbidden, planner, request))):
        # An unregistered name goes on too, since other middleware may supply its tool.
        result = yield request
        # ToolNode's own answer to an unknown name lists every tool.
        if request.tool or not (isinstance(result, ToolMessage) and "not a valid tool" in result.text):
            return result
    text = yield from blocking(_refusal, planner, request)
    return ToolMessage(text, name=name, tool_call_id=id, status="error")


def read_field(state: Any, name: str) -> Any:
    """A field of a dict, a dataclass or a pydantic model, as graph state may be any of them."""
    return state.get(name) if isinstance(state, dict) else getattr(state, name, None)


def _forbidden(planner: Planner, request: ToolCallRequest) -> bool:
    allow, name = planner.access(request.runtime.context).allow, request.tool_call["name"].strip()
    bare = Tool(name or "?", metadata=read_field(request.tool, "metadata") or {})
    return bool(allow and not allow((request.tool and core_tool(request.tool)) or bare))


def _refusal(planner: Planner, request: ToolCallRequest) -> str:
    call, access = request.tool_call, planner.access(request.runtime.context)
    registered = roster_of([tool for tool in request.runtime.tools if is_function(tool)])
    refusal = "" if request.tool else planner.resolve(registered, call["name"], call["args"], access).refusal
    return refusal or f"You are not permitted to use {call['name']}."
