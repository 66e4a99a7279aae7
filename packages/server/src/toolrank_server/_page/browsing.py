"""The Tools tab: a key's tools a page at a time, their sources, and what `toolrank check` finds."""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Annotated, Any
from weakref import WeakKeyDictionary

from fastapi import Query, Request, Response

from toolrank import Tool
from toolrank.adapter.server import Inspector
from toolrank_server._gateway import Gateway, require
from toolrank_server._page.replies import outline, reply
from toolrank_server._served import View

PAGE_SIZE = 50


class _Shelf:
    """What is worked out once for a view. It must not refer to the view, which would then never be freed."""

    def __init__(self, tools: Sequence[Tool], inspector: Inspector) -> None:
        self._tools, self._inspector = tools, inspector
        self._checking = threading.Lock()
        self._findings: dict[str, list[dict[str, str]]] = {}
        self.compared_vectors: bool | None = None

    @cached_property
    def _texts(self) -> list[str]:
        return [f"{tool.id} {tool.description}".casefold() for tool in self._tools]

    @cached_property
    def sizes(self) -> Counter[str]:
        return Counter(tool.source for tool in self._tools)

    def matching(self, text: str) -> list[Tool]:
        """The tools that hold every word, with those that hold them in the id first."""
        words, rows = set(text.casefold().split()), list(range(len(self._tools)))
        for word in words:
            rows = [row for row in rows if word in self._texts[row]]
        tools = [self._tools[row] for row in rows]
        if words:
            tools.sort(key=lambda tool: not all(word in tool.id.casefold() for word in words))
        return tools

    def check(self) -> dict[str, list[dict[str, str]]]:
        """Findings by tool id. The first time, and again when vectors have been built, this takes a while."""
        with self._checking:
            if (can_compare := self._inspector.can_compare(self._tools)) != self.compared_vectors:
                findings: dict[str, list[dict[str, str]]] = {}
                for id, kind, text in self._inspector.findings(self._tools):
                    findings.setdefault(id, []).append({"kind": kind, "text": text})
                self._findings, self.compared_vectors = findings, can_compare
            return self._findings

    def found_in(self, tool: Tool) -> list[dict[str, str]]:
        """As of the last check, so that no list waits for one."""
        return self._findings.get(tool.id, [])


class Browsing:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._shelves: WeakKeyDictionary[View, _Shelf] = WeakKeyDictionary()

    async def tools(
        self,
        request: Request,
        text: Annotated[str, Query(max_length=200)] = "",
        source: str = "",
        finding: str = "",
        offset: Annotated[int, Query(ge=0)] = 0,
    ) -> Response:
        def listing(view: View, shelf: _Shelf) -> dict[str, Any]:
            tools = [tool for tool in shelf.matching(text) if source in ("", tool.source)]
            if finding:
                flawed = {id for id, found in shelf.check().items() if finding in _kinds(found)}
                tools = [tool for tool in tools if tool.id in flawed]
            page = tools[offset : offset + PAGE_SIZE]
            rows = [{**outline(tool), "findings": _kinds(shelf.found_in(tool))} for tool in page]
            return {"tools": rows, "count": len(tools), "of": len(view.tools), "page_size": PAGE_SIZE}

        return await self._answer(request, listing)

    async def tool(self, request: Request, id: str) -> Response:
        def definition(view: View, shelf: _Shelf) -> dict[str, Any]:
            tool = view.find(id)
            return {**tool.to_dict(), "findings": shelf.found_in(tool)}

        return await self._answer(request, definition)

    async def sources(self, request: Request) -> Response:
        def health(view: View, shelf: _Shelf) -> list[dict[str, Any]]:
            states, problems = self._gateway.sources(request.auth), self._gateway.unavailable(request.auth)
            return [
                {
                    "name": name,
                    "tools": shelf.sizes[name],
                    "state": states.get(name, "ready"),
                    "problem": problems.get(name, ""),
                }
                for name in sorted(
                    {*states, *shelf.sizes} - {""}, key=lambda name: (name not in problems, name)
                )
            ]

        return await self._answer(request, health)

    async def findings(self, request: Request) -> Response:
        def counts(view: View, shelf: _Shelf) -> dict[str, Any]:
            kinds = Counter(kind for found in shelf.check().values() for kind in _kinds(found))
            return {"counts": dict(kinds), "compared_vectors": shelf.compared_vectors}

        return await self._answer(request, counts)

    async def _answer(self, request: Request, work: Callable[[View, _Shelf], object]) -> Response:
        require(request.auth, "search")
        view = await self._gateway.view(request.auth)
        shelf = self._shelves.setdefault(view, _Shelf(view.tools, self._gateway.inspector))
        return reply(await asyncio.to_thread(work, view, shelf))


def _kinds(findings: Sequence[dict[str, str]]) -> list[str]:
    return sorted({finding["kind"] for finding in findings})
