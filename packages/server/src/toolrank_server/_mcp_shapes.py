"""The gateway's tools and results, as each revision of MCP can read them."""

import json
from dataclasses import replace
from typing import Any

from mcp import types

from toolrank import Tool, ToolResult
from toolrank.adapter import SEARCH_TOOL
from toolrank.adapter.server import as_mcp, call_definition, canonical_json, safe_json
from toolrank_server._advice import CALL_TOOL, READ_TOOL
from toolrank_server._paging import MORE_TOOL
from toolrank_server._served import View

OWN_TOOLS = (SEARCH_TOOL, CALL_TOOL, READ_TOOL, MORE_TOOL)

# Claude Code cuts a longer description.
_DESCRIPTION_BYTES = 2000
# Claude Code would otherwise hide these behind its own tool search.
_ALWAYS_LOAD = {"anthropic/alwaysLoad": True}
_READ_DESCRIPTION = (
    f"Run a tool that a search found with readOnlyHint: true. Prefer this to {CALL_TOOL} for such tools, "
    "since it can be approved once for all. It refuses any other tool."
)
_MORE_DEFINITION = {
    "name": MORE_TOOL,
    "description": "Read the next part of a result that was cut, or a resource that a result linked to.",
    "input_schema": {
        "type": "object",
        "properties": {
            "handle": {"type": "string", "description": "The result's handle, or the link's uri."}
        },
        "required": ["handle"],
    },
}
# The revision that first had each kind of block.
_BLOCK_SINCE = {"audio": "2025-03-26", "resource_link": "2025-06-18"}


def search_tool(view: View, sources: list[str]) -> types.Tool:
    definition = view.roster.search_tool(sources, _DESCRIPTION_BYTES, view.narrow(None))
    properties = definition["input_schema"]["properties"]
    properties["k"] = properties.pop("limit")
    named = {line.partition(": ")[0] for line in definition["description"].splitlines()}
    others = f" There are also: {', '.join(rest)}" if (rest := sorted({*sources} - named)) else ""
    properties["source"] = {"type": "string", "description": f"Search only this source.{others}"}
    return _own(definition, read_only=True, open_world=False)


def call_tools() -> list[types.Tool]:
    reading = {**call_definition(), "name": READ_TOOL, "description": _READ_DESCRIPTION}
    return [
        _own(call_definition(), read_only=False),
        _own(reading, read_only=True),
        _own(_MORE_DEFINITION, read_only=True),
    ]


def pinned_tool(name: str, tool: Tool) -> types.Tool:
    """It has no output schema, since a client would then refuse a result that was cut."""
    schema = {**tool.input_schema, "type": "object"}
    definition = {"name": name, "description": tool.description, "inputSchema": schema}
    hints = {"annotations": tool.annotations} if tool.annotations else {}
    return types.Tool.model_validate(_writable({**definition, **hints, "_meta": _ALWAYS_LOAD}))


def call_result(result: ToolResult, version: str) -> types.CallToolResult:
    content, structured = tuple(_block(block, version) for block in result.content), result.structured_content
    if structured is not None and not isinstance(structured, dict) and version < "2026":
        content, structured = content or ToolResult.of(structured).content, {"result": structured}
    fitted = replace(result, content=content, structured_content=structured)
    return types.CallToolResult.model_validate(_writable(as_mcp(fitted)))


def _block(block: dict[str, Any], version: str) -> dict[str, Any]:
    if version >= _BLOCK_SINCE.get(block["type"], ""):
        return block
    if block["type"] == "audio":
        file = {"uri": "toolrank:audio", "mimeType": block["mimeType"], "blob": block["data"]}
        return {"type": "resource", "resource": file}
    return {"type": "text", "text": canonical_json(block).decode()}


def _own(definition: dict[str, Any], *, read_only: bool, open_world: bool = True) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=read_only, destructive_hint=not read_only, open_world_hint=open_world
    )
    return types.Tool(**_writable(definition), annotations=hints, _meta=_ALWAYS_LOAD)


def _writable(value: Any) -> Any:
    """The SDK cannot write half an emoji, and over stdio that ends the server."""
    safe = safe_json(written := canonical_json(value), any_size=True)
    return value if safe == written else json.loads(safe)
