"""What each vendor refuses inside a tool's schema."""

import re
from collections.abc import Iterator
from typing import Any

from ._request import Json

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "maxItems")
_KINDS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(_BOUNDS, (int, float)),
    **dict.fromkeys(("description", "title", "pattern", "format", "$ref"), (str,)),
    **dict.fromkeys(("required", "enum", "examples", "anyOf", "oneOf", "allOf"), (list,)),
    **dict.fromkeys(("items", "additionalProperties"), (dict, bool)),
    "properties": (dict,),
}
_GEMINI_FIELDS = {
    *("type", "format", "title", "description", "nullable", "default", "example", "enum", "anyOf"),
    *("properties", "required", "minProperties", "maxProperties", "propertyOrdering"),
    *("items", "minItems", "maxItems", "minLength", "maxLength", "pattern", "minimum", "maximum"),
}


def draft_faults(schema: Json) -> Iterator[str]:
    """The common ways not to be JSON Schema, draft 2020-12. A full check is too slow for long lists."""
    for node in _nodes(schema):
        for keyword, value in node.items():
            if keyword in _KINDS and type(value) not in _KINDS[keyword]:
                yield f"{value!r} is not a valid {keyword!r}"
        yield from (f"{kind!r} is not a type" for kind in _types(node) if kind not in _TYPES)


def openai_faults(schema: Json) -> Iterator[str]:
    yield from draft_faults(schema)
    if schema and "properties" not in schema:
        yield "object schema missing properties"
    for node in _nodes(schema):
        if "array" in _types(node) and "items" not in node:
            yield "array schema missing items"
        try:
            re.compile(node.get("pattern", ""))
        except re.error:
            yield f"{node['pattern']!r} is not a 'regex'"


def gemini_faults(schema: Json) -> Iterator[str]:
    for node in _nodes(schema):
        kind, properties = node.get("type"), node.get("properties", {})
        yield from (f"Unknown name {key!r}: Cannot find field" for key in node.keys() - _GEMINI_FIELDS)
        if isinstance(kind, list):
            yield "type: Proto field is not repeating, cannot start list"
        if schema and kind is None and "anyOf" not in node:
            yield "type: must be specified when not using any_of"
        if "enum" in node and not (kind == "string" and all(isinstance(v, str) and v for v in node["enum"])):
            yield "enum: only allowed for STRING type, and cannot be empty"
        if kind != "object" and node.keys() & {"properties", "required"}:
            yield "properties: only allowed for OBJECT type"
        if (kind == "array") != ("items" in node):
            yield "items: needed by ARRAY type, and allowed for no other"
        for key in {*node.get("required", ())} - {*properties}:
            yield f"required: property {key!r} is not defined"
        for key in properties:
            if not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]{0,63}", key):
                yield f"Invalid parameter name {key!r}"


def _types(node: Json) -> list[Any]:
    kind = node.get("type", [])
    return kind if isinstance(kind, list) else [kind]


def _nodes(node: Any) -> Iterator[Json]:
    if isinstance(node, list):
        for item in node:
            yield from _nodes(item)
    elif isinstance(node, dict):
        yield node
        for keyword, value in node.items():
            if keyword in ("properties", "$defs", "definitions") and isinstance(value, dict):
                yield from _nodes(list(value.values()))
            elif keyword in ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"):
                yield from _nodes(value)
