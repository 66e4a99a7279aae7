"""Making a schema valid under JSON Schema's draft 2020-12, which Claude and OpenAI check it against."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from toolrank._errors import UsageError
from toolrank._legal.schemas import LISTS, MAPS, SINGLES, Schema, listed

_TYPES = {name: name for name in ("object", "array", "string", "number", "integer", "boolean", "null")} | {
    "dict": "object",
    "list": "array",
    "tuple": "array",
    "str": "string",
    "float": "number",
    "int": "integer",
    "bool": "boolean",
}


def _is_schema(value: Any) -> bool:
    return isinstance(value, dict | bool)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_count(value: Any) -> bool:
    return _is_number(value) and value >= 0 and value % 1 == 0


def _is_names(value: Any) -> bool:
    is_texts = isinstance(value, list) and all(isinstance(name, str) for name in value)
    return is_texts and len(set(value)) == len(value)


def _map_of(is_valid: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, dict) and all(map(is_valid, value.values()))


def _text(pattern: str) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, str) and re.fullmatch(pattern, value) is not None


_TEXTS = "title description format pattern $ref $schema $comment contentEncoding contentMediaType".split()
_FLAGS = "uniqueItems deprecated readOnly writeOnly".split()
_BOUNDS = "minimum maximum exclusiveMinimum exclusiveMaximum".split()
_COUNTS = [end + of for end in ("min", "max") for of in ("Length", "Items", "Properties", "Contains")]
_IS_VALID: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(_TEXTS, lambda value: isinstance(value, str)),
    **dict.fromkeys(_FLAGS, lambda value: isinstance(value, bool)),
    **dict.fromkeys(("enum", "examples"), lambda value: isinstance(value, list)),
    **dict.fromkeys(_BOUNDS, _is_number),
    **dict.fromkeys(_COUNTS, _is_count),
    **dict.fromkeys(SINGLES, _is_schema),
    **dict.fromkeys(
        LISTS, lambda value: isinstance(value, list) and bool(value) and all(map(_is_schema, value))
    ),
    **dict.fromkeys(MAPS, _map_of(_is_schema)),
    **dict.fromkeys(("$anchor", "$dynamicAnchor"), _text(r"[A-Za-z_][-A-Za-z0-9._]*")),
    "$id": _text(r"[^#]*#?"),
    "multipleOf": lambda value: _is_number(value) and value > 0,
    "required": _is_names,
    "dependentRequired": _map_of(_is_names),
    "dependencies": _map_of(lambda value: _is_schema(value) or _is_names(value)),
}


def conform(node: Schema) -> Iterator[str]:
    """Correct one schema's own keywords in place, and say what was wrong."""
    yield from _correct_type(node)
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(flag), bool):
            if node.pop(flag) and bound in node:
                node[flag] = node.pop(bound)
            yield f"{flag!r} must be a number"
    if isinstance(node.get("items"), list):
        node.update(prefixItems=node["items"], items={})
        yield "'items' must be one schema, not a list"
    for keyword in [key for key in node if key in _IS_VALID and not _IS_VALID[key](node[key])]:
        node[keyword] = _as_meant(keyword, node[keyword])
        if not _IS_VALID[keyword](node[keyword]):
            del node[keyword]
        yield f"{keyword!r} has a value that JSON Schema does not allow"


def _correct_type(node: Schema) -> Iterator[str]:
    if "type" not in node:
        return
    kinds = listed(node["type"])
    if kinds and _is_names(kinds) and all(_TYPES.get(kind) == kind for kind in kinds):
        return
    yield f"{node.pop('type')!r} is not a JSON Schema type"
    # YAML reads a bare `null` as None.
    meant = ["null" if kind is None and len(kinds) > 1 else _TYPES.get(str(kind).lower()) for kind in kinds]
    if meant and all(meant):
        node["type"] = meant[0] if len(meant) == 1 else list(dict.fromkeys(meant))


def _as_meant(keyword: str, value: Any) -> Any:
    """What an invalid value plainly stands for, or None."""
    if keyword in MAPS:
        if value and not isinstance(value, dict):
            raise UsageError(f"the schema's {keyword!r} must map names to schemas")
        return {name: _as_schema(child) for name, child in (value or {}).items()}
    if keyword in LISTS:
        return [_as_schema(child) for child in listed(value or [])]
    if keyword in SINGLES:
        return {"true": True, "false": False}.get(str(value).lower(), _as_schema(value))
    if keyword == "required" and isinstance(value, list):
        return list(dict.fromkeys(map(str, value)))
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", value):
        return float(value) if "." in value else int(value)
    return None


def _as_schema(value: Any) -> Any:
    if isinstance(value, str):
        return {"type": _TYPES[value.lower()]} if value.lower() in _TYPES else {"description": value}
    return value if _is_schema(value) else {}
