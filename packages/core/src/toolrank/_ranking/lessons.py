"""A set of examples that grows, with their vectors and words. A change costs little at any size."""

import threading
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from toolrank._encoders.embedder import Embedder, Progress, vector_key
from toolrank._encoders.protocol import Floats
from toolrank._forks import reset_now_and_after_fork
from toolrank._ranking.request import MAX_MEANING_CHARACTERS
from toolrank._ranking.terms import terms
from toolrank._shorten import shorten
from toolrank._storage import Example

DROPPED = 0


@dataclass(frozen=True, eq=False)
class Sheet:
    """The examples as they were when last embedded, by slot."""

    owners: NDArray[np.intp]
    """Each one's tool, as a place in `Lessons.tool_ids`."""
    vectors: Floats
    sums: Floats
    """Of each tool's vectors."""
    placed: WeakKeyDictionary[Any, Any] = field(default_factory=WeakKeyDictionary)
    """What has been worked out from this for each index."""


class Lessons:
    """Slots are only added, so a search reads its `sheet` with no lock. `previous` lends its vectors."""

    def __init__(self, examples: Iterable[Example] = (), previous: "Lessons | None" = None) -> None:
        self.slots: list[Example] = []
        self.tool_ids = [""]
        self.sheet: Sheet | None = None
        self._slot_of: dict[tuple[str, str], int] = {}
        self._owner_of: dict[str, int] = {}
        self._owners = array("q")
        self._changes = self._changes_embedded = 0
        self._room = np.empty((0, 0), np.float32)
        self._slots_with: defaultdict[str, array[int]] = defaultdict(lambda: array("i"))
        self._slots_read = 0
        self._previous: Lessons | None = previous._previous if previous and not previous.sheet else previous
        reset_now_and_after_fork(self)
        for example in examples:
            self.add(example)

    def _reset_threads(self) -> None:
        self._lock = threading.Lock()

    @property
    def count(self) -> int:
        return len(self._slot_of)

    @property
    def embedded(self) -> bool:
        return self._changes == self._changes_embedded

    def examples(self) -> list[Example]:
        with self._lock:
            return [self.slots[slot] for slot in self._slot_of.values()]

    def find(self, tool_id: str, request: str) -> Example | None:
        slot = self._slot_of.get((tool_id, request))
        return None if slot is None else self.slots[slot]

    def add(self, example: Example) -> None:
        with self._lock:
            if self._slot_of.setdefault((example.tool_id, example.request), slot := len(self.slots)) == slot:
                if example.tool_id not in self._owner_of:
                    self._owner_of[example.tool_id] = len(self.tool_ids)
                    self.tool_ids.append(example.tool_id)
                self.slots.append(example)
                self._owners.append(self._owner_of[example.tool_id])
                self._changes += 1

    def drop(self, example: Example) -> None:
        with self._lock:
            self._owners[self._slot_of.pop((example.tool_id, example.request))] = DROPPED
            self._changes += 1

    def embed(self, embedder: Embedder, progress: Progress) -> None:
        with self._lock:
            owners, tools, changes = np.array(self._owners, np.intp), len(self.tool_ids), self._changes
        old, width = self.sheet, len(embedder.unrelated())
        done = len(old.owners) if old else 0
        fresh = self._vectors(self.slots[done : len(owners)], embedder, progress)
        if not old:
            self._room = fresh
        else:
            if len(self._room) < len(owners):
                self._room = _with_room(old.vectors, len(owners))
            self._room[done : len(owners)] = fresh
        sums = np.zeros((tools, width), np.float32)
        if old:
            sums[: len(old.sums)] = old.sums
            for slot in np.flatnonzero(old.owners != owners[:done]):
                sums[old.owners[slot]] -= old.vectors[slot]
        for owner, vector in zip(owners[done:].tolist(), fresh, strict=True):
            sums[owner] += vector
        self.sheet = Sheet(owners, self._room[: len(owners)], sums)
        self._changes_embedded, self._previous = changes, None

    def vectors_by_request(self) -> dict[str, Floats]:
        vectors = self.sheet.vectors if self.sheet else ()
        return {example.request: vector for example, vector in zip(self.slots, vectors, strict=False)}

    def shares_of(self, words: Sequence[str]) -> tuple[NDArray[np.intp], Floats]:
        """Each example's owner, and the share of these words that it has."""
        wanted = set(words)
        with self._lock:
            for slot in range(self._slots_read, len(self.slots)):
                for term in set(terms(self.slots[slot].request)):
                    self._slots_with[term].append(slot)
            self._slots_read = len(self.slots)
            shares = np.zeros(len(self.slots), np.float32)
            for word in wanted & self._slots_with.keys():
                shares[np.array(self._slots_with[word])] += 1 / len(wanted)
            return np.array(self._owners, np.intp), shares

    def _vectors(self, examples: Sequence[Example], embedder: Embedder, progress: Progress) -> Floats:
        lent = self._previous.vectors_by_request() if self._previous else {}
        texts = [shorten(example.request, MAX_MEANING_CHARACTERS) for example in examples]
        keys = [vector_key(text, query=True) for text in texts]
        known = {
            key: lent[one.request] for key, one in zip(keys, examples, strict=True) if one.request in lent
        }
        return embedder.matrix(keys, texts.__getitem__, progress, known=known, query=True)


def _with_room(vectors: Floats, rows: int) -> Floats:
    room = np.empty((rows + rows // 2, vectors.shape[1]), np.float32)
    room[: len(vectors)] = vectors
    return room
