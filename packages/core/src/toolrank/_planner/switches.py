"""Going live in the middle of a conversation, and going back. Each switch is an edit of the tool list."""

from dataclasses import replace
from typing import Literal, TypeAlias, cast

from toolrank._planner.plan import Plan
from toolrank._planner.shown import Shown, merge_shown, voided

Side: TypeAlias = Literal["selected", "filtered", "whole"]
"""What became of the application's list. It is `whole` in shadow mode, as it is without toolrank."""


def side_of(plan: Plan) -> Side:
    return "selected" if plan.loading else "filtered" if plan.dropped else "whole"


def last_side(shown: Shown) -> Side | None:
    return cast(Side, sides[-1].partition(":")[2]) if (sides := shown.get("sides")) else None


def has_been_live(shown: Shown) -> bool:
    return any(not side.endswith("whole") for side in shown.get("sides", ()))


def with_side(plan: Plan) -> Plan:
    """The plan with its side noted. Thinking from before a switch is void, and none is if never live."""
    shown, side = plan.shown, side_of(plan)
    # An adapter further out sees to a list that it planned.
    is_ours = not plan.roster.is_planned
    if shown and is_ours:
        shown = on_side(shown, last_side(shown) or _likely_side(plan))
        if last_side(shown) != side and plan.capabilities.frozen:
            shown = merge_shown(shown, voided(plan.conversation))
        shown = on_side(shown, side)
    if not (is_ours and has_been_live(shown)):
        shown = shown.copy()
        shown.pop("void", None)
    return replace(plan, shown=shown)


def on_side(shown: Shown, side: Side) -> Shown:
    if last_side(shown) == side:
        return shown
    return merge_shown(shown, {"sides": [f"{len(shown.get('sides', ()))}:{side}"]})


def _likely_side(plan: Plan) -> Side:
    """The side of a history that comes with no note of one."""
    # A `native` find may be the provider's own.
    if any(way != "native" for cue in plan.conversation.cues for way in cue.loaded.values()):
        return "selected"
    return "whole" if plan.is_opening else side_of(plan)
