"""Reading the tools of many sources at once, each within a deadline."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from anyio import to_thread

from toolrank._background import BackgroundLoop
from toolrank._errors import LimitError, SourceError, needs_extra
from toolrank._limits import MAX_FILE_BYTES
from toolrank._sources.documents import parse_document
from toolrank._sources.files import load_folder, load_tools, tools_from_document
from toolrank._sources.secrets import Redactor
from toolrank._sources.settings import Settings, Source, is_url
from toolrank._tool import Tool

CONNECT_SECONDS = 30.0
_AT_ONCE = 16
_MAX_REDIRECTS = 5


@dataclass(frozen=True)
class Reading:
    """A source's tools, or why there are none. `unreadable` has a folder's failed files, by source name."""

    source: Source
    tools: Sequence[Tool] = ()
    failure: str = ""
    unreadable: Mapping[str, str] = field(default_factory=dict)


def read_sources(
    sources: Sequence[Source],
    seconds: float = CONNECT_SECONDS,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Reading]:
    """One reading for each source, in order. Every server has stopped when this returns or is interrupted."""
    places = asyncio.Semaphore(_AT_ONCE)

    async def read(source: Source) -> Reading:
        async with places:
            return await _read(source, seconds)

    with BackgroundLoop() as loop:
        futures = [loop.submit(read(source)) for source in sources]
        for done, _ in enumerate(as_completed(futures), 1):
            progress(done, len(futures))
        return [future.result() for future in futures]


async def _read(source: Source, seconds: float) -> Reading:
    redactor = Redactor()
    try:
        if source.config_file or "document" not in source.entry:
            return _switched_on(Reading(source, await _server_tools(source, redactor, seconds)))
        if "url" in source.entry:
            return await _read_either(source, seconds)
        return _switched_on(await _read_document(source, source.resolve(redactor), seconds))
    except (SourceError, LimitError) as error:
        return Reading(source, failure=redactor(str(error)))


def _switched_on(reading: Reading) -> Reading:
    return replace(reading, tools=reading.source.switched_on(reading.tools))


async def _read_either(source: Source, seconds: float) -> Reading:
    """Try a URL as an MCP server, then as a file."""
    as_server = await _read(_without(source, "document"), seconds)
    if not as_server.failure:
        return as_server
    as_file = await _read(_without(source, "url"), seconds)
    if not as_file.failure:
        return as_file
    return Reading(source, failure=f"as an MCP server, {as_server.failure}; as a file, {as_file.failure}")


def _without(source: Source, key: str) -> Source:
    return replace(source, entry={name: value for name, value in source.entry.items() if name != key})


async def _server_tools(source: Source, redactor: Redactor, seconds: float) -> list[Tool]:
    with needs_extra("mcp"):
        from toolrank._sources.mcp_session import connect

    async with connect(source, redactor, seconds) as session:
        return session.tools


async def _read_document(source: Source, settings: Settings, seconds: float) -> Reading:
    if settings.headers and not settings.base_url:
        raise SourceError("headers are sent only to a base URL that you choose; add --base-url")
    read: Callable[[Source, str], Reading] = _read_path
    if is_url(settings.document):
        read = partial(_read_download, await _download(settings, seconds))
    # Abandoned, so that Ctrl-C does not wait for a large spec to be converted.
    return await to_thread.run_sync(read, source, settings.document, abandon_on_cancel=True)


def _read_path(source: Source, path: str) -> Reading:
    name = source.entry.get("name")
    if not os.path.isdir(path):  # noqa: PTH112 (never raises)
        return Reading(source, load_tools(path, source=name))
    unreadable: dict[str, str] = {}
    try:
        tools = load_folder(Path(path), name, unreadable.setdefault)
    except SourceError as error:
        raise SourceError(next(iter(unreadable.values()), error)) from None
    return Reading(source, tools, unreadable=unreadable)


def _read_download(data: bytes, source: Source, url: str) -> Reading:
    document = parse_document(data, PurePosixPath(urlsplit(url).path).name or source.name)
    return Reading(source, tools_from_document(document, source=source.name))


async def _download(settings: Settings, seconds: float) -> bytes:
    with needs_extra("http"):
        import httpx2

    async def authorise(request: httpx2.Request) -> None:
        """At each hop: the headers are for the API's own origin, and for no other."""
        base, url = httpx2.URL(settings.base_url), request.url
        for name, value in settings.headers.items():
            request.headers.pop(name, None)
            if (url.scheme, url.host, url.port) == (base.scheme, base.host, base.port):
                request.headers[name] = value

    client = httpx2.AsyncClient(
        follow_redirects=True,
        max_redirects=_MAX_REDIRECTS,
        timeout=None,
        event_hooks={"request": [authorise]},
    )
    data = bytearray()
    try:
        async with asyncio.timeout(seconds), client, client.stream("GET", settings.document) as response:
            if not response.is_success:
                raise SourceError(f"its URL answered {response.status_code} {response.reason_phrase}")
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > MAX_FILE_BYTES:
                    raise LimitError(
                        f"its URL holds more than the limit of {MAX_FILE_BYTES >> 20} MB for a file"
                    )
    except TimeoutError:
        raise SourceError(f"its URL gave no complete answer within {seconds:g} s") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        raise SourceError(f"its URL could not be fetched: {error or type(error).__name__}") from None
    return bytes(data)
