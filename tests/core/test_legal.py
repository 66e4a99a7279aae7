import copy
import re

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolrank import Tool, ToolrankWarning
from toolrank._legal import refusals, repair
from toolrank._planner.models import claude_adds_tools, claude_defers, openai_defers
from toolrank.adapter import Roster

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
words = st.text("ab_.[]$é ", min_size=1, max_size=4).filter(str.strip)
names = st.one_of(
    words, words.map(lambda end: "x" * 70 + end), st.sampled_from(["search_tools", "call_tool"])
)
leaves = st.sampled_from(["string", "float", "array", "any"]).map(lambda kind: {"type": kind})


def objects(children):
    fields = st.dictionaries(words, children, max_size=3)
    return fields.map(
        lambda properties: {"type": "dict", "properties": properties, "required": [*properties]}
    )


nested = objects(st.recursive(leaves, objects, max_leaves=5))
schemas = nested | st.builds(
    lambda key, of: {key: of}, st.sampled_from(["anyOf", "allOf"]), st.lists(nested, min_size=1, max_size=2)
)


def instance(schema):
    return {key: instance(child) for key, child in schema.get("properties", {}).items()}


@seeded
@given(st.lists(st.tuples(names, st.sampled_from(["", "git", "a.b"])), unique=True, max_size=8))
def test_shown_names_are_legal_unique_reversible_and_independent_of_order(pairs):
    tools = [Tool(name, source=source) for name, source in pairs]
    roster, reverse = Roster.of(tools), Roster.of(tools[::-1])
    assert len(roster) == len(tools)
    for tool in tools:
        shown = roster.entry(tool).name
        assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", shown)
        assert shown not in ("search_tools", "call_tool")
        assert roster.find(shown).tool is tool
        assert reverse.entry(tool).name == shown


@seeded
@given(schemas)
def test_a_repaired_schema_is_accepted_and_the_original_is_untouched(schema):
    before = copy.deepcopy(schema)
    repaired = repair(schema, "any").schema
    assert schema == before
    jsonschema.Draft202012Validator.check_schema(repaired)
    assert refusals(Tool("t", input_schema=repaired)) == []


@seeded
@given(nested)
def test_renamed_arguments_map_back(schema):
    (entry,) = Roster.of([Tool("t", input_schema=schema)]).entries.values()
    assert entry.own_arguments(instance(entry.schema)) == instance(schema)
    assert entry.shown_arguments(instance(schema)) == instance(entry.schema)


def test_a_root_union_requires_only_what_every_branch_does():
    text = {"type": "string"}
    branches = [{"properties": {"id": text, key: text}, "required": ["id", key]} for key in "ab"]
    schema = repair(
        {"oneOf": [branches[0], {"$ref": "#/$defs/b"}], "$defs": {"b": branches[1]}}, "any"
    ).schema
    assert (list(schema["properties"]), schema["required"]) == (["id", "a", "b"], ["id"])


def test_each_vendor_keeps_what_it_accepts():
    odata = {"type": "object", "properties": {"$top": {"type": "integer"}}}
    assert repair(odata, "openai").schema is odata
    assert repair(odata, "claude").own_arguments({"top": 1}) == {"$top": 1}


def test_refusals_name_each_problem():
    problems = refusals(
        Tool("a." * 40, input_schema={"anyOf": [{"properties": {"f[x]": {"type": "array"}}}]})
    )
    for expected in ("80 characters", "other than ASCII", "'anyOf'", "without 'items'", "'f[x]'"):
        assert any(expected in problem for problem in problems)


@pytest.mark.parametrize("schema", [{"type": "array"}, {"properties": ["a"]}, {"$ref": "#/missing"}])
def test_a_tool_beyond_repair_is_set_aside(schema):
    with pytest.warns(ToolrankWarning, match="'bad' is set aside"):
        roster = Roster.of([Tool("bad", input_schema=schema), Tool("good")])
    assert list(roster.entries) == ["good"]


@pytest.mark.parametrize(
    ("model", "defers", "adds"),
    [
        ("claude-3-5-sonnet-20241022", False, False),
        ("claude-sonnet-4-20250514", False, False),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", True, False),
        ("claude-sonnet-5", True, False),
        ("openrouter/anthropic/claude-opus-4.8", True, True),
        ("claude-fable-5@default", True, True),
        ("qwen3", False, False),
    ],
)
def test_what_a_claude_model_supports(model, defers, adds):
    assert (claude_defers(model), claude_adds_tools(model)) == (defers, adds)


def test_which_openai_models_have_tool_search():
    models = ["gpt-4o", "gpt-35-turbo", "gpt-5", "gpt-5.2", "gpt-oss-20b", "gpt-5.4", "azure/gpt-6-sol"]
    assert [model for model in models if openai_defers(model)] == ["gpt-5.4", "azure/gpt-6-sol"]
