"""A report in words, on one screen."""

import json
import shlex
import textwrap
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

from toolrank._record.report import Json

_LISTED = 3
_WIDTH = 100


def report_lines(report: Json, price: float | None) -> Iterator[str]:
    first, last = (datetime.fromisoformat(report[end]).astimezone() for end in ("first", "last"))
    period = f"{first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M %Z}"
    yield f"{report['events']:,} events, {period}, in {report['location']}"
    yield ""
    yield from _sides(report["sides"], price)
    for title, text in _findings(report):
        if text:
            yield from textwrap.wrap(
                text,
                _WIDTH,
                initial_indent=f"{title:<15}",
                subsequent_indent=" " * 15,
                break_on_hyphens=False,
            )
    if pins := report["pinned"]:
        avoided = sum(row["searched"] + row["hidden"] for row in report["missed"] if row["tool"] in pins)
        misses = report["reach"]["searched"]["count"] + report["reach"]["hidden"]["count"]
        yield f"\nPinning these too would have preloaded {avoided:,} of the {misses:,} calls that missed:"
        yield f"  pinned={json.dumps(pins, ensure_ascii=False)}"
        if all(pin.isprintable() and "," not in pin for pin in pins):
            yield f"  TOOLRANK_PINNED={shlex.quote(','.join(pins))}    (in a LiteLLM proxy)"


def _sides(sides: Json, price: float | None) -> Iterator[str]:
    """A column for each side of a rollout. A row with nothing to say is left out."""
    hidden = "would have been hidden" if "shadow" in sides else "called without being shown"
    rows: dict[str, Callable[[Json], str]] = {
        "Conversations": lambda side: _count(side["conversations"]),
        "Model calls": lambda side: _count(side["requests"]),
        "Searches": lambda side: _count(side["searches"]),
        "  weak": lambda side: _share(side["weak"]),
        "Tool calls": lambda side: _count(side["calls"]),
        "  preloaded": lambda side: _share(side["reach"]["preloaded"]),
        "  needed a search": lambda side: _share(side["reach"]["searched"]),
        f"  {hidden}": lambda side: _share(side["reach"]["hidden"]),
        "  failed": lambda side: _share(side["failed"]),
        "Tool tokens, all tools": lambda side: _count(side["tokens"]["before"]),
        "  saved": lambda side: _saving(side["tokens"], price),
        "  saved in cost, if cached": lambda side: _saving(side["cached_cost"], price),
    }
    heads = {"live": "Live", "shadow": "Shadow (had it been live)"}
    yield (" " * 30 + "".join(f"{heads[name]:<32}" for name in sides)).rstrip()
    for title, cell in rows.items():
        if any(cells := [cell(side) for side in sides.values()]):
            yield (f"{title:<30}" + "".join(f"{text or '-':<32}" for text in cells)).rstrip()
    notes = ["Brackets hold 95% intervals."]
    if any(side["tokens"]["before"] for side in sides.values()):
        sees_model = any(side["requests"] for side in sides.values())
        basis = "after the search tool and extra rounds" if sees_model else "for one model call a search"
        notes.append(f"Savings are estimates, {basis}.")
    yield " ".join(notes)
    if "shadow" in sides and sides["shadow"]["reach"]["hidden"]["count"]:
        yield "Live, the model has to search for a hidden tool, and may not think to."
    yield ""


def _findings(report: Json) -> Iterator[tuple[str, str]]:
    missed = (f"{_name(row['tool'])} ({row['searched'] + row['hidden']:,})" for row in report["missed"])
    yield "Most missed", _some(missed, count=len(report["pinned"]))
    failing = (f"{_name(row['tool'])} ({row['failed']:,} of {row['calls']:,})" for row in report["failing"])
    yield "Failing", _some(failing)
    weak = _some(f'"{_name(row["text"])}" ({row["count"]:,})' for row in report["weak_searches"])
    if report["weak"]["count"]:
        yield "Weak searches", weak or "To see their words, record with TOOLRANK_RECORD=text."
    yield "Refused", _some((f"{count:,} {_name(why)}" for why, count in report["refused"].items()), count=6)
    if (unused := report["unused"])["count"]:
        examples = _some(map(_name, unused["tools"]))
        yield "Never used", f"{unused['count']:,} of {unused['of']:,} tools, such as {examples}"
    yield "Hosted search", _hosted(report["hosted"])
    if (took := report["milliseconds"])["median"] is not None:
        degraded = f"; {report['degraded']:,} by keywords alone" if report["degraded"] else ""
        yield "Selecting", f"{took['median']:g} ms at the median, 95% within {took['p95']:g} ms{degraded}"


def _hosted(hosted: Json) -> str:
    if not hosted["requests"]:
        return ""
    text = f"{hosted['requests']:,} model calls had deferred their tools already, and save no tokens."
    if hosted["overlap"]["of"]:
        text += f" On {hosted['searches']:,} of the model's own searches, toolrank found"
        text += f" {_share(hosted['overlap'], counted=False)} of what the provider did"
        called = hosted["called"]
        text += (
            f", and {called['count']:,} of the {called['of']:,} tools then called." if called["of"] else "."
        )
    return text


def _count(count: int) -> str:
    return f"{count:,}" if count else ""


def _share(share: Json, *, counted: bool = True) -> str:
    if not share["of"]:
        return ""
    low, high = _percent(share["low"]), _percent(share["high"])
    return f"{share['count']:<7,} " * counted + f"{_percent(share['share'])}% ({low}-{high})"


def _percent(part: float) -> str:
    """A share that is near none or all keeps a decimal, so as not to be taken for either."""
    return f"{part * 100:.1f}" if 0 < part < 0.01 or 0.99 < part < 1 else f"{part * 100:.0f}"


def _saving(saving: Json, price: float | None) -> str:
    if not saving["before"]:
        return ""
    money = "" if price is None else f", ${saving['saved'] * price / 1e6:,.2f}"
    return f"{saving['saved']:<7,} {_percent(saving['share'])}%{money}"


def _name(text: str) -> str:
    """On one line, however it was written."""
    line = " ".join(text.split())
    return line if len(line) <= 64 else f"{line[:63]}…"


def _some(items: Iterable[str], count: int = _LISTED) -> str:
    return ", ".join([*items][:count])
