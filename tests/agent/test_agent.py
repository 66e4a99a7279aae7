import json
import runpy
import time
from pathlib import Path

import anthropic
import openai
import pytest
from pydantic import BaseModel

from scripted_model import broken, call, compact, cut_off, fail, fallback, parallel, say, search, stop, use
from support.agents import FORMS, MODELS, CannedToolbox, Route
from support.conversations import EMAIL, EMAIL_CALL, PARCEL, PARCEL_CALL, REFUND, catalogue, offered
from support.mcp_servers import PIXEL
from toolrank import AgentError, Injected, Tool, Toolbox, ToolResult, UsageError, tool

TOTAL_SCHEMA = {"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}


class Total(BaseModel):
    total: int


@pytest.fixture(autouse=True)
def _nothing_is_refused(model, tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))
    yield
    assert not [one.refusal for one in model.requests if one.refusal and "Scripted" not in str(one.refusal)]


@pytest.fixture(params=MODELS)
def route(request):
    return Route(request.param)


@pytest.fixture(params=[(api, form) for api in MODELS for form in FORMS], ids="-".join)
def every_route(request):
    return Route(*request.param)


@pytest.fixture(params=[(api, form) for api in MODELS for form in FORMS[2:]], ids="-".join)
def streamed(request):
    return Route(*request.param)


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    def add(a: int = 0, b: int = 0) -> int:
        """Add two numbers."""
        ran.append((a, b))
        return a + b

    async def explode() -> str:
        """Always fails."""
        raise RuntimeError("out of fuel")

    return [add, explode]


def made(result):
    return [(call.name, answer.text) for call, answer in result.calls]


def test_a_refused_tool_that_has_a_source_is_left_out_of_a_short_list(model, route):
    tools = [Tool(name, source="files") for name in ("read", "wipe")]
    route(
        CannedToolbox(tools, lambda name, arguments: "ok"),
        "Hello",
        allow=lambda tool: tool.id != "files/wipe",
    )
    assert model.requests[0].visible == ["read"]


def test_calls_run_in_order_until_the_model_answers(model, every_route, tools):
    both = parallel(say("Adding."), call("add", {"a": 1, "b": 2}), call("add", {"a": 3, "b": 4}))
    model.script(both, call("add", {"a": 3, "b": 7}), say("It is 10."))
    result = every_route(tools, "Add 1, 2, 3 and 4", extra_headers={"x-trace": "t1"})
    assert made(result) == [("add", "3"), ("add", "7"), ("add", "10")]
    assert [one.text for one in model.requests[-1].results] == ["3", "7", "10"]
    assert (result.text, result.rounds, result.hit_round_limit, result.pending) == ("It is 10.", 3, False, [])
    assert (
        result.stop_reason
        == {"claude": "end_turn", "responses": "completed", "chat": "stop"}[every_route.api]
    )
    counted = result.usage["prompt_tokens" if every_route.api == "chat" else "input_tokens"]
    assert counted == sum(request.input_tokens for request in model.requests)
    assert all(request.headers["x-trace"] == "t1" for request in model.requests)


def test_events_tell_the_run_as_it_goes(model, streamed, tools):
    model.script(parallel(say("Adding."), call("add", {"a": 1, "b": 2})), say("It is 3."))
    result = streamed(tools, "Add")
    kinds = [event.type for event in streamed.events]
    assert kinds == ["start", "text", "text", "tool_call", "tool_result", "text", "text", "stop"]
    assert "".join(event.text for event in streamed.events) == "Adding.It is 3."
    assert [(streamed.events[3].call, streamed.events[4].result)] == result.calls


def test_closing_a_stream_ends_the_run(model, route, tools, ran):
    model.script(call("add"))
    with route.client() as client:
        events = Route(route.api, "stream").start(client, tools, "Add")
        assert [next(events).type, next(events).type] == ["start", "tool_call"]
        events.close()
    assert (ran, len(model.requests)) == ([], 1)


def test_a_rate_limit_is_waited_out_and_no_tool_runs_twice(model, every_route, tools, ran):
    model.script(call("add", {"a": 1}), fail(429, retry_after=0.05), fail(529), say("One."))
    started = time.monotonic()
    result = every_route(tools, "Add")
    assert time.monotonic() - started >= 0.05
    assert (result.text, result.rounds, ran, len(model.requests)) == ("One.", 2, [(1, 0)], 4)


