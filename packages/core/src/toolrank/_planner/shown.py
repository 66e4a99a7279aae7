"""What a conversation has been shown: the one value that an adapter keeps between model calls."""

from typing import Any, cast

from typing_extensions import TypedDict

from toolrank._planner.conversation import Conversation


class Shown(TypedDict, total=False):
    """Plain JSON that holds tool names and no message text. A new conversation has `{}`."""

    names: list[str]
    """Every tool loaded so far, in order."""
    preloaded: list[str]
    """Those chosen for the opening request."""
    found: list[str]
    """Those that the model's searches found."""
    missed: list[str]
    """Those that the model called without having been given them."""
    listed: list[str]
    """Those that stand in the tool list in every way of loading: pinned, control and forced tools."""
    placed: dict[str, list[str]]
    """Those added inside the messages after the opening, by the key of the cue that they follow."""
    held: list[str]
    """Those loaded in a part of the history that only the provider has."""
    withheld: list[str]
    """The tools that the access filter refused at the opening."""
    directory: str
    """What the search tool says there is. Editing that later would void the prompt cache."""
    coverage: str
    """The same in a line. A conversation that began on version 0.1 has this and no directory."""
    namespaced: list[str]
    """Those that the provider put in a namespace, which it wants back and the application must not see."""
    parted: list[str]
    """The ids of reasoning items that led to a call which the application was not shown."""
    editions: list[str]
    """On a route whose list is frozen, a numbered digest of each list that the application has had."""
    sides: list[str]
    """Numbered, each side that the conversation has been on: its list "selected", "filtered" or "whole"."""
    void: list[str]
    """The keys of the cues whose reply has reasoning that is bound to a request which cannot be repeated."""


def merge_shown(old: Shown | None, new: Shown | None) -> Shown:
    """Both together. Lists only grow at their end, and the first text stays."""
    return cast(Shown, _merge(old or {}, new or {}))


def voided(conversation: Conversation) -> Shown:
    """The mark that none of the earlier requests can be repeated."""
    return Shown(void=[cue.key for cue in conversation.cues if cue.is_answered])


def additions(old: Any, new: Any) -> Any:
    """The part of a `Shown`, or of a value in one, that an earlier one lacks."""
    if isinstance(new, dict):
        more = {key: additions(old[key], value) if key in old else value for key, value in new.items()}
        return {key: value for key, value in more.items() if value or key not in old}
    held = set(old) if isinstance(new, list) else None
    return "" if held is None else [name for name in new if name not in held]


def _merge(old: Any, new: Any) -> Any:
    if isinstance(old, dict):
        return old | {key: _merge(old[key], value) if key in old else value for key, value in new.items()}
    return list(dict.fromkeys([*old, *new])) if isinstance(old, list) else old
