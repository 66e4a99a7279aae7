"""What each provider allows in a request, through its real LangChain chat model."""

import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain.agents.structured_output import ProviderStrategy
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

import toolrank_anthropic
import toolrank_openai
from scripted_model import call, compact, parallel, say, search, use, web_search
from support.conversations import PARCEL, PARCEL_CALL, REFUND, REFUND_CALL, Pupil, offered, wait_for_learning
from support.langchain_agents import (
    KEYWORDS,
    THINKING,
    THREAD,
    ask,
    chat,
    claude,
    langchain_tools,
    responses,
    toolrank,
)
from toolrank import Tool
from toolrank_langgraph import ToolrankMiddleware

CLAUDES = ["claude-opus-5-5", "claude-sonnet-4-6"]


def agent_on(chat_model, tools, *before, **options):
    middleware = [*before, toolrank(**options)]
    return create_agent(chat_model, tools, middleware=middleware, checkpointer=InMemorySaver())


@pytest.mark.parametrize("output_version", ["v0", "v1"])
@pytest.mark.parametrize("name", CLAUDES)
def test_tools_are_loaded_again_after_claudes_compaction(model, tools, name, output_version):
    edits = {"edits": [{"type": "compact_20260112"}]}
    settings = {"context_management": edits, "betas": ["compact-2026-01-12"]}
    agent = agent_on(claude(name, output_version=output_version, **settings), tools)
    model.script(search(PARCEL), compact("Refunds and parcels."), say("Shall I?"), say("Done."))
    agent.invoke(ask(REFUND), THREAD)
    agent.invoke(ask("yes"), THREAD)
    assert {"create_refund", "track_parcel"} <= set(model.requests[-1].visible)


@pytest.mark.parametrize("output_version", ["v0", "v1"])
@pytest.mark.parametrize("name", CLAUDES)
def test_only_results_follow_a_server_tool_that_has_yet_to_run(model, name, output_version):
    web = {"type": "web_search_20250305", "name": "web_search"}
    tools = [*langchain_tools(lambda *_: "Now use track_parcel."), web]
    vague = search("xylophone zeppelin quasar nebula file")
    model.script(parallel(web_search("news"), vague, use(*REFUND_CALL)), say("Shall I?"), say("Done."))
    agent = agent_on(claude(name, output_version=output_version), tools)
    agent.invoke(ask(REFUND), THREAD)
    agent.invoke(ask("yes"), THREAD)
    assert {block["type"] for block in model.requests[1].messages[-1]["content"]} == {"tool_result"}
    assert "track_parcel" in model.requests[-1].visible


def test_a_withdrawn_tool_is_not_offered_again(model, tools):
    removal = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "create_refund"}}
    model.script(search(REFUND), say("I cannot."))
    agent_on(claude(), tools).invoke({"messages": [HumanMessage(REFUND), SystemMessage([removal])]}, THREAD)
    assert "list_refunds" in model.requests[-1].visible
    assert all("create_refund" not in request.visible for request in model.requests)


@pytest.mark.parametrize("loading", [None, "bind"])
def test_a_deployments_name_does_not_hide_that_claude_thinks(model, tools, ran, loading):
    model.options.aliases = {"my-deployment": "claude-opus-5-5"}
    model.script(use(*PARCEL_CALL, query=PARCEL), say("Tomorrow."))
    agent_on(claude("my-deployment", **THINKING), tools, loading=loading).invoke(ask(REFUND), THREAD)
    assert ran == [PARCEL_CALL]
    assert all(request.tools == model.requests[0].tools for request in model.requests)


@pytest.mark.parametrize(
    "block",
    [
        {"type": "thinking", "thinking": "Hm.", "signature": "s"},
        {"type": "reasoning", "reasoning": "Hm.", "extras": {"signature": "s"}},
        {"type": "reasoning_content", "reasoning_content": {"text": "Hm.", "signature": "s"}},
    ],
)
def test_signed_thinking_in_history_fixes_the_list(model, tools, block):
    history = [HumanMessage(REFUND), AIMessage([block, {"type": "text", "text": "Shall I?"}]), "yes"]
    assert "call_tool" in sent_tools(chat(), tools, history, loading="bind")


def sent_tools(chat_model, tools, messages, **options):
    """The names of the tools that would be bound. No model is called."""
    names = []

    @wrap_model_call
    def intercept(request, handler):
        names.extend(tool.name for tool in request.tools)
        return AIMessage("Done.")

    create_agent(chat_model, tools, middleware=[toolrank(**options), intercept]).invoke(
        {"messages": messages}
    )
    return names


def test_gemini_gets_ordinary_tools_under_names_that_it_accepts(model, tools):
    from langchain_google_genai import ChatGoogleGenerativeAI  # Absent beside the oldest pydantic.

    gemini = ChatGoogleGenerativeAI(model="gemini-3-pro-preview", api_key="unused", base_url=model.url)
    signed = AIMessage([{"type": "thinking", "thinking": "Hm.", "signature": "s"}])
    odd = langchain_tools(tools=[Tool("2fa", "Turn on a second factor")])
    names = sent_tools(gemini, [*tools, *odd], [REFUND, signed, "yes"], pinned=["2fa"])
    assert {"search_tools", "create_refund", "_2fa"} <= set(names)
    assert "call_tool" not in names


