"""A limit on searches at once: many threads that rank starve an event loop of the GIL and of the cores."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from toolrank._forks import reset_now_and_after_fork

# One core is left to the application.
AT_ONCE = 1 if (os.cpu_count() or 1) <= 2 else 2
PATIENCE_SECONDS = 0.1


class Throttle:
    def __init__(self) -> None:
        reset_now_and_after_fork(self)

    def _reset_threads(self) -> None:
        self._free = threading.Semaphore(AT_ONCE)

    @contextmanager
    def take(self) -> Iterator[None]:
        """It goes ahead out of turn rather than wait long, since those ahead may be waiting on a network."""
        taken = self._free.acquire(timeout=PATIENCE_SECONDS)
        try:
            yield
        finally:
            if taken:
                self._free.release()
