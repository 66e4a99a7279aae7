"""OpenAI's Chat Completions API."""

from collections.abc import Iterator
from itertools import zip_longest

from . import _gemini, _openai
from ._options import Options
from ._request import (
    OUTPUT_TOKENS,
    Json,
    Refusal,
    Request,
    halves,
    new_id,
    require,
    require_unique,
)
from ._script import Call, Part, Reply

MAX_TOOLS = 128
UNANSWERED = "An assistant message with 'tool_calls' must be followed by tool messages responding to:"


class Chat:
    def read(self, request: Request) -> None:
        body = request.body
        request.tools, request.messages = body.get("tools") or [], body["messages"]
        require(request.messages, "Invalid 'messages': empty array.", "empty_array")
        require(request.stream or not body.get("stream_options"), "'stream_options' needs 'stream'.")
        _read_tools(request)
        for message in request.messages:
            _read_message(request, message)
        request.require_answers(UNANSWERED)

    def write(self, request: Request, reply: Reply) -> Json:
        count = request.body.get("n") or 1
        scripted = [reply.parts, *reply.other_choices, *[reply.parts] * count][:count]
        return {
            "id": new_id("chatcmpl-"),
            "object": "chat.completion",
            "created": _openai.CREATED,
            "model": request.model,
            "choices": [_choice(index, parts, reply) for index, parts in enumerate(scripted)],
            "usage": {
                "prompt_tokens": request.input_tokens,
                "completion_tokens": OUTPUT_TOKENS * count,
                "total_tokens": request.input_tokens + OUTPUT_TOKENS * count,
            },
        }

    def events(self, request: Request, reply: Reply, completion: Json) -> Iterator[Json]:
        chunk = {**completion, "object": "chat.completion.chunk", "usage": None}
        streams = [_streamed(choice, request.options) for choice in completion["choices"]]
        for pieces in zip_longest(*streams):
            yield from ({**chunk, "choices": [piece]} for piece in pieces if piece)
        if (request.body.get("stream_options") or {}).get("include_usage"):
            yield {**chunk, "choices": [], "usage": completion["usage"]}

    def error(self, refusal: Refusal) -> Json:
        return _openai.error(refusal)


def _read_tools(request: Request) -> None:
    body, tools = request.body, request.tools
    define = _gemini.define if "gemini" in request.real_model else _openai.define
    require(body.get("tools") != [], "Invalid 'tools': empty array.", "empty_array")
    too_long = f"Invalid 'tools': array too long. Expected at most {MAX_TOOLS}, but got {len(tools)}."
    require(len(tools) <= MAX_TOOLS, too_long, "array_above_max_length")
    for tool in tools:
        kind = tool["type"]
        require(kind in ("function", "custom"), f"Invalid value: {kind!r}. Supported: 'function', 'custom'.")
        _openai.refuse_fields(tool.keys() - {"type", kind})
        _openai.refuse_fields(tool[kind].keys() - {"name", "description", "parameters", "strict", "format"})
        request.shown[tool[kind]["name"]] = define(tool[kind])
    require_unique(tool[tool["type"]]["name"] for tool in tools)
    for option in ("tool_choice", "parallel_tool_calls"):
        require(tools or body.get(option) is None, f"'{option}' is only allowed when 'tools' are specified.")
    if isinstance(choice := body.get("tool_choice"), dict):
        for chosen in choice["allowed_tools"]["tools"] if "allowed_tools" in choice else [choice]:
            name = chosen[chosen["type"]]["name"]
            require(name in request.shown, f"Invalid 'tool_choice': {name!r} not found in 'tools'.")


def _read_message(request: Request, message: Json) -> None:
    if message["role"] == "tool":
        unknown = "A message with role 'tool' must answer a preceding message with 'tool_calls':"
        request.note_result(message["tool_call_id"], message["content"], unknown)
        return
    request.require_answers(UNANSWERED)
    require(message.get("tool_calls") != [], "Invalid 'tool_calls': empty array.", "empty_array")
    if message["role"] == "user":
        request.start_turn()
    for call in message.get("tool_calls") or []:
        function = call[call["type"]]
        _openai.require_legal_name(function["name"])
        require(isinstance(function.get("arguments", ""), str), "Invalid 'arguments': expected a string.")
        request.note_call(call["id"], function["name"], function.get("arguments"))


def _choice(index: int, parts: list[Part], reply: Reply) -> Json:
    text = "".join(part for part in parts if isinstance(part, str))
    calls = [
        {"id": new_id("call_"), "type": "function", "function": {"name": p.name, "arguments": p.arguments}}
        for p in parts
        if isinstance(p, Call)
    ]
    message: Json = {"role": "assistant", "content": text or None, "refusal": None}
    if calls:
        message["tool_calls"] = calls
    reason = "length" if reply.cut_off else "tool_calls" if calls else "stop"
    return {
        "index": index,
        "message": message,
        "finish_reason": reply.stop_reason or reason,
        "logprobs": None,
    }


def _streamed(choice: Json, options: Options) -> Iterator[Json]:
    index, reason = choice["index"], choice["finish_reason"]
    for delta in _deltas(choice["message"], options):
        yield {"index": index, "delta": delta, "finish_reason": None}
    if reason == "tool_calls" and options.finishes_calls_with_stop:
        reason = "stop"
    yield {"index": index, "delta": {}, "finish_reason": reason}


def _deltas(message: Json, options: Options) -> Iterator[Json]:
    yield {"role": "assistant", "content": "" if message["content"] else None}
    yield from ({"content": piece} for piece in halves(message["content"] or ""))
    for index, call in enumerate(message.get("tool_calls", [])):
        place = {} if options.omits_call_index else {"index": index}
        name = {"name": call["function"]["name"]} if options.repeats_call_name else {}
        yield {"tool_calls": [{**call, **place, "function": {**call["function"], "arguments": ""}}]}
        for piece in halves(call["function"]["arguments"]):
            yield {"tool_calls": [{**place, "function": {**name, "arguments": piece}}]}
