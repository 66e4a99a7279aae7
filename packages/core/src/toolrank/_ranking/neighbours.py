"""Approximate scans that narrow a large catalogue to the tools worth scoring exactly."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from toolrank._encoders.protocol import Floats, unit
from toolrank._forks import forks_wait

# Below this, an exact scan costs little more than an approximate one.
LARGE_CATALOGUE = 2_000
VERY_LARGE_CATALOGUE = 20_000
# Signs are rough. With this share of the rows, they keep nearly all of the true best ten.
ONE_ROW_IN = 32
# A scan's cost is in its number of queries, and hardly in how many rows it returns.
MOST_SCANS = 4


class Neighbours(Protocol):
    def nearest(self, queries: Floats, count: int) -> NDArray[np.intp]:
        """About `count` rows for a request and for each of its steps."""


def neighbours_of(vectors: Floats) -> Neighbours | None:
    if len(vectors) >= VERY_LARGE_CATALOGUE and find_spec("faiss"):
        return _Faiss(vectors)
    return _Signs(vectors) if len(vectors) >= LARGE_CATALOGUE else None


class _Signs:
    """A bit per dimension: which side of the catalogue's mean a vector is on."""

    def __init__(self, vectors: Floats) -> None:
        self._centre = vectors.mean(axis=0)
        self._codes = np.ascontiguousarray(self._bits(vectors).T)

    def nearest(self, queries: Floats, count: int) -> NDArray[np.intp]:
        rows = self._codes.shape[1]
        count = min(max(count, rows // ONE_ROW_IN), rows - 1)
        differing = (np.bitwise_count(self._codes ^ bits[:, None]) for bits in self._bits(queries))
        distances = np.array([counts.sum(axis=0, dtype=np.int32) for counts in differing])
        return np.flatnonzero((distances <= np.partition(distances, count)[:, count, None]).any(axis=0))

    def _bits(self, vectors: Floats) -> NDArray[np.uint64]:
        packed = np.zeros((len(vectors), -(-vectors.shape[1] // 64) * 8), np.uint8)
        packed[:, : -(-vectors.shape[1] // 8)] = np.packbits(vectors > self._centre, axis=1)
        return packed.view(np.uint64)


class _Faiss:
    """FAISS's RaBitQ scan: a bit per dimension, and no graph to build, so opening stays linear."""

    @forks_wait()
    def __init__(self, vectors: Floats) -> None:
        import faiss

        self._codes = faiss.index_factory(vectors.shape[1], "RaBitQfs", faiss.METRIC_INNER_PRODUCT)
        with _one_thread():
            self._codes.train(vectors)
            self._codes.add(vectors)

    def nearest(self, queries: Floats, count: int) -> NDArray[np.intp]:
        """Many steps share a scan."""
        if len(queries) > MOST_SCANS:
            count = count * len(queries) // MOST_SCANS
            groups = np.array_split(queries[1:], MOST_SCANS - 1)
            queries = unit(np.array([queries[0], *(steps.sum(axis=0) for steps in groups)]))
        with _one_thread():
            rows: NDArray[np.intp] = self._codes.search(queries, count)[1]
        return rows[rows >= 0]


@contextmanager
def _one_thread() -> Iterator[None]:
    """OpenMP's threads stall on busy cores, and hang in a forked worker. The setting is per thread."""
    import faiss

    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)
