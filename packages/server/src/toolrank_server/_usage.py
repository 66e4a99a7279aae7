"""What calls leave behind: counts in the store and, if that is switched on, examples."""

import threading
from concurrent.futures import ThreadPoolExecutor

from cachetools import TTLCache

from toolrank import Hits, Retriever, Tool
from toolrank.adapter import log_once
from toolrank.adapter.server import shorten

SEARCH_KEPT_SECONDS = 600
_MAX_HITS_KEPT = 10_000
_MAX_BACKLOG = 1_000


class Usage:
    """Writes in the background, so that a slow store holds up no call."""

    def __init__(self, retriever: Retriever, *, learn: bool) -> None:
        self.learns = learn
        self._retriever = retriever
        self._found_by: TTLCache[tuple[str, str], str] = TTLCache(_MAX_HITS_KEPT, SEARCH_KEPT_SECONDS)
        self._lock = threading.Lock()
        self._writer = ThreadPoolExecutor(1, "toolrank-usage")
        self._room = threading.BoundedSemaphore(_MAX_BACKLOG)

    def searched(self, caller: str, query: str, hits: Hits) -> None:
        if self.learns:
            with self._lock:
                self._found_by.update(dict.fromkeys(((caller, hit.tool.id) for hit in hits), shorten(query)))

    def called(self, caller: str, tool: Tool, *, failed: bool) -> None:
        """A call that works makes an example of this caller's latest search that found the tool."""
        with self._lock:
            query = None if failed else self._found_by.pop((caller, tool.id), None)
        if self._room.acquire(blocking=False):
            self._writer.submit(self._write, caller, tool, failed, query)

    def close(self) -> None:
        self._writer.shutdown()

    def _write(self, caller: str, tool: Tool, failed: bool, query: str | None) -> None:
        try:
            if query:
                self._retriever.learn(query, [tool.id], caller=caller, from_use=True)
            if self._retriever.store:
                self._retriever.store.record_usage(tool.id, caller=caller, failed=failed)
        except Exception as error:
            log_once("A call could not be recorded", error)
        finally:
            self._room.release()
