"""JSON Schema validation in bounded time, for schemas and values that are both someone else's.

jsonschema does the work, with linear versions of its slow keywords. What cannot be checked in time is
left for the tool to judge.
"""

import json
import logging
import re
import time
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

import re2
from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry

from toolrank._tool import canonical_json

logger = logging.getLogger("toolrank")

_CPU_SECONDS = 0.5
_MAX_ERRORS = 1000
_MAX_PATTERN_CHARS = 10_000
# RE2's worst case is the size of the pattern's program times the length of the text.
_MAX_MATCH_STEPS = 50_000_000
_MAX_UNEVALUATED = 1000
_CODE_POINT = re.compile(r"\\u([0-9a-fA-F]{4})|\\.", re.DOTALL)
# Engines differ on whether these reach beyond ASCII.
_ASCII_CLASS = re.compile(r"\\[wdsb]", re.IGNORECASE)

Errors = Iterator[ValidationError]


class _Unchecked(Exception):
    """The rest of a value is left to the tool."""


class Checker:
    """Checks values against one schema, on one thread, all within one allowance of CPU time."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        self._schema = dict(schema)
        self._deadline = time.thread_time() + _CPU_SECONDS
        self._skipped_a_pattern = False

    def errors(self, value: object) -> list[ValidationError]:
        found = []
        try:
            for error in islice(self._validator.iter_errors(value), _MAX_ERRORS):
                # A skipped pattern counts as matched, which these two would hold against the value.
                if not (self._skipped_a_pattern and error.validator in ("not", "oneOf")):
                    found.append(error)
        except Exception as error:
            logger.debug("A schema cannot be checked in full: %r", error)
        return found

    @cached_property
    def _validator(self) -> Any:
        self._draft = draft = validators.validator_for(self._schema, Draft202012Validator)
        keywords = {
            "pattern": self._pattern,
            "patternProperties": self._pattern_properties,
            "additionalProperties": self._additional_properties,
            "uniqueItems": self._unique_items,
            "unevaluatedItems": self._unevaluated("unevaluatedItems"),
            "unevaluatedProperties": self._unevaluated("unevaluatedProperties"),
        }
        in_draft = {key: keywords[key] for key in keywords.keys() & draft.VALIDATORS}
        bounded = validators.extend(draft, in_draft)  # type: ignore[no-untyped-call]
        step_in = bounded.evolve

        def evolve(validator: Any, **changes: Any) -> Any:
            """Called for every subschema. One that named its draft would get the stock keywords back."""
            self._check_time()
            if isinstance(schema := changes.get("schema", validator.schema), Mapping) and "$schema" in schema:
                changes["schema"] = {key: value for key, value in schema.items() if key != "$schema"}
            return step_in(validator, **changes)

        bounded.evolve = evolve
        # With a registry of its own, the validator does not fetch the URL in a $ref.
        return bounded(self._schema, registry=Registry())

    def _check_time(self) -> None:
        if time.thread_time() > self._deadline:
            raise _Unchecked("out of time")

    def _pattern(self, validator: Any, pattern: str, value: object, schema: Any) -> Errors:
        if isinstance(value, str):
            if (is_match := _search(pattern, value)) is None:
                self._skipped_a_pattern = True
            elif not is_match:
                yield ValidationError(f"{value!r} does not match {pattern!r}")

    def _names_match(self, pattern: str, name: str) -> bool:
        self._check_time()
        if (is_match := _search(pattern, name)) is None:
            raise _Unchecked("a pattern for names is beyond RE2")
        return is_match

    def _pattern_properties(self, validator: Any, patterns: Any, value: object, schema: Any) -> Errors:
        if isinstance(value, dict):
            for pattern, subschema in patterns.items():
                for name in value:
                    if self._names_match(pattern, name):
                        yield from validator.descend(value[name], subschema, path=name, schema_path=pattern)

    def _additional_properties(self, validator: Any, allowed: Any, value: object, schema: Any) -> Errors:
        if isinstance(value, dict):
            patterns = schema.get("patternProperties", ())
            rest = {
                name: item
                for name, item in value.items()
                if not any(self._names_match(pattern, name) for pattern in patterns)
            }
            declared = {"properties": schema.get("properties", {})}
            yield from self._draft.VALIDATORS["additionalProperties"](validator, allowed, rest, declared)

    def _unique_items(self, validator: Any, is_wanted: bool, value: object, schema: Any) -> Errors:
        seen = set()
        for item in value if is_wanted and isinstance(value, list) else ():
            self._check_time()
            if (text := json.dumps(item, sort_keys=True)) in seen:
                yield ValidationError(f"has non-unique elements: {item!r}")
                return
            seen.add(text)

    def _unevaluated(self, keyword: str) -> Any:
        """The stock keyword is quadratic, and matches names with a regex engine that backtracks."""

        def check(validator: Any, allowed: Any, value: object, schema: Any) -> Errors:
            is_small = isinstance(value, dict | list) and len(value) <= _MAX_UNEVALUATED
            if is_small and b"patternProperties" not in canonical_json(self._schema):
                yield from self._draft.VALIDATORS[keyword](validator, allowed, value, schema)

        return check


def _search(pattern: str, text: str) -> bool | None:
    """None where RE2 cannot tell. It matches in linear time, and lets other threads run meanwhile."""
    program = _compiled(pattern) if len(pattern) <= _MAX_PATTERN_CHARS else None
    if program is None or program.programsize * len(text) > _MAX_MATCH_STEPS:
        return None
    if not text.isascii() and _ASCII_CLASS.search(pattern):
        return None
    return program.search(text.encode()) is not None


@lru_cache(maxsize=128)
def _compiled(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, 2**20
    spelt = _CODE_POINT.sub(lambda match: rf"\x{{{match[1]}}}" if match[1] else match[0], pattern)
    try:
        return re2.compile(spelt.encode(), options)
    except (re2.error, UnicodeError):
        return None
