"""Searches answered inside one Chat Completions call."""

import json

import openai
import pydantic
import pytest

from scripted_model import call, choices, cut_off, fail, parallel, say, search, use
from support.conversations import EMAIL_CALL, PARCEL, PARCEL_CALL, REFUND, REFUND_CALL, offered
from support.openai_apps import chat_functions, user, wrapped
from toolrank._dialects.chat_stream import assemble
from toolrank._dialects.rounds import MAX_SEARCH_ROUNDS

CHAT = {"model": "gpt-4.1", "messages": [user(REFUND)], "tools": chat_functions()}
USAGE = {"stream_options": {"include_usage": True}}


def whole(client, **fields):
    return client.chat.completions.create(**CHAT | fields)


def streamed(client, **fields):
    with client.chat.completions.stream(**CHAT | fields, **USAGE) as stream:
        return stream.get_final_completion()


@pytest.fixture(params=[whole, streamed])
def ask(request, monkeypatch, tmp_path):
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))
    return request.param


def calls(choice):
    made = choice.message.tool_calls or ()
    return [(one.function.name, json.loads(one.function.arguments)) for one in made]


@pytest.mark.parametrize("loading", [None, "bind", "dispatch"])
def test_the_caller_gets_one_ordinary_completion(model, ask, loading):
    model.script(parallel(say("Looking."), search(PARCEL)), parallel(say("Found."), use(*PARCEL_CALL)))
    completion = ask(wrapped(loading=loading))
    (choice,) = completion.choices
    assert (choice.message.content, calls(choice)) == ("Looking.\n\nFound.", [PARCEL_CALL])
    assert choice.finish_reason == "tool_calls"
    assert completion.usage.prompt_tokens == sum(request.input_tokens for request in model.requests)
    assert completion.usage.completion_tokens == 20


def test_a_stream_has_one_id_one_role_one_ending_and_one_usage(model):
    model.script(search(PARCEL), search("xylophone"), say("Tomorrow."))
    chunks = list(whole(wrapped(), stream=True, **USAGE))
    parts = [choice for chunk in chunks for choice in chunk.choices]
    assert len({chunk.id for chunk in chunks}) == 1
    assert [part.delta.role for part in parts if part.delta.role] == ["assistant"]
    assert (
        [part.finish_reason for part in parts if part.finish_reason] == ["stop"] == [parts[-1].finish_reason]
    )
    assert [chunk.usage.completion_tokens for chunk in chunks if chunk.usage] == [30]
    assert "search_tools" not in "".join(chunk.to_json() for chunk in chunks)


def test_a_stream_that_needs_no_change_is_passed_on_as_it_is(model):
    model.script(*[parallel(say("Refunding."), call(*REFUND_CALL))] * 2)
    plain = {"tools": [tool for tool in CHAT["tools"] if tool["function"]["name"] == "create_refund"]}

    def shape(chunks):
        dumps = [chunk.to_dict() | {"id": "", "usage": bool(chunk.usage)} for chunk in chunks]
        return [json.dumps(dump).partition('"id": "call_')[0] for dump in dumps]

    ours = shape(whole(wrapped(), stream=True, **USAGE))
    assert ours == shape(whole(openai.OpenAI(), stream=True, **USAGE, **plain))


def test_the_first_text_does_not_wait_for_a_search(model):
    model.script(parallel(say("Looking."), search(PARCEL)), say("Unread."))
    with whole(wrapped(), stream=True) as stream:
        assert "Looking.".startswith(next(filter(None, (chunk.choices[0].delta.content for chunk in stream))))
    assert len(model.requests) == 1


def test_each_choice_that_searches_goes_on_alone(model, ask):
    first = choices(use(*REFUND_CALL), search(PARCEL), search("send an email"))
    model.script(first, use(*PARCEL_CALL), use(*EMAIL_CALL))
    client = wrapped()
    completion = ask(client, n=3)
    assert [calls(choice) for choice in completion.choices] == [[REFUND_CALL], [PARCEL_CALL], [EMAIL_CALL]]
    assert [request.body.get("n") for request in model.requests] == [3, None, None]
    assert completion.usage.completion_tokens == 50
    message = completion.choices[2].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "ok"}
    ask(client, messages=[user(REFUND), message.to_dict(exclude_none=True), result])
    assert "send_email" in offered(model.requests[-1])


