"""One MCP server over time: connected on first use, followed for changes, reconnected with back-off."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Mapping
from typing import Any

import anyio
from mcp import MCPError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types import CallToolResult

from toolrank._calls.results import ToolResult
from toolrank._calls.status import SourceStatus
from toolrank._sources.mcp_session import Session, connect, describe
from toolrank._sources.secrets import Redactor
from toolrank._sources.settings import Source
from toolrank._tool import Tool

logger = logging.getLogger("toolrank")

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60.0
# For servers that change without saying so.
POLL_SECONDS = 300.0


class McpServer:
    """Lives on one event loop. One task owns the session, since the SDK must be left where it was entered."""

    def __init__(
        self,
        name: str,
        locate: Callable[[], Source],
        on_tools: Callable[[list[Tool]], None],
        *,
        spawn: Callable[[Coroutine[Any, Any, None]], object],
        timeout: float,
        connect_timeout: float,
    ) -> None:
        self.name, self.status = name, SourceStatus("starting")
        self._locate, self._on_tools, self._spawn = locate, on_tools, spawn
        self._timeout, self._connect_timeout = timeout, connect_timeout
        self._redact = Redactor()
        self._started = False
        self._session: Session | None = None
        self._hung = False
        self._calls: set[anyio.CancelScope] = set()
        self._life = anyio.CancelScope()
        self._wanted, self._settled = asyncio.Event(), asyncio.Event()

    async def connected(self) -> Session | None:
        """The session, after the next attempt to connect if there is none now."""
        if not self._started:
            self._started = True
            self._spawn(self._own())
        # Nobody is made to wait again for a server that used up its whole deadline last time.
        if self._session is None and not self._hung and not self._life.cancel_called:
            self._wanted.set()
            await self._settled.wait()
        return self._session

    async def call(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        for _ in range(2):
            if (session := await self.connected()) is None:
                break
            try:
                return await self._send(session, name, arguments)
            except SessionNotFoundError:  # It restarted, and refused the call without running it.
                self._abandon(session)
        return ToolResult.error(f"The server {self.name!r} is down: {self.status.cause or 'it was closed'}")

    async def aclose(self) -> None:
        self._life.cancel()
        self._settle()

    async def _send(self, session: Session, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        seconds = self._deadline(session)
        with anyio.move_on_after(seconds) as scope:
            self._calls.add(scope)
            try:
                return _as_result(await session.call(name, arguments))
            except SessionNotFoundError:
                raise
            except ConnectionClosedError:
                self._abandon(session)
            except (MCPError, ValueError, RuntimeError) as error:
                session.stale.set()  # Listing again finds out whether the tool, or the session, is gone.
                return ToolResult.error(self._redact(f"The server {self.name!r} failed: {describe(error)}"))
            finally:
                self._calls.discard(scope)
        session.stale.set()
        what = (
            f"gave no answer within {seconds:g} s"
            if session is self._session
            else "went away during the call"
        )
        return ToolResult.error(
            f"The server {self.name!r} {what}. The call may have run, and was not sent again."
        )

    def _deadline(self, session: Session) -> float:
        return session.settings.timeout or self._timeout

    def _abandon(self, session: Session) -> None:
        if session is self._session:
            self._session = None
        session.stale.set()

    async def _own(self) -> None:
        pause = FIRST_PAUSE
        with self._life:
            while True:
                began = anyio.current_time()
                try:
                    await self._hold()
                except Exception as error:
                    self._went_down(self._redact(describe(error)), anyio.current_time() - began)
                if anyio.current_time() - began > LONGEST_PAUSE:
                    pause = FIRST_PAUSE
                await anyio.sleep(FIRST_PAUSE)
                with anyio.move_on_after(pause - FIRST_PAUSE):
                    await self._wanted.wait()
                pause = min(pause * 2, LONGEST_PAUSE)

    async def _hold(self) -> None:
        """Connect, and keep the tools current until the session fails."""
        async with (
            connect(self._locate(), self._redact, self._connect_timeout) as session,
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(session.listen)
            await asyncio.to_thread(self._on_tools, session.tools)
            self._session, self._hung, self.status = session, False, SourceStatus("ready")
            self._settle()
            try:
                await self._follow(session)
            finally:
                self._session = None
                for call in self._calls:
                    call.cancel()

    async def _follow(self, session: Session) -> None:
        while True:
            with anyio.move_on_after(POLL_SECONDS):
                await session.stale.wait()
            session.stale.clear()
            # A server that does one thing at a time may have to finish a call first.
            with anyio.fail_after(max(self._deadline(session), self._connect_timeout)):
                await session.list_tools()
            if self._session is None:  # A call lost its stream, yet the server is well.
                self._session = session
                self._settle()
            await asyncio.to_thread(self._on_tools, session.tools)
            await anyio.sleep(0.1)  # A burst of notifications is one change.

    def _went_down(self, cause: str, seconds: float) -> None:
        was, self.status = self.status.state, SourceStatus("down", cause)
        if was != "down":
            logger.warning("%s is down and will be tried again: %s", self.name, cause)
        if was != "ready":  # Those who came as a session ended wait for the first attempt after it.
            self._hung = seconds >= self._connect_timeout
            self._settle()

    def _settle(self) -> None:
        self._wanted.clear()
        self._settled.set()
        self._settled = asyncio.Event()


def _as_result(result: CallToolResult) -> ToolResult:
    blocks = (block.model_dump(mode="json", by_alias=True, exclude_unset=True) for block in result.content)
    return ToolResult(tuple(blocks), result.structured_content, result.is_error, result.meta)
