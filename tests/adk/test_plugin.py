"""The plugin among ADK's own features."""

import json
import sys

import pytest
from google.adk.agents import SequentialAgent
from google.adk.plugins import BasePlugin
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import AgentTool, FunctionTool, LongRunningFunctionTool, google_search, load_memory
from google.adk.tools.base_toolset import BaseToolset
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from google.genai import types
from mcp import StdioServerParameters
from pydantic import BaseModel

import toolrank_adk
from scripted_model import call, parallel, say, search, use
from support import adk
from support.conversations import EMAIL, PARCEL, PARCEL_CALL, REFUND, REFUND_CALL, catalogue, offered
from support.routes.event_loop import wait_for
from toolrank import Retriever, Tool, UsageError

pytestmark = pytest.mark.usefixtures("model")


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    return adk.adk_tools(catalogue(), lambda *made: ran.append(made) or "ok")


def runner(root, sessions=None, **options):
    return adk.runner(root, sessions, retriever=Retriever(mode="keyword"), **options)


def calls(events):
    return [
        (one.name, one.args) for event in events if not event.partial for one in event.get_function_calls()
    ]


def state(app):
    return wait_for(app.session_service.get_session, app_name="app", user_id="u", session_id="s").state


def test_the_public_surface_and_a_wrong_option():
    assert toolrank_adk.__all__ == ["ToolrankPlugin"]
    with pytest.raises(UsageError, match="k must be"):
        toolrank_adk.ToolrankPlugin(k=0)


@pytest.mark.parametrize("stream", [False, True])
def test_events_and_callbacks_have_the_real_name_and_the_model_reads_its_own_call(model, tools, stream):
    seen = []
    root = adk.agent(
        tools,
        after_model_callback=lambda callback_context, llm_response: seen.append("reply"),
        before_tool_callback=lambda tool, args, tool_context: seen.append(tool.name),
    )
    model.script(use(*PARCEL_CALL, query=PARCEL), say("Tomorrow."))
    events = adk.send(runner(root), REFUND, stream=stream)
    assert calls(events) == [("search_tools", {"query": PARCEL}), PARCEL_CALL]
    assert "call_tool" not in [one.name for event in events for one in event.get_function_calls()]
    assert set(seen) == {"reply", "track_parcel"}
    assert any(event.partial for event in events) == stream
    made = model.requests[1].reply["candidates"][0]["content"]["parts"][0]
    assert model.requests[2].messages[-2]["parts"][0] == made


def test_what_was_shown_survives_in_a_persistent_session(model, tools, ran, tmp_path):
    def restarted():
        return runner(adk.agent(tools), SqliteSessionService(str(tmp_path / "sessions.db")), loading="bind")

    model.script(parallel(search(PARCEL), search(EMAIL)), say("Which?"), call(*PARCEL_CALL), say("Done."))
    adk.send(restarted(), REFUND)
    adk.send(app := restarted(), "yes, do it")
    assert model.requests[2].tools == model.requests[1].tools
    assert {"create_refund", "track_parcel", "send_email"} <= {*state(app)["toolrank:assistant"]["names"]}
    assert ran == [PARCEL_CALL]


