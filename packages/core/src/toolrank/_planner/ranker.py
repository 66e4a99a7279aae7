"""Ranking that never fails or stalls a request."""

from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from typing import Literal

from toolrank._hits import Hits
from toolrank._log import log_once
from toolrank._planner.roster import Allow, Roster
from toolrank._planner.throttle import Throttle
from toolrank._searcher import Searcher, SearchOptions

_throttle = Throttle()


def rank(retriever: Searcher, roster: Roster, query: str, k: int, allow: Allow | None, caller: str) -> Hits:
    """The best tools. Keywords stand in while vectors are built, and if the retriever fails."""
    from toolrank._retriever import Retriever

    if not query.strip() or not roster:
        return Hits()
    options: SearchOptions = {"tools": roster.tools, "where": allow, "caller": caller, "wait": False}
    try:
        with _throttle.take() if isinstance(retriever, Retriever) else nullcontext():
            return retriever.search(query, k, **options)
    except Exception as error:
        log_once("The retriever failed, so tools are ranked by keywords", error)
        return replace(shared_retriever("keyword").search(query, k, **options), degraded=True)


@cache
def shared_retriever(mode: Literal["hybrid", "keyword"]) -> Searcher:
    from toolrank._retriever import Retriever

    return Retriever(mode=mode)
