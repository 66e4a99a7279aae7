"""What a model can do, read from its name as any vendor, cloud or gateway spells it."""

import re
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from toolrank._legal import Vendor

Api: TypeAlias = Literal["chat", "responses", "claude", "other"]

_CLAUDE = re.compile(r"claude-([a-z]+)-(\d{1,2})(?!\d)(?:[-.](\d{1,2})(?!\d))?")
_GPT = re.compile(r"(?:^|[/.:])gpt-(\d)(?:\.(\d+))?(?![\d.])")
_OFF = ("disabled", "none")
_TAKES_ADDITIONS = {"opus": (4, 8), "sonnet": (5, 5), "haiku": (5, 5), "fable": (5, 0), "mythos": (5, 0)}


def is_claude(model: str) -> bool:
    return "claude" in model.lower()


def claude_defers(model: str) -> bool:
    """Whether it has deferred loading and `tool_reference`."""
    _, version = _claude(model)
    return version >= (4, 5)


def claude_adds_tools(model: str) -> bool:
    """Whether it takes `tool_addition` in the middle of a conversation."""
    family, version = _claude(model)
    return family in _TAKES_ADDITIONS and version >= _TAKES_ADDITIONS[family]


def claude_binds_thinking(model: str) -> bool:
    """Whether its thinking blocks are void once the tools or messages before them change."""
    family, version = _claude(model)
    return version >= ((5, 1) if family in ("fable", "mythos") else (5, 5))


def may_bind_thinking(model: str) -> bool:
    """The same, for a model that is known to think. A deployment's name can hide any Claude."""
    family, _ = _claude(model)
    return claude_binds_thinking(model) or not (family or "claude-3" in model)


def claude_thinks(api: Api, model: str, settings: Mapping[str, Any]) -> bool:
    """Whether a request goes to a Claude that will think. What it asks for counts before the name."""
    thinking = _field(settings, "thinking", "type")
    if thinking and thinking not in _OFF:
        return True
    if claude_binds_thinking(model):
        # These think unasked, and a gateway may drop the setting that would stop them.
        return not (api == "claude" and thinking in _OFF)
    effort = _field(settings, "reasoning", "effort") or settings.get("reasoning_effort")
    return is_claude(model) and not thinking and bool(effort) and effort not in _OFF


def openai_defers(model: str) -> bool:
    """Whether it has tool search in the Responses API."""
    match = _GPT.search(model.lower())
    return match is not None and (int(match[1]), int(match[2] or 0)) >= (5, 4) and "nano" not in model


def vendor_of(api: Api, model: str) -> Vendor:
    """Whose limits on names and schemas apply."""
    if "gemini" in model.lower():
        return "gemini"
    if api == "claude":
        return "claude" if is_claude(model) else "any"
    return "any" if api == "other" or is_claude(model) else "openai"


def _claude(model: str) -> tuple[str, tuple[int, int]]:
    match = _CLAUDE.search(model.lower())
    return (match[1], (int(match[2]), int(match[3] or 0))) if match else ("", (0, 0))


def _field(settings: Mapping[str, Any], group: str, name: str) -> Any:
    return fields.get(name) if isinstance(fields := settings.get(group), Mapping) else None
