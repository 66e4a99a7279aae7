"""Calling ingested tools: MCP servers and HTTP APIs, from any thread or event loop."""

import asyncio
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import anyio

from toolrank._background import BackgroundLoop
from toolrank._calls.catalogue import LiveCatalogue, SourceEntry, SourceLike
from toolrank._calls.results import ToolResult
from toolrank._calls.status import SourceStatus
from toolrank._closing import Closing
from toolrank._errors import ToolrankError, UsageError, needs_extra
from toolrank._forks import reset_now_and_after_fork
from toolrank._sources.credentials import Account
from toolrank._sources.mcp_relay import Offer, Relay
from toolrank._sources.openapi.routes import READ_METHODS
from toolrank._sources.reading import CONNECT_SECONDS
from toolrank._sources.records import Record, from_record, is_server
from toolrank._sources.secrets import Redactor
from toolrank._sources.settings import Settings
from toolrank._tool import Tool

if TYPE_CHECKING:
    from toolrank._calls.http import HttpApi
    from toolrank._calls.mcp_server import McpServer
    from toolrank._store import Store

T = TypeVar("T")

CALL_SECONDS = 60.0
ACCOUNT_IDLE_SECONDS = 1800.0
_FOLLOW_SECONDS = 1.0

# A source, and whose connection to it: an account's own, or the shared one.
_Line: TypeAlias = tuple[str, Account | None]


