"""Serving MCP to the client that started this process."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from typing import Any, cast

import anyio
from mcp import MCPError, types
from mcp.server.stdio import stdio_server

from toolrank.adapter.server import safe_json
from toolrank_server._gateway import Gateway
from toolrank_server._mcp import McpFront
from toolrank_server._relay import Context, askable

# For the last answers to get from their handlers to the pipe.
_FLUSH_SECONDS = 0.25


async def serve_stdio(gateway: Gateway, front: McpFront, drain_seconds: int) -> None:
    """Serve until the input ends, or until SIGTERM or SIGINT, which let running calls finish."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))

    async def exit_when_told() -> None:
        await stop.wait()
        if front.running:
            await asyncio.wait(front.running, timeout=drain_seconds)
        await asyncio.sleep(_FLUSH_SECONDS)
        await asyncio.to_thread(gateway.close)
        os._exit(0)  # The SDK's thread that reads the input cannot be interrupted.

    watcher = asyncio.create_task(exit_when_told())
    async with stdio_server(cast(Any, _input_lines())) as (incoming, outgoing):
        await front.server.run(incoming, outgoing, front.server.create_initialization_options())
    watcher.cancel()


def follow_roots(front: McpFront, set_roots: Callable[[Sequence[str]], None]) -> None:
    """Give the client's roots to the servers, which over stdio work for it alone."""

    async def ask(context: Context, params: object) -> None:
        if "roots" in askable(context.session.client_capabilities):
            with suppress(MCPError, ValueError):
                answer = await context.session.send_request(types.ListRootsRequest(), types.ListRootsResult)
                set_roots([str(root.uri) for root in answer.roots])

    for method in ("notifications/initialized", "notifications/roots/list_changed"):
        front.server.add_notification_handler(method, types.NotificationParams, ask)


async def _input_lines() -> AsyncIterator[str]:
    async for line in anyio.wrap_file(sys.stdin.buffer):
        yield safe_json(line, any_size=True).decode(errors="replace")
