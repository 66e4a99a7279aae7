"""Joining keywords and meaning into one score. docs/ranking.md explains each term and its weight."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from toolrank._encoders.embedder import Meaning
from toolrank._encoders.protocol import Floats, unit
from toolrank._ranking.bonus import Bonus
from toolrank._ranking.index import Index
from toolrank._ranking.keywords import Postings, hashes_of
from toolrank._ranking.neighbours import LARGE_CATALOGUE
from toolrank._ranking.request import Request

Rows: TypeAlias = NDArray[np.intp]

# `benchmarks.weights` fits these.
WEIGHTS = {
    "meaning": 2.5,
    "keywords": 3.2,
    "clause": 7.8,
    "claim": 1.6,
    "pairs": 1.1,
    "name": 1.1,
    "look-up": 9.0,
}
# More than any other evidence can add up to, so that named tools come first.
NAMED = 100.0

KEYWORDS_IN_CLAUSE = 0.3
# Taking most of a clause's best score off lets a faintly worded step compete with a strongly worded one.
CLAUSE_LEVELLING = 0.7
# Keeps a request whose best keyword match is poor from having that match scaled up to a perfect one.
BM25_DAMPING = 6.0
SHARPNESS = 20
TWIN_DISTANCE = 0.5
LEAST_SHARE = 0.05
JUST_BEHIND = 0.1
SHORTLIST = 50
CONTENDERS_PER_HIT = 10


class Ranking(NamedTuple):
    """The best rows, best first. The other arrays run alongside."""

    rows: Rows
    scores: Floats
    cosines: Floats | None
    """The whole request's cosine, then each clause's, by row."""
    clauses: Rows
    """Which clause each row fits best."""

    def take(self, positions: Rows | slice) -> "Ranking":
        cosines = None if self.cosines is None else self.cosines[:, positions]
        return Ranking(self.rows[positions], self.scores[positions], cosines, self.clauses[positions])


class Evidence(NamedTuple):
    """What is known of one request. Postings are empty, or meaning is None, when that side is off."""

    request: Request
    postings: dict[str, Postings]
    meaning: Meaning | None
    bonus: Bonus
    """What names and learnt examples add."""
    head: Floats | None = None


def rank(index: Index, evidence: Evidence, allowed: NDArray[np.bool_], depth: int) -> Ranking:
    """Score the allowed tools cheaply, then look closer at the best."""
    request, postings, meaning, (bonus, by_likeness, _), head = evidence
    depth = max(int(depth), SHORTLIST)
    bm25 = index.keywords.scores(postings, request.parts)
    rows = _contenders(index, evidence, bm25, allowed, depth)
    if not len(rows):
        return Ranking(rows, np.zeros(0, np.float32), None, rows)
    cosines = index.cosines(meaning.vectors, rows) if meaning else None
    bm25 = bm25.take(rows, axis=1)
    keywords = bm25 / (bm25.max(axis=1, keepdims=True) + BM25_DAMPING)
    similarity = np.zeros_like(keywords) if cosines is None else index.spread(cosines)

    by_clause = (similarity + KEYWORDS_IN_CLAUSE * keywords)[bool(request.clauses) :]
    by_clause -= CLAUSE_LEVELLING * by_clause.max(axis=1, keepdims=True)
    scores = total({"meaning": similarity[0], "keywords": keywords[0], "clause": by_clause.max(axis=0)})
    if meaning and len(taught := np.flatnonzero(by_likeness[rows])):
        share = _share_against(index, rows[taught], rows[scores.argmax()])
        scores[taught] -= (1 - share) * by_likeness[rows[taught]]
    scores += bonus[rows]
    if meaning and head is not None:
        scores += index.cosines(np.vecdot(head, meaning.vectors[0])[None], rows)[0]

    best = _best(scores, depth)
    best = best[np.lexsort((index.tie_order[rows[best]], -scores[best]))][:depth]
    closer = best[:SHORTLIST]
    # These only ever add, so the shortlist stays above the rest, and no `k` changes the order.
    scores[closer] += total(_closer_look(index, evidence, rows[closer]))
    scores[closer] = _with_look_ups(index, rows[closer], scores[closer])
    best = best[np.lexsort((index.tie_order[rows[best]], -scores[best]))]
    picked = None if cosines is None else cosines[:, best]
    return Ranking(rows[best], scores[best], picked, by_clause[:, best].argmax(axis=0))


def total(terms: dict[str, Floats]) -> Floats:
    return np.asarray(sum(WEIGHTS[name] * values for name, values in terms.items()), np.float32)


def _closer_look(index: Index, evidence: Evidence, rows: Rows) -> dict[str, Floats]:
    terms = {}
    if evidence.postings:
        words = hashes_of(evidence.request.terms)
        terms["pairs"] = np.log1p(index.keywords.shared_pairs(words, rows.tolist()), dtype=np.float32)
        terms["name"] = index.outlines.name_coverage(words, rows)
    if evidence.meaning and evidence.meaning.tokens is not None:
        terms["claim"] = _claims(index, evidence.meaning.tokens, rows)
    return terms


def _with_look_ups(index: Index, rows: Rows, scores: Floats) -> Floats:
    """A tool that finds an id which the likely tools need moves up, but never past the best."""
    best = scores.max()
    odds = np.exp((scores - best) / 2)
    gains = total({"look-up": index.outlines.demand(rows, index.sources[rows], odds / odds.sum())})
    lifted: Floats = np.maximum(scores, np.minimum(scores + gains, best - JUST_BEHIND))
    return lifted


def _contenders(
    index: Index, evidence: Evidence, bm25: Floats, allowed: NDArray[np.bool_], depth: int
) -> Rows:
    """Every allowed tool, unless there are so many that only the likely ones can be scored."""
    if not evidence.meaning:
        return np.flatnonzero(allowed & ((bm25[0] > 0) | (evidence.bonus.amounts > 0)))
    count = int(np.count_nonzero(allowed))
    if index.neighbours is None or count < max(LARGE_CATALOGUE // 2, depth * CONTENDERS_PER_HIT):
        return np.flatnonzero(allowed)
    # The parts of a request share the places, or a long one would cost the square of its length.
    wanted = depth * max(CONTENDERS_PER_HIT // len(bm25), 2)
    likely = evidence.bonus.amounts > 0
    likely[index.neighbours.nearest(evidence.meaning.vectors, wanted * len(allowed) // count)] = True
    for scores in bm25 * allowed:
        matching = np.flatnonzero(scores > scores.max() / 4)
        likely[matching[_best(scores[matching], wanted)]] = True
    return np.flatnonzero(likely & allowed)


def _share_against(index: Index, taught: Rows, leader: np.intp) -> Floats:
    """How much examples count against the tool that leads without them.

    An example of one tool is nearly as good an example of its near twin, so it should seldom unseat that.
    """
    assert index.vectors is not None
    distance = 1 - index.spread(index.cosines(index.vectors[leader][None], taught)[0])
    return np.where(taught == leader, 1, (distance / TWIN_DISTANCE).clip(LEAST_SHARE, 1)).astype(np.float32)


def _best(scores: Floats, count: int) -> Rows:
    """Where the `count` highest scores are, and any that tie with the last of them."""
    return np.flatnonzero(
        scores >= (np.partition(scores, -count)[-count] if count < len(scores) else -np.inf)
    )


def _claims(index: Index, tokens: Floats, rows: Rows) -> Floats:
    """Each tool's largest share of any one token: near 1 when no other tool accounts for that word."""
    assert index.vectors is not None
    affinity = np.exp(SHARPNESS * (index.spread(np.vecdot(index.vectors[rows, None], unit(tokens))) - 1))
    claims: Floats = (affinity / affinity.sum(axis=0).clip(1e-30)).max(axis=1)
    return claims
