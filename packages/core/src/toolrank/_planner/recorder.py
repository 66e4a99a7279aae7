"""What the planner sees, as events for the activity record."""

import hashlib
import time
from collections.abc import Callable, Collection, Iterable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from toolrank._hits import Hits
from toolrank._log import log_once
from toolrank._memo import Memo
from toolrank._planner import tokens
from toolrank._planner.calls import MALFORMED_ARGUMENTS, Resolved, called_entry
from toolrank._planner.conversation import Call, Conversation, HostedSearch
from toolrank._planner.options import Options
from toolrank._planner.own_tools import CALL_TOOL
from toolrank._planner.plan import Plan
from toolrank._planner.ranker import rank
from toolrank._planner.roster import Roster
from toolrank._planner.search import SEARCH_RESULTS
from toolrank._planner.selection import Selection
from toolrank._planner.shown import Shown
from toolrank._record.event import Event, Reach
from toolrank._record.record import Record
from toolrank._searcher import Searcher
from toolrank._tool import Tool

P = ParamSpec("P")

# Providers' ids are longer, and random. Shorter ones, such as "call_0", come back in other conversations.
_UNIQUE_ID_CHARACTERS = 16
_SEARCHES_COMPARED = 10


def _if_wanted(
    method: Callable[Concatenate["Recorder", P], None],
) -> Callable[Concatenate["Recorder", P], None]:
    @wraps(method)
    def guarded(self: "Recorder", /, *arguments: P.args, **keywords: P.kwargs) -> None:
        try:
            if self.record.is_wanted:
                method(self, *arguments, **keywords)
        except Exception as error:
            log_once("An event could not be recorded, and the request went on", error)

    return guarded


