"""Correcting arguments that a schema refuses, where what the model meant is plain."""

import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from jsonschema import ValidationError

from toolrank._calls.validation import Checker
from toolrank._errors import LimitError
from toolrank._sources.documents import parse_request
from toolrank._unicode import well_formed

_MAX_ROUNDS = 5
_LEFT_OUT = object()
_TYPES: dict[str, list[type]] = {
    "array": [list],
    "object": [dict],
    "boolean": [bool],
    "integer": [int],
    "number": [int, float],
}

Corrections = dict[tuple[str | int, ...], Any]


def corrected(
    schema: Mapping[str, Any], arguments: dict[str, Any]
) -> tuple[dict[str, Any], list[ValidationError]]:
    """The arguments, and what is still wrong with them. A value that the schema accepts is never changed."""
    checker = Checker(schema)
    errors = checker.errors(arguments)
    for _ in range(_MAX_ROUNDS):
        corrections = {path: new for error in errors for path, new in _corrections(error).items()}
        if not corrections:
            break
        arguments = _applied(arguments, corrections)
        errors = checker.errors(arguments)
    return arguments, errors


def _corrections(error: ValidationError) -> Corrections:
    path, value = tuple(error.absolute_path), error.instance
    if not path and not error.context:
        return {}
    if value is None:
        return {path: _LEFT_OUT} if isinstance(path[-1], str) else {}
    if error.context:
        return _for_a_branch(error.context)
    if not isinstance(value, str):
        return {}
    wanted: Any = error.validator_value
    if error.validator == "type":
        kinds = [wanted] if isinstance(wanted, str) else wanted
        meant = [read for read in _as_json(value) if any(type(read) in _TYPES.get(k, ()) for k in kinds)]
    elif error.validator == "enum":
        meant = [item for item in wanted if isinstance(item, str) and item.lower() == value.strip().lower()]
        meant = meant or [item for item in wanted if type(item) is int and str(item) == value.strip()]
    else:
        meant = []
    return {path: meant[0]} if len(meant) == 1 else {}


def _for_a_branch(errors: Sequence[ValidationError]) -> Corrections:
    """The corrections for the first branch of a union in which every error has one."""
    branches = defaultdict(list)
    for error in errors:
        branches[error.relative_schema_path[0]].append(_corrections(error))
    found = next(filter(all, branches.values()), [])
    return {path: new for corrections in found for path, new in corrections.items()}


def _as_json(text: str) -> list[Any]:
    with suppress(ValueError, LimitError):
        return [well_formed(parse_request((text.lower() if len(text) <= len("false") else text).encode()))]
    return []


def _applied(value: Any, corrections: Corrections) -> Any:
    """A copy, since the caller's objects are its own."""
    if () in corrections:
        return corrections[()]
    inner: dict[str | int, Corrections] = defaultdict(dict)
    for path, new in corrections.items():
        inner[path[0]][path[1:]] = new
    value = copy.copy(value)
    for key, below in inner.items():
        value[key] = _applied(value[key], below)
        if value[key] is _LEFT_OUT:
            del value[key]
    return value
