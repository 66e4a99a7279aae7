"""OpenAI's Responses API: stored responses, output items and their streamed form."""

from collections.abc import Iterator

from . import _openai
from . import _responses_rules as rules
from ._request import OUTPUT_TOKENS, Definition, Json, Refusal, Request, halves, new_id, require
from ._script import Call, HostedSearch, Part, Reply, Search, search_arguments


class Responses:
    def __init__(self, memory: Json) -> None:
        self._histories: dict[str, list[Json]] = memory.setdefault("histories", {})
        self._items: dict[str, Json] = memory.setdefault("items", {})

    def read(self, request: Request) -> None:
        body = request.body
        given = body.get("input") or []
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        if previous := body.get("previous_response_id"):
            missing = f"Previous response with id {previous!r} not found."
            require(previous in self._histories, missing, "previous_response_not_found")
            items = self._histories[previous] + items
        ids = [item["id"] for item in items if item.get("id")]
        require(len(ids) == len(set(ids)), "Duplicate item found. Remove duplicate items from your input.")
        request.system, request.tools, request.messages = (
            body.get("instructions"),
            body.get("tools") or [],
            items,
        )
        rules.read(request, self._items)

    def write(self, request: Request, reply: Reply) -> Json:
        body = request.body
        output = [item for part in reply.parts for item in _items(request, part)]
        if reply.cut_off:
            output[-1]["status"] = "incomplete"
        reasoning_id = new_id("rs_") if body.get("reasoning") else None
        if reasoning_id:
            output.insert(0, {"type": "reasoning", "id": reasoning_id, "summary": []})
            if "reasoning.encrypted_content" in (body.get("include") or []):
                output[0]["encrypted_content"] = new_id("sealed_")
        self._items |= {
            item.get("call_id") or item["id"]: {**item, "reasoning_id": reasoning_id} for item in output
        }
        response_id = new_id("resp_")
        if body.get("store") is not False:
            self._histories[response_id] = request.messages + output
        return {
            "id": response_id,
            "object": "response",
            "created_at": _openai.CREATED,
            "model": request.model,
            "status": "incomplete" if reply.cut_off else "completed",
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if reply.cut_off else None,
            "output": output,
            "instructions": request.system,
            "tools": request.tools,
            "tool_choice": body.get("tool_choice", "auto"),
            "parallel_tool_calls": body.get("parallel_tool_calls", True),
            "previous_response_id": body.get("previous_response_id"),
            "text": body.get("text") or {"format": {"type": "text"}},
            "usage": {
                "input_tokens": request.input_tokens,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": OUTPUT_TOKENS,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": request.input_tokens + OUTPUT_TOKENS,
            },
        }

    def events(self, request: Request, reply: Reply, response: Json) -> Iterator[Json]:
        started: Json = {
            **response,
            "status": "in_progress",
            "output": [],
            "usage": None,
            "incomplete_details": None,
        }
        events: list[Json] = [{"type": kind, "response": started} for kind in ("created", "in_progress")]
        for index, item in enumerate(response["output"]):
            emptied, filling = _deltas(item)
            events.append({"type": "output_item.added", "output_index": index, "item": item | emptied})
            events += [{**event, "output_index": index, "item_id": item["id"]} for event in filling]
            events.append({"type": "output_item.done", "output_index": index, "item": item})
        events.append({"type": response["status"], "response": response})
        for number, event in enumerate(events):
            yield {**event, "type": f"response.{event['type']}", "sequence_number": number}

    def error(self, refusal: Refusal) -> Json:
        return _openai.error(refusal)


def _item(kind: str, id_prefix: str, **fields: object) -> Json:
    return {"type": kind, "id": new_id(id_prefix), "status": "completed", **fields}


def _items(request: Request, part: Part) -> list[Json]:
    if isinstance(part, str):
        text = {"type": "output_text", "text": part, "annotations": []}
        return [_item("message", "msg_", role="assistant", content=[text])]
    if isinstance(part, Call):
        call = _item(
            "function_call", "fc_", call_id=new_id("call_"), name=part.name, arguments=part.arguments
        )
        return [call | {"namespace": part.namespace} if part.namespace else call]
    assert isinstance(part, Search | HostedSearch)
    assert request.search_entry
    arguments = search_arguments(request.search_entry.get("parameters") or {}, part.query)
    if isinstance(part, Search):
        return [
            _item(
                "tool_search_call", "tsc_", call_id=new_id("call_"), execution="client", arguments=arguments
            )
        ]
    tools = _in_namespaces(request, part.found)
    return [
        _item("tool_search_call", "tsc_", call_id=None, execution="server", arguments=arguments),
        _item("tool_search_output", "tso_", call_id=None, execution="server", tools=tools),
    ]


def _in_namespaces(request: Request, found: list[Definition]) -> list[Json]:
    wanted = [tool.wire for tool in found]
    namespaces = [
        {**entry, "tools": members}
        for entry in request.tools
        if (members := [member for member in entry.get("tools", []) if member in wanted])
    ]
    return [tool for tool in wanted if tool in request.tools] + namespaces


def _deltas(item: Json) -> tuple[Json, list[Json]]:
    """The fields that start empty, and the events that fill them."""
    if item["type"] == "function_call":
        arguments = item["arguments"]
        return {"status": "in_progress", "arguments": ""}, [
            *({"type": "function_call_arguments.delta", "delta": piece} for piece in halves(arguments)),
            {"type": "function_call_arguments.done", "name": item["name"], "arguments": arguments},
        ]
    if item["type"] == "message":
        [part] = item["content"]
        events: list[Json] = [
            {"type": "content_part.added", "part": {**part, "text": ""}},
            *(
                {"type": "output_text.delta", "delta": piece, "logprobs": []}
                for piece in halves(part["text"])
            ),
            {"type": "output_text.done", "text": part["text"], "logprobs": []},
            {"type": "content_part.done", "part": part},
        ]
        return {"status": "in_progress", "content": []}, [{**event, "content_index": 0} for event in events]
    if item["type"] == "tool_search_call":
        return {"status": "in_progress", "arguments": {}}, []
    return {}, []
