"""A set of examples, and the bonus that it gives each tool for a request."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from toolrank._encoders.embedder import Embedder, Progress, vector_key
from toolrank._encoders.protocol import Floats
from toolrank._ranking.keywords import KeywordIndex, hashes_of
from toolrank._ranking.request import MAX_MEANING_CHARACTERS
from toolrank._ranking.terms import terms
from toolrank._shorten import shorten
from toolrank._storage import Example

if TYPE_CHECKING:
    from toolrank._ranking.index import Index

WEIGHT = 27.0
# With this many examples a tool's bonus has half its full weight, so that one wrong label does little.
HALF_TRUST = 4.4
NEAREST = 0.33
# Examples earn only what the description does not already say, or taught tools crowd out untaught ones.
ALREADY_FOUND = 0.55
ALREADY_DESCRIBED = 0.35
OFFSET = 0.06
MOST_TAKEN_OFF = 0.3
# A request that all but repeats an example gets its tool, whatever the descriptions say.
REPEAT = 10.0
REPEAT_SHARPNESS = 16
BY_KEYWORDS = 5.0


class Bonus(NamedTuple):
    """What to add to these rows of an index."""

    rows: NDArray[np.intp]
    amounts: Floats
    by_likeness: Floats
    """The part of each amount that rests only on the request being like the examples."""


class _Placed(NamedTuple):
    """The examples of tools that an index holds, grouped by tool."""

    examples: NDArray[np.intp]
    starts: NDArray[np.intp]
    rows: NDArray[np.intp]
    trust: Floats
    sum_lengths: Floats
    described: Floats


class Lessons:
    """Immutable, but that vectors arrive when `embed` has run. `previous` lends the vectors it has."""

    def __init__(self, examples: Iterable[Example], previous: "Lessons | None" = None) -> None:
        self.examples = list(examples)
        self._vectors: Floats | None = None
        self._previous: Lessons | None = (
            previous if previous is None or previous._vectors is not None else previous._previous
        )
        self._placed: WeakKeyDictionary[Index, _Placed] = WeakKeyDictionary()

    @property
    def embedded(self) -> bool:
        return self._vectors is not None or not self.examples

    def embed(self, embedder: Embedder, progress: Progress) -> None:
        previous = self._previous
        lent = {} if previous is None else previous._row_of
        rows = np.array([lent.get(example.request, -1) for example in self.examples])
        texts = [
            shorten(self.examples[new].request, MAX_MEANING_CHARACTERS) for new in np.flatnonzero(rows < 0)
        ]
        keys = [vector_key(text, query=True) for text in texts]
        vectors = embedder.matrix(keys, texts.__getitem__, progress, known={}, query=True)
        if previous is not None and previous._vectors is not None:
            fresh, vectors = vectors, previous._vectors[rows]
            vectors[rows < 0] = fresh
        self._vectors, self._previous = vectors, None

    def vector_of(self, request: str) -> Floats:
        assert self._vectors is not None
        vector: Floats = self._vectors[self._row_of[request]]
        return vector

    def bonus_by_meaning(self, index: "Index", request: Floats, words: list[str]) -> Bonus:
        assert self._vectors is not None
        placed = self._placed.get(index) or self._placed.setdefault(index, self._place(index))
        if not len(placed.rows):
            return Bonus(placed.rows, placed.trust, placed.trust)
        cosines = np.vecdot(self._vectors, request)[placed.examples]
        # An added "please" moves a short request's vector far, and leaves it the same request.
        if words and words == terms(self.examples[placed.examples[cosines.argmax()]].request):
            cosines[cosines == cosines.max()] = 1
        nearest = index.spread(np.maximum.reduceat(cosines, placed.starts))
        typical = index.spread(np.divide(np.add.reduceat(cosines, placed.starts), placed.sum_lengths))
        found = index.spread(index.cosines(request[None], placed.rows)[0])
        news = NEAREST * nearest + (1 - NEAREST) * typical - ALREADY_FOUND * found + OFFSET
        news = np.maximum(news - ALREADY_DESCRIBED * placed.described, -MOST_TAKEN_OFF)
        gain = WEIGHT * placed.trust * news
        return Bonus(placed.rows, gain + REPEAT * nearest.clip(0) ** REPEAT_SHARPNESS, gain.clip(0))

    def bonus_by_keywords(self, index: "Index", words: Sequence[str]) -> Bonus:
        """The same without vectors, from the share of the request's words that an example has."""
        postings = self._keywords.postings(words).values()
        shares = np.zeros(len(self.examples), np.float32)
        for posting in postings:
            shares[posting.rows] += 1 / len(postings)
        examples, starts, rows = _group(self.examples, index.row_of)
        amounts = BY_KEYWORDS * np.maximum.reduceat(shares[examples], starts) ** 2
        return Bonus(rows, amounts, np.zeros_like(amounts))

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {example.request: row for row, example in enumerate(self.examples)}

    @cached_property
    def _keywords(self) -> KeywordIndex:
        return KeywordIndex([hashes_of(terms(example.request)) for example in self.examples])

    def _place(self, index: "Index") -> _Placed:
        assert self._vectors is not None
        assert index.vectors is not None
        examples, starts, rows = _group(self.examples, index.row_of)
        counts = np.diff(starts, append=len(examples)).astype(np.float32)
        groups = np.split(examples, starts)[1:]
        sums = np.array([self._vectors[group].sum(axis=0) for group in groups], np.float32).reshape(
            len(rows), self._vectors.shape[1]
        )
        lengths = np.sqrt(np.vecdot(sums, sums)).clip(1e-6)
        described = index.spread(np.vecdot(sums, index.vectors[rows]) / lengths)
        return _Placed(examples, starts, rows, counts / (counts + HALF_TRUST), lengths, described)


def _group(
    examples: Sequence[Example], row_of: Mapping[str, int]
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
    """Examples ordered by their tool's row, where each tool's run starts, and its row."""
    ids = (example.tool_id for example in examples)
    # A tool that comes with a model request has no source, so its id is only its name.
    owners = np.array([row_of.get(id, row_of.get(id.partition("/")[2], -1)) for id in ids], np.intp)
    order = np.argsort(owners, kind="stable")[np.count_nonzero(owners < 0) :]
    rows, starts = np.unique(owners[order], return_index=True)
    return order, starts, rows
