"""The scripted Gemini answers as the service does, and refuses what it refuses."""

import pytest
from google import genai
from google.genai import errors

from scripted_model import call, cut_off, fail, parallel, say

OBJECT = {"type": "object", "properties": {"query": {"type": "string"}}}
FREE_FORM = {"type": "object", "properties": {"any": {"type": "object", "additionalProperties": True}}}
HI = {"role": "user", "parts": [{"text": "hi"}]}


def declared(*functions):
    return [{"function_declarations": list(functions)}]


def function(name, schema=OBJECT):
    return {"name": name, "parameters_json_schema": schema}


def calls(*names, **fields):
    return {"role": "model", "parts": [{"function_call": {"name": name}, **fields} for name in names]}


def results(*names, beside=()):
    parts = [{"function_response": {"name": name, "response": {"result": name * 2}}} for name in names]
    return {"role": "user", "parts": [*parts, *beside]}


TOOLS = declared(function("a"), function("b"))


@pytest.fixture(scope="module")
def client(model_server):
    return genai.Client(vertexai=False, api_key="none", http_options={"base_url": model_server.url})


@pytest.fixture
def ask(model, client):
    def ask(*contents, name="gemini-3-flash-preview", stream=False, **config):
        create = client.models.generate_content_stream if stream else client.models.generate_content
        return create(model=name, contents=list(contents or [HI]), config={"tools": TOOLS} | config)

    return ask


def test_only_the_first_of_parallel_calls_is_signed_and_the_reply_can_be_sent_back(model, ask):
    model.script(parallel(say("Both."), call("a", {"query": "x"}), call("b")), say("Done."))
    reply = ask().candidates[0].content
    assert [bool(part.thought_signature) for part in reply.parts] == [False, True, False]
    assert reply.parts[1].function_call.args == {"query": "x"}
    assert ask(HI, reply, results("b", "a")).text == "Done."
    last = model.requests[-1]
    assert (last.visible, last.called) == (["a", "b"], ["a", "b"])
    assert [(result.name, result.text) for result in last.results] == [("b", "bb"), ("a", "aa")]


def test_a_stream_has_text_in_pieces_and_its_signature_on_a_last_empty_part(model, ask):
    model.script(say("Good morning."), call("a", {"query": "x"}))
    *pieces, last = [chunk.candidates[0] for chunk in ask(stream=True)]
    assert [piece.content.parts[0].text for piece in pieces] == ["Good m", "orning."]
    assert (last.content.parts[0].text, last.finish_reason) == ("", "STOP")
    assert last.content.parts[0].thought_signature
    part = next(ask(stream=True)).candidates[0].content.parts[0]
    assert part.function_call.args == {"query": "x"}
    assert part.thought_signature


def test_a_signature_is_needed_only_in_the_current_turn_and_from_gemini_3(ask):
    unsigned = [HI, calls("a"), results("a")]
    with pytest.raises(errors.ClientError, match="missing a thought_signature"):
        ask(*unsigned)
    assert ask(*unsigned, HI).text
    assert ask(*unsigned, name="gemini-2.5-flash").text
    assert ask(HI, calls("a", thought_signature=b"skip_thought_signature_validator"), results("a")).text


@pytest.mark.parametrize(
    ("contents", "refusal"),
    [
        ([HI, calls("a", thought_signature=b"made up"), results("a")], "Corrupted thought signature"),
        ([HI, calls("a", "b"), results("a")], "number of function response parts"),
        ([HI, calls("a"), results("b")], "number of function response parts"),
        ([HI, calls("a"), HI], "number of function response parts"),
        ([HI, calls("a")], "number of function response parts"),
        ([HI, results("a")], "immediately after a function call turn"),
        ([calls("a"), results("a")], "immediately after a user turn"),
        ([HI, calls("a"), results("a", beside=HI["parts"])], "only function responses"),
        ([{"role": "user", "parts": []}], "must not be empty"),
        ([{**HI, "role": "system"}], "valid role"),
    ],
)
def test_a_history_is_refused(ask, contents, refusal):
    with pytest.raises(errors.ClientError, match=refusal):
        ask(*contents, name="gemini-2.5-flash")


@pytest.mark.parametrize(
    ("config", "refusal"),
    [
        ({"tools": declared(*(function(f"f{number}") for number in range(513)))}, "At most 512"),
        ({"tools": declared(function("a"), function("a"))}, "Duplicate function declaration"),
        ({"tools": declared(function("3d_print"))}, "Invalid function name"),
        ({"tools": declared(function("a/b"))}, "Invalid function name"),
        ({"tools": declared(function("a", {"type": "string"}))}, "must be of type object"),
        ({"tools": declared({**function("a"), "parameters": OBJECT})}, "must not be set"),
        ({"tools": declared({"name": "a", "parameters": FREE_FORM})}, "additionalProperties"),
        ({"tools": declared({"name": "a", "parameters": {**OBJECT, "required": ["x"]}})}, "not defined"),
        ({"tools": [{}]}, "one initialized field"),
        ({"tool_config": {"function_calling_config": {"allowed_function_names": ["c"]}}}, "subset"),
    ],
)
def test_tools_are_refused(ask, config, refusal):
    with pytest.raises(errors.ClientError, match=refusal):
        ask(**config)


def test_free_form_arguments_can_be_declared_as_json_schema(ask):
    assert ask(tools=declared(function("a", FREE_FORM), {"name": "b.c:d", "parameters": OBJECT})).text


def test_failures_have_geminis_shapes(model, ask):
    model.script(cut_off(say("Good morning.")), fail(429))
    assert ask().candidates[0].finish_reason == "MAX_TOKENS"
    with pytest.raises(errors.ClientError, match="429 RESOURCE_EXHAUSTED"):
        ask()
