"""Schemas cut to a size that a model can read."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from toolrank._legal.schemas import LISTS, MAPS, SINGLES, Schema, add_note, follow, listed
from toolrank._limits import MAX_DEPTH
from toolrank._tool import canonical_json, no_arguments

MAX_BYTES = 24_000

_SAMPLE = 20
_LEFT_OUT = "Some details are left out."
# From one object to the next there may be a union, an array and a reference or two.
_SCHEMAS_IN_A_LEVEL = 6
# Conditions would refuse what they should allow once the schemas in them say less.
_CONDITIONS = ("not", "if", "then", "else", "contains", "unevaluatedProperties", "unevaluatedItems")


@dataclass(frozen=True, slots=True)
class _Cut:
    """How much is kept: of one text or value, of an object's properties, and of nesting."""

    characters: int
    properties: int
    levels: int

    @property
    def writes_out_references(self) -> bool:
        """Levels can be counted only once references are written out."""
        return self.levels < MAX_DEPTH


# The mildest that is enough is used.
_CUTS = (
    _Cut(characters=4_000, properties=1_000, levels=MAX_DEPTH),
    _Cut(characters=300, properties=1_000, levels=MAX_DEPTH),
    _Cut(characters=300, properties=200, levels=4),
    _Cut(characters=150, properties=200, levels=3),
    _Cut(characters=150, properties=200, levels=2),
    _Cut(characters=150, properties=200, levels=1),
    _Cut(characters=60, properties=100, levels=1),
    _Cut(characters=60, properties=20, levels=1),
)


class _TooLargeError(Exception):
    """A cut cannot be enough, so it is not worth finishing."""


def abridged(schema: Mapping[str, Any]) -> Mapping[str, Any]:
    """The schema itself if it is small, else a copy of at most `MAX_BYTES` that says what was left out.

    The copy allows every value that the schema does.
    """
    data = canonical_json(schema)
    if len(data) <= MAX_BYTES:
        return schema
    root = json.loads(data)
    for cut in _CUTS:
        with suppress(_TooLargeError):
            short = _Abridger(root, cut).shorten(root, 0)
            if len(canonical_json(short)) <= MAX_BYTES:
                return dict(short)
    return {**no_arguments(), "description": "The properties are too many to show."}


class _Abridger:
    def __init__(self, root: Schema, cut: _Cut) -> None:
        self._root, self._cut = root, cut
        self._parts_left = MAX_BYTES // len('{"type":""}')

    def shorten(self, node: Any, level: int, depth: int = 0) -> Any:
        """`level` counts the objects above a schema, and `depth` all the schemas above it."""
        if not isinstance(node, dict):
            return node
        self._parts_left -= 1
        if self._parts_left < 0:
            raise _TooLargeError
        if depth > min(MAX_DEPTH, self._cut.levels * _SCHEMAS_IN_A_LEVEL):
            return {"description": _LEFT_OUT}
        node = self._written_out(node) if self._cut.writes_out_references else node
        short: Schema = {}
        notes = [self._copy(node, keyword, short, level, depth + 1) for keyword in node]
        # These two judge whatever is not listed, so they go when a list is cut.
        if _count(short, "properties") < _count(node, "properties"):
            short.pop("additionalProperties", None)
        if _count(short, "prefixItems") < _count(node, "prefixItems"):
            short.pop("items", None)
        for note in dict.fromkeys(filter(None, notes)):
            add_note(short, note)
        return short

    def _copy(self, node: Schema, keyword: str, short: Schema, level: int, depth: int) -> str:
        """Put what there is room for of one keyword into `short`. Returns a note on what was left out."""
        value = node[keyword]
        if keyword in _CONDITIONS:
            return _LEFT_OUT
        if keyword in MAPS and isinstance(value, dict):
            kept = self._kept_properties(node, level) if keyword == "properties" else list(value)
            short[keyword] = {key: self.shorten(value[key], level + 1, depth) for key in kept}
            if len(kept) < len(value):
                return f"{len(value) - len(kept):,} of {len(value):,} properties are left out."
        elif keyword in LISTS and isinstance(value, list):
            if len(value) > self._cut.properties:
                return f"Its {len(value):,} {keyword!r} schemas are left out."
            # Branches that say less may overlap, which `oneOf` would refuse.
            name = "anyOf" if keyword == "oneOf" else keyword
            short[name] = [self.shorten(child, level, depth) for child in value]
        elif keyword in SINGLES:
            short[keyword] = self.shorten(value, level, depth)
        elif keyword in ("type", "$ref") or len(canonical_json(value)) <= self._room(keyword):
            short[keyword] = value
        elif keyword == "description":
            short[keyword] = f"{str(value)[: self._cut.characters]}..."
        else:
            return self._summary(keyword, value)
        return ""

    def _written_out(self, node: Schema) -> Schema:
        plain = {key: value for key, value in node.items() if key not in ("$ref", "$defs", "definitions")}
        if isinstance(target := follow(node.get("$ref"), self._root), dict):
            plain["allOf"] = [target, *listed(node.get("allOf", []))]
        return plain

    def _kept_properties(self, node: Schema, level: int) -> list[str]:
        """The required ones are the last to go."""
        if level >= self._cut.levels:
            return []
        required = set(map(str, listed(node.get("required", []))))
        return sorted(node["properties"], key=lambda key: key not in required)[: self._cut.properties]

    def _room(self, keyword: str) -> int:
        """A call fails without the required names, so they get more room than other values."""
        return self._cut.characters * (10 if keyword == "required" else 1)

    def _summary(self, keyword: str, value: Any) -> str:
        if keyword != "enum" or not isinstance(value, list):
            return f"Its {keyword!r} is left out."
        first = canonical_json(value[:_SAMPLE]).decode()[1:-1][: self._cut.characters]
        return f"One of {len(value):,} values, not all shown: {first}..."


def _count(node: Schema, keyword: str) -> int:
    return len(value) if isinstance(value := node.get(keyword), dict | list) else 0
