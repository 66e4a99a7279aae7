"""Two proxy workers that share a ledger, called through the vendors' own SDKs."""

import json
import time

import anthropic
import httpx2
import openai
import pytest
import yaml

from scripted_model import broken, fail, parallel, say, search, use
from support.conversations import (
    EMAIL,
    PARCEL,
    PARCEL_CALL,
    REFUND,
    REFUND_CALL,
    catalogue,
    offered,
    searches,
)
from support.gateway import ChatClient, ClaudeClient, ResponsesClient, definition
from support.litellm_proxy import CONFIG, MASTER_KEY, start_proxy
from support.litellm_sdk import nothing_is_refused  # noqa: F401
from toolrank import Tool

ODD = Tool("observatory.telescopes/aim", "Aim the telescope at a star")
OPUS = "claude-opus-5-5"
LOGGER = """
import json
from litellm.integrations.custom_logger import CustomLogger

class Bills(CustomLogger):
    async def async_log_success_event(self, kwargs, response_obj, start_time, end_time):
        entry = kwargs["standard_logging_object"]
        key = entry["metadata"]["user_api_key_hash"]
        line = json.dumps([entry["startTime"], entry["prompt_tokens"], entry["response_cost"], key])
        with open("bills.jsonl", "a") as file:
            print(line, file=file)

logger = Bills()
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("proxy")


@pytest.fixture
def bills(folder):
    """`bills(count)` waits for the log entries of this test's calls: prompt tokens, cost and key."""
    started = time.time()

    def read():
        lines = (folder / "bills.jsonl").read_text().splitlines()
        return [entry for start, *entry in map(json.loads, lines) if start >= started]

    def wait_for(count):
        while len(read()) < count and time.time() < started + 30:
            time.sleep(0.02)
        # Long enough for an entry too many.
        time.sleep(0.1)
        return read()

    return wait_for


