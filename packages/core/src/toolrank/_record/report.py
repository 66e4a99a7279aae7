"""What the record says, as one JSON value. docs/record.md gives its shape and its method."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any, TypeAlias

from toolrank._record.table import Filter, Table, clean, iso_time

Json: TypeAlias = dict[str, Any]

# As shares of the price of input: what a cached token costs to read, and a new one to write.
CACHE_READ, CACHE_WRITE = 0.1, 1.25
LISTED = 20
MOST_PINS = 5
MOST_POINTS = 120

_REACHES = ("preloaded", "searched", "hidden")
_SUMS = ("opening", "vendor_found", "both_found", "tokens_before", "tokens_after", "tokens_fresh")
_STEP_SECONDS = (60, 300, 900, 3600, 6 * 3600, 86_400)
_SAMPLE = 2_000
_PLURALS = {"request": "requests", "search": "searches", "call": "calls", "refusal": "refusals"}
_POINT = (*_PLURALS.values(), *_REACHES, "failed", "tokens_before", "tokens_after")


def build_report(table: Table, where: Filter, offered: Collection[str]) -> Json:
    rows, first, last = table.extent(where)
    day_or_more = _STEP_SECONDS[-1] * (1 + (last - first) // (_STEP_SECONDS[-1] * 1000 * MOST_POINTS))
    step = next((step for step in _STEP_SECONDS if last - first < step * 1000 * MOST_POINTS), day_or_more)
    sides, points = _count(table, where, rows, step * 1000)
    total = sides["live"] + sides["shadow"]
    return {
        "location": table.location,
        "events": total["events"],
        "first": iso_time(first) if rows else None,
        "last": iso_time(last) if rows else None,
        **_summary(total),
        "sides": {name: _summary(counts) for name, counts in sides.items() if counts["events"]},
        "refused": {name[8:]: count for name, count in total.most_common() if name.startswith("refusal ")},
        "hosted": {
            "requests": total["hosted requests"],
            "searches": total["compared"],
            "overlap": share(total["both_found"], total["vendor_found"]),
            "called": share(total["ours too"], total["vendor's"]),
        },
        **_by_tool(table, where, rows, offered),
        "weak_searches": _weak_searches(table, where),
        "milliseconds": _latency(table, where),
        "step_seconds": step,
        "series": [
            {"time": iso_time(at * step * 1000), **{name: points[at][name] for name in _POINT}}
            for at in (range(min(points), max(points) + 1) if points else ())
        ],
    }


def share(count: int, of: int) -> Json:
    """A proportion, with Wilson's 95% interval."""
    if not of:
        return {"count": count, "of": 0, "share": None, "low": None, "high": None}
    z2 = 1.96**2
    middle = (count + z2 / 2) / (of + z2)
    half = math.sqrt(z2 * (count * (of - count) / of + z2 / 4)) / (of + z2)
    bounds = {"share": count / of, "low": max(middle - half, 0.0), "high": min(middle + half, 1.0)}
    return {"count": count, "of": of, **{name: round(value, 4) for name, value in bounds.items()}}


def _count(
    table: Table, where: Filter, rows: range, step: int
) -> tuple[dict[str, Counter[str]], dict[int, Counter[str]]]:
    """Counts for each side of a rollout, and for each step of time."""
    sides: dict[str, Counter[str]] = {"live": Counter(), "shadow": Counter()}
    points: dict[int, Counter[str]] = defaultdict(Counter)
    sums = ", ".join(f"SUM({column})" for column in _SUMS)
    columns = f"at / {step}, shadow, hosted, kind, outcome, reach, COUNT(*), {sums}"
    for at, shadow, hosted, kind, outcome, reach, count, *summed in table.scan(
        columns, "GROUP BY 1, 2, 3, 4, 5, 6", where, rows
    ):
        names = ["events", _PLURALS.get(kind, kind), f"{kind} {outcome}", reach]
        if outcome == "failed":
            names.append("failed")
        if hosted and kind == "request":
            names.append("hosted requests")
        if hosted and shadow and kind == "search":
            names.append("compared")
        if hosted and shadow and reach in ("searched", "hidden"):
            names += ["vendor's", "ours too"] if reach == "searched" else ["vendor's"]
        counts = dict.fromkeys(names, count) | dict(zip(_SUMS, map(int, summed), strict=True))
        sides["shadow" if shadow else "live"].update(counts)
        points[at].update(counts)
    return sides, points


def _summary(counts: Counter[str]) -> Json:
    before, after = counts["tokens_before"], counts["tokens_after"]
    # The comparison that is hardest on toolrank: the whole list is always read from a warm cache.
    cached_after = CACHE_READ * after + (CACHE_WRITE - CACHE_READ) * counts["tokens_fresh"]
    return {
        "conversations": counts["opening"],
        **{name: counts[name] for name in _PLURALS.values()},
        "reach": {reach: share(counts[reach], sum(counts[each] for each in _REACHES)) for reach in _REACHES},
        "failed": share(counts["failed"], counts["calls"] - counts["call unanswered"]),
        "weak": share(counts["search weak"], counts["searches"]),
        "degraded": counts["request degraded"] + counts["search degraded"],
        "tokens": _saving(before, after),
        "cached_cost": _saving(round(CACHE_READ * before), round(cached_after)),
    }


def _saving(before: int, after: int) -> Json:
    part = round((before - after) / before, 4) if before else None
    return {"before": before, "after": after, "saved": before - after, "share": part}


def _by_tool(table: Table, where: Filter, rows: range, offered: Collection[str]) -> Json:
    calls: Counter[str] = Counter()
    by: dict[str, Counter[str]] = defaultdict(Counter)
    for tool, reach, outcome, count in table.scan(
        "tool, reach, outcome, COUNT(*)", "AND kind = 'call' GROUP BY 1, 2, 3", where, rows
    ):
        for counts in (calls, by[reach], by[outcome]):
            counts[tool] += count
    missed = [
        {"tool": tool, "calls": calls[tool], "searched": by["searched"][tool], "hidden": by["hidden"][tool]}
        for tool in _most(by["searched"] + by["hidden"])
    ]
    unused = sorted(tool for tool in offered if clean(tool) not in calls)
    return {
        "missed": missed,
        "pinned": [row["tool"] for row in missed[:MOST_PINS]],
        "failing": [
            {"tool": tool, "calls": calls[tool], "failed": by["failed"][tool]} for tool in _most(by["failed"])
        ],
        "most_called": [{"tool": tool, "calls": calls[tool]} for tool in _most(calls)],
        "unused": {"count": len(unused), "of": len(offered), "tools": unused[:LISTED]},
    }


def _weak_searches(table: Table, where: Filter) -> list[Json]:
    events = table.latest(where, _SAMPLE, "kind = 'search' AND outcome = 'weak' AND text <> ''")
    counts = Counter(event["text"] for event in events)
    return [{"text": text, "count": counts[text]} for text in _most(counts)]


def _latency(table: Table, where: Filter) -> Json:
    events = table.latest(where, _SAMPLE, "kind IN ('request', 'search') AND seconds IS NOT NULL")
    times = sorted(round(event["seconds"] * 1000, 1) for event in events)
    parts = {"median": 0.5, "p95": 0.95}
    return {name: times[int(len(times) * part)] if times else None for name, part in parts.items()}


def _most(counts: Counter[str]) -> list[str]:
    return sorted(counts, key=lambda name: (-counts[name], name))[:LISTED]
