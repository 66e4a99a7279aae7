"""A conversation carries on when its application goes live, and when it goes back to shadow mode."""

import copy
import json
import re
from dataclasses import replace

import pytest

from scripted_model import call, fail, parallel, say, search, use
from support.claude_apps import THINKING, ThreadChat, definitions, wrap
from support.conversations import PARCEL, PARCEL_CALL, REFUND, REFUND_CALL, searches
from support.routes import ROUTES
from support.routes.event_loop import wait_for
from support.switching import BOUND, LIVE, NONE, SHADOW, TOOLS, start
from toolrank import Retriever

EVERY_ROUTE = ROUTES | BOUND
WITH_SEARCH = (use(*REFUND_CALL, query=REFUND), use(*PARCEL_CALL, query=PARCEL), say("Done."))
NO_SEARCH = (use(*REFUND_CALL, query=REFUND), say("Done."))
NO_CALL = (say("Done."),)
# Each switch, a turn that follows no switch on either side, and each switch again.
TOUR = (NONE, SHADOW, LIVE, LIVE, SHADOW, SHADOW, LIVE)


@pytest.fixture(autouse=True)
def nothing_is_refused(model, tmp_path, monkeypatch):
    """LiteLLM answers a refusal by dropping all thinking and trying again, which would hide it."""
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))
    yield
    assert {request.refusal for request in model.requests} <= {None, "Scripted failure."}


def ok(name, arguments):
    return "ok"


def talk(model, route, sides, steps=NO_SEARCH, saved=None, **options):
    """A turn on each side. Returns what is saved, and each turn's requests."""
    turns = []
    for side in sides:
        ran, first = [], len(model.requests)
        program = start(route, side, lambda *made, ran=ran: ran.append(made) or "ok", **options)
        conversation = program.open(copy.deepcopy(saved))
        model.script(*steps)
        conversation.send(REFUND)
        assert ran == [REFUND_CALL, PARCEL_CALL][: len(steps) - 1]
        saved = conversation.save()
        turns.append(model.requests[first:])
    return saved, turns


def is_whole(request):
    return {tool.name for tool in TOOLS} <= set(request.visible)


def signatures(value):
    return re.findall(r'"signature": "([^"]+)"', json.dumps(value))


def assert_only_earlier_thinking_is_dropped(sides, turns):
    since_switch = []
    for before, side, requests in zip((NONE, *sides), sides, turns, strict=False):
        if (before == LIVE) != (side == LIVE):
            since_switch = []
        # Thinking that follows a hidden search is bound to turns which the application never had.
        assert not any(map(searches, requests))
        for request in requests:
            sent = signatures(request.messages)
            is_asked_to_drop = "block_binding" in request.body["thinking"]
            assert sent[len(sent) - len(since_switch) if is_asked_to_drop else 0 :] == since_switch
            since_switch += signatures(request.reply)
        assert since_switch


@pytest.mark.parametrize("route", EVERY_ROUTE)
def test_a_conversation_outlasts_each_switch(route, model):
    # A harness profile cannot be taken back.
    saved, _ = talk(model, EVERY_ROUTE[route], [SHADOW if "deepagents" in route else NONE], NO_CALL)
    saved, [live] = talk(model, EVERY_ROUTE[route], [LIVE], WITH_SEARCH, saved)
    _, turns = talk(model, EVERY_ROUTE[route], [SHADOW, LIVE], NO_SEARCH, saved)
    assert [is_whole(turn[-1]) for turn in (live, *turns)] == [False, True, False]
    assert any(map(searches, live))


@pytest.mark.parametrize("route", BOUND)
def test_a_switch_costs_the_thinking_from_before_it_and_no_more(route, model):
    assert_only_earlier_thinking_is_dropped(TOUR, talk(model, BOUND[route], TOUR)[1])


@pytest.mark.parametrize("loading", ["bind", "dispatch"])
@pytest.mark.parametrize("route", BOUND)
def test_a_switch_under_each_way_of_loading(route, loading, model):
    talk(model, BOUND[route], (LIVE, SHADOW, LIVE), WITH_SEARCH, loading=loading)


