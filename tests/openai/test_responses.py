"""Searches answered inside one Responses call."""

import json
import subprocess
import sys
import threading

import httpx2
import openai
import pydantic
import pytest

from scripted_model import broken, call, cut_off, fail, parallel, say, search, use
from support.conversations import (
    EMAIL,
    EMAIL_CALL,
    PARCEL,
    PARCEL_CALL,
    REFUND,
    REFUND_CALL,
    catalogue,
    offered,
    unchanged,
)
from support.openai_apps import functions, hosted, results, user, wrapped
from toolrank import Retriever, Tool
from toolrank._dialects.rounds import MAX_SEARCH_ROUNDS

SEARCHED = ["tool_search_call", "tool_search_output"]
ROUTES = {
    "native": ("gpt-5.4", None),
    "other model": ("gpt-4.1", None),
    "bind": ("gpt-4.1", "bind"),
    "dispatch": ("gpt-4.1", "dispatch"),
}


def kinds(response):
    return [item.type for item in response.output]


def whole(client, **fields):
    return client.responses.create(**fields)


def streamed(client, **fields):
    with client.responses.stream(**fields) as stream:
        return stream.get_final_response()


@pytest.fixture(params=ROUTES)
def route(request):
    """A client, and the fields of a request with a long plain list."""
    name, loading = ROUTES[request.param]
    return wrapped(loading=loading), {"model": name, "tools": functions()}


@pytest.mark.parametrize("ask", [whole, streamed])
def test_code_for_hosted_search_gets_the_hosted_shape(model, ask):
    def shape(client):
        model.script(search("refund a payment"), call(*REFUND_CALL))
        response = ask(client, model="gpt-5.4", input=REFUND, tools=tools)
        searched, loaded, called = response.output
        definition = next(tool.to_dict() for tool in loaded.tools if tool.name == "create_refund")
        marks = [(item.type, item.execution, item.call_id, item.status) for item in (searched, loaded)]
        return response, (marks, searched.arguments, definition, called.name, called.namespace)

    tools = hosted()
    _, expected = shape(openai.OpenAI())
    with unchanged(tools):
        response, got = shape(wrapped())
    assert got == expected
    _, first, second = model.requests
    assert [(tool["type"], tool["execution"]) for tool in first.tools] == [("tool_search", "client")]
    assert second.tools == first.tools
    assert response.id == second.reply["id"]
    assert response.usage.input_tokens == first.input_tokens + second.input_tokens
    assert response.usage.output_tokens == 20


def test_what_the_caller_did_not_defer_stays_visible(model):
    tools = [{"type": "web_search"}, *hosted()]
    del tools[-1]["defer_loading"]
    wrapped().responses.create(model="gpt-5.4", input=REFUND, tools=tools)
    assert model.requests[0].visible == [tools[-1]["name"]]
    assert {"type": "web_search"} in model.requests[0].tools


def test_namespaces_keep_tools_of_one_name_apart(model):
    def namespace(name, thing):
        member = {"type": "function", "name": "find", "description": f"Find {thing}", "defer_loading": True}
        member["parameters"] = {"type": "object", "properties": {}}
        return {"type": "namespace", "name": name, "description": name, "tools": [member]}

    client, tools = (
        wrapped(k=1),
        [{"type": "tool_search"}, namespace("crm", "customers"), namespace("hr", "staff")],
    )
    model.script(search("staff"), call("find"))
    response = client.responses.create(model="gpt-5.4", input="Who is Ada?", tools=tools)
    assert [tool.to_dict() for tool in response.output[1].tools] == [tools[2]]
    assert (response.output[2].namespace, response.output[2].name) == ("hr", "find")
    history = [user("Who is Ada?"), *response.output, *results(response)]
    assert client.responses.create(model="gpt-5.4", input=history, tools=tools).output_text == "Done."


@pytest.mark.parametrize("dump", [lambda item: item, lambda item: item.model_dump(exclude_none=True)])
def test_replayed_history_is_what_the_api_saw(model, route, dump):
    client, fields = route
    fields["tools"] = hosted()
    searches = parallel(say("Looking."), search(PARCEL), search("xylophone zeppelin"))
    model.script(searches, search(EMAIL), use(*PARCEL_CALL), use(*EMAIL_CALL))
    response = client.responses.create(input=REFUND, reasoning={"effort": "low"}, **fields)
    assert kinds(response).count("tool_search_output") == 3
    history = [user(REFUND), *map(dump, response.output), *results(response)]
    client.responses.create(input=history, **fields)
    _, second, third, fourth = model.requests
    assert third.messages[: len(second.messages)] == second.messages
    assert fourth.messages[: len(third.messages)] == third.messages
    assert fourth.tools == third.tools
    assert "toolrank" not in json.dumps(fourth.body)


