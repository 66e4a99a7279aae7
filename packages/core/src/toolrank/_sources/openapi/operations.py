"""One tool for each operation in a spec."""

import random
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, TypeGuard

from toolrank._errors import SourceError
from toolrank._limits import check_tool_count
from toolrank._sources.openapi.arguments import Arguments
from toolrank._sources.openapi.input_schema import input_schema
from toolrank._sources.openapi.names import argument_names, operation_name
from toolrank._sources.openapi.references import References
from toolrank._sources.openapi.routes import METHODS, READ_METHODS, Route
from toolrank._sources.openapi.schemas import Schemas
from toolrank._sources.openapi.values import abridge, is_true, mapping, plain_text, sequence, text
from toolrank._tool import Tool, canonical_json

_MAX_DESCRIPTION = 1500
_MAX_RESPONSE_HEADERS = 30
_METHOD = re.compile(r"[A-Za-z][A-Za-z_-]{0,31}")
_SAMPLE = 200
# An estimate is lowered by this much, so that chance does not refuse a spec within the limit.
_DOUBT = 0.85
_HINTS = {
    "GET": {"destructiveHint": False, "idempotentHint": True},
    "HEAD": {"destructiveHint": False, "idempotentHint": True},
    "PUT": {"destructiveHint": True, "idempotentHint": True},
    "DELETE": {"destructiveHint": True, "idempotentHint": True},
    "PATCH": {"destructiveHint": True},
}


class _Operation(NamedTuple):
    method: str
    path: str
    server: str
    item: dict[str, Any]
    fields: dict[str, Any]
    main_server: str | None
    response_headers: list[str]

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


def is_spec(document: Any) -> TypeGuard[dict[str, Any]]:
    return isinstance(document, dict) and ("openapi" in document or "swagger" in document)


def tools_from_spec(
    spec: dict[str, Any], source: str, references: References, warn: Callable[[str], None]
) -> list[Tool]:
    schemas = Schemas(spec, references, warn)
    arguments = Arguments(spec, references, schemas, warn)
    operations = list(_operations(spec, references, warn))
    check_tool_count(len(operations))
    if len(operations) > 10 * _SAMPLE:
        schemas.check(_DOUBT * _estimated_size(operations, arguments, schemas))
    tools: dict[str, Tool] = {}
    for operation in operations:
        operation_id = text(operation.fields.get("operationId"))
        name = operation_name(operation_id, operation.method, operation.path, tools)
        try:
            tools[name] = _tool(name, source, operation, arguments, schemas)
        except SourceError as error:
            warn(f"skipped {name} ({operation}): {error}")
    return list(tools.values())


def _estimated_size(operations: list[_Operation], arguments: Arguments, schemas: Schemas) -> float:
    """From a sample, so that a spec far past the limit is refused without being written out up to it."""
    size = 0
    for operation in random.Random(0).sample(operations, _SAMPLE):
        with suppress(SourceError):
            size += len(canonical_json(_tool("sample", "", operation, arguments, schemas).input_schema))
    return size * len(operations) / _SAMPLE


def _operations(
    spec: dict[str, Any], references: References, warn: Callable[[str], None]
) -> Iterator[_Operation]:
    for path, raw in _resolved(spec.get("paths"), "`paths`", references, warn).items():
        if path.startswith("x-"):
            continue
        item = _resolved(raw, path, references, warn)
        listed = {key.upper(): fields for key, fields in item.items() if key.upper() in METHODS}
        for method, fields in (listed | mapping(item.get("additionalOperations"))).items():
            if not _METHOD.fullmatch(method) or method.upper() == "CONNECT":
                warn(f"skipped {method!r:.40} {path}: it is not a method that can be sent")
            elif fields == {} or (fields := _resolved(fields, f"{method} {path}", references, warn)):
                main = _main_server(fields.get("servers") or item.get("servers"), spec)
                headers = _response_headers(fields, references)
                yield _Operation(method, path, _server(fields, item, spec), item, fields, main, headers)


def _main_server(own: Any, spec: dict[str, Any]) -> str | None:
    """The spec's server, if an operation's `own` servers do not include it."""
    urls = {text(mapping(server).get("url")).rstrip("/") for server in sequence(own)}
    return _server(spec) if urls and _server(spec).rstrip("/") not in urls else None


def _response_headers(fields: dict[str, Any], references: References) -> list[str]:
    names: set[str] = set()
    for response in mapping(fields.get("responses")).values():
        with suppress(SourceError):
            headers = mapping(mapping(references.resolve(response)).get("headers"))
            names.update(name.lower() for name in islice(headers, _MAX_RESPONSE_HEADERS))
    return sorted(names)[:_MAX_RESPONSE_HEADERS]


def _resolved(raw: Any, label: str, references: References, warn: Callable[[str], None]) -> dict[str, Any]:
    try:
        node = references.resolve(raw)
    except SourceError as error:
        warn(f"skipped {label}: {error}")
        return {}
    if not isinstance(node, dict):
        warn(f"skipped {label}: it is {'missing' if node is None else 'not an object'}")
    return mapping(node)


def _server(*scopes: dict[str, Any]) -> str:
    """The nearest server's URL, unless it may hold a secret."""
    spec = scopes[-1]
    servers = [server for scope in scopes for server in sequence(scope.get("servers"))[:1]]
    url = text(mapping(servers[0]).get("url")) if servers else ""
    if host := text(spec.get("host")):  # Swagger 2.0
        url = f"https://{host}{text(spec.get('basePath'))}"
    return "" if "@" in url or "?" in url else abridge(url, 200)


def _tool(name: str, source: str, operation: _Operation, reader: Arguments, schemas: Schemas) -> Tool:
    method, path, server, item, fields, main_server, response_headers = operation
    found, body = reader.read(str(operation), path, item, fields)
    arguments = dict(zip(argument_names([argument.place for argument in found]), found, strict=True))
    schema = input_schema(
        {key: argument.schema for key, argument in arguments.items()},
        [key for key, argument in arguments.items() if argument.required],
        schemas,
    )
    route = Route(method=method, path=path, arguments={key: value.place for key, value in arguments.items()})
    if server:
        route["server"] = server
    if main_server is not None:
        route["main_server"] = main_server
    if response_headers:
        route["response_headers"] = response_headers
    if body:
        route["body"] = body
        if body.get("open"):
            schema["additionalProperties"] = True
    tags = [tag for tag in sequence(fields.get("tags")) if isinstance(tag, str)]
    return Tool(
        name,
        _description(operation),
        schema,
        source,
        annotations={"readOnlyHint": method in READ_METHODS, **_HINTS.get(method, {})},
        metadata={"http": route, **({"tags": tags} if tags else {})},
    )


def _description(operation: _Operation) -> str:
    own = operation.fields if operation.fields.keys() & {"summary", "description"} else operation.item
    summary, details = (plain_text(own.get(key), _MAX_DESCRIPTION) for key in ("summary", "description"))
    if details.lower().startswith(summary.lower().rstrip(".")) and details:
        summary = ""
    lines = [summary, details] if summary or details else [str(operation)]
    if is_true(operation.fields.get("deprecated")):
        lines.append("Deprecated.")
    return abridge("\n".join(filter(None, lines)), _MAX_DESCRIPTION)
