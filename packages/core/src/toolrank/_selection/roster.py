"""A list of tools under the names and schemas that a model sees."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from toolrank._errors import ToolrankWarning, UsageError
from toolrank._legal import Repair, Vendor, is_legal_name, legal_name, repair
from toolrank._limits import check_tool_count
from toolrank._memo import Memo
from toolrank._tool import Tool

Allow: TypeAlias = Callable[[Tool], bool]

SEARCH_TOOL = "search_tools"
CALL_TOOL = "call_tool"
_MAX_COVERAGE_CHARACTERS = 600
_COMMON_WORDS = frozenset(
    "add all and create delete for from get list mcp remove set the update with".split()
)


@dataclass(frozen=True, slots=True)
class Entry:
    """A tool with a legal, unique `name` and a legal `schema`."""

    tool: Tool
    name: str
    repair: Repair = field(repr=False)

    @property
    def schema(self) -> Mapping[str, Any]:
        return self.repair.schema

    @property
    def definition(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.tool.description, "input_schema": self.schema}

    @property
    def altered(self) -> bool:
        return self.name != self.tool.name or self.schema is not self.tool.input_schema

    def own_arguments(self, arguments: Any) -> Any:
        """A model's arguments, as the tool names them."""
        return self.repair.own_arguments(arguments)

    def shown_arguments(self, arguments: Any) -> Any:
        return self.repair.shown_arguments(arguments)


class Roster:
    """The tools that one conversation chooses from. `entries` is keyed by shown name, in the given order."""

    def __init__(self, repaired: Iterable[tuple[Tool, Repair]]) -> None:
        unique: dict[str, tuple[Tool, Repair]] = {}
        for tool, mended in repaired:
            if unique.setdefault(tool.id, (tool, mended))[0] != tool:
                set_aside(tool.id, "an earlier tool has the same name")
        self.tools = tuple(tool for tool, _ in unique.values())
        names = _shown_names(self.tools)
        self._by_id = {id: Entry(tool, names[id], fix) for id, (tool, fix) in unique.items()}
        self.entries = {entry.name: entry for entry in self._by_id.values()}
        self._by_name: dict[str, list[Entry]] = {}
        for entry in self.entries.values():
            self._by_name.setdefault(entry.tool.name, []).append(entry)

    @staticmethod
    def of(tools: Sequence[Tool], vendor: Vendor | None = "any") -> "Roster":
        """The roster of these very objects, cached. With no `vendor`, schemas stay as they are."""

        def make() -> tuple[Roster, Sequence[Tool]]:
            mended = ((tool, try_repair(tool, vendor)) for tool in tools)
            # The key is the tools' identities, so even those set aside must stay alive.
            return Roster((tool, fix) for tool, fix in mended if fix), tuple(tools)

        check_tool_count(len(tools))
        return _rosters.remember((vendor, *map(id, tools)), make)[0]

    def __len__(self) -> int:
        return len(self.entries)

    def entry(self, tool: Tool) -> Entry:
        return self._by_id[tool.id]

    def find(self, name: str) -> Entry | None:
        """The tool with this shown name, id or, unless it is shared, own name."""
        if entry := self.entries.get(name) or self._by_id.get(name):
            return entry
        named = self._by_name.get(name, ())
        return named[0] if len(named) == 1 else None

    def names(self, wanted: Iterable[str]) -> list[str]:
        """The shown names of those that exist, once each."""
        return list(dict.fromkeys(entry.name for name in wanted if (entry := self.find(name))))

    def permitted(self, names: Iterable[str], allow: Allow | None) -> list[str]:
        return [name for name in names if not allow or allow(self.entries[name].tool)]

    def suggest(self, name: str, allow: Allow | None = None) -> list[str]:
        """Shown names that an unknown one may have meant."""
        from rapidfuzz import fuzz, process, utils

        names = self.permitted(self.entries, allow)
        near = process.extract(
            name[:200], names, scorer=fuzz.WRatio, processor=utils.default_process, limit=3, score_cutoff=70
        )
        return [match for match, _, _ in near]

    def coverage(self, allow: Allow | None = None) -> str:
        """What the tools are about, in a fixed order and a bounded size."""
        return _coverage([tool for tool in self.tools if allow(tool)]) if allow else self._coverage

    @cached_property
    def _coverage(self) -> str:
        return _coverage(self.tools)

    @cached_property
    def tokens(self) -> int:
        return sum(tool.tokens for tool in self.tools)


_rosters: Memo[tuple[object, ...], tuple[Roster, Sequence[Tool]]] = Memo(16)


def try_repair(tool: Tool, vendor: Vendor | None) -> Repair | None:
    try:
        return repair(tool.input_schema, vendor) if vendor else Repair(tool.input_schema)
    except UsageError as error:
        set_aside(tool.id, str(error))
        return None


def set_aside(name: str, reason: str) -> None:
    warnings.warn(f"Tool {name!r} is set aside: {reason}", ToolrankWarning, stacklevel=2)


def _shown_names(tools: Sequence[Tool]) -> dict[str, str]:
    """By id. A legal name that only one tool has is kept; a shared one gains its source."""
    uses = Counter(tool.name for tool in tools) + Counter([SEARCH_TOOL, CALL_TOOL])
    names = {tool.id: tool.name for tool in tools if uses[tool.name] == 1 and is_legal_name(tool.name)}
    taken = {*names.values(), SEARCH_TOOL, CALL_TOOL}
    for tool in sorted((tool for tool in tools if tool.id not in names), key=lambda tool: tool.id):
        names[tool.id] = legal_name(tool.name if uses[tool.name] == 1 else tool.id, taken)
        taken.add(names[tool.id])
    return names


def _coverage(tools: Sequence[Tool]) -> str:
    """The sources, largest first, then the commonest words in the names of tools that have none."""
    sources = Counter(tool.source[:60] for tool in tools if tool.source)
    words = Counter(
        word
        for tool in tools
        if not tool.source
        for word in map(str.lower, re.findall(r"[A-Z]?[^\W\dA-Z_]{3,30}", tool.name))
        if word not in _COMMON_WORDS
    )
    topics = [*_commonest(sources), *_commonest(words)[:30]]
    kept: list[str] = []
    room = _MAX_COVERAGE_CHARACTERS
    for topic in topics:
        if (room := room - len(topic) - 2) >= 0:
            kept.append(topic)
    return ", ".join(sorted(set(kept))) + (" and more" if room < 0 else "")


def _commonest(counts: Counter[str]) -> list[str]:
    return sorted(counts, key=lambda key: (-counts[key], key))
