"""A spec's schemas, read one level at a time, with references followed and `allOf` merged."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from toolrank._errors import LimitError, SourceError
from toolrank._limits import MAX_DEPTH
from toolrank._sources.openapi.keywords import plain_keywords
from toolrank._sources.openapi.references import References
from toolrank._sources.openapi.subtypes import Subtypes
from toolrank._sources.openapi.values import is_true, mapping, sequence, text
from toolrank._tool import canonical_json

# What a spec may expand to: this much, and a multiple of its own size.
_FREE_BYTES = 32 * 2**20
_MAX_GROWTH = 8
# Work that writes nothing, such as merging, counts against the limit too.
_BYTES_PER_STEP = 16


class Schema(dict[str, Any]):
    """One level of a schema. Its properties and items are as the spec has them, and may lead back to it.

    `oneOf` becomes `anyOf`: branches whose detail is cut overlap, and then nothing matches only one.
    """

    name = ""


class Schemas:
    def __init__(self, spec: Any, references: References, warn: Callable[[str], None]) -> None:
        self._references = references
        self._warn = warn
        self._subtypes = Subtypes(spec, references, warn)
        # By id. The raw schema is held so that no other object takes its id.
        self._known: dict[int, tuple[Any, Schema]] = {}
        self._expanded_bytes = 0
        self._limit = _FREE_BYTES + _MAX_GROWTH * len(canonical_json(spec))

    def read(self, raw: Any, depth: int = 0) -> Schema:
        if isinstance(raw, Schema):
            return raw
        if not isinstance(raw, dict) or depth > MAX_DEPTH:
            return Schema()
        if id(raw) not in self._known:
            self._known[id(raw)] = raw, Schema()  # What a schema that is made of itself finds.
            self._known[id(raw)] = raw, self._combine(raw, depth + 1)
        return self._known[id(raw)][1]

    def writable(self, schema: Schema) -> dict[str, Schema]:
        """The properties that belong in a request."""
        properties = {name: self.read(raw) for name, raw in schema.get("properties", {}).items()}
        self.count(len(properties))
        return {name: child for name, child in properties.items() if "readOnly" not in child}

    def count(self, size: int) -> None:
        self._expanded_bytes += size
        self.check(self._expanded_bytes)

    def check(self, size: float) -> None:
        if size > self._limit:
            raise LimitError(f"the spec's $refs expand past the limit of {self._limit // 2**20} MB")

    def _combine(self, raw: dict[str, Any], depth: int) -> Schema:
        parts = [self._target(raw, depth)] if "$ref" in raw else []
        parts += [self.read(self._as_base(part, raw), depth) for part in sequence(raw.get("allOf"))]
        own = Schema(plain_keywords(raw) | _children(raw))
        if subtypes := self._subtypes.of(raw):
            self.count(len(subtypes) * _BYTES_PER_STEP)
            own["properties"] = own.get("properties", {}) | self._subtypes.added_properties(raw)
        branches = _branches(raw)
        not_null = [branch for branch in branches if branch != {"type": "null"}]
        is_nullable = is_true(raw.get("nullable")) or is_true(raw.get("x-nullable"))
        if len(not_null) == 1:
            parts.append(self.read(not_null[0], depth))
            is_nullable |= len(branches) > 1
        elif labels := _labels_of_constants(branches):
            choices = {"enum": [branch["const"] for branch in branches]}
            description = " ".join([own.get("description", ""), *labels])
            own |= plain_keywords(choices | {"description": description})
        elif branches:
            own["anyOf"] = [self.read(branch, depth) for branch in branches]
        if len(parts) == 1 and not own and not is_nullable:
            return parts[0]
        schema = self._merge([*parts, own]) if parts else own
        return _or_null(schema) if is_nullable else schema

    def _as_base(self, part: Any, child: dict[str, Any]) -> Any:
        """A `Cat` that extends a `Pet`, which is a `Cat` or a `Dog`, takes all of `Pet` but that choice."""
        with suppress(SourceError):
            base = mapping(self._references.resolve(part))
            kinds = _branches(base) or list(self._subtypes.of(base).values())
            self.count(len(kinds) * _BYTES_PER_STEP)
            if any(self._references.resolve(kind) is child for kind in kinds):
                return {key: base[key] for key in base if key not in ("oneOf", "anyOf", "discriminator")}
        return part

    def _target(self, raw: dict[str, Any], depth: int) -> Schema:
        try:
            schema = self.read(self._references.target(raw), depth)
        except SourceError as error:
            self._warn(f"{error}. Any value is accepted in its place")
            return Schema()
        schema.name = schema.name or raw["$ref"].rpartition("/")[2]
        return schema

    def _merge(self, parts: list[Schema]) -> Schema:
        """Properties and `required` add up. For other keywords the last part wins, which only loosens."""
        merged = Schema()
        properties: dict[str, list[Any]] = {}
        required: dict[str, None] = {}
        for part in parts:
            merged |= part
            merged.name = merged.name or part.name
            required |= dict.fromkeys(part.get("required", ()))
            for name, raw in part.get("properties", {}).items():
                properties.setdefault(name, []).append(raw)
            self.count((len(part.get("properties", ())) + len(part.get("required", ()))) * _BYTES_PER_STEP)
        if properties:
            merged["properties"] = {
                name: raws[0] if len(raws) == 1 else {"allOf": raws} for name, raws in properties.items()
            }
        if required:
            merged["required"] = list(required)
        return merged


def _branches(raw: dict[str, Any]) -> list[Any]:
    return sequence(raw.get("oneOf")) or sequence(raw.get("anyOf"))


def _children(raw: dict[str, Any]) -> dict[str, Any]:
    children: dict[str, Any] = {}
    if mapping(raw.get("properties")):
        children["properties"] = raw["properties"]
    if prefix := sequence(raw.get("prefixItems")) or sequence(raw.get("items")):
        children["prefixItems"] = prefix
    if isinstance(raw.get("items"), dict):
        children["items"] = raw["items"]
    if mapping(raw.get("patternProperties")):
        children["additionalProperties"] = True
    elif isinstance(raw.get("additionalProperties"), (dict, bool)):
        children["additionalProperties"] = raw["additionalProperties"]
    return children


def _labels_of_constants(branches: list[Any]) -> list[str]:
    """OpenAPI 3.1 writes an enum with named values as a union of constants, which is many times longer."""
    if not all(text(mapping(branch).get("const")) for branch in branches):
        return []
    names = [(branch["const"], text(branch.get("title") or branch.get("description"))) for branch in branches]
    return [f"{value}: {name}." if name and name.lower() != value else "" for value, name in names]


def _or_null(schema: Schema) -> Schema:
    if "type" in schema:
        schema["type"] = list(dict.fromkeys([*(sequence(schema["type"]) or [schema["type"]]), "null"]))
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    if "anyOf" in schema:
        schema["anyOf"] = [*schema["anyOf"], Schema(type="null")]
    return schema
