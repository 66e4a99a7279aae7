"""A plan as LangChain tools and messages. Every edit makes a copy.

Graph state holds real names and plain text, whatever the model. Aliases, `call_tool` and each provider's
blocks are put in here on the way out, so a thread can change its model or its `loading`.
"""

import json
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool

from toolrank.adapter import SEARCH_TOOL, Json
from toolrank.extend import Entry, Plan
from toolrank_langgraph._history import History, notes_of

_THINKING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")  # OpenAI's has an id.
_CLAUDE_EXTRAS = ("allowed_callers", "eager_input_streaming", "input_examples")


def render_tools(plan: Plan, api: str, functions: Sequence[BaseTool]) -> list[BaseTool | Json]:
    given = {tool.name: tool for tool in functions}
    listed = [*map(_declared, plan.own_tools), *(_listed(one, given[one.tool.name]) for one in plan.listed)]
    if marks := [mark for tool in functions if tool.extras and (mark := tool.extras.get("cache_control"))]:
        # The mark meant "cache the tools", and the tool that bore it may be hidden.
        listed[-1] = _edited(listed[-1], extras={**(listed[-1].extras or {}), "cache_control": marks[-1]})
    # Dicts, because LangChain would convert hundreds of tools on the event loop at every call.
    for entry in plan.deferred if api == "claude" else ():
        extras = {k: v for k, v in (given[entry.tool.name].extras or {}).items() if k in _CLAUDE_EXTRAS}
        listed.append({**entry.definition, "defer_loading": True, **extras})
    return listed


def render_messages(plan: Plan, api: str, history: History, stale: set[int]) -> list[BaseMessage]:
    messages: list[Any] = [_as_shown(plan, one, at in stale) for at, one in enumerate(history.messages)]
    replies = [*(at for at, one in enumerate(messages) if isinstance(one, AIMessage)), len(messages)]
    # Messages are added just before the model's next turn, since none may part a call from its result.
    before: dict[int, list[BaseMessage]] = defaultdict(list)
    for at, answer in history.answers.items():
        if (names := plan.roster.names(answer["names"])) and plan.loading == "dispatch":
            messages[at] = _with_text(messages[at], plan.describe(names))
        elif names and plan.loading == "native" and api == "claude":
            # References cannot share a result with text.
            messages[at] = _edited(messages[at], content=_references(names))
            before[replies[bisect(replies, at)]] += [HumanMessage(answer["note"])] if answer["note"] else []
    for at, entries in plan.inlined.items():
        names, turn = [entry.name for entry in entries], bisect(replies, at)
        if plan.loading == "dispatch":
            messages[at] = _with_text(messages[at], plan.describe(names))
        elif plan.capabilities.adds_in_messages:
            before[replies[turn]].append(SystemMessage(_additions(entries, api)))
        else:
            # Only a search's result can load a tool, so the reply before gets one more call.
            last, id = replies[turn - 1], f"toolu_toolrank_{at}"
            search = ToolCall(id=id, name=SEARCH_TOOL, args={"query": " ".join(names)})
            messages[last] = _edited(messages[last], tool_calls=[*messages[last].tool_calls, search])
            before[last + 1].insert(0, ToolMessage(_references(names), tool_call_id=id))
    return [one for at, kept in enumerate(messages) for one in (*before[at], kept)] + before[replies[-1]]


def map_calls(message: AIMessage, convert: Callable[[ToolCall], tuple[str, Json]]) -> AIMessage:
    """The message with each call's name and arguments converted, in its content blocks too."""
    converted = ((call, *convert(call)) for call in message.tool_calls)
    calls: list[ToolCall] = [{**call, "name": name, "args": args} for call, name, args in converted]
    changed = {new["id"]: new for new, old in zip(calls, message.tool_calls, strict=True) if new != old}
    if not changed:
        return message
    content = message.content
    if isinstance(content, list):
        content = [_map_block(block, changed) if isinstance(block, dict) else block for block in content]
    return message.model_copy(update={"tool_calls": calls, "content": content})


def _map_block(block: Json, calls: dict[str | None, ToolCall]) -> Json:
    if (call := calls.get(block.get("call_id") or block.get("id") or "")) is None:
        return block
    arguments: dict[str, Json] = {
        "tool_call": {"args": call["args"]},
        "tool_use": {"input": call["args"]},
        "function_call": {"arguments": json.dumps(call["args"])},
    }
    kept = {key: value for key, value in block.items() if key != "partial_json"}
    return {**kept, "name": call["name"], **arguments.get(block["type"], {})}


def _as_shown(plan: Plan, message: BaseMessage, is_stale: bool) -> BaseMessage:
    def convert(call: ToolCall) -> tuple[str, Json]:
        is_search = call["id"] in notes_of(message).get("answers", ())
        return (call["name"], call["args"]) if is_search else plan.as_shown(call["name"], call["args"])

    if is_stale and isinstance(message.content, list):
        void = [one for one in message.content if isinstance(one, dict) and one.get("type") in _THINKING]
        message = _edited(message, content=[one for one in message.content if one not in void or "id" in one])
    return map_calls(message, convert) if isinstance(message, AIMessage) else message


def _additions(entries: Sequence[Entry], api: str) -> list[Any]:
    if api == "claude":
        references = ({"type": "tool_reference", "name": entry.name} for entry in entries)
        return [{"type": "tool_addition", "tool": reference} for reference in references]
    fields = ({"name": one.name, "description": one.description, "parameters": one.schema} for one in entries)
    tools = [{"type": "function", **one, "strict": False} for one in fields]
    return [{"type": "additional_tools", "role": "developer", "tools": tools}]


def _references(names: Sequence[str]) -> list[Any]:
    return [{"type": "tool_reference", "tool_name": name} for name in names]


def _with_text(message: BaseMessage, text: str) -> Any:
    if isinstance(message.content, str):
        return _edited(message, content=f"{message.content}\n\n{text}")
    return _edited(message, content=[*message.content, {"type": "text", "text": text}])


def _declared(definition: Json) -> BaseTool:
    """A tool that is only bound. Its calls are answered, or renamed, before they could reach it."""
    name, description, schema = (definition[key] for key in ("name", "description", "input_schema"))
    return StructuredTool(name=name, description=description, args_schema=dict(schema))


def _listed(entry: Entry, given: BaseTool) -> Any:
    """The caller's own object, unless something has to differ."""
    extras = {k: v for k, v in (given.extras or {}).items() if k not in ("cache_control", "defer_loading")}
    tool = _declared(entry.definition) if entry.altered else given
    return tool if extras == (tool.extras or {}) else _edited(tool, extras=extras)


def _edited(original: BaseMessage | BaseTool, **fields: Any) -> Any:
    return original.model_copy(update=fields)
