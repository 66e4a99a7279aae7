"""A request body on its way through the planner: read, looked up in the ledger, planned and written again."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from toolrank._dialects.messages import Json, without
from toolrank._dialects.offer import Offer, read_offer, without_tools
from toolrank._ledger.memory import Memory, Program, sample_of
from toolrank._ledger.released import Scope, recall_released
from toolrank._planner import held
from toolrank._planner.calls import Resolved
from toolrank._planner.capabilities import Capabilities, Way, given_history, pick_way
from toolrank._planner.conversation import Conversation
from toolrank._planner.models import Api
from toolrank._planner.plan import Access, Plan
from toolrank._planner.planner import SHORT_LIST, Planner
from toolrank._planner.shown import Shown, merge_shown, voided
from toolrank._planner.switches import has_been_live, last_side
from toolrank._safe_ledger import SafeLedger, key_of

_TOOL_OPTIONS = ("tool_choice", "parallel_tool_calls")
# Version 0.1 listed these models' preload, not knowing that they take additions.
_ADDITIONS_SINCE_RELEASE = ("claude-sonnet", "claude-haiku")
# For a list whose loading the caller has taken in hand. It gets no selection.
NOTHING_CAN_BE_ADDED = Capabilities(frozen=True, searches=False, dispatches=False)


@dataclass(frozen=True, kw_only=True)
class Route:
    """What an adapter knows of a request, beyond its body."""

    context: Any = None
    """For the `allow` and `caller` options."""
    model: str = ""
    """The real model, if the body names a deployment."""
    observed: bool = True
    """False for a request that reaches no model, such as a token count. Nothing is reported or kept."""
    restores: bool = True
    """The adapter can change the reply. If not, tools keep their own names and schemas."""
    sees_fetches: bool = False
    """A background response that is fetched later passes through the adapter too."""
    known: Mapping[str, Any] = field(default_factory=dict)
    """The fields of `Capabilities` that differ on this route from the vendor's own API."""


class Written(NamedTuple):
    """A body to send, and the betas that it needs in Claude's `anthropic-beta` header."""

    body: Json
    betas: tuple[str, ...] = ()


class Dialect(Protocol):
    """A request in one API's wire format. It reads and writes, and decides nothing."""

    api: Api
    body: Json
    conversation: Conversation
    follows: str
    """The id under which the provider holds the earlier history, if it does."""

    def capabilities(self, model: str) -> Capabilities: ...

    def write(self, plan: Plan, offer: Offer) -> Written: ...


