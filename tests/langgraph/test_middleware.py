"""`ToolrankMiddleware` in a real `create_agent`."""

import asyncio
import json
import threading
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain.chat_models import init_chat_model
from langchain.tools import InjectedState, ToolRuntime, tool
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import ConfigurableField
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command, interrupt
from pydantic import BaseModel

import toolrank_langgraph
from scripted_model import call, goals, parallel, say, search, use
from support.conversations import EMAIL, PARCEL, PARCEL_CALL, REFUND, REFUND_CALL, offered
from support.langchain_agents import (
    KEYWORDS,
    THREAD,
    ask,
    chat,
    claude,
    fake_model,
    langchain_tools,
    responses,
    toolrank,
)
from toolrank import Tool, ToolrankWarning, UsageError, load_tools
from toolrank_langgraph import ToolrankMiddleware


def calling(name, arguments):
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": "1"}])


def test_the_public_names():
    public = sorted(name for name in vars(toolrank_langgraph) if not name.startswith("_"))
    assert public == sorted(toolrank_langgraph.__all__)
    assert public == [
        "LoadedTools", "ToolSearchRetriever", "ToolSelector", "ToolrankMiddleware", "ToolrankState",
        "as_langchain_tools", "merge_loaded_tools",
    ]  # fmt: skip


