"""The web page: its files, and the routes that only it uses. They may change in any release."""

from http import HTTPStatus
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response

from toolrank_server._gateway import Gateway, RefusedError
from toolrank_server._page.activity import Activity
from toolrank_server._page.browsing import Browsing
from toolrank_server._page.trying import Trying

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def build_page(gateway: Gateway) -> APIRouter:
    static = {file.name: file.read_bytes() for file in (files(__name__) / "static").iterdir()}

    async def file(name: str) -> Response:
        if name not in static:
            raise HTTPException(HTTPStatus.NOT_FOUND)
        return Response(static[name], headers=_HEADERS, media_type=_MEDIA_TYPES[PurePath(name).suffix])

    async def index() -> Response:
        return await file("index.html")

    async def session(request: Request) -> dict[str, Any]:
        """Open to all, so that a visitor who has yet to give a key is not logged as a refusal."""
        if (key := request.auth) is None:
            if "authorization" in request.headers:
                raise RefusedError(HTTPStatus.UNAUTHORIZED, "That key is wrong, or has expired.")
            return {"needs_key": True}
        return {
            "name": key.name,
            "admin": key.is_admin,
            "learns": gateway.learns,
            "has_store": gateway.inspector.has_store,
        }

    trying, browsing = Trying(gateway), Browsing(gateway)
    data = APIRouter(prefix="/ui", dependencies=[Depends(_from_this_page)])
    data.get("/session")(session)
    data.post("/try")(trying.search)
    data.post("/teach")(trying.teach)
    data.post("/undo")(trying.undo)
    data.get("/tools")(browsing.tools)
    data.get("/tool")(browsing.tool)
    data.get("/sources")(browsing.sources)
    data.get("/findings")(browsing.findings)
    data.get("/activity")(Activity(gateway).read)
    router = APIRouter(include_in_schema=False)
    router.get("/")(index)
    router.get("/static/{name}")(file)
    router.include_router(data)
    return router


async def _from_this_page(request: Request) -> None:
    """The guard lets in pages on other loopback ports, for MCP's sake. They have no business here."""
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        raise RefusedError(HTTPStatus.FORBIDDEN, "Only toolrank's own page may use this route.")
