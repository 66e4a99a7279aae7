"""Code that asked for no tool search, and what else can stand in its history."""

import json
from itertools import pairwise

import anthropic
import pytest

from scripted_model import call, compact, fail, parallel, say, search, use, web_search
from support.claude_apps import OPUS, THINKING, Chat, definitions, kinds, wrap
from support.conversations import EMAIL_CALL, PARCEL, PARCEL_CALL, REFUND, REFUND_CALL, offered
from toolrank import Hits, Retriever

MODELS = [OPUS, "claude-sonnet-5"]


@pytest.fixture(autouse=True)
def _own_ledger(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_searches_are_unseen_and_thinking_stays_valid(model, name, stream):
    chat = Chat(wrap(), definitions(), stream=stream, model=name, thinking=THINKING)
    model.script(
        parallel(say("Looking."), search("xylophone")), use(*PARCEL_CALL), use(*EMAIL_CALL), say("Done.")
    )
    chat(REFUND)
    chat("thanks")
    assert kinds(chat.replies[0]) == ["thinking", "text", "thinking", "thinking", "tool_use"]
    assert "toolrank" not in json.dumps(model.requests[-1].body)
    for before, after in pairwise(model.requests):
        seen = [*before.messages, {"role": "assistant", "content": before.reply["content"]}]
        assert (after.messages[: len(seen)], after.body["thinking"]) == (seen, THINKING)


@pytest.mark.parametrize("name", MODELS)
def test_a_client_that_reshapes_its_history_still_continues(model, name):
    chat = Chat(wrap(), definitions(), model=name, thinking=THINKING)
    model.script(parallel(say("Looking."), search(PARCEL)), say("Found."), use(*PARCEL_CALL), say("Done."))
    chat(REFUND)
    chat.messages[-1]["content"] = [
        block for block in chat.messages[-1]["content"] if block.type == "thinking"
    ]
    assert chat("go on").content[-1].text == "Done."
    assert len(model.requests) == 4


@pytest.mark.parametrize("loading", [None, "dispatch"])
@pytest.mark.parametrize("name", MODELS)
def test_what_a_compaction_forgot_is_loaded_again(model, name, loading):
    chat = Chat(wrap(loading=loading), definitions(), model=name, thinking=THINKING)
    model.script(use(*PARCEL_CALL), compact("They want a refund."), say("Shall I?"), say("Done."))
    chat(REFUND)
    before = offered(model.requests[-2])
    chat("yes")
    chat("thanks")
    assert all(set(before) <= set(offered(request)) for request in model.requests[-2:])
    assert model.requests[-1].body["thinking"] == THINKING


def test_a_tool_that_the_caller_withdrew_is_not_offered_again(model):
    removal = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "create_refund"}}
    messages = [{"role": "user", "content": REFUND}, {"role": "system", "content": [removal]}]
    model.script(search("create_refund"), say("I cannot."))
    wrap().beta.messages.create(
        model=OPUS,
        max_tokens=99,
        tools=definitions(),
        messages=messages,
        betas=["mid-conversation-tool-changes-2026-07-01"],
    )
    assert all("create_refund" not in request.visible for request in model.requests)
    assert len(model.requests[0].visible) > 2


@pytest.mark.parametrize(("loading", "stream"), [(None, False), (None, True), ("dispatch", False)])
def test_nothing_but_results_follows_a_pending_server_tool(model, loading, stream):
    class Unsure:
        def search(self, query, k=None, **options):
            return Hits(tuple(Retriever(mode="keyword").search(query, k, **options)), weak=True)

    tools = [{"type": "web_search_20250305", "name": "web_search"}, *definitions()]
    client = wrap(retriever=Unsure(), loading=loading)
    chat = Chat(
        client, tools, lambda name, arguments: "Now use send_email.", stream=stream, thinking=THINKING
    )
    beside = parallel(web_search("news"), use(*REFUND_CALL))
    model.script(parallel(web_search("news"), search(PARCEL)), beside, use(*PARCEL_CALL), say("Done."))
    assert chat(REFUND).content[-1].text == "Done."
    assert "send_email" in offered(model.requests[-1])


@pytest.mark.parametrize("loading", [None, "bind"])
@pytest.mark.parametrize("fields", [{}, {"thinking": THINKING}], ids=["unasked", "asked"])
def test_a_name_that_hides_claude_never_breaks_its_thinking(model, loading, fields):
    model.options.aliases, model.options.thinks_unasked = {"my-deployment": OPUS}, True
    chat = Chat(wrap(loading=loading), definitions(), model="my-deployment", **fields)
    model.script(use(*PARCEL_CALL), say("Tomorrow."), use(*EMAIL_CALL), say("Sent."))
    chat(REFUND)
    assert chat("thanks").content[-1].text == "Sent."


def test_thinking_between_tools_is_stripped_when_its_history_is_lost(model, monkeypatch, tmp_path):
    chat = Chat(wrap(), definitions(), model="claude-sonnet-5-5", thinking={"type": "between_tools"})
    model.script(call(*REFUND_CALL), say("Done."), use(*PARCEL_CALL), say("Tomorrow."))
    chat(REFUND)
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path / "another host"))
    assert chat(PARCEL).content[-1].text == "Tomorrow."
    assert model.requests[-1].body["thinking"] == {"type": "between_tools"}


def test_a_system_message_with_no_content_is_read(model):
    messages = [{"role": "user", "content": REFUND}, {"role": "system", "output_config": {"effort": "low"}}]
    wrap().messages.create(model=OPUS, max_tokens=99, tools=definitions(), messages=messages)
    assert "create_refund" in model.requests[0].visible
    assert len(model.requests[0].visible) < 20


@pytest.mark.parametrize("status", [429, 500, 529])
def test_a_lasting_failure_in_a_later_round_does_not_start_the_call_again(model, status):
    model.script(search(PARCEL), lambda request: fail(status))
    with pytest.raises(anthropic.APIStatusError):
        Chat(wrap(anthropic.Anthropic(max_retries=2)), definitions())(REFUND)
    assert len(model.requests) == 4
