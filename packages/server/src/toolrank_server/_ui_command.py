"""`toolrank ui`. Every `toolrank --help` imports this, so the server is imported only when it runs."""

import sys
import threading
from contextlib import ExitStack, closing
from typing import Annotated

import typer

from toolrank.adapter.cli import RetrieverOptions
from toolrank_server._command import DEFAULT_HOST, DEFAULT_PORT


@RetrieverOptions.added_to
def ui(
    options: RetrieverOptions,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = DEFAULT_PORT + 1,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser, if run from a terminal.")] = True,
) -> None:
    """Try requests, browse tools and see activity in a web page."""
    import webbrowser

    from toolrank.adapter.server import Upstreams
    from toolrank.adapter.store import open_store
    from toolrank_server._gateway import Gateway
    from toolrank_server._http import serve_http
    from toolrank_server._keys import Keys

    def show_page(origin: str) -> None:
        print(f"Serving the page at {origin}/ (Ctrl+C stops it)", file=sys.stderr)
        if browser and sys.stderr.isatty():
            # Some browsers hold the caller until they are closed.
            threading.Thread(target=webbrowser.open, args=[origin], daemon=True).start()

    keys, store = Keys(None), options.location()
    with ExitStack() as stack:
        shared = stack.enter_context(open_store(store)) if store else None
        upstreams = Upstreams(options.paths or (), shared)
        gateway = stack.enter_context(closing(Gateway(upstreams, options.retriever(shared), learn=True)))
        gateway.start()
        serve_http(gateway, keys, DEFAULT_HOST, port, (), drain_seconds=1, only_page=show_page)
