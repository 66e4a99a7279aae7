"""What the Claude Messages API refuses, and what the model sees in a request that it accepts."""

import re
from itertools import groupby

from . import _schemas, _transport
from ._request import Definition, Json, Refusal, Request, is_summary, require, require_unique, strings
from ._thinking import blocks

BY_REFERENCE_BETA = "mid-conversation-tool-changes-2026-07-01"
INLINE_BETA = "inline-tools-2026-09-15"
BEDROCK_SEARCH_BETA = "tool-search-tool-2025-10-19"
MAX_DEFERRED = 10_000
UNANSWERED = "`tool_use` ids were found without `tool_result` blocks immediately after:"

# The first version of each family that has the feature.
_TOOL_SEARCH = {"opus": (4, 5), "sonnet": (4, 5), "haiku": (4, 5), "fable": (5, 0), "mythos": (5, 0)}
_TOOL_CHANGES = {"opus": (4, 8), "sonnet": (5, 5), "haiku": (5, 5), "fable": (5, 0), "mythos": (5, 0)}
BOUND_THINKING = {"opus": (5, 5), "sonnet": (5, 5), "haiku": (5, 5), "fable": (5, 1), "mythos": (5, 1)}


def supports(model: str, since: dict[str, tuple[int, int]]) -> bool:
    match = re.search(r"claude-([a-z]+)-(\d+)(?:[-.](\d)(?!\d))?", model)
    if not match or match[1] not in since:
        return False
    return (int(match[2]), int(match[3] or 0)) >= since[match[1]]


def betas(request: Request) -> set[str]:
    header = request.headers.get("anthropic-beta", "")
    return {*header.replace(",", " ").split(), *request.body.get("anthropic_beta", [])}


def read(request: Request, own_searches: set[str]) -> None:
    require(request.counts_tokens or "max_tokens" in request.body, "max_tokens: Field required")
    require(request.messages, "messages: at least one message is required")
    _check_thinking(request)
    _read_tools(request)
    turns = [
        (role, [block for message in group for block in blocks(message.get("content"))])
        for role, group in groupby(request.messages, key=lambda message: message["role"])
    ]
    for message in request.messages:
        if message["role"] != "system" or "content" in message:
            may_be_empty = message is request.messages[-1]
            require(message["content"] or may_be_empty, "messages: all messages must have non-empty content")
    for index, (role, content) in enumerate(turns):
        require(role in ("user", "assistant", "system"), f"messages: Unexpected role {role!r}")
        if role == "user":
            _read_user_turn(request, content)
        elif role == "assistant":
            _read_assistant_turn(request, content, own_searches)
        else:
            before, after = turns[index - 1 : index], turns[index + 1 : index + 2]
            require(
                before and before[0][0] == "user" and (not after or after[0][0] == "assistant"),
                "messages: a system message must follow a user turn and be last or precede a reply",
            )
            _read_system_turn(request, content)
    request.require_answers(UNANSWERED)
    for name in request.waiting.values():
        declared = any(tool.get("name") == name for tool in request.tools)
        require(declared, f"A server tool is waiting to run, but no `{name}` tool was provided")
    _check_blocks(request, [*blocks(request.system or None), *(b for _, content in turns for b in content)])
    _check_tool_choice(request)


def _check_thinking(request: Request) -> None:
    thinking, model = request.body.get("thinking") or {}, request.real_model
    if thinking.get("type") == "between_tools":
        for key in thinking.keys() - {"type"}:
            raise Refusal(f"thinking.between_tools.{key}: Extra inputs are not permitted")
    if thinking.get("type") == "disabled" and request.options.thinks_unasked:
        can_stop = "haiku" in model or not supports(model, BOUND_THINKING)
        require(can_stop, '"thinking.type.disabled" is not supported for this model.')


def _read_tools(request: Request) -> None:
    lacks_beta = _transport.is_bedrock(request) and BEDROCK_SEARCH_BETA not in betas(request)
    require_unique(tool["name"] for tool in request.tools if "name" in tool)
    for tool in request.tools:
        hosted_search = (tool.get("type") or "").startswith("tool_search_tool_")
        if hosted_search or tool.get("defer_loading"):
            searches = supports(request.real_model, _TOOL_SEARCH)
            require(searches, f"{request.model} does not support tool search")
            require(not lacks_beta, f"Tool search on Bedrock needs {BEDROCK_SEARCH_BETA}")
        if tool.get("defer_loading"):
            require(not tool.get("cache_control"), "Tools with defer_loading cannot have cache_control")
        if hosted_search:
            request.search_entry = tool
        elif "name" in tool or not tool.get("type"):
            (request.deferred if tool.get("defer_loading") else request.shown)[tool["name"]] = _define(tool)
    require(len(request.deferred) <= MAX_DEFERRED, f"At most {MAX_DEFERRED} tools may be deferred")
    require(
        not request.tools or not all(tool.get("defer_loading") for tool in request.tools),
        "At least one tool must have defer_loading=false. All tools cannot be deferred.",
    )


def _define(tool: Json) -> Definition:
    name, schema = tool["name"], tool.get("input_schema") or {}
    require(tool.get("type") != "function", f"tools.{name}: Input tag 'function' does not match any tag")
    require(re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", name), f"tools.name: {name!r} should match pattern")
    if tool.get("type") in (None, "custom"):
        require(schema.get("type") == "object", f"tools.{name}.input_schema.type: Input should be 'object'")
        require(
            not schema.keys() & {"oneOf", "anyOf", "allOf"},
            f"tools.{name}: input_schema does not support oneOf, allOf, or anyOf at the top level",
        )
        for fault in _schemas.draft_faults(schema):
            raise Refusal(f"tools.{name}.input_schema: It must match JSON Schema draft 2020-12: {fault}")
        for key in schema.get("properties", {}):
            require(
                re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key), f"Property keys should match pattern: {key!r}"
            )
    return Definition(name, tool.get("description") or "", schema, tool)


