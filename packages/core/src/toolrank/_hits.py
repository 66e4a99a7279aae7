"""What a search returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

from toolrank._tool import Tool


@dataclass(frozen=True, slots=True)
class Hit:
    """One tool, and why it matched.

    `score` orders the hits of one search; it does not compare between searches. `named` says that the
    request spelled out the tool's name, `terms` are the request's words that scored, strongest first,
    `similarity` is the cosine (None when ranked by keywords alone), and `part` is the part of a
    multi-step request that the tool fits best. `example` is the learnt request that lifted it, if one did;
    it is empty for one that someone else may have made, whose words stay private.
    """

    tool: Tool
    score: float
    named: bool = False
    terms: tuple[str, ...] = ()
    similarity: float | None = None
    part: str = ""
    example: str | None = None

    @property
    def why(self) -> str:
        """The reasons, in a line."""
        reasons = [
            "named in the request" if self.named else "",
            f'like the example "{self.example}"' if self.example else "",
            "like an example from use" if self.example == "" else "",
            f"words: {', '.join(self.terms)}" if self.terms else "",
            f"meaning: {self.similarity:.2f}" if self.similarity is not None else "",
            f'for "{self.part}"' if self.part else "",
        ]
        return "; ".join(filter(None, reasons))


@dataclass(frozen=True, slots=True)
class Hits(Sequence[Hit]):
    """Hits, best first.

    `weak` says that even the best is a poor match. `degraded` says that keywords alone ranked them,
    because vectors were not ready or the encoder was down. `tokens_saved` is what the tools searched
    would cost in a prompt, less what these cost.
    """

    hits: tuple[Hit, ...] = ()
    weak: bool = True
    degraded: bool = False
    tokens_saved: int = 0

    @property
    def tools(self) -> list[Tool]:
        return [hit.tool for hit in self.hits]

    @overload
    def __getitem__(self, index: int) -> Hit: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Hit]: ...
    def __getitem__(self, index: int | slice) -> Hit | Sequence[Hit]:
        return self.hits[index]

    def __len__(self) -> int:
        return len(self.hits)
