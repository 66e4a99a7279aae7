"""The planner: the one place that decides which tools a model call is shown."""

import copy
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self, Unpack

from toolrank._hits import Hits
from toolrank._log import log_once
from toolrank._planner import held, mentions
from toolrank._planner.calls import Resolved, forbidden, resolve_call
from toolrank._planner.capabilities import Capabilities, Way, given_history, pick_way
from toolrank._planner.choice import Pins, always_listed, asked_for, choosable, grown, unselected
from toolrank._planner.conversation import Conversation
from toolrank._planner.layout import lay_out, with_listed
from toolrank._planner.observer import Observer
from toolrank._planner.options import Options, check_options, with_context
from toolrank._planner.plan import Access, Plan
from toolrank._planner.preload import Ranked
from toolrank._planner.ranker import rank, shared_retriever
from toolrank._planner.roster import Roster, Tools
from toolrank._planner.search import SEARCH_RESULTS, Found, read_search
from toolrank._planner.shown import Shown, merge_shown
from toolrank._planner.switches import with_side
from toolrank._safe_ledger import SafeLedger
from toolrank._searcher import Searcher
from toolrank._tool import Tool

SHORT_LIST = 20
_ANY_MODEL = Capabilities()


class Planner:
    """An adapter's options, and the conversation rules that use them.

    It keeps nothing about any conversation. Its methods block for a few milliseconds, and are safe across
    threads: call them with `asyncio.to_thread` from async code.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        check_options(options)
        self.options = options
        self._pins = Pins([*(options.get("pinned") or ())])
        self.shadow = bool(options.get("shadow"))
        allow, caller = options.get("allow"), options.get("caller") or ""
        self._allow = with_context(allow, 1) if allow else None
        self._caller = caller if isinstance(caller, str) else with_context(caller, 0)
        self._observer = Observer(options)

    @property
    def pinned(self) -> tuple[str, ...]:
        return self._pins.patterns

    @property
    def retriever(self) -> Searcher:
        retriever = self.options.get("retriever")
        return shared_retriever("hybrid") if retriever is None else retriever

    @property
    def _ledger(self) -> SafeLedger:
        return SafeLedger(self.options.get("retriever"))

    @property
    def follows_calls(self) -> bool:
        """Whether anything is done with the outcomes of calls."""
        return self.shadow or bool(self.options.get("learn")) or self._observer.recorder.record.is_wanted

    def pinning(self, more: Iterable[str]) -> Self:
        """A planner that pins these too."""
        planner = copy.copy(self)
        planner._pins = self._pins.with_more([*more])
        return planner

    def plan(
        self,
        tools: Tools,
        conversation: Conversation,
        shown: Shown | None,
        capabilities: Capabilities = _ANY_MODEL,
        *,
        required: Iterable[str] = (),
        context: Any = None,
        searchable: Collection[str] | None = None,
        observed: bool = True,
    ) -> Plan:
        """The plan for one model call. `shown` is that of the conversation's last plan, if it had one.

        `tools` are `Tool`s, or dicts with a `name`, `description` and `input_schema`. `required` names those
        that must be listed, such as the framework's own and any that `tool_choice` names. `context` is given
        to the `allow` and `caller` options, unless it is what `access` made of one. An application that has
        chosen what is deferred names those tools as `searchable`. A plan that is not `observed` is neither
        reported nor learnt from.
        """
        started = time.perf_counter()
        roster = Roster.of(tools, capabilities.vendor)
        plan = Plan(
            shown=shown or {},
            roster=roster,
            conversation=conversation,
            capabilities=given_history(capabilities, conversation),
            access=context if isinstance(context, Access) else self.access(context),
            searchable=None if searchable is None else frozenset(roster.names(searchable)),
            on_refusal=self._observer.recorder.refused,
        )
        if (way := self._pick_way(plan)) is None:
            if observed and not roster.is_planned:
                self._observer.recorder.answered(plan, None, self.retriever)
            return with_side(self._whole(unselected(plan)))
        searched = roster.names(name for cue in conversation.cues for name in cue.loaded)
        known = None if plan.is_opening else {*plan.shown.get("names", ()), *searched}
        listed = always_listed(plan, self._pins.names(roster, plan.access.allow), roster.names(required))
        ranked = Ranked([])
        # An application that defers tools itself has said what is visible.
        if searchable is None or way.loading != "native" or self.shadow:
            ranking = partial(rank, self.retriever, roster, allow=choosable(plan), caller=plan.access.caller)
            ranked = asked_for(plan, listed, ranking, self.options.get("k"))
        plan = grown(replace(plan, hits=ranked.hits), listed, searched, ranked.names)
        plan = lay_out(plan, way, ranked.names)
        if observed:
            selection = self._observer.planned(plan, known, ranked, self.retriever, started)
            plan = replace(plan, selection=selection)
        if observed and ranked.hits is None and known is None:
            # Nothing has been ranked yet, and vectors can be built while the model thinks.
            self.prepare(roster, wait=False)
        return with_side(self._whole(plan) if self.shadow else plan)

    def search(self, plan: Plan, arguments: Any) -> Plan:
        """The plan once a model's search is answered. Its `answer` is the text of the search's result."""
        roster, allow = plan.roster, choosable(plan)
        access = Access(plan.access.caller, allow)
        found = self.find(roster, arguments, access, plan.shown.get("coverage"), during=plan)
        if plan.searchable is None and not found.note:
            named = mentions.named_by_tools(found.names, roster, allow)
            new = [roster.entries[name] for name in named if name not in plan.shown.get("names", ())]
            found = replace(found, entries=(*found.entries, *new))
        shown = merge_shown(plan.shown, {"names": found.names, "found": found.names})
        plan = replace(plan, shown=shown, found=found)
        return with_listed(plan, found.names) if plan.loading == "bind" else plan

    def find(
        self,
        tools: Tools,
        arguments: Any,
        access: Access | None = None,
        coverage: str | None = None,
        ranking: Callable[[str, int], Hits] | None = None,
        *,
        during: Plan | None = None,
    ) -> Found:
        """The answer to a search outside any conversation. `ranking(query, k)` replaces the retriever's."""
        started, (caller, allow) = time.perf_counter(), access or self.access()
        roster = Roster.of(tools)
        query, limit = read_search(arguments)
        ranking = ranking or partial(rank, self.retriever, roster, allow=allow, caller=caller)
        hits = ranking(query, limit or self.options.get("k") or SEARCH_RESULTS) if query else Hits()
        found = Found.of(query, hits, roster, roster.coverage(allow) if coverage is None else coverage)
        self._observer.searched(roster, Ranked(found.names, query, hits), started, caller, during)
        return found

    def resolve(self, tools: Tools, name: str, arguments: Any, access: Access | None = None) -> Resolved:
        """What a call comes to, where the plan that led to it is no longer at hand."""
        caller, allow = access or self.access()
        if (call := resolve_call(Roster.of(tools), name, arguments, allow)).refusal:
            self._observer.recorder.refused(call, caller, "")
        return call

    def replied(self, plan: Plan, reply: Conversation) -> None:
        """Note the calls in a model's reply for the activity record, before their results come back."""
        self._observer.recorder.replied(plan, reply, self.retriever)

    def access(self, context: Any = None) -> Access:
        """The caller and the access filter of one run. Without a context, the filter is given the caller."""
        caller = self._caller if isinstance(self._caller, str) else str(self._caller(context) or "")
        if (allow := self._allow) is None:
            return Access(caller)

        def permits(tool: Tool) -> bool:
            try:
                return bool(allow(tool, (caller or None) if context is None else context))
            except Exception as error:
                log_once("The access filter raised, so the tool is refused", error)
                return False

        return Access(caller, permits)

    def permits(self, definition: Mapping[str, Any], context: Any = None) -> bool:
        """Whether a tool may run. `definition` has a `Tool`'s fields."""
        return not self._allow or self.access(context).permits(Tool(**definition))

    @staticmethod
    def resume(notes: Iterable[Mapping[str, Shown]], tools: Collection[str]) -> tuple[str, Shown]:
        """An agent's key and `shown`, from the `{key: plan.shown_since(shown)}` notes kept in a history.

        Agents can share a history. Each takes the latest `shown` of whose tools it has at least half.
        """
        kept: dict[str, Shown] = {}
        for note in notes:
            kept |= {key: merge_shown(kept.get(key), shown) for key, shown in note.items()}
        for key, shown in reversed(kept.items()):
            names = shown.get("names", ())
            if 2 * sum(name in tools for name in names) >= len(names):
                return key, shown
        return next(str(number) for number in range(len(kept) + 1) if str(number) not in kept), Shown()

    def refusals(self, tools: Tools, access: Access) -> dict[str, str]:
        """The answer to a call, by id, for each tool that the access filter refuses."""
        if not (allow := access.allow):
            return {}
        entries = Roster.of(tools, None).entries.values()
        return {entry.tool.id: forbidden(entry, {}).refusal for entry in entries if not allow(entry.tool)}

    def keep(self, plan: Plan, id: str, agent: str = "") -> None:
        """Note in the ledger what an agent was shown, in a history that the provider holds under this id."""
        held.keep_tail(plan.access.caller, id, plan.conversation)
        held.keep(self._ledger, plan, id, agent)

    def recall(self, id: str, access: Access, agent: str = "") -> tuple[Conversation, Shown]:
        """What `keep` noted: the conversation to tell the new messages to, and its `shown`."""
        return held.tail(access.caller, id), held.recall(self._ledger, access.caller, id, agent) or Shown()

    def prepare(self, tools: Tools, *, wait: bool = True) -> None:
        """Load the model and build the tools' vectors now, or raise `EncoderError`. For start-up."""
        if prepare := getattr(self.retriever, "prepare", None):
            prepare(Roster.of(tools).tools, wait=wait)

    def _pick_way(self, plan: Plan) -> Way | None:
        roster, route, is_open = plan.roster, plan.capabilities, not plan.is_opening
        # The provider's own tools are never dropped, so they alone are no reason to start selecting.
        count = len(roster) + (route.other_tools if is_open else 0)
        if not roster or roster.is_planned or (count <= SHORT_LIST and plan.searchable is None):
            return None
        can_guess = route.searches or is_open or len(plan.conversation.turns) > 1
        if not can_guess and len(roster) <= (route.cap or len(roster)):
            # There is nothing to select by, and the model could not make up for a poor guess.
            return None
        return pick_way(self.options.get("loading"), route, len(roster))

    def _whole(self, plan: Plan) -> Plan:
        """The list as it is. A tool that the filter refuses is left out, unless it was shown before."""
        roster, allow = plan.roster, plan.access.allow
        plan = replace(plan, loading=None, listed=tuple(roster.entries.values()), inlined={})
        if not allow or self.shadow:
            return plan
        shown = merge_shown(plan.shown, {"names": roster.permitted(roster.entries, allow)})
        kept = set(shown["names"])
        listed = tuple(entry for entry in plan.listed if entry.name in kept)
        dropped = tuple(entry for entry in plan.listed if entry.name not in kept)
        return replace(plan, shown=shown, listed=listed, dropped=dropped)
