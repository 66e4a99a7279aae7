"""Where each shown tool stands: in the request's list, or inside its messages. Nothing ever moves."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from toolrank._planner.calls import called_entry
from toolrank._planner.capabilities import Way
from toolrank._planner.plan import Plan
from toolrank._planner.shown import merge_shown


def lay_out(plan: Plan, way: Way, wanted_now: Sequence[str]) -> Plan:
    """The plan with every tool of `plan.shown` listed or inlined."""
    plan = replace(plan, loading=way.loading)
    if way.loading == "bind":
        return with_listed(plan, wanted_now)
    roster, shown, conversation = plan.roster, plan.shown, plan.conversation
    cues = [cue for cue in conversation.readable_cues if not cue.is_sealed]
    preloaded = roster.names(shown.get("preloaded", ()))
    lists_preload = way.lists_preload or not conversation.cues
    listed = roster.names([*(preloaded if lists_preload else ()), *shown.get("listed", ())])
    listed = _within_cap(plan, listed, ())

    loaded = {*listed, *shown.get("held", ())}
    inlined: dict[str, list[str]] = {}
    for cue in conversation.readable_cues:
        loaded.update(roster.names(name for name, how in cue.loaded.items() if how in (None, way.loading)))
        names = [*(preloaded if cue in cues[:1] else ()), *shown.get("placed", {}).get(cue.key, ())]
        inlined[cue.key] = [name for name in roster.names(names) if name not in loaded]
        loaded.update(inlined[cue.key])

    # What is new, was found in a hidden round or was lost to a summary goes at the end, where it is no edit.
    if (last := conversation.cue) and not last.is_sealed:
        skipped = loaded | conversation.withdrawn
        if unplaced := [name for name in roster.names(shown["names"]) if name not in skipped]:
            inlined[last.key] += unplaced
            shown = merge_shown(shown, {"placed": {last.key: unplaced}})
    if way == Way("native", lists_preload=True) and cues and not conversation.follows_reply(cues[0]):
        # Only a search can load a tool here, and a history cut down to its last message has no place for one.
        listed, inlined[cues[0].key] = [*listed, *inlined[cues[0].key]], []
    return replace(
        plan,
        shown=shown,
        listed=tuple(roster.entries[name] for name in listed),
        inlined={
            cue.at: [roster.entries[name] for name in inlined[cue.key]] for cue in cues if inlined[cue.key]
        },
    )


def with_listed(plan: Plan, wanted_now: Sequence[str]) -> Plan:
    """The plan with every shown tool in the list, as far as the provider's cap allows."""
    names = plan.roster.names(plan.shown["names"])
    listed = _within_cap(plan, names, wanted_now)
    if len(listed) < len(names) and wanted_now and (cue := plan.conversation.cue):
        # A tool that comes back must outlast those that have not been wanted since.
        plan = replace(plan, shown=merge_shown(plan.shown, {"placed": {cue.key: list(wanted_now)}}))
    return replace(plan, listed=tuple(plan.roster.entries[name] for name in listed))


def _within_cap(plan: Plan, names: list[str], wanted_now: Sequence[str]) -> list[str]:
    """Past the cap, the oldest that were never called go first, and then those called longest ago."""
    route, roster, cues = plan.capabilities, plan.roster, plan.conversation.cues
    room = len(names) if route.cap is None else route.cap - route.other_tools - len(plan.own_tools)
    if len(names) <= room:
        return names
    placed = plan.shown.get("placed", {})
    needed = _ranks([*reversed(wanted_now), *plan.shown.get("listed", ())])
    entries = (called_entry(roster, call) for cue in cues for call in cue.calls)
    called = _ranks(entry.name for entry in entries if entry)
    wanted = _ranks(name for cue in cues for name in (*cue.loaded, *placed.get(cue.key, ())))
    by_worth = sorted(names, key=lambda name: [ranks.get(name, -1) for ranks in (needed, called, wanted)])
    evicted = set(by_worth[: len(names) - max(room, 0)])
    return [name for name in names if name not in evicted]


def _ranks(names: Iterable[str]) -> dict[str, int]:
    """The last position of each name."""
    return {name: position for position, name in enumerate(names)}
