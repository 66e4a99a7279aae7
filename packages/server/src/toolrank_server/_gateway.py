"""Searching and calling on behalf of a key. MCP and REST only translate to and from this."""

import asyncio
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from toolrank import Hits, Retriever, Tool, ToolrankError, ToolResult, UsageError
from toolrank.adapter.record import Record
from toolrank.adapter.server import Account, Inspector, SearchOptions, Upstreams, checked_arguments
from toolrank.extend import Planner
from toolrank_server._advice import instructions, run_with
from toolrank_server._audit import Audit
from toolrank_server._keys import OWNER, Key
from toolrank_server._keys_file import Right
from toolrank_server._links import Links
from toolrank_server._metrics import Metrics
from toolrank_server._policy import is_read_only
from toolrank_server._served import ServedTools, View
from toolrank_server._usage import Usage

if TYPE_CHECKING:
    from toolrank_server._relay import Relay

T = TypeVar("T")

# For this long after start-up, a request that could only fail waits for the servers that are starting.
GRACE_SECONDS = 10.0
_POLL_SECONDS = 0.05
_AILMENTS = {"starting": "still starting", "down": "down: ", "needs_login": ""}
# Part of a search holds the GIL, so more threads than this only contend for it.
_SEARCH_THREADS = min((os.cpu_count() or 1) + 2, 8)


