"""Gemini's generateContent API."""

import base64
import json
import re
import uuid
from collections.abc import Iterator
from typing import Any

from . import _schemas
from ._request import OUTPUT_TOKENS, Definition, Json, Refusal, Request, as_object, halves, new_id, require
from ._script import Call, Reply

MAX_FUNCTIONS = 512
UNANSWERED = (
    "Please ensure that the number of function response parts is equal to the number of function call parts "
    "of the function call turn."
)
# For calls that Gemini did not make itself.
UNCHECKED_SIGNATURES = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")
_STATUSES = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 500: "INTERNAL"}


class Gemini:
    def __init__(self, memory: Json) -> None:
        self._signatures: list[str] = memory.setdefault("thought_signatures", [])

    def read(self, request: Request) -> None:
        body = _fields(request.body)
        request.system, request.messages = body.get("systemInstruction"), body["contents"]
        require(request.messages, "contents is not specified")
        _read_tools(request, body)
        unsigned: list[str] = []
        before, asked = "", list[str]()
        for content in request.messages:
            role, parts = content.get("role", "user"), [_fields(part) for part in content.get("parts") or ()]
            require(role in ("user", "model"), "Please use a valid role: user, model.")
            require(parts, "contents.parts must not be empty.")
            self._check_signatures(parts)
            _read_results(request, parts, asked)
            calls = [part for part in parts if "functionCall" in part]
            if role == "user" and not asked:
                request.start_turn()
                unsigned = []
            out_of_turn = "Please ensure that function call turn comes immediately after a user turn"
            require(before or not calls, f"{out_of_turn} or after a function response turn.")
            before, asked = role, [part["functionCall"]["name"] for part in calls]
            for index, part in enumerate(calls):
                request.note_call(str(index), asked[index], part["functionCall"].get("args"))
            # Of parallel calls only the first is signed, and only the current turn is checked.
            unsigned += asked[:1] if calls and not calls[0].get("thoughtSignature") else []
        require(not asked, UNANSWERED)
        missing = f"Function call is missing a thought_signature in functionCall parts: {unsigned}"
        require(not (unsigned and _signs(request)), missing)

    def write(self, request: Request, reply: Reply) -> Json:
        parts: list[Json] = [
            {"functionCall": {"name": part.name, "args": as_object(part.arguments)}}
            if isinstance(part, Call)
            else {"text": part}
            for part in reply.parts
        ]
        if parts and _signs(request):
            self._signatures.append(signature := uuid.uuid4().hex)
            signed = next((part for part in parts if "functionCall" in part), parts[-1])
            signed["thoughtSignature"] = base64.b64encode(signature.encode()).decode()
        reason = reply.stop_reason or ("MAX_TOKENS" if reply.cut_off else "STOP")
        return {
            "candidates": [
                {"content": {"role": "model", "parts": parts}, "finishReason": reason, "index": 0}
            ],
            "usageMetadata": {
                "promptTokenCount": request.input_tokens,
                "candidatesTokenCount": OUTPUT_TOKENS,
                "totalTokenCount": request.input_tokens + OUTPUT_TOKENS,
            },
            "modelVersion": request.model,
            "responseId": new_id(""),
        }

    def events(self, request: Request, reply: Reply, written: Json) -> Iterator[Json]:
        """A call comes whole. The signature of a text comes last, on an empty part."""
        (candidate,), last = written["candidates"], {"text": ""}
        for part in candidate["content"]["parts"]:
            for piece in [{"text": half} for half in halves(part["text"])] if "text" in part else [part]:
                yield {
                    **written,
                    "candidates": [{"content": {"role": "model", "parts": [piece]}, "index": 0}],
                }
            last |= {**part, "text": ""} if "text" in part else {}
        yield {**written, "candidates": [{**candidate, "content": {"role": "model", "parts": [last]}}]}

    def error(self, refusal: Refusal) -> Json:
        status = _STATUSES.get(refusal.status, "UNAVAILABLE")
        return {"error": {"code": refusal.status, "message": str(refusal), "status": status}}

    def _check_signatures(self, parts: list[Json]) -> None:
        for signature in filter(None, (part.get("thoughtSignature") for part in parts)):
            text = base64.urlsafe_b64decode(signature + "==").decode(errors="replace")
            is_known = text in self._signatures or {signature, text} & {*UNCHECKED_SIGNATURES}
            require(is_known, "Corrupted thought signature.")


