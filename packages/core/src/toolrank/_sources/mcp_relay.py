"""Whose call a server's log message or question belongs to, when many clients share one session."""

import asyncio
import math
from collections.abc import Collection, Hashable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol

import anyio

QUESTION_SECONDS = 600.0
# How long a question waits for other clients' calls to end, which shows whose it is.
_HOLD_SECONDS = 30.0
# How long a server may go on with a call that was cut short.
_LINGER_SECONDS = 2.0
_POLL_SECONDS = 0.05


class Relay(Protocol):
    """The way back to the client that made a call. Its methods are called from another thread."""

    client: Hashable
    """Equal for the calls of one client."""
    answers: Collection[str]
    """What the client can be asked for: `form`, `url` and `roots`."""
    log_level: str | None
    wants_progress: bool

    def notify(self, method: str, params: dict[str, Any]) -> None: ...

    def ask(self, method: str, params: dict[str, Any]) -> Future[dict[str, Any]]: ...


@dataclass
class Offer:
    """What toolrank tells servers that it can give them. `roots` are paths or URIs."""

    elicitation: bool = False
    roots: Sequence[str] | None = None


@dataclass(eq=False)
class Call:
    """One request in flight. Progress restarts its `seconds`, and the time a person takes does not count."""

    seconds: float
    relay: Relay | None = None
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    status: int = 0
    refusal: str = ""
    """What was wrong with the HTTP response, which the SDK's errors leave out."""
    ended: float | None = None
    cut_short: bool = False
    questions: int = 0

    @property
    def client(self) -> Hashable:
        return self.relay.client if self.relay else None

    def restart_clock(self) -> None:
        self.scope.deadline = math.inf if self.questions else anyio.current_time() + self.seconds

    async def progress(self, progress: float, total: float | None, message: str | None) -> None:
        self.restart_clock()
        if self.relay:
            params = {"progress": progress, "total": total, "message": message}
            self.relay.notify("notifications/progress", params)

    async def ask(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        assert self.relay
        self.questions += 1
        self.restart_clock()
        try:
            with anyio.fail_after(QUESTION_SECONDS):
                return await asyncio.wrap_future(self.relay.ask(method, params))
        finally:
            self.questions -= 1
            self.restart_clock()


# The SDK carries a request's context to its HTTP exchange, and on to whatever arrives on that stream.
current_call: ContextVar[Call | None] = ContextVar("current_call", default=None)


class Calls:
    """A session's calls. Where the transport does not name one, a message is relayed only beyond doubt."""

    def __init__(self) -> None:
        self._calls: list[Call] = []
        self._held = 0

    @contextmanager
    def running(self, call: Call) -> Iterator[None]:
        self._calls = [*self._possible(), call]
        token = current_call.set(call)
        try:
            yield
        except asyncio.CancelledError:
            call.cut_short = True
            raise
        finally:
            call.ended = anyio.current_time()
            current_call.reset(token)
            self._calls = self._possible()

    def sender(self) -> Call | None:
        """The call that the notification being handled is about."""
        named = current_call.get()
        return _of_one_client([named] if named else self._possible())

    async def asker(self) -> Call | None:
        """The call that the question being handled is about. It is one that cannot end unanswered."""
        if named := current_call.get():
            return _of_one_client([named])
        suspects = self._possible()
        self._held += 1
        try:
            with anyio.move_on_after(_HOLD_SECONDS):
                # With as many questions held as calls running, none would ever end, so the last gives way.
                gives_way = self._held >= sum(call.ended is None for call in suspects)
                while len({call.client for call in suspects}) > 1:
                    if gives_way or any(call.cut_short for call in suspects):
                        return None
                    await anyio.sleep(_POLL_SECONDS)
                    suspects = [call for call in suspects if call.ended is None or call.cut_short]
        finally:
            self._held -= 1
        return _of_one_client(suspects)

    def _possible(self) -> list[Call]:
        recently = anyio.current_time() - _LINGER_SECONDS
        return [one for one in self._calls if one.ended is None or (one.cut_short and one.ended > recently)]


def _of_one_client(calls: Sequence[Call]) -> Call | None:
    running = [call for call in reversed(calls) if call.ended is None]
    if not running or len({call.client for call in calls}) > 1:
        return None
    return min(running, key=lambda call: call.questions)
