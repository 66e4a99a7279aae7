"""What the caller sees of a Chat Completions stream while a round is still arriving."""

from collections.abc import Sequence

from toolrank._dialects.chat import without_thinking
from toolrank._dialects.chat_stream import StreamedChoice
from toolrank._dialects.messages import Json, without
from toolrank._planner.own_tools import CALL_TOOL, SEARCH_TOOL
from toolrank._planner.plan import Plan

ROUND_BREAK = "\n\n"


class Relay:
    """One choice in one round of a stream. Text goes on at once, and so do calls that need no change.

    `earlier` is the choice's message from the rounds before, and is empty in the first.
    """

    def __init__(self, plan: Plan, index: int, earlier: Json) -> None:
        self.streamed = StreamedChoice()
        self._plan, self._index = plan, index
        self._is_first_round = not earlier
        self._needs_break = bool(earlier.get("content"))
        self._passed = 0
        """How many calls, from the first, have been passed on."""
        self._holds = False
        self._last_call_index = -1

    def pass_on(self, part: Json) -> Json | None:
        """What the caller may see now of a chunk's choice. Its `finish_reason` has to wait."""
        given = part.get("delta") or {}
        delta = without(given, "tool_calls")
        if not self._is_first_round:
            delta = without_thinking(without(delta, "role"))
        if self._needs_break and isinstance(delta.get("content"), str) and delta["content"]:
            delta["content"] = ROUND_BREAK + delta["content"]
            self._needs_break = False
        for piece, position in zip(given.get("tool_calls") or (), self.streamed.add(part), strict=True):
            if self._is_passed(position):
                delta.setdefault("tool_calls", []).append(piece)
                self._last_call_index = max(self._last_call_index, piece.get("index") or position)
        # Azure sends its content filter's verdicts in choices that have no delta.
        has_more = any(without(part, "index", "delta").values())
        is_annotation = has_more and not (any(given.values()) or part.get("finish_reason"))
        if not (any(delta.values()) or is_annotation):
            return None
        return {**part, "index": self._index, "delta": delta, "finish_reason": None}

    def release(self, calls: Sequence[Json]) -> list[Json]:
        """A chunk's choice for each of the caller's `calls` that was held back."""
        # Some servers count calls from 1, and a shared index would fuse two calls.
        held = enumerate(calls[self._passed :], self._last_call_index + 1)
        deltas = ({"tool_calls": [{**call, "index": index}]} for index, call in held)
        return [{"index": self._index, "delta": delta, "finish_reason": None} for delta in deltas]

    def _is_passed(self, position: int) -> bool:
        if position == self._passed and not self._holds:
            function = self.streamed.calls[position].get("function") or {}
            name = function.get("name") or ""
            if self._plan.is_plain(name) and not self._may_go_on(name):
                self._passed += 1
            else:
                self._holds = True
        return position < self._passed

    def _may_go_on(self, name: str) -> bool:
        """Whether a name, which can arrive in pieces, may yet become one that the caller must not see."""
        names = (SEARCH_TOOL, CALL_TOOL, *self._plan.roster.entries)
        return any(other.startswith(name) and not self._plan.is_plain(other) for other in names)