def test_parse_reads_strict_tools_and_the_answer_after_a_search(model):
    class Days(pydantic.BaseModel):
        days: int

    tools = [openai.pydantic_function_tool(Days, name=f"count_{word}") for word in map(str, range(30))]
    tools.append(openai.pydantic_function_tool(Days, name="aim_telescope"))
    fields = CHAT | {"tools": tools, "response_format": Days}
    model.script(use("aim_telescope", {"days": 1}), parallel(say("Hm."), search("count")), say('{"days": 2}'))
    (made,) = wrapped().chat.completions.parse(**fields).choices[0].message.tool_calls
    assert made.function.parsed_arguments == Days(days=1)
    assert model.requests[1].shown["aim_telescope"].wire["strict"] is True
    assert wrapped().chat.completions.parse(**fields).choices[0].message.parsed == Days(days=2)


def test_a_model_that_keeps_searching_is_made_to_answer(model, ask):
    model.script(
        lambda request: say("No.") if request.body.get("tool_choice") == "none" else search("zeppelin")
    )
    assert ask(wrapped()).choices[0].message.content == "No."
    assert len(model.requests) == MAX_SEARCH_ROUNDS + 1


def test_a_required_call_stays_required_however_long_the_model_searches(model, ask):
    model.script(lambda request: search("zeppelin") if "search_tools" in request.shown else use(*REFUND_CALL))
    assert calls(ask(wrapped(), tool_choice="required").choices[0]) == [REFUND_CALL]
    assert {request.body["tool_choice"] for request in model.requests} == {"required"}


def test_a_model_that_searches_regardless_is_stopped(model, ask):
    model.script(lambda request: call("search_tools", {"query": "zeppelin"}, unseen=True))
    (choice,) = ask(wrapped()).choices
    assert (choice.finish_reason, calls(choice), len(model.requests)) == ("stop", [], MAX_SEARCH_ROUNDS + 1)


def test_a_search_that_runs_out_of_tokens_ends_the_completion(model):
    model.script(cut_off(search(PARCEL)))
    (choice,) = whole(wrapped()).choices
    assert (choice.finish_reason, calls(choice), len(model.requests)) == ("length", [], 1)


@pytest.mark.parametrize(
    ("arguments", "told"),
    [({"name": "trak_parcel"}, "Did you mean track_parcel"), ({"tool": "track_parcel"}, "call_tool takes")],
)
def test_a_muddled_call_tool_is_put_right_out_of_the_callers_sight(model, ask, arguments, told):
    model.script(call("call_tool", arguments), use(*REFUND_CALL))
    assert calls(ask(wrapped()).choices[0]) == [REFUND_CALL]
    assert told in model.requests[1].results[0].text


def test_a_later_round_is_retried_alone_and_its_error_is_the_sdks(model, ask):
    model.script(search(PARCEL), fail(429), use(*PARCEL_CALL))
    assert calls(ask(wrapped()).choices[0]) == [PARCEL_CALL]
    model.script(search(PARCEL), fail(400, "No."))
    with pytest.raises(openai.BadRequestError, match="No"):
        ask(wrapped())


@pytest.mark.parametrize("quirk", ["omits_call_index", "repeats_call_name", "finishes_calls_with_stop"])
def test_other_servers_streams_are_put_together_rightly(model, quirk):
    setattr(model.options, quirk, True)
    model.script(
        parallel(search(PARCEL), search("send an email")), parallel(use(*PARCEL_CALL), use(*EMAIL_CALL))
    )
    assert calls(streamed(wrapped()).choices[0]) == [PARCEL_CALL, EMAIL_CALL]


@pytest.mark.parametrize(
    "pieces",
    [
        [("", "one", '{"a": 1}'), ("", "two", "{}")],
        [("", "one", '{"a"'), ("", "one", ": 1}"), ("", "two", ""), ("", "", "{}")],
        [("x", "o", ""), ("", "ne", '{"a": 1}'), ("y", "two", "{}")],
    ],
)
def test_calls_with_no_index_are_told_apart(pieces):
    parts = [{"id": id, "function": {"name": name, "arguments": text}} for id, name, text in pieces]
    chunks = [{"choices": [{"delta": {"tool_calls": [part]}, "finish_reason": "stop"}]} for part in parts]
    made = [one["function"] for one in assemble(chunks)["choices"][0]["message"]["tool_calls"]]
    assert made == [{"name": "one", "arguments": '{"a": 1}'}, {"name": "two", "arguments": "{}"}]


def test_a_request_in_another_language_can_still_search(model, ask):
    model.script(use(*PARCEL_CALL, query=PARCEL))
    assert calls(ask(wrapped(), messages=[user("我的包裹在哪里")]).choices[0]) == [PARCEL_CALL]
    assert "language" in model.requests[0].shown["search_tools"].description