def test_an_overloaded_api_is_an_error_from_which_the_run_can_go_on(model, every_route, tools, ran):
    model.script(call("add", {"a": 1}), *[fail(529)] * 3, say("One."))
    with pytest.raises(AgentError, match=r"after 1 tool call.*529") as caught:
        every_route(tools, "Add")
    assert isinstance(caught.value.__cause__, anthropic.APIStatusError | openai.APIStatusError)
    assert made(caught.value.result) == [("add", "1")]
    assert every_route(tools, caught.value.result.messages).text == "One."
    assert ran == [(1, 0)]


@pytest.mark.parametrize("error_event", [False, True])
def test_a_broken_stream_runs_nothing_more(model, streamed, tools, ran, error_event):
    both = parallel(call("add", {"a": 2}), call("add", {"a": 3}), call("add", {"a": 4}))
    model.script(call("add", {"a": 1}), broken(both, error_event=error_event))
    with pytest.raises(AgentError) as caught:
        streamed(tools, "Add")
    assert made(caught.value.result) == [("add", "1")]
    assert (ran, len(model.requests)) == ([(1, 0)], 2)


def test_a_tool_that_raises_or_does_not_exist_is_reported_to_the_model(model, every_route, tools):
    model.script(parallel(call("explode"), call("ad", unseen=True), call("add", {"a": "x"})), say("Sorry."))
    result = every_route(tools, "Go")
    assert [answer.is_error for _, answer in result.calls] == [True] * 3
    told = [one.text for one in model.requests[-1].results]
    assert all(map(str.__contains__, told, ["out of fuel", "Did you mean add?", "Invalid arguments"]))
    assert result.text == "Sorry."


def test_malformed_arguments_are_never_run(model, streamed, tools, ran):
    model.script(call("add", '{"a": 1,'), call("add", "[1]"), call("add", {"a": 1}), say("One."))
    result = streamed(tools, "Add")
    assert ran == [(1, 0)]
    assert [answer.is_error for _, answer in result.calls] == [True, True, False]
    assert "valid JSON" in model.requests[1].results[0].text


def test_a_call_cut_off_by_the_token_limit_is_never_run(model, every_route, tools, ran):
    model.script(cut_off(call("add", {"a": 1, "b": 2})), say("Again."))
    result = every_route(tools, "Add")
    assert result.stop_reason in ("max_tokens", "max_output_tokens", "length")
    assert (ran, result.pending, result.rounds) == ([], [], 1)
    assert every_route(tools, result.messages).text == "Again."


@pytest.mark.parametrize("step", [use(*PARCEL_CALL), search(EMAIL)], ids=["calls", "searches"])
def test_a_model_that_never_stops_meets_the_round_limit(model, route, step):
    model.script(lambda request: step)
    result = route(CannedToolbox(catalogue()), PARCEL, max_rounds=3)
    assert result.hit_round_limit
    assert result.rounds == len(model.requests) == len(result.calls) + len(result.searches) == 3


def test_an_answer_in_the_last_round_is_not_the_limit(route, tools):
    assert not route(tools, "Hello", max_rounds=1).hit_round_limit


@pytest.mark.parametrize("named", [True, False])
def test_a_forced_choice_holds_for_one_round(model, route, tools, named):
    choice = route.forcing("add") if named else {"type": "any"} if route.api == "claude" else "required"
    model.script(call("add"), say("Zero."))
    route(tools, "Add", tool_choice=choice)
    auto = {"type": "auto"} if route.api == "claude" else "auto"
    assert [request.body["tool_choice"] for request in model.requests] == [choice, auto]


def test_forbidding_tools_holds_throughout(model, route, tools):
    choice = {"type": "none"} if route.api == "claude" else "none"
    model.script(say("Three."), say('{"total": 3}'))
    route(tools, "Add", tool_choice=choice, output=Total)
    assert [request.body["tool_choice"] for request in model.requests] == [choice, choice]


