import json
import subprocess
import sys

import anthropic
import httpx2
import pytest

import toolrank_anthropic
from scripted_model import broken, call, cut_off, fail, parallel, say, search, use
from support.claude_apps import (
    HOSTED,
    OPUS,
    THINKING,
    Chat,
    definitions,
    hosted_tools,
    kinds,
    references,
    wrap,
)
from support.conversations import EMAIL, EMAIL_CALL, PARCEL, PARCEL_CALL, REFUND, REFUND_CALL
from toolrank import Hits, Retriever, UsageError

SEARCH = ["server_tool_use", "tool_search_tool_result"]
MARK = {"type": "ephemeral"}


@pytest.fixture(autouse=True)
def _own_ledger(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def chat(model, request):
    return Chat(wrap(), hosted_tools(), stream=request.param, thinking=THINKING)


def asking(text=REFUND, **fields):
    messages = [{"role": "user", "content": text}]
    return {"model": OPUS, "max_tokens": 1000, "tools": hosted_tools(), "messages": messages, **fields}


def assert_each_request_extends_the_last(model):
    for before, after in zip(model.requests, model.requests[1:], strict=False):
        assert after.tools == before.tools
        seen = [*before.messages, {"role": "assistant", "content": before.reply["content"]}]
        assert after.messages[: len(seen)] == seen


def test_the_public_names():
    agent = ["arun_agent", "astream_agent", "run_agent", "stream_agent"]
    assert toolrank_anthropic.__all__ == ["AsyncSearchTool", "SearchTool", *agent, "with_tool_search"]


def test_one_call_returns_one_message_in_the_hosted_shape(model, chat):
    model.script(parallel(say("Looking."), search(REFUND)), call(*REFUND_CALL), say("Refunded."))
    chat(REFUND)
    reply, (first, second, _) = chat.replies[0], model.requests
    assert kinds(reply) == ["thinking", "text", *SEARCH, "thinking", "tool_use"]
    asked, answered = reply.content[2:4]
    assert (asked.name, asked.input) == ("tool_search_tool_bm25", {"query": REFUND})
    assert asked.id == answered.tool_use_id
    assert asked.id.startswith("srvtoolu_")
    assert "create_refund" in references(reply)[0]
    assert reply.stop_reason == "tool_use"
    assert reply.usage.input_tokens == first.input_tokens + second.input_tokens
    assert reply.usage.output_tokens == 20
    assert first.visible == ["search_tools"]
    assert_each_request_extends_the_last(model)


def test_ten_turns_replay_exactly(model, chat):
    for text, wanted in [(REFUND, REFUND_CALL), (EMAIL, EMAIL_CALL), (PARCEL, PARCEL_CALL)] * 3:
        model.script(search(text), call(*wanted), say("Done."))
        chat(text)
    chat("thanks")
    assert len(model.requests) == 28
    assert_each_request_extends_the_last(model)


@pytest.mark.parametrize("search_first", [True, False])
def test_a_search_beside_a_real_call_is_answered_with_its_result(model, chat, search_first):
    both = [search(PARCEL), call(*REFUND_CALL)][:: 1 if search_first else -1]
    model.script(search(REFUND), parallel(*both), call(*PARCEL_CALL), say("Done."))
    chat(REFUND)
    assert kinds(chat.replies[0])[4:] == ([*SEARCH, "tool_use"] if search_first else ["tool_use", *SEARCH])
    assert len(model.requests) == 4
    assert_each_request_extends_the_last(model)


def test_parallel_searches_share_one_round(model, chat):
    model.script(parallel(search(REFUND), search(PARCEL), say("Wait.")), search(EMAIL), say("Ready."))
    assert kinds(chat(REFUND)) == ["thinking", *SEARCH * 2, "text", "thinking", *SEARCH, "thinking", "text"]
    chat("thanks")
    assert_each_request_extends_the_last(model)


def test_no_match_is_an_empty_result_and_tells_the_model_what_there_is(model, chat):
    model.script(search("xylophone zeppelin"), say("I cannot."))
    assert references(chat("Tune my xylophone")) == [[]]
    assert "No tool matches. The tools cover: " in model.requests[1].results[0].text
    chat("thanks")
    assert_each_request_extends_the_last(model)


def test_a_weak_match_is_marked_after_the_results(model, chat):
    class Unsure:
        def search(self, query, k=None, **options):
            return Hits(tuple(Retriever(mode="keyword").search(query, k, **options)), weak=True)

    chat.client = wrap(retriever=Unsure())
    model.script(search(REFUND), parallel(search(PARCEL), call(*REFUND_CALL)), say("Done."))
    chat(REFUND)
    chat("thanks")
    for request in model.requests[1:3]:
        assert "only the nearest" in request.messages[-1]["content"][-1]["text"]
    assert_each_request_extends_the_last(model)


def test_a_model_that_keeps_searching_is_told_to_answer(model, chat):
    model.script(lambda request: say("No.") if "tool_choice" in request.body else search(REFUND))
    assert chat(REFUND).content[-1].text == "No."
    assert len(model.requests) <= 10
    assert model.requests[-1].body["tool_choice"] == {"type": "none"}


def test_a_model_that_searches_even_then_is_stopped(model, chat):
    model.script(lambda request: search(REFUND))
    reply = chat(REFUND)
    assert reply.stop_reason == "end_turn"
    assert len(references(reply)) == len(model.requests) <= 10
    model.script(call(*REFUND_CALL), say("Done."))
    chat("Go on")
    assert_each_request_extends_the_last(model)


def test_a_search_that_runs_out_of_tokens_ends_the_message(model, chat):
    model.script(cut_off(search(REFUND)))
    assert chat(REFUND).stop_reason == "max_tokens"
    assert chat("Go on").stop_reason == "end_turn"


def test_a_later_round_is_retried_alone(model, chat):
    model.script(search(REFUND), fail(529, retry_after=0.01), call(*REFUND_CALL), say("Done."))
    chat(REFUND)
    assert model.requests[1].body == model.requests[2].body
    assert chat.replies[0].usage.output_tokens == 20


@pytest.mark.parametrize("before", [[], [search(REFUND)]], ids=["first", "later"])
def test_a_refusal_in_any_round_is_the_sdks_own_error(model, chat, before):
    model.script(*before, fail(400, "Too long."))
    with pytest.raises(anthropic.BadRequestError, match="Too long"):
        chat(REFUND)


@pytest.mark.parametrize(
    ("error_event", "error"), [(True, anthropic.APIStatusError), (False, anthropic.APIConnectionError)]
)
def test_a_stream_that_breaks_in_a_later_round_raises(model, error_event, error):
    model.script(search(REFUND), broken(say("Here it is."), error_event=error_event))
    with pytest.raises(error):
        list(wrap().messages.create(**asking(), stream=True))


def test_stream_events_form_one_message(model):
    model.script(parallel(say("Looking."), search(REFUND)), call(*REFUND_CALL))
    events = list(wrap().messages.create(**asking(), stream=True))
    frame = [event.type for event in events if not hasattr(event, "index")]
    assert frame == ["message_start", "message_delta", "message_stop"]
    for kind in ("content_block_start", "content_block_stop"):
        assert [event.index for event in events if event.type == kind] == [0, 1, 2, 3]


def test_text_streams_before_the_next_round_and_closing_stops_the_rounds(model):
    model.script(parallel(say("Looking."), search(REFUND)), say("Unread."))
    with wrap().messages.stream(**asking()) as stream:
        assert "Looking.".startswith(next(stream.text_stream))
    assert stream.response.is_closed
    assert len(model.requests) == 1


def test_regex_search_keeps_its_name_and_argument(model, chat):
    chat.fields["tools"][0] = {"type": "tool_search_tool_regex", "name": "tool_search_tool_regex"}
    model.script(search("(?i)track.*parcel"), call(*PARCEL_CALL), say("Done."))
    chat(PARCEL)
    asked = chat.replies[0].content[1]
    assert (asked.name, asked.input) == ("tool_search_tool_regex", {"pattern": "(?i)track.*parcel"})
    assert_each_request_extends_the_last(model)


def test_the_callers_choice_of_what_is_deferred_stands(model):
    tools = [{**tool, "defer_loading": tool["name"] != "create_refund"} for tool in definitions()]
    model.script(search(REFUND), say("Done."))
    reply = wrap().messages.create(**asking(tools=[HOSTED, *tools]))
    assert model.requests[0].visible == ["search_tools", "create_refund"]
    assert "create_refund" not in references(reply)[0]


def test_forcing_the_hosted_search_forces_one_search(model):
    model.script(search(REFUND), call(*REFUND_CALL))
    wrap().messages.create(**asking(tool_choice={"type": "tool", "name": HOSTED["name"]}))
    forced = [request.body.get("tool_choice") for request in model.requests]
    assert forced == [{"type": "tool", "name": "search_tools"}, None]


@pytest.mark.parametrize("hosted", [True, False])
def test_the_callers_cache_mark_stays_on_the_last_visible_tool(model, hosted):
    tools = hosted_tools()[::-1] if hosted else definitions()
    wrap().messages.create(**asking(tools=[*tools[:-1], {**tools[-1], "cache_control": MARK}]))
    visible = [tool for tool in model.requests[0].tools if not tool.get("defer_loading")]
    assert visible[-1]["cache_control"] == MARK


@pytest.mark.parametrize(("tools", "loading"), [(hosted_tools, None), (definitions, "dispatch")])
def test_history_replays_from_a_new_process_with_thinking(model, tools, loading):
    chat = Chat(wrap(loading=loading), tools(), thinking=THINKING)
    model.script(search("xylophone"), search(PARCEL), use(*PARCEL_CALL), say("Tomorrow."))
    chat(REFUND)
    saved = json.dumps({**chat.fields, "messages": chat.messages}, default=lambda block: block.to_dict())
    program = f"""
import json, sys, anthropic, toolrank, toolrank_anthropic
options = dict(retriever=toolrank.Retriever(mode="keyword"), loading={loading!r})
fields = json.load(sys.stdin)
fields["messages"].append(dict(role="user", content="thanks"))
toolrank_anthropic.with_tool_search(anthropic.Anthropic(), **options).messages.create(**fields)
"""
    subprocess.run([sys.executable, "-c", program], input=saved, text=True, check=True)
    assert len(model.requests) == 5
    assert model.requests[-1].body["thinking"] == THINKING
    assert_each_request_extends_the_last(model)


def test_hosted_history_needs_no_ledger(model, chat, monkeypatch, tmp_path):
    model.script(search("xylophone"), search(REFUND), call(*REFUND_CALL), say("Done."))
    chat(REFUND)
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path / "another host"))
    chat("thanks")
    assert_each_request_extends_the_last(model)