def test_each_agent_has_its_own_tools_and_can_always_transfer(model, tools, ran):
    parcels = adk.agent([tool for tool in tools if tool.name != "create_refund"], "parcels")
    root = adk.agent([tool for tool in tools if tool.name != "track_parcel"], sub_agents=[parcels])
    model.script(
        call("transfer_to_agent", {"agent_name": "parcels"}),
        call(*PARCEL_CALL),
        say("Tomorrow."),
        call("transfer_to_agent", {"agent_name": "assistant"}),
        use(*REFUND_CALL),
        say("Refunded."),
    )
    app = runner(root)
    adk.send(app, PARCEL)
    adk.send(app, REFUND)
    assert ran == [PARCEL_CALL, REFUND_CALL]
    assert len(model.requests) == 6
    assert all(len(offered(request)) < 30 for request in model.requests)
    assert "create_refund" not in state(app)["toolrank:parcels"]["names"]
    assert "create_refund" in state(app)["toolrank:assistant"]["names"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_later_agent_is_ranked_by_the_request_and_not_by_what_others_said(model, tools):
    seen, steps = [], [adk.agent([], "greeter"), adk.agent(tools)]
    model.script(say("Let us talk about the weather."), call(*PARCEL_CALL))
    adk.send(runner(SequentialAgent(name="steps", sub_agents=steps), on_select=seen.append), PARCEL)
    assert seen[0].query == PARCEL


def test_an_agent_that_is_a_tool_starts_afresh_each_time(model, tools, ran):
    root = adk.agent([AgentTool(adk.agent(tools, "clerk"))])
    model.script(
        *(call("clerk", {"request": REFUND}), call(*REFUND_CALL), say("Refunded.")),
        *(call("clerk", {"request": PARCEL}), call(*PARCEL_CALL), say("Tomorrow.")),
    )
    adk.send(runner(root), "Do both")
    assert ran == [REFUND_CALL, PARCEL_CALL]
    assert "create_refund" not in offered(model.requests[4])


def test_delegates_and_adks_own_tools_are_always_shown(model, tools):
    helper = adk.agent([], "zoologist", mode="single_turn", description="Xylophone")
    adk.send(runner(adk.agent([*tools, load_memory, google_search], sub_agents=[helper])), REFUND)
    (request,) = model.requests
    assert {"zoologist", "load_memory"} <= set(request.visible)
    assert {"googleSearch": {}} in request.body["tools"]


def test_an_output_schema_works_under_a_filter_that_does_not_know_of_it(model, tools, ran):
    class Outcome(BaseModel):
        refunded: bool

    model.script(call(*REFUND_CALL), call("set_model_response", {"refunded": True}))
    root = adk.agent(tools, output_schema=Outcome, output_key="outcome", model=adk.llm("gemini-2.5-flash"))
    adk.send(app := runner(root, allow=lambda tool: "refund" in tool.name), REFUND)
    assert state(app)["outcome"] == {"refunded": True}
    assert "track_parcel" not in json.dumps(state(app))


@pytest.mark.parametrize(("confirmed", "revoked"), [(True, False), (False, False), (True, True)])
def test_a_dispatched_call_waits_for_confirmation(model, tools, ran, confirmed, revoked):
    def aim_telescope(star: str):
        """Aim the telescope at a star."""
        ran.append(star)

    root = adk.agent([*tools, FunctionTool(aim_telescope, require_confirmation=True)])
    model.script(use("aim_telescope", {"star": "Vega"}), say("Done."))
    events = adk.send(app := runner(root), REFUND)
    asked = next(one for event in events for one in event.get_function_calls() if one.name.startswith("adk_"))
    assert asked.args["originalFunctionCall"]["name"] == "aim_telescope"
    assert ran == []
    answer = types.FunctionResponse(id=asked.id, name=asked.name, response={"confirmed": confirmed})
    later = runner(root, app.session_service, allow=lambda tool: not (revoked and "aim" in tool.name))
    adk.send(later, types.Part(function_response=answer))
    assert ran == ["Vega"] * (confirmed and not revoked)
    assert model.pending == []


def test_a_dispatched_call_can_be_long_running(model, tools):
    def aim_telescope():
        """Aim the telescope at a star."""

    model.script(use("aim_telescope"))
    events = adk.send(runner(adk.agent([*tools, LongRunningFunctionTool(aim_telescope)])), REFUND)
    assert events[-1].long_running_tool_ids == {events[-1].get_function_calls()[0].id}


def test_a_toolset_is_covered_and_the_filter_gets_metadata_and_the_context(model, tools, ran):
    class Shop(BaseToolset):
        async def get_tools(self, readonly_context=None):
            return tools

    next(tool for tool in tools if tool.name == "create_refund").custom_metadata = {"only": "boss"}
    model.script(use("shop_track_parcel", query=PARCEL), say("Done."))
    root = adk.agent([Shop(tool_name_prefix="shop")])
    adk.send(runner(root, allow=lambda tool, run: tool.metadata.get("only", "u") == run.user_id), REFUND)
    assert ran == [("shop_track_parcel", {})]
    assert "shop_create_refund" not in offered(model.requests[-1])


@pytest.mark.parametrize("loading", [None, "bind"])
def test_mcp_tools_are_ranked_without_adks_marks_and_shown_with_them(model, tools, loading):
    server = StdioServerParameters(command=sys.executable, args=["-m", "mcp_server_time"])
    toolset, seen = McpToolset(connection_params=StdioConnectionParams(server_params=server, timeout=60)), []
    app = runner(adk.agent([*tools, toolset]), loading=loading, on_select=seen.append)
    model.script(use("get_current_time", {"timezone": "Asia/Tokyo"}), say("Late."))

    async def converse():
        async with app:
            await adk.asend(app, REFUND)

    wait_for(converse)
    (found,) = [tool for tool in seen[1].tools if tool.name == "get_current_time"]
    assert "UNTRUSTED" not in json.dumps(found.to_dict())
    assert found.annotations["readOnlyHint"]
    last = model.requests[-1]
    assert "+09:00" in last.results[-1].text
    for told in [last.results[0].text, *(json.dumps(one) for one in last.tools if one["name"] == found.name)]:
        assert told.count(found.description) == 1
        assert told.partition(found.description)[0].removesuffix("\\n").endswith("DESCRIPTION>>>")


def test_names_and_keys_that_gemini_refuses_are_mapped_back(model, tools, ran):
    schema = {"type": "object", "properties": {"layer-height": {"type": "number"}}}
    (printer,) = adk.adk_tools([Tool("3d/print", "Print a figurine", schema)], tools[0].run)

    def print_it(request):
        (shown,) = [one for name, one in request.shown.items() if "3d" in name]
        return call(shown.name, dict.fromkeys(shown.schema["properties"], 2))

    model.script(print_it, say("Printed."))
    adk.send(runner(adk.agent([*tools, printer])), "Print a figurine")
    assert ran == [("3d/print", {"layer-height": 2})]


def test_a_declaration_in_geminis_own_schema_is_read(model, tools):
    (printer,) = adk.adk_tools([Tool("print_figurine", "Print a figurine")])
    schema = types.Schema(type="OBJECT", properties={"height": types.Schema(type="NUMBER")})
    printer._get_declaration = lambda: types.FunctionDeclaration(name=printer.name, parameters=schema)
    adk.send(runner(adk.agent([*tools, printer])), "Print a figurine")
    assert model.requests[0].shown["print_figurine"].schema["properties"] == {"height": {"type": "number"}}


def test_the_applications_own_search_tools_keeps_its_name(model, tools, ran):
    (own,) = adk.adk_tools([Tool("search_tools", "Look for hammers in the shed")], tools[0].run)

    def look(request):
        return call(next(name for name in request.visible if name.startswith("search_tools_")))

    model.script(look, use(*PARCEL_CALL, query=PARCEL), say("Done."))
    adk.send(runner(adk.agent([*tools, own])), "Look for hammers in the shed")
    assert ran == [("search_tools", {}), PARCEL_CALL]


@pytest.mark.parametrize(
    ("made", "answer"),
    [
        (call("track_parcle", unseen=True), "Did you mean track_parcel"),
        (call("call_tool", {"name": "track_parcle"}), "Did you mean track_parcel"),
        (call("call_tool", {"name": "track_parcel", "arguments": "{"}), "one JSON object"),
        (call("call_tool", {}), "call_tool takes"),
    ],
)
def test_a_wrong_call_gets_a_short_answer(model, tools, ran, made, answer):
    model.script(made, say("Sorry."))
    adk.send(runner(adk.agent(tools)), REFUND)
    (result,) = model.requests[-1].results
    assert answer in result.text
    assert "delete_file" not in result.text
    assert ran == []


def test_a_request_that_cannot_be_read_goes_out_whole_unless_there_is_a_filter(model, tools, caplog):
    class Spoiling(BasePlugin):
        async def before_model_callback(self, *, callback_context, llm_request):
            callback_context.state["toolrank:assistant"] = "not what was kept"
            llm_request.contents = [types.ModelContent("Hello."), *llm_request.contents]

    adk.send(runner(adk.agent(tools), plugins=[Spoiling("spoiling")]), REFUND)
    assert len(model.requests[0].visible) == len(tools)
    assert "could not be read" in caplog.text
    with pytest.raises(RuntimeError, match="toolrank"):
        adk.send(runner(adk.agent(tools), plugins=[Spoiling("spoiling")], allow=lambda tool: True), REFUND)
