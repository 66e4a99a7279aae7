"""One MCP server over time: connected on first use, followed for changes, reconnected with back-off."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from http import HTTPStatus
from typing import Any, TypeAlias

import anyio
import httpx2
from mcp import MCPError, types
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from toolrank._calls.results import ToolResult
from toolrank._calls.status import SourceStatus
from toolrank._errors import LimitError
from toolrank._sources.credentials import LoginNeededError
from toolrank._sources.documents import within_depth
from toolrank._sources.mcp_relay import Call, Offer, Relay
from toolrank._sources.mcp_session import Session, connect, describe
from toolrank._sources.mcp_sign_in import logins_version
from toolrank._sources.secrets import Redactor
from toolrank._sources.settings import Source
from toolrank._tool import Tool, canonical_json

logger = logging.getLogger("toolrank")

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60.0
# For servers that change without saying so.
POLL_SECONDS = 300.0
_NOT_REPEATED = "The call may have run, and was not sent again."
# The SDK's own errors for an HTTP response that it cannot use. They say less than the status does.
_SDK_WORDS = ("Server returned an error response", "Not Found", "Unexpected content type")

_Request: TypeAlias = Callable[[Session, Call], Awaitable[ToolResult]]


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
        offer: Offer | None = None,
    ) -> None:
        self._offer = offer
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

    async def call(self, name: str, arguments: Mapping[str, Any], relay: Relay | None = None) -> ToolResult:
        async def request(session: Session, call: Call) -> ToolResult:
            return _as_result(await session.call(name, arguments, call))

        return await self._send_once(request, relay)

    async def read(self, uri: str) -> ToolResult:
        """A resource, as a result that embeds it."""

        async def request(session: Session, call: Call) -> ToolResult:
            contents = (await session.read(uri, call)).contents
            return ToolResult(tuple({"type": "resource", "resource": _wire(one)} for one in contents))

        return await self._send_once(request, None)

    async def roots_changed(self) -> None:
        if self._session:
            await self._session.roots_changed()

    async def aclose(self) -> None:
        self._life.cancel()
        self._settle()

    async def _send_once(self, request: _Request, relay: Relay | None) -> ToolResult:
        if (session := await self.connected()) and await session.is_forgotten():
            self._abandon(session)
            session = await self.connected()
        if session is None:
            return self._error(f"is down: {self.status.cause or 'it was closed'}")
        call = Call(self._deadline(session), relay)
        call.restart_clock()
        with call.scope:
            self._calls.add(call.scope)
            try:
                return await request(session, call)
            except (MCPError, ValueError, RuntimeError, LimitError, OAuthError) as error:
                return self._failed(session, call, error)
            finally:
                self._calls.discard(call.scope)
        session.stale.set()
        if session is self._session:
            return self._error(f"gave no answer within {call.seconds:g} s. {_NOT_REPEATED}")
        return self._error(f"went away during the call. {_NOT_REPEATED}")

    def _failed(self, session: Session, call: Call, error: Exception) -> ToolResult:
        if call.status != HTTPStatus.TOO_MANY_REQUESTS:
            session.stale.set()  # Listing again finds out whether the tool, or the session, is gone.
        if failure := session.sign_in_failure(error):
            return self._error(f"did not run the call: {failure}")
        if isinstance(error, SessionNotFoundError):
            self._abandon(session)
            return self._error(f"answered 404, and has lost its session. {_NOT_REPEATED}")
        if isinstance(error, ConnectionClosedError) and not call.refusal:
            self._abandon(session)
            if isinstance(error.__cause__, httpx2.ConnectError) and not call.status:
                return self._error(f"is down: {describe(error)}")
            return self._error(f"went away during the call. {_NOT_REPEATED}")
        said = describe(error)
        if isinstance(error, MCPError) and error.code == types.URL_ELICITATION_REQUIRED:
            said += f" {canonical_json(error.error.data).decode()}"  # The pages that the user has to visit.
        if call.refusal:
            said = call.refusal if said.startswith(_SDK_WORDS) else f"{call.refusal}: {said}"
        return self._error(f"failed: {said}")

    def _error(self, what: str) -> ToolResult:
        return ToolResult.error(self._redact(f"The server {self.name!r} {what}"))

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
                began, logins = anyio.current_time(), logins_version()
                try:
                    await self._hold()
                except Exception as error:
                    self._went_down(error, anyio.current_time() - began)
                if anyio.current_time() - began > LONGEST_PAUSE:
                    pause = FIRST_PAUSE
                await anyio.sleep(FIRST_PAUSE)
                with anyio.move_on_after(pause - FIRST_PAUSE):
                    await self._until_wanted(logins)
                pause = min(pause * 2, LONGEST_PAUSE)

    async def _until_wanted(self, logins: object) -> None:
        """Until a call needs the server or, if it lacks a login, someone has signed in."""
        while self.status.state == "needs_login" and not self._wanted.is_set():
            if logins_version() != logins:
                return
            await anyio.sleep(FIRST_PAUSE)
        await self._wanted.wait()

    async def _hold(self) -> None:
        """Connect, and keep the tools current until the session fails."""
        async with (
            connect(self._locate(), self._redact, self._connect_timeout, self._offer) as session,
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
            await self._list_again(session)
            if self._session is None:  # A call lost its stream, yet the server is well.
                self._session = session
                self._settle()
            await asyncio.to_thread(self._on_tools, session.tools)
            await anyio.sleep(0.1)  # A burst of notifications is one change.

    async def _list_again(self, session: Session) -> None:
        try:
            # A server that does one thing at a time may have to finish a call first.
            with anyio.fail_after(max(self._deadline(session), self._connect_timeout)):
                await session.list_tools()
        except (MCPError, TimeoutError, OAuthError) as error:
            is_lost = isinstance(error, SessionNotFoundError) or await session.is_forgotten()
            if is_lost or not (self._calls and session.calls_stand_alone):
                raise
            # Running calls may yet be answered, so the session ends only after them.
            await anyio.sleep(FIRST_PAUSE)
            session.stale.set()

    def _went_down(self, error: Exception, seconds: float) -> None:
        was, cause = self.status.state, self._redact(describe(error))
        self.status = SourceStatus("needs_login" if isinstance(error, LoginNeededError) else "down", cause)
        if was != self.status.state:
            logger.warning("%s is down and will be tried again: %s", self.name, cause)
        if was != "ready":  # Those who came as a session ended wait for the first attempt after it.
            self._hung = seconds >= self._connect_timeout
            self._settle()

    def _settle(self) -> None:
        self._wanted.clear()
        self._settled.set()
        self._settled = asyncio.Event()


def _as_result(result: types.CallToolResult) -> ToolResult:
    # To its clients, the server that answers is toolrank.
    meta = {name: value for name, value in (result.meta or {}).items() if name != types.SERVER_INFO_META_KEY}
    within_depth([result.structured_content, meta], "Its answer")
    content = tuple(map(_wire, result.content))
    return ToolResult(content, result.structured_content, result.is_error, meta or None)


def _wire(part: Any) -> dict[str, Any]:
    return dict(part.model_dump(mode="json", by_alias=True, exclude_unset=True))
