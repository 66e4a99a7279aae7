"""An operation's parameters and body as a flat list of arguments, each with its place in the request."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from toolrank._errors import SourceError
from toolrank._sources.openapi.references import References
from toolrank._sources.openapi.routes import (
    FORM,
    JSON,
    MULTIPART,
    PATH_VARIABLE,
    RESERVED_HEADERS,
    Body,
    Place,
    encoding_of,
    is_binary,
)
from toolrank._sources.openapi.schemas import Schema, Schemas
from toolrank._sources.openapi.values import is_true, mapping, sequence, text

MAX_ARGUMENTS = 500
_LOCATIONS = ("path", "query", "header", "cookie")
_COLLECTION_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_STYLES = ("form", "simple", "label", "matrix", "deepObject", "cookie", *_COLLECTION_STYLES.values())
_CREDENTIAL = re.compile(r"(x-)?((access|auth|api)[_-]?)?token|(x-)?api[_-]?key", re.IGNORECASE)
_FILE_HELP = "The file's content: text, or a data URL such as data:image/png;name=a.png;base64,..."


@dataclass(frozen=True)
class Argument:
    place: Place
    schema: Schema
    required: bool


class Arguments:
    """Reads the arguments of each operation in one spec."""

    def __init__(
        self, spec: dict[str, Any], references: References, schemas: Schemas, warn: Callable[[str], None]
    ) -> None:
        self._spec = spec
        self._references = references
        self._schemas = schemas
        self._warn = warn
        schemes = mapping(spec.get("components")).get("securitySchemes") or spec.get("securityDefinitions")
        # Credentials and framing are the caller's to set, never the model's.
        self._withheld = {("header", name) for name in (*RESERVED_HEADERS, "accept")} | {
            (text(scheme.get("in")), text(scheme.get("name")).lower())
            for scheme in map(mapping, mapping(schemes).values())
        }

    def read(
        self, label: str, path: str, item: dict[str, Any], operation: dict[str, Any]
    ) -> tuple[list[Argument], Body | None]:
        declared = self._declared(item, operation)
        is_secured = bool(operation.get("security", self._spec.get("security")))
        variables = dict.fromkeys(PATH_VARIABLE.findall(path))
        parameters = [
            self._parameter("path", name, declared.get(("path", name), {"type": "string"}), is_secured)
            for name in variables
        ] + [
            self._parameter(location, name, parameter, is_secured)
            for (location, name), parameter in declared.items()
            if location not in ("path", "body") and (location, name.lower()) not in self._withheld
        ]
        for argument in parameters:
            if (style := argument.place.get("style", "form")) not in _STYLES:
                self._warn(f"{label}: the style {style!r} is unknown, so the default is used")
        consumes = [text(kind) for kind in sequence(operation.get("consumes", self._spec.get("consumes")))]
        if fields := [argument for argument in parameters if argument.place["in"] == "body"]:
            has_file = any(field.place.get("file") for field in fields)
            is_multipart = has_file or {encoding_of(kind) for kind in consumes} & {FORM, MULTIPART} == {
                MULTIPART
            }
            return parameters, {"media_type": MULTIPART if is_multipart else FORM}
        request_body = mapping(self._references.resolve(operation.get("requestBody")))
        for (location, _), parameter in declared.items():
            if location == "body":  # Swagger 2.0
                request_body = parameter | {"content": dict.fromkeys(consumes or [JSON], parameter)}
        fields, body = self._body(label, request_body)
        return parameters + fields, body

    def _declared(self, item: dict[str, Any], operation: dict[str, Any]) -> dict[tuple[str, str], Any]:
        listed = [item.get("parameters") or [], operation.get("parameters") or []]
        if not all(isinstance(parameters, list) for parameters in listed):
            raise SourceError("`parameters` is not a list")
        if sum(map(len, listed)) > MAX_ARGUMENTS:
            raise SourceError(f"it is past the limit of {MAX_ARGUMENTS} parameters")
        declared = {}
        for raw in (*listed[0], *listed[1]):
            parameter = mapping(self._references.resolve(raw))
            location, name = text(parameter.get("in")).lower(), text(parameter.get("name"))
            if location not in (*_LOCATIONS, "formdata", "body") or not (name or location == "body"):
                raise SourceError(f"the parameter {name!r} needs a `name` and a known `in`")
            declared[location, name] = parameter
        return declared

    def _parameter(self, location: str, name: str, parameter: dict[str, Any], is_secured: bool) -> Argument:
        place: Place = {"in": "body" if location == "formdata" else location, "name": name}
        if content := mapping(parameter.get("content")):
            media_type, media = next(iter(content.items()))
            place["media_type"], raw = media_type, mapping(media).get("schema")
        else:
            place |= _style(parameter)
            raw = parameter.get("schema", parameter)  # Swagger 2.0 puts the keywords on the parameter.
        schema = self._described(raw, parameter)
        # Some specs ask for the key as a parameter as well. A model has none to give.
        is_credential = (is_secured or location == "header") and _CREDENTIAL.fullmatch(name)
        required = location == "path" or (is_true(parameter.get("required")) and not is_credential)
        return self._argument(place, schema, required)

    def _body(self, label: str, request_body: dict[str, Any]) -> tuple[list[Argument], Body | None]:
        if not (content := mapping(request_body.get("content"))):
            return [], None
        media_type = min(content, key=lambda kind: (JSON, FORM, MULTIPART, None).index(encoding_of(kind)))
        media, required = mapping(content[media_type]), is_true(request_body.get("required"))
        schema = self._described(media.get("schema"), request_body)
        body: Body = {"media_type": JSON if media_type in ("*/*", "application/*+json") else media_type}
        schema = _as_file(schema, media_type)
        if schema.get("format") == "binary":
            return [self._argument({"in": "body"}, schema, required)], body
        if encoding_of(media_type) is None:
            if "properties" in schema or "items" in schema:
                self._warn(f"{label}: {media_type} is not supported, so its body is taken as ready-made text")
            description = f"The body, as {media_type}. {schema.get('description', '')}".strip()
            return [Argument({"in": "body"}, Schema(type="string", description=description), required)], body
        if _is_empty(schema):
            return [], body if required else None
        if not self._is_flat(schema):
            return [Argument({"in": "body"}, schema, required)], body
        body["required"] = required
        body["open"] = schema.get("additionalProperties", False) is not False
        return list(self._fields(schema, mapping(media.get("encoding")), required)), body

    def _is_flat(self, schema: Schema) -> bool:
        """Whether a body is one object whose properties can each be an argument."""
        has_variants = any("properties" in branch or "anyOf" in branch for branch in schema.get("anyOf", ()))
        return 0 < len(schema.get("properties", ())) <= MAX_ARGUMENTS and not has_variants

    def _fields(self, schema: Schema, encodings: dict[str, Any], is_required: bool) -> Iterator[Argument]:
        required = dict.fromkeys(schema.get("required", ()))
        undeclared = {name: Schema() for name in required if name not in schema["properties"]}
        for name, field in (self._schemas.writable(schema) | undeclared).items():
            encoding = mapping(encodings.get(name))
            place: Place = {"in": "body", "name": name}
            if media_type := text(encoding.get("contentType")).partition(",")[0]:
                place["media_type"] = media_type
                field = _as_file(field, media_type)
            if encoding.get("headers"):
                self._warn(f"the headers of the form part {name!r} are not sent")
            yield self._argument(place | _style(encoding), field, is_required and name in required)

    def _described(self, raw: Any, owner: dict[str, Any]) -> Schema:
        return self._schemas.read({"allOf": [raw], "description": owner.get("description")})

    def _argument(self, place: Place, schema: Schema, required: bool) -> Argument:
        variants = [schema, *schema.get("anyOf", ())]
        variants += [self._schemas.read(variant.get("items")) for variant in variants]
        if place["in"] == "body" and any(variant.get("format") == "binary" for variant in variants):
            place["file"] = True
            schema = Schema(schema, description=f"{_FILE_HELP} {schema.get('description', '')}".strip())
        return Argument(place, schema, required)


def _as_file(schema: Schema, media_type: str) -> Schema:
    """OpenAPI 3.1 marks a file by its media type alone."""
    if is_binary(media_type) and schema.get("type", "string") == "string" and "format" not in schema:
        return Schema(schema, type="string", format="binary")
    return schema


def _is_empty(schema: Schema) -> bool:
    return schema.get("additionalProperties") is False and schema.keys().isdisjoint(("properties", "anyOf"))


def _style(declared: dict[str, Any]) -> Place:
    """Only what the spec says: the defaults depend on the location, and are applied at the call."""
    style: Place = {}
    if declared.get("type") == "array":  # Swagger 2.0
        collection = text(declared.get("collectionFormat"))
        declared = {"style": _COLLECTION_STYLES.get(collection), "explode": collection == "multi"}
    if name := text(declared.get("style")):
        style["style"] = name
    if is_true(declared.get("allowReserved")):
        style["reserved"] = True
    if "explode" in declared:
        style["explode"] = is_true(declared["explode"])
    return style
