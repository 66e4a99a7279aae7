"""What examples add to each tool's score. docs/learning.md explains the rules."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolrank._encoders.protocol import Floats
from toolrank._ranking.index import Index
from toolrank._ranking.lessons import Lessons, Sheet
from toolrank._ranking.terms import terms
from toolrank._storage import Example

WEIGHT = 27.0
# With this many examples a tool's bonus has half its full weight, so that one wrong label does little.
HALF_TRUST = 4.8
NEAREST = 0.42
# Examples earn only what the description does not already say, or taught tools crowd out untaught ones.
ALREADY_FOUND = 0.4
ALREADY_DESCRIBED = 0.27
OFFSET = 0.06
MOST_TAKEN_OFF = 0.3
# A request that all but repeats an example gets its tool, whatever the descriptions say.
REPEAT = 10.0
REPEAT_SHARPNESS = 16
BY_KEYWORDS = 5.0
# An example this like the request bears out another of the same tool.
ALIKE = 0.5


class Likeness(NamedTuple):
    """How like the request each example of one set is, and its tool's row (-1 if the index lacks it)."""

    examples: Sequence[Example]
    rows: NDArray[np.intp]
    values: Floats


class Bonus(NamedTuple):
    """By row of an index."""

    amounts: Floats
    by_likeness: Floats
    """The part of each amount that rests only on the request being like the examples."""
    grounds: Sequence[Likeness] = ()

    def nearest(self, row: int) -> list[Example]:
        """A tool's example that is most like the request, then one more if that is alike too."""
        found = []
        for examples, rows, values in self.grounds:
            slots = np.flatnonzero(rows == row)
            found += [(values[slot], examples[slot]) for slot in slots[np.argsort(values[slots])[-2:]]]
        found.sort(key=lambda pair: (pair[0], pair[1].origin == "taught"), reverse=True)
        return [example for place, (value, example) in enumerate(found[:2]) if not place or value >= ALIKE]


class _Placed(NamedTuple):
    """A sheet against one index."""

    example_rows: NDArray[np.intp]
    rows: NDArray[np.intp]
    """Of the tools that have examples. The other arrays run alongside."""
    trust: Floats
    sum_lengths: Floats
    described: Floats


def bonus_of(index: Index, sets: Sequence[Lessons], request: Floats | None, text: str) -> Bonus:
    """Where several sets of examples teach one tool, the most favourable counts."""
    amounts, by_likeness = np.zeros((2, len(index.tools)), np.float32)
    grounds: list[Likeness] = []
    for lessons in (lessons for lessons in sets if lessons.count):
        words = terms(text)
        if request is not None and (sheet := lessons.sheet):
            rows, bonus = _by_meaning(index, lessons, sheet, request, words)
        else:
            rows, bonus = _by_keywords(index, lessons, words)
        better = (amounts[rows] == 0) | (bonus.amounts > amounts[rows])
        amounts[rows[better]], by_likeness[rows[better]] = bonus.amounts[better], bonus.by_likeness[better]
        grounds += bonus.grounds
    return Bonus(amounts, by_likeness, grounds)


def _by_meaning(
    index: Index, lessons: Lessons, sheet: Sheet, request: Floats, words: list[str]
) -> tuple[NDArray[np.intp], Bonus]:
    placed: _Placed = sheet.placed.get(index) or sheet.placed.setdefault(index, _place(index, lessons, sheet))
    cosines = np.where(placed.example_rows >= 0, np.vecdot(sheet.vectors, request), -1)
    # An added "please" moves a short request's vector far, and leaves it the same request.
    if words and words == terms(lessons.slots[cosines.argmax()].request):
        cosines[cosines == cosines.max()] = 1
    likeness = Likeness(lessons.slots, placed.example_rows, index.spread(cosines))
    nearest = _greatest(index, likeness)[placed.rows]
    totals = np.bincount(placed.example_rows + 1, cosines)[placed.rows + 1].astype(np.float32)
    typical = index.spread(totals / placed.sum_lengths)
    found = index.spread(index.cosines(request[None], placed.rows)[0])
    news = NEAREST * nearest + (1 - NEAREST) * typical - ALREADY_FOUND * found + OFFSET
    gain = WEIGHT * placed.trust * np.maximum(news - ALREADY_DESCRIBED * placed.described, -MOST_TAKEN_OFF)
    return placed.rows, Bonus(gain + REPEAT * nearest.clip(0) ** REPEAT_SHARPNESS, gain.clip(0), [likeness])


def _by_keywords(index: Index, lessons: Lessons, words: Sequence[str]) -> tuple[NDArray[np.intp], Bonus]:
    """The same without vectors, from the share of the request's words that an example has."""
    owners, shares = lessons.shares_of(words)
    likeness = Likeness(lessons.slots, _rows_of_owners(index, lessons)[owners], shares)
    nearest = _greatest(index, likeness)
    rows = np.flatnonzero(nearest > 0)
    return rows, Bonus(BY_KEYWORDS * nearest[rows] ** 2, np.zeros(len(rows), np.float32), [likeness])


def _greatest(index: Index, likeness: Likeness) -> Floats:
    greatest = np.full(len(index.tools) + 1, -1, np.float32)
    np.maximum.at(greatest, likeness.rows, likeness.values)
    return greatest[:-1]


def _place(index: Index, lessons: Lessons, sheet: Sheet) -> _Placed:
    assert index.vectors is not None
    owner_rows = _rows_of_owners(index, lessons)[: len(sheet.sums)]
    example_rows = owner_rows[sheet.owners]
    counts = np.bincount(example_rows + 1, minlength=len(index.tools) + 1)[1:].astype(np.float32)
    owners = np.flatnonzero((owner_rows >= 0) & (counts[owner_rows] > 0))
    rows, first = np.unique(owner_rows[owners], return_index=True)
    sums = sheet.sums[owners[first]]
    for owner in np.delete(owners, first):
        sums[rows.searchsorted(owner_rows[owner])] += sheet.sums[owner]
    lengths = np.sqrt(np.vecdot(sums, sums)).clip(1e-6)
    described = index.spread(np.vecdot(sums, index.vectors[rows]) / lengths)
    return _Placed(example_rows, rows, counts[rows] / (counts[rows] + HALF_TRUST), lengths, described)


def _rows_of_owners(index: Index, lessons: Lessons) -> NDArray[np.intp]:
    # A tool that comes with a model request has no source, so its id is only its name.
    row_of = index.row_of
    rows = (
        row_of[id] if id in row_of else row_of.get(id.partition("/")[2], -1) for id in lessons.tool_ids[1:]
    )
    return np.array([-1, *rows], np.intp)
