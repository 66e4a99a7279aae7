"""Conversations that began through the vendors' SDKs on version 0.1 carry on."""

import pytest

from released.recordings import HOSTED, on, prefix_digest, recording, restore_ledger, start, tools
from scripted_model import say, use
from support.conversations import EMAIL_CALL, PARCEL_CALL, REFUND_CALL, offered
from support.routes import ROUTES

# A route, and the `loading` option.
CASES = {
    "claude with additions": (ROUTES["claude"], None),
    "claude without additions": (ROUTES["claude without additions"], None),
    "claude sonnet 5.5": (on("claude", "claude-sonnet-5-5"), None),
    "claude hosted": (ROUTES["claude"], HOSTED),
    "claude sonnet 5.5 hosted": (on("claude", "claude-sonnet-5-5", stream=True), HOSTED),
    "claude dispatch": (ROUTES["claude"], "dispatch"),
    "claude without deferral": (ROUTES["claude without deferral"], None),
    "responses": (ROUTES["responses"], None),
    "responses hosted": (ROUTES["responses"], HOSTED),
    "responses without deferral": (ROUTES["responses without deferral"], None),
    "responses stored": (ROUTES["responses stored"], None),
    "responses stored without deferral": (on("responses stored", "gpt-5.1"), None),
    "chat": (ROUTES["chat"], None),
    "chat dispatch": (ROUTES["chat"], "dispatch"),
    "run_agent on claude": (ROUTES["run_agent on claude"], None),
    "run_agent on claude sonnet 5.5": (on("run_agent on claude", "claude-sonnet-5-5"), None),
    "run_agent on responses": (ROUTES["run_agent on responses"], None),
    "run_agent on chat": (ROUTES["run_agent on chat"], None),
}
THINKING = [case for case, (route, _) in CASES.items() if "thinking" in route.settings]


@pytest.fixture
def carry_on(model, tmp_path, monkeypatch):
    """Use old tools, search for a new one and use it again. Returns the requests that this took."""
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))

    def carry_on(case, *, with_ledger=True, shadow=False):
        record, ran = recording("sdks", case), []
        model.recall(record["model"])
        if with_ledger:
            restore_ledger(record)
        conversation = start(*CASES[case], lambda *call: ran.append(call) or "ok").open(record["held"])
        conversation.program.options["shadow"] = shadow
        conversation.program.connect()
        new = next(tool.name for tool in reversed(tools()) if tool.name not in record["offered"])
        calls = [PARCEL_CALL, REFUND_CALL, (new, {}), EMAIL_CALL, (new, {})]
        for name, arguments in calls:
            model.script(use(name, arguments, query=name), say("Done."))
            conversation.send("go on")
        assert [request.refusal for request in model.requests if request.refusal] == []
        assert ran == calls
        return model.requests

    return carry_on


@pytest.mark.parametrize("case", CASES)
def test_no_tool_is_lost(carry_on, case):
    before = set(recording("sdks", case)["offered"])
    for request in carry_on(case):
        assert before - set(offered(request)) == set()


@pytest.mark.parametrize("case", THINKING)
def test_what_claude_has_thought_about_is_unchanged(carry_on, case):
    record, requests = recording("sdks", case), carry_on(case)
    assert {prefix_digest(request, record["messages"]) for request in requests} == {record["prefix"]}
    assert "block_binding" not in requests[0].body["thinking"]


@pytest.mark.parametrize("case", ["claude with additions", "claude dispatch", "run_agent on claude"])
def test_a_live_conversation_goes_on_in_shadow_mode(carry_on, case):
    assert "block_binding" in carry_on(case, shadow=True)[0].body["thinking"]


@pytest.mark.parametrize("case", CASES)
def test_a_conversation_whose_ledger_entries_have_expired_goes_on(carry_on, case):
    assert carry_on(case, with_ledger=False)
