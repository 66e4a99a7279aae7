"""Schemas are made legal for each vendor, arguments map back, and huge schemas are cut for reading."""

import copy
import json

import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from scripted_model._schemas import gemini_faults, openai_faults
from toolrank import Tool, UsageError
from toolrank._calls.arguments import checked_arguments
from toolrank._legal import abridged, is_legal_name, legal_description, legal_name, refusals, repair

seeded = settings(derandomize=True, max_examples=80, deadline=None, database=None)
TEXT = {"type": "string"}
FREE = {"type": "object"}


def of(properties, **fields):
    return {"type": "object", "properties": properties, **fields}


ODATA = of({"$filter": TEXT})
OWN, SHOWN = {"$filter": "x"}, {"filter": "x"}


def tagged(kind, schema):
    return of({"kind": {"const": kind}, "query": schema})


@pytest.mark.parametrize(
    ("field", "shown", "own"),
    [
        (FREE, SHOWN, SHOWN),
        (FREE, OWN, OWN),
        ({}, [SHOWN], [SHOWN]),
        ({"$ref": "#/$defs/odata"}, SHOWN, OWN),
        ({"$ref": "#"}, {"field": SHOWN}, {"field": OWN}),
        ({"type": "array", "items": ODATA}, [SHOWN, SHOWN], [OWN, OWN]),
        ({"type": "array", "prefixItems": [FREE], "items": ODATA}, [SHOWN, SHOWN], [SHOWN, OWN]),
        ({"additionalProperties": ODATA}, {"filter": SHOWN}, {"filter": OWN}),
        ({"patternProperties": {"^f": ODATA}}, {"filter": SHOWN}, {"filter": OWN}),
        ({"allOf": [FREE, ODATA]}, SHOWN, OWN),
        ({"anyOf": [{"type": "null"}, ODATA]}, SHOWN, OWN),
        ({"anyOf": [ODATA | {"required": ["id"]}, FREE]}, SHOWN, SHOWN),
        (
            {"oneOf": [tagged(1, ODATA), tagged(2, FREE)]},
            {"kind": 1, "query": SHOWN},
            {"kind": 1, "query": OWN},
        ),
        (
            {"oneOf": [tagged(1, ODATA), tagged(2, FREE)]},
            {"kind": 2, "query": SHOWN},
            {"kind": 2, "query": SHOWN},
        ),
        (ODATA, {"filter": 1, "$filter": 2}, {"filter": 1, "$filter": 2}),
    ],
)
@pytest.mark.parametrize("vendor", ["claude", "gemini"])
def test_only_keys_that_the_schema_declares_are_renamed(field, shown, own, vendor):
    repaired = repair(of({"$filter": TEXT, "field": field}, **{"$defs": {"odata": ODATA}}), vendor)
    assert repaired.own_arguments(SHOWN | {"field": shown}) == OWN | {"field": own}
    assert repaired.shown_arguments(OWN | {"field": own}) == SHOWN | {"field": shown}


def test_references_and_values_in_the_schema_follow_a_new_name():
    own = of({"a/b": ODATA | {"default": OWN}, "same": {"$ref": "#/properties/a~1b/properties/%24filter"}})
    shown = repair(own, "claude").schema["properties"]
    assert shown["a_b"]["default"] == SHOWN
    assert shown["same"] == {"$ref": "#/properties/a_b/properties/filter"}


def test_a_schema_kept_outside_the_usual_places_is_repaired_too():
    query = {"type": "dict", "properties": {"$filter": {"type": "str"}}}
    repaired = repair(of({"query": {"$ref": "#/components/query"}}, components={"query": query}), "gemini")
    assert repaired.schema == of({"query": of({"filter": TEXT})})
    assert repaired.own_arguments({"query": SHOWN}) == {"query": OWN}


keys = st.sampled_from(["$a", "a", "b[]", "b", "1-c", "é"])
scalars = st.sampled_from(
    [
        (TEXT, "x"),
        ({"enum": [1, 2]}, 2),
        ({"type": ["string", "null"], "format": "uri"}, None),
        ({"const": ""}, ""),
        (FREE, {"a": {"b": 1}, "$a": 2}),
        ({}, [{"a": 1}]),
        ({"$ref": "#/$defs/tree"}, {"$next": {"$next": {}}}),
    ]
)


