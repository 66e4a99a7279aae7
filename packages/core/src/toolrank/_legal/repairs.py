"""Schemas that a vendor accepts."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import orjson

from toolrank._errors import UsageError
from toolrank._legal.names import MAX_NAME, legal_name
from toolrank._limits import MAX_DEPTH
from toolrank._tool import Tool, canonical_json

Vendor: TypeAlias = Literal["claude", "openai", "gemini", "any"]

_KEY = re.compile(rf"[a-zA-Z0-9_.-]{{1,{MAX_NAME}}}")
_UNIONS = ("allOf", "anyOf", "oneOf")
_SCHEMA_MAPS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_SCHEMA_SLOTS = (*_UNIONS, "items", "prefixItems", "additionalProperties", "not", "if", "then", "else")
_TYPES = {name: name for name in ("object", "array", "string", "number", "integer", "boolean", "null")} | {
    "dict": "object",
    "list": "array",
    "tuple": "array",
    "str": "string",
    "float": "number",
    "int": "integer",
    "bool": "boolean",
}


@dataclass(slots=True)
class Repair:
    """A schema that a vendor accepts. `keys` maps renamed properties back; `problems` is what was wrong."""

    schema: Mapping[str, Any]
    keys: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    @property
    def renames(self) -> bool:
        return bool(self.keys)

    def own_arguments(self, arguments: Any) -> Any:
        """A model's arguments, as the tool names them."""
        return rename_keys(arguments, self.keys)

    def shown_arguments(self, arguments: Any) -> Any:
        """A tool's arguments, as the model names them."""
        return rename_keys(arguments, {key: alias for alias, key in self.keys.items()})


def refusals(tool: Tool) -> list[str]:
    """What Claude or OpenAI would refuse in a tool as it stands, a sentence each."""
    problems = []
    if len(tool.name) > MAX_NAME:
        problems.append(f"the name has {len(tool.name)} characters; OpenAI and Bedrock allow {MAX_NAME}")
    if re.search(r"[^a-zA-Z0-9_-]", tool.name):
        problems.append("the name holds characters other than ASCII letters, digits, '_' and '-'")
    try:
        return problems + list(dict.fromkeys(repair(tool.input_schema, "any").problems))
    except UsageError as error:
        return [*problems, str(error)]


def repair(schema: Mapping[str, Any], vendor: Vendor) -> Repair:
    """The schema itself if the vendor accepts it, else a mended copy. `UsageError` if it is hopeless."""
    try:
        root = orjson.loads(canonical_json(schema))
    except orjson.JSONDecodeError as error:
        raise UsageError(f"the schema is not valid JSON: {error}") from error
    problems = list(_mend_root(root))
    nodes = list(_walk(root))
    for node in nodes:
        problems += _mend_node(node, vendor)
    keys = _rename_keys(nodes) if vendor != "openai" else {}
    problems += [f"Claude refuses the property name {key!r}" for key in keys.values()]
    return Repair(root if problems else schema, keys, problems)


def rename_keys(value: Any, names: Mapping[str, str]) -> Any:
    """Arguments with their keys renamed, at any depth."""
    if names and isinstance(value, Mapping):
        return {names.get(key, key): rename_keys(item, names) for key, item in value.items()}
    if names and isinstance(value, list):
        return [rename_keys(item, names) for item in value]
    return value


def _walk(node: Any, depth: int = 0) -> Iterator[dict[str, Any]]:
    if depth > MAX_DEPTH:
        raise UsageError(f"the schema is nested past the limit of {MAX_DEPTH} levels")
    if isinstance(node, list):
        for item in node:
            yield from _walk(item, depth + 1)
    elif isinstance(node, dict):
        yield node
        for keyword, value in node.items():
            if keyword in _SCHEMA_SLOTS:
                yield from _walk(value, depth + 1)
            elif keyword in _SCHEMA_MAPS:
                for child in _schemas(keyword, value).values():
                    yield from _walk(child, depth + 1)


def _schemas(keyword: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict) or not all(isinstance(child, dict | bool) for child in value.values()):
        raise UsageError(f"the schema's {keyword!r} must map names to schemas")
    return value


