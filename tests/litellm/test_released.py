"""Conversations that began through the released callback carry on."""

import json

import pytest

from scripted_model import say, use
from support import released
from support.conversation_suite import EMAIL_CALL, PARCEL_CALL, REFUND_CALL, offered
from support.litellm_released import CASES, RECORDINGS
from support.litellm_sdk import nothing_is_refused  # noqa: F401
from toolrank._store.local import local_cache

RECORDS = {record["case"]: record for record in map(json.loads, RECORDINGS.read_text().splitlines())}


@pytest.mark.parametrize("with_ledger", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_old_tools_stay_and_new_ones_can_be_found(model, monkeypatch, tmp_path, case, with_ledger):
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))
    monkeypatch.setitem(released.CASES, case, CASES[case])
    record, ran = json.loads(json.dumps(RECORDS[case])), []
    model.recall(record["model"])
    for key, value in record["ledger"].items() if with_ledger else ():
        local_cache().record(bytes.fromhex(key), value.encode(), 3600)
    conversation = released.start(case, lambda *call: ran.append(call) or "ok").open(record["held"])
    new = next(tool.name for tool in reversed(released.tools()) if tool.name not in record["offered"])
    calls = [PARCEL_CALL, REFUND_CALL, (new, {}), EMAIL_CALL]
    for name, arguments in calls:
        model.script(use(name, arguments, query=name), say("Done."))
        conversation.send("go on")
    assert ran == calls
    if with_ledger:
        # That version listed the first tool only because a list cannot be wholly deferred.
        chosen = set(record["offered"]) - {released.tools()[0].name}
        assert all(chosen <= set(offered(request)) for request in model.requests)