def _load(request: Request, name: str, code: str | None = None) -> None:
    tool = request.shown.get(name) or request.deferred.get(name)
    require(tool, f"Tool reference {name!r} not found in available tools", code)
    assert tool
    request.shown[name] = tool


def _read_user_turn(request: Request, content: list[Json]) -> None:
    results = [block for block in content if block["type"] == "tool_result"]
    require(content[: len(results)] == results, "`tool_result` blocks must come first in their message")
    if not results:
        request.start_turn()
    for result in results:
        parts = blocks(result.get("content") or None)
        unknown = "unexpected `tool_use_id` found in `tool_result` blocks:"
        request.note_result(result["tool_use_id"], parts, unknown, bool(result.get("is_error")))
        references = [part["tool_name"] for part in parts if part["type"] == "tool_reference"]
        require(
            len(references) in (0, len(parts)), "`tool_reference` blocks cannot be mixed with other content"
        )
        for name in references:
            _load(request, name)
    request.require_answers(UNANSWERED)
    for call_id, name in request.waiting.items():
        missing = f"was found without a corresponding `{name}_tool_result` block"
        require(content == results, f"`{name}` tool use with id `{call_id}` {missing}")


def _read_assistant_turn(request: Request, content: list[Json], own_searches: set[str]) -> None:
    _check_fallbacks(content)
    for block in content:
        if block["type"] == "server_tool_use":
            request.waiting[block["id"]] = block["name"]
        request.waiting.pop(block.get("tool_use_id", ""), None)
        if is_summary(block):
            request.forget_loads()
            for change in block.get("tool_changes") or []:
                _change_tools(request, change)
        elif block["type"] == "tool_use":
            require(isinstance(block["input"], dict), "tool_use.input: Input should be a valid dictionary")
            require(re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]), "tool_use.id: String should match pattern")
            request.note_call(block["id"], block["name"], block["input"])
        elif block["type"] == "server_tool_use" and block["name"].startswith("tool_search"):
            require(block["id"] in own_searches, f"This API did not produce the search {block['id']}")
            request.searched.extend(strings(block["input"]))
        elif block["type"] == "tool_search_tool_result":
            require(block["tool_use_id"] in own_searches, "This API did not produce the search result")
            for reference in block["content"].get("tool_references", []):
                _load(request, reference["tool_name"])


def _check_fallbacks(content: list[Json]) -> None:
    for at, block in enumerate(content):
        if block["type"] == "fallback":
            require("from" in block and "from_" not in block, "fallback.from: Field required")
            declined = [earlier for earlier in content[:at] if earlier["type"] == "tool_use"]
            require(not declined, "`tool_use` blocks before a `fallback` block must be left out")


def _read_system_turn(request: Request, content: list[Json]) -> None:
    enabled = betas(request)
    for block in content:
        if (kind := block["type"]) not in ("tool_addition", "tool_removal"):
            continue
        require(enabled & {BY_REFERENCE_BETA, INLINE_BETA}, f"{kind} needs {BY_REFERENCE_BETA}")
        require(supports(request.real_model, _TOOL_CHANGES), f"{request.model} does not support {kind}")
        if block["tool"]["type"] == "tool_definition":
            require(INLINE_BETA in enabled, f"tool_definition needs {INLINE_BETA}")
            require(
                request.path.startswith("/v1/messages"), "tool_definition is not supported on this platform"
            )
        _change_tools(request, block)


def _change_tools(request: Request, change: Json) -> None:
    tool = change["tool"]
    if tool["type"] == "tool_definition":
        added = _define(tool["definition"])
        known = request.shown.get(added.name) or request.deferred.get(added.name) or added
        same_kind = (known.wire.get("type") or "custom") == (added.wire.get("type") or "custom")
        require(same_kind, f"The name {added.name!r} is taken", "tool_name_conflict")
        request.shown[added.name] = added
    elif tool["type"] == "tool_reference":
        _load(request, tool["name"], "tool_reference_unresolved")
        if change["type"] == "tool_removal":
            request.deferred[tool["name"]] = request.shown.pop(tool["name"])
            request.withdrawn.append(tool["name"])


def _check_blocks(request: Request, content: list[Json]) -> None:
    nested = [p for b in content if b["type"] == "tool_result" for p in blocks(b.get("content") or None)]
    for block in content + nested:
        require(block["type"] != "text" or block["text"].strip(), "text content blocks must be non-empty")
    marks = sum(bool(item.get("cache_control")) for item in [request.body, *request.tools, *content, *nested])
    require(marks <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {marks}.")


def _check_tool_choice(request: Request) -> None:
    choice = request.body.get("tool_choice") or {}
    require(not choice or request.tools, "tool_choice may only be specified while providing tools")
    if choice.get("type") == "tool":
        declared = [*request.shown, *(tool.get("name") for tool in request.tools)]
        require(
            choice["name"] in declared, f"tool_choice: Tool {choice['name']!r} not found in provided tools"
        )
        if choice["name"] in request.deferred:
            require(
                choice["name"] in request.shown, f"tool_choice: {choice['name']!r} is deferred, not loaded"
            )
    if (request.body.get("thinking") or {}).get("type") == "enabled":
        forced = choice.get("type") in ("any", "tool")
        require(not forced, "Thinking may not be enabled when tool_choice forces tool use.")
