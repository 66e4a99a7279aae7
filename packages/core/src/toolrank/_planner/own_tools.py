"""toolrank's own two tools, and the texts that tell a model about the others."""

import re
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from toolrank._legal import abridged
from toolrank._planner.options import Loading
from toolrank._tool import canonical_json

if TYPE_CHECKING:
    from toolrank._planner.roster import Entry

SEARCH_TOOL = "search_tools"
CALL_TOOL = "call_tool"

_PURPOSE = (
    "Find more tools. Many exist besides those you can see, so search before you decide that "
    "something cannot be done."
)
_LOADED = "These tools can now be called:\n"
_DEFINED = f"<tools>\nRun these with {CALL_TOOL}:\n"


def search_definition(directory: str | None, coverage: str = "") -> dict[str, Any]:
    """The search tool. It holds no counts, since editing a tool voids the prompt cache.

    A conversation that began on version 0.1 has only a `coverage`, and keeps that version's words.
    """
    if directory is None:
        advice = f"Describe one task in plain words, or give exact tool names.{_covers(coverage)}"
    else:
        advice = (
            "Search once for each step of a task, in the language that the tools are written in, "
            f"or give exact tool names. {directory}"
        )
    return {
        "name": SEARCH_TOOL,
        "description": f"{_PURPOSE} {advice}".strip(),
        "input_schema": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "What the tool should do, or its name."},
                "limit": {"type": "integer", "description": "How many tools to return at most."},
            },
            "required": ["query"],
        },
    }


def call_definition() -> dict[str, Any]:
    """The tool through which a model runs those that are not listed."""
    return {
        "name": CALL_TOOL,
        "description": "Run a tool whose definition was given in this conversation or found by a search.",
        "input_schema": {
            "type": "object",
            "properties": {
                "name": {"type": "string", "description": "The tool's exact name."},
                # Without additionalProperties, constrained decoding can only produce {}.
                "arguments": {
                    "type": "object",
                    "description": "Arguments that match the tool's input_schema.",
                    "additionalProperties": True,
                },
            },
            "required": ["name", "arguments"],
        },
    }


def is_own_search(name: str, description: str) -> bool:
    """Whether a tool is toolrank's search, which shows that its list has been through toolrank already."""
    return name == SEARCH_TOOL and description.startswith(_PURPOSE)


def definitions_text(entries: Iterable["Entry"], *, hints: bool = False, run_with: str = CALL_TOOL) -> str:
    """Definitions, for a model that runs tools through `call_tool`. `hints` adds ids and MCP annotations."""
    lines = []
    for entry in entries:
        definition = {**entry.definition, "input_schema": abridged(entry.schema)}
        if hints:
            definition |= {"id": entry.tool.id, "annotations": entry.tool.annotations}
        lines.append(canonical_json(definition).decode())
    return _DEFINED.replace(CALL_TOOL, run_with) + "\n".join([*lines, "</tools>"])


def loaded_text(entries: Iterable["Entry"]) -> str:
    """Names, for a model that is given the definitions in some other way."""
    return _LOADED + summaries(entries)


def loaded_by(answer: str) -> dict[str, Loading]:
    """The tools that a search's answer loaded, each with the way of loading that the answer relies on."""
    paragraphs = answer.split("\n\n", 2)[:2]
    listing = next((text for text in paragraphs if text.startswith((_LOADED, _DEFINED))), "")
    loading: Loading = "dispatch" if listing.startswith(_DEFINED) else "bind"
    return dict.fromkeys(re.findall(r'^(?:- |\{"name":")([\w-]+)', listing, re.MULTILINE), loading)


def summaries(entries: Iterable["Entry"]) -> str:
    """A line for each tool."""
    lines = (f"- {entry.name}: {textwrap.shorten(entry.tool.description[:400], 120)}" for entry in entries)
    return "\n".join(line.removesuffix(": ") for line in lines)


def poor_match_note(coverage: str, *, nearest: bool) -> str:
    verdict = "No tool matches well; these are only the nearest." if nearest else "No tool matches."
    return f"{verdict}{_covers(coverage)} If the task is outside that, say so instead of searching again."


def _covers(coverage: str) -> str:
    return f" The tools cover: {coverage}." if coverage else ""