class Upstreams(Closing):
    """The tools of MCP configs, specs and tool files (`sources`) and of a `store`, and the way to call them.

    A stored server starts on the first call to it. One in a config starts when its tools are first needed.
    With `elicitation`, servers are told that they may ask questions. `roots` are the folders to work in.
    """

    def __init__(
        self,
        sources: Iterable[SourceLike] = (),
        store: "str | os.PathLike[str] | Store | None" = None,
        *,
        timeout: float = CALL_SECONDS,
        connect_timeout: float = CONNECT_SECONDS,
        elicitation: bool = False,
        roots: Sequence[str] | None = None,
    ) -> None:
        self._offer = Offer(elicitation, roots)
        self._resolved: dict[str, tuple[Record, Settings | str]] = {}
        self._timeout, self._connect_timeout = timeout, connect_timeout
        self._own_store = None
        if isinstance(store, str | os.PathLike):
            from toolrank._store import open_store

            store = self._own_store = open_store(store)
        self._catalogue = LiveCatalogue(sources, store)
        self._closed = False
        reset_now_and_after_fork(self)

    def _reset_threads(self) -> None:
        self._lock = threading.RLock()
        self._loop: BackgroundLoop | None = None
        self._first_lists: Future[None] | None = None
        self._listed_first: frozenset[str] = frozenset()
        self._waits = True
        # These belong to the loop's thread.
        self._servers: dict[_Line, tuple[Record, McpServer]] = {}
        self._apis: dict[_Line, tuple[Record, HttpApi]] = {}
        self._running: Counter[_Line] = Counter()
        self._last_used: dict[_Line, float] = {}

    def start(self) -> None:
        """Connect and follow the store in the background. From now on `tools()` waits for neither."""
        with self._lock:
            if self._waits:
                self._waits = False
                self._list_configured()
                self._submit(self._follow_store())

    def tools(self) -> Sequence[Tool]:
        """The current tools: the same object until something changes."""
        if self._waits and not self._closed:
            if (first_lists := self._list_configured()) is not None:
                wait([first_lists])
            self._catalogue.refresh()
        return self._catalogue.tools

    def on_change(self, listener: Callable[[], object]) -> None:
        """Call `listener` after each change to the tools. It may run on any thread, and must be quick."""
        self._catalogue.listeners.append(listener)

    def call(
        self,
        tool: Tool,
        arguments: Mapping[str, Any],
        relay: Relay | None = None,
        account: Account | None = None,
    ) -> Future[ToolResult]:
        """Start a call. Failures come back as error results; cancelling the future cancels the call."""
        return self._submit(self._call(tool, arguments, relay, account))

    def read(self, tool: Tool, uri: str, account: Account | None = None) -> Future[ToolResult]:
        """Start to read a resource from a tool's server. The result embeds it."""
        return self._submit(self._read(tool, uri, account))

    def set_roots(self, roots: Sequence[str]) -> None:
        """Replace the roots that were given at first, and tell the servers."""
        self._offer.roots = roots
        self._submit(self._announce_roots())

    def forbids(self, tool: Tool) -> bool:
        """Whether this is a write to an API that can be called, but only to read."""
        route, name = tool.metadata.get("http"), self._catalogue.source_of(tool) or ""
        if not isinstance(route, Mapping) or route.get("method") in READ_METHODS:
            return False
        settings = self._settings(name)
        return isinstance(settings, Settings) and bool(settings.base_url) and not settings.allow_writes

    def status(self, accounts: Mapping[str, Account] | None = None) -> dict[str, SourceStatus]:
        """Of the shared connections, or of those that `accounts` have opened."""
        return {name: self._status(name, (accounts or {}).get(name)) for name in self._catalogue.entries}

    def close(self) -> None:
        """End every session and child process. Running calls are cut short."""
        with self._lock:
            self._closed, loop, self._loop = True, self._loop, None
        if loop is not None:
            loop.close()
        if self._own_store is not None:
            self._own_store.close()

    def _status(self, name: str, account: Account | None) -> SourceStatus:
        if held := self._servers.get((name, account)) or self._servers.get((name, None)):
            return held[1].status
        entry = self._catalogue.entries.get(name)
        if isinstance(cause := self._settings(name), str):
            return SourceStatus("down", cause)
        if entry is None or not is_server(entry.record):
            return SourceStatus("ready")
        return SourceStatus("starting" if name in self._listed_first else "idle")

    def _settings(self, name: str) -> Settings | str:
        """A source's settings, or why they cannot be used, such as a variable that is not set."""
        entry = self._catalogue.entries.get(name)
        if entry is None or "entry" not in entry.record:
            return Settings()
        if name not in self._resolved or self._resolved[name][0] != entry.record:
            redact = Redactor()
            try:
                self._resolved[name] = (entry.record, from_record(name, entry.record).resolve(redact))
            except ToolrankError as error:
                self._resolved[name] = (entry.record, redact(str(error)))
        return self._resolved[name][1]

    def _submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        with self._lock:
            if self._closed:
                work.close()
                raise UsageError("These tools' connections were closed")
            if self._loop is None:
                self._loop = BackgroundLoop()
                self._loop.submit(self._close_apis_at_the_end())
            return self._loop.submit(work)

    def _needs_listing(self, entry: SourceEntry) -> bool:
        """No call would ever start a stored server whose ingest failed, so it is tried in the background."""
        return is_server(entry.record) and not (entry.is_stored and (entry.tools or self._waits))

    def _list_configured(self) -> Future[None] | None:
        with self._lock:
            if self._first_lists is None:
                entries = self._catalogue.entries.items()
                if names := [name for name, entry in entries if self._needs_listing(entry)]:
                    _server_class()  # Without the extra, fail here, where the caller sees it.
                    self._listed_first = frozenset(names)
                    self._first_lists = self._submit(self._connect(names))
            return self._first_lists

    async def _connect(self, names: Sequence[str]) -> None:
        entries = self._catalogue.entries
        await asyncio.gather(*(self._server(name, entries[name].record).connected() for name in names))

    async def _follow_store(self) -> None:
        while True:
            await asyncio.sleep(_FOLLOW_SECONDS)
            await asyncio.to_thread(self._catalogue.refresh)
            await self._drop_outdated()

    async def _announce_roots(self) -> None:
        await asyncio.gather(*(server.roots_changed() for _, server in self._servers.values()))

    async def _read(self, tool: Tool, uri: str, account: Account | None) -> ToolResult:
        name = self._catalogue.source_of(tool) or ""
        if (entry := self._catalogue.entries.get(name)) is None or not is_server(entry.record):
            return ToolResult.error(f"{tool.id} has no MCP server to read a resource from.")
        with self._using((name, account)):
            return await self._server(name, entry.record, account).read(uri)

    async def _call(
        self, tool: Tool, arguments: Mapping[str, Any], relay: Relay | None, account: Account | None
    ) -> ToolResult:
        await self._drop_outdated()
        name = self._catalogue.source_of(tool) or ""
        if (entry := self._catalogue.entries.get(name)) is None:
            return ToolResult.error(f"{tool.id} is no longer offered by its source.")
        try:
            with self._using((name, account)):
                if is_server(entry.record):
                    return await self._server(name, entry.record, account).call(tool.name, arguments, relay)
                if "http" in tool.metadata:
                    return await self._call_api(name, entry.record, tool, arguments, account)
        except ToolrankError as error:
            return ToolResult.error(f"{name}: {error}")
        except asyncio.CancelledError:
            if not self._closed:
                raise
            return ToolResult.error(f"toolrank shut down during the call to {tool.id}, which may have run.")
        return ToolResult.error(
            f"{tool.id} cannot be called: it is a definition from a file, with no server or API behind it."
        )

    @contextmanager
    def _using(self, line: _Line) -> Iterator[None]:
        self._running[line] += 1
        try:
            yield
        finally:
            self._running -= Counter([line])
            self._last_used[line] = time.monotonic()

    def _server(self, name: str, record: Record, account: Account | None = None) -> "McpServer":
        if (name, account) not in self._servers:
            server = _server_class()(
                name,
                lambda: replace(from_record(name, record), account=account),
                # What one account is offered is not for everyone to see.
                (lambda tools: None) if account else partial(self._catalogue.listed, name, record),
                spawn=self._submit,
                timeout=self._timeout,
                connect_timeout=self._connect_timeout,
                offer=self._offer,
            )
            self._servers[name, account] = (record, server)
        return self._servers[name, account][1]

    async def _call_api(
        self, name: str, record: Record, tool: Tool, arguments: Mapping[str, Any], account: Account | None
    ) -> ToolResult:
        if (name, account) not in self._apis:
            with needs_extra("http"):
                from toolrank._calls.http import HttpApi

            source = replace(from_record(name, record), account=account)
            settings = source.resolve(Redactor()) if "entry" in record else Settings()
            api = HttpApi(settings.base_url or None, settings.headers, settings.allow_writes, self._timeout)
            self._apis[name, account] = (record, api)
        return await self._apis[name, account][1].call(tool, arguments)

    async def _drop_outdated(self) -> None:
        """Let go of sources that an ingest removed, or gave other settings, and of idle accounts."""
        entries = self._catalogue.entries
        for held in (self._servers, self._apis):
            for line in list(held):
                entry = entries.get(line[0])
                if line in held and (entry is None or entry.record != held[line][0] or self._is_idle(line)):
                    self._last_used.pop(line, None)
                    await held.pop(line)[1].aclose()

    def _is_idle(self, line: _Line) -> bool:
        seconds = time.monotonic() - self._last_used.get(line, 0)
        return line[1] is not None and not self._running[line] and seconds > ACCOUNT_IDLE_SECONDS

    async def _close_apis_at_the_end(self) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            with anyio.CancelScope(shield=True):
                for _, api in list(self._apis.values()):
                    await api.aclose()


def _server_class() -> "type[McpServer]":
    with needs_extra("mcp"):
        from toolrank._calls.mcp_server import McpServer
    return McpServer
