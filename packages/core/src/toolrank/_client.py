"""A retriever whose ranking is done by `toolrank serve`."""

import hashlib
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

from toolrank._closing import Closing
from toolrank._errors import RemoteError, UsageError
from toolrank._forks import reset_now_and_after_fork
from toolrank._hits import Hit, Hits
from toolrank._log import log_once
from toolrank._memo import Memo
from toolrank._searcher import Searcher, SearchOptions, check_search
from toolrank._sources.shapes import as_tool
from toolrank._tool import Tool, canonical_json

if TYPE_CHECKING:
    import httpx2

API_KEY_VARIABLE = "TOOLRANK_API_KEY"
# How long a search that must not wait gives the server, and how long it leaves a failed one alone.
HURRIED_SECONDS = 2.0
REST_SECONDS = 5.0

_NOT_MODIFIED, _LIST_UNKNOWN = 304, 409
_MAX_DIGESTS_KEPT = 1024
_TOOL_FIELDS = frozenset(field.name for field in fields(Tool))


@dataclass(frozen=True)
class _Copy:
    """The server's tools, as last fetched."""

    tools: tuple[Tool, ...] = ()
    etag: str = ""


class RemoteRetriever(Closing):
    """Searches through a toolrank server, wherever a `Retriever` would do. Safe for threads.

    `api_key` defaults to `TOOLRANK_API_KEY`. A search raises `RemoteError` if the server fails or takes
    over `timeout` seconds. With `wait=False`, as adapters search, it ranks by keywords here instead.
    """

    def __init__(self, url: str, *, api_key: str | None = None, timeout: float = 60.0) -> None:
        from toolrank._endpoint import public_url

        if not isinstance(url, str) or not url.strip().lower().startswith(("http://", "https://")):
            raise UsageError("RemoteRetriever takes a server's URL, such as http://127.0.0.1:8765")
        self._url = url.strip().rstrip("/").removesuffix("/mcp").removesuffix("/v1")
        self._shown_url = public_url(self._url)
        self._api_key = os.environ.get(API_KEY_VARIABLE) if api_key is None else api_key
        self._timeout = timeout
        self._copy = _Copy()
        self._digests: Memo[bytes, str] = Memo(_MAX_DIGESTS_KEPT)
        self._retry_at = 0.0
        reset_now_and_after_fork(self)

    def _reset_threads(self) -> None:
        from toolrank._endpoint import client

        self._http = client(self._api_key, self._timeout)

    @property
    def tools(self) -> list[Tool]:
        """The server's tools that this key may see."""
        return list(self._fetch_tools(self._timeout))

    def search(self, query: str, k: int | None = None, **options: Unpack[SearchOptions]) -> Hits:
        """As `Retriever.search`."""
        check_search(query, k, options)
        own = None if (given := options.get("tools")) is None else [as_tool(item) for item in given]
        if options.get("wait", True):
            return self._ask(query, k, own, options, self._timeout)
        if time.monotonic() >= self._retry_at:
            try:
                return self._ask(query, k, own, options, min(self._timeout, HURRIED_SECONDS))
            except RemoteError as error:
                self._retry_at = time.monotonic() + REST_SECONDS
                log_once("Ranking by keywords until the toolrank server answers", error)
        options["tools"] = self._copy.tools if own is None else own
        return replace(self._keywords.search(query, k, **options), degraded=True)

    async def asearch(self, query: str, k: int | None = None, **options: Unpack[SearchOptions]) -> Hits:
        """`search`, off the event loop."""
        import asyncio

        return await asyncio.to_thread(self.search, query, k, **options)

    def learn(
        self, request: str, tool_ids: Iterable[str], *, caller: str = "", from_use: bool = False
    ) -> None:
        """As `Retriever.learn`, for this key only. The server must run with `--learn`."""
        ids = [tool_ids] if isinstance(tool_ids, str) else list(tool_ids)
        body = {"query": request, "tool_ids": ids, "caller": caller, "from_use": from_use}
        self._read(self._send("/v1/feedback", body, self._timeout))

    def close(self) -> None:
        self._http.close()

    @cached_property
    def _keywords(self) -> Searcher:
        from toolrank._retriever import Retriever

        return Retriever(mode="keyword")

    def _ask(
        self, query: str, k: int | None, own: Sequence[Tool] | None, options: SearchOptions, timeout: float
    ) -> Hits:
        body = _question(query, k, options)
        if where := options.get("where"):
            body["ids"] = [
                tool.id for tool in (self._fetch_tools(timeout) if own is None else own) if where(tool)
            ]
        elif own is None and not body["wait"] and not self._copy.etag:
            with suppress(RemoteError):
                self._fetch_tools(timeout)  # To rank here if the server goes away.
        reply = (
            self._read(self._send("/v1/search", body, timeout))
            if own is None
            else self._rank(body, own, timeout)
        )
        try:
            hits = [_hit(item, own) for item in reply["hits"]]
            marks = reply["weak"], reply["degraded"], reply["tokens_saved"]
        except (LookupError, TypeError, UsageError) as error:
            raise self._stranger() from error
        # A tool may have changed under its id since `where` saw it.
        return Hits(tuple(hit for hit in hits if not where or where(hit.tool)), *marks)

    def _rank(self, body: dict[str, Any], tools: Sequence[Tool], timeout: float) -> dict[str, Any]:
        """A list is uploaded once, and from then on named by the digest that the server gave it."""
        content = hashlib.sha256(b"".join([tool.digest for tool in tools])).digest()
        if digest := self._digests.get(content):
            response = self._send("/v1/rank", {**body, "tools_digest": digest}, timeout)
            if response.status_code != _LIST_UNKNOWN:
                return self._read(response)
        # Metadata is never ranked, so it stays in this process.
        definitions = [{**tool.to_dict(), "metadata": {}} for tool in tools]
        reply = self._read(self._send("/v1/rank", {**body, "tools": definitions}, timeout))
        self._digests.put(content, reply.get("tools_digest", ""))
        return reply

    def _fetch_tools(self, timeout: float) -> tuple[Tool, ...]:
        copy = self._copy
        response = self._send("/v1/tools", None, timeout, {"If-None-Match": copy.etag} if copy.etag else {})
        if response.status_code != _NOT_MODIFIED:
            try:
                tools = tuple(map(_tool, self._read(response)["tools"]))
            except (LookupError, TypeError, UsageError) as error:
                raise self._stranger() from error
            self._copy = copy = _Copy(tools, response.headers.get("etag", ""))
        return copy.tools

    def _send(
        self, path: str, body: object, timeout: float, headers: Mapping[str, str] | None = None
    ) -> "httpx2.Response":
        import httpx2

        try:
            if body is None:
                return self._http.get(self._url + path, headers=headers, timeout=timeout)
            as_json = {"Content-Type": "application/json"}
            return self._http.post(
                self._url + path, content=canonical_json(body), headers=as_json, timeout=timeout
            )
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise RemoteError(f"{self._shown_url} did not answer: {type(error).__name__}: {error}") from None

    def _read(self, response: "httpx2.Response") -> dict[str, Any]:
        reply = None
        with suppress(ValueError):
            reply = response.json()
        if not response.is_success:
            detail = str(reply.get("detail", reply)) if isinstance(reply, dict) else response.reason_phrase
            if self._api_key:
                detail = detail.replace(self._api_key.strip(), "***")
            raise RemoteError(f"{self._shown_url} answered {response.status_code}: {detail[:500]}")
        if not isinstance(reply, dict):
            raise self._stranger()
        return reply

    def _stranger(self) -> RemoteError:
        return RemoteError(f"{self._shown_url} did not answer as a toolrank server does")


def _question(query: str, k: int | None, options: SearchOptions) -> dict[str, Any]:
    body: dict[str, Any] = {
        "query": query.encode(errors="replace").decode(),
        "caller": options.get("caller", ""),
        "wait": options.get("wait", True),
    }
    body |= {name: int(n) for name, n in (("k", k), ("max_tokens", options.get("max_tokens"))) if n}
    if (sources := options.get("sources")) is not None:
        body["sources"] = [sources] if isinstance(sources, str) else list(sources)
    return body


def _tool(item: Mapping[str, Any]) -> Tool:
    return Tool(**{name: item[name] for name in item if name in _TOOL_FIELDS})


def _hit(item: Mapping[str, Any], own: Sequence[Tool] | None) -> Hit:
    tool = _tool(item) if own is None else own[item["index"]]
    reasons = item["named"], tuple(item["terms"]), item["similarity"], item["part"], item.get("example")
    return Hit(tool, item["score"], *reasons)
