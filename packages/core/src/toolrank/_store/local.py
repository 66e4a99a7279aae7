"""This machine's cache of vectors and of the ledger. It can always be rebuilt, so it never raises."""

import functools
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from toolrank._errors import StoreError
from toolrank._paths import cache_dir
from toolrank._store.backend import DamagedError
from toolrank._store.cache import Cache, Capacity
from toolrank._store.schema import FORMAT, prepare
from toolrank._store.sqlite import SqliteBackend

logger = logging.getLogger("toolrank")

T = TypeVar("T")

ON_DISK = Capacity(vectors=500_000, ledger=200_000)
IN_MEMORY = Capacity(vectors=20_000, ledger=20_000)
_WAIT_SECONDS = 2
_RETRY_SECONDS = 30


def local_cache() -> "LocalCache":
    # The format is in the name, so that two versions of toolrank can share the folder.
    return _cache_at(cache_dir().absolute() / f"cache-{FORMAT}.sqlite3")


class LocalCache:
    """Reads from the file and from memory. Writes to the file or, while that fails, to memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._disk: Cache | None = None
        self._retry_at = 0.0
        self._warned = False
        self._memory = _open(None, IN_MEMORY)

    def get_vectors(self, model: str, keys: Sequence[bytes]) -> dict[bytes, NDArray[np.float32]]:
        found = self._read(lambda cache: cache.get_vectors(model, keys))
        return found | self._memory.get_vectors(model, [key for key in keys if key not in found])

    def put_vectors(self, model: str, vectors: Mapping[bytes, NDArray[np.float32]]) -> None:
        self._write(lambda cache: cache.put_vectors(model, vectors))

    def recall(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        return self._read(lambda cache: cache.recall(keys)) | self._memory.recall(keys)

    def record(self, key: bytes, value: bytes, ttl_seconds: float) -> bytes:
        if self._warned:  # The first writer's entry may be in either place.
            value = self.recall([key]).get(key, value)
        return self._write(lambda cache: cache.record(key, value, ttl_seconds))

    def overwrite(self, entries: Mapping[bytes, bytes], ttl_seconds: float) -> None:
        if self._warned:  # What memory holds would hide what the file takes.
            self._memory.overwrite(entries, ttl_seconds)
        self._write(lambda cache: cache.overwrite(entries, ttl_seconds))

    def _read(self, action: Callable[[Cache], dict[bytes, T]]) -> dict[bytes, T]:
        with suppress(StoreError):
            return self._on_disk(action)
        return {}

    def _write(self, action: Callable[[Cache], T]) -> T:
        if time.monotonic() >= self._retry_at:
            try:
                return self._on_disk(action)
            except StoreError as error:
                self._retry_at = time.monotonic() + _RETRY_SECONDS
                if not self._warned:
                    self._warned = True
                    logger.warning(
                        "The cache %s cannot be written (%s), so memory stands in for it. "
                        "TOOLRANK_CACHE_DIR moves it.",
                        self._path,
                        error.__cause__ or error,
                    )
        return action(self._memory)

    def _on_disk(self, action: Callable[[Cache], T]) -> T:
        try:
            return action(self._disk or self._reopen())
        except DamagedError as error:
            try:
                for suffix in ("-wal", "-shm", ""):
                    Path(f"{self._path}{suffix}").unlink(missing_ok=True)
            except OSError:
                raise error from None
            logger.warning("The cache %s was damaged, and is being rebuilt.", self._path)
        except StoreError as error:
            if not isinstance(error.__cause__, FileNotFoundError):  # Anyone may clear a cache.
                raise
        return action(self._reopen())

    def _reopen(self) -> Cache:
        self._disk = disk = _open(self._path, ON_DISK)
        return disk


def _open(path: Path | None, capacity: Capacity) -> Cache:
    backend = SqliteBackend(path, wait_seconds=_WAIT_SECONDS, verify=False)
    prepare(backend, create=True)
    return Cache(backend, capacity)


_cache_at = functools.lru_cache(maxsize=8)(LocalCache)
