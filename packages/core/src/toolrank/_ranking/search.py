"""One search of one index, once the request is encoded."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from toolrank._encoders.embedder import Meaning
from toolrank._encoders.protocol import Floats
from toolrank._hits import Hits
from toolrank._ranking import cut
from toolrank._ranking.among import Among
from toolrank._ranking.bonus import Bonus, bonus_of
from toolrank._ranking.fusion import NAMED, Evidence, Ranking, rank
from toolrank._ranking.index import Index
from toolrank._ranking.lessons import Lessons
from toolrank._ranking.request import Request
from toolrank._ranking.reranker import Reranker
from toolrank._searcher import SearchOptions
from toolrank._tool import Tool

RERANKED = 15
RERANKER = 0.6
MOST_DOUBTED = 5
GOOD_MATCH = 1.5


def gather(
    index: Index,
    request: Request,
    meaning: Meaning | None,
    lessons: Sequence[Lessons],
    head: Floats | None,
    *,
    keywords: bool = True,
) -> Evidence:
    bonus = bonus_of(index, lessons, meaning.vectors[0] if meaning else None, request.typed)
    return Evidence(request, index.keywords.postings(request.terms) if keywords else {}, meaning, bonus, head)


def find(
    tools: Sequence[Tool],
    index: Index,
    evidence: Evidence,
    named: dict[int, int],
    k: int | None,
    options: SearchOptions,
    reranker: Reranker | None,
) -> Hits:
    allowed = _allowed(tools, index, options)
    for row, sureness in named.items():
        evidence.bonus.amounts[row] += NAMED * sureness
    ranking = rank(index, evidence, allowed, k or 0)
    weak = None
    if not named and len(ranking.rows) and _rests_on_one_call(evidence, ranking.rows[0]):
        ranking, weak = _doubted(index, evidence, allowed, ranking)
    if reranker:
        ranking = _reranked(tools, ranking, evidence.request, reranker)
    kept = cut.keep(index, ranking, named, k, options.get("max_tokens"))
    matches = cut.term_weights(evidence, kept)
    return Hits(
        tuple(cut.explain(tools, kept, evidence, matches, named)),
        weak=cut.strength(index, kept, evidence, matches) < 1 if weak is None else weak,
        tokens_saved=int(index.tokens @ allowed - index.tokens[kept.rows].sum()),
    )


def _rests_on_one_call(evidence: Evidence, row: int) -> bool:
    if evidence.bonus.amounts[row] < cut.NOTABLE_BONUS:
        return False
    return [example.origin for example in evidence.bonus.nearest(row)] == ["use"]


def _doubted(
    index: Index, evidence: Evidence, allowed: NDArray[np.bool_], ranking: Ranking
) -> tuple[Ranking, bool]:
    """One call may have been a look-up or a mistake, so it neither unseats a good match nor makes one."""
    amounts, by_likeness = evidence.bonus.amounts.copy(), evidence.bonus.by_likeness.copy()
    for row in ranking.rows[:MOST_DOUBTED]:
        if _rests_on_one_call(evidence, row):
            amounts[row] = by_likeness[row] = 0
    evidence = evidence._replace(bonus=Bonus(amounts, by_likeness))
    without = rank(index, evidence, allowed, 0).take(slice(1))
    strength = cut.strength(index, without, evidence, cut.term_weights(evidence, without))
    if strength < GOOD_MATCH:
        return ranking, strength < 1 or bool(without.rows[0] != ranking.rows[0])
    scores = np.where(ranking.rows == without.rows[0], ranking.scores[0] + 0.01, ranking.scores)
    return ranking._replace(scores=scores).take(np.argsort(-scores, kind="stable")), False


def _allowed(tools: Sequence[Tool], index: Index, options: SearchOptions) -> NDArray[np.bool_]:
    sources, where = options.get("sources"), options.get("where")
    allowed = np.ones(len(tools), bool) if sources is None else _of_sources(index, sources)
    if isinstance(where, Among):
        allowed &= where.rows_of(index)
    elif where is not None:
        rows = np.flatnonzero(allowed)
        allowed[rows] = [bool(where(tools[row])) for row in rows.tolist()]
    if len(index.row_of) < len(tools):
        # A list that comes with a request may hold a tool twice.
        first = {tools[row].digest: row for row in np.flatnonzero(allowed).tolist()[::-1]}
        allowed = np.isin(np.arange(len(tools)), [*first.values()])
    return allowed


def _of_sources(index: Index, sources: Collection[str]) -> NDArray[np.bool_]:
    wanted = np.zeros(len(index.source_codes), bool)
    names = [sources] if isinstance(sources, str) else sources
    wanted[[index.source_codes[name] for name in names if name in index.source_codes]] = True
    return wanted[index.sources]


def _reranked(tools: Sequence[Tool], ranking: Ranking, request: Request, reranker: Reranker) -> Ranking:
    """Blended in lightly: alone, a cross-encoder trained on web search often ranks tools worse."""
    top = ranking.rows[:RERANKED].tolist()
    verdicts = reranker._scores(request.text, [tools[row] for row in top]) if len(top) > 1 else None
    if verdicts is None:
        return ranking
    scores = ranking.scores.copy()
    scores[:RERANKED] += RERANKER * (verdicts - verdicts.min()) / max(float(verdicts.std()), 1e-6)
    return ranking._replace(scores=scores).take(np.argsort(-scores, kind="stable"))
