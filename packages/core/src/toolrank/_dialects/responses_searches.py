"""A search that toolrank answered, as the caller sees it and as the API saw it.

Code written for hosted search gets the two items of OpenAI's own. They hold all it takes to rebuild the
client-side call and its answer, so any process can continue from replayed history.
"""

from collections import deque
from collections.abc import Iterable
from typing import Any

from toolrank._dialects.messages import Json, as_dict
from toolrank._planner.conversation import parse_arguments
from toolrank._planner.own_tools import SEARCH_TOOL

# Hosted items have no call id, so the output's own id carries it.
_OUTPUT_ID = "tso_toolrank_"
# What the hosted shape has no place for: a note on a poor match, or the text that answered a function.
_EXTRA = "toolrank"
_HOSTED = {"call_id": None, "execution": "server"}


def is_search(item: Json) -> bool:
    if item.get("type") == "function_call":
        return item.get("name") == SEARCH_TOOL and item.get("namespace") in (None, SEARCH_TOOL)
    return item.get("type") == "tool_search_call" and item.get("execution") == "client"


def hosted_call(call: Json) -> Json:
    arguments = parse_arguments(call.get("arguments"))
    return {
        "type": "tool_search_call",
        "id": call.get("id"),
        "status": call.get("status") or "completed",
        "arguments": {"query": call["arguments"]} if arguments is None else arguments,
        **_HOSTED,
    }


def hosted_output(call: Json, tools: list[Json], note: str, text: str) -> Json:
    """The answer to a search. `text` is all of it in words, for a model that searched by a function."""
    extra: Json = {"note": note} if note else {}
    if call["type"] == "function_call":
        extra = {"arguments": call.get("arguments"), "text": text}
    return {
        "type": "tool_search_output",
        "id": _OUTPUT_ID + call["call_id"],
        "status": "completed",
        "tools": tools,
        **_HOSTED,
        **({_EXTRA: extra} if extra else {}),
    }


def is_ours(item: Any) -> bool:
    """Some applications strip ids from history. A hosted output without one is taken for toolrank's."""
    fields = item if isinstance(item, dict) else getattr(item, "__dict__", {})
    is_hosted = fields.get("type") == "tool_search_output" and fields.get("execution") == "server"
    return is_hosted and (fields.get("id") or _OUTPUT_ID).startswith(_OUTPUT_ID)


def search_ids(items: Iterable[Any]) -> set[str]:
    """The call ids that `as_sent` gives to searches."""
    given = list(map(as_dict, items))
    return {item.get("call_id", "") for item in as_sent(given)} - {item.get("call_id", "") for item in given}


def as_sent(items: Iterable[Any]) -> list[Json]:
    """History with toolrank's searches as the API saw them. Searches that OpenAI ran stay as they are."""
    sent: list[Json] = []
    unanswered: deque[int] = deque()
    for item in map(as_dict, items):
        if item.get("role") == "user":
            unanswered.clear()
        elif item.get("type") == "tool_search_call" and not item.get("call_id"):
            unanswered.append(len(sent))
        elif item.get("type") == "tool_search_output" and not item.get("call_id") and unanswered:
            at = unanswered.popleft()
            if is_ours(item):
                output = {**item, "id": item.get("id") or f"{_OUTPUT_ID}call_{at}"}
                sent[at] = _client_call(sent[at], output)
                sent += client_answer(output)
                continue
        # An output whose call was trimmed from history would be refused.
        if not is_ours(item):
            sent.append(item)
    return sent


def client_answer(output: Json) -> list[Json]:
    call_id, extra = output["id"].removeprefix(_OUTPUT_ID), output.get(_EXTRA) or {}
    if "text" in extra:
        return [{"type": "function_call_output", "call_id": call_id, "output": extra["text"]}]
    tools = [_without_nulls(tool) for tool in output["tools"]]
    answer = {"call_id": call_id, "execution": "client", "status": "completed", "tools": tools}
    note = [{"role": "developer", "content": extra["note"]}] if "note" in extra else []
    return [{"type": "tool_search_output", **answer}, *note]


def _client_call(call: Json, output: Json) -> Json:
    extra = output.get(_EXTRA) or {}
    fields = {key: call[key] for key in ("id", "status") if call.get(key)}
    fields["call_id"] = output["id"].removeprefix(_OUTPUT_ID)
    if "text" in extra:
        return {"type": "function_call", **fields, "name": SEARCH_TOOL, "arguments": extra["arguments"]}
    return {"type": "tool_search_call", **fields, "execution": "client", "arguments": call["arguments"]}


def _without_nulls(tool: Json) -> Json:
    """`model_dump()` adds a null for each field that a definition left out."""
    fields = {key: value for key, value in tool.items() if value is not None}
    return fields | {"tools": list(map(_without_nulls, fields["tools"]))} if "tools" in fields else fields
