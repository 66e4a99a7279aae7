"""What a model is told beside the tools that its search found."""

from collections.abc import Sequence

from toolrank import Tool
from toolrank.adapter.server import call_definition
from toolrank_server._policy import is_read_only

CALL_TOOL: str = call_definition()["name"]
READ_TOOL = "call_read_only_tool"


def run_with(tools: Sequence[Tool]) -> str:
    """Which of the gateway's tools runs these."""
    if not any(map(is_read_only, tools)):
        return CALL_TOOL
    if all(map(is_read_only, tools)):
        return READ_TOOL
    return f"{READ_TOOL} if they have readOnlyHint, or else with {CALL_TOOL}"


def instructions(tools: Sequence[Tool]) -> list[str]:
    """What their servers say about how to use them."""
    said = {tool.source: text for tool in tools if (text := tool.metadata.get("server_instructions"))}
    return [f"The server {source!r} says this of its tools:\n{text}" for source, text in said.items()]
