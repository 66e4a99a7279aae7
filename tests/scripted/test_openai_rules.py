"""The scripted OpenAI loads tools as the service does, and refuses what it refuses."""

import openai
import pytest

from scripted_model import call, choices, parallel, say, use

OBJECT = {"type": "object", "properties": {"query": {"type": "string"}}}
HI = {"role": "user", "content": "hi"}
HOSTED = {"type": "tool_search"}
CLIENT = {"type": "tool_search", "execution": "client", "description": "Find tools.", "parameters": OBJECT}
CALL = {"type": "function_call", "call_id": "call_1", "name": "a", "arguments": "{}"}
CHAT_CALL = {"id": "call_1", "type": "function", "function": {"name": "a", "arguments": "{}"}}


def function(name, **fields):
    return {"type": "function", "name": name, "parameters": OBJECT, **fields}


def chat_function(name, **fields):
    return {"type": "function", "function": {"name": name, "parameters": OBJECT, **fields}}


def output(call_id):
    return {"type": "function_call_output", "call_id": call_id, "output": "ok"}


REFUND = function("refund", defer_loading=True)
SHOP = {"type": "namespace", "name": "shop", "description": "The shop.", "tools": [REFUND]}
ADDITION = {"type": "additional_tools", "role": "developer", "tools": [function("refund")]}


@pytest.fixture(scope="module")
def client(model_server):
    return openai.OpenAI(base_url=model_server.openai_url, api_key="none")


@pytest.fixture
def ask(model, client):
    return lambda **options: client.responses.create(**{"model": "gpt-5.4", "input": [HI]} | options)


RESPONSES_REFUSED = [
    ("require tools.tool_search", {"tools": [REFUND]}),
    ("require tools.tool_search", {"tools": [SHOP]}),
    ("at least one deferred", {"tools": [HOSTED, function("a")]}),
    ("not supported with gpt-4.1", {"tools": [CLIENT], "model": "gpt-4.1"}),
    ("not supported with gpt-5", {"input": [HI, ADDITION], "model": "gpt-5"}),
    ("does not match pattern", {"tools": [function("a" * 65)]}),
    ("must be unique", {"tools": [function("a"), function("a")]}),
    ("at the top level", {"tools": [function("a", parameters=OBJECT | {"oneOf": []})]}),
    ("strict needs", {"tools": [function("a", strict=True)]}),
    ("No tool output found", {"input": [HI, CALL]}),
    ("No tool call found", {"input": [HI, output("call_1")]}),
    ("created_by", {"input": [HI, CALL | {"created_by": None}, output("call_1")]}),
    ("Previous response with id", {"previous_response_id": "resp_1"}),
    ("'rs_1' not found", {"input": [HI, {"type": "reasoning", "id": "rs_1", "summary": []}]}),
    ("not found in 'tools'", {"tools": [function("a")], "tool_choice": {"type": "function", "name": "b"}}),
    ("must be specified with 'tools'", {"tool_choice": "required"}),
]
CHAT_REFUSED = [
    ("array too long", {"tools": [chat_function(f"t{n}") for n in range(129)]}),
    ("empty array", {"tools": []}),
    ("defer_loading", {"tools": [chat_function("a") | {"defer_loading": True}]}),
    ("defer_loading", {"tools": [chat_function("a", defer_loading=True)]}),
    ("Invalid value", {"tools": [HOSTED]}),
    ("field is missing", {"tools": [{"type": "function"}]}),
    ("does not match pattern", {"tools": [chat_function("a.b")]}),
    ("must be unique", {"tools": [chat_function("a"), chat_function("a")]}),
    ("only allowed when", {"tool_choice": "auto"}),
    ("not found in 'tools'", {"tools": [chat_function("a")], "tool_choice": chat_function("b")}),
    ("must be followed by", {"messages": [HI, {"role": "assistant", "tool_calls": [CHAT_CALL]}, HI]}),
    ("must answer", {"messages": [HI, {"role": "tool", "tool_call_id": "call_1", "content": "ok"}]}),
    ("needs 'stream'", {"stream_options": {"include_usage": True}}),
]


@pytest.mark.parametrize(("message", "options"), RESPONSES_REFUSED)
def test_responses_refuses(ask, message, options):
    with pytest.raises(openai.BadRequestError, match=message):
        ask(**options)


@pytest.mark.parametrize(("message", "options"), CHAT_REFUSED)
def test_chat_refuses(model, client, message, options):
    with pytest.raises(openai.BadRequestError, match=message):
        client.chat.completions.create(**{"model": "local", "messages": [HI]} | options)


