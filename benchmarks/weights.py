"""Fitting the score's weights, and what each term is worth on sets that had no say in the fit."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import mean
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import save
from benchmarks.ranking import DEVELOPMENT, EVERYDAY, RememberingEncoder, datasets, sample
from toolrank import Retriever
from toolrank._evaluation.datasets import Dataset
from toolrank._ranking import fusion

SAMPLE = 500
TERMS = list(fusion.WEIGHTS)
SHIPPED = np.array([*fusion.WEIGHTS.values()])
DISCOUNTS = 1 / np.log2(np.arange(2, 12))
RIDGE = 1e-3
STEPS = 6

Array = NDArray[np.float64]


class Shortlists(NamedTuple):
    """By query and by place in its shortlist."""

    terms: Array
    right: NDArray[np.bool_]
    wanted: NDArray[np.int_]
    """How many right tools each query has, on the shortlist or not."""


def shortlists(data: Dataset, retriever: Retriever) -> Shortlists:
    """Each term's values, noted as the retriever ranks."""
    noted: dict[str, Array] = {}
    total, closer_look, queries = fusion.total, fusion._closer_look, sample(data, SAMPLE)
    terms, right = [], []

    def note(values: Mapping[str, Array]) -> Array:
        noted.update(values)
        return total(values)

    def note_rows(index, evidence, rows):  # type: ignore[no-untyped-def]
        noted["ids"] = np.array([index.tools[row].id for row in rows])
        noted.update({name: noted[name][rows] for name in TERMS if name in noted})
        return closer_look(index, evidence, rows)

    # With every tool a contender, the first terms are by row.
    with patch.multiple(fusion, total=note, _closer_look=note_rows, LARGE_CATALOGUE=10**9):
        for query in queries:
            noted.clear()
            retriever.search(query.text, 10)
            terms.append([noted.get(name, np.zeros(fusion.SHORTLIST)) for name in TERMS])
            right.append(np.isin(noted["ids"], [*query.relevant]))
    wanted = np.array([len(query.relevant) for query in queries])
    return Shortlists(np.array(terms, float).transpose(0, 2, 1), np.array(right), wanted)


def fit(sets: Iterable[Shortlists], used: Sequence[bool]) -> Array:
    """Newton's method on a softmax of each right tool against the wrong ones. Every set counts the same."""
    parts = []
    for terms, right, wanted in sets:
        queries, places = np.nonzero(right)
        gaps = (terms[queries] - terms[queries, places][:, None]) * used
        parts.append((gaps, ~right[queries], 1 / wanted[queries] / len(wanted)))
    gaps, wrong, shares = map(np.concatenate, zip(*parts, strict=True))
    weights, flat = SHIPPED * used, gaps.reshape(-1, len(TERMS))
    for _ in range(STEPS):
        odds = np.exp(gaps @ weights) * wrong
        chances = odds / (1 + odds.sum(axis=1, keepdims=True))
        expected = np.einsum("qs,qst->qt", chances, gaps)
        gradient = shares @ expected + RIDGE * weights
        curvature = (flat.T * (chances * shares[:, None]).ravel()) @ flat - (expected.T * shares) @ expected
        step = np.linalg.solve(curvature + RIDGE * np.eye(len(TERMS)), gradient)
        weights = weights - step / (1 + np.sqrt(abs(gradient @ step)))
    return weights


def ndcg(lists: Shortlists, weights: Array) -> float:
    look_up = TERMS.index("look-up")
    gains = lists.terms[..., look_up] * weights[look_up]
    scores = lists.terms @ weights - gains
    scores = np.maximum(
        scores, np.minimum(scores + gains, scores.max(axis=1, keepdims=True) - fusion.JUST_BEHIND)
    )
    top = np.take_along_axis(lists.right, np.argsort(-scores)[:, :10], axis=1)
    return 100 * float(np.mean(top @ DISCOUNTS / DISCOUNTS.cumsum()[lists.wanted.clip(max=10) - 1]))


def left_out(sets: Mapping[str, Shortlists], used: Sequence[bool]) -> float:
    def others(name: str) -> list[Shortlists]:
        return [lists for other, lists in sets.items() if other != name]

    return mean(ndcg(lists, fit(others(name), used)) for name, lists in sets.items())


def main() -> None:
    sets = {
        data.name: shortlists(data, Retriever(data.tools, encoder=RememberingEncoder()))
        for data in datasets([*DEVELOPMENT, EVERYDAY])
    }
    everything = [True] * len(TERMS)
    fitted, fair = fit(sets.values(), everything), left_out(sets, everything)
    terms = {
        name: {
            "shipped": float(shipped),
            "fitted": float(weight),
            "nDCG@10 lost without it": f"{fair - left_out(sets, [other != name for other in TERMS]):.2f}",
        }
        for name, shipped, weight in zip(TERMS, SHIPPED, fitted, strict=True)
    }
    fits = {"as shipped": mean(ndcg(lists, SHIPPED) for lists in sets.values()), "each set left out": fair}
    print(*terms.items(), fits, sep="\n")
    save("weights", {"terms": terms, "fits": fits})


if __name__ == "__main__":
    main()
