"""The Claude Messages API: threads, replies and their streamed form."""

import json
from collections.abc import Iterator

from . import _claude_rules as rules
from ._request import OUTPUT_TOKENS, Json, Refusal, Request, as_object, halves, new_id, require
from ._script import Call, Compaction, Fallback, HostedSearch, Part, Reply, WebSearch
from ._thinking import Signatures

THREADS_BETA = "message-threads-2026-08-12"

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Claude:
    def __init__(self, memory: Json) -> None:
        self._threads: dict[str, Request] = {}
        self._searches: list[str] = memory.setdefault("searches", [])
        self._signatures = Signatures(memory.setdefault("signatures", {}))

    def read(self, request: Request) -> None:
        body = request.body
        request.system, request.tools = body.get("system"), body.get("tools") or []
        request.messages = body["messages"]
        if thread := body.get("thread"):
            require(THREADS_BETA in rules.betas(request), f"thread needs {THREADS_BETA}")
            if thread["type"] == "continue":
                self._resume(request, thread["previous_message_id"])
        rules.read(request, set(self._searches))
        self._signatures.check(request, bound=rules.supports(request.real_model, rules.BOUND_THINKING))

    def _resume(self, request: Request, message_id: str) -> None:
        require(not request.body.keys() & {"tools", "system"}, "tools and system are fixed for a thread")
        previous = self._threads.get(message_id)
        if not previous or not previous.reply:
            raise Refusal(f"No thread holds the message {message_id}", "thread_not_found", 404)
        answer = {"role": "assistant", "content": previous.reply["content"]}
        request.system, request.tools = previous.system, previous.tools
        request.messages = [*previous.messages, answer, *request.messages]

    def write(self, request: Request, reply: Reply) -> Json:
        content = [_server_result(call_id, name) for call_id, name in request.waiting.items()]
        parts = list(reply.parts)
        if parts and isinstance(parts[0], Compaction):
            content += self._blocks(request, reply, parts.pop(0))
        if _thinks(request, reply):
            content.append(self._signatures.new_block(request, content))
        content += [block for part in parts for block in self._blocks(request, reply, part)]
        message_id = new_id("msg_")
        if request.body.get("thread"):
            self._threads[message_id] = request
        return {
            "id": message_id,
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": content,
            "stop_reason": _stop_reason(reply),
            "stop_sequence": None,
            "usage": {
                "input_tokens": request.input_tokens,
                "output_tokens": OUTPUT_TOKENS,
                "cache_creation_input_tokens": 0,
                "cache_read_input_tokens": 0,
            },
        }

    def _blocks(self, request: Request, reply: Reply, part: Part) -> list[Json]:
        if isinstance(part, str):
            return [{"type": "text", "text": part}]
        if isinstance(part, Call):
            arguments = as_object(part.arguments)
            return [{"type": "tool_use", "id": new_id("toolu_"), "name": part.name, "input": arguments}]
        if isinstance(part, Compaction):
            return [{"type": "compaction", "content": part.summary}]
        if isinstance(part, Fallback):
            hop = {"from": {"model": request.real_model}, "to": {"model": part.model}}
            return [{"type": "fallback", **hop, "trigger": {"type": "refusal", "category": None}}]
        if isinstance(part, WebSearch):
            call_id, name = new_id("srvtoolu_"), "web_search"
            use = {"type": "server_tool_use", "id": call_id, "name": name, "input": {"query": part.query}}
            return [use] if reply.awaits_results else [use, _server_result(call_id, name)]
        assert isinstance(part, HostedSearch)
        assert request.search_entry
        search_id, name = new_id("srvtoolu_"), request.search_entry["name"]
        self._searches.append(search_id)
        arguments = {"pattern" if "regex" in name else "query": part.query}
        references = [{"type": "tool_reference", "tool_name": tool.name} for tool in part.found]
        result = {"type": "tool_search_tool_search_result", "tool_references": references}
        return [
            {"type": "server_tool_use", "id": search_id, "name": name, "input": arguments},
            {"type": "tool_search_tool_result", "tool_use_id": search_id, "content": result},
        ]

    def events(self, request: Request, reply: Reply, message: Json) -> Iterator[Json]:
        usage = {**message["usage"], "output_tokens": 1}
        yield {
            "type": "message_start",
            "message": {**message, "content": [], "stop_reason": None, "usage": usage},
        }
        # Only a stream can carry arguments that are not JSON.
        raw = (part.arguments for part in reply.parts if isinstance(part, Call))
        for index, block in enumerate(message["content"]):
            arguments = next(raw) if block["type"] == "tool_use" else json.dumps(block.get("input"))
            emptied, deltas = _deltas(block, arguments)
            yield {"type": "content_block_start", "index": index, "content_block": block | emptied}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": stop, "usage": message["usage"]}
        yield {"type": "message_stop"}

    def error(self, refusal: Refusal) -> Json:
        error: Json = {"type": _ERROR_TYPES.get(refusal.status, "api_error"), "message": str(refusal)}
        if refusal.code:
            error["details"] = {"error_code": refusal.code}
        return {"type": "error", "error": error}


def _thinks(request: Request, reply: Reply) -> bool:
    if reply.stop_reason == "compaction":
        return False
    setting = (request.body.get("thinking") or {}).get("type")
    if setting is None:
        return request.options.thinks_unasked and rules.supports(request.real_model, rules.BOUND_THINKING)
    return reply.awaits_results if setting == "between_tools" else setting != "disabled"


def _server_result(call_id: str, name: str) -> Json:
    """The result of a server tool that found nothing."""
    if name.startswith("tool_search"):
        nothing = {"type": "tool_search_tool_search_result", "tool_references": []}
        return {"type": "tool_search_tool_result", "tool_use_id": call_id, "content": nothing}
    return {"type": f"{name}_tool_result", "tool_use_id": call_id, "content": []}


def _stop_reason(reply: Reply) -> str:
    if reply.stop_reason:
        return reply.stop_reason
    if reply.cut_off:
        return "max_tokens"
    if reply.awaits_results:
        return "tool_use"
    return "pause_turn" if reply.parts and isinstance(reply.parts[-1], HostedSearch) else "end_turn"


def _deltas(block: Json, arguments: str) -> tuple[Json, list[Json]]:
    """The fields that start empty, and the deltas that fill them."""
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": piece} for piece in halves(block["text"])]
    if block["type"] == "thinking":
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in halves(block["thinking"])]
        signature = {"type": "signature_delta", "signature": block["signature"]}
        return {"thinking": "", "signature": ""}, [*deltas, signature]
    if block["type"] == "compaction":
        return {"content": None}, [{"type": "compaction_delta", "content": block["content"]}]
    if "input" in block:
        return {"input": {}}, [
            {"type": "input_json_delta", "partial_json": p} for p in ["", *halves(arguments)]
        ]
    return {}, []