@pytest.mark.parametrize("route", BOUND)
def test_conversations_that_read_alike_each_keep_their_own_side(route, model):
    saved = [talk(model, BOUND[route], [side], NO_CALL)[0] for side in (LIVE, SHADOW, NONE)]
    for one, side in zip(saved, (SHADOW, LIVE, LIVE), strict=True):
        talk(model, BOUND[route], [side], NO_CALL, one)


@pytest.mark.parametrize("began", [NONE, SHADOW])
@pytest.mark.parametrize("route", BOUND)
def test_shadow_mode_sends_the_callers_own_request_if_it_was_never_live(
    route, began, model, monkeypatch, tmp_path
):
    saved, _ = talk(model, BOUND[route], [began])
    # The ledger is lost, and then comes to know of a live conversation with the same opening.
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path / "another"))
    talk(model, BOUND[route], [LIVE], NO_CALL)
    for _ in range(2):
        _, [[own]] = talk(model, BOUND[route], [NONE], NO_CALL, saved)
        saved, [[shadowed]] = talk(model, BOUND[route], [SHADOW], NO_CALL, saved, pinned=["track_parcel"])
        # An agent's requests are of its own making, all but the history.
        fields = (
            ("messages", "thinking") if route.startswith("run_agent") else own.body.keys() | shadowed.body
        )
        assert json.dumps([*map(shadowed.body.get, fields)]) == json.dumps([*map(own.body.get, fields)])
        assert shadowed.headers.get("anthropic-beta") == own.headers.get("anthropic-beta")
        assert signatures(shadowed.messages)


@pytest.mark.parametrize("route", [name for name in BOUND if name == "claude" or name.startswith("litellm")])
def test_a_switch_at_each_step_of_a_tool_loop(route, model):
    def switch(name, arguments):
        program.options["shadow"] = not program.options["shadow"]
        program.connect()
        return "ok"

    program = start(BOUND[route], LIVE, switch)
    model.script(use(*PARCEL_CALL, query=PARCEL), use(*REFUND_CALL), use(*PARCEL_CALL), say("Done."))
    program.open().send(REFUND)
    assert [is_whole(request) for request in model.requests] == [False, False, True, False, True]


@pytest.mark.parametrize("sides", [(LIVE, SHADOW), (SHADOW, LIVE)])
def test_a_graph_that_stopped_in_a_tool_loop_resumes_on_the_other_side(sides, model):
    first, second = (start(BOUND["langgraph on claude"], side, ok) for side in sides)
    second.graph.checkpointer, thread = first.saver, {"configurable": {"thread_id": "one"}}
    model.script(use(*PARCEL_CALL, query=PARCEL), fail(500), use(*REFUND_CALL), say("Done."))
    with pytest.raises(Exception, match="Scripted failure"):
        first.send(thread, REFUND)
    assert second.graph.invoke(None, thread)["messages"][-1].text == "Done."


@pytest.mark.parametrize("sides", [(LIVE, SHADOW), (SHADOW, LIVE)])
def test_a_pydantic_ai_history_that_ends_in_a_tool_loop_goes_on_on_the_other_side(sides, model):
    route = BOUND["pydantic-ai on claude"]
    saved, _ = talk(model, route, sides[:1], WITH_SEARCH)
    program = start(route, sides[1], ok)
    model.script(*NO_SEARCH)
    assert wait_for(program.agent.run, message_history=program.restore(saved[:-1])).output == "Done."


def test_a_graphs_messages_are_enough_without_its_state(model):
    messages, turns = [], []
    for side in TOUR:
        first, graph = len(model.requests), start(BOUND["langgraph on claude"], side, ok).graph
        model.script(*NO_SEARCH)
        thread = {"configurable": {"thread_id": "new"}}
        messages = graph.invoke({"messages": [*messages, ("user", REFUND)]}, thread)["messages"]
        turns.append(model.requests[first:])
    assert_only_earlier_thinking_is_dropped(TOUR, turns)


