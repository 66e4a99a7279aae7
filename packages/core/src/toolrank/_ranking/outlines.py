"""The few words that say what a tool is about: those of its name, and the things whose ids it needs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from toolrank._encoders.protocol import Floats
from toolrank._ranking.keywords import Hashes, KeywordIndex, hashes_of
from toolrank._ranking.terms import terms
from toolrank._ranking.text import MAX_FIELD_CHARACTERS, split_identifier
from toolrank._tool import Tool

NAME_TERMS = 8
NEEDED_TERMS = 4
OUTLINE_BYTES = 4 * (NAME_TERMS + NEEDED_TERMS)
_MOST_PARAMETERS = 20
_FINDS = hashes_of(terms("search find lookup"))


def outline_of(tool: Tool) -> bytes:
    required = tool.input_schema.get("required")
    parameters = map(_words, required[:_MOST_PARAMETERS] if isinstance(required, (list, tuple)) else ())
    needed = [word for words in parameters if "id" in words for word in words if word != "id"]
    return _padded(_words(tool.name), NAME_TERMS) + _padded(needed, NEEDED_TERMS)


def _words(identifier: object) -> list[str]:
    return terms(split_identifier(str(identifier)[:MAX_FIELD_CHARACTERS]))


def _padded(words: list[str], width: int) -> bytes:
    return hashes_of([*dict.fromkeys(words)][-width:]).tobytes().ljust(4 * width, b"\0")


class Outlines:
    def __init__(self, outlines: Sequence[bytes], keywords: KeywordIndex) -> None:
        table = np.frombuffer(b"".join(outlines), np.uint32).reshape(-1, NAME_TERMS + NEEDED_TERMS)
        self._names, self._needs = table[:, :NAME_TERMS], table[:, NAME_TERMS:]
        self._words, places = np.unique(self._names, return_inverse=True)
        rarities = (keywords.rarities(self._words) * (self._words > 0)).astype(np.float32)
        rarities = rarities[places.reshape(self._names.shape)]
        self._shares = rarities / rarities.sum(axis=1, keepdims=True).clip(1e-6)
        self._finds: NDArray[np.bool_] = np.asarray(np.isin(self._names, _FINDS).any(axis=1))

    def in_names(self, words: list[str]) -> bool:
        """Whether each of these words is in some tool's name."""
        hashes = hashes_of(words)
        return bool((self._words.searchsorted(hashes, "right") > self._words.searchsorted(hashes)).all())

    def name_coverage(self, words: Hashes, rows: NDArray[np.intp]) -> Floats:
        """The share of each name that the request has. A sub-resource's name has words that it lacks."""
        coverage: Floats = np.vecdot((self._names[rows][..., None] == words).any(axis=2), self._shares[rows])
        return coverage

    def demand(self, rows: NDArray[np.intp], sources: NDArray[np.int32], chances: Floats) -> Floats:
        """For `search_customers`, the summed chances of its source's tools that require a `customer_id`."""
        demand = np.zeros(len(rows), np.float32)
        if len(finders := np.flatnonzero(self._finds[rows])):
            users, slots = np.nonzero(needs := self._needs[rows])
            serves = (self._names[rows[finders]][..., None] == needs[users, slots]).any(axis=1)
            serves &= (sources[finders, None] == sources[users]) & (finders[:, None] != users)
            demand[finders] = np.vecdot(serves, chances[users]).clip(max=1)
        return demand
