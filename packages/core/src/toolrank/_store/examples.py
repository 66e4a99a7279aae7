"""Writing examples, within bounds. To make room, a caller gives up only its own, of the same origin."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter

from toolrank._storage import EXAMPLE_BOUNDS, MAX_EXAMPLE_CHARACTERS, Example
from toolrank._store.backend import Cursor
from toolrank._store.schema import digest, label, to_body


def insert_examples(cursor: Cursor, examples: Sequence[Example]) -> int:
    """How many were added or changed. Teaching an example that came from use makes it a taught one."""
    changed = 0
    for (origin, caller), run in groupby(examples, attrgetter("origin", "caller")):
        rows = [_row(example) for example in run]
        own = {"origin": origin, "caller": label(caller)}
        # In a full store a caller only replaces its own, so one that has none changes nothing.
        if not _any(cursor, own) and _is_full(cursor, origin):
            continue
        cursor.executemany(
            "INSERT INTO toolrank_examples AS old (tool_id, caller, origin, request, body) "
            "VALUES (?, ?, ?, ?, ?) ON CONFLICT (caller, tool_id, request) "
            "DO UPDATE SET origin = 'taught' WHERE old.origin = 'use' AND excluded.origin = 'taught'",
            rows,
        )
        if cursor.rowcount > 0:
            changed += cursor.rowcount
            _keep_bounds(cursor, origin, label(caller), {row[0] for row in rows})
    return changed


def _row(example: Example) -> tuple[str, str, str, bytes, str]:
    body = to_body([example.request[:MAX_EXAMPLE_CHARACTERS], example.tool_id, example.caller])
    return label(example.tool_id), label(example.caller), example.origin, _request_key(example.request), body


def _keep_bounds(cursor: Cursor, origin: str, caller: str, tool_ids: Iterable[str]) -> None:
    bounds, own = EXAMPLE_BOUNDS[origin], {"origin": origin, "caller": caller}
    for tool_id in tool_ids:
        for_tool = {**own, "tool_id": tool_id}
        _evict(cursor, for_tool, _count(cursor, for_tool) - bounds.per_tool)
    past_overall = _count(cursor, {"origin": origin}) - bounds.overall
    _evict(cursor, own, max(_count(cursor, own) - bounds.per_caller, past_overall))


def delete_examples(cursor: Cursor, tool_id: str | None, request: str | None, caller: str | None) -> int:
    wanted: dict[str, str | bytes] = {
        column: key(text)
        for column, key, text in (
            ("tool_id", label, tool_id),
            ("request", _request_key, request),
            ("caller", label, caller),
        )
        if text is not None
    }
    return cursor.execute(f"DELETE {_matching(wanted)}", [*wanted.values()]).rowcount


def _request_key(request: str) -> bytes:
    return digest(request[:MAX_EXAMPLE_CHARACTERS])


def _matching(columns: Iterable[str]) -> str:
    return "FROM toolrank_examples WHERE " + (" AND ".join(f"{column} = ?" for column in columns) or "TRUE")


def _any(cursor: Cursor, group: dict[str, str]) -> bool:
    return bool(cursor.execute(f"SELECT 1 {_matching(group)} LIMIT 1", [*group.values()]).fetchall())


def _is_full(cursor: Cursor, origin: str) -> bool:
    return _count(cursor, {"origin": origin}) >= EXAMPLE_BOUNDS[origin].overall


def _count(cursor: Cursor, group: dict[str, str]) -> int:
    [(count,)] = cursor.execute(f"SELECT COUNT(*) {_matching(group)}", [*group.values()]).fetchall()
    return int(count)


def _evict(cursor: Cursor, group: dict[str, str], count: int) -> None:
    if count > 0:
        oldest = f"SELECT seq {_matching(group)} ORDER BY seq LIMIT ?"
        cursor.execute(f"DELETE FROM toolrank_examples WHERE seq IN ({oldest})", [*group.values(), count])
