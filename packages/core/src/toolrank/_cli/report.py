"""`toolrank report`: is it safe, and what does it save?"""

import json
import re
import sys
import time
from collections.abc import Iterable
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from toolrank._cli.options import DEFAULT_STORE, JsonOption, StoreOption
from toolrank._cli.report_text import report_lines
from toolrank._cli.terminal import show, show_json
from toolrank._errors import UsageError
from toolrank._record.record import Record

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_TIME_HELP = "A time ago, such as 30m, 24h or 7d, or a date and time, such as 2026-05-01T09:00."


def report(
    store: StoreOption = None,
    since: Annotated[str | None, typer.Option(help=_TIME_HELP)] = None,
    until: Annotated[str | None, typer.Option(help="Likewise. That moment is not included.")] = None,
    caller: Annotated[str | None, typer.Option(help="Only this caller. A gateway's key is key:NAME.")] = None,
    model: Annotated[str | None, typer.Option(help="Only this model.")] = None,
    price: Annotated[
        float | None, typer.Option(min=0, help="Dollars for a million input tokens, to show money saved.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(help="Write the events to this file as JSON Lines. - is standard output.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Say what the activity record shows: tools missed, tokens saved, weak searches and failing tools."""
    where = {"since": _moment("--since", since), "until": _moment("--until", until)}
    filters: dict[str, Any] = {
        name: value
        for name, value in {**where, "caller": caller, "model": model}.items()
        if value is not None
    }
    record = _open(store)
    if export:
        _export(record.export(**filters), export)
        return
    found = record.report(**filters)
    if as_json:
        show_json(found)
    elif found["events"]:
        show("\n".join(report_lines(found, price)))
    elif filters and record.recent(1):
        show(f"No event in {found['location']} matches. `--export -` shows callers and models.")
    else:
        show(f"Nothing has been recorded in {found['location']}.")
        show("Set TOOLRANK_RECORD=1, pass record=True, or run `toolrank serve --record`.")
        show("An application that has a store keeps its record there: give --store.")


def _open(location: str | None) -> Record:
    """The record in the store that is named, or else in the usual store if it has one, or in the cache."""
    from toolrank._record.writer import FILE_NAME
    from toolrank._store import open_store

    if location is None and Path(DEFAULT_STORE, FILE_NAME).exists():
        location = DEFAULT_STORE
    return Record(None if location is None else open_store(location), keep=False)


def _moment(option: str, text: str | None) -> float | None:
    if text is None:
        return None
    if ago := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhdw])", text.strip().lower()):
        return time.time() - float(ago[1]) * _UNITS[ago[2]]
    try:
        return datetime.fromisoformat(text.strip().upper()).timestamp()
    except (ValueError, OverflowError):
        raise UsageError(f"{option} cannot read {text!r:.60}. {_TIME_HELP}") from None


def _export(events: Iterable[dict[str, Any]], path: Path) -> None:
    is_file, count = str(path) != "-", 0
    with path.open("w", encoding="utf-8") if is_file else nullcontext(sys.stdout) as file:
        for event in events:
            file.write(json.dumps(event) + "\n")
            count += 1
    if is_file:
        show(f"Wrote {count:,} events to {path}.")
