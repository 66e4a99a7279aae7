"""The thread whose event loop holds connections to tool sources."""

import asyncio
import atexit
import logging
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

import anyio

from toolrank._closing import Closing

T = TypeVar("T")

_THREAD_NAME = "toolrank-upstreams"
# These log URLs and raw messages, which may hold secrets. toolrank reports the same failures without them.
_REVEALING_LOGGERS = ("httpx2", "mcp.client.sse", "mcp.client.stdio", "mcp.client.streamable_http")


def _from_another_thread(record: logging.LogRecord) -> bool:
    return record.threadName != _THREAD_NAME


class BackgroundLoop(Closing):
    """Runs coroutines for any thread. `close`, or the interpreter's exit, cancels them and waits."""

    def __init__(self) -> None:
        for name in _REVEALING_LOGGERS:
            logging.getLogger(name).addFilter(_from_another_thread)
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._scopes: dict[asyncio.Task[Any], anyio.CancelScope] = {}
        self._thread = threading.Thread(target=self._run, name=_THREAD_NAME, daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(self._tracked(work), self._loop)

    def close(self) -> None:
        atexit.unregister(self.close)
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()

    async def _tracked(self, work: Coroutine[Any, Any, T]) -> T:
        # `Task.cancel()` is lost if a connection fails at that very moment; a scope's cancellation is not.
        task = asyncio.current_task()
        assert task
        with anyio.CancelScope() as self._scopes[task]:
            try:
                return await work
            finally:
                del self._scopes[task]
        raise asyncio.CancelledError

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        await self._closing.wait()
        for scope in self._scopes.values():
            scope.cancel()
        await asyncio.gather(*self._scopes, return_exceptions=True)