def test_a_hand_built_graph(model):
    from langgraph.graph import START, StateGraph

    from support.langchain_agents import claude, langchain_tools
    from toolrank_langgraph import ToolrankState, ToolSelector

    state, turns, thinker = {"messages": []}, [], claude(thinking=THINKING)
    for side in TOUR[1:]:
        tools, retriever = langchain_tools(tools=TOOLS), Retriever(mode="keyword")
        selector = ToolSelector(tools, retriever=retriever, shadow=side == SHADOW)

        def ask(state, selector=selector):
            return {"messages": [selector.bind(thinker, state).invoke(state["messages"])]}

        graph = StateGraph(ToolrankState).add_sequence([selector.select, ask]).add_edge(START, "select")
        state = graph.compile().invoke(state | {"messages": [*state["messages"], ("user", REFUND)]})
        turns.append(model.requests[-1:])
    assert_only_earlier_thinking_is_dropped(TOUR[1:], turns)


@pytest.mark.parametrize("sides", [(NONE, LIVE, SHADOW, LIVE), (LIVE, SHADOW, LIVE)])
@pytest.mark.parametrize("route", ["claude", "responses", "responses stored"])
def test_code_written_for_hosted_search(route, sides, model):
    saved, _ = talk(model, ROUTES[route], sides[:1], hosted=True)
    talk(model, ROUTES[route], sides[1:], WITH_SEARCH, saved, hosted=True)


@pytest.mark.parametrize("hosted", [False, True])
@pytest.mark.parametrize("route", ["responses", "responses stored", "claude"])
def test_a_switch_after_a_search_beside_a_call(route, hosted, model):
    def switch(name, arguments):
        program.options["shadow"] = True
        program.connect()
        return "ok"

    program = start(ROUTES[route], LIVE, switch, hosted=hosted)
    both = parallel(search(PARCEL), call(*REFUND_CALL))
    model.script(search(REFUND), both, use(*PARCEL_CALL, query=PARCEL), say("Done."))
    conversation = program.open()
    conversation.send(REFUND)
    assert "search_tools" not in model.requests[-1].visible
    talk(model, ROUTES[route], [LIVE], WITH_SEARCH, conversation.save(), hosted=hosted)


@pytest.mark.parametrize("route", ["claude", "langgraph on claude", "litellm's chat on claude"])
def test_a_short_list_is_edited_by_its_access_filter(route, model):
    options = {"tools": TOOLS[:5], "allow": lambda tool: tool.name != "track_parcel"}
    sides = (NONE, LIVE, LIVE, SHADOW, SHADOW, LIVE)
    assert_only_earlier_thinking_is_dropped(sides, talk(model, BOUND[route], sides, **options)[1])


def test_a_switch_makes_a_new_thread(model):
    chat = ThreadChat(None, definitions(TOOLS), thinking=THINKING)
    for shadow in (False, True, True, False):
        chat.client = wrap(shadow=shadow)
        model.script(*WITH_SEARCH)
        chat(REFUND)
        assert is_whole(model.requests[-1]) == shadow
    assert [request.body["thread"]["type"] for request in model.requests].count("create") == 3


@pytest.mark.parametrize("steps", [NO_CALL, NO_SEARCH])
@pytest.mark.parametrize("route", [name for name in BOUND if name.startswith("litellm")])
def test_litellms_switch_and_a_changed_percentage(route, steps, model):
    saved, turns, plain = None, [], BOUND[route]
    off = replace(plain, settings=plain.settings | {"metadata": {"toolrank": "off"}})
    settings = [
        (off, ""),
        (plain, "99.9%"),
        (off, ""),
        (off, ""),
        (plain, "99.9%"),
        (plain, "0.1%"),
        (off, ""),
    ]
    for one, rollout in settings:
        saved, [turn] = talk(model, one, [LIVE], steps, saved, rollout=rollout)
        turns.append(turn)
    sides = [LIVE if rollout == "99.9%" else SHADOW for _, rollout in settings]
    assert [is_whole(turn[-1]) for turn in turns] == [side == SHADOW for side in sides]
    assert_only_earlier_thinking_is_dropped(sides, turns)
