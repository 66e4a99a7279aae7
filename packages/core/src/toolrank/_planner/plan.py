"""A plan: what one model call is shown, and what its calls mean."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, cast

from toolrank._hits import Hits
from toolrank._planner.calls import Resolved, forbidden, resolve_call
from toolrank._planner.capabilities import Capabilities
from toolrank._planner.conversation import Conversation, parse_arguments
from toolrank._planner.options import Loading
from toolrank._planner.own_tools import CALL_TOOL, call_definition, definitions_text, search_definition
from toolrank._planner.roster import Allow, Entry, Roster
from toolrank._planner.search import Found
from toolrank._planner.selection import Selection
from toolrank._planner.shown import Shown, additions
from toolrank._tool import Tool


class Access(NamedTuple):
    """Whose run this is, and its access filter."""

    caller: str = ""
    allow: Allow | None = None

    def permits(self, tool: Tool) -> bool:
        return not self.allow or self.allow(tool)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What one model call is shown. Send `own_tools` and `listed`, add `inlined`, and keep `shown`."""

    loading: Loading | None = None
    """None if nothing is selected: send the request as it is, less the tools in `dropped`."""
    listed: tuple[Entry, ...] = ()
    """The tools for the request's list, in order. If nothing is selected, that is all but the `dropped`."""
    inlined: dict[int, list[Entry]] = field(default_factory=dict)
    """The tools to load inside the messages, by the index of the message that they follow."""
    dropped: tuple[Entry, ...] = ()
    """The tools that the access filter takes out of a list which is otherwise sent whole."""
    shown: Shown
    """What to pass to the next plan of this conversation."""
    found: Found = field(default_factory=lambda: Found(""))
    """The answer to the search that this plan came from."""
    selection: Selection | None = None
    """What was reported of this plan."""
    hits: Hits | None = field(default=None, repr=False)
    """The ranking that was made for this call, if one was."""
    roster: Roster = field(repr=False)
    conversation: Conversation = field(repr=False)
    capabilities: Capabilities = field(repr=False)
    access: Access = field(repr=False)
    searchable: frozenset[str] | None = field(default=None, repr=False)
    on_refusal: Callable[[Resolved, str, str], None] | None = field(default=None, repr=False, compare=False)

    @property
    def is_opening(self) -> bool:
        """Whether `shown` is that of a conversation for which nothing has been selected yet."""
        return "coverage" not in self.shown

    @property
    def own_tools(self) -> list[dict[str, Any]]:
        """The definitions of `search_tools` and `call_tool`, where they are needed. They go first."""
        tools = []
        if self.loading and self.capabilities.searches:
            tools.append(search_definition(self.shown.get("directory"), self.shown.get("coverage", "")))
        if self.loading == "dispatch":
            tools.append(call_definition())
        return tools

    @property
    def deferred(self) -> list[Entry]:
        """Under `native` loading, the tools to declare as deferred, for a provider that needs them."""
        if self.loading != "native":
            return []
        skipped = {*self.shown.get("withheld", ())} - {*self.shown.get("names", ())} | self._listed_names
        return [entry for name, entry in self.roster.entries.items() if name not in skipped]

    @property
    def inlined_text(self) -> dict[int, str]:
        """Under `dispatch`, `inlined` as the text to append to each of those messages."""
        return {at: definitions_text(entries) for at, entries in self.inlined.items()}

    @property
    def answer(self) -> str:
        """`found`, as the text of the search's result."""
        return self.found.text(dispatch=self.loading == "dispatch")

    def describe(self, names: Iterable[str]) -> str:
        """Tools' definitions as text, for an adapter that writes a search's result anew on each request."""
        return definitions_text(self.roster.entries[name] for name in names)

    def shown_since(self, earlier: Shown) -> Shown:
        """What `merge_shown` has to add to an earlier `shown` to make this one."""
        return cast(Shown, additions(earlier, self.shown))

    def void_replies(self, message_count: int) -> list[int]:
        """The indexes of the replies whose signed reasoning must be left out, as the tools have changed."""
        void, cues = set(self.shown.get("void", ())), self.conversation.cues
        ends = [*(cue.at for cue in cues[1:]), message_count]
        spans = (range(cue.at + 1, end) for cue, end in zip(cues, ends, strict=False) if cue.key in void)
        return [at for span in spans for at in span]

    def resolve(self, name: str, arguments: Any) -> Resolved:
        """What a call that the model has just made comes to."""
        call = self._resolve(name, arguments)
        if call.kind == "refused" and self.on_refusal:
            self.on_refusal(call, self.access.caller, self.capabilities.model)
        return call

    def _resolve(self, name: str, arguments: Any) -> Resolved:
        if self.loading:
            return resolve_call(self.roster, name, arguments, self.access.allow)
        entry = self.roster.find(name)
        if entry and not self.access.permits(entry.tool):
            return forbidden(entry, arguments)
        if entry is None:
            return Resolved("unknown", name, arguments, refusal=f"There is no tool named {name[:200]!r}.")
        fields = parse_arguments(arguments)
        return Resolved("tool", name, arguments if fields is None else fields, entry)

    def is_plain(self, name: str) -> bool:
        """Whether any call by this name would resolve to itself, so that it can be passed on unread."""
        if not (entry := self.roster.entries.get(name) if self.loading else self.roster.find(name)):
            return False
        return self.access.permits(entry.tool) and not (self.loading and entry.altered)

    def as_shown(self, name: str, arguments: Any) -> tuple[str, Any]:
        """A call in the application's history as the model has to read it: the reverse of `resolve`."""
        if not self.loading or (entry := self.roster.find(name)) is None:
            return name, arguments
        is_dispatched = self.loading == "dispatch" and entry.name not in self._listed_names
        if (is_dispatched or entry.repair.renames) and (fields := parse_arguments(arguments)) is not None:
            arguments = entry.shown_arguments(fields)
        if is_dispatched:
            return CALL_TOOL, {"name": entry.name, "arguments": arguments}
        return entry.name, arguments

    @cached_property
    def _listed_names(self) -> set[str]:
        return {entry.name for entry in self.listed}
