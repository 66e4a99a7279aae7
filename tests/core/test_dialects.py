"""Reading and writing request bodies, on routes that the SDK packages' own tests do not take."""

import json
import re

import anthropic
import openai
import pytest

import toolrank_anthropic
from scripted_model import call, parallel, say, search, use
from support.conversations import EMAIL, PARCEL, REFUND, catalogue
from toolrank import Retriever
from toolrank._dialects.chat import chat_function
from toolrank._dialects.responses import responses_function
from toolrank.adapter.wire import Route, open_exchange
from toolrank.extend import Planner
from toolrank_openai import with_tool_search

CLAUDE = [{"name": t.name, "description": t.description, "input_schema": t.input_schema} for t in catalogue()]
CHAT = [chat_function(tool) for tool in CLAUDE]
RESPONSES = [responses_function(tool) for tool in CLAUDE]
HOSTED = {"type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex"}
MARK = {"type": "ephemeral"}
RULE = "Always finish with track_parcel."
RETRIEVER = Retriever(mode="keyword")


@pytest.fixture(autouse=True)
def _own_ledger(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))


def exchange(api, body, route=None, **options):
    return open_exchange(api, Planner(retriever=RETRIEVER, **options), body, route)


def history(*texts):
    return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]


def chat(messages, tools=CHAT, can_search=True, **options):
    body = {"model": "gpt-4.1", "messages": messages, "tools": tools}
    return exchange("chat", body, Route(known={"searches": can_search}), **options)


def claude(messages, tools=CLAUDE, model="claude-opus-5-5", can_search=True, loading=None, **fields):
    body = {"model": model, "max_tokens": 2000, "messages": messages, "tools": tools, **fields}
    return exchange(
        "claude", body, Route(restores=can_search, known={"searches": can_search}), loading=loading
    )


def send(exchange):
    reply = anthropic.Anthropic().beta.messages.create(**exchange.body, betas=list(exchange.betas))
    return {"role": "assistant", "content": reply.to_dict()["content"]}


def names(exchange):
    return [tool.get("function", tool).get("name") for tool in exchange.body["tools"]]


def test_the_callers_own_objects_and_provider_tools_are_passed_on():
    tools = [{"type": "custom", "custom": {"name": "shell"}}, *json.loads(json.dumps(CHAT))]
    sent = chat(history(REFUND), tools).body["tools"]
    assert sent[0] is tools[0]
    assert 1 < len(sent) < 20
    assert {id(tool) for tool in sent[3:]} <= {id(tool) for tool in tools}


def test_the_list_is_never_emptied():
    assert names(chat(history("xylophone"), can_search=False))


def test_a_malformed_request_is_left_for_the_provider_to_refuse_unless_tools_must_be_withheld(caplog):
    assert chat("not a list").body["tools"] is CHAT
    assert "could not be read" in caplog.text
    with pytest.raises(AttributeError):
        chat("not a list", allow=lambda tool: False)


def test_a_result_with_no_call_id_is_read():
    items = [*history(REFUND), {"type": "function_call_output", "output": "From a schedule"}]
    assert len(names(exchange("responses", {"model": "gpt-4.1", "input": items, "tools": RESPONSES}))) < 20


def test_a_list_that_has_been_planned_is_not_planned_again():
    planned = chat(history(REFUND), k=40).body
    assert exchange("chat", planned).body is planned


