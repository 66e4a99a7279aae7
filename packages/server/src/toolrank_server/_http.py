"""Serving MCP and REST on one port."""

import signal
import socket
import sys
from collections.abc import Callable, Sequence
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from toolrank import LimitError, ToolrankError, UsageError
from toolrank.adapter import log_once
from toolrank.adapter.server import canonical_json
from toolrank_server._gateway import Gateway, RefusedError
from toolrank_server._guard import Guard
from toolrank_server._keys import Keys
from toolrank_server._mcp import McpFront
from toolrank_server._mcp_http import McpOverHttp
from toolrank_server._page import build_page
from toolrank_server._rest import build_router

# Longer than clients and load balancers keep an idle connection, so that they are the ones to close it.
_KEEP_ALIVE_SECONDS = 75
_MAX_PROBLEMS = 5


def serve_http(
    gateway: Gateway,
    keys: Keys,
    host: str,
    port: int,
    allowed_hosts: Sequence[str],
    drain_seconds: int,
    only_page: Callable[[str], None] | None = None,
    front: McpFront | None = None,
) -> None:
    """Serve until SIGTERM or SIGINT, then let running requests finish.

    With `only_page`, which is told the address, there is neither MCP nor REST, so no tool can be called.
    """
    config = uvicorn.Config(
        Guard(_build_app(gateway, front, with_api=not only_page), keys, host, allowed_hosts, gateway.audit),
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=drain_seconds,
    )
    server = uvicorn.Server(config)
    with _listen(host, port) as listener:
        # uvicorn raises the signal again when it is done, which by default would skip closing the sources.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, server.handle_exit)
        origin = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        if only_page:
            only_page(origin)
        else:
            print(
                f"Serving MCP at {origin}/mcp, REST at {origin}/v1 and a page at {origin}/", file=sys.stderr
            )
        server.run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise UsageError(f"Cannot listen on {host}, port {port}: {error}. Try another --port.") from error
    # asyncio does not set this on a socket that it did not make, and each reply would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _build_app(gateway: Gateway, front: McpFront | None = None, *, with_api: bool = True) -> FastAPI:
    mcp = McpOverHttp((front or McpFront(gateway)).server)
    app = FastAPI(
        title="toolrank",
        summary="Find and call the few tools a request needs.",
        version=version("toolrank-server"),
        docs_url=None,
        redoc_url=None,
        lifespan=lambda app: mcp.run(),
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            ToolrankError: _refuse,
            RequestValidationError: _refuse_invalid,
            HTTPStatus.NOT_FOUND: _refuse_path if with_api else _refuse_api,
        },
    )
    app.state.gateway = gateway
    app.include_router(build_page(gateway))
    if not with_api:
        return app
    app.include_router(build_router(gateway))
    app.router.add_route("/mcp", mcp)  # type: ignore[arg-type]
    document: dict[str, Any] = app.openapi()
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"key": []}]
    return app


async def _refuse(request: Request, error: ToolrankError) -> Response:
    request.app.state.gateway.refused(request.auth, error, request.scope["path"])
    if isinstance(error, RefusedError):
        return _problem(error.status, str(error))
    if isinstance(error, UsageError | LimitError):
        return _problem(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))
    log_once("A request failed", error)
    return _problem(
        HTTPStatus.SERVICE_UNAVAILABLE, f"{type(error).__name__}. The server's log has the cause."
    )


async def _refuse_invalid(request: Request, error: RequestValidationError) -> Response:
    request.app.state.gateway.audit.refused(request.auth, HTTPStatus.BAD_REQUEST, request.scope["path"])
    faults = (
        f"{'.'.join(map(str, fault['loc'][1:]))[:200] or 'The request'}: {fault['msg']}"
        for fault in error.errors()[:_MAX_PROBLEMS]
    )
    return _problem(HTTPStatus.UNPROCESSABLE_ENTITY, "; ".join(faults))


async def _refuse_path(request: Request, error: Exception) -> Response:
    return _problem(
        HTTPStatus.NOT_FOUND, "No such route. MCP is at /mcp, and /openapi.json lists the others."
    )


async def _refuse_api(request: Request, error: Exception) -> Response:
    return _problem(HTTPStatus.NOT_FOUND, "No such route. For MCP and REST, run `toolrank serve`.")


def _problem(status: HTTPStatus, detail: str) -> Response:
    return Response(canonical_json({"detail": detail}), status, media_type="application/json")
