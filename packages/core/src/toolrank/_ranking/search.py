"""One search of one index, once the request is encoded."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from toolrank._encoders.embedder import Meaning
from toolrank._encoders.protocol import Floats
from toolrank._hits import Hits
from toolrank._ranking import cut
from toolrank._ranking.fusion import NAMED, Evidence, Ranking, rank
from toolrank._ranking.index import Index
from toolrank._ranking.lessons import Lessons
from toolrank._ranking.request import Request
from toolrank._ranking.reranker import Reranker
from toolrank._searcher import SearchOptions
from toolrank._tool import Tool

RERANKED = 15
RERANKER = 0.6


def gather(
    index: Index,
    request: Request,
    meaning: Meaning | None,
    lessons: Sequence[Lessons],
    head: Floats | None,
    *,
    keywords: bool = True,
) -> Evidence:
    # Where several sets of examples teach one tool, the most favourable counts.
    bonus, by_likeness = np.zeros((2, len(index.tools)), np.float32)
    for taught in (taught for taught in lessons if taught.examples):
        if meaning and taught.embedded:
            rows, amounts, alike = taught.bonus_by_meaning(index, meaning.vectors[0], request.terms)
        else:
            rows, amounts, alike = taught.bonus_by_keywords(index, request.terms)
        better = (bonus[rows] == 0) | (amounts > bonus[rows])
        bonus[rows[better]], by_likeness[rows[better]] = amounts[better], alike[better]
    postings = index.keywords.postings(request.terms) if keywords else {}
    return Evidence(request, postings, meaning, bonus, by_likeness, head)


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
        evidence.bonus[row] += NAMED * sureness
    ranking = rank(index, evidence, allowed, k or 0)
    if reranker:
        ranking = _reranked(tools, ranking, evidence.request, reranker)
    kept = cut.keep(index, ranking, named, k, options.get("max_tokens"))
    matches = cut.term_weights(evidence, kept)
    return Hits(
        tuple(cut.explain(tools, kept, evidence.request, matches, named)),
        weak=cut.is_weak(index, kept, evidence, matches),
        tokens_saved=int(index.tokens @ allowed - index.tokens[kept.rows].sum()),
    )


def _allowed(tools: Sequence[Tool], index: Index, options: SearchOptions) -> NDArray[np.bool_]:
    sources, where = options.get("sources"), options.get("where")
    allowed = np.ones(len(tools), bool) if sources is None else _of_sources(index, sources)
    if where is not None:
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