def test_a_lost_ledger_does_not_fail_a_thinking_conversation(model, tmp_path, monkeypatch):
    messages = []
    for number, text in enumerate(["hi", REFUND, PARCEL, EMAIL]):
        monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path / str(number // 2)))
        messages += history(text)
        messages.append(send(claude(messages, can_search=False, thinking={"type": "adaptive"})))
    assert ["block_binding" in request.body["thinking"] for request in model.requests] == [
        False,
        False,
        True,
        True,
    ]
    assert {"track_parcel", "send_email"} <= set(model.requests[-1].visible)


def test_the_cache_mark_moves_to_the_last_visible_tool(model):
    send(claude(history(REFUND), [*CLAUDE[:-1], {**CLAUDE[-1], "cache_control": MARK}]))
    assert [tool["name"] for tool in model.requests[0].tools if "cache_control" in tool] == ["search_tools"]


def test_hosted_search_is_replaced_and_the_callers_deferral_stands(model):
    planned = claude(
        history(REFUND), [HOSTED, CLAUDE[0], *({**t, "defer_loading": True} for t in CLAUDE[1:5])]
    )
    send(planned)
    assert list(model.requests[0].visible) == ["search_tools", CLAUDE[0]["name"]]


def test_a_gateway_falls_back_to_hosted_search_then_to_the_whole_list():
    assert (
        names(claude(history(REFUND), model="claude-sonnet-5", can_search=False))[0]
        == "tool_search_tool_bm25"
    )
    thinking = {"type": "enabled", "budget_tokens": 1024}
    assert (
        claude(history(REFUND), model="claude-opus-4-1", can_search=False, thinking=thinking).body["tools"]
        is CLAUDE
    )


@pytest.mark.parametrize(
    ("api", "tools", "fields"),
    [
        ("chat", CHAT, {"messages": [{"role": "developer", "content": RULE}, *history(REFUND)]}),
        ("claude", CLAUDE, {"system": [{"type": "text", "text": RULE}], "messages": history(REFUND)}),
        ("responses", RESPONSES, {"instructions": RULE, "input": REFUND}),
        ("responses", RESPONSES, {"input": [{"role": "system", "content": RULE}, *history(REFUND)]}),
    ],
)
def test_a_tool_that_the_system_prompt_names_is_shown(api, tools, fields):
    shown = names(exchange(api, {"model": "local", "tools": tools, **fields}, k=2))[2:]
    assert (len(shown), shown[-1]) == (3, "track_parcel")


@pytest.mark.parametrize(
    "fields", [{"model": "claude-sonnet-4-5", "thinking": {"type": "adaptive"}}, {"model": "claude-opus-5-5"}]
)
def test_bind_never_changes_the_tools_of_a_thinking_claude(fields):
    options = {"loading": "bind", **fields}
    assert names(claude(history(REFUND), **options)) == names(
        claude(history(REFUND, "Done.", PARCEL), **options)
    )


def test_a_request_that_defers_by_itself_is_left_alone():
    deferred = [{**tool, "defer_loading": True} for tool in CLAUDE[1:]]
    assert claude(history(REFUND), [CLAUDE[0], *deferred]).body["tools"] == [CLAUDE[0], *deferred]
    assert claude(history(REFUND), [HOSTED, *deferred], can_search=False).body["tools"] == [HOSTED, *deferred]


@pytest.mark.parametrize("loading", ["native", "bind", "dispatch"])
def test_namespaces_tell_equal_names_apart(model, loading):
    def space(name, about):
        member = {
            "type": "function",
            "name": "find",
            "description": about,
            "parameters": {"type": "object", "properties": {}},
        }
        return {"type": "namespace", "name": name, "description": about, "tools": [member]}

    tools = [space("zoo", "Locate a zebra"), space("sky", "Locate a comet"), *RESPONSES]
    model.script(
        use("sky_find", {}) if loading == "dispatch" else call("find", {}, namespace="sky"), say("There.")
    )
    items = history("Where is the comet?")
    for _ in range(2):
        client = with_tool_search(openai.OpenAI(), retriever=RETRIEVER, loading=loading)
        (item,) = client.responses.create(model="gpt-5.4", input=items, tools=tools).to_dict()["output"]
        items = [
            *items,
            item,
            {"type": "function_call_output", "call_id": item.get("call_id"), "output": "ok"},
        ]
    assert (items[1]["namespace"], items[1]["name"]) == ("sky", "find")
    replayed = next(item for item in model.requests[1].messages if item.get("type") == "function_call")
    made = model.requests[0].reply["output"][0]
    assert (replayed["name"], replayed.get("namespace")) == (made["name"], made.get("namespace"))


@pytest.mark.parametrize("allowed", [lambda name: True, lambda name: name.startswith("list_")])
def test_a_conversation_that_reads_alike_does_not_name_a_refused_tool(allowed):
    assert "create_refund" in names(chat(history(REFUND)))

    def allow(tool):
        return tool.name != "create_refund" and allowed(tool.name)

    sent = chat(history(REFUND, "Shall I?", "yes"), allow=allow).body
    assert not re.search(r"\bcreate_refund\b", json.dumps(sent))


def test_words_before_a_search_do_not_spoil_a_json_answer_on_responses(model):
    model.script(parallel(say('{"days": 0}'), search(PARCEL)), say('{"days": 2}'))
    client = with_tool_search(openai.OpenAI(), retriever=RETRIEVER)
    text = {"format": {"type": "json_object"}}
    response = client.responses.create(model="gpt-5.4", input=REFUND, tools=RESPONSES, text=text)
    assert response.output_text == '{"days": 2}'


def test_words_before_a_search_do_not_spoil_a_json_answer_on_claude(model):
    model.script(parallel(say('{"days": 0}'), search(PARCEL)), say('{"days": 2}'))
    client = toolrank_anthropic.with_tool_search(anthropic.Anthropic(), retriever=RETRIEVER)
    fields = {"model": "claude-opus-5-5", "max_tokens": 2000, "thinking": {"type": "adaptive"}}
    fields |= {"tools": CLAUDE, "output_config": {"format": {"type": "json_schema", "schema": {}}}}
    content = client.messages.create(messages=history(REFUND), **fields).to_dict()["content"]
    assert [block["text"] for block in content if block["type"] == "text"] == ['{"days": 2}']
    client.messages.create(messages=history(REFUND, content, "thanks"), **fields)
    assert not model.requests[-1].refusal
