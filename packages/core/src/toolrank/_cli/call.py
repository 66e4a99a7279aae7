"""`toolrank call`: run one tool."""

import json
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from toolrank._cli.api_options import AllowWritesOption, BaseUrlOption, HeaderOption, api_options
from toolrank._cli.options import FromOption, JsonOption, StoreOption, default_store
from toolrank._cli.terminal import show, show_error, show_json
from toolrank._errors import UsageError
from toolrank._sources.openapi.values import mapping, sequence
from toolrank._tool import Tool

if TYPE_CHECKING:
    from toolrank._calls.catalogue import SourceLike
    from toolrank._calls.upstreams import Upstreams


def call(
    name: Annotated[str, typer.Argument(help="A tool's id, or its name if no other has it.")],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            help="A JSON object, - to read one from stdin, or NAME=VALUE pairs.", show_default=False
        ),
    ] = None,
    paths: FromOption = None,
    store: StoreOption = None,
    base_url: BaseUrlOption = "",
    header: HeaderOption = None,
    allow_writes: AllowWritesOption = False,
    timeout: Annotated[float, typer.Option(min=0.1, help="Seconds to wait for the answer.")] = 60,
    as_json: JsonOption = False,
) -> None:
    """Call a tool of an MCP server or an API."""
    from toolrank._calls.arguments import checked_arguments
    from toolrank._calls.results import as_mcp
    from toolrank._calls.upstreams import Upstreams

    sources: list[SourceLike] = [*(paths or ())]
    if options := api_options(base_url, header, allow_writes):
        if len(sources) != 1:
            raise UsageError(
                "--base-url, --header and --allow-writes describe one spec, given with --from. "
                "A stored source takes them from `toolrank ingest`"
            )
        sources = [{"spec": sources[0], **options}]
    with Upstreams(sources, store or default_store(paths), timeout=timeout) as upstreams:
        tool = _find(name, upstreams)
        values = checked_arguments(tool, _values(tool, arguments or []))
        result = upstreams.call(tool, values).result()
    if as_json:
        show_json(as_mcp(result))
    else:
        (show_error if result.is_error else show)(result.text)
    if result.is_error:
        raise typer.Exit(1)


def _find(name: str, upstreams: "Upstreams") -> Tool:
    """An id needs only its own server; a bare name has to be unique among them all."""
    from toolrank._calls.lookup import find_tool

    upstreams.start()
    while any(status.state == "starting" for status in upstreams.status().values()):
        if any(tool.id == name for tool in upstreams.tools()):
            break
        time.sleep(0.02)
    return find_tool(name, upstreams.tools())


def _values(tool: Tool, words: Sequence[str]) -> dict[str, Any]:
    from toolrank._calls.arguments import read_arguments

    if len(words) == 1 and (words[0] == "-" or words[0].lstrip().startswith("{")):
        return dict(read_arguments(tool, sys.stdin.read() if words[0] == "-" else words[0]))
    if not all("=" in word for word in words):
        raise UsageError("Give the arguments as one JSON object, or as NAME=VALUE pairs")
    pairs = (word.split("=", 1) for word in words)
    return {name: _value(tool, name, text) for name, text in pairs}


def _value(tool: Tool, name: str, text: str) -> Any:
    """`zip=10115` stays text if the schema takes text there; otherwise it is JSON where it can be."""
    schema = mapping(mapping(tool.input_schema.get("properties")).get(name))
    types = [mapping(option).get("type") for option in (schema, *sequence(schema.get("anyOf")))]
    if any("string" in (kind, *sequence(kind)) for kind in types):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
