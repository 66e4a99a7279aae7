"""The `tools` of a request, read once for each distinct list."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from toolrank._dialects.messages import Json, without
from toolrank._ledger.memory import sample_of
from toolrank._legal import Repair, Vendor, is_legal_name
from toolrank._limits import check_tool_count
from toolrank._memo import Memo
from toolrank._planner.models import Api
from toolrank._planner.roster import Entry, Roster, read_definition
from toolrank._tool import Tool, canonical_json, no_arguments

_PLACEMENT = ("cache_control", "defer_loading")


class Place(NamedTuple):
    """Where a function stands in the caller's list, and within its namespace if it has one."""

    item: int
    member: int | None = None


@dataclass(frozen=True, kw_only=True)
class Offer:
    """A request's tool list. It holds indexes, not the caller's objects, so that it serves any equal list."""

    digest: str
    roster: Roster
    places: dict[str, Place]
    """By tool id."""
    others: tuple[int, ...]
    """The provider's own tools, and whatever else is not a function."""
    unplanned: Roster = field(default_factory=lambda: Roster(()))
    """The caller's tools that are never selected from, such as custom ones. They are only filtered."""
    deferred: frozenset[str] = frozenset()
    cache_marks: tuple[int, ...] = ()
    is_hosted: bool = False
    """The list has the vendor's own search."""
    is_self_managed: bool = False
    """It defers tools in a way that toolrank cannot take over."""
    is_strict: bool = False
    """Some tool asks the provider to hold its arguments to the schema."""
    is_verbatim: bool = False
    """The definitions and the history go to the model as they are."""
    keeps_names: bool = False
    """Those definitions have the tools' own names, legal or not."""

    @cached_property
    def sample(self) -> list[int]:
        return sample_of(self.roster.entries)

    def spell(self, given: Json, entry: Entry, schema_key: str, *, deferred: bool = False) -> Json:
        """A definition in the caller's own spelling: the very object, where nothing has to differ."""
        if "cache_control" in given or "defer_loading" in given:
            given = without(given, *_PLACEMENT)
        if not self.is_verbatim and entry.name in self.roster.altered:
            given = {**given, "name": self.wire_name(entry), schema_key: entry.schema}
            given |= {"description": entry.description} if entry.description else {}
        return {**given, "defer_loading": True} if deferred else given

    def wire_name(self, entry: Entry) -> str:
        """The name that a tool is sent under. A namespace already tells its members from other tools."""
        is_member = self.places[entry.tool.id].member is not None
        keeps_name = self.keeps_names or (is_member and is_legal_name(entry.tool.name, "openai"))
        return entry.tool.name if keeps_name else entry.name

    def given_id(self, entry: Entry) -> str:
        """What a tool goes by in the list as it was given. An adapter's own list has shown names."""
        return entry.name if self.is_verbatim and not self.keeps_names else entry.tool.id

    def find(self, name: str) -> Entry | None:
        """The tool, planned or not, that a call by this name is to."""
        unplanned = self.unplanned.find(name)
        return unplanned if unplanned and unplanned.tool.id == name else self.roster.find(name) or unplanned

    def with_cache_mark(self, tools: list[Json], given: Sequence[Json]) -> list[Json]:
        """The caller's mark meant "cache the tools", and the tool that bore it may be gone or deferred."""
        if not (self.cache_marks and tools):
            return tools
        return [*tools[:-1], {**tools[-1], "cache_control": given[self.cache_marks[-1]]["cache_control"]}]


_offers: Memo[tuple[Api, Vendor | None, str], Offer] = Memo(32, 16 * 2**20)


def read_offer(tools: Sequence[Any], api: Api, vendor: Vendor | None) -> Offer:
    check_tool_count(len(tools))
    data = canonical_json(tools)
    digest = hashlib.sha256(data).hexdigest()
    return _offers.remember((api, vendor, digest), lambda: _read(tools, api, vendor, digest), len(data))


def own_offer(roster: Roster, tools: Sequence[Json]) -> Offer:
    """The offer of `tools` that end with a roster's definitions. They keep their ids and examples."""
    others = len(tools) - len(roster)
    return Offer(
        digest=hashlib.sha256(canonical_json(tools)).hexdigest(),
        roster=roster,
        places={tool.id: Place(index) for index, tool in enumerate(roster.tools, others)},
        others=tuple(range(others)),
        is_verbatim=True,
    )