def _signs(request: Request) -> bool:
    return not re.search(r"gemini-[12]\b", request.real_model)


def _read_tools(request: Request, body: Json) -> None:
    groups = [_fields(group) for group in body.get("tools") or ()]
    require(all(groups), "tools.tool_type: required one_of 'tool_type' must have one initialized field")
    # Flat, as on the other APIs, so that a list which grew can be compared with what it was.
    request.tools = [_fields(one) for group in groups for one in group.get("functionDeclarations", ())]
    too_many = f"At most {MAX_FUNCTIONS} function declarations can be specified."
    require(len(request.tools) <= MAX_FUNCTIONS, too_many)
    for function in request.tools:
        name = function["name"]
        require(name not in request.shown, f"Duplicate function declaration found: {name}")
        request.shown[name] = define(function)
    choice = _fields(_fields(body.get("toolConfig") or {}).get("functionCallingConfig") or {})
    is_subset = {*choice.get("allowedFunctionNames", ())} <= request.shown.keys()
    require(is_subset, "allowed_function_names should be a subset of the function_declarations' names.")


def define(function: Json) -> Definition:
    """`parameters` takes a subset of OpenAPI's schemas, and `parametersJsonSchema` takes JSON Schema."""
    name = function["name"]
    legal = re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}", name)
    require(legal, f"Invalid function name {name!r}. Must start with a letter or an underscore.")
    if schema := function.get("parametersJsonSchema"):
        require(
            "parameters" not in function, "parameters_json_schema must not be set when parameters is set."
        )
        require(schema.get("type") == "object", f"function_declarations[{name}]: must be of type object.")
        faults = _schemas.draft_faults(schema)
    else:
        schema = _plain(function.get("parameters") or {})
        faults = _schemas.gemini_faults(schema)
    for fault in faults:
        raise Refusal(f"function_declarations[{name}].parameters: {fault}.")
    return Definition(name, function.get("description") or "", schema, function)


def _read_results(request: Request, parts: list[Json], asked: list[str]) -> None:
    results = [part["functionResponse"] for part in parts if "functionResponse" in part]
    unasked = "Please ensure that function response turn comes immediately after a function call turn."
    require(asked or not results, unasked)
    require(sorted(result["name"] for result in results) == sorted(asked), UNANSWERED)
    require(len(results) in (0, len(parts)), "A function response turn must hold only function responses.")
    waiting = dict(enumerate(asked))
    for result in results:
        response = result["response"]
        require(isinstance(response, dict), "Invalid value at 'function_response.response': not a Struct.")
        del waiting[index := next(index for index, name in waiting.items() if name == result["name"])]
        text = "\n".join(one if isinstance(one, str) else json.dumps(one) for one in response.values())
        request.note_result(str(index), text, unasked, "error" in response)


def _fields(message: Json) -> Json:
    """The service takes a field's name in snake case too."""
    return {re.sub(r"_(\w)", lambda match: match[1].upper(), name): one for name, one in message.items()}


def _plain(schema: Any) -> Any:
    """An OpenAPI schema with its fields in camel case, and its types in lower case."""
    if not isinstance(schema, dict):
        return [_plain(one) for one in schema] if isinstance(schema, list) else schema
    node = _fields(schema)
    node |= {key: _plain(node[key]) for key in node.keys() & {"items", "anyOf"}}
    if isinstance(node.get("type"), str):
        node["type"] = node["type"].lower()
    if "properties" in node:
        node["properties"] = {key: _plain(one) for key, one in node["properties"].items()}
    return node
