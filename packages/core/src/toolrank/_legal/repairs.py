"""Schemas that a vendor accepts."""

import json
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import orjson

from toolrank._errors import UsageError
from toolrank._legal.draft import conform
from toolrank._legal.gemini import for_gemini
from toolrank._legal.names import Vendor, encodable
from toolrank._legal.renaming import Renaming, aliases_for, renamed_schema
from toolrank._legal.roots import make_plain, require_object
from toolrank._legal.schemas import Schema, add_note, listed, walk
from toolrank._tool import canonical_json


@dataclass(frozen=True, slots=True)
class Repair:
    """A schema that a vendor accepts, what was wrong with the tool's own, and the way between the two."""

    schema: Mapping[str, Any]
    problems: list[str] = field(default_factory=list)
    _to_own: Renaming | None = None
    _to_shown: Renaming | None = None

    @property
    def renames(self) -> bool:
        """Whether the model knows some property by another name than the tool does."""
        return self._to_own is not None

    def own_arguments(self, arguments: Any) -> Any:
        """A model's arguments, as the tool names them."""
        return self._to_own.apply(arguments) if self._to_own else arguments

    def shown_arguments(self, arguments: Any) -> Any:
        """A tool's arguments, as the model names them."""
        return self._to_shown.apply(arguments) if self._to_shown else arguments


def repair(schema: Mapping[str, Any], vendor: Vendor, *, as_released: bool = False) -> Repair:
    """The schema itself if the vendor accepts it, else a corrected copy. `UsageError` if there is none.

    `as_released` leaves out the corrections for OpenAI that version 0.1 did not make.
    """
    root, problems = _copy(schema)
    require_object(root)
    for node in walk(root):
        problems += conform(node)
    problems += make_plain(root)
    if vendor in ("openai", "any"):
        problems += _give_arrays_items(root)
        problems += () if as_released else _suit_openai(root)
    to_own = to_shown = None
    if aliases := aliases_for(root, vendor):
        to_shown = Renaming(root, aliases)
        root = renamed_schema(to_shown)
        to_own = Renaming(root, {alias: key for key, alias in aliases.items()})
        who = "Gemini" if vendor == "gemini" else "Claude"
        problems += [f"{who} refuses the property name {key!r}" for key in aliases]
    if vendor == "gemini" and (converted := for_gemini(root)) != root:
        root = converted
        problems.append("the schema is not in Gemini's subset of OpenAPI")
    return Repair(root if problems else schema, problems, to_own, to_shown)


def _copy(schema: Mapping[str, Any]) -> tuple[Schema, list[str]]:
    """The schema as plain JSON, and what kept it from being that."""
    data = canonical_json(schema)
    try:
        return orjson.loads(data), []
    except orjson.JSONDecodeError as error:
        problem = f"the schema is not valid JSON: {error}"
    try:
        return orjson.loads(encodable(json.dumps(json.loads(data), ensure_ascii=False))), [problem]
    except (ValueError, RecursionError) as error:
        raise UsageError(problem) from error


def _give_arrays_items(root: Schema) -> Iterator[str]:
    for node in walk(root):
        if "items" not in node and "array" in listed(node.get("type")):
            node["items"] = {}
            yield "OpenAI refuses an array without 'items'"


def _suit_openai(root: Schema) -> Iterator[str]:
    if "properties" not in root:
        root["properties"] = {}
        yield "OpenAI refuses a schema without 'properties' at its root"
    for node in walk(root):
        if "pattern" in node and not _compiles(pattern := node["pattern"]):
            add_note(node, f"Must match {node.pop('pattern')}")
            yield f"OpenAI cannot compile the pattern {pattern!r}"
        for pattern in [key for key in node.get("patternProperties", ()) if not _compiles(key)]:
            del node["patternProperties"][pattern]
            node.pop("additionalProperties", None)  # It would now judge the keys that the pattern allowed.
            yield f"OpenAI cannot compile the pattern {pattern!r}"


@lru_cache(maxsize=4096)
def _compiles(pattern: str) -> bool:
    """OpenAI checks patterns as Python does, which lacks JavaScript's `\\p{L}` and `(?<name>...)`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError, RecursionError):
        return False
    return True
