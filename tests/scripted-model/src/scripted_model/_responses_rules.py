"""What OpenAI's Responses API refuses, and what the model sees in a request that it accepts."""

import re
from collections.abc import Iterator
from dataclasses import replace

from . import _openai
from ._request import Definition, Json, Request, require, require_unique, strings


def read(request: Request, own_items: dict[str, Json]) -> None:
    """`own_items` holds the items that this server wrote, by id and by call id."""
    require(request.messages, "One of 'input' or 'previous_response_id' must be provided.")
    if request.options.functions_only:
        _keep_plain_parts(request)
    _read_tools(request)
    for item in request.messages:
        _openai.refuse_fields(item.keys() & {"created_by", "parsed_arguments"})
        _read_item(request, item, own_items)
    request.require_answers("No tool output found for function call")
    _check_tool_choice(request)


def _keep_plain_parts(request: Request) -> None:
    """Skip, without a word, what a server with nothing but function calling does not know."""
    functions = [tool for tool in request.tools if tool["type"] == "function"]
    request.tools = [{key: tool[key] for key in tool if key != "defer_loading"} for tool in functions]
    known = ("message", "function_call", "function_call_output", "reasoning")
    request.messages = [item for item in request.messages if item.get("type", "message") in known]


def _require_tool_search(request: Request, feature: str) -> None:
    match = re.search(r"gpt-(\d+)(?:\.(\d+))?", request.real_model)
    supported = match and (int(match[1]), int(match[2] or 0)) >= (5, 4)
    require(supported, f"{feature!r} is not supported with {request.model}.")


def _definitions(tools: list[Json], namespace: str | None = None) -> Iterator[Definition]:
    require_unique(tool["name"] for tool in tools if "name" in tool)
    for tool in tools:
        if tool["type"] == "namespace":
            _openai.require_legal_name(tool["name"])
            require(tool["tools"], f"Invalid namespace {tool['name']!r}: empty array.", "empty_array")
            require("description" in tool, "Missing required parameter: 'description' of a namespace.")
            yield from _definitions(tool["tools"], tool["name"])
        elif tool["type"] in ("function", "custom"):
            yield _openai.define(tool, namespace)


def _as_loaded(tool: Definition) -> Definition:
    return replace(tool, namespace=tool.namespace or tool.name)


def _read_tools(request: Request) -> None:
    for tool in _definitions(request.tools):
        if tool.wire.get("defer_loading"):
            request.deferred[tool.name] = _as_loaded(tool)
        else:
            request.shown[tool.name] = tool
    entries = [tool for tool in request.tools if tool["type"] == "tool_search"]
    require(len(entries) <= 1, "Only one tool_search tool is allowed.")
    defers = request.deferred or any(tool.get("defer_loading") for tool in request.tools)
    require(entries or not defers, "Deferred tools require tools.tool_search.")
    for entry in entries:
        _require_tool_search(request, "tool_search")
        request.search_entry = entry
        if entry.get("execution") == "client":
            require(entry.get("parameters"), "A client-executed tool_search requires 'parameters'.")
        else:
            require(defers, "tools.tool_search requires at least one deferred tool.")


def _read_item(request: Request, item: Json, own_items: dict[str, Json]) -> None:
    kind = item.get("type", "message")
    if kind == "message" and item["role"] == "user":
        request.start_turn()
    elif kind == "function_call":
        _check_call(request, item, own_items)
        request.note_call(item["call_id"], item["name"], item["arguments"])
    elif kind == "function_call_output" and item.get("call_id"):
        request.note_result(item["call_id"], item["output"], "No tool call found for output with call_id")
    elif kind.startswith("tool_search_"):
        _read_search(request, item)
    elif kind == "additional_tools":
        _require_tool_search(request, kind)
        require(item.get("role") == "developer", "additional_tools must have the role 'developer'.")
        request.shown.update({tool.name: tool for tool in _definitions(item["tools"])})
    elif kind == "reasoning":
        stored = item["id"] in own_items and request.body.get("store") is not False
        require(stored or item.get("encrypted_content"), f"Item with id {item['id']!r} not found.")


def _check_call(request: Request, item: Json, own_items: dict[str, Json]) -> None:
    _openai.require_legal_name(item["name"])
    require(isinstance(item["arguments"], str), "Invalid type for 'arguments': expected a string.")
    original = own_items.get(item["call_id"], {})
    require(
        not original.get("namespace") or item.get("namespace") == original["namespace"],
        f"Missing namespace for function_call {item['name']!r}. Send the call back with its namespace field.",
    )
    if item.get("id") and (reasoning_id := original.get("reasoning_id")):
        require(
            any(other.get("id") == reasoning_id for other in request.messages),
            f"Item {item['id']!r} was provided without its required 'reasoning' item: {reasoning_id!r}.",
        )


def _read_search(request: Request, item: Json) -> None:
    _require_tool_search(request, item["type"])
    by_client = item.get("execution") == "client"
    if item["type"] == "tool_search_call":
        require(isinstance(item["arguments"], dict), "Invalid type for 'arguments': expected an object.")
        if by_client:
            request.note_call(item["call_id"], "tool_search", item["arguments"])
        else:
            request.searched.extend(strings(item["arguments"]))
        return
    loaded = {tool.name: _as_loaded(tool) for tool in _definitions(item["tools"])}
    request.shown.update(loaded)
    if by_client:
        request.note_result(item["call_id"], "\n".join(loaded), "No tool search call found with call_id")


def _check_tool_choice(request: Request) -> None:
    choice = request.body.get("tool_choice")
    if choice == "required":
        require(request.tools or request.shown, "Tool choice 'required' must be specified with 'tools'.")
    if isinstance(choice, dict):
        for chosen in choice.get("tools", [choice]):
            if name := chosen.get("name"):
                declared = {*request.shown, *request.deferred, *(tool.get("name") for tool in request.tools)}
                require(name in declared, f"Tool choice {name!r} not found in 'tools' parameter.")
