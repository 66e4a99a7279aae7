"""An approximate scan that narrows a very large catalogue to the tools worth scoring exactly."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray

from toolrank._encoders.protocol import Floats, unit
from toolrank._forks import forks_wait

# Below this, an exact scan costs less than the encoder call before it.
LARGE_CATALOGUE = 20_000
# A scan's cost is in its number of queries, and hardly in how many rows it returns.
MOST_SCANS = 4


class Neighbours:
    """FAISS's RaBitQ scan: a bit per dimension, and no graph to build, so opening stays linear."""

    @forks_wait()
    def __init__(self, vectors: Floats) -> None:
        import faiss

        self._codes = faiss.index_factory(vectors.shape[1], "RaBitQfs", faiss.METRIC_INNER_PRODUCT)
        with _one_thread():
            self._codes.train(vectors)
            self._codes.add(vectors)

    @classmethod
    def if_worthwhile(cls, vectors: Floats) -> "Neighbours | None":
        """Without the `faiss` extra, every catalogue is scanned exactly."""
        return cls(vectors) if len(vectors) >= LARGE_CATALOGUE and find_spec("faiss") else None

    def nearest(self, queries: Floats, count: int) -> NDArray[np.intp]:
        """About `count` rows for a request and for each of its steps. Many steps share a scan."""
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