@pytest.mark.parametrize("ask", [whole, streamed])
@pytest.mark.parametrize("keeps_ledger", [True, False])
def test_a_plain_list_gets_a_plain_reply_that_can_be_replayed(
    model, route, ask, keeps_ledger, monkeypatch, tmp_path
):
    client, fields = route
    model.script(search(EMAIL), use(*PARCEL_CALL), use(*PARCEL_CALL))
    response = ask(client, input=REFUND, reasoning={"effort": "low"}, **fields)
    assert kinds(response) == ["reasoning"] * 3 + ["function_call"]
    assert (response.output[-1].name, response.output[-1].namespace) == ("track_parcel", None)
    assert response.usage.input_tokens == sum(request.input_tokens for request in model.requests)
    if not keeps_ledger:
        monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))
    ask(client, input=[user(REFUND), *response.output, *results(response)], **fields)
    assert len(model.requests) == 4
    assert [item.get("type") for item in model.requests[-1].messages].count("reasoning") == 1
    assert ("send_email" in offered(model.requests[-1])) == keeps_ledger


def test_code_for_hosted_search_works_on_a_server_that_only_has_functions(model):
    model.options.functions_only = True
    model.script(use(*PARCEL_CALL), say("Tomorrow."))
    client, fields = wrapped(), {"model": "qwen3", "tools": hosted()}
    response = client.responses.create(input=REFUND, **fields)
    assert "create_refund" in model.requests[0].visible
    assert (kinds(response), response.output[-1].name) == ([*SEARCHED, "function_call"], "track_parcel")
    history = [user(REFUND), *response.output, *results(response)]
    assert client.responses.create(input=history, **fields).output_text == "Tomorrow."


def test_a_namespace_that_the_caller_never_made_is_hidden_and_sent_back(model):
    model.script(call(*REFUND_CALL, namespace="create_refund"), say("Done."))
    client, fields = wrapped(), {"model": "gpt-5.4", "tools": functions()}
    response = client.responses.create(input=REFUND, **fields)
    assert response.output[0].namespace is None
    client.responses.create(input=[user(REFUND), *response.output, *results(response)], **fields)
    assert model.requests[-1].messages[-2]["namespace"] == "create_refund"


def test_history_without_ids_still_continues(model, route):
    client, fields = route
    model.script(search(PARCEL), use(*PARCEL_CALL), use(*PARCEL_CALL))
    response = client.responses.create(input=REFUND, **fields)
    items = [item.model_dump(exclude={"id"}, exclude_none=True) for item in response.output]
    response = client.responses.create(input=[user(REFUND), *items, *results(response)], **fields)
    assert kinds(response) == ["function_call"]
    assert "server" not in [item.get("execution") for item in model.requests[-1].messages]


@pytest.mark.parametrize("ask", [whole, streamed])
def test_the_callers_own_tool_named_search_tools_is_the_callers_to_run(model, route, ask):
    client, fields = route
    fields["tools"] += functions([Tool("search_tools", "Look for a hammer in the workshop")])
    model.script(lambda request: use(next(name for name in offered(request) if "search_tools" in name)))
    response = ask(client, input="Look for a hammer in the workshop", **fields)
    assert [(item.type, item.name) for item in response.output] == [("function_call", "search_tools")]


CONTINUE = """
import json, sys, openai, toolrank, toolrank_openai
client = toolrank_openai.with_tool_search(openai.OpenAI(), retriever=toolrank.Retriever(mode="keyword"))
client.responses.create(**json.load(sys.stdin))
"""


def test_a_new_process_with_no_ledger_continues_from_history(model, monkeypatch, tmp_path):
    model.script(search(PARCEL), call(*PARCEL_CALL))
    response = wrapped().responses.create(model="gpt-5.4", input=PARCEL, tools=hosted())
    history = [user(PARCEL), *(item.to_dict() for item in response.output), *results(response)]
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))
    body = json.dumps({"model": "gpt-5.4", "input": history, "tools": hosted()})
    subprocess.run([sys.executable, "-c", CONTINUE], input=body, text=True, check=True)
    _, before, after = model.requests
    assert after.tools == before.tools
    assert after.messages == [*before.messages, *before.reply["output"], history[-1]]


def test_searches_that_openai_ran_stay_in_history(model):
    model.script(search("refund a payment"), call(*REFUND_CALL))
    response = openai.OpenAI().responses.create(model="gpt-5.4", input=REFUND, tools=hosted())
    history = [user(REFUND), *(item.to_dict() for item in response.output), *results(response)]
    wrapped().responses.create(model="gpt-5.4", input=history, tools=hosted())
    assert model.requests[-1].messages == history