class PlannedRequest:
    """A request and its plan. Making one blocks, and never changes the caller's objects.

    An adapter that wrote `tools` itself passes their `offer`.
    """

    def __init__(self, planner: Planner, dialect: Dialect, route: Route, offer: Offer | None = None) -> None:
        self._planner, self._dialect, self._observed = planner, dialect, route.observed
        self.model = route.model or str(dialect.body.get("model") or "")
        can = given_history(replace(dialect.capabilities(self.model), **route.known), dialect.conversation)
        offer = offer or read_offer(dialect.body.get("tools") or (), dialect.api, can.vendor)
        self.offer = offer = offer if route.restores else replace(offer, is_verbatim=True, keeps_names=True)
        can = replace(
            can,
            dispatches=can.dispatches and route.restores,
            strict=offer.is_strict,
            other_tools=len(offer.others),
        )
        if offer.is_self_managed or (offer.is_hosted and not can.searches):
            can = NOTHING_CAN_BE_ADDED
        way = pick_way(planner.options.get("loading"), can, len(offer.roster))
        access = planner.access(route.context)
        self._ledger, self._scope = SafeLedger(planner.options.get("retriever")), [dialect.api]
        self._memory: Memory | None = None
        is_long = offer.is_hosted or len(offer.roster) + len(offer.others) > SHORT_LIST
        # A list that is not selected from may have been before, and thinking is bound to a filtered one too.
        is_recalled = (is_long or (access.allow and can.frozen)) and not offer.is_self_managed
        shown = self._recall(access, way, can, route) if is_recalled else Shown()
        self.last_side = last_side(shown)
        # On the wire a bare word, such as "auto", is no tool's name.
        choice = given if isinstance(given := dialect.body.get("tool_choice"), dict) else None
        self._tool_choice, self._forced = offer.roster.shown_choice(choice, offer.wire_name)
        self.plan = planner.plan(
            offer.roster,
            dialect.conversation,
            shown,
            can,
            required=self._forced,
            context=access,
            searchable=offer.deferred if offer.is_hosted else None,
            observed=route.observed,
        )
        if self.plan.loading and not {*self.plan.shown.get("listed", ())} <= {*shown.get("listed", ())}:
            self.note(voided(dialect.conversation))
        self._refused = planner.refusals(offer.unplanned, access)
        self._kept = self.plan.shown
        self._keeps = is_recalled and route.observed and (self.plan.selection or has_been_live(self._kept))
        if self._memory and self._keeps:
            self._memory.keep(self._kept)

    @property
    def reads_reply(self) -> bool:
        """Whether the reply may hold a call that is not the caller's to see, or has to be remembered."""
        return self._observed and bool(self._keeps or self.plan.selection or self.plan.access.allow)

    def write(self) -> Written:
        """The request as the plan now stands."""
        body, betas = self._dialect.write(self.plan, self.offer)
        if self.plan.loading and self._forced:
            body = {**body, "tool_choice": self._tool_choice}
        hidden = {*map(self.offer.given_id, self.plan.dropped), *self._refused}
        if hidden and not self._planner.shadow:
            tools = without_tools(body["tools"], hidden)
            # An empty list is refused, and so are the options that go with one.
            body = {**body, "tools": tools} if tools else without(body, "tools", *_TOOL_OPTIONS)
        return Written(body, betas)

    def forbids(self, name: str) -> bool:
        """Whether the access filter refuses the caller's tool of this name, of whatever kind."""
        return bool((entry := self.offer.find(name)) and not self.plan.access.permits(entry.tool))

    def resolve(self, name: str, arguments: Any) -> Resolved:
        """As `plan.resolve`, with the access filter applied to the unplanned tools too."""
        if (entry := self.offer.find(name)) and entry.tool.id in self._refused:
            return self._planner.resolve(self.offer.unplanned, name, arguments, self.plan.access)
        return self.plan.resolve(name, arguments)

    def answer(self, call: Resolved) -> str:
        """The result of a search or of a refused call. After a search, `plan.found` has more. It blocks."""
        if call.kind != "search":
            return call.refusal
        self.plan = self._planner.search(self.plan, call.arguments)
        return self.plan.answer

    def note(self, more: Shown) -> None:
        self.plan = replace(self.plan, shown=merge_shown(self.plan.shown, more))

    def note_hidden_round(self) -> None:
        """The reply comes after turns that the caller's history will not have."""
        if cue := self.plan.conversation.cue:
            self.note({"void": [cue.key]})

    def remember(self, reply: Conversation, held_under: str = "") -> None:
        """Let the next request carry on from this reply, by history or by the provider's id. It blocks."""
        if self.plan.selection:
            self._planner.replied(self.plan, reply)
        if not self._keeps:
            return
        shown = self.plan.shown
        if self._memory and (shown != self._kept or not self._memory.is_unique):
            self._memory.keep(shown, reply.cues[0])
        if held_under:
            held.keep(self._ledger, self.plan, held_under, self._scope)

    def _recall(self, access: Access, way: Way | None, can: Capabilities, route: Route) -> Shown:
        planner, dialect, offer = self._planner, self._dialect, self.offer
        variant = [offer.digest, planner.options.get("k"), planner.pinned, dialect.body.get("model") or ""]
        conversation, lost = dialect.conversation, voided(dialect.conversation)
        if dialect.follows:
            shown = held.recall(self._ledger, access.caller, dialect.follows, self._scope)
        else:
            program = self._program(access, variant, [*(way or ())], can.searches, planner.shadow)
            program = replace(program, sees_replies=route.restores)
            self._memory = Memory(self._ledger, conversation, [access.caller, *self._scope], program)
            shown = self._memory.recall()
        if shown is not None:
            if access.allow and "coverage" not in shown and "names" in shown:
                # These were shown under another access filter.
                shown["names"] = offer.roster.permitted(offer.roster.names(shown["names"]), access.allow)
            return shown
        if not (dialect.follows or lost["void"]):
            return {}
        loading = way.loading if way else "bind"
        now = Scope(
            access.caller, dialect.api, loading, can.searches, planner.shadow, dialect.follows or None
        )
        listed_loads = not can.adds_in_messages or any(
            name in self.model for name in _ADDITIONS_SINCE_RELEASE
        )
        released = recall_released(self._ledger, conversation, now, variant, listed_loads=listed_loads)
        if not released:
            return lost
        visible = [id for id in offer.places if offer.is_hosted and id not in offer.deferred]
        shown = merge_shown({"listed": offer.roster.names([*planner.pinned, *visible])}, released.shown)
        return shown if released.is_exact else merge_shown(shown, lost)

    def _program(self, access: Access, variant: object, *route: object) -> Program:
        offer, instructions = self.offer, self._dialect.conversation.instructions
        permitted = offer.roster.permitted(offer.roster.entries, access.allow) if access.allow else None
        prompt = hashlib.sha256(instructions.encode(errors="replace")).hexdigest()[:16]
        return Program(
            digest=key_of(variant, prompt, permitted, *route).hex(),
            prompt=prompt,
            tool_count=len(offer.roster if permitted is None else permitted),
            sample=offer.sample if permitted is None else sample_of(permitted),
            is_filtered=permitted is not None,
        )
