"""What is particular to LiteLLM's names, metadata and entry points, against the real library."""

import copy
import json
import threading

import litellm
import pytest
from litellm.types.utils import CallTypes

import toolrank_litellm
from scripted_model import call, say, search, use
from support.conversations import EMAIL, PARCEL, PARCEL_CALL, REFUND, REFUND_CALL, catalogue, offered
from support.encoders import WordEncoder
from support.gateway import ChatClient, ClaudeClient, ResponsesClient
from support.litellm_sdk import install, nothing_is_refused, post  # noqa: F401
from support.routes.event_loop import wait_for
from support.tool_loops import wire_tool
from toolrank import Retriever, Tool, ToolrankWarning

# ruff: noqa: F811

CLAUDE_TOOLS, CHAT_TOOLS, RESPONSES_TOOLS = (
    [wire_tool(api, tool) for tool in catalogue()] for api in ("claude", "chat", "responses")
)
OPUS = "claude-opus-5-5"
PAYMENTS = "list the payments of a customer"
messages_create = litellm.anthropic.messages.acreate
ENTRIES = {
    ChatClient: litellm.acompletion,
    ResponsesClient: litellm.aresponses,
    ClaudeClient: messages_create,
}
streaming = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def user(text):
    return [{"role": "user", "content": text}]


def converse(client, *texts, entry=None, tools=None, **fields):
    """The calls that the application was asked to run."""
    ran, entry = [], entry or ENTRIES[type(client)]
    send = client.opens(
        lambda body: post(entry, **body | fields), tools or catalogue(), lambda *one: ran.append(one) or "ok"
    )()
    for text in texts:
        send(text)
    return ran


def test_the_public_names():
    assert toolrank_litellm.__all__ == ["ToolrankCallback", "callback", "completion"]


def test_the_ready_made_callback_needs_no_settings(install, model):
    toolrank_litellm.completion("gpt-4.1", user(PARCEL), tools=CHAT_TOOLS)
    litellm.callbacks = [toolrank_litellm.callback]
    post(litellm.acompletion, model="gpt-4.1", messages=user(REFUND), tools=CHAT_TOOLS)
    assert "track_parcel" in model.requests[0].visible
    assert "create_refund" in model.requests[1].visible


def test_without_the_callback_nothing_changes(install, model):
    for entry in (litellm.completion, litellm.acompletion):
        post(entry, model="gpt-4.1", messages=user(REFUND), tools=CHAT_TOOLS[:100])
    assert [request.tools for request in model.requests] == [CHAT_TOOLS[:100]] * 2


@pytest.mark.parametrize(
    ("entry", "fields", "api"),
    [
        (litellm.acompletion, {"model": "openai/responses/gpt-4.1", "tools": CHAT_TOOLS}, "responses"),
        (litellm.completion, {"model": "openai/responses/gpt-4.1", "tools": CHAT_TOOLS}, "responses"),
        (litellm.acompletion, {"model": "gpt-4.1", "tools": CHAT_TOOLS, "fallbacks": ["gpt-4o"]}, "chat"),
        (litellm.aresponses, {"model": "anthropic/claude-haiku-4-5", "tools": RESPONSES_TOOLS}, "claude"),
        (messages_create, {"model": "openai/gpt-4.1", "tools": CLAUDE_TOOLS, "max_tokens": 99}, "responses"),
    ],
)
def test_a_call_inside_a_call_selects_once(install, model, entry, fields, api):
    seen = []
    install(k=30, on_select=seen.append)
    post(entry, **fields, **{"input" if entry is litellm.aresponses else "messages": user(PAYMENTS)})
    assert (len(seen), model.requests[0].api, len(offered(model.requests[0]))) == (1, api, 30)


def test_the_wrapper_wins_over_the_installed_callback(install, model):
    completion = install(k=3).wrap(litellm.completion)
    install(k=30)
    completion("gpt-4.1", user(PAYMENTS), tools=CHAT_TOOLS)
    assert len(offered(model.requests[0])) == 3


def test_claude_behind_a_bridge_gets_no_deferred_tools(install, model):
    install()
    converse(ClaudeClient(), REFUND, model="openai/claude-opus-4-8", thinking=None)
    assert "create_refund" in model.requests[0].visible
    assert len(model.requests[0].tools) <= 22