@pytest.mark.parametrize("ask", [whole, streamed])
@pytest.mark.parametrize("stored", [True, False])
def test_a_search_beside_a_real_call_is_answered_with_the_next_request(model, route, ask, stored):
    client, fields = route
    model.script(parallel(search(PARCEL), use(*REFUND_CALL)), use(*PARCEL_CALL))
    response = ask(client, input=REFUND, **fields)
    assert kinds(response) == ["function_call"]
    if stored:
        response = ask(client, input=results(response), previous_response_id=response.id, **fields)
    else:
        response = ask(client, input=[user(REFUND), *response.output, *results(response)], **fields)
    assert [item.name for item in response.output] == ["track_parcel"]


def test_the_ledger_keeps_an_owed_answer_but_not_its_query(model, route, monkeypatch, tmp_path):
    client, fields = route
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))
    model.script(parallel(search(f"{PARCEL} for Philippa"), use(*REFUND_CALL)))
    client.responses.create(input=REFUND, **fields)
    kept = b"".join(path.read_bytes() for path in tmp_path.glob("cache*"))
    assert b"track_parcel" in kept
    assert b"Philippa" not in kept


def test_a_stream_that_spoke_before_it_searched_can_be_continued(model, route):
    client, fields = route
    model.script(parallel(say("Looking."), search(PARCEL)), use(*PARCEL_CALL))
    response = streamed(client, input=REFUND, **fields)
    assert response.id == model.requests[0].reply["id"]
    after = streamed(client, input=results(response), previous_response_id=response.id, **fields)
    assert model.requests[2].body["previous_response_id"] == model.requests[1].reply["id"]
    assert (after.output_text, after.previous_response_id) == ("Done.", response.id)
    assert "track_parcel" in model.requests[2].text + " ".join(model.requests[2].visible)


@pytest.mark.parametrize(("tools", "searched"), [(functions, []), (hosted, SEARCHED)])
def test_rounds_make_one_well_formed_stream(model, route, tools, searched):
    client, fields = route
    fields["tools"] = tools()
    model.script(search(PARCEL), parallel(say("Tracking."), use(*PARCEL_CALL)))
    events = list(client.responses.create(input=REFUND, stream=True, **fields))
    final = events[-1].response
    assert kinds(final) == [*searched, "message", "function_call"]
    assert [event.sequence_number for event in events] == list(range(len(events)))
    lifecycle = [(event.type, event.response.id) for event in events if hasattr(event, "response")]
    last_id = model.requests[1].reply["id"]
    assert lifecycle == [(f"response.{kind}", last_id) for kind in ("created", "in_progress", "completed")]
    done = [(event.output_index, event.item) for event in events if event.type == "response.output_item.done"]
    assert done == list(enumerate(final.output))
    deltas = [event.delta for event in events if event.type == "response.function_call_arguments.delta"]
    assert json.loads("".join(deltas)) == PARCEL_CALL[1]


def test_a_conversation_that_the_server_holds_is_not_sent_twice(model):
    bodies = []

    def through_stored_responses(request):
        """The scripted model has no conversations, so each follows its last response."""
        bodies.append(json.loads(request.content))
        previous = {"previous_response_id": model.requests[-1].reply["id"]} if model.requests else {}
        return httpx2.post(str(request.url), json=bodies[-1] | previous, trust_env=False)

    http = httpx2.Client(transport=httpx2.MockTransport(through_stored_responses))
    client = wrapped().with_options(http_client=http)
    fields = {"model": "gpt-5.4", "tools": hosted(), "conversation": "conv_1"}
    model.script(search(REFUND), parallel(search(PARCEL), call(*REFUND_CALL)), call(*PARCEL_CALL))
    response = client.responses.create(input=REFUND, **fields)
    client.responses.create(input=results(response), **fields)
    sent = [[item["type"] for item in body["input"]] for body in bodies[1:]]
    assert sent == [["tool_search_output"], ["tool_search_output", "function_call_output"]]


@pytest.mark.parametrize("include", [[], ["reasoning.encrypted_content"]])
def test_reasoning_that_is_not_stored_is_replayed_only_if_encrypted(model, include):
    model.script(search(PARCEL), call(*PARCEL_CALL))
    wrapped().responses.create(
        model="gpt-5.4",
        input=PARCEL,
        tools=hosted(),
        store=False,
        reasoning={"effort": "low"},
        include=include,
    )
    assert any(item.get("type") == "reasoning" for item in model.requests[1].messages) == bool(include)


def test_parse_reads_the_answer_after_a_search(model):
    class Status(pydantic.BaseModel):
        days: int

    model.script(search(PARCEL), say('{"days": 2}'))
    response = wrapped().responses.parse(model="gpt-5.4", input=PARCEL, tools=hosted(), text_format=Status)
    assert response.output_parsed == Status(days=2)


