"""The state that version 0.1 kept in a `Context`, which its conversations carry on from."""

from typing import TypedDict

from toolrank.extend import Capabilities, Conversation, Shown
from toolrank_llamaindex._toolset import Toolset


class ReleasedState(TypedDict):
    shown: list[str]
    defined: list[str]
    """Under `dispatch`, those whose definitions followed the first user message."""


def from_released(
    state: ReleasedState, toolset: Toolset, conversation: Conversation, route: Capabilities
) -> Shown:
    """The same tools, where that version put them."""
    asked, cues = toolset.planner.options.get("loading"), conversation.cues
    shown = Shown(names=state["shown"], coverage=toolset.roster.coverage())
    if asked == "dispatch" or (route.frozen and asked != "bind"):
        shown["placed"] = {cue.key: state["defined"] for cue in cues[:1]}
    else:
        shown["listed" if route.frozen else "preloaded"] = state["shown"]
    if route.frozen and (asked == "bind" or toolset.planner.pinned):
        # The list gains a search or the pinned tools, and Claude would refuse what it thought before that.
        shown["void"] = [cue.key for cue in cues if cue.is_answered]
    return shown