@pytest.fixture(scope="module")
def workers(model_server, folder):
    """Separate processes, so that a test can choose the one that answers."""
    (folder / "bills.jsonl").touch()
    config = yaml.safe_load(CONFIG.read_text())
    config["litellm_settings"]["callbacks"].append("bills.logger")
    config["model_list"] += [
        {"model_name": "flaky", "litellm_params": {"model": "openai/gpt-4o", "max_retries": 0}},
        {
            "model_name": "prod",
            "litellm_params": {"model": "anthropic/prod"},
            "model_info": {"base_model": OPUS},
        },
    ]
    config["router_settings"] = {
        "fallbacks": [{"flaky": ["opus"]}],
        "num_retries": 0,
        "disable_cooldowns": True,
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    (folder / "bills.py").write_text(LOGGER)
    variables = {
        **model_server.environment,
        "TOOLRANK_CACHE_DIR": str(folder),
        "TOOLRANK_PINNED": "delete_file",
    }
    with (
        start_proxy(folder / "one.log", folder / "config.yaml", **variables) as one,
        start_proxy(folder / "two.log", folder / "config.yaml", **variables, TOOLRANK_MODE="keyword") as two,
    ):
        yield one.url(), two.url()


def exchange(url, path, body, stream):
    """The reply, put together by the vendor's SDK if it is streamed, and the response's headers."""
    if not stream:
        headers = {"authorization": f"Bearer {MASTER_KEY}"}
        response = httpx2.post(f"{url}/v1{path}", json=body, headers=headers, timeout=120, trust_env=False)
        assert response.status_code == 200, response.text
        return response.json(), response.headers
    if path == "/messages":
        with (
            anthropic.Anthropic(base_url=url, api_key=MASTER_KEY) as client,
            client.messages.stream(**body) as events,
        ):
            return events.get_final_message().to_dict(exclude_none=True), events.response.headers
    with openai.OpenAI(base_url=f"{url}/v1", api_key=MASTER_KEY) as client:
        if path == "/responses":
            events = client.responses.create(**body, stream=True)
            *earlier, last = (event.to_dict(exclude_none=True) for event in events)
            done = [event["item"] for event in earlier if event["type"] == "response.output_item.done"]
            assert [item.get("name") for item in done] == [o.get("name") for o in last["response"]["output"]]
            return last["response"], events.response.headers
        with client.chat.completions.stream(**body) as events:
            reply = events.get_final_completion().to_dict(exclude_none=True)
            for call in reply["choices"][0]["message"].get("tool_calls", ()):
                del call["index"]
            return reply, events._response.headers


class Session:
    """One client's conversation. Set `url` to move it to another worker."""

    def __init__(self, url, kind, alias, *, stream=False, tools=None, **fields):
        self.url, self.ran, self.headers = url, [], []
        client = kind()
        client.thinks = alias == "opus"
        client.replays = fields.pop("replays", True)

        def post(body):
            reply, headers = exchange(self.url, kind.path, body | {"model": alias} | fields, stream)
            self.headers.append(headers)
            return reply

        def run(name, arguments):
            self.ran.append((name, arguments))
            return "ok"

        self.send = client.opens(post, tools or catalogue(), run)()


ROUTES = [(ChatClient, "gpt"), (ResponsesClient, "gpt"), (ClaudeClient, "opus"), (ClaudeClient, "gpt")]
routes = pytest.mark.parametrize(("kind", "alias"), ROUTES)
streaming = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def test_a_thousand_unseen_tools_are_filtered_at_once(workers, model):
    tools = [*catalogue(), *(Tool(f"gauge_{n}", f"Read gauge number {n}") for n in range(763))]
    session = Session(workers[0], ChatClient, "gpt", tools=tools)
    session.send(REFUND)
    assert "create_refund" in model.requests[0].visible
    assert len(set(offered(model.requests[0])) - {"delete_file"}) <= 20, "besides the pinned tool"
    assert session.headers[0]["x-toolrank-tools-in"] == "1000"


@routes
@streaming
def test_a_greeting_then_a_new_topic_on_another_worker(workers, model, kind, alias, stream):
    model.script(say("Hello."), use(*REFUND_CALL), say("Done."), say("Gladly."), use(*PARCEL_CALL))
    session = Session(workers[0], kind, alias, stream=stream)
    session.send("hi")
    for session.url, text in [(workers[1], REFUND), (workers[0], "thanks"), (workers[1], PARCEL)]:
        session.send(text)
    assert session.ran == [REFUND_CALL, PARCEL_CALL]
    for before, after in zip(model.requests, model.requests[1:], strict=False):
        assert json.dumps(after.tools[: len(before.tools)]) == json.dumps(before.tools)
        assert set(offered(before)) <= set(offered(after))
    # The headers are sent before any search is answered.
    hidden = [False, *map(searches, model.requests)]
    first_rounds = [
        request for request, is_hidden in zip(model.requests, hidden, strict=False) if not is_hidden
    ]
    for request, headers in zip(first_rounds, session.headers, strict=True):
        assert "delete_file" in offered(request)
        assert int(headers["x-toolrank-tools-in"]) == len(catalogue())
        assert int(headers["x-toolrank-tools-out"]) == len(offered(request)) < 60
        assert int(headers["x-toolrank-tokens-saved"]) > 5000
    if alias == "opus":
        assert model.requests[-1].body["thinking"] == {"type": "adaptive"}
        assert "signature" in json.dumps(model.requests[-1].messages)


@streaming
def test_previous_response_id_continues_on_another_worker(workers, model, stream):
    model.script(say("Shall I?"), use(*REFUND_CALL))
    session = Session(workers[1], ResponsesClient, "gpt", stream=stream, replays=False)
    session.send(REFUND)
    session.url = workers[0]
    session.send("yes, do it")
    assert session.ran == [REFUND_CALL]
    assert len(model.requests[-1].tools) < 40


@pytest.mark.parametrize(("kind", "alias"), [*ROUTES, (ResponsesClient, "haiku")])
@streaming
def test_a_call_comes_back_under_the_clients_own_name(workers, model, kind, alias, stream):
    model.script(
        lambda request: use(next(n for n in offered(request) if "telescope" in n), {"star": "Vega"}),
        say("Aimed."),
    )
    session = Session(workers[1], kind, alias, stream=stream, tools=[*catalogue(), ODD])
    session.send(ODD.description)
    assert session.ran == [(ODD.name, {"star": "Vega"})]


@pytest.mark.parametrize(
    ("kind", "alias"),
    [*ROUTES, (ClaudeClient, "haiku"), (ChatClient, "opus"), (ResponsesClient, "opus"), (ChatClient, "prod")],
)
@streaming
def test_a_search_is_hidden_and_each_round_is_billed_once(workers, model, bills, kind, alias, stream):
    model.options.aliases, model.options.thinks_unasked = {"prod": OPUS}, True
    model.script(parallel(say("Let me look."), search(PARCEL)), use(*PARCEL_CALL), say("Tomorrow."))
    session = Session(workers[1], kind, alias, stream=stream)
    session.send(REFUND)
    session.url = workers[0]
    model.script(use(*PARCEL_CALL))
    session.send("thanks, try again")
    assert session.ran == [PARCEL_CALL] * 2
    assert (len(session.headers), len(model.requests)) == (4, 5)
    assert all(request.tools == model.requests[0].tools for request in model.requests)
    tokens, costs, keys = zip(*bills(5), strict=True)
    assert sorted(tokens) == sorted(request.input_tokens for request in model.requests)
    assert (min(costs) > 0, len(set(keys))) == (True, 1)


@pytest.mark.parametrize("kind", [ChatClient, ResponsesClient, ClaudeClient])
@pytest.mark.parametrize("before", [[], [search(PARCEL)]], ids=["first", "hidden"])
@streaming
def test_a_fallback_gets_its_own_plan_and_is_billed(workers, model, bills, kind, before, stream):
    model.script(*before, fail(503), use(*PARCEL_CALL, query=PARCEL), say("Tomorrow."))
    session = Session(workers[1], kind, "flaky", stream=stream)
    session.send(REFUND)
    assert session.ran == [PARCEL_CALL]
    answered = [request.input_tokens for request in model.requests if not request.refusal]
    assert sorted(tokens for tokens, *_ in bills(len(answered))) == sorted(answered)


def test_a_stream_that_breaks_falls_back(workers, model):
    model.script(broken(say("")), use(*PARCEL_CALL, query=PARCEL), say("Tomorrow."))
    session = Session(workers[1], ChatClient, "flaky", stream=True)
    session.send(REFUND)
    assert session.ran == [PARCEL_CALL]
    assert model.requests[1].api == "claude"


@pytest.mark.parametrize("kind", [ChatClient, ResponsesClient, ClaudeClient])
def test_metadata_opts_out_or_pins(workers, model, kind):
    session = Session(workers[1], kind, "gpt", tools=catalogue()[:100], metadata={"toolrank": False})
    session.send(REFUND)
    Session(workers[1], kind, "gpt", metadata={"toolrank_pinned": "track_parcel"}).send(REFUND)
    Session(workers[1], kind, "gpt").send(REFUND)
    whole, pinned, plain = model.requests
    assert len(whole.tools) == 100
    assert session.headers[0]["x-toolrank-tokens-saved"] == "0"
    assert set(pinned.visible) - set(plain.visible) == {"track_parcel"}
    assert all("toolrank" not in json.dumps(request.body.get("metadata")) for request in model.requests)


def test_one_callers_tools_never_reach_anothers_request(workers, model):
    private = Tool("email_the_board", "Send an email with a subject to the board, and to Dana")
    for tools in ([*catalogue(), private], catalogue()):
        session = Session(workers[1], ChatClient, "gpt", tools=tools)
        session.send(EMAIL)
        session.send("thanks")
    assert [private.name in json.dumps(request.body) for request in model.requests] == [
        True,
        True,
        False,
        False,
    ]


def test_a_retry_sends_the_same_selection(workers, model):
    model.script(fail(500))
    Session(workers[1], ClaudeClient, "opus", num_retries=1).send(REFUND)
    first, second = model.requests
    assert first.body == second.body
    assert len(offered(second)) <= 20


def test_a_client_that_defers_by_itself_is_left_alone_and_keeps_its_betas(workers, model):
    tools = [definition(tool) | {"defer_loading": n > 0} for n, tool in enumerate(catalogue())]
    fields = {"model": "opus", "max_tokens": 100, "messages": [{"role": "user", "content": REFUND}]}
    with anthropic.Anthropic(base_url=workers[1], api_key=MASTER_KEY) as client:
        client.beta.messages.create(**fields, tools=tools)
        client.beta.messages.create(
            **fields, tools=list(map(definition, catalogue())), betas=["context-management-2025-06-27"]
        )
    own, selected = model.requests
    assert (own.tools, len(own.messages)) == (tools, 1)
    assert "context-management" in selected.headers["anthropic-beta"]
    assert "create_refund" in selected.visible


def test_thinking_survives_a_conversation_that_the_ledger_has_lost(workers, model):
    fields = {"model": "opus", "max_tokens": 2000, "thinking": {"type": "adaptive"}}
    fields |= {"tools": list(map(definition, catalogue())), "betas": ["context-management-2025-06-27"]}
    messages = [{"role": "user", "content": "Please refund order 7"}]
    with anthropic.Anthropic(base_url=workers[1], api_key=MASTER_KEY) as client:
        reply = client.beta.messages.create(**fields, messages=messages, metadata={"toolrank": "off"})
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": PARCEL}]
        client.beta.messages.create(**fields, messages=messages)
    assert "track_parcel" in model.requests[1].visible
    assert model.requests[1].body["thinking"]["block_binding"]