class RefusedError(ToolrankError):
    """A request was not carried out. The message is for whoever sent it, model or person."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class CallRefusedError(RefusedError):
    """A call was refused, and the log has been told."""


class Gateway:
    def __init__(
        self, upstreams: Upstreams, retriever: Retriever, *, learn: bool, record: bool = False
    ) -> None:
        self._upstreams, self._retriever = upstreams, retriever
        self._served = ServedTools(upstreams, retriever)
        self._usage = Usage(retriever, learn=learn)
        # The flag does not take back the text that TOOLRANK_RECORD asks for.
        self.record = Record(retriever.store, Record().keep or record or None)
        self._planner = Planner(retriever=retriever, record=self.record.keep)
        self.learns, self.inspector = learn, Inspector(retriever)
        self._metrics = Metrics()
        self.audit = Audit(self._metrics, self.record)
        self.links = Links()
        # A search that waits for vectors can take minutes, and must hold up neither calls nor other searches.
        self._searchers = ThreadPoolExecutor(_SEARCH_THREADS, "toolrank-search")
        self._waiters = ThreadPoolExecutor(_SEARCH_THREADS, "toolrank-wait")
        self._grace_ends = 0.0

    def prepare(self, progress: Callable[[int, int], None]) -> None:
        """Wait for the sources' first answers, the model and the vectors, or raise `EncoderError`."""
        self._served.view(OWNER)
        self._retriever.prepare(progress=progress)

    def start(self) -> None:
        """Connect to sources, and have vectors built now and after each change, all in the background."""
        self._grace_ends = time.monotonic() + GRACE_SECONDS
        self._upstreams.on_change(self._warm_up)
        self._upstreams.start()
        self._warm_up()

    def close(self) -> None:
        self._usage.close()
        self._upstreams.close()
        self.record.flush()
        for threads in (self._searchers, self._waiters):
            threads.shutdown(wait=False, cancel_futures=True)

    def sources(self, key: Key) -> dict[str, str]:
        """The state of each source that the key may see."""
        statuses = self._upstreams.status(key.accounts).items()
        return {name: status.state for name, status in statuses if self._served.shows(key, name)}

    def unavailable(self, key: Key) -> dict[str, str]:
        """What ails each source that cannot be called now. A server's stderr is for the operator's log."""
        return {
            name: _AILMENTS[status.state] + status.cause.partition("\n")[0]
            for name, status in self._upstreams.status(key.accounts).items()
            if status.state in _AILMENTS and self._served.shows(key, name)
        }

    def notice(self, key: Key) -> str:
        """`unavailable`, for a model."""
        if not (unavailable := self.unavailable(key)):
            return ""
        ailing = "; ".join(f"{name} ({why})" for name, why in unavailable.items())
        advice = " If you need one that is starting, try again in a moment." if self._starting(key) else ""
        return f"These sources are not available now, so tools may be missing or fail: {ailing}.{advice}"

    def metrics(self, key: Key) -> bytes:
        shows = partial(self._served.shows, key)
        return self._metrics.render(len(self._upstreams.tools()), self.sources(OWNER), shows)

    async def view(self, key: Key) -> View:
        return await asyncio.to_thread(self._served.view, key)

    async def search(
        self, key: Key, query: str, k: int | None, **options: Unpack[SearchOptions]
    ) -> tuple[Hits, View]:
        """Search the tools that the key may see or, with `tools`, the caller's own."""

        def search(view: View) -> tuple[Hits, View]:
            started, hits = time.perf_counter(), self._rank(view, options, query, k)
            self.record.offer(view.roster.tools)
            self.audit.searched(options["caller"], query, hits, time.perf_counter() - started)
            return hits, view

        return await self._searching(key, options, search)

    async def find(self, key: Key, arguments: dict[str, Any]) -> str | None:
        """The answer to a model's search, or None if it has no query."""
        source = self._source_named(key, arguments.get("source"))
        text, too_early = await self._find(key, arguments, source)
        if too_early and time.monotonic() < self._grace_ends:
            await self.let_sources_start(key)
            text, _ = await self._find(key, arguments, source)
        return text

    async def rehearse(self, key: Key, work: Callable[[View, Callable[[str, int | None], Hits]], T]) -> T:
        """Let `work` search as the key would. Its searches are not counted, recorded or learnt from."""
        options = SearchOptions()

        def rank(view: View, query: str, k: int | None) -> Hits:
            return view.own(self._retriever.search(query, k, **options))

        return await self._searching(key, options, lambda view: work(view, partial(rank, view)))

    async def call(
        self,
        key: Key,
        name: str,
        arguments: object,
        *,
        caller: str = "",
        read_only: bool = False,
        relay: "Relay | None" = None,
    ) -> ToolResult:
        try:
            require(key, "call")
            await self._let_sources_start(key, until=lambda tool: name in (tool.id, tool.name), wanted=name)
            tool, values = await asyncio.to_thread(self._admit, key, name, arguments, read_only)
            account = self._account(key, tool)
        except RefusedError as error:
            meant = await asyncio.to_thread(self._served.meant, key, name)
            self.audit.refused_call(key, name, meant, error.status, caller)
            raise CallRefusedError(error.status, str(error)) from error
        started, outcome = time.perf_counter(), "cancelled"
        try:
            result = await asyncio.wrap_future(self._upstreams.call(tool, values, relay, account))
            outcome = "error" if result.is_error else "ok"
        finally:
            self.audit.called(key, tool, outcome, time.perf_counter() - started, caller)
        self._usage.called(key.scope(caller), tool, failed=result.is_error)
        self.links.note(key, tool, result)
        return result

    async def read(self, key: Key, uri: str) -> ToolResult:
        """A resource that one of this key's results linked to, while it may still use that tool."""
        require(key, "call")
        link = self.links.find(key, uri)
        if not (entry := link and (await self.view(key)).roster.find(link.tool_id)):
            raise RefusedError(HTTPStatus.NOT_FOUND, "No result of this key's calls here links to that uri.")
        return await asyncio.wrap_future(
            self._upstreams.read(entry.tool, uri, self._account(key, entry.tool))
        )

    async def let_sources_start(self, key: Key) -> None:
        """Wait for the servers that are starting, but not past the grace period."""
        await self._let_sources_start(key, until=lambda tool: False)

    async def learn(self, key: Key, query: str, names: Sequence[str], *, caller: str, from_use: bool) -> None:
        require(key, "search")
        self.require_learning()
        await asyncio.to_thread(self._learn, key, query, names, caller, from_use)

    def require_learning(self) -> None:
        if not self.learns:
            raise RefusedError(
                HTTPStatus.FORBIDDEN, "This server keeps no request text. Start it with --learn."
            )

    def refused(self, key: Key | None, error: ToolrankError, path: str) -> None:
        """Account for an error that a caller is about to be given."""
        if isinstance(error, RefusedError) and not isinstance(error, CallRefusedError):
            self.audit.refused(key, error.status, path)

    async def _find(self, key: Key, arguments: dict[str, Any], source: str) -> tuple[str | None, bool]:
        """The answer, and whether it is a poor one that a server which is starting may improve on."""
        options = SearchOptions(sources=[source] if source else None)
        is_early = any(source in ("", name) for name in self._starting(key))

        def find(view: View) -> tuple[str | None, bool]:
            access = self._planner.access()._replace(caller=key.scope())
            found = self._planner.find(
                view.roster, arguments, access, ranking=partial(self._rank, view, options)
            )
            if not found.query:
                return None, False
            if too_early := is_early and bool(found.note):
                found = replace(found, note="Nothing matches well yet, but not all servers have started.")
            tools = [entry.tool for entry in found.entries]
            text = found.text(dispatch=True, hints=True, run_with=run_with(tools))
            return "\n\n".join([text, *instructions(tools)]), too_early

        return await self._searching(key, options, find)

    async def _searching(self, key: Key, options: SearchOptions, search: Callable[[View], T]) -> T:
        """Narrow `options` to what the key may see, and run a search in a thread."""
        require(key, "search")
        wait = options.setdefault("wait", False)
        options["caller"] = key.scope(options.get("caller", ""))
        if options.get("tools") is None:
            options["sources"] = key.narrow(options.get("sources"))
            # Any tool is enough to answer with, unless the caller asked to wait.
            await self._let_sources_start(key, until=lambda tool: not wait)
        threads = self._waiters if wait else self._searchers

        def search_view() -> T:
            view = self._served.view(key)
            if (key.policy.limits_tools or view.forbidden) and options.get("tools") is None:
                options["where"] = view.narrow(options.get("where"))
            return search(view)

        return await asyncio.get_running_loop().run_in_executor(threads, search_view)

    def _rank(self, view: View, options: SearchOptions, query: str, k: int | None) -> Hits:
        started = time.perf_counter()
        hits = self._retriever.search(query, k, **options)
        if options.get("tools") is None:
            hits = view.own(hits)
            self._usage.searched(options["caller"], query, hits)
        self._metrics.searched(hits, time.perf_counter() - started)
        return hits

    def _admit(self, key: Key, name: str, arguments: object, read_only: bool) -> tuple[Tool, dict[str, Any]]:
        try:
            tool = self._served.view(key).find(name)
        except UsageError as error:
            raise RefusedError(HTTPStatus.NOT_FOUND, f"{error} {self.notice(key)}".strip()) from error
        if read_only and not is_read_only(tool):
            raise RefusedError(
                HTTPStatus.FORBIDDEN, f"{tool.id} is not marked read-only, and did not run. Use call_tool."
            )
        with _refusing(HTTPStatus.UNPROCESSABLE_ENTITY):
            return tool, checked_arguments(tool, arguments)

    def _account(self, key: Key, tool: Tool) -> Account | None:
        """The key's own credentials for a tool. A slip in the keys file must not lend it the server's."""
        if key.accounts and (slip := key.misspelt_upstream(tool.source, self._upstreams.status())):
            raise RefusedError(
                HTTPStatus.FORBIDDEN,
                f"This key has credentials for {slip!r}, which may be a misspelling of {tool.source!r}.",
            )
        return key.accounts.get(tool.source)

    def _learn(self, key: Key, query: str, names: Sequence[str], caller: str, from_use: bool) -> None:
        view = self._served.view(key)
        # As with a local retriever, use may be of tools that only a request carried.
        if not from_use and self._upstreams.tools():
            with _refusing(HTTPStatus.NOT_FOUND):
                names = [view.find(name).id for name in names]
        self._retriever.learn(query, names, caller=key.scope(caller), from_use=from_use)

    def _source_named(self, key: Key, given: object) -> str:
        if not (name := str(given or "").strip()):
            return ""
        sources = sorted(self.sources(key))
        if found := [one for one in sources if one == name] or [
            one for one in sources if one.lower() == name.lower()
        ]:
            return found[0]
        listed = ", ".join(sources)[:4000]
        raise RefusedError(HTTPStatus.NOT_FOUND, f"No source is named {name[:200]!r}. There are: {listed}.")

    def _starting(self, key: Key) -> list[str]:
        statuses = self._upstreams.status().items()
        return [
            name for name, status in statuses if status.state == "starting" and key.policy.may_permit(name)
        ]

    async def _let_sources_start(self, key: Key, until: Callable[[Tool], bool], wanted: str = "") -> None:
        """A `wanted` id says which server it needs, so that one is waited for past the grace period."""
        while starting := self._starting(key):
            worth_it = time.monotonic() < self._grace_ends or wanted.partition("/")[0] in starting
            if not worth_it or any(map(until, (await self.view(key)).tools)):
                return
            await asyncio.sleep(_POLL_SECONDS)

    def _warm_up(self) -> None:
        def search() -> None:
            self._served.view(OWNER)
            self._retriever.search("ready", 1, wait=False)

        with suppress(RuntimeError):  # Shutting down.
            self._searchers.submit(search)


def require(key: Key, right: Right) -> None:
    if right not in key.rights:
        raise RefusedError(HTTPStatus.FORBIDDEN, f"This key may not {right} tools.")


@contextmanager
def _refusing(status: HTTPStatus) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise RefusedError(status, str(error)) from error
