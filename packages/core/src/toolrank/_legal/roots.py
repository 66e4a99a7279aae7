"""Making a schema's root the plain object that every vendor asks for."""

from collections.abc import Iterator
from typing import Any

from toolrank._errors import UsageError
from toolrank._legal.schemas import UNIONS, Schema, follow, listed
from toolrank._limits import MAX_DEPTH


def require_object(root: Schema) -> None:
    kind = root.get("type")
    if kind is not None and not {"object", "dict"} & {str(name).lower() for name in listed(kind)}:
        raise UsageError(f"the schema's root has type {kind!r}, and arguments must be an object")


def make_plain(root: Schema) -> Iterator[str]:
    """Edit the root of a valid schema in place, and say what was wrong."""
    if refused := [keyword for keyword in (*UNIONS, "$ref", "not", "enum") if keyword in root]:
        properties, required = _flatten(root, root, set())
        for keyword in refused:
            del root[keyword]
            yield f"the schema has {keyword!r} at its root"
        root.update(properties=properties, required=required)
    if root.get("type") != "object":
        root["type"] = "object"
        root.setdefault("properties", {})
        yield "the schema's root does not have type 'object'"


def _flatten(node: Any, root: Schema, seen: set[str]) -> tuple[Schema, list[str]]:
    """Every property that some branch allows, and those that all branches require."""
    if not isinstance(node, dict):
        return {}, []
    properties, required = dict(node.get("properties", {})), list(node.get("required", []))
    groups = [[branch] for branch in node.get("allOf", [])]
    groups += [node[keyword] for keyword in ("anyOf", "oneOf") if keyword in node]
    if (ref := node.get("$ref")) and ref not in seen and len(seen) < MAX_DEPTH:
        seen.add(ref)
        if (target := follow(ref, root)) is None:
            raise UsageError(f"the schema's root refers to {ref!r}, which it does not hold")
        groups.append([target])
    for group in groups:
        branches = [_flatten(branch, root, seen) for branch in group]
        required += [key for key in branches[0][1] if all(key in keys for _, keys in branches)]
        for key, schema in (item for more, _ in branches for item in more.items()):
            if properties.setdefault(key, schema) != schema:
                properties[key] = {"anyOf": [properties[key], schema]}
    return properties, list(dict.fromkeys(required))