@pytest.mark.parametrize("client", [ChatClient, ResponsesClient])
@pytest.mark.parametrize("loading", [None, "bind", "native"])
@streaming
def test_a_thinking_claude_behind_a_bridge_searches_and_its_tools_never_change(
    install, model, client, loading, stream
):
    install(loading=loading)
    model.script(say("Shall I?"), use("delete_file", query="delete_file"), say("Done."), use(*PARCEL_CALL))
    fields = {"model": f"anthropic/{OPUS}", "thinking": {"type": "adaptive"}, "stream": stream}
    assert converse(client(), REFUND, "yes", PARCEL, **fields) == [("delete_file", {}), PARCEL_CALL]
    assert all(request.tools == model.requests[0].tools for request in model.requests)
    assert len(model.requests[0].tools) <= 22
    assert "signature" in json.dumps(model.requests[-1].messages)


@pytest.mark.parametrize("client", [ChatClient, ResponsesClient])
@streaming
def test_a_refused_call_on_a_short_list_does_not_spoil_claudes_thinking(install, model, client, stream):
    install(allow=lambda tool: tool.name != "create_refund")
    tools = [tool for tool in catalogue() if tool.name in ("create_refund", "track_parcel")]
    model.script(call(*REFUND_CALL, unseen=True), call(*PARCEL_CALL), say("Done."))
    fields = {"model": f"anthropic/{OPUS}", "thinking": {"type": "adaptive"}, "stream": stream}
    assert converse(client(), REFUND, "thanks", tools=tools, **fields) == [PARCEL_CALL]


@pytest.mark.parametrize("client", ENTRIES)
@pytest.mark.parametrize(
    "fields",
    [
        {"model": "anthropic/prod", "base_model": OPUS, "thinking": None},
        {"model": "anthropic/prod", "model_info": {"base_model": f"anthropic/{OPUS}"}, "thinking": None},
        {"model": "best", "thinking": None},
        {"model": f"anthropic/{OPUS}", "thinking": {"type": "disabled"}, "drop_params": True},
    ],
    ids=["base_model", "model_info", "alias", "disabled"],
)
def test_a_claude_that_thinks_unasked_is_seen_through_any_name(install, model, monkeypatch, client, fields):
    monkeypatch.setattr(litellm, "model_alias_map", {"best": f"anthropic/{OPUS}"})
    if fields["model"] == "best":
        routing = litellm.Router([{"model_name": "best", "litellm_params": {"model": f"anthropic/{OPUS}"}}])
        entries = (litellm.completion, routing.aresponses, routing.aanthropic_messages)
        fields = {**fields, "entry": dict(zip(ENTRIES, entries, strict=True))[client]}
    model.options.aliases, model.options.thinks_unasked = {"prod": OPUS}, True
    install(loading="bind")
    model.script(say("Shall I?"), use(*PARCEL_CALL, query=PARCEL), say("Done."))
    assert converse(client(), REFUND, "yes", "thanks", **fields) == [PARCEL_CALL]
    assert all(request.tools == model.requests[0].tools for request in model.requests)


@pytest.mark.parametrize("client", [ChatClient, ResponsesClient])
def test_thinking_survives_a_conversation_that_the_ledger_has_lost(
    install, model, monkeypatch, tmp_path, client
):
    install()
    fields = {"model": f"anthropic/{OPUS}", "thinking": {"type": "adaptive"}}
    model.script(search("delete_file"), say("Shall I?"))
    send = client().opens(lambda body: post(ENTRIES[client], **body | fields), catalogue(), None)()
    send(REFUND)
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path / "another"))
    send(PARCEL)
    assert "track_parcel" in offered(model.requests[-1])


@streaming
def test_bedrock_is_sent_the_beta_for_deferred_tools(install, model, stream):
    install()
    model.script(use(*PARCEL_CALL, query=PARCEL))
    fields = {"aws_access_key_id": "a", "aws_secret_access_key": "b", "aws_region_name": "us-east-1"}
    fields |= {"model": f"bedrock/us.anthropic.{OPUS}", "api_base": model.url, "stream": stream}
    assert converse(ClaudeClient(), REFUND, **fields) == [PARCEL_CALL]
    assert len(model.requests[0].tools) > len(catalogue())
    assert all("tool-search-tool-2025-10-19" in r.body["anthropic_beta"] for r in model.requests)


def test_positional_arguments_are_read(install, model):
    install(loading="dispatch")
    post(litellm.acompletion, "gpt-4.1", user(REFUND), tools=CHAT_TOOLS)
    post(litellm.aresponses, REFUND, "gpt-4.1", tools=RESPONSES_TOOLS)
    assert [("create_refund" in offered(r), len(r.tools)) for r in model.requests] == [(True, 2)] * 2


@streaming
@pytest.mark.parametrize("entry", [litellm.responses, litellm.aresponses])
def test_previous_response_id_keeps_what_a_search_found(install, model, entry, stream):
    install()
    model.script(search(PARCEL), say("Shall I?"), use(*PARCEL_CALL))
    client = ResponsesClient()
    client.replays = False
    assert converse(client, REFUND, "yes, do it", entry=entry, stream=stream) == [PARCEL_CALL]
    assert len(model.requests) == 4


