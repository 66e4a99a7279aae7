"""The Try tab: searching, asking why not, teaching and undoing."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus
from time import perf_counter

from fastapi import Request, Response
from pydantic import BaseModel, Field

from toolrank import Hits, Tool
from toolrank.adapter.server import why_not
from toolrank_server._gateway import Gateway, RefusedError, require
from toolrank_server._keys import Key
from toolrank_server._page.replies import outline, reply
from toolrank_server._served import View


class Attempt(BaseModel):
    query: str
    why_not: str = ""


class Lesson(BaseModel):
    query: str = Field(pattern=r"\S")
    tool: str
    everyone: bool = False


class Trying:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    async def search(self, request: Request, body: Attempt) -> Response:
        def search(view: View, rank: Callable[[str, int | None], Hits]) -> Response:
            started, hits = perf_counter(), rank(body.query, None)
            milliseconds = (perf_counter() - started) * 1000
            asked = view.find(body.why_not) if body.why_not in view.ids else None
            found = [
                {**outline(hit.tool), "score": hit.score, "why": hit.why, "terms": hit.terms} for hit in hits
            ]
            return reply(
                {
                    "hits": found,
                    "of": len(view.tools),
                    "weak": hits.weak,
                    "degraded": hits.degraded,
                    "tokens_saved": hits.tokens_saved,
                    "milliseconds": milliseconds,
                    "why_not": asked and why_not(asked, hits, lambda k: rank(body.query, k)).to_dict(),
                }
            )

        return await self._gateway.rehearse(request.auth, search)

    async def teach(self, request: Request, body: Lesson) -> Response:
        tool, caller = await self._admit(request.auth, body)
        is_new = await asyncio.to_thread(self._gateway.inspector.teach, body.query, tool, caller)
        return reply({"is_new": is_new})

    async def undo(self, request: Request, body: Lesson) -> Response:
        tool, caller = await self._admit(request.auth, body)
        await asyncio.to_thread(self._gateway.inspector.forget, body.query, tool, caller)
        return reply({})

    async def _admit(self, key: Key, lesson: Lesson) -> tuple[Tool, str]:
        """The tool, and the caller whose ranking is to change."""
        require(key, "search")
        self._gateway.require_learning()
        if lesson.everyone and not key.is_admin:
            raise RefusedError(HTTPStatus.FORBIDDEN, "Teaching for everyone needs an admin key.")
        view = await self._gateway.view(key)
        return await asyncio.to_thread(view.find, lesson.tool), "" if lesson.everyone else key.scope()
