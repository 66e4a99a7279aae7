"""What ranking and conversations ask of storage. The local cache and both stores provide it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from toolrank._tool import Tool

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class VectorCache(Protocol):
    """Vectors by model and by a 16-byte digest of the text encoded."""

    def get_vectors(self, model: str, keys: Sequence[bytes]) -> dict[bytes, "NDArray[np.float32]"]: ...

    def put_vectors(self, model: str, vectors: Mapping[bytes, "NDArray[np.float32]"]) -> None: ...


class Ledger(Protocol):
    """What conversations were shown, by digest. Values are opaque and hold no message text."""

    def recall(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The entries among these that exist and have not expired."""

    def record(self, key: bytes, value: bytes, ttl_seconds: float) -> bytes:
        """Write unless a live entry exists; return the one that stands, and renew its expiry."""

    def overwrite(self, entries: Mapping[bytes, bytes], ttl_seconds: float) -> None:
        """Write all of these at once, in place of what their keys held."""


@dataclass(frozen=True, slots=True)
class Example:
    """A request that should find a tool. An empty `caller` is shared by everyone."""

    request: str
    tool_id: str
    caller: str = ""
    origin: Literal["taught", "use"] = "taught"


class Bounds(NamedTuple):
    per_tool: int
    per_caller: int
    overall: int


EXAMPLE_BOUNDS = {"taught": Bounds(2_000, 100_000, 200_000), "use": Bounds(100, 10_000, 100_000)}
MAX_EXAMPLE_CHARACTERS = 4_000


class Bookmark(NamedTuple):
    """How far a reader has got in a store's examples."""

    revision: int = -1
    last_row: int = 0


class News(NamedTuple):
    """The examples added since a bookmark, oldest first. With `afresh`, all: more than that changed."""

    examples: list[Example]
    afresh: bool
    bookmark: Bookmark


class Revisions(Protocol):
    """Counters that grow with each committed change, from any process."""

    @property
    def tools(self) -> int: ...
    @property
    def learning(self) -> int:
        """Examples or the head changed."""


class Storage(VectorCache, Ledger, Protocol):
    """The part of a store that a retriever reads and writes. Failures are `StoreError`."""

    def revisions(self) -> Revisions: ...

    def tools(self) -> list[Tool]:
        """Every tool, ordered by id."""

    def _news(self, since: Bookmark) -> News: ...

    def add_examples(self, examples: Sequence[Example]) -> None:
        """Repeats are kept once. Past the bounds, the oldest go."""

    def forget_examples(self, *, tool_id: str, request: str, caller: str) -> int: ...

    def head(self, model: str) -> bytes | None:
        """The trained head in force for this encoder."""