def test_a_call_that_goes_round_the_public_functions_is_selected_for_with_one_warning(install, model):
    install(loading="dispatch")
    model.script(use(*REFUND_CALL), say("Done."), use(*PARCEL_CALL))
    with pytest.warns(ToolrankWarning, match="cannot search") as warned:
        ran = converse(ChatClient(), REFUND, PARCEL, entry=litellm.main.acompletion)
    assert ran == [REFUND_CALL, PARCEL_CALL]
    assert sum(one.category is ToolrankWarning for one in warned) == 1
    assert all(list(request.visible) == offered(request) for request in model.requests)
    assert len(model.requests[-1].tools) <= 40


def test_a_hook_that_fires_on_its_own_output_changes_nothing(install):
    hook = install(k=30).async_pre_call_deployment_hook
    kwargs = {"model": "gpt-4.1", "messages": user(PAYMENTS), "tools": CHAT_TOOLS}
    with pytest.warns(ToolrankWarning):
        once = wait_for(hook, kwargs, CallTypes.acompletion)
    assert len(once["tools"]) == 30
    assert wait_for(hook, copy.deepcopy(once), CallTypes.acompletion) is None


def test_a_request_with_the_vendors_search_is_left_alone(install, model):
    install()
    tools = [{"type": "tool_search"}, *(tool | {"defer_loading": True} for tool in RESPONSES_TOOLS)]
    post(litellm.aresponses, model="gpt-5.4", input=REFUND, tools=tools)
    assert model.requests[0].tools == tools


def test_metadata_opts_out_or_pins(install, model):
    install(k=2)
    request = {"model": "gpt-4.1", "messages": user("Create a calendar event"), "tools": CHAT_TOOLS[:100]}
    pin = CLAUDE_TOOLS[0]["name"]
    for metadata in ({"toolrank": False}, {"toolrank_pinned": [pin]}, {}):
        post(litellm.acompletion, **request, metadata=metadata)
    whole, pinned, usual = model.requests
    assert whole.tools == request["tools"]
    assert set(pinned.visible) - set(usual.visible) == {pin}


@streaming
def test_the_access_filter_reads_the_metadata_and_opting_out_does_not_lift_it(install, model, stream):
    install(allow=lambda tool, metadata: tool.name != "create_refund" or metadata["team"] == "billing")
    tools = sorted(catalogue(), key=lambda tool: tool.name != "create_refund")[:100]
    for team, expected in [("billing", [REFUND_CALL]), ("sales", [])]:
        model.reset()
        model.script(call(*REFUND_CALL, unseen=True))
        metadata = {"team": team, "toolrank": "off"}
        assert converse(ChatClient(), REFUND, tools=tools, metadata=metadata, stream=stream) == expected
        assert len(model.requests[0].tools) == 99 + len(expected)


@pytest.mark.parametrize("field", ["user_api_key_hash", "tenant"])
def test_callers_do_not_share_a_conversation(install, model, field):
    install(caller=(lambda metadata: metadata["tenant"]) if field == "tenant" else None)
    model.script(search(PARCEL), say("Shall I?"))
    history = [*user(EMAIL), {"role": "assistant", "content": "Shall I?"}, *user("yes")]
    for key, messages in [("a", history[:1]), ("b", history), ("a", history)]:
        post(litellm.acompletion, model="gpt-4.1", messages=messages, tools=CHAT_TOOLS, metadata={field: key})
    assert ["track_parcel" in offered(request) for request in model.requests[-2:]] == [False, True]


def test_a_thousand_unseen_tools_are_filtered_while_their_vectors_are_built(install, model):
    encoder, seen = WordEncoder(), []
    encoder.go.clear()
    install(retriever=Retriever(encoder=encoder), on_select=seen.append)
    gauges = (wire_tool("chat", Tool(f"gauge_{n}", f"Read gauge {n}")) for n in range(763))
    try:
        post(litellm.acompletion, model="gpt-4.1", messages=user(REFUND), tools=[*CHAT_TOOLS, *gauges])
    finally:
        encoder.go.set()
    assert (seen[0].total, seen[0].degraded) == (1000, True)
    assert "create_refund" in model.requests[0].visible


def test_selection_stays_off_the_event_loop(install):
    threads = []
    install(on_select=lambda _: threads.append(threading.current_thread()))
    converse(ClaudeClient(), REFUND)
    assert len(threads) == 1
    assert wait_for(threading.current_thread) not in threads