@pytest.mark.parametrize("loading", [None, "bind", "dispatch"])
def test_calls_it_cannot_run_go_back_to_the_caller(model, route, loading):
    toolbox, options = (
        CannedToolbox(catalogue()),
        {"tools": [route.definition("ask_user")], "loading": loading},
    )
    if (route.api, loading) == ("claude", "bind"):
        # While Claude thinks, a bound list cannot grow, so there is no search tool.
        options["thinking"] = {"type": "disabled"}
    mixed = parallel(search("xylophone parcel"), call("ask_user", {"question": "Sure?"}), use(*EMAIL_CALL))
    model.script(mixed, use(*PARCEL_CALL), say("Sent."))
    first = route(toolbox, EMAIL, **options)
    (asked,) = first.pending
    assert (asked.name, asked.arguments, made(first)) == (
        "ask_user",
        {"question": "Sure?"},
        [("send_email", "ok")],
    )
    second = route(toolbox, first.messages, results={asked.id: "yes"}, **options)
    assert {one.name: one.text for one in model.requests[1].results}["ask_user"] == "yes"
    assert (second.text, second.searches, made(second)) == ("Sent.", [], [("track_parcel", "ok")])


def test_claude_takes_the_callers_own_result_message(model, tools):
    route = Route("claude")
    model.script(parallel(call("ask_user"), call("add")), say("Fine."))
    first = route(tools, "Add", tools=[route.definition("ask_user")])
    answer = {"type": "tool_result", "tool_use_id": first.pending[0].id, "content": "yes"}
    route(tools, [*first.messages, {"role": "user", "content": [answer]}])
    assert len(model.requests[1].messages[-1]["content"]) == 2


@pytest.mark.parametrize(("output", "expected"), [(Total, Total(total=3)), (TOTAL_SCHEMA, {"total": 3})])
def test_an_invalid_answer_is_asked_for_again_with_its_problems(model, route, output, expected):
    seen = []
    model.script(say("Three."), say('{"total": "x"}'), say('Here:\n```json\n{"total": 3}\n```'))
    result = route(CannedToolbox(catalogue()), REFUND, output=output, on_select=seen.append)
    assert result.output == expected
    first, second, third = (request.text for request in model.requests)
    assert "JSON Schema" in first
    assert "Invalid JSON" in second
    assert "- total: " in third
    assert seen[0].query == REFUND


def test_a_third_invalid_answer_is_an_error(model, route, tools):
    model.script(call("add"), lambda request: say("{}"))
    with pytest.raises(AgentError, match=r"still not valid:\n- total: Field required") as caught:
        route(tools, "Add", output=Total)
    assert (caught.value.result.text, caught.value.result.rounds) == ("{}", 4)


def test_asking_for_a_schema_later_keeps_claudes_thinking_valid(model):
    route, toolbox, thinking = Route("claude"), CannedToolbox(catalogue()), {"type": "adaptive"}
    model.script(use(*PARCEL_CALL, query=PARCEL), say("Tomorrow."), say('{"total": 1}'))
    first = route(toolbox, REFUND, thinking=thinking)
    second = route(toolbox, [*first.messages, route.user("How many?")], thinking=thinking, output=Total)
    assert second.output.total == 1
    assert model.requests[-1].body["thinking"] == thinking


@pytest.mark.parametrize("loading", [None, "dispatch"])
def test_tools_keep_their_ids_and_examples(model, route, loading):
    twins = [Tool("search_tools", "Find a wrench", source=source) for source in ("shed", "garage")]
    ours = Tool("call_tool", "Phone a spanner", source="shed", examples=["wake the quokka"])
    ran, seen = [], []
    toolbox = CannedToolbox([*catalogue(), *twins, ours], lambda name, arguments: ran.append(name))

    def using(word):
        return lambda request: use(next(name for name in offered(request) if word in name))

    model.script(using("garage"), using("call_tool"), say("Done."))
    route(toolbox, "wake the quokka", pinned=["garage/search_tools"], on_select=seen.append, loading=loading)
    assert ran == ["garage/search_tools", "shed/call_tool"]
    assert ours in seen[0].tools


def test_a_wrapped_client_lends_its_options_and_rewrites_nothing(model, route):
    seen = []
    client = route.package.with_tool_search(route.client(), k=25, loading="bind", on_select=seen.append)
    route(
        CannedToolbox(catalogue()),
        "list the customer payments, tickets, email and events",
        client,
        pinned=["delete_file"],
    )
    assert len(seen) == 1
    assert len(offered(model.requests[0])) == 26


