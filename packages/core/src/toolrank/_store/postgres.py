"""The PostgreSQL backend, for replicas that share one store."""

import os
import re
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

import numpy as np
import psycopg
from numpy.typing import NDArray
from pgvector import Vector
from pgvector.psycopg import register_vector
from psycopg import errors
from psycopg.abc import RV, PQGen
from psycopg.conninfo import conninfo_to_dict

from toolrank._errors import StoreError, UsageError
from toolrank._store.backend import Cursor, DamagedError, ReadOnlyError

MAX_CONNECTIONS = 8
_WAIT_SECONDS = 30
_PING_SECONDS = 3
# The URL can override each of these. They bound the wait for a host that has gone silent.
_DEFAULTS = {
    "connect_timeout": "3",
    "tcp_user_timeout": "5000",
    "keepalives_idle": "5",
    "keepalives_interval": "1",
    "fallback_application_name": "toolrank",
    "client_encoding": "utf8",
}
_LOCK = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'toolrank')})"
# Not to_regclass(), whose cache can miss a table that another replica has just made.
_TABLE = "SELECT 1 FROM pg_class WHERE relname = ? AND pg_table_is_visible(oid)"


class PostgresBackend:
    def __init__(self, url: str) -> None:
        self._options = {**_DEFAULTS, **_parse(url)}
        host = ":".join(self._options[part] for part in ("host", "port") if part in self._options)
        self.location = f"postgresql://{host}/{self._options.get('dbname', '')}"
        self.types = {"serial": "BIGSERIAL PRIMARY KEY", "bytes": "BYTEA", "vector": "vector"}
        # By process: a forked child must neither use nor close its parent's sockets.
        self._pools: dict[int, _Pool] = {}

    def read(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._connection() as connection:
            return _Cursor(connection).execute(sql, parameters).fetchall()

    @contextmanager
    def write(self, *, exclusive: bool = False) -> Iterator[Cursor]:
        with self._connection() as connection, connection.transaction():
            if exclusive:
                connection.execute(_LOCK)
            yield _Cursor(connection)

    def has_tables(self) -> bool:
        return self.has_table("toolrank_meta")

    def has_table(self, name: str) -> bool:
        return bool(self.read(_TABLE, [name]))

    def create(self, statements: Sequence[str]) -> None:
        with self.write(exclusive=True) as cursor:
            if not cursor.execute(_TABLE, ["toolrank_meta"]).fetchall():
                try:
                    cursor.execute("CREATE EXTENSION IF NOT EXISTS vector")
                    for statement in statements:
                        cursor.execute(statement)
                except (
                    errors.InsufficientPrivilege,
                    errors.FeatureNotSupported,
                    errors.UndefinedFile,
                ) as error:
                    raise StoreError(
                        f"A store cannot be made at {self.location}: {error.diag.message_primary}. It needs "
                        "the right to create tables, and pgvector (as a superuser: CREATE EXTENSION vector)"
                    ) from None

    def pack(self, vector: NDArray[np.float32]) -> Vector:
        return Vector(vector)

    def unpack(self, value: Any) -> NDArray[np.float32]:
        return np.asarray(value.to_numpy(), np.float32)

    def close(self) -> None:
        self._pool().close()

    def _pool(self) -> "_Pool":
        return self._pools.get(os.getpid()) or self._pools.setdefault(os.getpid(), _Pool(self._options))

    @contextmanager
    def _connection(self) -> Iterator[psycopg.Connection]:
        # psycopg's errors are not chained, as they carry the connection and so its password.
        try:
            with self._pool().connection() as connection:
                yield connection
        except errors.ReadOnlySqlTransaction:
            raise ReadOnlyError(self.location) from None
        except (errors.UndefinedTable, errors.UndefinedColumn) as error:
            raise DamagedError(self.location, error.diag.message_primary) from None
        except psycopg.Error as error:
            cause = str(error).partition("\n")[0]
            if isinstance(error, errors.InsufficientPrivilege) and self._can_read():
                raise ReadOnlyError(self.location) from None
            raise StoreError(f"The store at {self.location} cannot be used: {cause}") from None

    def _can_read(self) -> bool:
        with suppress(psycopg.Error), self._pool().connection() as connection:
            return bool(connection.execute("SELECT 1 FROM toolrank_meta").fetchall())
        return False


def _parse(url: str) -> dict[str, str]:
    """An unescaped password spills into the other parts, so a URL that looks wrong is never quoted."""
    with suppress(psycopg.Error, UnicodeError):
        options = {key: str(value) for key, value in conninfo_to_dict(url).items()}
        spilled = "@" in options.get("host", "") + options.get("dbname", "")
        if not spilled and re.fullmatch(r"[\d,]*", options.get("port", "")):
            return options
    raise UsageError(
        "The store's URL is not of the form postgresql://user:password@host:port/database. "
        "In a password, characters such as @ / ? and % must be percent-encoded"
    )


class _Cursor:
    def __init__(self, connection: psycopg.Connection) -> None:
        self._cursor = connection.cursor(binary=True)

    @property
    def rowcount(self) -> int:
        return self._cursor.rowcount

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Self:
        self._cursor.execute(sql.replace("?", "%s"), parameters)
        return self

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        self._cursor.executemany(sql.replace("?", "%s"), rows)

    def fetchall(self) -> list[Any]:
        return self._cursor.fetchall()


class _Connection(psycopg.Connection):
    """Gives up on a frozen server, which libpq's timeouts miss because its kernel still answers."""

    patience: float = _WAIT_SECONDS

    def wait(self, gen: PQGen[RV], *arguments: Any, **options: Any) -> RV:
        return super().wait(self._until_silent(gen), *arguments, **options)

    def _until_silent(self, steps: PQGen[RV]) -> PQGen[RV]:
        heard_at = time.monotonic()
        try:
            awaited = next(steps)
            while True:
                if ready := (yield awaited):
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > self.patience:
                    self.close()
                    raise psycopg.OperationalError(f"the server was silent for {self.patience:g} s")
                awaited = steps.send(ready)
        except StopIteration as end:
            result: RV = end.value
            return result

    def ping(self) -> None:
        self.patience = _PING_SECONDS
        self.execute("")
        self.patience = _WAIT_SECONDS


class _Pool:
    """Connects in the caller's thread, so a server that is down fails at once and one that is back works.

    psycopg's own pool connects in the background: each caller waits out a timeout, then a back-off.
    """

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._idle: deque[_Connection] = deque()
        self._slots = threading.BoundedSemaphore(MAX_CONNECTIONS)
        self._retry_at, self._failure = 0.0, ""

    @contextmanager
    def connection(self) -> Iterator[psycopg.Connection]:
        if not self._slots.acquire(timeout=_WAIT_SECONDS):
            raise psycopg.OperationalError(f"all {MAX_CONNECTIONS} connections are busy")
        try:
            connection = self._reuse() or self._connect()
            try:
                if connection.adapters.types.get("vector") is None:
                    with suppress(psycopg.ProgrammingError):  # A new database has no pgvector yet.
                        register_vector(connection)
                yield connection
            finally:
                if connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                    self._idle.append(connection)
                else:
                    connection.close()
        finally:
            self._slots.release()

    def _reuse(self) -> _Connection | None:
        with suppress(IndexError):
            connection = self._idle.pop()
            try:
                connection.ping()
                return connection
            except psycopg.Error:
                connection.close()
                self.close()  # What ended one has ended the others.
        return None

    def _connect(self) -> _Connection:
        if (started := time.monotonic()) < self._retry_at:
            raise psycopg.OperationalError(self._failure)
        try:
            return _Connection.connect(autocommit=True, **self._options)
        except errors.ConnectionTimeout as error:
            # Finding that out was slow, so those who follow are told at once, for as long again.
            self._retry_at, self._failure = 2 * time.monotonic() - started, str(error)
            raise

    def close(self) -> None:
        try:
            while True:
                self._idle.pop().close()
        except IndexError:  # Not `suppress`, which may be gone when this runs at exit.
            return

    __del__ = close
