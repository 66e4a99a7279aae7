"""A forked child has its parent's locks and none of its threads.

Our own locks are made afresh in the child. Those of imports and native libraries cannot be, so a fork
waits until no other thread is inside one.
"""

import logging  # noqa: F401  (Its own fork hook must run after ours, since a thread that we wait for may log.)
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol
from weakref import WeakSet

LONGEST_WAIT_SECONDS = 60.0


class ThreadOwner(Protocol):
    def _reset_threads(self) -> None: ...


_owners: WeakSet[ThreadOwner] = WeakSet()
_entrance = threading.RLock()
_inside: set[int] = set()


def reset_now_and_after_fork(owner: ThreadOwner) -> None:
    owner._reset_threads()
    _owners.add(owner)


@contextmanager
def forks_wait() -> Iterator[None]:
    """Around work in a background thread that imports modules or runs native code."""
    if (thread := threading.get_ident()) in _inside:
        yield
        return
    with _entrance:
        _inside.add(thread)
    try:
        yield
    finally:
        _inside.discard(thread)


def _before_fork() -> None:
    _entrance.acquire()
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    while _inside - {threading.get_ident()} and time.monotonic() < deadline:
        time.sleep(0.001)


def _in_child() -> None:
    global _entrance
    _entrance = threading.RLock()
    _inside.clear()
    for owner in list(_owners):
        owner._reset_threads()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=lambda: _entrance.release(), after_in_child=_in_child
    )