def test_searches_on_chat_stay_under_the_cap(model):
    model.script(search(PARCEL), use(*PARCEL_CALL), say("Tomorrow."))
    pinned = [one.name for one in catalogue() if one.name != "track_parcel"][:125]
    Route("chat")(CannedToolbox(catalogue()), REFUND, pinned=pinned)
    assert [len(request.tools) for request in model.requests] == [128] * 3


def test_injected_values_and_approval_apply(model, route):
    def whoami(user: Injected[str]) -> str:
        return user

    asked = []
    toolbox = Toolbox([whoami], approve=lambda call, tool: asked.append(call.id) or True)
    model.script(call("whoami"), say("Ada."), parallel(call("whoami"), call("whoami")))
    result = route(toolbox, "Who?", inject={"user": "ada"})
    assert (made(result), asked) == ([("whoami", "ada")], [result.calls[0][0].id])
    with pytest.raises(AgentError, match="user") as caught:
        route(toolbox, "Who?")
    assert route(toolbox, caught.value.result.messages).text == "Done."


@pytest.mark.parametrize("api", ["claude", "responses"])
def test_an_image_is_shown_to_the_model(model, api):
    picture = tool(
        lambda: ToolResult(({"type": "image", "mimeType": "image/png", "data": PIXEL},)), name="snap"
    )
    model.script(call("snap"))
    Route(api)([picture], "Look")
    assert PIXEL in json.dumps(model.requests[1].body)


def test_the_callers_betas_stay_beside_ours(model):
    Route("claude")(CannedToolbox(catalogue()), REFUND, betas=["theirs"])
    assert model.requests[0].headers["anthropic-beta"].startswith("theirs,mid-conversation")


def test_an_empty_toolbox_is_a_plain_question(model, route):
    assert route([], "Hello").text == "Done."
    assert "tools" not in model.requests[0].body


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ("", {}, "must be text or a list of messages"),
        (["hi"], {}, "must be text or a list of messages"),
        ("hi", {"max_rounds": 0}, "positive integer"),
        ("hi", {"stream": True}, "use stream_agent"),
        ("hi", {"loading": "eager"}, "loading must be"),
        ("hi", {"output": {"type": "thing"}}, "output must be"),
        ("hi", {"output": "json"}, "output must be"),
        ("hi", {"tools": [print]}, "Functions go in the toolbox"),
        ("hi", {"tools": [{"name": "add"}]}, "in both"),
    ],
)
def test_mistakes_are_refused_before_any_request(model, route, tools, prompt, options, message):
    with pytest.raises(UsageError, match=message):
        route(tools, prompt, **options)
    assert model.requests == []


def test_a_client_of_the_wrong_kind_is_refused(route):
    with pytest.raises(UsageError, match="an async client, use arun_agent"):
        route.start(Route(route.api, "arun").client(), [], "hi")


@pytest.mark.parametrize("name", ["claude_agent.py", "openai_agent.py"])
def test_the_example_takes_two_searches_and_three_calls(capsys, name):
    path = Path(__file__).parents[2] / "examples" / name
    result = runpy.run_path(str(path))["result"]
    assert len(result.searches) == 2
    assert [answer.is_error for _, answer in result.calls] == [False] * 3
    assert "scripted" in capsys.readouterr().out
    assert len(path.read_text().splitlines()) < 30


@pytest.mark.parametrize("form", ["run", "stream"])
@pytest.mark.parametrize("reason", ["schema_enforcement_failed", "server_timeout", "refusal", "end_turn"])
def test_claudes_calls_run_on_tool_use_alone(model, tools, ran, form, reason):
    model.script(stop(call("add", {"a": 1}), reason))
    route = Route("claude", form)
    result = route(tools, "Add")
    assert (ran, result.stop_reason, result.rounds) == ([], reason, 1)
    assert route(tools, [*result.messages, route.user("Again")]).text == "Done."


@pytest.mark.parametrize("form", ["run", "stream"])
def test_a_run_goes_on_after_compaction_and_after_a_fallback(model, tools, ran, form):
    swapped = parallel(call("add", {"a": 1}), fallback("claude-opus-4-8"), call("add", {"a": 2}))
    model.script(compact("The user wants a sum.", pause=True), swapped, say("Two."))
    assert Route("claude", form)(tools, "Add").text == "Two."
    assert ran == [(2, 0)]
