"""Replies that gateways and compatible servers really send, through the wrapped clients."""

import json

import anthropic
import openai
import pytest

import toolrank_anthropic
import toolrank_openai
from support.canned import canned_client, events
from support.conversations import PARCEL, REFUND, catalogue
from toolrank import Retriever
from toolrank._dialects.chat import chat_function
from toolrank._dialects.chat_stream import assemble
from toolrank._dialects.responses import responses_function

CLAUDE = [{"name": t.name, "description": t.description, "input_schema": t.input_schema} for t in catalogue()]
ASKED = [{"role": "user", "content": REFUND}]
CHAT = {"model": "gpt-4.1", "messages": ASKED, "tools": [chat_function(tool) for tool in CLAUDE]}
RESPONSES = {"model": "gpt-5", "input": ASKED, "tools": [responses_function(tool) for tool in CLAUDE]}
MESSAGES = {"model": "claude-opus-5-5", "max_tokens": 100, "messages": ASKED, "tools": CLAUDE}
SEARCH = {"name": "search_tools", "arguments": json.dumps({"query": PARCEL})}
TRACK = {"name": "call_tool", "arguments": '{"name": "track_parcel", "arguments": {}}'}
ERROR = {"error": {"message": "The provider is down"}}
KEYWORDS = Retriever(mode="keyword")


@pytest.fixture(autouse=True)
def _own_ledger(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))


def serving(*replies, sdk=openai.OpenAI, **options):
    """A wrapped client whose server sends these bodies in turn, and the requests that it gets."""
    client, sent = canned_client(sdk, replies)
    adapter = toolrank_openai if sdk is openai.OpenAI else toolrank_anthropic
    return adapter.with_tool_search(client, retriever=KEYWORDS, **options), sent


def chunks(*parts):
    return events(*({"id": "c", "choices": [{"index": 0, **part}]} for part in parts))


def piece(index, id="", **function):
    return {"delta": {"tool_calls": [{"index": index, "id": id, "function": function}]}}


def searching():
    message = {"role": "assistant", "tool_calls": [{"id": "s", "type": "function", "function": SEARCH}]}
    return {"id": "c", "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}]}


def streamed(client):
    return [chunk.to_dict() for chunk in client.chat.completions.create(**CHAT, stream=True)]


def item(kind, id, **fields):
    return {"type": kind, "id": id, **({"call_id": f"call_{id}"} if "name" in fields else {}), **fields}


def response(*output, **fields):
    return {"id": "resp", "status": "completed", "output": list(output), **fields}


@pytest.mark.parametrize("before", [[], [searching()]])
def test_a_filtered_choice_with_no_message_reaches_the_caller(before):
    client, _ = serving(*before, {"id": "c", "choices": [{"index": 0, "finish_reason": "content_filter"}]})
    assert client.chat.completions.create(**CHAT).choices[0].finish_reason == "content_filter"


def test_an_error_with_status_200_reaches_the_caller():
    client, _ = serving(searching(), ERROR)
    assert client.chat.completions.create(**CHAT).to_dict() == ERROR
    client, _ = serving(ERROR, sdk=anthropic.Anthropic)
    assert client.messages.create(**MESSAGES).to_dict() == ERROR


def test_an_empty_stream_after_a_search_is_not_asked_for_again():
    client, sent = serving(chunks(piece(0, "s", **SEARCH), {"finish_reason": "tool_calls"}), "")
    assert streamed(client) == []
    assert len(sent) == 2


def test_a_content_filters_verdict_stays_in_the_stream():
    verdict = {"content_filter_results": {"hate": {"filtered": False}}}
    client, _ = serving(chunks({"delta": {"content": "Hi"}}, verdict, {"finish_reason": "stop"}))
    assert verdict.items() <= streamed(client)[1]["choices"][0].items()


def test_calls_that_are_counted_from_1_keep_apart():
    parts = piece(1, "a", name="create_refund", arguments="{}"), piece(2, "b", **TRACK)
    client, _ = serving(chunks(*parts, {"finish_reason": "tool_calls"}))
    deltas = [chunk["choices"][0]["delta"] for chunk in streamed(client)]
    assert [call["index"] for delta in deltas for call in delta.get("tool_calls", ())] == [1, 2]


def test_a_name_in_pieces_does_not_get_past_the_access_filter():
    tools = [chat_function({**CLAUDE[0], "name": name}) for name in ("delete", "delete_all")]
    first = chunks(piece(0, "a", name="delete"), piece(0, name="_all"), {"finish_reason": "tool_calls"})
    second = chunks({"delta": {"content": "I may not."}, "finish_reason": "stop"})
    client, _ = serving(first, second, allow=lambda tool: tool.name == "delete")
    stream = client.chat.completions.create(**CHAT | {"tools": tools}, stream=True)
    message = assemble(chunk.to_dict() for chunk in stream)["choices"][0]["message"]
    assert message == {"role": "assistant", "content": "I may not."}


def test_a_claude_stream_may_lack_usage_and_go_on_after_its_end():
    stream = events(
        {"type": "message_start", "message": {"id": "m", "role": "assistant", "content": []}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
        {"type": "message_stop"},
        {"type": "metrics"},
    )
    client, _ = serving(f"{stream}event: data\ndata: [DONE]\n\n", sdk=anthropic.Anthropic)
    kinds = [event.type for event in client.messages.create(**MESSAGES, stream=True)]
    assert kinds == ["message_start", "message_delta", "message_stop"]


def test_a_call_survives_a_stream_whose_ending_has_no_output():
    where = {"output_index": 0, "item": item("function_call", "fc", **TRACK)}
    stream = events(
        {"type": "response.created", "response": response()},
        {"type": "response.output_item.added", **where},
        {"type": "response.output_item.done", **where},
        {"type": "response.completed", "response": response()},
    )
    received = serving(stream)[0].responses.create(**RESPONSES, stream=True)
    assert [one.item.name for one in received if one.type == "response.output_item.done"] == ["track_parcel"]


def test_reasoning_that_the_server_did_not_store_is_not_referred_to():
    first = response(item("reasoning", "rs", summary=[]), item("function_call", "fc", **SEARCH), store=False)
    client, sent = serving(first, response())
    client.responses.create(**RESPONSES)
    assert not any("id" in one for one in sent[1]["input"])


@pytest.mark.parametrize("rounds", [1, 2])
def test_reasoning_that_led_to_a_hidden_search_does_not_go_back_without_it(rounds):
    hidden = item("reasoning", "rs", summary=[]), item("function_call", "fc1", **SEARCH)
    shown = item("function_call", "fc2", name="create_refund", arguments="{}")
    replies = [response(*hidden, shown)] if rounds == 1 else [response(*hidden), response(shown)]
    client, sent = serving(*replies, response())
    output = client.responses.create(**RESPONSES).to_dict()["output"]
    result = {"type": "function_call_output", "call_id": "call_fc2", "output": "ok"}
    client.responses.create(**RESPONSES | {"input": [*ASKED, *output, result]})
    replayed = [(one["type"], one.get("id")) for one in sent[-1]["input"][1:]]
    assert replayed == [("function_call", None), ("function_call_output", None)]


def test_the_access_filter_holds_in_the_background():
    client, sent = serving(response(), allow=lambda tool: tool.name != "create_refund")
    client.responses.create(**RESPONSES, background=True)
    assert sent[0]["tools"] == [tool for tool in RESPONSES["tools"] if tool["name"] != "create_refund"]
