"""What the ranking benchmarks share: the sets, and an encoder that reads each request only once."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import mean

from benchmarks.common import DATA
from toolrank import OnnxEncoder, Retriever
from toolrank._encoders.onnx import Tokens
from toolrank._evaluation.datasets import Dataset, load_dataset
from toolrank._evaluation.labels import Query
from toolrank._evaluation.metrics import ndcg

DEVELOPMENT = ("bfcl", "bfcl_live", "metatool", "metatool_multi", "restbench", "sealtools", "stabletoolbench")
EVERYDAY = "everyday"
# Reported, and never used to choose a weight or a feature.
HELD_OUT = "livemcpbench"

Rank = Callable[[str], Sequence[str]]


class RememberingEncoder(OnnxEncoder):
    """The default encoder, for runs that rank the same requests many times. Not for timing."""

    def __init__(self, model: str | None = None) -> None:
        super().__init__(model)
        self._seen: dict[str, Tokens] = {}

    def _tokens(self, text: str, *, query: bool) -> Tokens:
        if not query:
            return super()._tokens(text, query=query)
        return self._seen.get(text) or self._seen.setdefault(text, super()._tokens(text, query=query))


def dataset(name: str) -> Dataset:
    return load_dataset(DATA / "benchmarks" / name)


def datasets(names: Iterable[str] = DEVELOPMENT) -> Iterator[Dataset]:
    return map(dataset, names)


def sample(data: Dataset, count: int) -> list[Query]:
    """The same queries in every run."""
    return random.Random(0).sample(data.queries, min(count, len(data.queries)))


def top_ten(retriever: Retriever) -> Rank:
    retriever.prepare()
    return lambda text: [hit.tool.id for hit in retriever.search(text, 10)]


def ndcg_each(rank: Rank, queries: Iterable[Query]) -> list[float]:
    return [100 * ndcg(rank(query.text), query.relevant, 10) for query in queries]


def mean_ndcg(rank: Rank, queries: Iterable[Query]) -> float:
    return mean(ndcg_each(rank, queries))
