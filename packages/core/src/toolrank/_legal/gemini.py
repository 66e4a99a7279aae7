"""Schemas in the subset of OpenAPI 3.0 that Gemini's function declarations take."""

from collections.abc import Iterator
from typing import Any

from toolrank._legal.schemas import UNIONS, Schema, add_note, follow, json_type, listed, walk
from toolrank._tool import canonical_json

_NOTES = ("title", "description", "default", "example")
_FIELDS = {
    "string": ("minLength", "maxLength", "pattern"),
    "number": ("minimum", "maximum"),
    "integer": ("minimum", "maximum"),
    "array": ("minItems", "maxItems"),
    "object": ("minProperties", "maxProperties"),
}
_FORMATS = {"string": ("date-time",), "number": ("float", "double"), "integer": ("int32", "int64")}
_SCALARS = ("string", "number", "boolean")
_NULL = {"type": "null"}
# References are written out, which can multiply a schema's size. Past these, a part keeps only its type.
_MAX_PARTS = 5_000
_MAX_LEVELS = 30
_MAX_ROUNDS = 2  # of a schema that holds itself
# The `maxItems` of all arrays share a budget of under 1,000.
_MAX_ITEMS = 20


def for_gemini(root: Schema) -> Schema:
    """A valid schema, in Gemini's terms. Its values keep their types and keys."""
    return {"properties": {}, **_Converter(root).convert(root, ("#",), 0)}


def gemini_faults(root: Schema) -> Iterator[str]:
    """What Gemini refuses in a valid schema, other than keywords that its subset lacks."""
    for node in walk(root):
        if "" in node.get("enum", ()):
            yield "Gemini refuses an empty string in an 'enum'"
        if "properties" in node and not node.keys() & {*UNIONS, "$ref"}:
            for key in node.get("required", ()):
                if key not in node["properties"]:
                    yield f"Gemini refuses to require {key!r}, which is not among the properties"


class _Converter:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._parts_left = _MAX_PARTS

    def convert(self, given: Any, inside: tuple[str, ...], level: int) -> Schema:
        """`inside` holds the references that led here."""
        self._parts_left -= 1
        node, refs = self._merged(given)
        goes_round = all(inside.count(ref) >= _MAX_ROUNDS for ref in refs)
        if level > _MAX_LEVELS or (refs and (goes_round or self._parts_left < 0)):
            node = {"type": _kinds(node), **_only(node, ("description",))}
        inside = (*inside, *refs)
        if "anyOf" not in node and "oneOf" not in node:
            return _union([self._typed(node, kind, inside, level) for kind in _kinds(node)])
        # Each branch repeats what the branches share, so unions too can multiply the size.
        shared = {key: node[key] for key in node if key not in UNIONS} if self._parts_left > 0 else {}
        choices = [
            branch
            if branch == _NULL
            else self.convert({"allOf": [_only(shared, _NOTES), branch, shared]}, inside, level + 1)
            for branch in node.get("anyOf") or node["oneOf"]
        ]
        return _union(choices)

    def _merged(self, given: Any) -> tuple[Schema, set[str]]:
        """One schema for this one, its `allOf` and what they refer to; and the references followed."""
        refs: set[str] = set()
        merged: Schema = {}
        pending = [given]
        while pending:
            if not isinstance(node := pending.pop(0), dict):
                continue
            pending += node.get("allOf", ())
            if "$ref" in node and node["$ref"] not in refs:
                refs.add(node["$ref"])
                pending.append(follow(node["$ref"], self._root))
            for keyword, value in node.items():
                if keyword == "properties":
                    known = merged.setdefault(keyword, {})
                    known |= {k: {"allOf": [known[k], v]} if k in known else v for k, v in value.items()}
                elif keyword == "required":
                    merged[keyword] = list(dict.fromkeys([*merged.get(keyword, ()), *value]))
                elif keyword not in ("allOf", "$ref"):
                    merged.setdefault(keyword, value)
        return merged, refs

    def _typed(self, node: Schema, kind: str, inside: tuple[str, ...], level: int) -> Schema:
        typed = {"type": kind, **_only(node, (*_NOTES, *_FIELDS.get(kind, ())))}
        if node.get("nullable") is True:
            typed["nullable"] = True
        _keep_constraints(node, typed)
        if kind == "array":
            items = [item for item in (*node.get("prefixItems", ()), node.get("items")) if item]
            # Items of any type must not be arrays of any type, without end.
            choices = items or [{"type": [*_SCALARS, "object"]}]
            typed["items"] = _union([self.convert(item, inside, level + 1) for item in choices])
        if kind == "object" and (properties := node.get("properties")):
            typed["properties"] = {
                key: self.convert(child, inside, level + 1)
                for key, child in properties.items()
                if child is not False
            }
            if required := [key for key in node.get("required", ()) if key in typed["properties"]]:
                typed["required"] = required
        return typed


def _keep_constraints(node: Schema, typed: Schema) -> None:
    """Carry over values, format and bounds: as keywords where Gemini has them, else in words."""
    kind = typed["type"]
    if kind == "null":
        return
    values = [value for value in _values(node) if value is not None]
    if values and kind == "string" and all(isinstance(value, str) and value for value in values):
        typed["enum"] = values
    elif values:
        add_note(typed, f"One of {canonical_json(values).decode()}.")
    if node.get("format") in _FORMATS.get(kind, ()):
        typed["format"] = node["format"]
    elif "format" in node:
        add_note(typed, f"Format: {node['format']}.")
    if typed.get("maxItems", 0) > _MAX_ITEMS:
        add_note(typed, f"At most {typed.pop('maxItems')} items.")
    for keyword, words in (("exclusiveMinimum", "More than"), ("exclusiveMaximum", "Less than")):
        if keyword in node:
            add_note(typed, f"{words} {node[keyword]}.")


def _values(node: Schema) -> list[Any]:
    return [node["const"]] if "const" in node else list(node.get("enum", ()))


def _kinds(node: Schema) -> list[str]:
    """The types that a schema states or implies. Gemini has no schema without one."""
    if "type" in node:
        return listed(node["type"])
    if values := _values(node):
        return list(dict.fromkeys(map(json_type, values)))
    if "properties" in node:
        return ["object"]
    return ["array"] if "items" in node else [*_SCALARS, "object", "array"]


def _union(choices: list[Schema]) -> Schema:
    """Gemini spells null as a flag, and takes `anyOf` only as a schema's sole field."""
    choices = [one for choice in choices for one in choice.get("anyOf", [choice])]
    kept = [choice for choice in choices if choice.get("type") != "null"]
    if len(kept) < len(choices):
        kept = [{**choice, "nullable": True} for choice in kept or [choices[0] | {"type": "string"}]]
    return kept[0] if len(kept) == 1 else {"anyOf": kept}


def _only(node: Schema, keywords: tuple[str, ...]) -> Schema:
    return {keyword: node[keyword] for keyword in keywords if keyword in node}
