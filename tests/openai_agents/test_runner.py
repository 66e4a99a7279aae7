"""What the SDK's runner does for an agent still works with tool search."""

import json
import subprocess
import sys

import openai
import pytest
from agents import (
    Agent,
    ModelSettings,
    OpenAIProvider,
    RunConfig,
    Runner,
    RunState,
    SQLiteSession,
    ToolsToFinalOutputResult,
    function_tool,
    handoff,
    tool_namespace,
)
from agents.mcp import MCPServerStdio
from pydantic import BaseModel

import toolrank_openai
import toolrank_openai_agents
from scripted_model import call, parallel, say, search, use
from support.conversations import (
    EMAIL,
    EMAIL_CALL,
    PARCEL,
    PARCEL_CALL,
    REFUND,
    REFUND_CALL,
    catalogue,
    offered,
    searches,
)
from support.openai_agents import function_tools, sdk_model
from toolrank import Retriever, Tool, UsageError

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("model")]
MODELS = {"responses": "gpt-5.4", "chat": "gpt-4.1"}
KEYWORDS = Retriever(mode="keyword")


def with_tool_search(agent, **options):
    return toolrank_openai_agents.with_tool_search(agent, retriever=KEYWORDS, **options)


@pytest.fixture(scope="module", autouse=True)
async def _one_event_loop():
    """The SDK shares one HTTP client, which stays on the first loop that it meets."""


@pytest.fixture
def ran():
    return []


@pytest.fixture(params=MODELS)
def api(request):
    return request.param


@pytest.fixture
def tools(ran):
    return function_tools(catalogue(), lambda *made: ran.append(made) or f"{made[0]} worked")


@pytest.fixture
def agent(api, tools):
    return Agent("Support", model=sdk_model(api, MODELS[api]), tools=tools)


def named(tools, name):
    return next(tool for tool in tools if tool.name == name)


async def test_hand_offs_are_covered_round_a_cycle_and_no_agent_changes(agent, model, ran):
    billing = agent.clone(name="Billing", handoffs=[handoff(agent, tool_name_override="give_back")])
    agent.handoffs = [billing]
    before = [dict(vars(one)) for one in (agent, billing, billing.handoffs[0])]
    model.script(
        call("transfer_to_billing"), use(*REFUND_CALL), call("give_back"), use(*PARCEL_CALL, query=PARCEL)
    )
    searching = with_tool_search(agent)
    result = await Runner.run(searching, REFUND)
    assert ran == [REFUND_CALL, PARCEL_CALL]
    assert result.last_agent is searching
    assert sum(map(searches, model.requests)) == 1
    assert all(len(offered(request)) < 30 for request in model.requests)
    assert [vars(one) for one in (agent, billing, billing.handoffs[0])] == before
    assert (type(agent), type(billing), agent.handoffs) == (Agent, Agent, [billing])


async def test_an_agent_without_tools_hands_off_in_a_history_that_the_provider_holds(tools, model, ran):
    triage = Agent("Triage", model="gpt-5.4", handoffs=[Agent("Billing", model="gpt-5.4", tools=tools)])
    model.script(call("transfer_to_billing"), call(*REFUND_CALL))
    await Runner.run(with_tool_search(triage), REFUND, auto_previous_response_id=True)
    assert ran == [REFUND_CALL]
    assert list(model.requests[0].visible) == ["transfer_to_billing"]


async def test_a_nested_history_does_not_quote_what_was_shown(agent, model, ran):
    agent.handoffs = [agent.clone(name="Billing", handoffs=[])]
    model.script(call("transfer_to_billing"), use(*REFUND_CALL))
    await Runner.run(with_tool_search(agent), REFUND, run_config=RunConfig(nest_handoff_history=True))
    assert ran == [REFUND_CALL]
    assert not any("preloaded" in json.dumps(request.body) for request in model.requests)


async def test_an_agent_as_a_tool_is_found_and_searches_for_itself(agent, model, ran):
    astronomer = with_tool_search(agent.clone(name="Astronomer")).as_tool(
        "ask_astronomer", "Questions on stars"
    )
    model.script(
        use("ask_astronomer", {"input": EMAIL}, query="stars"), use(*EMAIL_CALL), say("Sent."), say("Yes.")
    )
    result = await Runner.run(with_tool_search(agent.clone(tools=[*agent.tools, astronomer])), REFUND)
    assert (ran, result.final_output) == ([EMAIL_CALL], "Yes.")
    assert all(len(offered(request)) < 30 for request in model.requests)


NEXT_TURN = """
import json, sys
from agents import Agent, Runner, SQLiteSession
from support.conversations import catalogue
from support.openai_agents import function_tools, sdk_model
from toolrank import Retriever
from toolrank_openai_agents import with_tool_search

api, name, path, history, response_id = json.load(sys.stdin)
agent = Agent("Support", model=sdk_model(api, name), tools=function_tools(catalogue(), print))
agent = with_tool_search(agent, retriever=Retriever(mode="keyword"))
Runner.run_sync(agent, "ok", session=SQLiteSession("one", path))
Runner.run_sync(agent, [*history, {"role": "user", "content": "ok"}])
if response_id:
    Runner.run_sync(agent, "ok", previous_response_id=response_id)
"""