class Recorder:
    def __init__(self, options: Options) -> None:
        self.record = Record(getattr(options.get("retriever"), "store", None), options.get("record"))
        self._shadow, self._k = bool(options.get("shadow")), options.get("k") or SEARCH_RESULTS
        self._answered: Memo[bytes, bool] = Memo(4096)
        self._refused_at: Memo[int, float] = Memo(256)
        self._compared: Memo[bytes, list[str]] = Memo(1024)

    @_if_wanted
    def requested(self, plan: Plan, selection: Selection, *, opening: bool) -> None:
        self.record.offer(plan.roster.tools)
        fields = tokens.of_request(plan, selection.tools, selection.added, opening=opening)
        is_first = opening and not any(cue.is_answered for cue in plan.conversation.cues)
        self._ranked(selection, **self._about(plan), **fields, opening=is_first)

    @_if_wanted
    def searched(self, roster: Roster, selection: Selection, caller: str, plan: Plan | None) -> None:
        found = sum(tool.tokens for tool in selection.tools)
        if plan is None:
            self.record.offer(roster.tools)
            self._ranked(
                selection, caller=caller, shadow=self._shadow, **tokens.of_lone_search(roster, found)
            )
        else:
            self._ranked(selection, **self._about(plan), **tokens.of_extra_round(plan, found))

    @_if_wanted
    def answered(self, plan: Plan, known: Collection[str] | None, retriever: Searcher) -> None:
        """The calls whose results a request brings. `known` is None if what led to them is not."""
        calls = [(call, "ok" if worked else "failed") for call, worked in plan.conversation.just_answered()]
        self._called(plan, calls, known, self._compare(plan, plan.conversation.hosted_searches, retriever))

    @_if_wanted
    def replied(self, plan: Plan, reply: Conversation, retriever: Searcher) -> None:
        """A reply's calls count at once, since their results may never be sent back."""
        ours = self._compare(plan, [*plan.conversation.hosted_searches, *reply.hosted_searches], retriever)
        calls = [(call, "unanswered") for turn in reply.turns for call in turn.calls]
        self._called(plan, calls, plan.shown.get("names", ()), ours)

    @_if_wanted
    def refused(self, call: Resolved, caller: str, model: str) -> None:
        # A framework may ask what one call comes to several times over.
        mark, now = hash((caller, call.name, call.refusal, str(call.arguments))), time.monotonic()
        if now - (self._refused_at.get(mark) or -1) < 1:
            return
        self._refused_at.put(mark, now)
        is_invalid = call.refusal == MALFORMED_ARGUMENTS or call.name == CALL_TOOL
        outcome = "invalid" if is_invalid else "forbidden" if call.entry else "unknown"
        tool, text = (call.entry.tool.id, "") if call.entry else ("", call.name)
        about: dict[str, Any] = {"caller": caller, "model": model, "shadow": self._shadow}
        self.record.add(Event(kind="refusal", outcome=outcome, tool=tool, text=text, **about))

    def _ranked(self, selection: Selection, **fields: Any) -> None:
        fields |= {"text": selection.query, "seconds": selection.seconds, "outcome": outcome_of(selection)}
        self.record.add(
            Event(kind=selection.kind, tools=tuple(tool.id for tool in selection.added), **fields)
        )

    def _called(
        self,
        plan: Plan,
        calls: Iterable[tuple[Call, str]],
        known: Collection[str] | None,
        ours: set[str] | None,
    ) -> None:
        """`ours` is what toolrank found for the searches that the provider answered."""
        roster, allow = plan.roster, plan.access.allow
        for call, outcome in calls:
            entry = called_entry(roster, call)
            if entry is None or (allow and not allow(entry.tool)):
                continue
            key = self._key(plan, call.id, entry.tool.id, is_in_history=outcome != "unanswered")
            if self._answered.get(key):
                continue
            self._answered.put(key, outcome != "unanswered")
            reach = "" if known is None else _reach(entry.name, plan.shown)
            fields = self._about(plan)
            if self._shadow and plan.searchable is not None and entry.name in plan.searchable:
                reach = "" if ours is None else "searched" if entry.name in ours else "hidden"
            elif self._shadow and known is not None and entry.name not in known:
                # Live, the model would have had to search for it.
                fields |= tokens.of_extra_round(plan, self._k * roster.tokens // len(roster))
            self.record.add(
                Event(kind="call", tool=entry.tool.id, outcome=outcome, reach=reach, key=key, **fields)
            )

    def _compare(self, plan: Plan, searches: list[HostedSearch], retriever: Searcher) -> set[str] | None:
        """In shadow mode, what toolrank finds for any searches that the provider answered."""
        if not (self._shadow and searches):
            return None
        latest = searches[-_SEARCHES_COMPARED:]
        return {name for search in latest for name in self._rank_beside(plan, search, retriever)}

    def _rank_beside(self, plan: Plan, search: HostedSearch, retriever: Searcher) -> list[str]:
        roster, (caller, allow), started = plan.roster, plan.access, time.perf_counter()
        key = _digest(caller, "search", *search, "" if len(search.id) >= _UNIQUE_ID_CHARACTERS else _today())
        if (names := self._compared.get(key)) is not None:
            return names
        deferred = plan.searchable or roster.entries

        def is_searchable(tool: Tool) -> bool:
            return roster.entry(tool).name in deferred and (not allow or allow(tool))

        hits = rank(retriever, roster, search.query, self._k, is_searchable, caller)
        self._compared.put(key, names := [roster.entry(tool).name for tool in hits.tools])
        theirs = roster.names(search.found)
        self.record.add(
            Event(
                kind="search",
                outcome=outcome_of(hits),
                tools=tuple(tool.id for tool in hits.tools),
                text=search.query,
                seconds=time.perf_counter() - started,
                vendor_found=len(theirs),
                both_found=len({*theirs} & {*names}),
                key=key,
                **self._about(plan),
            )
        )
        return names

    def _about(self, plan: Plan) -> dict[str, Any]:
        return {
            "caller": plan.access.caller,
            "model": plan.capabilities.model,
            "shadow": self._shadow,
            "hosted": plan.searchable is not None,
        }

    def _key(self, plan: Plan, call_id: str, tool_id: str, *, is_in_history: bool) -> bytes:
        """The same for a call in a reply, in the next request, and in any retry of that."""
        place: tuple[object, ...] = ()
        if len(call_id) < _UNIQUE_ID_CHARACTERS:
            turns = plan.conversation.turns
            with_call = (turn for turn in reversed(turns) if any(call.id == call_id for call in turn.calls))
            turn = next(with_call) if is_in_history else turns[-1]
            earlier = sum(call.id == call_id for call in turn.calls) - is_in_history
            place = (turn.text[:200], earlier, _today())
        return _digest(plan.access.caller, self._shadow, call_id, tool_id, *place)


def outcome_of(ranking: Hits | Selection) -> str:
    return "weak" if ranking.weak else "degraded" if ranking.degraded else "ok"


def _reach(name: str, shown: Shown) -> Reach:
    if name in shown.get("missed", ()) or name not in shown.get("names", ()):
        return "hidden"
    return (
        "searched"
        if name in shown.get("found", ()) and name not in shown.get("preloaded", ())
        else "preloaded"
    )


def _today() -> int:
    return int(time.time() // 86_400)


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()[:16]
