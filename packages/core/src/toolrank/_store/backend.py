"""The little that differs between databases. The SQL itself is written once, with `?` for parameters."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from toolrank._errors import StoreError


class MissingError(StoreError):
    def __init__(self, location: str) -> None:
        super().__init__(f"There is no store at {location}. `toolrank ingest` makes one")


class DamagedError(StoreError):
    def __init__(self, location: str, cause: object) -> None:
        super().__init__(
            f"The store at {location} is damaged ({cause}), and was left as it is. "
            "Restore it from a backup, or ingest into a new one"
        )


class ReadOnlyError(StoreError):
    def __init__(self, location: str) -> None:
        super().__init__(f"The store at {location} is read-only: it can be searched, but not changed")


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...

    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> "Cursor": ...

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> object: ...

    def fetchall(self) -> list[Any]: ...


class Backend(Protocol):
    """Safe across threads and forks. Every failure of the database is a `StoreError`."""

    @property
    def location(self) -> str:
        """For messages. It holds no password."""

    @property
    def types(self) -> Mapping[str, str]:
        """The database's own words for the `serial`, `bytes` and `vector` columns."""

    def read(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """The rows of one statement."""

    def write(self, *, exclusive: bool = False) -> AbstractContextManager[Cursor]:
        """A transaction. Exclusive ones run one at a time, across processes."""

    def has_tables(self) -> bool:
        """Whether anything is there that a new store would overwrite."""

    def has_table(self, name: str) -> bool: ...

    def create(self, statements: Sequence[str]) -> None:
        """Run these in one transaction, unless another process has made the tables meanwhile."""

    def pack(self, vector: NDArray[np.float32]) -> object: ...

    def unpack(self, value: Any) -> NDArray[np.float32]: ...

    def close(self) -> None: ...