async def test_a_conversation_goes_on_in_a_new_process(api, agent, model, tmp_path, request):
    model.script(search(PARCEL), say("Shall I?"))
    session = SQLiteSession("one", path := str(tmp_path / "sessions.db"))
    result = await Runner.run(with_tool_search(agent), REFUND, session=session)
    session.close()
    saved = json.dumps([api, MODELS[api], path, result.to_input_list(), result.last_response_id])
    folder = request.config.rootpath / "tests"
    # From tests/, the folder tests/openai would hide the library.
    code = f"import sys; sys.path.append({str(folder)!r})\n{NEXT_TURN}"
    subprocess.run([sys.executable, "-c", code], input=saved, text=True, check=True)  # noqa: ASYNC221
    _, last, *later = model.requests
    assert len(later) == (3 if api == "responses" else 2)
    for one in later:
        assert (one.tools, offered(one)) == (last.tools, offered(last))
        assert one.messages[: len(last.messages)] == last.messages


@pytest.mark.parametrize("verdict", ["approve", "reject", "revoke"])
async def test_an_approval_is_for_the_real_tool_and_survives_saving(agent, model, ran, verdict):
    named(agent.tools, "track_parcel").needs_approval = True
    triage = Agent("Triage", model=agent.model, handoffs=[handoff(agent)])
    model.script(call("transfer_to_support"), search(PARCEL), parallel(use(*PARCEL_CALL), search(EMAIL)))
    paused = await Runner.run(with_tool_search(triage), REFUND)
    assert [(one.name, json.loads(one.arguments)) for one in paused.interruptions] == [PARCEL_CALL]

    again = with_tool_search(triage, allow=lambda tool: verdict != "revoke" or tool.name != "track_parcel")
    state = await RunState.from_string(again, paused.to_state().to_string())
    (state.reject if verdict == "reject" else state.approve)(*state.get_interruptions())
    model.script(use(*EMAIL_CALL))
    await Runner.run(again, state)
    assert ran == ([PARCEL_CALL, EMAIL_CALL] if verdict == "approve" else [EMAIL_CALL])
    assert sum(map(searches, model.requests)) == 2
    assert model.requests[-1].tools == model.requests[1].tools


async def test_the_filter_has_the_runs_context_and_nobody_is_asked_about_a_refused_tool(agent, model, ran):
    named(agent.tools, "create_refund").needs_approval = True
    model.script(call(*REFUND_CALL, unseen=True))
    searching = with_tool_search(agent, allow=lambda tool, run: tool.name not in run.context)
    result = await Runner.run(searching, REFUND, context={"create_refund"})
    assert (ran, result.interruptions) == ([], [])
    assert "not permitted" in model.requests[-1].text


async def test_a_stream_names_the_real_tool(agent, model):
    model.script(use(*PARCEL_CALL, query=PARCEL), say("Tomorrow."))
    events = [event async for event in Runner.run_streamed(with_tool_search(agent), REFUND).stream_events()]
    calls = [event.item.raw_item.name for event in events if getattr(event, "name", "") == "tool_called"]
    raw = [event.data for event in events if event.type == "raw_response_event"]
    assert calls == ["search_tools", "track_parcel"]
    assert "".join(data.delta for data in raw if data.type == "response.output_text.delta") == "Tomorrow."


@pytest.mark.parametrize("by", ["name", "object", "provider"])
async def test_a_run_config_chooses_the_model(tools, model, ran, by):
    config = {
        "name": RunConfig(model="gpt-4.1"),
        "object": RunConfig(model=sdk_model("chat", "gpt-4.1")),
        "provider": RunConfig(
            model_provider=OpenAIProvider(openai_client=openai.AsyncOpenAI(), use_responses=False)
        ),
    }[by]
    model.script(use(*PARCEL_CALL, query=PARCEL))
    await Runner.run(
        with_tool_search(Agent("Support", model="gpt-5.4", tools=tools)), REFUND, run_config=config
    )
    assert ran == [PARCEL_CALL]
    wanted = {
        "name": ("responses", "gpt-4.1"),
        "object": ("chat", "gpt-4.1"),
        "provider": ("chat", "gpt-5.4"),
    }
    assert {(request.api, request.model) for request in model.requests} == {wanted[by]}
    assert "call_tool" in model.requests[0].visible


async def test_a_clone_searches_and_other_agents_do_not(tools, model):
    class Mine(Agent):
        pass

    plain = Mine("Support", model="gpt-5.4", tools=tools)
    clone = with_tool_search(with_tool_search(plain, k=2), pinned=["delete_file"]).clone(name="Other")
    await Runner.run(clone, REFUND)
    await Runner.run(plain, REFUND)
    assert isinstance(clone, Mine)
    assert [len(offered(request)) for request in model.requests] == [3, len(tools)]


