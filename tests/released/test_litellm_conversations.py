"""Conversations that began through the released callback carry on."""

import pytest

from released.recordings import on, recording, restore_ledger, start, tools
from scripted_model import say, use
from support.conversations import EMAIL_CALL, PARCEL_CALL, REFUND_CALL, offered
from support.litellm_sdk import nothing_is_refused  # noqa: F401
from support.routes import ROUTES, THINKING

CASES = {
    "chat": (ROUTES["litellm on chat"], None),
    "chat with hosted search": (on("litellm on chat", "anthropic/claude-opus-5-5", settings=THINKING), None),
    "chat with hosted search, no thinking": (on("litellm on chat", "anthropic/claude-haiku-4-5"), "native"),
    "messages": (ROUTES["litellm on claude"], None),
    "messages with hosted search": (on("litellm on claude", "claude-sonnet-5-5"), None),
    "stored responses": (on("litellm on responses", "gpt-5.4", stored=True), None),
}


@pytest.mark.parametrize("with_ledger", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_old_tools_stay_and_new_ones_can_be_found(model, monkeypatch, tmp_path, case, with_ledger):
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))
    record, ran = recording("litellm", case), []
    model.recall(record["model"])
    if with_ledger:
        restore_ledger(record)
    conversation = start(*CASES[case], lambda *call: ran.append(call) or "ok").open(record["held"])
    new = next(tool.name for tool in reversed(tools()) if tool.name not in record["offered"])
    calls = [PARCEL_CALL, REFUND_CALL, (new, {}), EMAIL_CALL]
    for name, arguments in calls:
        model.script(use(name, arguments, query=name), say("Done."))
        conversation.send("go on")
    assert ran == calls
    if with_ledger:
        # That version listed the first tool only because a list cannot be wholly deferred.
        chosen = set(record["offered"]) - {tools()[0].name}
        assert all(chosen <= set(offered(request)) for request in model.requests)