def test_a_cold_process_ranks_a_few_tools_by_meaning(model):
    wanted = {"create_refund", "send_email", "track_parcel", "create_event", "delete_file", "create_ticket"}
    tools = [HOSTED, *(tool for tool in hosted_tools() if tool["name"] in wanted)]
    model.script(search("reimburse the buyer"), say("Found."))
    program = """
import json, sys, anthropic, toolrank_anthropic
from toolrank._ranking import builder
builder.GRACE_SECONDS = 120  # No test is timed.
reply = toolrank_anthropic.with_tool_search(anthropic.Anthropic()).messages.create(**json.load(sys.stdin))
print(reply.content[1].content.tool_references[0].tool_name)
"""
    done = subprocess.run(
        [sys.executable, "-c", program], input=json.dumps(asking(tools=tools)), text=True, capture_output=True
    )
    assert (done.stdout, done.stderr) == ("create_refund\n", "")


@pytest.mark.parametrize("keep", [1, 0], ids=["tool removed", "no tools"])
def test_history_outlives_the_tools_that_it_found(model, keep):
    chat = Chat(wrap(), hosted_tools())
    model.script(search(REFUND), call(*REFUND_CALL), say("Done."))
    chat(REFUND)
    chat.fields["tools"] = [tool for tool in hosted_tools() if keep and tool["name"] != "create_refund"]
    assert chat("Sum it up").stop_reason == "end_turn"