@pytest.mark.parametrize("is_output", [False, True])
def test_tools_that_are_bound_strictly_are_never_dispatched(model, tools, ran, is_output):
    class Receipt(BaseModel):
        total: int

    @wrap_model_call
    def strictly(request, handler):
        return handler(request if is_output else request.override(model_settings={"strict": True}))

    model.script(search(PARCEL), call(*PARCEL_CALL), say('{"total": 3}'))
    output = ProviderStrategy(Receipt) if is_output else None
    create_agent(chat(), tools, middleware=[strictly, toolrank()], response_format=output).invoke(ask(REFUND))
    assert ran == [PARCEL_CALL]
    assert all(tool["function"]["strict"] for tool in model.requests[-1].tools)
    assert "call_tool" not in model.requests[-1].visible


@pytest.mark.parametrize("name", CLAUDES)
def test_a_tool_that_a_later_message_names_is_loaded_under_thinking(model, tools, ran, name):
    agent = agent_on(claude(name, **THINKING), tools)
    model.script(say("Shall I?"), call(*PARCEL_CALL), say("Tomorrow."), say("Welcome."))
    for text in (REFUND, "No, use track_parcel", "thanks"):
        result = agent.invoke(ask(text), THREAD)
    assert ran == [PARCEL_CALL]
    assert all(request.tools == model.requests[0].tools for request in model.requests)
    assert len(result["messages"]) == 8


def test_a_history_trimmed_to_one_message_can_still_load_a_tool(model, tools, ran):
    @wrap_model_call
    def trim(request, handler):
        return handler(request.override(messages=request.messages[-1:]))

    agent = agent_on(claude("claude-sonnet-4-6"), tools, trim)
    agent.invoke(ask(REFUND), THREAD)
    agent.invoke(ask("No, use track_parcel"), THREAD)
    assert {"create_refund", "track_parcel"} <= set(model.requests[-1].visible)


def test_a_renamed_argument_is_mapped_back_only_where_the_schema_has_it(model, build, ran):
    schema = {"type": "object", "properties": {"$filter": {"type": "string"}, "settings": {"type": "object"}}}
    odd = langchain_tools(lambda *made: ran.append(made) or "ok", [Tool("aim", "Aim the telescope", schema)])
    model.script(use("aim", {"filter": "red", "settings": {"filter": "mine"}}), say("Aimed."))
    build(extra=odd).invoke(ask("Aim the telescope"), THREAD)
    assert ran == [("aim", {"$filter": "red", "settings": {"filter": "mine"}})]


def test_a_huge_enum_is_cut_in_a_searchs_result(model, tools):
    schema = {"type": "object", "properties": {"star": {"enum": [f"star{n}" for n in range(100_000)]}}}
    huge = langchain_tools(tools=[Tool("aim", "Aim the telescope", schema)])
    model.script(search("telescope"), say("Found."))
    agent_on(chat(), [*tools, *huge]).invoke(ask(REFUND), THREAD)
    assert "aim" in offered(model.requests[-1])
    assert len(json.dumps(model.requests[-1].messages)) < 50_000


def test_the_caller_comes_from_the_runs_context(model, tools):
    pupil, callers = Pupil(), []
    pupil.learn = lambda *_, caller, from_use: callers.append(caller)
    middleware = ToolrankMiddleware(retriever=pupil, learn=True, caller=lambda context: context["user"])
    model.script(use(*REFUND_CALL), say("Refunded."))
    create_agent(chat(), tools, middleware=[middleware]).invoke(ask(REFUND), context={"user": "dana"})
    wait_for_learning()
    assert callers == ["dana"]


@pytest.mark.parametrize("make", [claude, responses, chat])
def test_a_wrapped_client_underneath_changes_nothing(model, tools, ran, make):
    wrapped = make()
    if make is claude:
        vars(wrapped)["_client"] = toolrank_anthropic.with_tool_search(wrapped._client, retriever=KEYWORDS)
    else:
        wrapped.root_client = toolrank_openai.with_tool_search(wrapped.root_client, retriever=KEYWORDS)
        wrapped.client = wrapped.root_client.chat.completions
    for chat_model in (make(), wrapped):
        model.script(use(*PARCEL_CALL, query=PARCEL), say("Tomorrow."))
        agent_on(chat_model, tools, k=25).invoke(ask("List, get or update everything"), THREAD)
    assert ran == [PARCEL_CALL] * 2
    assert [request.tools for request in model.requests[:3]] == [
        request.tools for request in model.requests[3:]
    ]


def thoughts_sent(model, lists):
    """How many thinking blocks each turn sends back, in one thread that has these tool lists in turn."""
    saver = InMemorySaver()
    for tools in lists:
        agent = create_agent(
            claude("claude-opus-5-5", **THINKING), tools, middleware=[toolrank()], checkpointer=saver
        )
        agent.invoke(ask(REFUND), THREAD)
    return [json.dumps(request.messages).count('"signature"') for request in model.requests]


def test_thinking_is_left_out_when_the_list_becomes_long_or_short(model, tools):
    short = tools[:5]
    assert thoughts_sent(model, [short, short, tools, tools, short, tools]) == [0, 1, 0, 1, 0, 0]


def test_thinking_stays_when_tools_are_only_added(model, tools):
    lists = [tools[:-9], tools[:-6], [*tools[:50], *tools[-3:], *tools[50:-6]]]
    assert thoughts_sent(model, lists) == [0, 1, 2]


def test_thinking_that_was_left_out_stays_out_when_its_tools_come_back(model, tools):
    assert thoughts_sent(model, [tools, tools[:-1], tools]) == [0, 0, 1]
