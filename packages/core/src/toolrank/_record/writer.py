"""Writing events in a thread of their own, so that no request waits for a database or fails with it."""

import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from multiprocessing.util import Finalize
from pathlib import Path

from toolrank._forks import forks_wait, reset_now_and_after_fork
from toolrank._log import log_once
from toolrank._paths import cache_dir
from toolrank._record.event import Event
from toolrank._record.table import Table
from toolrank._store import Store
from toolrank._store.sqlite import SqliteBackend

FILE_NAME = "record.sqlite3"
MAX_WAITING = 50_000

_BATCH = 2_000
_PAUSE_SECONDS = 0.2
_RETRY_SECONDS = 5
_IDLE_SECONDS = 60


class Writer:
    """While the database cannot be written, the latest `MAX_WAITING` events wait for it."""

    def __init__(self, table: Table) -> None:
        self.table = table
        reset_now_and_after_fork(self)

    def _reset_threads(self) -> None:
        # What was waiting at a fork is the parent's to write.
        self._waiting: deque[Event] = deque(maxlen=MAX_WAITING)
        self._offered: deque[Iterable[str]] = deque(maxlen=64)
        self._batch: list[Event] = []
        self._running, self._writing = threading.Lock(), threading.Lock()

    def add(self, event: Event) -> None:
        self._waiting.append(event)
        self._start()

    def offer(self, tool_ids: Iterable[str]) -> None:
        """Note the tools that there are to choose from. They are read in the writer's thread."""
        self._offered.append(tool_ids)
        self._start()

    def flush(self) -> bool:
        """Write all that is waiting now. False if that failed, which is logged."""
        with self._writing:
            try:
                for _ in range(len(self._waiting) // _BATCH + 1 + bool(self._batch)):
                    count = min(len(self._waiting), _BATCH - len(self._batch))
                    self._batch += [self._waiting.popleft() for _ in range(count)]
                    if self._batch:
                        self.table.write(self._batch)
                    self._batch = []
                for _ in range(len(self._offered)):
                    self.table.write([], [*self._offered.popleft()])
            except Exception as error:
                log_once("The activity record could not be written, and requests go on", error)
                return False
        return True

    def _start(self) -> None:
        if self._running.acquire(blocking=False):
            # Unlike atexit's, this runs when a worker of multiprocessing ends too.
            at_exit = Finalize(None, self.flush, exitpriority=0)
            with suppress(RuntimeError):  # The interpreter is on its way out.
                thread = threading.Thread(target=self._run, args=[at_exit], name="toolrank-record")
                thread.daemon = True
                thread.start()
                return
            self.flush()
            self._running.release()

    def _run(self, at_exit: Finalize) -> None:
        idle_at = time.monotonic() + _IDLE_SECONDS
        while time.monotonic() < idle_at:
            time.sleep(_PAUSE_SECONDS)
            if self._waiting or self._batch or self._offered:
                with forks_wait():
                    is_written = self.flush()
                if is_written:
                    idle_at = time.monotonic() + _IDLE_SECONDS
                else:
                    time.sleep(_RETRY_SECONDS)
        self._running.release()
        if self._waiting or self._batch:
            self._start()
        at_exit.cancel()


def writer_for(store: Store | None) -> Writer:
    """PostgreSQL holds its own record. In a folder it has its own file, and so holds up no other write."""
    if store is None:
        return _in_folder(cache_dir().absolute())
    return _in_folder(Path(store.location)) if isinstance(store._backend, SqliteBackend) else _inside(store)


@lru_cache(maxsize=16)
def _in_folder(folder: Path) -> Writer:
    return Writer(Table(SqliteBackend(folder / FILE_NAME, wait_seconds=5, verify=False)))


@lru_cache(maxsize=16)
def _inside(store: Store) -> Writer:
    return Writer(Table(store._backend))
