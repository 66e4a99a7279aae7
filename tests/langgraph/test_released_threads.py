"""Checkpoints and saved histories that a released version wrote carry on."""

import json

import pytest

from scripted_model import say, use
from support.conversation_suite import EMAIL_CALL, PARCEL_CALL, REFUND_CALL, offered
from support.langchain_agents import THREAD
from support.langchain_released import CASES, RECORDING, start
from support.released import prefix_digest, tools

RECORDS = {record["case"]: record for record in map(json.loads, RECORDING.read_text().splitlines())}


@pytest.mark.parametrize("kept", ["checkpoint", "messages"])
@pytest.mark.parametrize("case", CASES)
def test_no_tool_is_lost_and_what_claude_thought_about_is_unchanged(model, case, kept):
    record, ran = RECORDS[case], []
    model.recall(record["model"])
    program = start(case, lambda *call: ran.append(call) or "ok")
    conversation = program.open(record["held"])
    if kept == "messages":
        messages = program.graph.get_state(conversation.held).values["messages"]
        program.graph.update_state(THREAD, {"messages": messages}, as_node="model")
        conversation.held = THREAD

    searched, named = [tool.name for tool in tools() if tool.name not in record["offered"]][-2:]
    calls = [PARCEL_CALL, REFUND_CALL, (searched, {}), EMAIL_CALL, (named, {})]
    for name, arguments in calls:
        model.script(use(name, arguments, query=name), say("Done."))
        conversation.send(f"use {named}" if name == named else "go on")

    assert ran == calls
    for request in model.requests:
        assert not request.refusal
        assert set(record["offered"]) <= set(offered(request))
        assert "claude" not in case or prefix_digest(request, record["messages"]) == record["prefix"]


def test_the_list_can_be_edited_later(model):
    record = RECORDS["claude opus 5.5"]
    model.recall(record["model"])
    program = start("claude opus 5.5")
    conversation = program.open(record["held"])
    conversation.send("go on")
    program.offer([tool for tool in program.tools if tool.name != "create_refund"])
    conversation.send("go on")
    assert not model.requests[-1].refusal
