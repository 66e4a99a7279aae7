"""A search filter that is worked out once, rather than for every tool at every search."""

from collections.abc import Set
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from toolrank._ranking.index import Index
from toolrank._tool import Tool


class Among:
    """A `where` that passes the tools with these ids, which must not change."""

    def __init__(self, ids: Set[str]) -> None:
        self._ids = ids
        self._rows: WeakKeyDictionary[Index, NDArray[np.bool_]] = WeakKeyDictionary()

    def __call__(self, tool: Tool) -> bool:
        return tool.id in self._ids

    def rows_of(self, index: Index) -> NDArray[np.bool_]:
        if (rows := self._rows.get(index)) is None:
            rows = self._rows[index] = np.array([*map(self, index.tools)], bool)
        return rows
