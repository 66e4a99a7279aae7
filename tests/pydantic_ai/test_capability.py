"""Pydantic AI's own features, under the capability."""

import json
import sys

import pytest
from fastmcp.client.transports import StdioTransport
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    ModelMessagesTypeAdapter,
    ModelResponse,
    ModelRetry,
    TextPart,
    Tool,
    ToolCallPart,
)
from pydantic_ai.capabilities import AbstractCapability, Capability
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.fallback import FallbackModel

from scripted_model import call, fail, say, use
from support.conversations import PARCEL, PARCEL_CALL, REFUND, REFUND_CALL, catalogue, offered, searches
from support.pydantic_ai_agents import model_for, pydantic_tools
from support.routes import REASONING, THINKING
from toolrank import Retriever
from toolrank_pydantic_ai import Toolrank

pytestmark = pytest.mark.anyio

CLAUDE = ("claude", "claude-opus-5-5", THINKING)
RESPONSES = ("responses", "gpt-5.4", REASONING)
CHAT = ("chat", "gpt-4.1")
every_api = pytest.mark.parametrize("route", [CLAUDE, RESPONSES, CHAT], ids=lambda route: route[0])
AIM = use("aim_telescope", {"star": "Vega"}, query="aim a telescope")


class Outcome(BaseModel):
    done: bool


class App:
    """An application with the catalogue's tools, which notes the calls that `ran`."""

    def __init__(self):
        self.ran = []
        self.tools = pydantic_tools(lambda *made: self.ran.append(made) or "ok", catalogue())

    def aim_telescope(self, star: str):
        """Aim the telescope at a star."""
        if star == "Sun":
            raise ModelRetry("Too bright.")
        self.ran.append(star)
        return "Aimed."

    def agent(self, route, *more, options=None, capabilities=(), **fields):
        capabilities = [*capabilities, Toolrank(retriever=Retriever(mode="keyword"), **options or {})]
        model = model_for(*route) if isinstance(route, tuple) else route
        return Agent(model, **{"tools": [*self.tools, *more], **fields}, capabilities=capabilities)


@pytest.fixture
def app(model):
    yield App()
    assert [one.refusal for one in model.requests if one.refusal and "Scripted" not in str(one.refusal)] == []


def reloaded(result):
    return ModelMessagesTypeAdapter.validate_json(result.all_messages_json())


@pytest.mark.parametrize("route", [("claude", "claude-sonnet-4-6"), RESPONSES, CHAT])
async def test_an_output_tool_ends_the_run_and_a_second_follows(model, app, route):
    end = call("final_result", {"done": True})
    model.script(use(*PARCEL_CALL, query=PARCEL), end, use(*PARCEL_CALL), end)
    agent = app.agent(route, output_type=Outcome)
    result = await agent.run("again", message_history=reloaded(await agent.run(REFUND)))
    assert (app.ran, result.output) == ([PARCEL_CALL] * 2, Outcome(done=True))


@every_api
async def test_a_found_tool_waits_for_approval_and_resumes_in_a_new_agent(model, app, route):
    def agent():
        aim = Tool(app.aim_telescope, requires_approval=True)
        return app.agent(route, aim, output_type=[str, DeferredToolRequests])

    model.script(AIM, say("Aimed."))
    async with agent().run_stream(REFUND) as paused:
        (asked,) = (await paused.get_output()).approvals
    assert (asked.tool_name, asked.args_as_dict(), app.ran) == ("aim_telescope", {"star": "Vega"}, [])
    approved = DeferredToolResults(approvals={asked.tool_call_id: True})
    result = await agent().run(message_history=reloaded(paused), deferred_tool_results=approved)
    assert (app.ran, result.output) == (["Vega"], "Aimed.")


async def test_the_access_filter_reads_deps_and_outranks_an_approval(model, app):
    options = {"allow": lambda tool, ctx: ctx.deps == "astronomer" or tool.name != "aim_telescope"}
    aim = Tool(app.aim_telescope, requires_approval=True)
    agent = app.agent(CHAT, aim, options=options, output_type=[str, DeferredToolRequests])
    model.script(AIM, say("I may not."))
    paused = await agent.run(REFUND, deps="astronomer")
    approved = paused.output.build_results(approve_all=True)
    await agent.run(message_history=reloaded(paused), deferred_tool_results=approved, deps="visitor")
    assert app.ran == []
    assert "not permitted" in model.requests[-1].text


@every_api
async def test_bad_arguments_and_a_tools_own_retry_reach_the_model(model, app, route):
    model.script(use("aim_telescope", {"star": 1}), use("aim_telescope", {"star": "Sun"}), AIM)
    await app.agent(route, Tool(app.aim_telescope, max_retries=2)).run(REFUND)
    assert app.ran == ["Vega"]
    assert "valid string" in model.requests[-1].text
    assert "Too bright" in model.requests[-1].text


async def test_an_unknown_name_gets_a_suggestion_and_not_the_whole_list(model, app):
    model.script(call("track_parcl", unseen=True), say("Sorry."))
    await app.agent(CHAT).run(REFUND)
    told = json.dumps(model.requests[-1].messages)
    assert "Did you mean track_parcel" in told
    assert "delete_file" not in told


