"""`toolrank serve`. Every `toolrank --help` imports this, so the server is imported only when it runs."""

import logging
from contextlib import ExitStack, closing
from math import ceil
from pathlib import Path
from typing import Annotated, Literal

import typer

from toolrank import UsageError
from toolrank.adapter.cli import RetrieverOptions, progress
from toolrank_server._limits import RESULT_TOKENS

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8765


@RetrieverOptions.added_to
def serve(
    options: RetrieverOptions,
    stdio: Annotated[bool, typer.Option("--stdio", help="Speak MCP on stdin and stdout, not HTTP.")] = False,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback needs a key.")
    ] = DEFAULT_HOST,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = DEFAULT_PORT,
    keys_file: Annotated[
        Path | None,
        typer.Option(
            "--keys",
            help="A file of bearer keys and their limits. TOOLRANK_API_KEY is one key with none.",
        ),
    ] = None,
    allowed_hosts: Annotated[
        list[str] | None,
        typer.Option("--allow-host", help="A name to accept in Host and Origin headers. May be repeated."),
    ] = None,
    learn: Annotated[
        bool,
        typer.Option("--learn", help="Learn from calls that work and from feedback. Keeps request text."),
    ] = False,
    record: Annotated[
        bool,
        typer.Option("--record", help="Keep an activity record for `toolrank report`, with no request text."),
    ] = False,
    require_ready: Annotated[
        bool, typer.Option("--require-ready", help="Load the model and build the vectors first, or fail.")
    ] = False,
    timeout: Annotated[float, typer.Option(min=0.1, max=86_400, help="Seconds that a call may take.")] = 60,
    pins: Annotated[
        list[str] | None,
        typer.Option("--pin", help="A tool to list directly: a name, an id or a pattern. May be repeated."),
    ] = None,
    roots: Annotated[
        list[Path] | None,
        typer.Option("--root", exists=True, help="A folder for MCP servers to work in. May be repeated."),
    ] = None,
    result_tokens: Annotated[
        int, typer.Option(min=0, help="Over MCP, a longer result comes in pages. 0 is no limit.")
    ] = RESULT_TOKENS,
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"],
        typer.Option(case_sensitive=False, help="info logs calls and refusals; warning, only refusals."),
    ] = "info",
) -> None:
    """Serve search and calls over MCP and REST."""
    import asyncio

    from toolrank.adapter.server import Upstreams
    from toolrank.adapter.store import open_store
    from toolrank_server._gateway import Gateway
    from toolrank_server._guard import is_loopback
    from toolrank_server._keys import Keys
    from toolrank_server._keys_watcher import KeysWatcher

    logging.getLogger("toolrank").setLevel(log_level.upper())
    if stdio and (keys_file or allowed_hosts or (host, port) != (DEFAULT_HOST, DEFAULT_PORT)):
        raise UsageError("--host, --port, --keys and --allow-host are for HTTP, and do not go with --stdio")
    keys = None if stdio else Keys(keys_file)
    if not (keys or is_loopback(host)):
        raise UsageError(
            f"To listen on {host!r}, which others can reach, set TOOLRANK_API_KEY or give --keys"
        )
    store = options.location()
    with ExitStack() as stack:
        shared = stack.enter_context(open_store(store)) if store else None
        retriever = options.retriever(shared)
        uris = [root.resolve().as_uri() for root in roots or ()]
        upstreams = Upstreams(
            options.paths or (),
            shared,
            elicitation=True,
            roots=uris if uris or stdio else None,
            timeout=timeout,
        )
        gateway = stack.enter_context(closing(Gateway(upstreams, retriever, learn=learn, record=record)))
        if require_ready:
            with progress("Encoding") as report:
                gateway.prepare(report)
        gateway.start()
        # The web libraries take a while to import, during which the sources can start.
        from toolrank_server._mcp import McpFront

        front = McpFront(gateway, pins or (), result_tokens)
        if keys is None:
            from toolrank_server._stdio import follow_roots, serve_stdio

            if not roots:
                follow_roots(front, upstreams.set_roots)
            asyncio.run(serve_stdio(gateway, front, ceil(timeout)))
        else:
            from toolrank_server._http import serve_http

            stack.enter_context(KeysWatcher(keys, upstreams))
            serve_http(gateway, keys, host, port, allowed_hosts or (), ceil(timeout), front=front)
