"""The keywords of a schema that hold no other schema, as JSON Schema 2020-12 spells them.

Those that would make a schema invalid, or that tell a model nothing, are left out.
"""

import re
from collections.abc import Callable
from typing import Any

from toolrank._sources.openapi.routes import is_binary
from toolrank._sources.openapi.values import is_true, plain_text, sequence, text
from toolrank._tool import canonical_json

MAX_DESCRIPTION = 500
_MAX_ENUM_BYTES = 3000
_MAX_VALUE_BYTES = 300
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_NUMERIC_PREFIXES = ("min", "max", "exclusive", "multiple")
_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]+)?")
# Python warns that the meaning of these will change.
_AMBIGUOUS_PATTERN = re.compile(r"\[\[|--|&&|~~|\|\|")


def plain_keywords(raw: dict[str, Any]) -> dict[str, Any]:
    keywords = _type(raw.get("type"))
    if description := plain_text(raw.get("description"), MAX_DESCRIPTION):
        keywords["description"] = description
    for key, value in raw.items():
        if key.startswith(_NUMERIC_PREFIXES) and isinstance(value, str) and _NUMBER.fullmatch(value):
            value = float(value) if "." in value else int(value)
        if key in _CHECKS and _CHECKS[key](value):
            keywords[key] = value
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if raw.get(exclusive) is True and bound in keywords:
            keywords[exclusive] = keywords.pop(bound)
    is_raw = "contentEncoding" not in raw and is_binary(text(raw.get("contentMediaType")))
    if is_raw or raw.get("contentEncoding") == "binary":
        keywords["format"] = "binary"
    if keywords.get("type") == "string" and "enum" in keywords:
        keywords["enum"] = [_as_string(value) for value in keywords["enum"]]
    if required := [name for name in map(text, sequence(raw.get("required"))) if name]:
        keywords["required"] = list(dict.fromkeys(required))
    return keywords | {key: True for key in ("readOnly", "deprecated") if is_true(raw.get(key))}


def _type(declared: Any) -> dict[str, Any]:
    if declared == "file":
        return {"type": "string", "format": "binary"}
    names = [
        "null" if name is None else text(name).lower() for name in sequence(declared) or [text(declared)]
    ]
    if not all(name in _TYPES for name in names):
        return {}
    names = list(dict.fromkeys(names))
    return {"type": names[0] if len(names) == 1 else names}


def _as_string(value: Any) -> Any:
    """In `enum: [1, true]` under `type: string`, the author left out the quotes."""
    return canonical_json(value).decode() if isinstance(value, (int, float)) else value


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _is_small(value: Any, limit: int = _MAX_VALUE_BYTES) -> bool:
    return len(canonical_json(value)) <= limit


def _is_pattern(value: Any) -> bool:
    if not isinstance(value, str) or not _is_small(value) or _AMBIGUOUS_PATTERN.search(value):
        return False
    try:
        return bool(re.compile(value))
    except (re.error, OverflowError, ValueError):
        return False


_CHECKS: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _is_number),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), _is_count),
    **dict.fromkeys(("minProperties", "maxProperties"), _is_count),
    "const": _is_small,
    "default": lambda value: value is not None and _is_small(value),
    "enum": lambda value: bool(sequence(value)) and _is_small(value, _MAX_ENUM_BYTES),
    "format": lambda value: isinstance(value, str) and _is_small(value),
    "multipleOf": lambda value: _is_number(value) and value > 0,
    "pattern": _is_pattern,
    "uniqueItems": lambda value: value is True,
}
