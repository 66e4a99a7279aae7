"""Which tools a model call adds to those that its conversation has been shown."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace

from toolrank._errors import ToolrankWarning
from toolrank._hits import Hits
from toolrank._memo import Memo
from toolrank._planner import mentions
from toolrank._planner.calls import called_entry
from toolrank._planner.plan import Plan
from toolrank._planner.preload import Preload, Ranked
from toolrank._planner.roster import Allow, Roster
from toolrank._planner.shown import Shown, merge_shown, voided
from toolrank._tool import Tool


class Pins:
    """The `pinned` option."""

    def __init__(self, patterns: Sequence[str], warned: Memo[str, bool] | None = None) -> None:
        self.patterns = tuple(sorted(patterns))
        self._warned: Memo[str, bool] = warned or Memo(1024)

    def with_more(self, more: Sequence[str]) -> "Pins":
        return Pins([*{*self.patterns, *more}], self._warned)

    def names(self, roster: Roster, allow: Allow | None) -> list[str]:
        """The tools that are pinned. A pattern that matches none is warned of, once."""
        for pattern in self.patterns:
            if not roster.matching(pattern) and not self._warned.get(pattern):
                self._warned.put(pattern, True)
                near = roster.suggest(pattern, allow)
                hint = f" Did you mean {near[0]}?" if near else ""
                message = f"pinned has {pattern!r}, which matches no tool.{hint}"
                warnings.warn(message, ToolrankWarning, stacklevel=2)
        return [name for pattern in self.patterns for name in roster.matching(pattern)]


def always_listed(plan: Plan, pinned: list[str], required: list[str]) -> list[str]:
    """The permitted tools that stand in the list whatever is asked for."""
    roster = plan.roster
    if plan.searchable is not None:
        fixed = [name for name in roster.entries if name not in plan.searchable]
    elif plan.capabilities.frozen and not plan.is_opening and "directory" not in plan.shown:
        # A list that version 0.1 froze cannot take the control tools that it left out.
        fixed = []
    else:
        fixed = roster.control
    return roster.permitted(dict.fromkeys([*pinned, *fixed, *required]), plan.access.allow)


def asked_for(plan: Plan, listed: list[str], rank: Callable[[str, int], Hits], k: int | None) -> Ranked:
    """The best tools for a user's message, and those that the latest messages or the new tools name."""
    roster, conversation, route = plan.roster, plan.conversation, plan.capabilities
    allow, cue = choosable(plan), conversation.cue
    ranked = Ranked([])
    if plan.is_opening or (cue and cue.turns and (route.preloads_each_turn or not route.searches)):
        preload = Preload(roster, rank, k=k, can_search=route.searches, opening=plan.is_opening, allow=allow)
        ranked = preload.choose(conversation)
    if plan.is_opening:
        ranked.names += mentions.named_by_prompt(conversation.instructions, roster, allow)
    if cue:
        ranked.names += mentions.named_by_cue(cue, roster, allow)
    before = set(plan.shown.get("names", ()))
    new = [name for name in (*listed, *ranked.names) if name not in before]
    ranked.names += mentions.named_by_tools(new, roster, allow)
    return ranked


def grown(plan: Plan, listed: list[str], searched: list[str], wanted: list[str]) -> Plan:
    """The plan with these tools in its `shown`, and with those that history has called."""
    roster, allow, can_add = plan.roster, plan.access.allow, choosable(plan)
    entries = (called_entry(roster, call) for turn in plan.conversation.turns for call in turn.calls)
    called = roster.permitted(dict.fromkeys(entry.name for entry in entries if entry), allow)
    names = list(dict.fromkeys([*listed, *searched, *called, *wanted]))
    if plan.is_opening and not (names or plan.capabilities.searches):
        # Nothing was asked for, and an empty list is refused beside a `tool_choice`.
        names = roster.permitted(roster.entries, can_add)[:1]
    more = Shown(names=names, listed=listed, found=searched)
    if plan.is_opening:
        more["preloaded"] = [name for name in names if name in listed or name not in searched]
        more["directory"] = roster.directory(can_add)
        more["coverage"] = roster.coverage(can_add)
    elif missed := [name for name in called if name not in (*plan.shown.get("names", ()), *searched)]:
        more["missed"] = missed
    if plan.capabilities.frozen:
        more |= _edition(plan)
    if allow and "withheld" not in plan.shown:
        more["withheld"] = [name for name, entry in roster.entries.items() if not allow(entry.tool)]
    return replace(plan, shown=merge_shown(plan.shown, more))


def choosable(plan: Plan) -> Allow | None:
    """Which tools may be added: those that are permitted, searchable and not withdrawn."""
    roster, allow, searchable = plan.roster, plan.access.allow, plan.searchable
    withdrawn = set(roster.names(plan.conversation.withdrawn))
    if not withdrawn and (searchable is None or len(searchable) == len(roster)):
        return allow

    def is_choosable(tool: Tool) -> bool:
        name = roster.entry(tool).name
        if name in withdrawn or (searchable is not None and name not in searchable):
            return False
        return not allow or allow(tool)

    return is_choosable


def unselected(plan: Plan) -> Plan:
    """The plan for a list that has become too short to select from, with a note of that edit."""
    if plan.is_opening or plan.roster.is_planned or not plan.capabilities.frozen:
        return plan
    return replace(plan, shown=merge_shown(plan.shown, _edition(plan)))


def _edition(plan: Plan) -> Shown:
    """The note of a list that is new to the conversation. Reasoning about an earlier list is then void."""
    earlier = plan.shown.get("editions", [])
    if earlier and earlier[-1].endswith(plan.roster.digest):
        return {}
    edition = Shown(editions=[f"{len(earlier)}:{plan.roster.digest}"])
    return edition | voided(plan.conversation) if earlier or plan.is_opening else edition