def as_object(fields):
    schema = of({key: child for key, (child, _) in fields.items()}, required=[*fields])
    return schema | {"additionalProperties": False}, {key: value for key, (_, value) in fields.items()}


def objects(children):
    return st.dictionaries(keys, children, max_size=3).map(as_object)


def containers(children):
    return st.one_of(
        objects(children),
        children.map(lambda case: ({"type": "array", "items": case[0]}, [case[1]])),
        children.map(lambda case: ({"anyOf": [case[0], {"type": "boolean"}]}, case[1])),
        children.map(lambda case: ({"allOf": [case[0]]}, case[1])),
    )


DEFINITIONS = {"$defs": {"tree": of({"$next": {"$ref": "#/$defs/tree"}})}}
cases = objects(st.recursive(scalars, containers, max_leaves=6)).map(
    lambda case: (case[0] | DEFINITIONS, case[1])
)


@seeded
@given(cases)
def test_valid_arguments_stay_valid_under_their_shown_names_and_map_back(case):
    schema, arguments = case
    for vendor in ("claude", "gemini"):
        repaired = repair(schema, vendor)
        assert repaired.own_arguments(repaired.shown_arguments(arguments)) == arguments
    repaired = repair(schema, "any")
    Draft202012Validator(repaired.schema).validate(repaired.shown_arguments(arguments))
    assert list(gemini_faults(repair(schema, "gemini").schema)) == []


KEYWORDS = """type required enum examples const description title format pattern minimum exclusiveMinimum
maxLength maxItems multipleOf uniqueItems items prefixItems additionalProperties anyOf oneOf allOf not $id
$anchor properties patternProperties dependentRequired nullable""".split()
junk = st.sampled_from(
    [None, True, -1, 0, 2.5, "", "5", "#x", "array", r"\p{L}", [], ["a", "a"], [None, "int"]]
)
sloppy = st.recursive(
    junk,
    lambda inner: st.dictionaries(st.sampled_from(KEYWORDS), inner, max_size=4) | st.lists(inner, max_size=2),
    max_leaves=8,
)


@settings(seeded, max_examples=200)
@given(st.dictionaries(st.sampled_from(KEYWORDS), sloppy, max_size=4))
def test_any_sloppy_schema_is_repaired_or_clearly_refused(field):
    schema = of({"$field": field})
    before = copy.deepcopy(schema)
    try:
        repaired = repair(schema, "any").schema
    except UsageError:
        assert "must map names to schemas" in refusals(Tool("t", input_schema=schema))[0]
        return
    Draft202012Validator.check_schema(repaired)
    assert [*openai_faults(repaired), *gemini_faults(repair(schema, "gemini").schema)] == []
    assert repair(repaired, "any").schema is repaired
    assert schema == before


@pytest.mark.parametrize(
    ("name", "vendor", "schema", "problem"),
    [
        ("gpt-4.1", "openai", FREE, "without 'properties'"),
        ("gpt-4.1", "openai", of({"a": {"pattern": r"^\p{L}+$"}}), "cannot compile"),
        ("gpt-4.1", "openai", of({"a": {"description": None}}), "'description' has a value"),
        ("gemini-3-pro", "gemini", of({"a": TEXT}, required=["b"]), "require 'b'"),
        ("gemini-3-pro", "gemini", of({"a": TEXT | {"enum": ["", "x"]}}), "empty string"),
    ],
)
def test_what_a_vendor_refuses_is_reported_and_repaired(model, name, vendor, schema, problem):
    def send(parameters):
        tools = [{"type": "function", "function": {"name": "t", "parameters": parameters}}]
        openai.OpenAI().chat.completions.create(
            model=name, messages=[{"role": "user", "content": "hi"}], tools=tools
        )

    with pytest.raises(openai.BadRequestError):
        send(schema)
    send(repair(schema, vendor).schema)
    assert any(problem in found for found in refusals(Tool("t", input_schema=schema)))


