"""Conversations that began on a released version carry on. `released/record.py` made the recordings."""

import copy
import json
from pathlib import Path

import pytest

from scripted_model import say, use
from support.conversation_suite import EMAIL_CALL, PARCEL_CALL, REFUND_CALL, offered
from support.released import CASES, prefix_digest, start, tools
from toolrank._store.local import local_cache

LINES = (Path(__file__).parent / "released" / "769b93c.jsonl").read_text().splitlines()
RECORDS = {record["case"]: record for record in map(json.loads, LINES)}
THINKING = [case for case, (route, _) in CASES.items() if "thinking" in route.settings]


@pytest.fixture
def carry_on(model, tmp_path, monkeypatch):
    """Use old tools, search for a new one and use it again. Returns the requests that this took."""
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))

    def carry_on(case, *, with_ledger=True):
        record, ran = RECORDS[case], []
        model.recall(record["model"])
        for key, value in record["ledger"].items() if with_ledger else ():
            local_cache().record(bytes.fromhex(key), value.encode(), 3600)
        conversation = start(case, lambda *call: ran.append(call) or "ok").open(copy.deepcopy(record["held"]))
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
    for request in carry_on(case):
        assert set(RECORDS[case]["offered"]) - set(offered(request)) == set()


@pytest.mark.parametrize("case", THINKING)
def test_what_claude_has_thought_about_is_unchanged(carry_on, case):
    record, requests = RECORDS[case], carry_on(case)
    assert {prefix_digest(request, record["messages"]) for request in requests} == {record["prefix"]}
    assert "block_binding" not in requests[0].body["thinking"]


@pytest.mark.parametrize("case", CASES)
def test_a_conversation_whose_ledger_entries_have_expired_goes_on(carry_on, case):
    assert carry_on(case, with_ledger=False)