def without_tools(tools: Iterable[Any], ids: Collection[str], namespace: str = "") -> list[Json]:
    """A list without some of the caller's tools, and without any namespace that this leaves empty."""
    kept = []
    for tool in tools:
        if _is_namespace(tool):
            members = without_tools(tool["tools"], ids, tool["name"])
            kept += [{**tool, "tools": members}] if members else []
        elif not any(id in ids for id, _ in _callers_tools([tool], namespace)):
            kept.append(tool)
    return kept


def _read(tools: Sequence[Any], api: Api, vendor: Vendor | None, digest: str) -> Offer:
    repaired: list[tuple[Tool, Repair]] = []
    places: dict[str, Place] = {}
    others: list[int] = []
    deferred: set[str] = set()
    hosted: list[int] = []
    is_strict = False
    for index, item in enumerate(tools):
        if _is_hosted_search(item):
            hosted.append(index)
        elif not (functions := _functions_in(item, api)):
            others.append(index)
        else:
            for member, fields in functions:
                if read := read_definition(fields, vendor, "" if member is None else item["name"]):
                    repaired.append(read)
                    places.setdefault(read[0].id, Place(index, member))
                    deferred.update([read[0].id] if _is_deferred(fields) or _is_deferred(item) else ())
                    is_strict = is_strict or bool(fields.get("strict"))
    # Only the vendor's search can reach a deferred tool whose definition is not in the request.
    is_unreachable = any(_is_deferred(tools[index]) or _is_own_search(tools[index]) for index in others)
    replaced = sorted([*hosted, *(place.item for place in places.values() if place.member is None)])
    return Offer(
        digest=digest,
        roster=Roster(repaired, vendor),
        places=places,
        others=tuple(others),
        unplanned=Roster(
            (_unplanned(id, fields) for id, fields in _callers_tools(tools) if id not in places), None
        ),
        deferred=frozenset(deferred),
        cache_marks=tuple(index for index in replaced if tools[index].get("cache_control")),
        is_hosted=bool(hosted),
        is_self_managed=is_unreachable or bool(hosted) != bool(deferred),
        is_strict=is_strict,
    )


def _callers_tools(tools: Iterable[Any], namespace: str = "") -> Iterator[tuple[str, Json]]:
    """The id and the definition of each tool that the caller runs, in any API's shape."""
    for tool in tools:
        if _is_namespace(tool):
            yield from _callers_tools(tool["tools"], tool["name"])
        elif isinstance(tool, dict) and (kind := tool.get("type") or "function") in ("function", "custom"):
            fields = tool.get(kind, tool)
            if isinstance(fields, dict) and str(fields.get("name") or "").strip():
                yield f"{namespace}/{fields['name']}" if namespace else str(fields["name"]), fields


def _unplanned(id: str, fields: Json) -> tuple[Tool, Repair]:
    name, schema = str(fields["name"]), fields.get("input_schema", fields.get("parameters"))
    schema = deepcopy(schema) if isinstance(schema, dict) else no_arguments()
    tool = Tool(name, str(fields.get("description") or ""), schema, id[: -len(name) - 1])
    return tool, Repair(schema)


def _is_namespace(item: Any) -> bool:
    return (
        isinstance(item, dict)
        and item.get("type") == "namespace"
        and bool(item.get("name") and item.get("tools"))
    )


def _functions_in(item: Any, api: Api) -> list[tuple[int | None, Json]]:
    if not isinstance(item, dict):
        return []
    if api == "responses" and _is_namespace(item):
        members = item["tools"]
        return list(enumerate(members)) if all(_functions_in(one, api) for one in members) else []
    fields = item.get("function") if api == "chat" else item
    kinds = (None, "custom") if api == "claude" else (None, "function")
    is_function = item.get("type") in kinds and isinstance(fields, dict) and fields.get("name")
    return [(None, fields)] if is_function and fields else []


def _is_hosted_search(item: Any) -> bool:
    kind = str(item.get("type")) if isinstance(item, dict) else ""
    return kind.startswith("tool_search") and not _is_own_search(item)


def _is_own_search(item: Any) -> bool:
    return isinstance(item, dict) and item.get("type") == "tool_search" and item.get("execution") == "client"


def _is_deferred(item: Any) -> bool:
    """Whether a tool, or anything in a toolset's configuration, is marked as deferred."""
    if not isinstance(item, dict):
        return False
    configs = item.get("configs")
    inner = [item.get("default_config"), *(configs.values() if isinstance(configs, dict) else ())]
    return bool(item.get("defer_loading")) or any(map(_is_deferred, inner))