def _mend_root(root: dict[str, Any]) -> Iterator[str]:
    if refused := [keyword for keyword in (*_UNIONS, "$ref", "not", "enum") if keyword in root]:
        properties, required = _flatten(root, root, set())
        for keyword in refused:
            del root[keyword]
            yield f"the schema has {keyword!r} at its root"
        root.update(properties=properties, required=required)
    if (kind := root.get("type")) != "object":
        if kind is not None and not {"object", "dict"} & {str(name).lower() for name in _listed(kind)}:
            raise UsageError(f"the schema's root has type {kind!r}, and arguments must be an object")
        root["type"] = "object"
        root.setdefault("properties", {})
        yield "the schema's root does not have type 'object'"


def _flatten(node: Any, root: dict[str, Any], seen: set[str]) -> tuple[dict[str, Any], list[str]]:
    """Every property that some branch allows, and those that all branches require."""
    if not isinstance(node, dict):
        return {}, []
    properties = dict(_schemas("properties", node.get("properties", {})))
    required = list(node["required"]) if isinstance(node.get("required"), list) else []
    groups = [[branch] for branch in _listed(node.get("allOf", []))]
    groups += [_listed(node[keyword]) for keyword in ("anyOf", "oneOf") if node.get(keyword)]
    if isinstance(ref := node.get("$ref"), str) and ref not in seen and len(seen) < MAX_DEPTH:
        seen.add(ref)
        groups.append([_follow(ref, root)])
    for group in groups:
        branches = [_flatten(branch, root, seen) for branch in group]
        required += [key for key in branches[0][1] if all(key in keys for _, keys in branches)]
        for key, schema in (item for more, _ in branches for item in more.items()):
            if properties.setdefault(key, schema) != schema:
                properties[key] = {"anyOf": [properties[key], schema]}
    return properties, list(dict.fromkeys(map(str, required)))


def _follow(ref: str, root: dict[str, Any]) -> Any:
    target: Any = root
    for part in ref.removeprefix("#/").split("/"):
        target = target.get(part.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    if target is None:
        raise UsageError(f"the schema's root refers to {ref!r}, which it does not hold")
    return target


def _mend_node(node: dict[str, Any], vendor: Vendor) -> Iterator[str]:
    kinds = [str(kind) for kind in _listed(node.get("type", []))]
    if any(_TYPES.get(kind) != kind for kind in kinds):
        yield f"{node.pop('type')!r} is not a JSON Schema type"
        kinds = [_TYPES.get(kind.lower(), "") for kind in kinds]
        if all(kinds):
            node["type"] = kinds[0] if len(kinds) == 1 else list(dict.fromkeys(kinds))
    if not isinstance(node.get("required", []), list):
        del node["required"]
        yield "'required' must be a list of property names"
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(flag), bool):
            if node.pop(flag) and bound in node:
                node[flag] = node.pop(bound)
            yield f"{flag!r} must be a number"
    if isinstance(node.get("items"), list):
        node.update(prefixItems=node["items"], items={})
        yield "'items' must be one schema, not a list"
    if vendor != "claude" and "array" in kinds and "items" not in node:
        node["items"] = {}
        yield "OpenAI refuses an array without 'items'"


def _rename_keys(nodes: list[dict[str, Any]]) -> dict[str, str]:
    keys = dict.fromkeys(key for node in nodes for key in node.get("properties", ()))
    aliases: dict[str, str] = {}
    for key in [key for key in keys if not _KEY.fullmatch(key)]:
        aliases[key] = legal_name(key, keys)
        keys[aliases[key]] = None
    for node in nodes if aliases else ():
        if "properties" in node:
            node["properties"] = {aliases.get(key, key): value for key, value in node["properties"].items()}
        if "required" in node:
            node["required"] = [aliases.get(str(key), key) for key in node["required"]]
        if str(node.get("$ref")).startswith("#/properties/"):
            node["$ref"] = "/".join(aliases.get(part, part) for part in node["$ref"].split("/"))
    return {alias: key for key, alias in aliases.items()}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
