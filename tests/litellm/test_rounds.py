"""Hidden rounds in the SDK: what the caller gets, what is billed, and what happens when one fails."""

import json
import time

import litellm
import pytest
from litellm.integrations.custom_logger import CustomLogger

from scripted_model import broken, fail, parallel, say, search, use
from support.conversations import PARCEL, PARCEL_CALL, REFUND, REFUND_CALL, catalogue
from support.litellm_sdk import install, nothing_is_refused, post, receive  # noqa: F401
from support.routes.event_loop import wait_for
from support.tool_loops import LOOPS, wire_tool

# ruff: noqa: F811

TOOLS = {api: [wire_tool(api, tool) for tool in catalogue()] for api in LOOPS}
OPUS = "anthropic/claude-opus-5-5"
ROUTES = {
    "chat": ("chat", litellm.acompletion, "gpt-4.1"),
    "sync chat": ("chat", litellm.completion, "gpt-4.1"),
    "chat to claude": ("chat", litellm.acompletion, OPUS),
    "chat to responses": ("chat", litellm.acompletion, "openai/responses/gpt-4.1"),
    "responses": ("responses", litellm.aresponses, "gpt-5.4"),
    "sync responses": ("responses", litellm.responses, "gpt-5.4"),
    "responses to claude": ("responses", litellm.aresponses, OPUS),
    "messages": ("claude", litellm.anthropic.messages.acreate, OPUS),
    "messages to responses": ("claude", litellm.anthropic.messages.acreate, "openai/gpt-4.1"),
    "messages to chat": ("claude", litellm.anthropic.messages.acreate, "hosted_vllm/qwen3"),
}
routes = pytest.mark.parametrize("route", ROUTES)
streaming = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


class Bills(CustomLogger):
    def __init__(self):
        super().__init__()
        self.entries, self.is_sync = [], False

    def log_success_event(self, kwargs, response_obj, start_time, end_time):
        # Some of LiteLLM's bridges report an async call to both methods.
        self.entries += [kwargs["standard_logging_object"]] if self.is_sync else []

    async def async_log_success_event(self, kwargs, response_obj, start_time, end_time):
        self.entries += [] if self.is_sync else [kwargs["standard_logging_object"]]

    def wait_for(self, count):
        deadline = time.monotonic() + 20
        while len(self.entries) < count and time.monotonic() < deadline:
            time.sleep(0.02)
        # Long enough for an entry too many.
        time.sleep(0.1)
        return self.entries


@pytest.fixture
def bills(install, model, monkeypatch):
    model.options.thinks_unasked = True
    monkeypatch.setenv("HOSTED_VLLM_API_BASE", f"{model.url}/v1")
    install()
    litellm.callbacks.append(bills := Bills())
    return bills


def asking(api, name, stream=False, **fields):
    fields |= {"model": name, "tools": TOOLS[api], "stream": stream}
    fields |= {"stream_options": {"include_usage": True}} if stream and api == "chat" else {}
    return fields | ({"max_tokens": 2000} if api == "claude" else {})


def opening(api, name, stream=False, **fields):
    history = {"input" if api == "responses" else "messages": [{"role": "user", "content": REFUND}]}
    return asking(api, name, stream, **history, **fields)


def converse(api, entry, fields, *texts):
    """The calls that the application was asked to run, and the replies."""
    ran, replies, held = [], [], []

    def ask(**history):
        replies.append(post(entry, **fields, **history))
        return replies[-1]

    for text in texts:
        LOOPS[api](ask, lambda *call: ran.append(call) or "ok", held, text)
    return ran, replies


def router(**deployments):
    first, *others = deployments
    models = [{"model_name": name, "litellm_params": {"model": real}} for name, real in deployments.items()]
    return litellm.Router(models, fallbacks=[{first: others}], num_retries=0)


