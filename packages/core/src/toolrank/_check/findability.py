"""Whether requests find the tools that they should."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from statistics import fmean

from rapidfuzz import fuzz, process, utils

from toolrank._errors import EncoderError
from toolrank._evaluation.labels import Query
from toolrank._evaluation.metrics import recall
from toolrank._searcher import Searcher
from toolrank._tool import Tool

DEPTH = 50
FOLDS = 3


@dataclass(frozen=True)
class Miss:
    """`rank` is None past `DEPTH`. `winners` are the wrong tools that took the top places.

    `did_you_mean` is for a tool that is not in the catalogue.
    """

    request: str
    tool: str
    in_catalogue: bool
    rank: int | None
    winners: Sequence[str]
    did_you_mean: str | None = None


@dataclass(frozen=True)
class FalseMatch:
    """A request that no tool serves, and the tool that was offered for it as a good match."""

    request: str
    tool: str


@dataclass(frozen=True)
class Trial:
    count: int
    model_labelled: int
    recall: float
    misses: Sequence[Miss]


def example_folds(tools: Sequence[Tool]) -> list[list[Query]]:
    """The tools' own examples, dealt so that each is tried while its tool keeps most of the others."""
    folds = defaultdict(list)
    for tool in tools:
        for index, text in enumerate(dict.fromkeys(filter(str.strip, tool.examples))):
            folds[index % FOLDS].append(Query("", text, {tool.id: 1}))
    return list(folds.values())


def try_requests(
    searcher: Searcher,
    tools: Sequence[Tool],
    folds: Sequence[Sequence[Query]],
    k: int,
    progress: Callable[[int, int], None],
) -> Trial | None:
    """Search each fold with its texts taken out of the tools' examples, where they would find themselves."""
    queries = [query for fold in folds for query in fold]
    if not queries:
        return None
    known = {tool.id for tool in tools}
    nearest = cache(partial(_nearest_id, tools))
    recalls, misses = [], []
    for fold in folds:
        texts = {query.text for query in fold}
        held_out = tuple(_without_examples(tool, texts) for tool in tools)
        for query in fold:
            hits = searcher.search(query.text, max(k, DEPTH), tools=held_out)
            if hits.degraded:
                raise EncoderError("The encoder is not answering. To check without it, pass --mode keyword")
            ranking = [hit.tool.id for hit in hits]
            recalls.append(recall(ranking, query.relevant, k))
            winners = [tool_id for tool_id in ranking[:k] if tool_id not in query.relevant]
            for tool_id in query.relevant:
                rank = ranking.index(tool_id) + 1 if tool_id in ranking else None
                if rank is None or rank > k:
                    meant = None if tool_id in known else nearest(tool_id)
                    misses.append(Miss(query.text, tool_id, tool_id in known, rank, winners, meant))
            progress(len(recalls), len(queries))
    misses.sort(key=lambda miss: (miss.in_catalogue, miss.rank is not None, -(miss.rank or 0)))
    return Trial(len(queries), sum(query.model_labelled for query in queries), fmean(recalls), misses)


def false_matches(searcher: Searcher, requests: Sequence[Query]) -> list[FalseMatch]:
    found = ((query.text, searcher.search(query.text, 1)) for query in requests)
    return [FalseMatch(text, hits[0].tool.id) for text, hits in found if hits and not hits.weak]


def _nearest_id(tools: Sequence[Tool], label: str) -> str | None:
    """A label may be misspelt, or be only a part of the name that a framework made up."""
    names = [tool.id if "/" in label else tool.name for tool in tools]
    found = process.extractOne(
        label, names, scorer=fuzz.WRatio, processor=utils.default_process, score_cutoff=75
    )
    return tools[found[2]].id if found else None


def _without_examples(tool: Tool, texts: Collection[str]) -> Tool:
    kept = [example for example in tool.examples if example not in texts]
    return tool if len(kept) == len(tool.examples) else replace(tool, examples=kept)
