"""Everything that ranking precomputes about one list of tools."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from toolrank._encoders.embedder import Embedder, Progress
from toolrank._encoders.protocol import Floats
from toolrank._errors import UsageError
from toolrank._ranking.documents import Document
from toolrank._ranking.keywords import KeywordIndex
from toolrank._ranking.lessons import Lessons
from toolrank._ranking.names import NameIndex
from toolrank._ranking.neighbours import Neighbours, neighbours_of
from toolrank._ranking.outlines import Outlines
from toolrank._ranking.text import summary
from toolrank._storage import Example
from toolrank._tool import Tool


class Index:
    """Keywords and names are ready at once. Vectors arrive when `embed` has run. Nothing else changes."""

    def __init__(
        self, tools: Sequence[Tool], documents: Sequence[Document], previous: "Index | None"
    ) -> None:
        self.tools, self.documents = tools, documents
        self.keywords = KeywordIndex([document.terms for document in documents])
        self.outlines = Outlines([document.outline for document in documents], self.keywords)
        self.names = NameIndex(tools, (document.names for document in documents))
        self.examples = Lessons(
            Example(request, tool.id) for tool in tools for request in tool.examples if request.strip()
        )
        self.row_of = {tool.id: row for row, tool in enumerate(tools)}
        self.tokens = np.array([tool.tokens for tool in tools], np.int64)
        # Ties go to the lower id, whatever order the tools came in.
        self.tie_order = np.argsort(sorted(range(len(tools)), key=[tool.id for tool in tools].__getitem__))
        self.source_codes = {source: code for code, source in enumerate({tool.source for tool in tools})}
        self.sources = np.array([self.source_codes[tool.source] for tool in tools], np.int32)
        self.vectors: Floats | None = None
        self.neighbours: Neighbours | None = None
        self.floor = 0.0
        """The cosine of a request unrelated to these tools: 0 on some encoders, 0.7 on others."""
        self._handed_down = previous._to_hand_down() if previous else None

    @property
    def embedded(self) -> bool:
        return self.vectors is not None

    def embed(self, embedder: Embedder, progress: Progress) -> None:
        keys = [document.vector_key for document in self.documents]
        vectors = embedder.matrix(keys, lambda row: summary(self.tools[row]), progress, known=self._known())
        self.floor = float(np.clip(vectors.sum(axis=0) @ embedder.unrelated() / max(len(vectors), 1), 0, 0.9))
        self.neighbours = neighbours_of(vectors)
        self.vectors, self._handed_down = vectors, None

    def resolve(self, name: str) -> str:
        """The id of the one tool with this id or name. With no tools, any is taken on trust."""
        if name in self.row_of or not self.tools:
            return name
        near = sorted(self.tools[row].id for row in self.names.find(name))
        exact = [id for id in near if self.tools[self.row_of[id]].name == name]
        if len(exact) != 1:
            hint = f" Did you mean {' or '.join(near[:5])}?" if near else ""
            raise UsageError(f"{name!r} is not a tool's id.{hint}")
        return exact[0]

    def cosines(self, queries: Floats, rows: NDArray[np.intp]) -> Floats:
        """A row of cosines for each query."""
        assert self.vectors is not None
        # Not a matrix product: BLAS starts threads, which stall on busy cores, and rounds by position.
        few = len(rows) < len(self.vectors) // 3
        products = np.vecdot(self.vectors[rows, None] if few else self.vectors[:, None], queries)
        return np.ascontiguousarray((products if few else products.take(rows, axis=0)).T)

    def spread(self, cosines: Floats) -> Floats:
        """Cosines stretched so that unrelated is 0 on every encoder, and one set of weights serves all."""
        return (cosines - self.floor) / (1 - self.floor)

    def _to_hand_down(self) -> tuple[Sequence[Document], Floats] | None:
        return self._handed_down if self.vectors is None else (self.documents, self.vectors)

    def _known(self) -> Mapping[bytes, Floats]:
        documents, vectors = self._handed_down or ((), ())
        return {document.vector_key: vector for document, vector in zip(documents, vectors, strict=True)}
