"""An MCP server's list of tools, on its way to the catalogue."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from mcp import types
from pydantic import ValidationError

from toolrank._sources.settings import first_fault
from toolrank._tool import Tool

# A server's instructions are kept with each of its tools, so that they are known while it is not running.
_INSTRUCTION_CHARACTERS, _INSTRUCTION_CHARACTERS_IN_ALL = 8000, 8_000_000


def mend_listing(warn: Callable[[str], None], result: dict[str, Any]) -> None:
    """The SDK refuses a whole page for one sloppy tool, such as one whose schema is `{}`."""
    if not isinstance(listed := result.get("tools"), list):
        return
    result["tools"] = []
    for tool in listed:
        try:
            repaired = {key: value for key, value in tool.items() if value is not None}
            repaired["inputSchema"] = {**repaired.get("inputSchema", {}), "type": "object"}
            types.Tool.model_validate(repaired)
        except ValidationError as error:
            warn(f"skipped a tool, {tool.get('name')!r:.80}: {first_fault(error)}")
        except (AttributeError, TypeError):
            warn("skipped a tool: it or its schema is not an object")
        else:
            result["tools"].append(repaired)


def for_catalogue(item: Any) -> dict[str, Any]:
    """Only MCP's own fields: a server does not choose its tools' ids, source or way of being called."""
    fields = {"name", "title", "description", "input_schema", "output_schema", "annotations", "meta"}
    return dict(item.model_dump(mode="json", by_alias=True, exclude_none=True, include=fields))


def with_instructions(tools: list[Tool], instructions: str) -> list[Tool]:
    room = min(_INSTRUCTION_CHARACTERS, _INSTRUCTION_CHARACTERS_IN_ALL // max(len(tools), 1))
    if not (text := instructions.strip()[:room]):
        return tools
    return [replace(tool, metadata={**tool.metadata, "server_instructions": text}) for tool in tools]
