"""`ToolrankMiddleware` beside LangChain's own middleware and the user's."""

import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelFallbackMiddleware,
    ProviderToolSearchMiddleware,
    SummarizationMiddleware,
    TodoListMiddleware,
    ToolCallLimitMiddleware,
    wrap_model_call,
)
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from scripted_model import fail, say, search, use
from support.conversations import EMAIL, PARCEL, PARCEL_CALL, REFUND, offered
from support.langchain_agents import (
    THINKING,
    THREAD,
    ask,
    chat,
    claude,
    fake_model,
    langchain_tools,
    responses,
    toolrank,
)
from toolrank import Tool


@pytest.fixture(params=["first", "last"])
def beside(request):
    """A middleware list with toolrank first, then last."""
    return lambda other: [toolrank(), other] if request.param == "first" else [other, toolrank()]


@pytest.mark.parametrize("mode", ["per_call", None])
@pytest.mark.parametrize("position", ["before", "after"])
def test_human_approval_sees_the_real_tool(model, build, ran, position, mode):
    (odd,) = langchain_tools(lambda *made: ran.append(made) or "ok", [Tool("sky.aim", "Aim the telescope")])
    approval = HumanInTheLoopMiddleware({"sky.aim": True}, **({"interrupt_mode": mode} if mode else {}))
    agent = build(**{position: [approval]}, extra=[odd])
    model.script(lambda request: use(offered(request)[0], {"star": "Vega"}), say("Aimed."))
    (pause,) = agent.invoke(ask("Aim the telescope"), THREAD)["__interrupt__"]
    assert '"sky.aim"' in json.dumps(pause.value)
    assert "call_tool" not in json.dumps(pause.value)
    assert not ran
    decision = {"type": "approve"}
    agent.invoke(Command(resume=decision if mode else {"decisions": [decision]}), THREAD)
    assert ran == [("sky.aim", {"star": "Vega"})]


def test_a_request_with_the_providers_own_search_is_left_alone(model, tools):
    hosted = ProviderToolSearchMiddleware(searchable_tools=[tool.name for tool in tools[1:]])
    for middleware in ([hosted], [hosted, toolrank()]):
        create_agent(claude(), tools, middleware=middleware).invoke(ask(REFUND))
    assert model.requests[0].body == model.requests[1].body


def test_a_tool_that_the_system_prompt_relies_on_is_loaded(model, tools):
    agent = create_agent(chat(), tools, middleware=[TodoListMiddleware(), toolrank()])
    agent.invoke(ask(REFUND))
    assert {"write_todos", "create_refund"} <= set(offered(model.requests[0]))


def test_prompt_caching_never_marks_a_deferred_tool(model, tools, beside):
    model.script(use(*PARCEL_CALL, query=PARCEL), say("Tomorrow."))
    agent = create_agent(claude(**THINKING), tools, middleware=beside(AnthropicPromptCachingMiddleware()))
    agent.invoke(ask(REFUND))
    assert "cache_control" in model.requests[-1].body
    assert not any(tool.get("defer_loading") for tool in model.requests[-1].tools if "cache_control" in tool)


def test_a_fallback_to_another_provider_keeps_the_loaded_tools(model, tools, ran, beside):
    model.script(search(PARCEL), fail(529), use(*PARCEL_CALL), say("Tomorrow."))
    agent = create_agent(claude("claude-opus-5-5"), tools, middleware=beside(ModelFallbackMiddleware(chat())))
    agent.invoke(ask(REFUND))
    assert [request.api for request in model.requests] == ["claude", "claude", "chat", "claude"]
    assert set(offered(model.requests[2])) == set(offered(model.requests[1]))
    assert ran == [PARCEL_CALL]


def test_tools_that_other_middleware_supplies_are_run(model, tools, ran, beside):
    (aim,) = langchain_tools(lambda *made: ran.append(made) or "ok", [Tool("aim", "Aim the telescope")])

    class Supply(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            return handler(request.override(tools=[*request.tools, aim]))

        def wrap_tool_call(self, request, handler):
            return handler(request.override(tool=aim) if request.tool_call["name"] == "aim" else request)

    model.script(use("aim", query="telescope"), say("Aimed."))
    create_agent(chat(), tools, middleware=beside(Supply())).invoke(ask(REFUND))
    assert ran == [("aim", {})]


def test_a_search_cannot_find_what_outer_middleware_removed(model, build):
    @wrap_model_call
    def hide(request, handler):
        return handler(
            request.override(tools=[tool for tool in request.tools if tool.name != "track_parcel"])
        )

    model.script(search(PARCEL), say("No."))
    build(before=[hide]).invoke(ask(REFUND), THREAD)
    assert "track_parcel" not in json.dumps(model.requests[-1].body)


@pytest.mark.parametrize(("make", "loading"), [(claude, None), (responses, None), (chat, "dispatch")])
def test_tools_outlive_a_summary_of_their_search(model, tools, make, loading):
    summary = SummarizationMiddleware(
        fake_model("Parcels.")[0], trigger=("messages", 5), keep=("messages", 1)
    )
    agent = create_agent(
        make(), tools, middleware=[summary, toolrank(loading=loading)], checkpointer=InMemorySaver()
    )
    model.script(search(PARCEL), say("Shall I?"), say("Done."))
    agent.invoke(ask(REFUND), THREAD)
    result = agent.invoke(ask("yes"), THREAD)
    assert not any(isinstance(message, ToolMessage) for message in result["messages"])
    assert {"create_refund", "track_parcel"} <= set(offered(model.requests[-1]))


@pytest.mark.parametrize(("tool_name", "runs"), [(None, 0), ("track_parcel", 1), ("search_tools", 2)])
def test_a_call_limit_counts_searches_and_real_names(model, build, ran, tool_name, runs):
    model.script(search(PARCEL), use(*PARCEL_CALL), use(*PARCEL_CALL), search(EMAIL), say("Done."))
    build(before=[ToolCallLimitMiddleware(tool_name=tool_name, run_limit=1)]).invoke(ask(REFUND), THREAD)
    assert ran == [PARCEL_CALL] * runs
    assert ("send_email" in offered(model.requests[-1])) == (tool_name == "track_parcel")
