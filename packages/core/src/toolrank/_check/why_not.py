"""Why a request did not find a tool: where it ranked, what beat it, and what to do."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from toolrank._check.definitions import is_described
from toolrank._hits import Hit, Hits
from toolrank._tool import Tool

DEPTH = 100
_RIVALS_SHOWN = 3
_WORDS_SHOWN = 6
# Further down than this, asking for more tools costs more than it is worth.
_WITHIN_REACH = 10


@dataclass(frozen=True)
class WhyNot:
    """`rank` is None past `DEPTH`, or if nothing matched. `ahead` is the best of those that beat the tool."""

    tool: Tool
    returned: bool
    rank: int | None
    verdict: str
    why: str
    ahead: Sequence[Hit]
    advice: Sequence[str]

    def to_dict(self) -> dict[str, Any]:
        ahead = [{"id": hit.tool.id, "why": hit.why} for hit in self.ahead]
        return {**vars(self), "tool": self.tool.id, "ahead": ahead}


def why_not(tool: Tool, returned: Hits, best: Callable[[int], Hits]) -> WhyNot:
    """`returned` is what a search gave, and `best(k)` is the same search for `k` tools."""
    is_returned = any(hit.tool.id == tool.id for hit in returned)
    ranking = returned if is_returned else best(DEPTH)
    rank = next((place for place, hit in enumerate(ranking, 1) if hit.tool.id == tool.id), None)
    own = ranking[rank - 1] if rank else None
    ahead = ranking[: rank - 1 if rank else None][:_RIVALS_SHOWN]
    if is_returned:
        verdict = f"It is returned, at rank {rank}."
    elif rank:
        verdict = f"It ranks {rank}, and the search returns the first {len(returned)}."
    elif len(ranking) < DEPTH:
        verdict = "Nothing in it matches the request."
    else:
        verdict = f"It is not among the first {DEPTH}."
    advice = [] if rank == 1 else list(_advice(tool, own, ahead))
    if rank and not is_returned and rank <= _WITHIN_REACH:
        advice.append(f"Ask for more tools: k={rank} would include it.")
    return WhyNot(tool, is_returned, rank, verdict, own.why if own else "", ahead, advice)


def _advice(tool: Tool, own: Hit | None, ahead: Sequence[Hit]) -> Iterator[str]:
    yield "Teach it this request, as an example."
    if not is_described(tool):
        yield "It has no description beyond its name. Add a sentence on what it is for."
    if own is None:
        yield "Describe it in the words that people use to ask for it."
        return
    lacking = [*dict.fromkeys(term for hit in ahead for term in hit.terms if term not in own.terms)]
    if lacking:
        yield f"If they fit, add these words to its description: {', '.join(lacking[:_WORDS_SHOWN])}."
    elif ahead:
        yield f"Say in its description when to choose it over {ahead[0].tool.id}."
