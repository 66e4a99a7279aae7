"""Reading and checking the arguments a model wrote. Each `UsageError` here is worded for that model."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from toolrank._errors import LimitError, UsageError
from toolrank._legal import abridged
from toolrank._shorten import shorten
from toolrank._sources.documents import within_depth
from toolrank._tool import Tool, canonical_json
from toolrank._unicode import well_formed

_MAX_PROBLEMS = 10
_MAX_PROBLEM_CHARS = 300

Problem = tuple[Sequence[str | int], str]
"""Where in the arguments, and what is wrong there."""


def read_arguments(tool: Tool, arguments: object) -> dict[str, Any]:
    """Models send an object, a JSON string of one, or nothing at all."""
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments.strip() or "{}")
            if isinstance(arguments, str) and arguments.lstrip().startswith("{"):  # Encoded twice.
                arguments = json.loads(arguments)
        except (ValueError, RecursionError) as error:
            raise invalid_arguments(tool, [((), f"not valid JSON: {error}")]) from error
    if arguments is None:
        return {}
    if not isinstance(arguments, Mapping):
        raise invalid_arguments(tool, [((), f"must be a JSON object, not {type(arguments).__name__}")])
    return dict(arguments)


def checked_arguments(tool: Tool, written: object) -> dict[str, Any]:
    """What a model wrote, as arguments that the tool's schema accepts and that can be sent.

    Where the schema is broken, or too slow to check, the tool is left to judge.
    """
    from toolrank._calls.near_misses import corrected

    try:
        sendable = well_formed(within_depth(read_arguments(tool, written), "the value"))
    except LimitError as error:
        raise invalid_arguments(tool, [((), str(error))]) from error
    arguments, errors = corrected(tool.input_schema, sendable)
    if errors:
        raise invalid_arguments(tool, ((error.absolute_path, error.message) for error in errors))
    return arguments


def schema_validator(schema: Mapping[str, Any]) -> Any:
    """For a schema of the application's own. A tool's is checked by `Checker`, in bounded time."""
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    fields = dict(schema)
    # With a registry of its own, the validator does not fetch the URL in a $ref.
    return validators.validator_for(fields, Draft202012Validator)(fields, registry=Registry())


def problem_lines(problems: Iterable[Problem], whole: str) -> list[str]:
    """`whole` is what to call the value itself."""
    lines = (f"- {'.'.join(map(str, path)) or whole}: {message}" for path, message in problems)
    # A message quotes the value, however long, before it says what is wrong with it.
    return [shorten(line, _MAX_PROBLEM_CHARS).replace("\n", " ... ") for line in islice(lines, _MAX_PROBLEMS)]


def invalid_arguments(tool: Tool, problems: Iterable[Problem]) -> UsageError:
    lines = problem_lines(problems, "arguments")
    schema = canonical_json(abridged(tool.input_schema)).decode()
    return UsageError("\n".join([f"Invalid arguments for {tool.id}:", *lines, f"Its input schema: {schema}"]))
