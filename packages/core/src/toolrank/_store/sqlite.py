"""The SQLite backend: one file with a write-ahead log, so that readers never wait for a writer."""

import os
import sqlite3
import threading
import time
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolrank._errors import StoreError
from toolrank._store.backend import Cursor, DamagedError, ReadOnlyError

_ANY_TABLE = "SELECT 1 FROM sqlite_master LIMIT 1"
# A missing table or column is a plain SQLITE_ERROR.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class SqliteBackend:
    """`path` None keeps everything in memory. `verify` checks the whole file before the first write."""

    def __init__(self, path: Path | None, *, wait_seconds: float = 30, verify: bool = True) -> None:
        self.location = str(path.parent) if path else "memory"
        self.types = {"serial": "INTEGER PRIMARY KEY", "bytes": "BLOB", "vector": "BLOB"}
        self._path = path
        self._wait_seconds = wait_seconds
        self._verify = verify
        self._writer = _Channel(path, wait_seconds)
        self._reader = _Channel(path, wait_seconds) if path else self._writer

    def read(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._errors(), self._reader.connection() as connection:
            return connection.execute(sql, parameters).fetchall()

    @contextmanager
    def write(self, *, exclusive: bool = False) -> Iterator[Cursor]:
        with self._errors(), self._writer.connection() as connection, connection:
            if self._verify:
                if connection.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
                    raise DamagedError(self.location, "it fails SQLite's integrity check")
                self._verify = False
            yield connection.execute("BEGIN IMMEDIATE")

    def has_tables(self) -> bool:
        # Not `exists`: from Python 3.14 on, it takes a file that is out of reach for a missing one.
        with self._errors(), suppress(FileNotFoundError, NotADirectoryError):
            return bool(self._path and self._path.stat() and self.read(_ANY_TABLE))
        return False

    def has_table(self, name: str) -> bool:
        return self.has_tables() and bool(self.read("SELECT 1 FROM sqlite_master WHERE name = ?", [name]))

    def create(self, statements: Sequence[str]) -> None:
        if self._path:
            with self._errors():
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._start_log()
        with self.write() as cursor:
            if not cursor.execute(_ANY_TABLE).fetchall():
                for statement in statements:
                    cursor.execute(statement)

    def _start_log(self) -> None:
        """When two processes switch the journal mode at once, SQLite fails one instead of making it wait."""
        deadline = time.monotonic() + self._wait_seconds
        while True:
            try:
                with self._writer.connection(create=True) as connection:
                    connection.execute("PRAGMA journal_mode = WAL").fetchall()
                return
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def pack(self, vector: NDArray[np.float32]) -> bytes:
        data = np.asarray(vector, "<f4").tobytes()
        return data + _checksum(data)

    def unpack(self, value: Any) -> NDArray[np.float32]:
        # SQLite checks its own structure but not the values, and a wrong vector would mislead silently.
        if not isinstance(value, bytes) or _checksum(data := value[:-4]) != value[-4:]:
            raise DamagedError(self.location, "a vector fails its checksum")
        return np.frombuffer(data, "<f4")

    def close(self) -> None:
        for channel in (self._reader, self._writer):
            with channel.lock:
                channel.disconnect()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            if isinstance(error, OSError) or _code(error) not in (*_DAMAGE, sqlite3.SQLITE_READONLY):
                raise StoreError(f"The store at {self.location} cannot be used: {error}") from error
            if _code(error) == sqlite3.SQLITE_READONLY:
                raise ReadOnlyError(self.location) from error
            raise DamagedError(self.location, str(error)[:80]) from error


def _code(error: Exception) -> int:
    """The primary result code. An error has none when stored text is not UTF-8."""
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")


class _Channel:
    """One connection, opened on demand and used by one thread at a time."""

    def __init__(self, path: Path | None, wait_seconds: float) -> None:
        self.path = path
        self.lock = threading.RLock()
        self._wait_seconds = wait_seconds
        self._connection: sqlite3.Connection | None = None
        self._opened: object = None
        with _registry_lock:
            _channels.add(self)

    @contextmanager
    def connection(self, *, create: bool = False) -> Iterator[sqlite3.Connection]:
        with self.lock:
            wanted = self._target(create)
            if self._connection is None or wanted != self._opened:
                self.disconnect()
                self._connection = sqlite3.connect(
                    wanted[0],
                    timeout=self._wait_seconds,
                    uri=True,
                    isolation_level=None,
                    check_same_thread=False,
                )
                self._connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
                self._opened = wanted
            yield self._connection

    def _target(self, create: bool) -> tuple[str, object]:
        """The URI to open, and a mark that changes when the file behind it has to be opened again."""
        if self.path is None:
            return ":memory:", None
        if create:
            return self.path.as_uri(), None
        status = self.path.stat()
        writable = os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK)
        if writable or Path(f"{self.path}-wal").exists():
            return f"{self.path.as_uri()}?mode=rw", status.st_ino
        # Even a reader has to create the log, unless it promises that the file will not change.
        return f"{self.path.as_uri()}?mode=ro&immutable=1", (status.st_ino, status.st_mtime_ns)

    def disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = self._opened = None

    __del__ = disconnect


# A child that inherits an open file believes that it holds its parent's locks, which corrupts databases.
# So each fork waits for running statements and closes the files, and both sides reopen them on demand.
_channels: weakref.WeakSet[_Channel] = weakref.WeakSet()
_registry_lock = threading.Lock()
_paused: list[_Channel] = []


def _before_fork() -> None:
    _registry_lock.acquire()
    for channel in _channels:
        channel.lock.acquire()
        _paused.append(channel)
        if channel.path:
            channel.disconnect()


def _after_fork() -> None:
    while _paused:
        _paused.pop().lock.release()
    _registry_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
