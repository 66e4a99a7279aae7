"""Checkpoints and saved histories that a released version wrote carry on."""

import pytest

from released.recordings import on, prefix_digest, recording, tools
from scripted_model import say, use
from support.conversations import EMAIL_CALL, PARCEL_CALL, REFUND_CALL, offered
from support.langchain_agents import THREAD
from support.routes import ROUTES
from toolrank import Retriever, Tool

_CLAUDE = ROUTES["langgraph on claude"]
CASES = {
    "claude opus 5.5": (_CLAUDE, None),
    "claude sonnet 5.5": (on("langgraph on claude", "claude-sonnet-5-5"), None),
    "claude sonnet 4.6": (on("langgraph on claude", "claude-sonnet-4-6"), None),
    "claude bind": (_CLAUDE, "bind"),
    "claude dispatch": (_CLAUDE, "dispatch"),
    "responses": (ROUTES["langgraph on responses"], None),
    "chat": (ROUTES["langgraph on chat"], None),
}
# Later versions correct the first one's schema, and always list the second.
_TREATED_ANEW = [Tool("ring_bell", "Ring the bell", {"type": "object"}), Tool("write_todos", "Xylophone")]


def start(case, run=lambda name, arguments: "ok"):
    route, loading = CASES[case]
    more, pinned = (_TREATED_ANEW, ["ring_bell"]) if route.api == "claude" else ([], [])
    options = {"retriever": Retriever(mode="keyword"), "loading": loading, "pinned": pinned}
    return route.start([*tools(), *more], run, **options)


@pytest.mark.parametrize("kept", ["checkpoint", "messages"])
@pytest.mark.parametrize("case", CASES)
def test_no_tool_is_lost_and_what_claude_thought_about_is_unchanged(model, case, kept):
    record, ran = recording("langgraph", case), []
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
    record = recording("langgraph", "claude opus 5.5")
    model.recall(record["model"])
    program = start("claude opus 5.5")
    conversation = program.open(record["held"])
    conversation.send("go on")
    program.offer([tool for tool in program.tools if tool.name != "create_refund"])
    conversation.send("go on")
    assert not model.requests[-1].refusal