def test_what_gemini_has_no_keyword_for_is_said_in_words_and_is_no_fault_of_the_tool():
    level = {"type": "integer", "enum": [1, 2], "description": "How loud."}
    field = {"anyOf": [{"$ref": "#/$defs/level"}, {"type": "null"}], "default": None}
    schema = of({"level": field}, additionalProperties=False, **{"$defs": {"level": level}})
    converted = {
        "type": "integer",
        "description": "How loud. One of [1,2].",
        "default": None,
        "nullable": True,
    }
    assert repair(schema, "gemini").schema == of({"level": converted})
    assert refusals(Tool("t", input_schema=schema)) == []
    assert repair(plain := of({"a": TEXT}, required=["a"]), "gemini").schema is plain


def doubling(levels):
    """A small schema that has 2 ** levels parts once its references are written out."""
    parts = {f"p{n}": of({side: {"$ref": f"#/$defs/p{n + 1}"} for side in "ab"}) for n in range(levels)}
    return of({"top": {"$ref": "#/$defs/p0"}}, **{"$defs": parts | {f"p{levels}": TEXT}})


def test_writing_out_references_is_bounded():
    assert len(json.dumps(repair(doubling(60), "gemini").schema)) < 500_000


def test_text_that_cannot_be_sent_is_reported_and_repaired():
    cut = "Cut \ud83d"
    assert legal_description(cut) == "Cut \ufffd"
    assert len(legal_description("a" * 2**21)) == 2**20
    assert repair(of({}, description=cut), "claude").schema["description"] == "Cut \ufffd"
    assert "OpenAI allows" in refusals(Tool("t", "a" * 2**21))[0]


@seeded
@given(st.text("a2-_.é", max_size=4) | st.text("a2", min_size=62, max_size=66), st.booleans())
def test_a_name_changes_for_gemini_only_if_it_must(name, is_taken):
    taken = {name} if is_taken else set()
    older, alias = legal_name(name, taken, "any"), legal_name(name, taken)
    assert is_legal_name(alias)
    assert alias not in taken
    assert (alias == older) == (older[0] not in "2-")


def test_a_name_that_starts_with_a_digit():
    assert [legal_name("2fa", (), vendor) for vendor in ("any", "gemini", None)] == ["2fa", "_2fa", "_2fa"]
    assert "Gemini" in refusals(Tool("2fa"))[0]


CODES = [f"code{n}" for n in range(100_000)]
WIDE = {f"field{n}": TEXT for n in range(20_000)}


@pytest.mark.parametrize(
    ("field", "value", "note"),
    [
        ({"enum": CODES}, "code99999", '100,000 values, not all shown: "code0"'),
        ({"oneOf": [{"const": code} for code in CODES[:5000]]}, "code4999", "5,000 'oneOf' schemas"),
        ({"description": "Long. " * 100_000}, 1, "Long. Long."),
        ({"examples": CODES}, 1, "'examples' is left out"),
        (of(WIDE, additionalProperties=False), {"field19999": "x"}, "of 20,000 properties"),
        ({"$ref": "#/$defs/p0"}, {"a": {}}, "properties are left out"),
    ],
)
def test_a_huge_schema_is_cut_and_says_so(field, value, note):
    schema = of({"id": TEXT, "big": field}, required=["id"])
    if "$ref" in field:
        schema["$defs"] = doubling(2000)["$defs"]
    short = abridged(schema)
    assert len(json.dumps(short, separators=(",", ":"))) <= 24_000
    assert (short["properties"]["id"], short["required"]) == (TEXT, ["id"])
    assert json.dumps(note)[1:-1] in json.dumps(short)
    Draft202012Validator(short).validate({"id": "x", "big": value})


@seeded
@given(cases, st.sampled_from([1, 150, 3000]))
def test_an_abridged_schema_is_bounded_and_allows_what_the_whole_does(case, copies):
    schema, arguments = case
    assert abridged(schema) is schema
    padding = {f"pad{n}": {"description": "x" * (30_000 // copies)} for n in range(copies)}
    short = abridged(schema | {"properties": padding | schema["properties"]})
    assert len(json.dumps(short, separators=(",", ":"), ensure_ascii=False).encode()) <= 24_000
    Draft202012Validator(short).validate(arguments)


def test_a_bad_argument_is_not_answered_with_a_huge_schema():
    with pytest.raises(UsageError, match="100,000 values") as caught:
        checked_arguments(Tool("t", input_schema=of({"code": {"enum": CODES}})), {"code": "wrong"})
    assert len(str(caught.value)) < 2000
