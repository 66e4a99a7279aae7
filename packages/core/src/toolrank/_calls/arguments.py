"""Reading and checking the arguments a model wrote. Each `UsageError` here is worded for that model."""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from toolrank._errors import UsageError
from toolrank._legal import abridged
from toolrank._shorten import shorten
from toolrank._tool import Tool, canonical_json

logger = logging.getLogger("toolrank")

_MAX_PROBLEMS = 10
_MAX_PROBLEM_CHARS = 300

Problem = tuple[Sequence[str | int], str]
"""Where in the arguments, and what is wrong there."""


def read_arguments(tool: Tool, arguments: object) -> dict[str, Any]:
    """Models send an object, a JSON string of one, or nothing at all."""
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments.strip() or "{}")
        except (ValueError, RecursionError) as error:
            raise invalid_arguments(tool, [((), f"not valid JSON: {error}")]) from error
    if arguments is None:
        return {}
    if not isinstance(arguments, Mapping):
        raise invalid_arguments(tool, [((), f"must be a JSON object, not {type(arguments).__name__}")])
    return dict(arguments)


def check_arguments(tool: Tool, arguments: Mapping[str, Any]) -> None:
    """Check against the tool's JSON Schema. Where that is itself broken, the tool is left to judge."""
    problems: list[Problem] = []
    try:
        for problem in islice(
            schema_validator(tool.input_schema).iter_errors(dict(arguments)), _MAX_PROBLEMS
        ):
            problems.append((problem.absolute_path, problem.message))
    except Exception as error:
        logger.debug("The schema of %r cannot be checked in full: %r", tool.id, error)
    if problems:
        raise invalid_arguments(tool, problems)


def checked_arguments(tool: Tool, written: object) -> dict[str, Any]:
    """What a model wrote, as arguments that the tool's schema accepts."""
    arguments = read_arguments(tool, written)
    check_arguments(tool, arguments)
    return arguments


def schema_validator(schema: Mapping[str, Any]) -> Any:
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
