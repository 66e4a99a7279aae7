"""Property names that a vendor refuses, renamed in a schema and mapped in the arguments that follow it."""

import copy
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from toolrank._legal.names import MAX_NAME, Vendor, legal_name
from toolrank._legal.schemas import Schema, follow, listed, ref_parts, walk
from toolrank._limits import MAX_DEPTH

_CLAUDE_KEY = re.compile(rf"[a-zA-Z0-9_.-]{{1,{MAX_NAME}}}")
_GEMINI_KEY = re.compile(rf"[a-zA-Z_][a-zA-Z0-9_]{{0,{MAX_NAME - 1}}}")


@dataclass(frozen=True, slots=True)
class Renaming:
    """New `names` for the keys of a value that follows `schema`. Only keys that it declares are renamed."""

    schema: Schema
    names: Mapping[str, str]

    def apply(self, value: Any, node: Schema | None = None) -> Any:
        """`node` is the part of the schema that the value follows, if not the whole."""
        return self._rename(value, [self.schema if node is None else node], 0)

    def _rename(self, value: Any, given: list[Any], depth: int) -> Any:
        if not given or depth > MAX_DEPTH or not isinstance(value, Mapping | list | tuple):
            return value
        nodes = self._applicable(value, given)
        if not isinstance(value, Mapping):
            return [self._rename(item, _item_schemas(nodes, at), depth + 1) for at, item in enumerate(value)]
        renamed = {}
        for key, item in value.items():
            name = self.names.get(key, key)
            # With both spellings given, renaming one would overwrite the other.
            if name in value or not any(_declares(node, key) for node in nodes):
                name = key
            renamed[name] = self._rename(item, _property_schemas(nodes, key), depth + 1)
        return renamed

    def _applicable(self, value: Any, given: list[Any]) -> list[Schema]:
        """These schemas, what they refer to, and the branches of their unions that the value takes."""
        found: dict[int, Schema] = {}
        pending = list(given)
        while pending:
            node = pending.pop()
            if not isinstance(node, dict) or id(node) in found:
                continue
            found[id(node)] = node
            pending += [follow(node.get("$ref"), self.schema), node.get("then"), node.get("else")]
            pending += [*node.get("allOf", ()), *node.get("dependentSchemas", {}).values()]
            for branches in (node.get("anyOf", []), node.get("oneOf", [])):
                pending += [branch for branch in branches if self._fits(value, branch)] or branches
        return list(found.values())

    def _fits(self, value: Any, branch: Any) -> bool:
        """Whether the value has a branch's type, its required keys and the tags that tell it from others."""
        if not isinstance(node := self._resolved(branch), dict):
            return bool(node)
        kind = "object" if isinstance(value, Mapping) else "array"
        if kind not in listed(node.get("type", kind)):
            return False
        if kind == "array":
            return True
        properties = node.get("properties", {})
        is_closed = node.get("additionalProperties") is False and "patternProperties" not in node
        if is_closed and not value.keys() <= properties.keys():
            return False
        return all(key in value for key in node.get("required", ())) and all(
            _allows(self._resolved(properties.get(key)), item) for key, item in value.items()
        )

    def _resolved(self, node: Any) -> Any:
        target = follow(node.get("$ref"), self.schema) if isinstance(node, dict) else None
        return target | node if isinstance(target, dict) else node


def _declares(node: Schema, key: str) -> bool:
    return key in node.get("properties", ()) or key in node.get("required", ())


def _allows(node: Any, value: Any) -> bool:
    if not isinstance(node, dict):
        return True
    return bool(node.get("const", value) == value) and value in node.get("enum", [value])


def _item_schemas(nodes: list[Schema], at: int) -> list[Any]:
    return [
        node["prefixItems"][at] if at < len(node.get("prefixItems", ())) else node.get("items")
        for node in nodes
    ]


def _property_schemas(nodes: list[Schema], key: str) -> list[Any]:
    schemas = []
    for node in nodes:
        if key in node.get("properties", ()):
            schemas.append(node["properties"][key])
        else:
            # A stranger's pattern could take for ever to match, so every one is taken to apply.
            schemas += [node.get("additionalProperties"), *node.get("patternProperties", {}).values()]
    return schemas


def aliases_for(root: Schema, vendor: Vendor) -> dict[str, str]:
    """A legal name for each property name that the vendor refuses. No other property has it."""
    if vendor == "openai":
        return {}
    keys = dict.fromkeys(key for node in walk(root) for key in node.get("properties", ()))
    legal = _GEMINI_KEY if vendor == "gemini" else _CLAUDE_KEY
    aliases = {}
    for key in [key for key in keys if not legal.fullmatch(key)]:
        aliases[key] = legal_name(key.replace("-", "_") if vendor == "gemini" else key, keys, vendor)
        keys[aliases[key]] = None
    return aliases


def renamed_schema(to_shown: Renaming) -> Schema:
    """A copy of the schema that has the new names wherever it had the old."""
    names, root = to_shown.names, copy.deepcopy(to_shown.schema)
    # Listed first, since a walk follows references and they are about to change.
    for old, node in list(zip(walk(to_shown.schema), walk(root), strict=True)):
        for keyword in node.keys() & {"properties", "dependentSchemas", "dependentRequired"}:
            node[keyword] = {names.get(key, key): value for key, value in node[keyword].items()}
        for keys in (node.get("required", []), *node.get("dependentRequired", {}).values()):
            keys[:] = dict.fromkeys(names.get(key, key) for key in keys)
        for keyword in node.keys() & {"default", "const"}:
            node[keyword] = to_shown.apply(node[keyword], old)
        for keyword in node.keys() & {"examples", "enum"}:
            node[keyword] = [to_shown.apply(value, old) for value in node[keyword]]
        if node.get("$ref", "").startswith("#/"):
            node["$ref"] = "/".join(_renamed_parts(node["$ref"], names))
    return root


def _renamed_parts(ref: str, names: Mapping[str, str]) -> Iterator[str]:
    written = ref.split("/")
    yield written[0]
    for before, part, key in zip(written[:-1], written[1:], ref_parts(ref), strict=True):
        yield names.get(key, part) if before == "properties" else part
