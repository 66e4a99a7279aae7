"""The REST API."""

import asyncio
from collections.abc import Callable, Coroutine
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_LATEST

from toolrank import Hit, Hits, LimitError, ToolResult, UsageError
from toolrank.adapter.server import SearchOptions, as_mcp, canonical_json, parse_request
from toolrank_server import _schemas as schemas
from toolrank_server._gateway import Gateway, require
from toolrank_server._uploads import Uploads


def build_router(gateway: Gateway) -> APIRouter:
    problem = {"model": schemas.Problem, "description": "Refused. `detail` says why."}
    router = APIRouter(route_class=_Route, responses={"4XX": problem, "503": problem})
    api = _Api(gateway)
    router.post("/v1/search", response_model=schemas.SearchReply)(api.search)
    router.post("/v1/rank", response_model=schemas.RankReply)(api.rank)
    router.post("/v1/call", response_model=schemas.CallReply)(api.call)
    router.post("/v1/feedback")(api.feedback)
    unchanged: dict[int | str, dict[str, Any]] = {304: {"description": "As in `If-None-Match`."}}
    router.get("/v1/tools", response_model=schemas.ToolsReply, responses=unchanged)(api.tools)
    router.get("/healthz", response_model=schemas.HealthReply, openapi_extra={"security": [{}]})(api.health)
    router.head("/healthz", include_in_schema=False)(api.health)
    router.get("/metrics", response_class=_Exposition)(api.metrics)
    return router


class _Api:
    """Each method's docstring is its description in the OpenAPI document."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._uploads = Uploads()

    async def search(self, request: Request, body: schemas.SearchRequest) -> Response:
        """Find the server's tools for a request, best first."""
        hits, _ = await self._gateway.search(request.auth, body.query, body.k, **_options(body))
        found = [{**hit.tool.to_dict(), **_match(hit)} for hit in hits]
        return _json({"hits": found, **_marks(hits), "unavailable": self._gateway.unavailable(request.auth)})

    async def rank(self, request: Request, body: schemas.RankRequest) -> Response:
        """Rank your own tools. A `tools_digest` that this replica does not hold gets 409."""
        require(request.auth, "search")
        if body.tools is not None:
            digest, tools = await asyncio.to_thread(self._uploads.put, request.auth, body.tools)
        elif body.tools_digest is not None:
            digest, tools = body.tools_digest, self._uploads.get(request.auth, body.tools_digest)
        else:
            raise UsageError("Give `tools`, or the `tools_digest` of a list that was sent before.")
        options: SearchOptions = {**_options(body), "tools": tools}
        hits, _ = await self._gateway.search(request.auth, body.query, body.k, **options)
        places = {id(tool): index for index, tool in enumerate(tools)}
        ranked = [
            {"index": places[id(hit.tool)], "id": hit.tool.id, "name": hit.tool.name, **_match(hit)}
            for hit in hits
        ]
        return _json({"hits": ranked, **_marks(hits), "tools_digest": digest})

    async def call(self, request: Request, body: schemas.CallRequest) -> Response:
        """Run a tool. If the tool or its source fails, the status is 200 and `isError` is true."""
        call = self._gateway.call(request.auth, body.name, body.arguments, caller=body.caller)
        result = await _unless_disconnected(request, call)
        return await asyncio.to_thread(_json, as_mcp(result))

    async def feedback(self, request: Request, body: schemas.FeedbackRequest) -> Response:
        """Have queries like this one find these tools, for this key only. Needs `--learn`."""
        await self._gateway.learn(
            request.auth, body.query, body.tool_ids, caller=body.caller, from_use=body.from_use
        )
        return _json({})

    async def tools(self, request: Request, source: str | None = None) -> Response:
        """List the tools that the key may see, or those of one source."""
        require(request.auth, "search")
        view = await self._gateway.view(request.auth)

        def listing() -> Response:
            if request.headers.get("if-none-match", "").removeprefix("W/") == view.etag:
                return Response(status_code=HTTPStatus.NOT_MODIFIED, headers={"ETag": view.etag})
            tools = [tool.to_dict() for tool in view.tools if source in (None, tool.source)]
            return _json({"tools": tools}, {"ETag": view.etag})

        return await asyncio.to_thread(listing)

    async def health(self, request: Request) -> Response:
        """Answers while the server can search, even if sources or the store are down. Needs no key."""
        sources = self._gateway.sources(request.auth) if request.auth else {}
        return _json({"status": "ok", "sources": sources})

    async def metrics(self, request: Request) -> Response:
        """Metrics for Prometheus."""
        return _Exposition(self._gateway.metrics(request.auth))


class _Exposition(Response):
    media_type = CONTENT_TYPE_LATEST


class _JsonRequest(Request):
    async def json(self) -> Any:
        """FastAPI's own reading does not say what is wrong, and lets NaN and any depth through."""
        try:
            return parse_request(await self.body())
        except LimitError as error:
            raise HTTPException(HTTPStatus.BAD_REQUEST, str(error)) from None
        except ValueError as error:
            raise HTTPException(HTTPStatus.BAD_REQUEST, f"The request is not valid JSON: {error}") from None


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_json(request: Request) -> Response:
            return await handle(_JsonRequest(request.scope, request.receive))

        return handle_json


async def _unless_disconnected(request: Request, work: Coroutine[Any, Any, ToolResult]) -> ToolResult:
    """Closing the connection is the only way that a caller has to cancel."""
    call, gone = asyncio.create_task(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([call, gone], return_when=asyncio.FIRST_COMPLETED)
        return call.result() if call.done() else ToolResult.error("The call was cancelled.")
    finally:
        call.cancel()
        gone.cancel()


def _options(body: schemas.SearchRequest) -> SearchOptions:
    ids = frozenset(body.ids or ())
    return {
        "sources": body.sources,
        "where": None if body.ids is None else lambda tool: tool.id in ids,
        "max_tokens": body.max_tokens,
        "caller": body.caller,
        "wait": body.wait,
    }


def _match(hit: Hit) -> dict[str, Any]:
    return {
        "score": hit.score,
        "named": hit.named,
        "terms": hit.terms,
        "similarity": hit.similarity,
        "example": hit.example,
        "part": hit.part,
    }


def _marks(hits: Hits) -> dict[str, Any]:
    return {"weak": hits.weak, "degraded": hits.degraded, "tokens_saved": hits.tokens_saved}


def _json(value: object, headers: dict[str, str] | None = None) -> Response:
    return Response(canonical_json(value), headers=headers, media_type="application/json")
