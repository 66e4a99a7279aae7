"""Telling the application, the retriever and the activity record what the planner saw and did."""

import time
from collections.abc import Iterable, Sequence
from typing import Literal

from toolrank._log import log_once, logger
from toolrank._planner.calls import called_entry
from toolrank._planner.learning import Learner
from toolrank._planner.options import Options
from toolrank._planner.plan import Plan
from toolrank._planner.preload import Ranked
from toolrank._planner.recorder import Recorder
from toolrank._planner.roster import Roster
from toolrank._planner.selection import Selection
from toolrank._searcher import Searcher


class Observer:
    """Nothing that goes wrong here fails a request."""

    def __init__(self, options: Options) -> None:
        self._on_select, self._shadow = options.get("on_select"), bool(options.get("shadow"))
        self._learner = Learner() if options.get("learn") else None
        self.recorder = Recorder(options)

    def planned(
        self, plan: Plan, known: set[str] | None, ranked: Ranked, retriever: Searcher, started: float
    ) -> Selection:
        """A model call. `known` is what the conversation had been shown before it, if it was not new."""
        roster, names = plan.roster, plan.roster.names(plan.shown["names"])
        if plan.loading == "bind":
            names = [entry.name for entry in plan.listed]
        hidden = []
        if self._shadow and known is not None:
            answered = (called_entry(roster, call) for call, _ in plan.conversation.just_answered())
            hidden = [entry.name for entry in answered if entry and entry.name not in known]
        if self._learner:
            self._learner.observe(retriever, roster, plan.conversation, plan.access.caller)
        added = [name for name in names if name not in (known or ())]
        selection = self._report("request", roster, ranked, names, added, hidden, started, plan)
        self.recorder.answered(plan, known, retriever)
        self.recorder.requested(plan, selection, opening=known is None)
        return selection

    def searched(
        self, roster: Roster, ranked: Ranked, started: float, caller: str, plan: Plan | None
    ) -> None:
        selection = self._report("search", roster, ranked, ranked.names, ranked.names, (), started, plan)
        self.recorder.searched(roster, selection, caller, plan)

    def _report(
        self,
        kind: Literal["request", "search"],
        roster: Roster,
        ranked: Ranked,
        names: Sequence[str],
        added: Sequence[str],
        hidden: Iterable[str],
        started: float,
        plan: Plan | None,
    ) -> Selection:
        is_hosted = plan is not None and plan.searchable is not None
        tools = tuple(roster.entries[name].tool for name in names)
        selection = Selection(
            kind=kind,
            query=ranked.query,
            tools=tools,
            added=tuple(roster.entries[name].tool for name in added),
            total=len(roster),
            tokens_saved=0 if is_hosted else roster.tokens - sum(tool.tokens for tool in tools),
            seconds=time.perf_counter() - started,
            weak=ranked.hits is not None and ranked.hits.weak,
            degraded=ranked.hits is not None and ranked.hits.degraded,
            shadow=self._shadow,
            hidden=tuple(roster.entries[name].tool for name in dict.fromkeys(hidden)),
        )
        logger.debug(
            "%s %r: %d of %d tools, added %s, would hide %s, %d tokens saved, %.1f ms",
            *(kind, ranked.query, len(tools), len(roster), added, hidden),
            *(selection.tokens_saved, selection.seconds * 1000),
        )
        try:
            if self._on_select:
                self._on_select(selection)
        except Exception as error:
            log_once("on_select raised, and the request went on", error)
        return selection
