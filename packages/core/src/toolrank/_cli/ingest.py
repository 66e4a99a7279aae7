"""`toolrank ingest`: read sources into a store."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolrank._cli.api_options import AllowWritesOption, BaseUrlOption, HeaderOption, api_options
from toolrank._cli.options import (
    DEFAULT_STORE,
    EncoderOption,
    JsonOption,
    ModeOption,
    StoreOption,
    open_retriever,
)
from toolrank._cli.terminal import progress, show, show_error, show_json, show_warning
from toolrank._collector import collector_paused
from toolrank._errors import EncoderError, UsageError

if TYPE_CHECKING:
    from toolrank._sources.ingest import Change

_IDS_SHOWN = 20


def ingest(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            help="MCP configs, specs, tool files, folders or URLs; or, after --, one server's command. "
            "Without any, the stored sources are read again.",
            show_default=False,
        ),
    ] = None,
    store: StoreOption = None,
    name: Annotated[str, typer.Option(help="The source's name, which begins its tools' ids.")] = "",
    base_url: BaseUrlOption = "",
    header: HeaderOption = None,
    allow_writes: AllowWritesOption = False,
    env: Annotated[list[str] | None, typer.Option(help="'NAME=${VARIABLE}' or NAME, for a command.")] = None,
    include: Annotated[list[str] | None, typer.Option(help="Take only tools like this: 'get_*'.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="Leave out tools like this: 'delete_*'.")] = None,
    timeout: Annotated[float, typer.Option(min=0.1, help="Seconds for each server or URL to answer.")] = 30,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the changes and store nothing.")] = False,
    mode: ModeOption = "hybrid",
    encoder: EncoderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Read tools from MCP servers, specs and files into a store."""
    from toolrank._sources.ingest import Ingest
    from toolrank._sources.inputs import sources_from, split_inputs
    from toolrank._sources.reading import read_sources

    options = {"name": name.strip(), **api_options(base_url, header, allow_writes), "env": _env(env or [])}
    options |= {"include": include, "exclude": exclude}
    sources, configs = sources_from(split_inputs(inputs or []), options)
    with closing(Ingest(store or DEFAULT_STORE)) as plan:
        if inputs:
            plan.remove_missing(configs, sources)
        else:
            sources = plan.stored_sources()
        if not sources and not plan.changes:
            raise UsageError(_nothing_to_read(configs))
        with progress("Reading sources") as report, collector_paused():
            for reading in read_sources(sources, timeout, report):
                plan.add(reading)
            if not dry_run:
                plan.commit()
        changes = sorted(plan.changes.values(), key=lambda change: change.name)
        _report(changes, as_json, dry_run)
        if not dry_run and mode != "keyword" and any(change.tool_count for change in changes):
            try:
                open_retriever([], plan.store, mode, encoder)
            except EncoderError as error:
                show_warning(f"The tools are stored, but not yet encoded: {error}")
    if any(change.failure for change in changes):
        raise typer.Exit(1)


def _nothing_to_read(configs: Sequence[Path]) -> str:
    if configs:
        return f"{configs[0]} lists no enabled server"
    return "There is no stored source to read again. Name an MCP config, a spec, a URL or a command"


def _env(lines: Sequence[str]) -> dict[str, str]:
    parts = (line.partition("=") for line in lines)
    return {name: value if equals else f"${{{name}}}" for name, equals, value in parts}


def _report(changes: Sequence["Change"], as_json: bool, dry_run: bool) -> None:
    for change in changes:
        if change.failure:
            kept = f" and keeps its {_tools(change.tool_count)}" if change.tool_count else ""
            show_error(f"{change.name} failed{kept}: {change.failure}")
        elif not as_json:
            _show_change(change)
    if as_json:
        show_json([asdict(change) for change in changes])
    elif dry_run:
        show("This was a dry run: nothing was stored.")


def _show_change(change: "Change") -> None:
    if change.state == "removed":
        show(f"{change.name}: removed, with its {_tools(len(change.removed))}")
        return
    lists = {"added": change.added, "changed": change.changed, "removed": change.removed}
    counts = ", ".join(f"{len(ids):,} {verb}" for verb, ids in lists.items() if ids)
    otherwise = "new settings" if change.state == "changed" else change.state
    show(f"{change.name}: {_tools(change.tool_count)} ({counts or otherwise})")
    if change.state == "changed":
        for sign, ids in zip("+~-", lists.values(), strict=True):
            for tool_id in ids[:_IDS_SHOWN]:
                show(f"  {sign} {tool_id}")
            if len(ids) > _IDS_SHOWN:
                show(f"  {sign} and {len(ids) - _IDS_SHOWN:,} more")


def _tools(count: int) -> str:
    return f"{count:,} tool{'s' * (count != 1)}"
