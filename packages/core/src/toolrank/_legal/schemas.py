"""Finding one's way around a JSON Schema."""

from collections.abc import Iterator
from typing import Any, TypeAlias
from urllib.parse import unquote

from toolrank._errors import UsageError
from toolrank._limits import MAX_DEPTH

Schema: TypeAlias = dict[str, Any]

UNIONS = ("allOf", "anyOf", "oneOf")
# The keywords that hold one schema, a list of schemas, and schemas by name.
SINGLES = frozenset(
    "items additionalProperties not if then else contains propertyNames unevaluatedItems "
    "unevaluatedProperties contentSchema".split()
)
LISTS = frozenset((*UNIONS, "prefixItems"))
MAPS = frozenset(("properties", "patternProperties", "$defs", "definitions", "dependentSchemas"))


def walk(root: Schema) -> Iterator[Schema]:
    """Every schema that the root holds or refers to, once. Each may be edited before it is looked into."""
    seen: set[int] = set()
    starts = [root]
    while starts:
        for node in _walk_from(starts.pop(), 0, seen):
            yield node
            if "$ref" in node:
                starts.append(follow(node["$ref"], root))


def _walk_from(node: Any, depth: int, seen: set[int]) -> Iterator[Schema]:
    if depth > MAX_DEPTH:
        raise UsageError(f"the schema is nested past the limit of {MAX_DEPTH} levels")
    if not isinstance(node, dict) or id(node) in seen:
        return
    seen.add(id(node))
    yield node
    for keyword, value in node.items():
        if keyword in SINGLES:
            yield from _walk_from(value, depth + 1, seen)
        elif keyword in LISTS or keyword in MAPS:
            for child in value.values() if keyword in MAPS else value:
                yield from _walk_from(child, depth + 1, seen)


def ref_parts(ref: str) -> list[str]:
    """The keys on the way to what a reference within the schema points at."""
    return [unquote(part).replace("~1", "/").replace("~0", "~") for part in ref.split("/")[1:]]


def follow(ref: object, root: Schema) -> Any:
    """What a `$ref` points at, or None if the schema does not hold it."""
    if not isinstance(ref, str) or ref.partition("/")[0] != "#":
        return None
    target: Any = root
    for part in ref_parts(ref):
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        target = target.get(part) if isinstance(target, dict) else None
    return target


def add_note(node: Schema, note: str) -> None:
    """Say in the description what a keyword no longer can."""
    node["description"] = f"{node.get('description', '')} {note}".strip()


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def json_type(value: object) -> str:
    kinds = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
    return kinds.get(type(value), "null")
