"""BM25, and a count of the word pairs that a tool shares with a request."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from toolrank._encoders.protocol import Floats
from toolrank._ranking.terms import phrases_ending, terms
from toolrank._ranking.text import MAX_FIELD_CHARACTERS, keyword_text
from toolrank._tool import Tool

K1 = 1.2
B = 0.6
NAME_WEIGHT = 2
_LOW_BITS = 0xFFF

# Terms in order, held as hashes, so that there is no vocabulary to grow.
Hashes: TypeAlias = NDArray[np.uint32]


class Postings(NamedTuple):
    """What a term adds to each tool that has it."""

    rows: NDArray[np.int32]
    weights: Floats
    rarity: float


def hashes_of(words: Iterable[str]) -> Hashes:
    return np.fromiter(map(zlib.crc32, map(str.encode, words)), np.uint32)


def tool_terms(tool: Tool) -> Hashes:
    name = tool.name[:MAX_FIELD_CHARACTERS]
    return hashes_of(terms(name) * NAME_WEIGHT + terms(keyword_text(tool)) + phrases_ending(name))


class KeywordIndex:
    def __init__(self, documents: Sequence[Hashes]) -> None:
        self._documents = documents
        lengths = np.fromiter(map(len, documents), np.int32)
        hashes = np.concatenate([np.empty(0, np.uint32), *documents])
        rows = np.repeat(np.arange(len(documents), dtype=np.uint32), lengths)
        entries, counts = np.unique(_join(hashes, rows), return_counts=True)
        self._hashes, self._rows = (entries >> 32).astype(np.uint32), entries.astype(np.int32)
        damping = K1 * (1 - B + B * lengths * (len(documents) / max(len(hashes), 1)))
        self._weights = (counts / (counts + damping[self._rows])).astype(np.float32)

    def postings(self, words: Iterable[str]) -> dict[str, Postings]:
        wanted = list(dict.fromkeys(words))
        starts, ends, rarities = self._look_up(hashes_of(wanted))
        return {
            word: Postings(self._rows[start:end], rarity * self._weights[start:end], rarity)
            for word, start, end, rarity in zip(
                wanted, starts.tolist(), ends.tolist(), rarities.tolist(), strict=True
            )
        }

    def rarities(self, hashes: Hashes) -> NDArray[np.float64]:
        return self._look_up(hashes)[2]

    def _look_up(self, hashes: Hashes) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
        starts, ends = self._hashes.searchsorted(hashes), self._hashes.searchsorted(hashes, "right")
        return starts, ends, np.log((len(self._documents) + 1) / (ends - starts + 0.5))

    def scores(self, postings: Mapping[str, Postings], parts: Sequence[Sequence[str]]) -> Floats:
        """A row of scores for each part's words."""
        totals = np.zeros((len(parts), len(self._documents)), np.float32)
        for total, words in zip(totals, parts, strict=True):
            for word in dict.fromkeys(words):
                if word in postings:
                    np.add.at(total, postings[word].rows, postings[word].weights)
        return totals

    def shared_pairs(self, words: Hashes, rows: Sequence[int]) -> NDArray[np.int64]:
        """How many different pairs of neighbouring words each of these tools shares with the request."""
        wanted = np.sort(_join(words[:-1], words[1:]))
        found = np.zeros((len(rows), len(wanted)), bool)
        if found.size:
            documents = [self._documents[row] for row in rows]
            text, ends = np.concatenate(documents), np.cumsum(list(map(len, documents)))
            # Few of the tools' words are the request's, and a table of low bits soon shows which may be.
            table = np.zeros(_LOW_BITS + 1, bool)
            table[words & _LOW_BITS] = True
            possible = table.take(text & _LOW_BITS)
            at = np.flatnonzero(possible[:-1] & possible[1:])
            pairs, owners = _join(text[at], text[at + 1]), ends.searchsorted(at, "right")
            slots = wanted.searchsorted(pairs) % len(wanted)
            shared = (wanted[slots] == pairs) & (at + 1 < ends[owners])
            found[owners[shared], slots[shared]] = True
        return np.asarray(found.sum(axis=1))


def _join(high: NDArray[np.uint32], low: NDArray[np.uint32]) -> NDArray[np.uint64]:
    return high.astype(np.uint64) << np.uint64(32) | low