@pytest.mark.parametrize("options", [{"allow": {"create_refund"}}, {"loading": "lazy"}, {"top_k": 3}])
def test_a_wrong_option_is_refused_at_once(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        ToolrankMiddleware(**options)


def test_github_and_stripe_shrink_to_a_handful(model, test_data, ran):
    github = load_tools(test_data / "inputs/mcp/github.json")
    stripe = load_tools(test_data / "inputs/openapi/stripe-2022-3.0.yaml")
    assert (len(github), len(stripe)) == (117, 488)
    tools = langchain_tools(lambda *made: ran.append(made) or "ok", [*github, *stripe])
    agent = create_agent(claude(), tools, middleware=[toolrank()])
    for text, wanted in [
        ("Merge pull request 7 of acme/shop", ("merge_pull_request", {"owner": "acme", "pullNumber": 7})),
        ("Create a refund for charge ch_1", ("PostRefunds", {"charge": "ch_1"})),
    ]:
        model.script(call(*wanted), say("Done."))
        agent.invoke(ask(text))
        assert ran.pop() == wanted
    assert all(len(offered(request)) <= 16 for request in model.requests)


def test_it_needs_no_arguments_and_no_particular_model(tools, ran):
    dispatched = calling("call_tool", {"name": PARCEL_CALL[0], "arguments": PARCEL_CALL[1]})
    fake, bound = fake_model(calling("search_tools", {"query": PARCEL}), dispatched, "Tomorrow.")
    result = create_agent(fake, tools, middleware=[ToolrankMiddleware()]).invoke(ask(REFUND))
    assert "create_refund" in bound[0]
    assert len(bound[0]) <= 17
    assert bound[1] == bound[0]
    assert ran == [PARCEL_CALL]
    assert list(result) == ["messages"]


@pytest.mark.parametrize(
    ("make", "config"),
    [
        (lambda: claude().bind(temperature=1), {}),
        (lambda: claude().with_fallbacks([claude("claude-haiku-4-5")]), {}),
        (
            lambda: claude().configurable_fields(temperature=ConfigurableField("heat")),
            {"heat": 1},
        ),
        (
            lambda: init_chat_model("openai:gpt-4.1", configurable_fields=["model"]),
            {"model": "anthropic:claude-haiku-4-5"},
        ),
        (init_chat_model, {"model": "anthropic:claude-haiku-4-5"}),
    ],
)
def test_a_wrapped_or_configurable_model_is_seen_through(model, tools, ran, make, config):
    model.script(use(*PARCEL_CALL, query=PARCEL), say("Tomorrow."))
    create_agent(make(), tools, middleware=[toolrank()]).invoke(ask(REFUND), {"configurable": config})
    assert ran == [PARCEL_CALL]
    assert model.requests[0].deferred


def test_claude_gets_references_as_blocks_and_state_keeps_text(model, tools):
    model.script(search(PARCEL), say("Found."))
    result = create_agent(claude(), tools, middleware=[toolrank()]).invoke(ask(REFUND))
    (sent,) = model.requests[-1].messages[-1]["content"]
    assert sent["content"][0] == {"type": "tool_reference", "tool_name": "track_parcel"}
    assert "track_parcel" in result["messages"][2].text


@pytest.mark.parametrize("make", [lambda: claude("claude-opus-5-5"), responses])
def test_conversations_share_one_tool_array_where_the_preload_fits_in_the_messages(model, tools, make):
    agent = create_agent(make(), tools, middleware=[toolrank()])
    agent.invoke(ask(REFUND))
    agent.invoke(ask(PARCEL))
    assert model.requests[0].tools == model.requests[1].tools
    assert "track_parcel" in offered(model.requests[1])


def test_loaded_tools_survive_a_restart(model, build, tmp_path, ran):
    model.script(search(PARCEL), say("Shall I?"), use(*PARCEL_CALL), say("Tomorrow."))
    for text in (REFUND, "yes, do it"):
        with SqliteSaver.from_conn_string(str(tmp_path / "threads.sqlite")) as saver:
            build(checkpointer=saver).invoke(ask(text), THREAD)
    assert ran == [PARCEL_CALL]
    assert len(model.requests) == 4
    assert offered(model.requests[2]) == offered(model.requests[1])


def test_a_history_passed_back_without_a_checkpointer_keeps_its_tools(model, build):
    model.script(search(PARCEL), say("Shall I?"), say("Sure."))
    agent = build(checkpointer=None)
    history = agent.invoke(ask(REFUND))["messages"]
    agent.invoke({"messages": [*history, HumanMessage(EMAIL)]})
    _, before, after = model.requests
    assert after.tools == before.tools
    assert after.messages[: len(before.messages)] == before.messages


def test_an_agent_that_is_handed_anothers_history_selects_from_its_own_tools(model, tools):
    front_desk = [tool for tool in tools if tool.name != "create_refund"]
    handed = create_agent(chat(), front_desk, middleware=[toolrank()]).invoke(ask(REFUND))
    create_agent(chat(), tools, middleware=[toolrank()]).invoke(handed)
    assert "create_refund" in offered(model.requests[-1])


def test_parallel_searches_beside_a_real_call(model, build, ran):
    model.script(parallel(search(PARCEL), use(*REFUND_CALL), search(EMAIL)), say("Done."))
    build().invoke(ask(REFUND), THREAD)
    assert ran == [REFUND_CALL]
    assert {"track_parcel", "send_email"} <= set(offered(model.requests[-1]))


@pytest.mark.anyio
async def test_concurrent_streams_do_not_mix(model, build, ran):
    model.script(goals(say("Shall I?")))
    agent = build()

    async def converse(text):
        config = {"configurable": {"thread_id": text}}
        chunks = [chunk.text async for chunk, _ in agent.astream(ask(text), config, stream_mode="messages")]
        assert "".join(chunks) == "Shall I?"
        return {"create_refund", "track_parcel"} & {
            *(await agent.aget_state(config)).values["loaded_tools"]["names"]
        }

    assert await asyncio.gather(converse(REFUND), converse(PARCEL)) == [{"create_refund"}, {"track_parcel"}]


@pytest.mark.anyio
async def test_nothing_is_converted_ranked_or_filtered_on_the_event_loop(tools):
    threads = {}

    def note(what):
        threads.setdefault(what, set()).add(threading.current_thread())
        return True

    class Watched(StructuredTool):
        @property
        def tool_call_schema(self):
            note("schema")
            return super().tool_call_schema

    watched = Watched.from_function(lambda star: "ok", name="aim", description="Aim the telescope")
    fake, _ = fake_model(calling("search_tools", {"query": PARCEL}), calling(*PARCEL_CALL), "Tomorrow.")
    middleware = toolrank(on_select=lambda selection: note(selection.kind), allow=lambda *_: note("allow"))
    agent = create_agent(fake, [*tools, watched], middleware=[middleware])
    threads.clear()
    await agent.ainvoke(ask(REFUND))
    assert threads.keys() == {"schema", "request", "search", "allow"}
    assert threading.current_thread() not in set().union(*threads.values())


def test_injected_arguments_are_neither_indexed_nor_shown(model, build):
    @tool
    def aim(star: str, zeppelin: Annotated[dict, InjectedState], runtime: ToolRuntime[str]) -> str:
        """Aim the telescope at a star."""
        return f"{star} {len(zeppelin['messages'])} {runtime.context} {interrupt('Sure?')}"

    model.script(search("zeppelin"), use("aim", {"star": "Vega"}), say("Aimed."))
    agent = build(extra=[aim])
    agent.invoke(ask("Aim the telescope"), THREAD, context="ctx")
    agent.invoke(Command(resume="yes"), THREAD, context="ctx")
    assert "zeppelin" not in json.dumps(model.requests[0].body)
    nothing, aimed = model.requests[-1].results
    assert "No tool matches" in nothing.text
    assert aimed.text == "Vega 4 ctx yes"


@pytest.mark.anyio
async def test_an_async_only_tool_that_returns_directly_ends_the_run(model, build):
    async def aim(star):
        return f"At {star}"

    schema = {"type": "object", "properties": {"star": {"type": "string"}}}
    direct = StructuredTool(
        name="aim", description="Aim the telescope", args_schema=schema, coroutine=aim, return_direct=True
    )
    model.script(use("aim", {"star": "Vega"}, query="telescope"))
    result = await build(extra=[direct]).ainvoke(ask(REFUND), THREAD)
    assert result["messages"][-1].text == "At Vega"


def test_a_hidden_tool_runs_and_a_wrong_name_gets_near_matches(model, build, ran):
    model.script(call(*PARCEL_CALL, unseen=True), call("track_parcels", unseen=True), say("Done."))
    build().invoke(ask(REFUND), THREAD)
    assert ran == [PARCEL_CALL]
    error = model.requests[-1].results[-1].text
    assert "Did you mean track_parcel" in error
    assert len(error) < 200


@pytest.mark.parametrize(
    ("arguments", "answer"),
    [
        ({"name": "create_refund", "arguments": '{"payment_id": "p1"}'}, "ok"),
        ({"name": "create_refund", "arguments": "{oops"}, "valid JSON"),
        ({"name": "create_refnd", "arguments": {}}, "Did you mean create_refund"),
        ({}, "call_tool takes"),
    ],
)
def test_a_sloppy_dispatch_is_run_or_explained(model, tools, arguments, answer):
    model.script(call("call_tool", arguments), say("Done."))
    create_agent(chat(), tools, middleware=[toolrank(loading="dispatch")]).invoke(ask(REFUND))
    assert answer in model.requests[-1].results[-1].text


def test_a_tool_of_ones_own_may_be_named_search_tools(model, tools, ran):
    own = langchain_tools(
        lambda *made: ran.append(made) or "3 hammers", [Tool("search_tools", "Look for hammers")]
    )
    model.script(lambda request: call(offered(request)[0]), say("Done."))
    create_agent(chat(), [*tools, *own], middleware=[toolrank()]).invoke(ask("Look for hammers"))
    assert ran == [("search_tools", {})]


def test_chat_completions_gets_no_defer_loading_and_at_most_128_tools(model, ran):
    tools = langchain_tools(lambda *made: ran.append(made) or "ok", extras={"defer_loading": True})
    names = [tool.name for tool in tools]
    searches = [
        call("search_tools", {"query": " ".join(names[at : at + 20]), "limit": 20})
        for at in range(0, 160, 20)
    ]
    model.script(call(*REFUND_CALL), *searches, say("Done."))
    create_agent(chat(), tools, middleware=[toolrank(loading="bind")]).invoke(ask(REFUND))
    last = model.requests[-1]
    assert len(last.tools) == 128
    assert {"create_refund", *names[140:160]} <= set(last.visible)
    assert "defer_loading" not in json.dumps(last.body)
    assert all(tool.extras == {"defer_loading": True} for tool in tools)


def test_provider_tools_are_kept(model, tools):
    web = {"type": "web_search_20250305", "name": "web_search"}
    create_agent(claude(), [*tools, web], middleware=[toolrank()]).invoke(ask(REFUND))
    assert web in model.requests[0].tools


def test_a_tool_with_no_json_schema_is_set_aside(model, tools):
    @tool
    def hold(lock: threading.Event) -> str:
        """Wait for an event."""

    with pytest.warns(ToolrankWarning, match="hold"):
        create_agent(chat(), [*tools, hold], middleware=[toolrank()]).invoke(ask(REFUND))
    assert "create_refund" in offered(model.requests[0])


@pytest.mark.parametrize("loading", ["native", "bind", "dispatch"])
def test_structured_output(model, tools, loading):
    class Receipt(BaseModel):
        total: int

    model.script(search(PARCEL), call("Receipt", {"total": 3}))
    middleware = [toolrank(loading=loading)]
    agent = create_agent(responses(), tools, middleware=middleware, response_format=ToolStrategy(Receipt))
    assert agent.invoke(ask(REFUND))["structured_response"] == Receipt(total=3)


def test_bind_keeps_the_tools_of_a_claude_that_thinks_unasked(model, tools):
    model.script(use(*PARCEL_CALL, query=PARCEL))
    middleware = ToolrankMiddleware(retriever=KEYWORDS, loading="bind")
    create_agent(claude("claude-opus-5-5"), tools, middleware=[middleware]).invoke({"messages": [REFUND]})
    assert model.requests[-1].called
    assert all(request.tools == model.requests[0].tools for request in model.requests)