def test_parse_reads_the_arguments_of_a_pydantic_tool(model, route):
    class AimTelescope(pydantic.BaseModel):
        star: str

    client, fields = route
    fields["tools"].append(openai.pydantic_function_tool(AimTelescope))
    model.script(use("AimTelescope", {"star": "Vega"}, query="aim telescope"))
    response = client.responses.parse(input=REFUND, **fields)
    assert kinds(response) == ["function_call"]
    assert response.output[-1].parsed_arguments == AimTelescope(star="Vega")


def test_a_model_that_keeps_searching_is_made_to_answer(model, route):
    client, fields = route
    model.script(
        lambda request: say("No.") if request.body.get("tool_choice") == "none" else search("zeppelin")
    )
    assert client.responses.create(input=REFUND, **fields).output_text == "No."
    assert len(model.requests) == MAX_SEARCH_ROUNDS + 1


def test_a_model_that_searches_regardless_is_stopped_and_can_be_continued(model):
    client, fields = wrapped(), {"model": "gpt-5.4", "tools": hosted()}
    model.script(lambda request: search("zeppelin"))
    response = client.responses.create(input=REFUND, **fields)
    assert kinds(response) == SEARCHED * (MAX_SEARCH_ROUNDS + 1)
    model.script(say("Sorry."))
    assert (
        client.responses.create(input="So?", previous_response_id=response.id, **fields).output_text
        == "Sorry."
    )


def test_a_round_cut_off_by_the_token_limit_is_the_last(model, route):
    client, fields = route
    model.script(cut_off(search(PARCEL)))
    response = client.responses.create(input=REFUND, **fields)
    assert (response.status, kinds(response), len(model.requests)) == ("incomplete", [], 1)


@pytest.mark.parametrize("ask", [whole, streamed])
def test_a_later_round_is_retried_alone_and_its_error_is_the_sdks(model, ask):
    fields = {"model": "gpt-5.4", "input": PARCEL, "tools": hosted()}
    model.script(search(PARCEL), fail(429), call(*PARCEL_CALL))
    assert kinds(ask(wrapped(), **fields)) == [*SEARCHED, "function_call"]
    model.script(search(PARCEL), fail(400, "No."))
    with pytest.raises(openai.BadRequestError, match="No"):
        ask(wrapped(), **fields)


@pytest.mark.parametrize(
    ("error_event", "error"), [(False, openai.APIConnectionError), (True, openai.APIError)]
)
def test_a_stream_that_breaks_in_a_later_round_raises(model, error_event, error):
    model.script(search(PARCEL), broken(say("It is on its way."), error_event=error_event))
    with pytest.raises(error):
        streamed(wrapped(), model="gpt-5.4", input=PARCEL, tools=hosted())


def test_the_callers_own_search_and_background_requests_pass_untouched(model):
    own = {"type": "tool_search", "execution": "client", "parameters": {"type": "object"}}
    model.script(search(PARCEL))
    response = streamed(wrapped(), model="gpt-5.4", input=PARCEL, tools=[own, *functions()])
    assert (kinds(response), response.output[0].execution) == (["tool_search_call"], "client")
    wrapped().responses.create(model="gpt-5.4", input=PARCEL, tools=hosted(), background=True)
    assert [request.tools for request in model.requests] == [[own, *functions()], hosted()]


def test_hosted_search_code_starts_on_the_vectors_before_the_first_search(model):
    prepared = threading.Event()

    class Watched(Retriever):
        def prepare(self, *args, **options):
            prepared.set()

    wrapped(retriever=Watched(mode="keyword")).responses.create(model="gpt-5.4", input=REFUND, tools=hosted())
    assert prepared.wait(5)


def test_the_callers_own_search_tools_is_replayed_under_its_alias(model):
    def own_search(request):
        return call(next(name for name in request.visible if name.startswith("search_tools_")))

    client, history = wrapped(), [user("Look for a wrench in the shed")]
    tools = functions([*catalogue(), Tool("search_tools", "Look for a wrench in the shed")])
    model.script(search(PARCEL), own_search, say("Found."))
    response = client.responses.create(model="gpt-4.1", input=history, tools=tools)
    assert response.output[-1].name == "search_tools"
    client.responses.create(
        model="gpt-4.1", input=[*history, *response.output, *results(response)], tools=tools
    )
    replayed = [item["name"] for item in model.requests[-1].messages if "name" in item]
    assert replayed == [model.requests[1].reply["output"][0]["name"]]


def test_one_callers_words_are_not_read_into_anothers_stored_conversation(model):
    seen, fields = [], {"model": "gpt-5.4", "tools": functions()}
    ada, bob = (wrapped(caller=name, shadow=True, on_select=seen.append) for name in ("ada", "bob"))
    response = ada.responses.create(input=REFUND, **fields)
    bob.responses.create(input="yes, do it", previous_response_id=response.id, **fields)
    assert [selection.query for selection in seen] == [REFUND, "yes, do it"]