def test_a_conversation_that_began_on_hosted_search_goes_on(model):
    chat = Chat(anthropic.Anthropic(), hosted_tools(), thinking=THINKING)
    model.script(search("create refund"), say("Shall I?"))
    chat(REFUND)
    chat.client = wrap()
    model.script(call(*REFUND_CALL), use(*PARCEL_CALL), say("Done."))
    assert chat("Yes, and track my parcel").content[-1].text == "Done."


@pytest.mark.parametrize("beta", [False, True])
def test_count_tokens_counts_what_would_be_sent(model, beta):
    seen = []
    chat = Chat(wrap(on_select=seen.append), hosted_tools())
    model.script(search(REFUND), say("Shall I?"))
    chat(REFUND)
    reported = len(seen)
    messages = (chat.client.beta if beta else chat.client).messages
    history = [*chat.messages, {"role": "user", "content": "yes"}]
    count = messages.count_tokens(model=OPUS, tools=hosted_tools(), messages=history)
    assert len(seen) == reported
    assert count.input_tokens == chat("yes").usage.input_tokens


def test_a_found_tool_is_reported_as_added_once(model):
    seen = []
    model.script(use(*PARCEL_CALL), say("Done."))
    Chat(wrap(on_select=seen.append), definitions())(REFUND)
    assert [one.kind for one in seen if "track_parcel" in [tool.name for tool in one.added]] == ["search"]
    assert "track_parcel" in [tool.name for tool in seen[-1].tools]


