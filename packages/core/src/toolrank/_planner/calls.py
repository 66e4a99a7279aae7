"""Mapping a model's call back to the tool that it means."""

from dataclasses import dataclass
from typing import Any, Literal

from toolrank._planner.conversation import Call, parse_arguments
from toolrank._planner.own_tools import CALL_TOOL, SEARCH_TOOL
from toolrank._planner.roster import Allow, Entry, Roster

MALFORMED_ARGUMENTS = "The arguments must be one JSON object. Call again with valid JSON."


@dataclass(frozen=True, slots=True)
class Resolved:
    """What a model's call comes to, under the tool's own `name` and with its own `arguments`.

    - "tool": run it. Arguments that are not a JSON object are left as the model wrote them.
    - "search": answer it with `Planner.search`.
    - "refused": it must not run. Answer it with `refusal`.
    - "unknown": it is not to a planned tool. If nothing else has that name, `refusal` has near matches.
    """

    kind: Literal["tool", "search", "refused", "unknown"]
    name: str
    arguments: Any
    entry: Entry | None = None
    refusal: str = ""


def resolve_call(roster: Roster, name: str, arguments: Any, allow: Allow | None = None) -> Resolved:
    """The meaning of a call that was made directly or through `call_tool`."""
    is_wrapped = name == CALL_TOOL
    if is_wrapped:
        if (unwrapped := unwrap_call(arguments)) is None:
            usage = f'{CALL_TOOL} takes {{"name": "the tool", "arguments": {{...}}}}.'
            return Resolved("refused", name, arguments, refusal=usage)
        name, arguments = unwrapped
    if name == SEARCH_TOOL:
        return Resolved("search", name, arguments)
    if (entry := roster.find(name)) is None:
        near = roster.suggest(name, allow)
        hint = f"Did you mean {' or '.join(near)}?" if near else f"Use {SEARCH_TOOL} to find one."
        refusal = f"There is no tool named {name[:200]!r}. {hint}"
        return Resolved("refused" if is_wrapped else "unknown", name, arguments, refusal=refusal)
    if allow and not allow(entry.tool):
        return forbidden(entry, arguments)
    if (fields := parse_arguments(arguments)) is not None:
        return Resolved("tool", entry.tool.name, entry.own_arguments(fields), entry)
    if is_wrapped:
        return Resolved("refused", entry.tool.name, arguments, entry, MALFORMED_ARGUMENTS)
    return Resolved("tool", entry.tool.name, arguments, entry)


def forbidden(entry: Entry, arguments: Any) -> Resolved:
    return Resolved(
        "refused", entry.tool.name, arguments, entry, f"You are not permitted to use {entry.name}."
    )


def unwrap_call(arguments: Any) -> tuple[str, Any] | None:
    """The name and the arguments inside a call to `call_tool`."""
    fields = parse_arguments(arguments) or {}
    name = fields.pop("name", None)
    # Small models put the arguments beside the name.
    return (name, fields.get("arguments", fields)) if name and isinstance(name, str) else None


def called_entry(roster: Roster, call: Call) -> Entry | None:
    """The tool that a call in history ran, if the roster has it."""
    if call.name == CALL_TOOL and (unwrapped := unwrap_call(call.arguments)):
        return roster.find(unwrapped[0])
    return None if call.name == SEARCH_TOOL else roster.find(call.name)
