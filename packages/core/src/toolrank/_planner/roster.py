"""A list of tools under the names and schemas that a model sees."""

import json
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeAlias

from toolrank._errors import ToolrankWarning, UsageError
from toolrank._legal import Repair, Vendor, is_legal_name, legal_description, legal_name, repair
from toolrank._limits import check_tool_count
from toolrank._memo import Memo
from toolrank._planner import control, directory
from toolrank._planner.own_tools import CALL_TOOL, SEARCH_TOOL, is_own_search, search_definition
from toolrank._tool import Tool, canonical_json, no_arguments

Allow: TypeAlias = Callable[[Tool], bool]

_NOT_TOOL_NAMES = ("type", "mode", "server_label")


@dataclass(frozen=True, slots=True)
class Entry:
    """A tool as a model sees it: under a unique `name` and a `schema` that the provider accepts."""

    tool: Tool
    name: str
    repair: Repair = field(repr=False)

    @property
    def schema(self) -> Mapping[str, Any]:
        return self.repair.schema

    @property
    def description(self) -> str:
        return legal_description(self.tool.description)

    @property
    def definition(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "input_schema": self.schema}

    @property
    def altered(self) -> bool:
        """Whether the definition differs from the tool's own."""
        is_same = self.name == self.tool.name and self.schema is self.tool.input_schema
        return not is_same or self.description is not self.tool.description

    def own_arguments(self, arguments: Any) -> Any:
        """A model's arguments, as the tool names them."""
        return self.repair.own_arguments(arguments)

    def shown_arguments(self, arguments: Any) -> Any:
        """A tool's arguments, as the model names them."""
        return self.repair.shown_arguments(arguments)