def test_beta_calls_keep_the_callers_betas_and_raw_responses_work(model):
    model.script(search(PARCEL), say("Found."))
    raw = wrap().beta.messages.with_raw_response.create(**asking(tools=definitions()), betas=["mine"])
    assert kinds(raw.parse()) == ["text"]
    assert raw.parse().id == model.requests[-1].reply["id"]
    assert {request.headers["anthropic-beta"] for request in model.requests} == {
        "mine,mid-conversation-tool-changes-2026-07-01"
    }


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("cloud", ["bedrock", "vertex"])
def test_cloud_clients(model, cloud, stream):
    if cloud == "bedrock":
        keys = {"aws_access_key": "a", "aws_secret_key": "b", "aws_region": "us-east-1"}
        client, name = anthropic.AnthropicBedrock(base_url=model.url, **keys), f"us.anthropic.{OPUS}-v1:0"
    else:
        keys = {"region": "us", "project_id": "p", "access_token": "t"}
        client, name = anthropic.AnthropicVertex(base_url=model.url + "/v1", **keys), f"{OPUS}@20260901"
    chat = Chat(wrap(client), definitions(), stream=stream, model=name, thinking=THINKING)
    model.script(call(*REFUND_CALL), use(*PARCEL_CALL), say("Done."))
    chat(REFUND)
    assert kinds(chat.replies[1]) == ["thinking", "thinking", "tool_use"]
    assert_each_request_extends_the_last(model)


@pytest.mark.anyio
async def test_async_clients(model):
    model.script(search(REFUND), call(*REFUND_CALL), search(REFUND), fail(429, retry_after=0.01), say("Hi."))
    async with wrap(anthropic.AsyncAnthropic()) as client:
        assert kinds(await client.messages.create(**asking())) == [*SEARCH, "tool_use"]
        async with client.messages.stream(**asking()) as stream:
            assert kinds(await stream.get_final_message()) == [*SEARCH, "text"]


def test_the_given_client_is_left_alone_and_its_middleware_sees_one_call(model):
    seen = []

    def log(request, call_next):
        seen.append(request.json["tools"][0])
        return call_next(request)

    client = anthropic.Anthropic(middleware=[log])
    model.script(search(REFUND), say("Found."))
    wrap(wrap(client)).with_options(timeout=30).messages.create(**asking())
    assert (seen, client.middleware) == ([HOSTED], (log,))


def test_a_client_on_a_mock_transport(model):
    reply = anthropic.Anthropic().messages.create(**asking()).to_dict()
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, json=reply))
    client = wrap(anthropic.Anthropic(http_client=httpx2.Client(transport=transport)))
    assert client.messages.create(**asking()).to_dict() == reply


def test_a_request_that_makes_no_sense_is_the_apis_to_refuse(model, caplog):
    with pytest.raises(anthropic.BadRequestError):
        wrap().messages.create(**asking(messages=[{"content": "Hello"}]))
    assert "could not be read" in caplog.text
    assert "Traceback" in caplog.text


@pytest.mark.parametrize("wrong", [anthropic.Anthropic, "client", None])
def test_only_a_client_can_be_wrapped(wrong):
    with pytest.raises(UsageError, match="takes a client"):
        toolrank_anthropic.with_tool_search(wrong)


def test_the_callers_own_search_tools_is_replayed_under_its_alias(model):
    def own_search(request):
        return call(next(name for name in request.visible if name.startswith("search_tools_")))

    own = {"name": "search_tools", "description": "Look for a wrench", "input_schema": {"type": "object"}}
    model.script(search(REFUND), own_search, say("Found."))
    chat = Chat(wrap(), [*definitions(), own], thinking=THINKING)
    chat("Look for a wrench")
    assert chat.replies[0].content[-1].name == "search_tools"
    assert_each_request_extends_the_last(model)


def test_a_search_passed_back_as_a_dump_is_replayed_as_the_api_saw_it(model):
    model.script(search(PARCEL), say("Found it."))
    client, request = wrap(), asking()
    blocks = [block.model_dump() for block in client.messages.create(**request).content]
    turns = [{"role": "assistant", "content": blocks}, {"role": "user", "content": "thanks"}]
    client.messages.create(**request | {"messages": [*request["messages"], *turns]})
    _, answered, replayed = (request.body["messages"] for request in model.requests)
    assert replayed[: len(answered)] == answered
