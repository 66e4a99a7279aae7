"""From a ranking to hits: how many to keep, why each is there, and whether the best is any good."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from toolrank._hits import Hit
from toolrank._ranking.fusion import NAMED, Evidence, Ranking
from toolrank._ranking.index import Index
from toolrank._ranking.names import WITH_A_TYPO
from toolrank._shorten import shorten
from toolrank._tool import Tool

Matches: TypeAlias = list[dict[str, float]]

DEFAULT_MAX_HITS = 10
DEFAULT_MAX_TOKENS = 6_000
MAX_NAMED = 32
# Scores are fitted as log-odds, so a tool this far behind is about 30 times less likely to be needed.
SCORE_GAP = 3.5
KEYWORD_SCORE_GAP = 2.0
STEP_SCORE_GAP = 6.0

STRONG_MATCH = 0.35
COVERAGE_WEIGHT = 0.3
STRONG_COVERAGE = 0.3
STRONG_BONUS = 2.0
NOTABLE_BONUS = 0.5
QUOTED_CHARACTERS = 120


def keep(
    index: Index, ranking: Ranking, named: dict[int, int], k: int | None, max_tokens: int | None
) -> Ranking:
    """Named tools always stay, and so does the best. The others stay while they fit."""
    sureness = np.array([named.get(row, 0) for row in ranking.rows.tolist()], int)
    assured = min(max(int((sureness > WITH_A_TYPO).sum()), 1), MAX_NAMED)
    if k is None:
        wanted = _needed(ranking, sureness, max(assured, DEFAULT_MAX_HITS))
        max_tokens = max_tokens or DEFAULT_MAX_TOKENS
    else:
        wanted = list(range(min(max(k, assured), len(ranking.rows))))
    kept, spent = [], 0
    for position, cost in zip(wanted, index.tokens[ranking.rows[wanted]].tolist(), strict=True):
        if position < assured or max_tokens is None or spent + cost <= max_tokens:
            kept.append(position)
            spent += cost
    return ranking.take(np.array(sorted(kept), np.intp))


def _needed(ranking: Ranking, sureness: NDArray[np.int_], most: int) -> list[int]:
    """The named tools, then the best for each step, then those close behind the best of all."""
    merit = ranking.scores - NAMED * sureness
    behind = merit.max(initial=-np.inf) - merit
    leaders = np.sort(np.unique(ranking.clauses, return_index=True)[1])
    close = behind <= (KEYWORD_SCORE_GAP if ranking.cosines is None else SCORE_GAP)
    in_order = np.r_[
        np.flatnonzero(sureness), leaders[behind[leaders] <= STEP_SCORE_GAP], np.flatnonzero(close)
    ]
    return list(dict.fromkeys(in_order.tolist()))[:most]


def explain(
    tools: Sequence[Tool], kept: Ranking, evidence: Evidence, matches: Matches, named: dict[int, int]
) -> list[Hit]:
    def example(row: int) -> str | None:
        if evidence.bonus.amounts[row] - NAMED * named.get(row, 0) < NOTABLE_BONUS:
            return None
        nearest = evidence.bonus.nearest(row)[0]
        is_anyones = nearest.origin == "use" and not nearest.caller
        return "" if is_anyones else " ".join(shorten(nearest.request, QUOTED_CHARACTERS).split())

    request = evidence.request
    spellings = request.spellings()
    cosines = [None] * len(kept.rows) if kept.cosines is None else kept.cosines[0].tolist()
    columns = kept.rows.tolist(), kept.scores.tolist(), matches, cosines, kept.clauses.tolist()
    return [
        Hit(
            tools[row],
            score,
            named=row in named,
            terms=tuple(
                [spellings.get(term, term) for term in sorted(weights, key=weights.__getitem__, reverse=True)]
            ),
            similarity=cosine,
            part=request.clause_text(clause),
            example=example(row),
        )
        for row, score, weights, cosine, clause in zip(*columns, strict=True)
    ]


def strength(index: Index, kept: Ranking, evidence: Evidence, matches: Matches) -> float:
    """How well the best tool fits a part of the request, by meaning and words. Under 1 is a weak match."""
    if not len(kept.rows):
        return 0
    if evidence.bonus.amounts[kept.rows[0]] >= STRONG_BONUS:
        return np.inf
    # A short request's whole phrase is a term too, which few tools can be expected to have.
    rarity = {term: posting.rarity for term, posting in evidence.postings.items() if " " not in term}

    def coverage(part: list[str]) -> float:
        wanted = {term: rarity.get(term, 0) for term in part}
        return sum(wanted.get(term, 0) for term in matches[0]) / (sum(wanted.values()) or 1)

    covered = np.array([coverage(part) for part in evidence.request.parts])
    if kept.cosines is None:
        return float(covered.max() / STRONG_COVERAGE)
    return float((index.spread(kept.cosines[:, 0]) + COVERAGE_WEIGHT * covered).max() / STRONG_MATCH)


def term_weights(evidence: Evidence, kept: Ranking) -> Matches:
    """For each row, what each term of the request added to its keyword score."""
    matches: Matches = [{} for _ in kept.rows]
    rows = kept.rows.astype(np.int32)
    for term, posting in evidence.postings.items():
        if len(posting.rows):
            slots = posting.rows.searchsorted(rows)
            nearest, weights = posting.rows.take(slots, mode="clip"), posting.weights.take(slots, mode="clip")
            for found, has_term, weight in zip(
                matches, (nearest == rows).tolist(), weights.tolist(), strict=True
            ):
                if has_term:
                    found[term] = weight
    return matches
