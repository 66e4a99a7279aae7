"""Training a head on what instant learning still gets wrong, and judging it on examples held out."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolrank._encoders.embedder import Embedder, Meaning, Progress
from toolrank._encoders.protocol import Floats
from toolrank._evaluation.metrics import ndcg
from toolrank._ranking.fusion import SHORTLIST, Ranking, rank
from toolrank._ranking.index import Index
from toolrank._ranking.lessons import Lessons
from toolrank._ranking.request import Request, read_request
from toolrank._ranking.search import gather
from toolrank._storage import Example

FEWEST_REQUESTS = 50
MOST_REQUESTS = 10_000
MOST_HELD_OUT = 1_000
FOLDS = 5
EPOCHS = 12
BATCH_SIZE = 64
STEP = 0.01


@dataclass(frozen=True)
class Trial:
    """Mean nDCG@10 on the requests held out: untaught, taught at once, and taught with the head."""

    trained_on: int
    held_out: int
    before: float
    instant: float
    with_head: float
    change: Floats = field(repr=False)

    @property
    def head_wins(self) -> bool:
        return self.with_head > self.instant


class _Case(NamedTuple):
    """Requests, each with its shortlist as ranked without a head."""

    requests: Floats
    rows: NDArray[np.intp]
    scores: Floats
    targets: Floats


def run_trial(
    index: Index, embedder: Embedder, examples: Sequence[Example], progress: Progress
) -> Trial | None:
    """None when there are too few requests to hold any out."""
    wanted: dict[str, dict[str, int]] = {}
    for example in examples:
        if example.tool_id in index.row_of:
            wanted.setdefault(example.request, {})[example.tool_id] = 1
    if len(wanted) < FEWEST_REQUESTS:
        return None
    # Split by request, so that a request with two tools is never on both sides.
    texts = random.Random(0).sample(sorted(wanted), min(len(wanted), MOST_REQUESTS))
    cut = min(len(texts) // 5, MOST_HELD_OUT)
    held_out, training = texts[:cut], texts[cut:]

    def lessons(requests: Sequence[str], previous: Lessons | None) -> Lessons:
        taught = Lessons((Example(text, id) for text in requests for id in wanted[text]), previous)
        taught.embed(embedder, lambda done, total: progress(done, total + len(texts)))
        return taught

    everything = lessons(training, None)
    vectors = everything.vectors_by_request()
    cases: list[_Case] = []
    for fold in range(FOLDS):
        # Each request is ranked by the others' lessons, as a new request will be.
        others = lessons([text for number, text in enumerate(training) if number % FOLDS != fold], everything)
        for text in training[fold::FOLDS]:
            cases.append(_case(index, others, text, vectors[text], wanted[text]))
            progress(len(cases), len(texts))
    assert index.vectors is not None
    change = _fit(_Case(*map(np.array, zip(*cases, strict=True))), index.vectors)
    scores = []
    for text in held_out:
        scores.append(list(_judge(index, embedder, text, wanted[text], everything, change)))
        progress(len(cases) + len(scores), len(texts))
    before, instant, with_head = np.mean(scores, axis=0).tolist()
    return Trial(len(training), len(held_out), before, instant, with_head, change)


def _rank(
    index: Index, request: Request, meaning: Meaning, lessons: list[Lessons], head: Floats | None
) -> Ranking:
    evidence = gather(index, request, meaning, [index.examples, *lessons], head)
    return rank(index, evidence, np.ones(len(index.tools), bool), SHORTLIST)


def _case(index: Index, lessons: Lessons, text: str, vector: Floats, wanted: Mapping[str, int]) -> _Case:
    ranking = _rank(
        index,
        read_request(text, index.outlines.in_names)._replace(clauses=[]),
        Meaning(vector[None]),
        [lessons],
        None,
    )
    targets = np.isin(ranking.rows, [index.row_of[id] for id in wanted]) / len(wanted)
    return _Case(vector, ranking.rows, ranking.scores, targets.astype(np.float32))


def _judge(
    index: Index, embedder: Embedder, text: str, wanted: Mapping[str, int], lessons: Lessons, change: Floats
) -> Iterator[float]:
    request = read_request(text, index.outlines.in_names)
    meaning = embedder.meaning(request.text, request.spans, None)
    for taught, head in (([], None), ([lessons], None), ([lessons], change)):
        rows = _rank(index, request, meaning, taught, head).rows[:10]
        yield ndcg([index.tools[row].id for row in rows], wanted, 10)


def _fit(cases: _Case, tools: Floats) -> Floats:
    """Adam on the shortlists' cross-entropy, from no change. A tenth of the cases say when to stop."""
    order = np.random.default_rng(0)
    validation, training = np.split(order.permutation(len(cases.rows)), [len(cases.rows) // 10])
    change = np.zeros((tools.shape[1], tools.shape[1]), np.float32)
    momentum, variance = np.zeros_like(change), np.zeros_like(change)

    def loss_and_gradient(batch: NDArray[np.intp]) -> tuple[float, Floats]:
        requests, rows, scores, targets = _Case._make(part[batch] for part in cases)
        logits = scores + np.vecdot(tools[rows], (requests @ change.T)[:, None])
        logits -= np.logaddexp.reduce(logits, axis=1, keepdims=True)
        errors = np.exp(logits) * targets.sum(axis=1, keepdims=True) - targets
        gradient: Floats = np.einsum("bs,bsd->db", errors, tools[rows]) @ requests
        return -float((targets * logits).sum()), gradient

    best, lowest, steps = change, loss_and_gradient(validation)[0], 0
    for _ in range(EPOCHS):
        for batch in np.array_split(order.permutation(training), len(training) // BATCH_SIZE + 1):
            gradient, steps = loss_and_gradient(batch)[1], steps + 1
            momentum += 0.1 * (gradient - momentum)
            variance += 0.001 * (gradient**2 - variance)
            change = change - STEP * momentum / (np.sqrt(variance / (1 - 0.999**steps)) + 1e-8)
        if (loss := loss_and_gradient(validation)[0]) < lowest:
            best, lowest = change, loss
    return best
