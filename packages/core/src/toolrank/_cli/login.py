"""`toolrank login`: sign in to an MCP server."""

import os
import sys
import threading
import webbrowser
from collections.abc import Coroutine, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar
from urllib.parse import urlsplit

import typer

from toolrank._cli.options import DEFAULT_STORE, StoreOption
from toolrank._cli.terminal import printable, show, show_error
from toolrank._errors import SourceError, UsageError, needs_extra

if TYPE_CHECKING:
    from toolrank._sources.settings import Source

T = TypeVar("T")

_LONGEST_ADDRESS = 65_536


def login(
    name: Annotated[str, typer.Argument(metavar="SOURCE", help="An MCP server's name, or its URL.")],
    paths: Annotated[
        list[Path] | None, typer.Option("--from", help="The MCP config that has it. May be repeated.")
    ] = None,
    store: StoreOption = None,
    key: Annotated[str, typer.Option(help="Sign in for the server's key of this name alone.")] = "",
    scope: Annotated[
        list[str] | None, typer.Option(help="A scope to ask for as well. May be repeated.")
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the URL to open.")] = False,
    logout: Annotated[bool, typer.Option("--logout", help="Revoke and delete the tokens.")] = False,
    timeout: Annotated[float, typer.Option(min=0.1, help="Seconds to wait for you.")] = 300,
) -> None:
    """Sign in to an MCP server with OAuth."""
    from toolrank._sources.credentials import Account
    from toolrank._sources.reading import read_sources
    from toolrank._sources.secrets import Redactor

    with needs_extra("mcp"):
        from mcp.client.oauth import OAuthError

        from toolrank._sources.mcp_sign_in import sign_in_for

    source, redact = (
        replace(_find(name, paths or (), store), account=Account(key) if key else None),
        Redactor(),
    )
    try:
        sign_in = sign_in_for(source, source.resolve(redact), redact)
    except SourceError as error:
        raise UsageError(redact(f"{source.name}: {error}")) from None
    if sign_in is None:
        raise UsageError(
            f"{source.name} takes no login. That is for a server with a url, no Authorization header, "
            "and oauth not switched off"
        )
    try:
        if logout:
            revoked = _run(sign_in.auth.delete_tokens())
            return show(f"Signed out of {source.name}." + " Its server revoked the tokens." * revoked)
        if not sign_in.is_machine:
            _run(sign_in.log_in(partial(_send_person, not no_browser), scope or (), timeout))
    except OAuthError as error:
        show_error(f"{source.name}: {sign_in.explain(error)}")
        raise typer.Exit(1) from None
    (reading,) = read_sources([source])
    if reading.failure:
        show_error(f"{source.name} does not list its tools: {reading.failure}")
        raise typer.Exit(1)
    count = len(reading.tools)
    return show(f"Signed in to {source.name}, which has {count:,} tool{'s' * (count != 1)}.")


def _run(work: Coroutine[Any, Any, T]) -> T:
    from toolrank._background import BackgroundLoop

    with BackgroundLoop() as loop:
        return loop.submit(work).result()


def _find(name: str, paths: Sequence[Path], store: str | None) -> "Source":
    from toolrank._sources.mcp_config import is_config_file, read_config
    from toolrank._sources.records import from_record, is_server
    from toolrank._sources.settings import Source, is_url
    from toolrank._store import open_store

    if is_url(name):
        return Source(name.partition("://")[2].partition("/")[0].rpartition("@")[2], {"url": name})
    configs = [path for path in paths if len(paths) == 1 or is_config_file(path)]
    configured = {source.name: source for path in configs for source in read_config(path)}
    if name in configured:
        return configured[name]
    records = {}
    if store or (not paths and Path(DEFAULT_STORE).is_dir()):
        with closing(open_store(store or DEFAULT_STORE)) as opened:
            records = {source.name: source.config for source in opened.sources() if is_server(source.config)}
    if name in records:
        return from_record(name, records[name])
    known = ", ".join(sorted({*configured, *records}))
    advice = f"There are: {known}" if known else "Give its config with --from, or its URL"
    raise UsageError(f"There is no MCP server named {name!r}. {advice}")


async def _send_person(opens_browser: bool, start_url: str) -> None:
    import httpx2

    async with httpx2.AsyncClient(trust_env=False) as http:
        page = (await http.get(start_url)).headers["location"]
    print(
        f"Sign in at this address:\n\n  {printable(page)}\n\n"
        "If your browser is on another machine, it will end on a page that does not load. "
        "Paste that page's address here.",
        file=sys.stderr,
    )
    # Both can block for good. The browser gets the short address, since others can read its command line.
    threading.Thread(target=_take_pasted_address, args=[start_url], daemon=True).start()
    if opens_browser:
        threading.Thread(target=webbrowser.open, args=[start_url], daemon=True).start()


def _take_pasted_address(start_url: str) -> None:
    """Hand it to the listener on this machine, whatever host it names."""
    import httpx2

    # Not `sys.stdin`, whose lock would be held when the interpreter exits.
    while pasted := _read_line():
        with suppress(ValueError, httpx2.HTTPError, httpx2.InvalidURL):
            address = urlsplit(pasted.strip().strip("'\""))
            callback = urlsplit(start_url)._replace(path=address.path, query=address.query)
            if httpx2.get(callback.geturl(), trust_env=False).is_success:
                return
        print("That is not the address that this sign-in ended on. Try again.", file=sys.stderr)


def _read_line() -> str:
    try:
        return os.read(0, _LONGEST_ADDRESS).decode(errors="replace")
    except OSError:
        return ""
