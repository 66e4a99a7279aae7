"""Getting vectors built: in the caller's thread if it can wait, and in the background if it cannot."""

import atexit
import logging
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

from toolrank._encoders.embedder import Embedder, Progress
from toolrank._errors import EncoderError
from toolrank._forks import reset_now_and_after_fork

logger = logging.getLogger("toolrank")

# Loading the model, and reading cached vectors or encoding a few, is worth this wait even to an agent.
GRACE_SECONDS = 2.0
FEW_TOOLS = 64
MAX_BACKGROUND_JOBS = 4
FIRST_PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 300.0
# On a busy machine, one batch of long definitions takes several seconds.
EXIT_WAIT_SECONDS = 10.0
_THREAD_NAME = "toolrank-build"


class Embeddable(Protocol):
    @property
    def embedded(self) -> bool: ...

    def embed(self, embedder: Embedder, progress: Progress) -> None: ...


@dataclass
class _Job:
    started: float = field(default_factory=time.monotonic)
    done_or_slow: threading.Event = field(default_factory=threading.Event)
    done: threading.Event = field(default_factory=threading.Event)


class Builder:
    """Runs one job at a time for each thing to embed, and leaves a failing encoder alone for a while."""

    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        self._pause = self._retry_at = 0.0
        self._told_of_building = False
        reset_now_and_after_fork(self)

    def _reset_threads(self) -> None:
        self._lock = threading.Lock()
        self._jobs: dict[Embeddable, _Job] = {}

    @property
    def resting(self) -> bool:
        return time.monotonic() < self._retry_at

    def failed(self, error: EncoderError) -> None:
        if not self._pause and threading.main_thread().is_alive():
            logger.warning("Ranking by keywords alone until the encoder works. %s", error)
        if not self.resting:
            self._pause = min(2 * self._pause or FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS)
            self._retry_at = time.monotonic() + self._pause

    def worked(self) -> None:
        self._pause = self._retry_at = 0.0

    def build(self, parts: Iterable[Embeddable], progress: Progress | None = None) -> None:
        """Return when all are embedded, or raise `EncoderError`."""
        for part in parts:
            while not part.embedded:
                with self._lock:
                    job = self._jobs.setdefault(part, mine := _Job())
                if job is mine:
                    self._run(part, job, progress)
                    break  # Examples that came since are the next search's to embed.
                job.done.wait()

    def start(self, parts: Iterable[Embeddable]) -> list[_Job]:
        """Have these embedded in the background."""
        pending = (part for part in parts if not (part.embedded or self.resting))
        return [job for part in pending if (job := self._background_job(part))]

    def ready_soon(self, parts: Sequence[Embeddable]) -> bool:
        """Start on these, and say whether they are embedded once any quick job has had its time."""
        for job in self.start(parts):
            job.done_or_slow.wait(job.started + GRACE_SECONDS - time.monotonic())
        ready = all(part.embedded for part in parts)
        if not (ready or self._told_of_building or self._pause):
            self._told_of_building = True
            logger.warning("Ranking by keywords alone while vectors are built.")
        return ready

    def _background_job(self, part: Embeddable) -> _Job | None:
        def run(job: _Job) -> None:
            try:
                self._run(part, job, None)
            except EncoderError as error:
                self.failed(error)
            finally:
                job.done_or_slow.set()

        with self._lock:
            if part not in self._jobs and len(self._jobs) < MAX_BACKGROUND_JOBS:
                self._jobs[part] = job = _Job()
                threading.Thread(target=run, args=[job], name=_THREAD_NAME, daemon=True).start()
            return self._jobs.get(part)

    def _run(self, part: Embeddable, job: _Job, progress: Progress | None) -> None:
        def report(done: int, total: int) -> None:
            if total > FEW_TOOLS:
                job.done_or_slow.set()
            if threading.current_thread().name == _THREAD_NAME and not threading.main_thread().is_alive():
                raise EncoderError("The process is ending")
            if progress:
                progress(done, total)

        try:
            part.embed(self.embedder, report)
            job.done_or_slow.set()
        finally:
            with self._lock:
                self._jobs.pop(part, None)
            job.done.set()


@atexit.register
def _let_batches_end() -> None:
    """A thread that is inside onnxruntime when Python shuts down can abort the process."""
    deadline = time.monotonic() + EXIT_WAIT_SECONDS
    for thread in threading.enumerate():
        if thread.name == _THREAD_NAME:
            with suppress(RuntimeError):
                thread.join(max(deadline - time.monotonic(), 0))
