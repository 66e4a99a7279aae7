"""The ledger's storage, as a request uses it: a failure is never the request's."""

import hashlib
from collections.abc import Mapping, Sequence

from toolrank._errors import StoreError
from toolrank._log import log_once
from toolrank._storage import Ledger
from toolrank._store.backend import ReadOnlyError
from toolrank._store.local import local_cache
from toolrank._tool import canonical_json

TTL_SECONDS = 7 * 24 * 3600


class SafeLedger:
    """The ledger in a retriever's store. This host's cache stands in if there is none, or if it fails."""

    def __init__(self, retriever: object) -> None:
        self._store: Ledger | None = getattr(retriever, "store", None)

    def read(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        entries = local_cache().recall(keys)
        try:
            return entries | (self._store.recall(keys) if self._store else {})
        except StoreError as error:
            log_once("The store's ledger could not be read, so this host's own is used", error)
            return entries

    def write(self, entries: Mapping[bytes, bytes], ttl_seconds: float = TTL_SECONDS) -> None:
        try:
            (self._store or local_cache()).overwrite(entries, ttl_seconds)
        except StoreError as error:
            if not isinstance(error, ReadOnlyError):
                log_once("The store's ledger could not be written, so this host's own is used", error)
            local_cache().overwrite(entries, ttl_seconds)


def key_of(*parts: object) -> bytes:
    """The ledger key for some JSON values."""
    return hashlib.sha256(canonical_json(parts)).digest()[:16]
