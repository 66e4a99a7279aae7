"""Telling conversations apart by their history alone."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.conversations import EMAIL, PARCEL, REFUND, DownRetriever, catalogue
from support.openai_apps import chat_functions
from toolrank import Retriever
from toolrank._dialects.exchanges import open_exchange
from toolrank._steps import drive
from toolrank._store import open_store
from toolrank._store.backend import ReadOnlyError
from toolrank.extend import Planner

TOOLS = chat_functions()
RETRIEVER = Retriever(mode="keyword")


@pytest.fixture(autouse=True)
def _own_ledger(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))


def history(*texts, system=""):
    messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
    return [{"role": "system", "content": system}, *messages]


def ask(messages, tools=TOOLS, *replies, **options):
    """The plan of a request. The model gives `replies`, and then says "Done."."""
    planner = Planner(**{"retriever": RETRIEVER, **options})
    exchange = open_exchange("chat", planner, {"model": "gpt-4.1", "messages": messages, "tools": tools})
    said = iter([*replies, {"content": "Done."}])
    drive(
        exchange.reply(),
        lambda effect: None if hasattr(effect, "body") else {"choices": [{"message": next(said)}]},
    )
    return exchange.request.plan


def names(plan):
    return plan.shown["names"]


def searching(query):
    return {"tool_calls": [{"id": "c", "function": {"name": "search_tools", "arguments": query}}]}


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from([REFUND, EMAIL, PARCEL, "ok", ""]), st.booleans()), max_size=9))
def test_a_history_replayed_in_another_shape_keeps_its_tools(turns):
    texts, before = [], []
    for number, (text, as_parts) in enumerate(turns):
        messages = history(*texts, text, system=f"It is {number} o'clock.")
        for message in messages if as_parts else ():
            part = {"type": "text", "text": message["content"], "cache_control": {"type": "ephemeral"}}
            message.update(content=[part], name=None)
        sent = names(ask(messages))
        assert sent[: len(before)] == before
        texts, before = [*texts, text, "Done."], sent


def test_agents_with_one_opening_and_different_prompts_keep_their_own_tools():
    first = {prompt: names(ask(history("go", system=prompt))) for prompt in (REFUND, PARCEL)}
    assert "create_refund" in first[REFUND]
    assert "create_refund" not in first[PARCEL]
    for prompt, shown in first.items():
        assert names(ask(history("go", "Done.", "ok", system=prompt)))[: len(shown)] == shown


def test_a_program_that_edits_its_list_is_not_taken_for_another():
    ours, theirs = TOOLS[:150], TOOLS[90:]
    first = ask(history(REFUND), ours)
    ask(history(REFUND), theirs)
    later = ask(history(REFUND, "Done.", "ok"), [*ours, TOOLS[-1]])
    assert names(later)[: len(names(first))] == names(first)
    assert later.own_tools == first.own_tools


def test_a_list_that_changes_keeps_what_was_shown():
    first = names(ask(history(REFUND)))
    fewer = [tool for tool in reversed(TOOLS) if tool["function"]["name"] != first[1]]
    listed = [entry.name for entry in ask(history(REFUND, "Done.", PARCEL), fewer).listed]
    assert listed == [first[0], *first[2:]]


def test_an_agent_that_takes_over_has_its_own_opening_and_directory():
    ask(history(REFUND), TOOLS[:100])
    plan = ask(history(REFUND, "Done.", "go on"), TOOLS[100:])
    assert plan.shown["directory"] == ask(history("hi"), TOOLS[100:]).shown["directory"]


def test_a_new_conversation_is_never_given_an_older_ones_selection(caplog):
    text = "List the customer's payments and send the message by email"
    degraded, fresh = names(ask(history(text), retriever=DownRetriever())), ask(history(text))
    assert fresh.selection.query == text
    assert len(names(fresh)) < len(degraded)
    assert ask(history(text, "Done.", "ok")).shown["preloaded"] == names(fresh)


def test_what_one_conversation_found_is_not_given_to_another_with_its_opening():
    ask(history(REFUND), TOOLS, searching(PARCEL), {"content": "It is in Leeds."})
    ask(history(REFUND))
    assert "track_parcel" not in names(ask(history(REFUND, "Done.", "ok")))
    assert "track_parcel" in names(ask(history(REFUND, "It is in Leeds.", "ok")))


@pytest.mark.parametrize("other", [{"caller": "bob"}, {"allow": lambda tool: tool.name != "track_parcel"}])
def test_callers_and_access_filters_are_kept_apart(other):
    ask(history(REFUND), **other)
    ask(history(REFUND), TOOLS, searching(PARCEL))
    assert "track_parcel" not in names(ask(history(REFUND, "Done.", "ok"), **other))


def test_it_holds_no_message_text(tmp_path):
    ask(history(f"{REFUND} swordfish", system="herring"), TOOLS, searching("parcel mackerel"))
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("cache*"))
    assert b"track_parcel" in stored
    assert not any(word in stored for word in (b"swordfish", b"herring", b"mackerel"))


def test_with_a_read_only_store_the_hosts_cache_stands_in(tmp_path, monkeypatch):
    def refuse(*_):
        raise ReadOnlyError("here")

    retriever = Retriever(mode="keyword", store=open_store(tmp_path / "store", create=True))
    monkeypatch.setattr(type(retriever.store), "overwrite", refuse)
    ask(history(REFUND), TOOLS, searching(PARCEL), retriever=retriever)
    assert "track_parcel" in names(ask(history(REFUND, "Done.", "ok"), retriever=retriever))


def test_a_bound_list_stays_under_the_cap_and_an_evicted_tool_can_come_back():
    texts = []
    for tool in [*catalogue()[::4], catalogue()[0]]:
        texts += [tool.description]
        plan = ask(history(*texts), loading="bind")
        texts += ["Done."]
        assert tool.name in [entry.name for entry in plan.listed]
    assert len(plan.listed) + len(plan.own_tools) == 128
    assert len(json.dumps(plan.shown)) < 40_000