class Roster:
    """The tools that one conversation chooses from. `entries` is keyed by shown name, in the given order."""

    def __init__(self, repaired: Iterable[tuple[Tool, Repair]], vendor: Vendor | None = "any") -> None:
        unique: dict[str, tuple[Tool, Repair]] = {}
        for tool, fix in repaired:
            if unique.setdefault(tool.id, (tool, fix))[0] != tool:
                set_aside(tool.id, "an earlier tool has the same name")
        self.tools = tuple(tool for tool, _ in unique.values())
        names = _shown_names(self.tools, vendor or "any")
        self._by_id = {id: Entry(tool, names[id], fix) for id, (tool, fix) in unique.items()}
        self.entries = {entry.name: entry for entry in self._by_id.values()}
        self._by_name: dict[str, list[Entry]] = {}
        for entry in self.entries.values():
            self._by_name.setdefault(entry.tool.name, []).append(entry)
        self._matches: Memo[str, list[str]] = Memo(256)

    @staticmethod
    def of(tools: "Tools", vendor: Vendor | None = "any") -> "Roster":
        """The roster of some tools or JSON definitions, cached. With no `vendor`, no schema changes."""
        if isinstance(tools, Roster):
            return tools

        def make() -> tuple[Roster, object]:
            repaired = filter(None, (_repaired(tool, vendor) for tool in tools))
            # Where the key is the tools' identities, even those set aside must stay alive.
            return Roster(repaired, vendor), tuple(tools)

        check_tool_count(len(tools))
        are_tools = all(isinstance(tool, Tool) for tool in tools)
        key = tuple(map(id, tools)) if are_tools else canonical_json(tools)
        return _rosters.remember((vendor, key), make)[0]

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

    def shown_choice(
        self, choice: Any, spell: Callable[[Entry], str] = lambda entry: entry.name
    ) -> tuple[Any, list[str]]:
        """A `tool_choice` with its tools, however nested, as `spell` names them; and their shown names."""
        required: list[str] = []

        def shown(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return [shown(item) for item in value]
            if isinstance(value, dict) and "name" not in value:
                return value | {key: shown(value[key]) for key in value if key not in _NOT_TOOL_NAMES}
            name = qualified_name(value) if isinstance(value, dict) else value
            if not (isinstance(name, str) and (entry := self.find(name))):
                return value
            required.append(entry.name)
            return value | {"name": spell(entry)} if isinstance(value, dict) else spell(entry)

        return shown(choice), required

    def matching(self, pattern: str) -> list[str]:
        """The shown names of the tools that a name, an id or a pattern such as `github/*` stands for."""

        def matches(entry: Entry) -> bool:
            return any(fnmatchcase(name, pattern) for name in (entry.name, entry.tool.name, entry.tool.id))

        return self.names([pattern]) or self._matches.remember(
            pattern, lambda: [name for name, entry in self.entries.items() if matches(entry)]
        )

    def all_but(self, ids: Iterable[str]) -> Allow:
        """A search's `where` for these tools less some, which costs nothing after its first use."""
        from toolrank._ranking.among import Among

        return Among(self._by_id.keys() - ids)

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

    def directory(self, allow: Allow | None = None) -> str:
        """What the search tool says that there is to find."""
        return directory.directory(self._allowed(allow)) if allow else self._directory

    def search_tool(
        self, sources: Iterable[str] = (), most_bytes: int | None = None, allow: Allow | None = None
    ) -> dict[str, Any]:
        """The definition of a search over these tools, and over `sources` that may have none yet."""
        if most_bytes is None:
            return search_definition(self.directory(allow))
        room = most_bytes - len(search_definition("")["description"]) - 1
        return search_definition(directory.within(self._allowed(allow), sources, room))

    def coverage(self, allow: Allow | None = None) -> str:
        """What a search that finds nothing says that there is."""
        return directory.coverage(self._allowed(allow)) if allow else self._coverage

    @cached_property
    def as_released(self) -> "Roster":
        """With the schemas that version 0.1 sent to any vendor, to which Claude's thinking may be bound."""
        return Roster((tool, repair(tool.input_schema, "any", as_released=True)) for tool in self.tools)

    @cached_property
    def running_checksums(self) -> list[int]:
        """The sum of the checksums of the first 0, 1, 2 and more definitions."""
        checksums = (zlib.crc32(canonical_json(entry.definition)) for entry in self.entries.values())
        return list(accumulate(checksums, initial=0))

    @cached_property
    def control(self) -> list[str]:
        """The names of the tools that a framework steers its agent by."""
        return [self.entry(tool).name for tool in control.control_tools(self.tools)]

    @cached_property
    def altered(self) -> frozenset[str]:
        return frozenset(name for name, entry in self.entries.items() if entry.altered)

    @cached_property
    def digest(self) -> str:
        """It changes with any definition, and with their order."""
        return f"{zlib.crc32(canonical_json([entry.definition for entry in self.entries.values()])):08x}"

    @cached_property
    def is_planned(self) -> bool:
        """Whether this list is itself the outcome of a plan, made by an adapter further out."""
        return any(is_own_search(tool.name, tool.description) for tool in self.tools)

    @cached_property
    def tokens(self) -> int:
        return sum(tool.tokens for tool in self.tools)

    @cached_property
    def _directory(self) -> str:
        return directory.directory(self._allowed(None))

    @cached_property
    def _coverage(self) -> str:
        return directory.coverage(self._allowed(None))

    def _allowed(self, allow: Allow | None) -> list[Entry]:
        return [self.entries[name] for name in self.permitted(self.entries, allow)]


Tools: TypeAlias = Roster | Sequence[Tool | Mapping[str, Any]]

_rosters: Memo[object, tuple[Roster, object]] = Memo(16)
_definitions: Memo[object, tuple[Tool, Repair] | None] = Memo(8192, 16 * 2**20)


def read_definition(
    fields: Mapping[str, Any], vendor: Vendor | None, source: str = ""
) -> tuple[Tool, Repair] | None:
    """A JSON definition as a tool, read once for each content. None if it had to be set aside."""
    schema = fields.get("input_schema", fields.get("parameters"))
    data = canonical_json([fields["name"], fields.get("description") or "", schema])

    def read() -> tuple[Tool, Repair] | None:
        # A copy, since the caller may edit its own dicts later.
        name, description, schema = json.loads(data)
        try:
            tool = Tool(name, description, no_arguments() if schema is None else schema, source)
        except UsageError as error:
            set_aside(name, str(error))
            return None
        return _repaired(tool, vendor)

    return _definitions.remember((source, vendor, data), read, len(data))


def qualified_name(call: Mapping[str, Any]) -> str:
    """The id of the tool meant. A function outside any namespace has its own name for one."""
    name, namespace = str(call.get("name")), call.get("namespace")
    return f"{namespace}/{name}" if namespace and namespace != name else name


def set_aside(name: str, reason: str) -> None:
    warnings.warn(f"Tool {name!r} is set aside: {reason}", ToolrankWarning, stacklevel=2)


def _repaired(tool: Tool | Mapping[str, Any], vendor: Vendor | None) -> tuple[Tool, Repair] | None:
    if not isinstance(tool, Tool):
        return read_definition(tool, vendor, tool.get("source") or "")
    try:
        return tool, repair(tool.input_schema, vendor) if vendor else Repair(tool.input_schema)
    except UsageError as error:
        set_aside(tool.id, str(error))
        return None


def _shown_names(tools: Sequence[Tool], vendor: Vendor) -> dict[str, str]:
    """By id. A legal name that only one tool has is kept; a shared one gains its source."""
    uses = Counter(tool.name for tool in tools) + Counter([SEARCH_TOOL, CALL_TOOL])
    names = {
        tool.id: tool.name for tool in tools if uses[tool.name] == 1 and is_legal_name(tool.name, vendor)
    }
    taken = {*names.values(), SEARCH_TOOL, CALL_TOOL}
    for tool in sorted((tool for tool in tools if tool.id not in names), key=lambda tool: tool.id):
        names[tool.id] = legal_name(tool.name if uses[tool.name] == 1 else tool.id, taken, vendor)
        taken.add(names[tool.id])
    return names
