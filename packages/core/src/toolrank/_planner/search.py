"""A model's search, and the answer to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from toolrank._hits import Hit, Hits
from toolrank._planner.conversation import parse_arguments
from toolrank._planner.own_tools import CALL_TOOL, definitions_text, loaded_text, poor_match_note, summaries
from toolrank._planner.roster import Entry, Roster
from toolrank._shorten import shorten

SEARCH_RESULTS = 5
MAX_RESULTS = 25
RESULT_TOKENS = 4000


def read_search(arguments: Any) -> tuple[str, int | None]:
    """The query and the limit of a search call, however loosely the model wrote them."""
    fields = parse_arguments(arguments)
    if fields is None:
        fields = {"query": arguments}
    query = fields.get("query") or fields.get("pattern") or fields.get("queries") or ""
    limit = fields.get("limit")
    text = "\n".join(map(str, query)) if isinstance(query, list) else str(query)
    return shorten(text), min(limit, MAX_RESULTS) if type(limit) is int and limit > 0 else None


@dataclass(frozen=True, slots=True)
class Found:
    """The answer to a search."""

    query: str
    entries: tuple[Entry, ...] = ()
    """The tools to load."""
    summarised: tuple[Entry, ...] = ()
    """Lower ranks that were past the token budget, and are only named."""
    note: str = ""
    """Empty unless the match is poor."""

    @classmethod
    def of(cls, query: str, hits: Hits, roster: Roster, coverage: str) -> "Found":
        entries, summarised = within_budget(hits, roster, RESULT_TOKENS)
        is_poor = not hits or (hits.weak and not hits[0].named)
        note = poor_match_note(coverage, nearest=bool(hits)) if is_poor else ""
        return cls(query, tuple(entries), tuple(summarised), note)

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.entries]

    def text(self, *, dispatch: bool, hints: bool = False, run_with: str = CALL_TOOL) -> str:
        """The answer in words: whole definitions to use with `call_tool`, or else the names now callable."""
        parts = [self.note]
        if self.entries:
            parts.append(
                definitions_text(self.entries, hints=hints, run_with=run_with)
                if dispatch
                else loaded_text(self.entries)
            )
        if self.summarised:
            parts.append(f"Also found; search for one by name to load it:\n{summaries(self.summarised)}")
        return "\n\n".join(filter(None, parts))


def within_budget(hits: Iterable[Hit], roster: Roster, tokens: int) -> tuple[list[Entry], list[Entry]]:
    """The hits that fit, and the rest. The best hit and those asked for by name always fit."""
    fitting: list[Entry] = []
    rest: list[Entry] = []
    for hit in hits:
        fits = not fitting or hit.named or hit.tool.tokens <= tokens
        tokens -= hit.tool.tokens if fits else 0
        (fitting if fits else rest).append(roster.entry(hit.tool))
    return fitting, rest
