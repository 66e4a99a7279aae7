"""Vectors and the ledger: what a store shares with the local cache."""

import itertools
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolrank._store.backend import Backend, Cursor
from toolrank._store.schema import label

_KEYS_PER_QUERY = 900
# Trimming a table scans it, so it is done once in this many writes.
TRIM_INTERVAL = 256


class Capacity(NamedTuple):
    """Rows kept. Past these, the oldest go."""

    vectors: int
    ledger: int


class Cache:
    def __init__(self, backend: Backend, capacity: Capacity) -> None:
        self._backend = backend
        self._capacity = capacity
        self._records = itertools.count()

    def get_vectors(self, model: str, keys: Sequence[bytes]) -> dict[bytes, NDArray[np.float32]]:
        query = "SELECT key, vector FROM toolrank_vectors WHERE"
        if len(keys) > _KEYS_PER_QUERY and 2 * len(keys) > self._vector_count():
            # For most of the table, reading it all in order is quicker. `|| ''` keeps the index out of it.
            rows = self._backend.read(f"{query} model || '' = ?", [label(model)])
        else:
            rows = self._by_keys(f"{query} model = ?", label(model), sorted(keys))
        wanted = set(keys)
        return {key: self._backend.unpack(vector) for key, vector in rows if key in wanted}

    def put_vectors(self, model: str, vectors: Mapping[bytes, NDArray[np.float32]]) -> None:
        if not vectors:
            return
        model = label(model)
        with self._backend.write() as cursor:
            cursor.executemany(
                "INSERT INTO toolrank_vectors (model, key, vector) VALUES (?, ?, ?) "
                "ON CONFLICT (model, key) DO UPDATE SET vector = excluded.vector",
                # In one order, so that replicas which write the same vectors cannot deadlock.
                ((model, key, self._backend.pack(vectors[key])) for key in sorted(vectors)),
            )
            cursor.execute(
                "DELETE FROM toolrank_vectors WHERE seq <= (SELECT MAX(seq) FROM toolrank_vectors) - ?",
                (self._capacity.vectors,),
            )

    def recall(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        return dict(
            self._by_keys("SELECT key, value FROM toolrank_ledger WHERE expires_at > ?", time.time(), keys)
        )

    def record(self, key: bytes, value: bytes, ttl_seconds: float) -> bytes:
        now = time.time()
        self._trim_ledger(now)
        with self._backend.write() as cursor:
            cursor.execute(
                "INSERT INTO toolrank_ledger AS old VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE SET "
                "value = CASE WHEN old.expires_at > ? THEN old.value ELSE excluded.value END, "
                "expires_at = excluded.expires_at",
                (key, value, now + ttl_seconds, now),
            )
            [(standing,)] = cursor.execute(
                "SELECT value FROM toolrank_ledger WHERE key = ?", (key,)
            ).fetchall()
        return bytes(standing)

    def overwrite(self, entries: Mapping[bytes, bytes], ttl_seconds: float) -> None:
        now = time.time()
        self._trim_ledger(now)
        with self._backend.write() as cursor:
            cursor.executemany(
                "INSERT INTO toolrank_ledger VALUES (?, ?, ?) "
                "ON CONFLICT (key) DO UPDATE SET value = excluded.value, expires_at = excluded.expires_at",
                ((key, entries[key], now + ttl_seconds) for key in sorted(entries)),
            )

    def close(self) -> None:
        self._backend.close()

    def _trim_ledger(self, now: float) -> None:
        if next(self._records) % TRIM_INTERVAL == 0:
            with self._backend.write() as cursor:
                cursor.execute("DELETE FROM toolrank_ledger WHERE expires_at <= ?", (now,))
                keep_latest(cursor, "toolrank_ledger", "expires_at", self._capacity.ledger)

    def _vector_count(self) -> int:
        return int(self._backend.read("SELECT COUNT(*) FROM toolrank_vectors")[0][0])

    def _by_keys(self, query: str, parameter: object, keys: Sequence[bytes]) -> list[Any]:
        rows = []
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            batch = keys[start : start + _KEYS_PER_QUERY]
            marks = ",".join("?" * len(batch))
            rows += self._backend.read(f"{query} AND key IN ({marks})", (parameter, *batch))
        return rows


def keep_latest(cursor: Cursor, table: str, column: str, count: int) -> None:
    cursor.execute(
        f"DELETE FROM {table} WHERE {column} <= "
        f"(SELECT {column} FROM {table} ORDER BY {column} DESC LIMIT 1 OFFSET ?)",
        (count,),
    )
