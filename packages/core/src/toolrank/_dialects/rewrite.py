"""Applying the conversation rules to a request body. Each dialect adds its own spelling."""

import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from toolrank._dialects.models import claude_thinks, is_claude
from toolrank._dialects.offer import Dialect, Json, Offer, read_offer
from toolrank._legal import Vendor, is_legal_name
from toolrank._selection.conversation import Conversation, parse_arguments
from toolrank._selection.memory import Memory, Recalled, Record
from toolrank._selection.options import Loading
from toolrank._selection.preload import Choice
from toolrank._selection.report import Selection, log_once
from toolrank._selection.roster import CALL_TOOL, SEARCH_TOOL, Entry, Roster
from toolrank._selection.search import Found, call_definition, search_definition, unwrap_call
from toolrank._selection.selector import SHORT_LIST, Selector
from toolrank._tool import Tool, canonical_json

CHAT_TOOL_CAP = 128


class Rewrite(ABC):
    """One request, rewritten. Making it blocks, never raises, and never changes `original`.

    `body` is what to send; while `loading` is None it is `original` itself. `can_search` promises that the
    adapter will answer the model's searches, and `found` names what earlier ones loaded. A request that
    reaches no model, such as a token count, is not `observed`: nothing is reported or learnt.

    Two limits are a gateway's. A `translated` request goes on to another API, which may have no deferral
    and a cap on tools. Unless the adapter `can_restore` the reply, tools keep their own names and schemas.

    `searches` are the ids of the searches in history, where a tool of the caller's may share their name. An
    adapter that wrote `tools` itself passes their `offer`, and keeps history just as the model saw it.
    """

    dialect: ClassVar[Dialect]
    schema_key: ClassVar[str] = "parameters"
    cap: int | None = None
    offer: Offer

    def __init__(
        self,
        selector: Selector,
        body: Json,
        *,
        caller: str = "",
        can_search: bool = False,
        found: Sequence[str] = (),
        observed: bool = True,
        translated: bool = False,
        can_restore: bool = True,
        searches: Collection[str] | None = None,
        offer: Offer | None = None,
    ) -> None:
        self._searches, self._given = searches, offer
        self.translated, self.can_restore = translated, can_restore
        self.cap = CHAT_TOOL_CAP if translated else self.cap
        ruled_out = {"native": translated, "dispatch": not can_restore}.get(selector.loading or "")
        self._asked = None if ruled_out else selector.loading
        self.selector, self.caller, self.can_search = selector, caller, can_search
        self.original = self.body = body
        self.model = str(body.get("model") or "")
        self.loading: Loading | None = None
        self.selection: Selection | None = None
        self.betas: list[str] = []
        self.roster = Roster(())
        self.record = Record()
        self.visible: dict[str, None] = {}
        self._held: dict[Any, Any] = {}
        try:
            if body.get("tools"):
                self._rewrite(found, observed)
        except Exception as error:
            log_once("A request could not be read, and was sent with all its tools", error)
            self.body, self.loading, self.betas = body, None, []

    def search(self, arguments: Any) -> Found:
        """Answer the model's search. Under `bind`, `body` then lists what was found as well."""

        def is_deferred(tool: Tool) -> bool:
            return tool.id in self.offer.deferred

        allow = is_deferred if self.offer.hosted else None
        found = self.selector.search(self.roster, arguments, allow=allow, caller=self.caller)
        if self.loading == "bind":
            self.visible |= dict.fromkeys(found.names)
            self.body = {**self.body, "tools": self._tools()}
        return found

    @staticmethod
    def vendor(model: str) -> Vendor:
        """Whose limits on schemas apply."""
        return "any" if is_claude(model) else "openai"

    @property
    def needs_restoring(self) -> bool:
        """Whether a reply can hold calls that the caller would not recognise."""
        if self.loading == "bind":
            return not self.offer.altered.isdisjoint(self.visible)
        return self.loading == "dispatch" or (self.loading == "native" and bool(self.offer.altered))

    @abstractmethod
    def restore(self, reply: Json) -> Json:
        """A whole reply, with its calls under the caller's own names. The same object if none differs."""

    @abstractmethod
    def restore_event(self, event: Json) -> list[Json]:
        """The events to pass on for one streamed event. A call that needs restoring arrives whole."""

    def definitions(self, names: Iterable[str], *, deferred: bool = False) -> list[Json]:
        """Tools in the caller's own spelling: the very objects, where nothing has to differ."""
        return [self._definition(self.roster.entries[name], deferred) for name in names]

    @abstractmethod
    def _read(self) -> Conversation: ...

    @abstractmethod
    def _pick_loading(self) -> Loading | None:
        """None leaves the request as it is."""

    @abstractmethod
    def _history(self, loads: dict[int, list[str]]) -> Json:
        """The fields that differ besides `tools`. `loads` has names by the index of the message to follow."""

    @abstractmethod
    def _function(self, definition: Json) -> Json:
        """One of toolrank's own tools, in this dialect."""

    def _adds_each_turn(self) -> bool:
        return not self.can_search

    def _thinks(self) -> bool:
        return claude_thinks(self.model, self.original)

    def _is_frozen(self) -> bool:
        """The visible tools may not change."""
        return self.loading == "bind" and self._thinks()

    def _is_worthwhile(self) -> bool:
        return self.offer.hosted or len(self.offer.places) + len(self.offer.others) > SHORT_LIST

    def _continues(self) -> str | None:
        """The id of the reply that this request follows, if the provider holds the history."""
        return None

    def _observed(self) -> Conversation:
        """The conversation, with whatever is known of a history that the provider holds."""
        return self.conversation

    def _note_break(self) -> None:  # noqa: B027
        """Earlier requests of this conversation cannot be reproduced."""

    def _rewrite(self, found: Sequence[str], observed: bool) -> None:
        started = time.perf_counter()
        self.offer = self._given or read_offer(self.original["tools"], self.dialect, self.vendor(self.model))
        if not self.can_restore:
            self.offer = replace(self.offer, altered=frozenset())
        self.roster = self.offer.roster
        if self.offer.self_managed or not self.roster or (self.offer.hosted and not self.can_search):
            return
        self.conversation = self._read()
        self._way = self.loading = self._pick_loading() if self._is_worthwhile() else None
        if self.loading is None:
            return
        always = self.roster.names(self.selector.pinned)
        if self.offer.hosted:
            always += self.roster.names(id for id in self.offer.places if id not in self.offer.deferred)
        forced: list[str] = []
        tool_choice = self._shown_choice(self.original.get("tool_choice"), forced)
        memory = self._memory(self.conversation, self._continues())
        asked = len(self.conversation.turns) > 1
        recalled = memory.recall(earliest=int(asked and not self._continues()))
        if not (asked or recalled or self.can_search) and len(self.roster) <= (self.cap or len(self.roster)):
            # There is nothing to select by, and the model could not make up for a poor guess.
            self.loading = None
            return
        choice = self._select(memory, recalled, [*always, *found], forced)
        listed = self.roster.names([*self.record.listed, *forced])
        self.visible = dict.fromkeys(choice.names if self.loading == "bind" else [*always, *listed])
        if self.selector.shadow:
            self.loading = None
        else:
            history = self._history(self._loads())
            self.body = {**self.original, **history, "tools": self._tools()}
            self.body |= {"tool_choice": tool_choice} if forced else {}
        if observed:
            # What a search found was reported as added then.
            searched = set(self.roster.names(found))
            choice.added = [name for name in choice.added if name not in searched]
            self.selection = self.selector.report(self.roster, choice, started)
            self.selector.learn(self.roster, self._observed(), self.caller)
            if self.offer.hosted:
                # Nothing may have been ranked yet, and vectors can be built while the model thinks.
                self.selector.warm(self.roster)

    def _select(
        self, memory: Memory, recalled: Recalled | None, kept: list[str], forced: list[str]
    ) -> Choice:
        """Replay what the ledger holds for this conversation, and add to it at a new user turn."""
        turns = self.conversation.turns
        self.record = recalled.record if recalled else Record(coverage=self.roster.coverage())
        known_turn = recalled is not None and recalled.turn == len(turns) - 1
        # With hosted search the caller has said what is visible, so nothing is preloaded.
        preloads = not (self.offer.hosted and self.loading == "native") or self.selector.shadow
        grows = self._adds_each_turn() and not self._is_frozen()

        def choose(shown: list[str] | None, rank: bool) -> Choice:
            taken = len(self.offer.others) + self.can_search
            room = self.cap and self.cap - taken if self.loading == "bind" else None
            required = [*kept, *forced]
            return self.selector.choose(
                self.roster, self._observed(), shown, rank=rank, wide=self._adds_each_turn(),
                required=required, cap=room, caller=self.caller,
            )  # fmt: skip

        rank = preloads and (recalled is None or (grows and not known_turn))
        choice = choose(self.record.names if recalled else None, rank)
        if recalled and self._is_frozen():
            choice.names, choice.added = self.roster.names([*self.record.names, *forced]), []
        if known_turn and recalled and recalled.exact:
            return choice
        unrecorded = turns[recalled.turn + 1 if recalled else 0 :]
        replayable = (
            recalled and recalled.exact and not any(turn.replies or turn.calls for turn in unrecorded)
        )
        if not replayable or not set(forced) <= set(self.record.listed):
            self._note_break()
        if rank or self.loading == "bind":
            self._add_load(choice, first=recalled is None)
        self.record.listed = list(dict.fromkeys([*self.record.listed, *forced]))
        ours, self.record = self.record, memory.record(self.record)
        return choice if self.record.names == ours.names else choose(self.record.names, rank=False)

    def _add_load(self, choice: Choice, *, first: bool) -> None:
        turns, kept = self.conversation.turns, set(choice.names)
        # Tools that were called before the ledger lost track must be loaded ahead of those calls.
        turn = 1 if first and any(turn.calls for turn in turns[1:]) else len(turns) - 1
        loads = [*self.record.loads, (turn, choice.added)]
        loads = [(number, [name for name in names if name in kept]) for number, names in loads]
        self.record.loads = [load for load in loads if load[1]]

    def _memory(self, conversation: Conversation, follows: str | None) -> Memory:
        selector = self.selector
        scope = [self.caller, self.dialect, self._way, self.can_search, selector.shadow, follows]
        variant = [self.offer.digest.hex(), selector.k, selector.pinned, self.model]
        return Memory(selector.ledger, conversation, scope, variant)

    def _loads(self) -> dict[int, list[str]]:
        loads: dict[int, list[str]] = {}
        for number, names in self.record.loads if self.loading != "bind" else ():
            hidden = [name for name in names if name in self.roster.entries and name not in self.visible]
            if hidden and number > 0:
                loads.setdefault(self.conversation.turns[number].at, []).extend(hidden)
        return loads

    def _tools(self) -> list[Json]:
        given = self.original["tools"]
        tools = [*(given[index] for index in self.offer.others), *self._own_tools()]
        tools += self.definitions(self.visible)
        if self.offer.cache_marks and tools:
            # The caller's mark meant "cache the tools", and the tool that bore it may be gone or deferred.
            tools[-1] = {**tools[-1], "cache_control": given[self.offer.cache_marks[-1]]["cache_control"]}
        return tools

    def _own_tools(self) -> list[Json]:
        own = [search_definition(self.record.coverage)] if self.can_search else []
        own += [call_definition()] if self.loading == "dispatch" else []
        return [self._function(definition) for definition in own]

    def _definition(self, entry: Entry, deferred: bool) -> Json:
        return self._edited(self.original["tools"][self.offer.places[entry.tool.id][0]], entry, deferred)

    def _edited(self, fields: Json, entry: Entry, deferred: bool) -> Json:
        if "cache_control" in fields or "defer_loading" in fields:
            fields = {key: fields[key] for key in fields if key not in ("cache_control", "defer_loading")}
        if entry.name in self.offer.altered:
            fields = {**fields, "name": self._wire_name(entry), self.schema_key: entry.schema}
        return {**fields, "defer_loading": True} if deferred else fields

    def _is_disguised(self, name: object) -> bool:
        return name in self.offer.altered or (name == CALL_TOOL and self.loading == "dispatch")

    def _own_call(self, name: str, arguments: Any) -> tuple[Entry | None, str, Any]:
        """A model's call as the caller knows it. One that makes no sense is the caller's to refuse."""
        if name == CALL_TOOL and (unwrapped := unwrap_call(arguments)):
            name, arguments = unwrapped
        entry, fields = self.roster.find(name), parse_arguments(arguments)
        if entry is None or fields is None:
            return entry, entry.tool.name if entry else name, arguments if fields is None else fields
        return entry, entry.tool.name, entry.own_arguments(fields)

    def _is_search(self, name: str, id: str) -> bool:
        return name == SEARCH_TOOL and (self.can_search if self._searches is None else id in self._searches)

    def _shown_call(self, name: str, arguments: Any, id: str = "") -> tuple[str, Any] | None:
        """A call in the caller's history as the model made it, or None if that is no different."""
        entry = None if self._given or self._is_search(name, id) else self.roster.find(name)
        dispatched = entry and self.loading == "dispatch" and entry.name not in self.visible
        if entry is None or not (dispatched or entry.name in self.offer.altered):
            return None
        if (dispatched or entry.repair.renames) and (fields := parse_arguments(arguments)) is not None:
            arguments = entry.shown_arguments(fields)
        return (
            (CALL_TOOL, {"name": entry.name, "arguments": arguments})
            if dispatched
            else (entry.name, arguments)
        )

    def _shown_choice(self, choice: Any, names: list[str]) -> Any:
        """`tool_choice` under shown names, however it nests them. Those it names are added to `names`."""
        if isinstance(choice, list | tuple):
            return [self._shown_choice(item, names) for item in choice]
        if not isinstance(choice, dict):
            return choice
        if "name" in choice and (entry := self.roster.find(qualified_name(choice))):
            names.append(entry.name)
            return {**choice, "name": self._wire_name(entry)}
        return {key: self._shown_choice(value, names) for key, value in choice.items()}

    def _wire_name(self, entry: Entry) -> str:
        """A namespace already tells its members apart from other tools of the same name."""
        is_member = self.offer.places[entry.tool.id][1] is not None
        keeps_name = not self.can_restore or (is_member and is_legal_name(entry.tool.name))
        return entry.tool.name if keeps_name else entry.name


def qualified_name(call: Json) -> str:
    """The id of the tool meant. A function outside any namespace has its own name for one."""
    name, namespace = str(call.get("name")), call.get("namespace")
    return f"{namespace}/{name}" if namespace and namespace != name else name


def json_text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else canonical_json(arguments).decode()


def as_dict(message: Any) -> Json:
    """Histories often hold the SDK's own reply objects."""
    return message if isinstance(message, dict) else dict(message.model_dump(exclude_none=True))


def with_text(message: Json, text: str, part_type: str = "text") -> Json:
    """A user message with more text at its end."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return {**message, "content": f"{content}\n\n{text}"}
    return {**message, "content": [*content, {"type": part_type, "text": text}]}
