"""Telling which of Claude's earlier replies were signed over tools that have since been edited."""

import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from toolrank._planner.plan import Plan
from toolrank._tool import canonical_json


class _Mark(NamedTuple):
    """What one request had in it. Each checksum is of as many tools as the count before it."""

    shown: int
    shown_checksum: int
    deferred: int
    deferred_checksum: int
    kept: int
    """How many replies, counting back, were sent with their thinking."""


class Marks:
    """For a framework that can keep a note with each reply. `notes` has them by message index, or None.

    The replies at the indexes in `stale` must be sent without their thinking. Keep `next` with the new reply.
    """

    def __init__(self, plan: Plan, notes: Mapping[int, Sequence[int] | None]) -> None:
        is_bound = plan.capabilities.frozen and plan.capabilities.binds_thinking
        replies = list(notes)
        # A reply of version 0.1 has no mark, and nor has one to a list that was sent whole.
        void = set(plan.void_replies(max(replies, default=0) + 1) if is_bound else ())
        # Thinking is bound to the thinking before it too, so the stale replies are always the first few.
        count = 0
        for place, at in reversed(list(enumerate(replies))):
            if note := notes[at]:
                mark = _Mark(*note)
                count = max(place - mark.kept, 0) if _holds(mark, plan) else place + 1
                break
            if at in void:
                count = place + 1
                break
        # An adapter further out has seen to it already.
        self.stale = set() if plan.roster.is_planned else set(replies[:count])
        self.next = [*_mark_of(plan, len(replies) - count)] if is_bound and plan.loading else None


def _mark_of(plan: Plan, kept: int) -> _Mark:
    shown, sums = len(plan.shown["names"]), _deferred_sums(plan)
    return _Mark(shown, _shown_checksum(plan, shown), len(sums) - 1, sums[-1], kept)


def _holds(mark: _Mark, plan: Plan) -> bool:
    """Whether the tools are as they were. A run of new deferred ones, anywhere in the list, does no harm."""
    sums = _deferred_sums(plan)
    added = len(sums) - 1 - mark.deferred
    if added < 0 or _shown_checksum(plan, mark.shown) != mark.shown_checksum:
        return False
    runs = (end - start for start, end in zip(sums, sums[added:], strict=False))
    return sums[-1] - mark.deferred_checksum in runs


def _deferred_sums(plan: Plan) -> list[int]:
    return plan.roster.running_checksums if plan.loading == "native" else [0]


def _shown_checksum(plan: Plan, count: int) -> int:
    """Of the list, and of the first `count` definitions that were shown."""
    entries = map(plan.roster.find, plan.shown.get("names", [])[:count])
    definitions = [entry and entry.definition for entry in entries]
    return zlib.crc32(canonical_json([plan.loading, [entry.name for entry in plan.listed], definitions]))
