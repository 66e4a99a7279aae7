"""Checking a model's arguments: what is corrected, what is refused, and what must not hang."""

import copy

import pytest

from toolrank import Tool, Toolbox, UsageError
from toolrank._calls.arguments import checked_arguments

NUMBERS = {"type": "array", "items": {"type": "integer"}}
SLOW, TITLE = "^([A-Za-z0-9]+ ?)*$", "Quarterly marketing budget review for northern region (draft)"


def checked(schema, value, **root):
    return checked_arguments(Tool("t", input_schema={"properties": {"x": schema}, **root}), {"x": value})


@pytest.mark.parametrize(
    ("schema", "written", "meant"),
    [
        (NUMBERS, '["1", 2]', [1, 2]),
        ({"type": "object", "properties": {"a": NUMBERS}}, '{"a": null}', {}),
        ({"anyOf": [{"type": "null"}, NUMBERS]}, "[1]", [1]),
        ({"type": "boolean"}, "False", False),
        ({"type": "number"}, "2.5", 2.5),
        ({"enum": ["open", "shut"]}, "Open", "open"),
        ({"type": ["string", "array"]}, "[1]", "[1]"),
        ({"type": ["string", "null"]}, None, None),
        ({}, ["a\ud83d", {"\udc00": 1}], ["a\ufffd", {"\ufffd": 1}]),
        ({"pattern": r"^\w+$"}, "José", "José"),
        ({"not": {"pattern": "(?=a)"}}, "b", "b"),
        ({"uniqueItems": True}, [1, True, "1"], [1, True, "1"]),
    ],
)
def test_what_was_meant_is_sent(schema, written, meant):
    before = copy.deepcopy(written)
    assert checked(schema, written) == {"x": meant}
    assert written == before


def test_null_leaves_out_only_an_optional_argument():
    assert checked({"type": "string"}, None) == {}
    with pytest.raises(UsageError, match="required"):
        checked({"type": "string"}, None, required=["x"])


@pytest.mark.parametrize(
    ("schema", "written"),
    [
        (NUMBERS, "1, 2"),
        (NUMBERS, [None]),
        ({"type": "integer"}, "1.5"),
        ({"type": "integer"}, "true"),
        ({"type": "number"}, "NaN"),
        ({"enum": ["mb", "MB"]}, "Mb"),
        ({"pattern": r"^[\u0041-\u005A]$"}, "a"),
        ({"pattern": SLOW}, TITLE),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "items": {"pattern": SLOW}}, [TITLE]),
        ({"propertyNames": {"pattern": SLOW}}, {TITLE: 1}),
        ({"patternProperties": {SLOW: {}}, "additionalProperties": False}, {TITLE: 1}),
        ({"patternProperties": {"^a": NUMBERS}}, {"ab": 1}),
        ({"unevaluatedProperties": False}, {"a": 1}),
        ({"uniqueItems": True}, [{"n": n % 4999} for n in range(5000)]),
    ],
)
def test_what_is_wrong_is_refused(schema, written):
    with pytest.raises(UsageError, match="Invalid arguments"):
        checked(schema, written)


def test_what_would_take_for_ever_is_left_to_the_tool():
    levels = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(50)}
    assert checked({"$ref": "#/$defs/d0"}, 1, **{"$defs": levels | {"d50": {"type": "string"}}}) == {"x": 1}
    assert checked({"patternProperties": {SLOW: {}}, "unevaluatedProperties": False}, {TITLE: 1})


def test_a_function_gets_the_same_corrections():
    def total(numbers: list[int], start: int = 10):
        return sum(numbers, start)

    assert Toolbox([total]).call("total", {"numbers": "[1, 2]", "start": None}).text == "13"