def test_client_search_loads_tools_that_stay_across_stored_responses(model, ask):
    model.script(use("refund", query="money"), call("refund"))
    first = ask(tools=[CLIENT])
    [asked] = first.output
    assert (asked.type, asked.arguments) == ("tool_search_call", {"query": "money"})
    found = {"type": "tool_search_output", "call_id": asked.call_id, "execution": "client", "tools": [REFUND]}
    second = ask(tools=[CLIENT], previous_response_id=first.id, input=[found])
    third = ask(previous_response_id=second.id, input=[output(second.output[0].call_id)])
    assert (third.output[0].name, third.output[0].namespace) == ("refund", "refund")


def test_hosted_search_keeps_the_namespace_and_demands_it_back(model, ask):
    model.script(use("refund"))
    *searched, made = ask(tools=[HOSTED, SHOP]).output
    assert (searched[1].tools[0].name, made.namespace) == ("shop", "shop")
    assert ask(input=[HI, *searched, made, output(made.call_id)]).output_text == "Done."
    with pytest.raises(openai.BadRequestError, match="Missing namespace"):
        ask(input=[HI, *searched, CALL | {"call_id": made.call_id}, output(made.call_id)])


def test_additional_tools_are_visible(model, ask):
    ask(input=[HI, ADDITION])
    assert model.requests[0].visible == ["refund"]


def test_a_replayed_call_needs_its_reasoning(model, ask):
    model.script(call("a"))
    _, made = ask(tools=[function("a")], reasoning={"effort": "low"}).output
    with pytest.raises(openai.BadRequestError, match="required 'reasoning' item"):
        ask(input=[HI, made, output(made.call_id)])


def test_an_unstored_response_cannot_be_continued(ask):
    with pytest.raises(openai.BadRequestError, match="Previous response with id"):
        ask(previous_response_id=ask(store=False).id)


def with_field(schema):
    return {"type": "object", "properties": {"field": schema}}


@pytest.mark.parametrize(
    ("name", "tool", "message"),
    [
        ("gpt-4.1", chat_function("a", parameters={"type": "object"}), "missing properties"),
        ("gpt-4.1", chat_function("a", parameters=with_field({"type": "array"})), "missing items"),
        ("gpt-4.1", chat_function("a", parameters=with_field({"pattern": r"\p{L}"})), "not a 'regex'"),
        ("gpt-4.1", chat_function("a", parameters=with_field({"type": "float"})), "not a type"),
        ("gpt-4.1", chat_function("a", description="a" * (2**20 + 1)), "string too long"),
        ("gemini-3-pro", chat_function("2fa"), "Must start with a letter"),
        ("gemini-3-pro", chat_function("a", parameters=with_field({"const": 1})), "Unknown name"),
        ("gemini-3-pro", chat_function("a", parameters=with_field({"type": ["string"]})), "start list"),
        ("gemini-3-pro", chat_function("a", parameters=OBJECT | {"required": ["b"]}), "not defined"),
    ],
)
def test_refused_definitions(model, client, name, tool, message):
    with pytest.raises(openai.BadRequestError, match=message):
        client.chat.completions.create(model=name, messages=[HI], tools=[tool])


def test_a_plain_server_skips_what_it_does_not_know(model, ask):
    model.options.functions_only = True
    ask(model="qwen3", tools=[HOSTED, SHOP, function("a", defer_loading=True)], input=[HI, ADDITION])
    assert (model.requests[0].visible, model.requests[0].search_entry) == (["a"], None)


def test_an_output_needs_no_call_id(ask):
    assert ask(input=[HI, {"type": "function_call_output", "output": "ok"}]).status == "completed"


def test_calls_streamed_as_some_other_servers_do(model, client):
    options = model.options
    options.omits_call_index = options.repeats_call_name = options.finishes_calls_with_stop = True
    model.script(parallel(call("a"), call("b")))
    tools = [chat_function("a"), chat_function("b")]
    stream = client.chat.completions.create(model="m", messages=[HI], tools=tools, stream=True)
    pieces = [chunk.choices[0] for chunk in stream]
    calls = [(one.index, one.function.name) for piece in pieces for one in piece.delta.tool_calls or []]
    assert (calls, pieces[-1].finish_reason) == ([(None, "a")] * 3 + [(None, "b")] * 3, "stop")


@pytest.mark.parametrize("stream", [False, True])
def test_several_choices(model, client, stream):
    model.script(choices(call("a"), say("No need.")))
    options = {"model": "m", "messages": [HI], "tools": [chat_function("a")], "n": 3}
    if stream:
        with client.chat.completions.stream(**options, stream_options={"include_usage": True}) as events:
            completion = events.get_final_completion()
    else:
        completion = client.chat.completions.create(**options)
    first, second, third = (choice.message for choice in completion.choices)
    assert (second.content, completion.usage.completion_tokens) == ("No need.", 30)
    assert first.tool_calls[0].id != third.tool_calls[0].id
