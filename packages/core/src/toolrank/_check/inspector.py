"""A running retriever, as the web page looks into it and corrects it."""

from collections.abc import Iterator, Sequence

from toolrank._check.definitions import find_refusals, is_described
from toolrank._check.duplicates import find_duplicates
from toolrank._retriever import Retriever, Workings
from toolrank._shorten import shorten
from toolrank._storage import MAX_EXAMPLE_CHARACTERS, Example
from toolrank._tool import Tool

# Comparing vectors is quadratic, and a server has searches to answer.
_MAX_COMPARED = 10_000
_TWINS_NAMED = 3


class Inspector:
    def __init__(self, retriever: Retriever) -> None:
        self._retriever = retriever

    @property
    def has_store(self) -> bool:
        return self._retriever.store is not None

    def can_compare(self, tools: Sequence[Tool]) -> bool:
        """Whether `findings` would compare these tools' vectors, as well as their words."""
        index = Workings.of(self._retriever).index
        return (
            len(tools) <= _MAX_COMPARED
            and index.vectors is not None
            and all(tool.id in index.row_of for tool in tools)
        )

    def findings(self, tools: Sequence[Tool]) -> Iterator[tuple[str, str, str]]:
        """What `toolrank check` finds without searching: a tool's id, a kind and a sentence for each."""
        for tool in tools:
            if not is_described(tool):
                yield tool.id, "undescribed", "Only its name can find it. Add a sentence on what it is for."
        index, vectors = Workings.of(self._retriever).index, None
        if index.vectors is not None and self.can_compare(tools):
            vectors = index.vectors[[index.row_of[tool.id] for tool in tools]]
        for group in find_duplicates(tools, vectors, lambda done, total: None):
            for id in group.tools:
                twins = ", ".join([twin for twin in group.tools[: _TWINS_NAMED + 1] if twin != id])
                yield id, "duplicate", f"Easily confused with {twins}. Say when to choose each."
        for refusal in find_refusals(tools):
            for problem in refusal.problems:
                yield refusal.tool, "refused", problem

    def teach(self, request: str, tool: Tool, caller: str) -> bool:
        """Whether the example is new. One that is not must outlive an undo."""
        is_new = not Workings.of(self._retriever).memory.is_taught(_example(request, tool, caller))
        self._retriever.learn(request, [tool.id], caller=caller)
        return is_new

    def forget(self, request: str, tool: Tool, caller: str) -> None:
        Workings.of(self._retriever).memory.forget(_example(request, tool, caller))


def _example(request: str, tool: Tool, caller: str) -> Example:
    return Example(shorten(request, MAX_EXAMPLE_CHARACTERS), tool.id, caller, "taught")