async def test_stream_events_have_real_names_and_a_plain_run_does_not_stream(model, app):
    model.script(use(*PARCEL_CALL, query=PARCEL), say("Tomorrow."))
    agent = app.agent(CHAT)
    async with agent.run_stream_events(REFUND) as events:
        parts = [getattr(event, "part", None) async for event in events]
    calls = [part for part in parts if isinstance(part, ToolCallPart) and part.tool_name != "search_tools"]
    assert [(part.tool_name, part.args_as_dict()) for part in calls] == [PARCEL_CALL] * 3
    await agent.run(REFUND)
    assert not model.requests[-1].body.get("stream")


async def test_an_mcp_servers_tools_are_found_and_pinned_by_its_id(model, app):
    server = MCPToolset(
        StdioTransport(sys.executable, ["-m", "mcp_server_time"], keep_alive=False),
        id="time",
        init_timeout=120,
    )
    model.script(use("get_current_time", {"timezone": "Asia/Tokyo"}, query="current time in a timezone"))
    await app.agent(CLAUDE, toolsets=[server], options={"pinned": ["time/convert_*"]}).run(REFUND)
    assert {"convert_time", "get_current_time"} & {*offered(model.requests[0])} == {"convert_time"}
    assert "+09:00" in model.requests[-1].text


@every_api
async def test_tools_that_the_application_deferred_are_preloaded_and_found(model, app, route):
    model.script(use(*REFUND_CALL), use(*PARCEL_CALL, query=PARCEL))
    await app.agent(route, tools=[], toolsets=[FunctionToolset(app.tools).defer_loading()]).run(REFUND)
    assert app.ran == [REFUND_CALL, PARCEL_CALL]
    assert sum(map(searches, model.requests)) == 1


@every_api
async def test_a_deferred_capability_keeps_its_tools_until_it_is_loaded(model, app, route):
    sky = Capability(id="sky", description="Astronomy", tools=[Tool(app.aim_telescope)], defer_loading=True)
    model.script(call("load_capability", {"id": "sky"}), call("aim_telescope", {"star": "Vega"}))
    await app.agent(route, capabilities=[sky]).run("Aim the telescope")
    assert "aim_telescope" not in offered(model.requests[0])
    assert app.ran == ["Vega"]


@pytest.mark.parametrize("route", [RESPONSES, CHAT], ids=lambda route: route[0])
async def test_tools_that_turn_up_during_a_run_are_searched_and_not_all_shown(model, app, route):
    late = FunctionToolset([*app.tools[30:], Tool(app.aim_telescope)])
    toolsets = [late.filtered(lambda ctx, tool: ctx.run_step > 1)]
    model.script(use(catalogue()[0].name), AIM)
    await app.agent(route, tools=app.tools[:30], toolsets=toolsets).run(catalogue()[0].name)
    assert app.ran[-1] == "Vega"
    assert len(offered(model.requests[-1])) < 25


async def test_a_tool_of_the_applications_can_be_named_search_tools(model, app):
    own = Tool(app.aim_telescope, name="search_tools")

    def use_own(request):
        return use(next(name for name in offered(request) if "search_tools" in name), {"star": "Vega"})

    model.script(use_own, use(*PARCEL_CALL, query=PARCEL))
    await app.agent(CHAT, own).run("Aim the telescope")
    assert app.ran == ["Vega", PARCEL_CALL]


async def test_a_history_moves_between_models(model, app):
    model.script(use(*PARCEL_CALL, query=PARCEL), say("Soon."), *[use(*PARCEL_CALL), say("Soon.")] * 2)
    history = []
    for route in (CHAT, RESPONSES, CLAUDE):
        history = reloaded(await app.agent(route).run(REFUND, message_history=history))
    assert app.ran == [PARCEL_CALL] * 3
    assert sum(map(searches, model.requests)) == 1


async def test_a_fallback_model_gets_a_request_that_it_can_use(model, app):
    model.script(fail(500), use(*REFUND_CALL), use(*PARCEL_CALL, query=PARCEL))
    await app.agent(FallbackModel(model_for("claude", "claude-sonnet-4-6"), model_for(*CHAT))).run(REFUND)
    assert app.ran == [REFUND_CALL, PARCEL_CALL]


async def test_an_agent_with_other_tools_makes_its_own_selection_in_a_shared_history(model, app):
    first = await app.agent(CHAT).run(REFUND)
    rest = [tool for tool in app.tools if tool.name not in offered(model.requests[0])]
    await app.agent(CHAT, tools=rest).run(PARCEL, message_history=first.all_messages())
    assert "track_parcel" in model.requests[-1].visible


async def test_dispatched_arguments_that_are_no_object_are_retried_and_can_be_saved(model, app):
    model.script(call("call_tool", {"name": "aim_telescope", "arguments": ["Vega"]}), AIM)
    result = await app.agent(CHAT, Tool(app.aim_telescope)).run(REFUND)
    assert app.ran == ["Vega"]
    assert len(reloaded(result)) == len(result.all_messages())


async def test_another_capability_can_answer_for_the_model(app):
    class Cache(AbstractCapability):
        async def wrap_model_request(self, ctx, **given):
            return ModelResponse([TextPart("Cached.")])

    async with app.agent(CHAT, capabilities=[Cache()]).run_stream_events(REFUND) as events:
        *_, last = [event async for event in events]
    assert last.result.output == "Cached."