async def test_an_output_type_is_parsed(agent, model):
    class Arrival(BaseModel):
        day: str

    model.script(use(*PARCEL_CALL, query=PARCEL), say('{"day": "Friday"}'))
    result = await Runner.run(with_tool_search(agent.clone(output_type=Arrival)), REFUND)
    assert result.final_output == Arrival(day="Friday")


@pytest.mark.parametrize(
    "behavior",
    [
        "stop_on_first_tool",
        {"stop_at_tool_names": ["track_parcel"]},
        lambda context, results: ToolsToFinalOutputResult(True, results[0].output),
    ],
)
async def test_a_search_neither_ends_a_run_nor_is_the_required_call(agent, model, behavior):
    model.script(use(*PARCEL_CALL, query=PARCEL))
    agent = agent.clone(tool_use_behavior=behavior, model_settings=ModelSettings(tool_choice="required"))
    result = await Runner.run(with_tool_search(agent), REFUND)
    assert result.final_output == "track_parcel worked"
    assert [request.body["tool_choice"] for request in model.requests] == ["required"] * 2


async def test_a_strict_tool_stays_strict(agent, model):
    @function_tool
    def aim_telescope(star: str) -> str:
        """Aim the telescope at a star."""
        return star

    model.script(use("aim_telescope", {"star": "Vega"}))
    await Runner.run(with_tool_search(agent.clone(tools=[*agent.tools, aim_telescope])), REFUND)
    last = model.requests[-1]
    assert "call_tool" not in last.visible
    assert '"strict": true' in json.dumps(last.shown["aim_telescope"].wire)


async def test_an_mcp_servers_tools_are_found_and_pinned_by_its_name(agent, model):
    command = {"command": sys.executable, "args": ["-m", "mcp_server_time"]}
    async with MCPServerStdio(command, name="clock", client_session_timeout_seconds=60) as server:
        agent.mcp_servers = [server]
        model.script(use("get_current_time", {"timezone": "Asia/Tokyo"}))
        await Runner.run(with_tool_search(agent), REFUND)
        assert "+09:00" in model.requests[-1].text
        await Runner.run(with_tool_search(agent, pinned=["clock/*"]), REFUND)
    assert ["convert_time" in offered(model.requests[at]) for at in (0, -1)] == [False, True]


async def test_a_tool_in_a_namespace_runs(tools, model, ran):
    tools = tool_namespace(name="shop", description="The shop", tools=tools)
    model.script(use(*PARCEL_CALL, query=PARCEL))
    await Runner.run(with_tool_search(Agent("Support", model="gpt-5.4", tools=tools)), REFUND)
    assert ran == [PARCEL_CALL]


async def test_an_agents_own_tool_can_be_named_search_tools(agent, model, ran):
    agent.tools += function_tools(
        [Tool("search_tools", "Hammers in stock")], lambda *made: ran.append(made) or "3"
    )

    def hammers(request):
        return use(next(name for name in offered(request) if "search_tools" in name))

    model.script(hammers, use(*PARCEL_CALL, query=PARCEL))
    await Runner.run(with_tool_search(agent), "Hammers in stock")
    assert ran == [("search_tools", {}), PARCEL_CALL]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("package", [False, True])
async def test_a_wrapped_client_works_alone_and_with_the_package(api, tools, model, ran, package, stream):
    wrapped = sdk_model(
        api, "gpt-5.4", lambda client: toolrank_openai.with_tool_search(client, retriever=KEYWORDS)
    )
    agent = Agent(
        "Support", model=wrapped, tools=tools, handoffs=[Agent("Billing", model=wrapped, tools=tools)]
    )
    agent, history = with_tool_search(agent) if package else agent, []
    model.script(
        use(*PARCEL_CALL, query=PARCEL),
        call("transfer_to_billing"),
        use(*REFUND_CALL),
        say("Refunded."),
        use(*EMAIL_CALL, query=EMAIL),
        use(*PARCEL_CALL),
        say("Sent."),
    )
    for text in (REFUND, EMAIL):
        said = [*history, {"role": "user", "content": text}]
        if stream:
            async for _ in (result := Runner.run_streamed(agent, said)).stream_events():
                pass
        else:
            result = await Runner.run(agent, said)
        agent, history = result.last_agent, result.to_input_list()
    assert ran == [PARCEL_CALL, REFUND_CALL, EMAIL_CALL, PARCEL_CALL]
    assert (agent.name, result.final_output) == ("Billing", "Sent.")
    assert all(len(offered(request)) < 40 and not request.refusal for request in model.requests)
    assert any(item.get("name") == "search_tools" for item in history) == package


async def test_what_is_not_an_agent_is_refused():
    with pytest.raises(UsageError, match="not AsyncOpenAI"):
        with_tool_search(openai.AsyncOpenAI())