@routes
@streaming
def test_a_search_is_hidden_and_each_round_is_billed_once(bills, model, route, stream):
    api, entry, name = ROUTES[route]
    bills.is_sync = route.startswith("sync")
    model.script(parallel(say("Let me look."), search(PARCEL)), use(*PARCEL_CALL), say("Tomorrow."))
    ran, replies = converse(api, entry, asking(api, name, stream), REFUND, "thanks")
    assert ran == [PARCEL_CALL]
    assert (len(replies), len(model.requests)) == (3, 4)
    first = {key: replies[0].get(key) for key in ("choices", "output", "content")}
    assert "Let me look." in json.dumps(first)
    assert "search_tools" not in json.dumps(first)
    sent = [request.input_tokens for request in model.requests]
    assert replies[0]["usage"]["prompt_tokens" if api == "chat" else "input_tokens"] == sum(sent[:2])
    entries = bills.wait_for(4)
    assert sorted(entry["prompt_tokens"] for entry in entries) == sorted(sent)
    assert all(entry["response_cost"] > 0 or "qwen" in name for entry in entries)


@pytest.mark.parametrize("route", ["chat", "responses"])
def test_a_reply_keeps_its_type_and_has_the_cost_of_all_rounds(bills, model, route):
    api, entry, name = ROUTES[route]
    model.script(use(*PARCEL_CALL, query=PARCEL))
    reply = receive(entry, **opening(api, name))
    call = reply.choices[0].message.tool_calls[0].function if api == "chat" else reply.output[-1]
    assert call.name == "track_parcel"
    costs = [entry["response_cost"] for entry in bills.wait_for(2)]
    assert reply._hidden_params["response_cost"] == pytest.approx(sum(costs))


@pytest.mark.parametrize("route", ["chat", "responses", "messages"])
def test_the_first_text_arrives_before_the_search_is_answered(bills, model, route):
    api, entry, name = ROUTES[route]
    model.script(parallel(say("Looking."), search(PARCEL)), say("Found."))

    async def read():
        stream = await entry(**opening(api, name, stream=True))
        return stream, [(len(model.requests), str(chunk)) async for chunk in stream]

    stream, chunks = wait_for(read)
    assert next(count for count, text in chunks if "Look" in text) == 1
    assert len(model.requests) == 2
    assert isinstance(stream, litellm.CustomStreamWrapper) == (api == "chat")


def test_a_chat_stream_has_one_id_and_one_ending(bills, model):
    model.script(use(*PARCEL_CALL, query=PARCEL))
    chunks = receive(litellm.acompletion, **opening("chat", "gpt-4.1", stream=True))
    assert [one.finish_reason for chunk in chunks for one in chunk.choices if one.finish_reason] == [
        "tool_calls"
    ]
    assert sum(bool(getattr(chunk, "usage", None)) for chunk in chunks) == 1
    assert len({chunk.id for chunk in chunks}) == 1


@pytest.mark.parametrize("quirk", ["omits_call_index", "repeats_call_name", "finishes_calls_with_stop"])
def test_parallel_calls_survive_a_server_that_streams_oddly(bills, model, quirk):
    setattr(model.options, quirk, True)
    model.script(search(PARCEL), parallel(use(*PARCEL_CALL), use(*REFUND_CALL)))
    ran, _ = converse("chat", litellm.acompletion, asking("chat", "gpt-4.1", stream=True), REFUND)
    assert ran == [PARCEL_CALL, REFUND_CALL]


@pytest.mark.parametrize("route", ["chat", "messages"])
@streaming
def test_a_search_from_the_response_cache_is_answered_too(bills, model, monkeypatch, route, stream):
    monkeypatch.setattr(litellm, "cache", litellm.Cache())
    api, entry, name = ROUTES[route]
    model.script(use(*PARCEL_CALL, query=PARCEL), lambda request: use(*PARCEL_CALL))
    for count in (2, 4):
        reply = post(entry, **opening(api, name, stream))
        assert '"name": "track_parcel"' in json.dumps(reply)
        bills.wait_for(count)
    assert len(model.requests) < 4


