"""The `tools` of a request, read once for each distinct list."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from toolrank._errors import UsageError
from toolrank._legal import Repair, Vendor
from toolrank._limits import check_tool_count
from toolrank._memo import Memo
from toolrank._selection.roster import Roster, set_aside, try_repair
from toolrank._tool import Tool, canonical_json, no_arguments

Json: TypeAlias = dict[str, Any]
Dialect: TypeAlias = Literal["chat", "responses", "claude"]


@dataclass(frozen=True, slots=True)
class Offer:
    """It holds indexes, not the caller's objects, so that it serves any equal list.

    `places` gives each tool's index by id, and its index within a namespace. `others` are provider tools
    and whatever else is not a function. `hosted` says that the list has the vendor's own search, and
    `self_managed` that it defers tools in a way that toolrank cannot take over.
    """

    digest: bytes
    roster: Roster
    places: dict[str, tuple[int, int | None]]
    others: tuple[int, ...]
    deferred: frozenset[str]
    hosted: bool
    self_managed: bool
    altered: frozenset[str]
    cache_marks: tuple[int, ...]


_offers: Memo[tuple[Dialect, Vendor, bytes], Offer] = Memo(32, 16 * 2**20)
_functions: Memo[tuple[str, Vendor, bytes], tuple[Tool, Repair] | None] = Memo(8192, 16 * 2**20)


def read_offer(tools: Sequence[Any], dialect: Dialect, vendor: Vendor) -> Offer:
    check_tool_count(len(tools))
    data = canonical_json(tools)
    digest = hashlib.sha256(data).digest()
    return _offers.remember(
        (dialect, vendor, digest), lambda: _read(tools, dialect, vendor, digest), len(data)
    )


def own_offer(roster: Roster, tools: Sequence[Json]) -> Offer:
    """For `tools` that end with the roster's definitions. Its tools keep their ids, sources and examples."""
    others = len(tools) - len(roster)
    return Offer(
        hashlib.sha256(canonical_json(tools)).digest(),
        roster,
        {tool.id: (index, None) for index, tool in enumerate(roster.tools, others)},
        tuple(range(others)),
        deferred=frozenset(),
        hosted=False,
        self_managed=False,
        altered=frozenset(),
        cache_marks=(),
    )


def _read(tools: Sequence[Any], dialect: Dialect, vendor: Vendor, digest: bytes) -> Offer:
    repaired: list[tuple[Tool, Repair]] = []
    places: dict[str, tuple[int, int | None]] = {}
    others: list[int] = []
    deferred: set[str] = set()
    hosted: list[int] = []
    for index, item in enumerate(tools):
        if _is_hosted_search(item):
            hosted.append(index)
        elif not (functions := _functions_in(item, dialect)):
            others.append(index)
        else:
            for member, fields in functions:
                if read := _read_function(fields, "" if member is None else item["name"], vendor):
                    repaired.append(read)
                    places.setdefault(read[0].id, (index, member))
                    deferred.update([read[0].id] if _is_deferred(fields) or _is_deferred(item) else ())
    roster = Roster(repaired)
    # Only the vendor's search can reach a deferred tool whose definition is not in the request.
    unreachable = any(_is_deferred(tools[index]) or _is_own_search(tools[index]) for index in others)
    replaced = sorted([*hosted, *(index for index, member in places.values() if member is None)])
    return Offer(
        digest,
        roster,
        places,
        tuple(others),
        frozenset(deferred),
        bool(hosted),
        self_managed=unreachable or bool(hosted) != bool(deferred),
        altered=frozenset(name for name, entry in roster.entries.items() if entry.altered),
        cache_marks=tuple(index for index in replaced if tools[index].get("cache_control")),
    )


def _functions_in(item: Any, dialect: Dialect) -> list[tuple[int | None, Json]]:
    if not isinstance(item, dict):
        return []
    if dialect == "responses" and item.get("type") == "namespace" and item.get("name"):
        members = item.get("tools") or []
        return list(enumerate(members)) if all(_functions_in(one, dialect) for one in members) else []
    fields = item.get("function") if dialect == "chat" else item
    kinds = (None, "custom") if dialect == "claude" else (None, "function")
    is_function = item.get("type") in kinds and isinstance(fields, dict) and fields.get("name")
    return [(None, fields)] if is_function and fields else []


def _read_function(fields: Json, namespace: str, vendor: Vendor) -> tuple[Tool, Repair] | None:
    schema = fields.get("input_schema", fields.get("parameters"))
    data = canonical_json([fields["name"], fields.get("description") or "", schema])

    def read() -> tuple[Tool, Repair] | None:
        # A copy, since the caller may edit its own dicts later.
        name, description, schema = json.loads(data)
        try:
            tool = Tool(name, description, no_arguments() if schema is None else schema, namespace)
        except UsageError as error:
            set_aside(name, str(error))
            return None
        return (tool, mended) if (mended := try_repair(tool, vendor)) else None

    return _functions.remember((namespace, vendor, data), read, len(data))


def _is_hosted_search(item: Any) -> bool:
    kind = str(item.get("type")) if isinstance(item, dict) else ""
    return kind.startswith("tool_search") and not _is_own_search(item)


def _is_own_search(item: Any) -> bool:
    return isinstance(item, dict) and item.get("type") == "tool_search" and item.get("execution") == "client"


def _is_deferred(item: Any) -> bool:
    """A tool, or anything in a toolset's configuration, is marked as deferred."""
    if not isinstance(item, dict):
        return False
    configs = item.get("configs")
    inner = [item.get("default_config"), *(configs.values() if isinstance(configs, dict) else ())]
    return bool(item.get("defer_loading")) or any(map(_is_deferred, inner))
