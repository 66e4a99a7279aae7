"""What Chat Completions and Responses have in common."""

import re
from typing import Any

from . import _schemas
from ._request import Definition, Json, Refusal, require

CREATED = 1_700_000_000
MAX_DESCRIPTION = 1_048_576


def define(function: Json, namespace: str | None = None) -> Definition:
    name, schema = function["name"], function.get("parameters") or {}
    require_legal_name(name)
    invalid = f"Invalid schema for function {name!r}:"
    require(
        not schema or (schema.get("type") == "object" and not schema.keys() & {"oneOf", "anyOf", "allOf"}),
        f"{invalid} schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf' at the top level.",
        "invalid_function_parameters",
    )
    for fault in _schemas.openai_faults(schema):
        raise Refusal(f"{invalid} {fault}.", "invalid_function_parameters")
    too_long = len(function.get("description") or "") > MAX_DESCRIPTION
    require(not too_long, "Invalid 'description': string too long.", "string_above_max_length")
    require(
        not function.get("strict") or _is_strict(schema),
        f"{invalid} strict needs 'additionalProperties' to be false and every property to be required.",
        "invalid_function_parameters",
    )
    return Definition(name, function.get("description") or "", schema, function, namespace)


def require_legal_name(name: str) -> None:
    require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name), f"Invalid name {name!r}: does not match pattern.")


def refuse_fields(fields: set[str]) -> None:
    require(not fields, f"Unknown parameter: {', '.join(sorted(fields))}.", "unknown_parameter")


def error(refusal: Refusal) -> Json:
    kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
    code = "rate_limit_exceeded" if refusal.status == 429 else refusal.code
    return {"error": {"message": str(refusal), "type": kind, "param": None, "code": code}}


def _is_strict(schema: Any) -> bool:
    if isinstance(schema, list):
        return all(map(_is_strict, schema))
    if not isinstance(schema, dict):
        return True
    if schema.get("type") == "object" and (
        schema.get("additionalProperties") is not False
        or set(schema.get("required", [])) != set(schema.get("properties", {}))
    ):
        return False
    return all(map(_is_strict, schema.values()))