def test_a_retry_of_a_hidden_round_does_not_start_again(bills, model):
    model.script(search(PARCEL), fail(500, retry_after=0.01), use(*PARCEL_CALL))
    reply = post(litellm.acompletion, **opening("chat", "gpt-4.1", num_retries=1))
    assert reply["choices"][0]["message"]["tool_calls"][0]["function"]["name"] == "track_parcel"
    assert [len(request.messages) for request in model.requests] == [1, 3, 3]


@pytest.mark.parametrize("route", ["chat", "responses", "messages"])
def test_a_hidden_rounds_error_reaches_the_caller_and_the_first_round_is_billed(bills, model, route):
    api, entry, name = ROUTES[route]
    model.script(search(PARCEL), fail(400))
    with pytest.raises(litellm.BadRequestError):
        post(entry, **opening(api, name))
    assert len(bills.wait_for(1)) == 1


def test_hidden_rounds_stay_on_their_deployment(bills, model):
    deployments = [
        {"model_name": "m", "litellm_params": {"model": "gpt-4.1", "api_key": k}} for k in "abcdef"
    ]
    model.script(*[search(PARCEL)] * 4, say("Done."))
    post(litellm.Router(deployments).acompletion, **opening("chat", "m"))
    (key,) = {request.headers["authorization"] for request in model.requests}
    assert (len(model.requests), key[-1] in "abcdef") == (5, True)


@pytest.mark.parametrize("entry", [litellm.acompletion, litellm.completion])
@pytest.mark.parametrize(("first", "second"), [(OPUS, "gpt-4.1"), ("gpt-4.1", OPUS)])
def test_each_of_the_sdks_fallbacks_gets_its_own_plan(install, model, entry, first, second):
    model.options.thinks_unasked = True
    install(loading="bind")
    model.script(fail(401), use(*PARCEL_CALL, query=PARCEL), fail(401), say("Done."))
    ran, _ = converse("chat", entry, asking("chat", first, fallbacks=[second]), REFUND)
    assert ran == [PARCEL_CALL]
    assert ["call_tool" in request.visible for request in model.requests[:2]] == [
        first == OPUS,
        second == OPUS,
    ]
    assert max(len(request.tools) for request in model.requests) < 40


@pytest.mark.parametrize("failure", [[fail(401)], [search(PARCEL), fail(503)]], ids=["first", "hidden"])
@pytest.mark.parametrize("api", LOOPS)
@streaming
def test_a_routers_fallback_gets_what_its_model_supports(bills, model, api, stream, failure):
    routing = router(best="anthropic/claude-haiku-4-5", spare="openai/gpt-4.1")
    entry = {
        "chat": routing.acompletion,
        "responses": routing.aresponses,
        "claude": routing.aanthropic_messages,
    }
    model.script(*failure, use(*PARCEL_CALL, query=PARCEL))
    assert '"name": "track_parcel"' in json.dumps(post(entry[api], **opening(api, "best", stream)))
    assert len(model.requests[-1].tools) < 25
    assert model.requests[-1].model == "gpt-4.1"


@pytest.mark.parametrize("sync", [False, True])
@pytest.mark.parametrize("searches", [[], [search(PARCEL)]], ids=["first", "hidden"])
def test_a_router_falls_back_in_mid_stream(install, model, sync, searches):
    routing, callback = router(best="openai/gpt-4.1", spare="openai/gpt-4o"), install()
    if sync:
        litellm.callbacks = []
    model.script(*searches, broken(say("")), use(*PARCEL_CALL, query=PARCEL))
    entry = callback.wrap(routing.completion) if sync else routing.acompletion
    reply = post(entry, **opening("chat", "best", stream=True))
    assert reply["choices"][0]["message"]["tool_calls"][0]["function"]["name"] == "track_parcel"
    assert (model.requests[-1].model, len(model.requests[-1].tools) < 25) == ("gpt-4o", True)
