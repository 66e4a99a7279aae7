"""Threads: the API holds the history, and a request that continues one has no tools and only new messages."""

import hashlib
from dataclasses import dataclass

from toolrank._dialects.messages import Json
from toolrank._memo import Memo
from toolrank._safe_ledger import SafeLedger

MAX_THREADS = 128


@dataclass(frozen=True, slots=True)
class Thread:
    """What the caller would have sent without a thread. The API holds it under `id`, as `turns` replies."""

    id: str
    tools: list[Json]
    messages: list[Json]
    turns: int

    def unseen(self, messages: list[Json]) -> list[Json]:
        """The end of a whole rewritten history, which the API does not hold yet."""
        replies = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
        return messages[replies[self.turns - 1] + 1 :]


class Threads:
    """The latest threads, by the message id that the caller knows. Their text stays out of the ledger."""

    def __init__(self) -> None:
        self._threads: Memo[str, Thread] = Memo(MAX_THREADS)

    def get(self, id: str) -> Thread | None:
        return self._threads.get(id)

    def put(self, id: str, thread: Thread, *, replaces: str | None) -> None:
        self._threads.discard(replaces or "")
        self._threads.put(id, thread)


def mark_rewritten(ledger: SafeLedger, id: str) -> None:
    """Tell other processes that the thread's tools are not the caller's, so they cannot just continue it."""
    ledger.write({_key(id): b"thread"})


def was_rewritten(ledger: SafeLedger, id: str) -> bool:
    return bool(ledger.read([_key(id)]))


def _key(id: str) -> bytes:
    return hashlib.sha256(f"thread {id}".encode()).digest()[:16]
