"""The client that `with_tool_search` returns is the SDK's own, in every way of calling it."""

import json
import subprocess
import sys
import threading

import httpx2
import openai
import pytest

import toolrank_openai
from scripted_model import call, fail, parallel, say, search, use
from support.conversations import PARCEL, PARCEL_CALL, REFUND, REFUND_CALL, catalogue
from support.openai_apps import chat_functions, functions, hosted, user, wrapped
from toolrank import Retriever, Tool, UsageError
from toolrank_openai import with_tool_search

HOSTED = {"model": "gpt-5.4", "input": PARCEL, "tools": hosted()}
CHAT = {"model": "local", "messages": [user(REFUND)], "tools": chat_functions()}


def test_the_public_names():
    names = ["arun_agent", "astream_agent", "run_agent", "stream_agent", "with_tool_search"]
    assert toolrank_openai.__all__ == dir(toolrank_openai) == names


def test_listing_the_commands_does_not_import_the_sdk():
    code = "import sys, toolrank_openai._probe.command; sys.exit('openai' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_copy_has_the_same_type_and_settings_and_the_original_is_unchanged(model):
    original = openai.OpenAI(default_headers={"x-team": "a"})
    client = with_tool_search(original, retriever=Retriever(mode="keyword"))
    assert type(client) is openai.OpenAI
    for each in (client, client.with_options(timeout=5).copy(), original, original.with_options(timeout=5)):
        each.responses.create(**HOSTED)
    assert [len(request.tools) for request in model.requests] == [1, 1, *[len(hosted())] * 2]
    assert {request.headers["x-team"] for request in model.requests} == {"a"}


def test_wrapping_twice_replaces_the_options(model):
    first, second = [], []
    client = with_tool_search(
        wrapped(on_select=first.append), retriever=Retriever(mode="keyword"), on_select=second.append
    )
    client.chat.completions.create(**CHAT)
    assert (len(first), len(second)) == (0, 1)


def test_what_is_not_a_client_or_an_option_is_refused(model):
    with pytest.raises(UsageError, match="takes an OpenAI or AsyncOpenAI client"):
        with_tool_search(openai.OpenAI)
    with pytest.raises(UsageError, match="top_k"):
        wrapped(top_k=3)


def test_azure(model):
    original = openai.AzureOpenAI(azure_endpoint=model.url, api_key="k", api_version="preview")
    client = with_tool_search(original, retriever=Retriever(mode="keyword")).with_options(timeout=5)
    model.script(search(PARCEL), call(*PARCEL_CALL), call(*REFUND_CALL))
    assert type(client) is openai.AzureOpenAI
    assert client.responses.create(**HOSTED).output[-1].name == "track_parcel"
    client.chat.completions.create(**CHAT)
    assert model.requests[-1].path.startswith("/openai/deployments/local/chat/completions")
    assert {request.headers["api-key"] for request in model.requests} == {"k"}


def test_raw_and_streaming_responses_hold_the_merged_reply(model):
    responses = wrapped().responses
    model.script(*[search(PARCEL), say("Tomorrow.")] * 4)
    raw = responses.with_raw_response.create(**HOSTED)
    assert (raw.status_code, raw.headers["content-type"]) == (200, "application/json")
    assert raw.elapsed.total_seconds() > 0
    assert len(raw.parse().output) == len(json.loads(raw.text)["output"]) == 3
    assert (
        len(list(responses.with_raw_response.create(**HOSTED, stream=True).parse())[-1].response.output) == 3
    )
    with responses.with_streaming_response.create(**HOSTED) as reply:
        assert len(reply.parse().output) == 3
    with responses.with_streaming_response.create(**HOSTED, stream=True) as reply:
        assert list(reply.iter_lines()).count("event: response.completed") == 1


@pytest.mark.anyio
async def test_async_calls_of_every_kind_select_off_the_event_loop(model):
    threads = set()
    async with wrapped(
        openai.AsyncOpenAI, on_select=lambda _: threads.add(threading.current_thread())
    ) as client:
        responses = client.responses
        model.script(*[search(PARCEL), say("Tomorrow.")] * 4)
        assert len((await responses.create(**HOSTED)).output) == 3
        assert len((await responses.with_raw_response.create(**HOSTED)).parse().output) == 3
        async with responses.with_streaming_response.create(**HOSTED) as reply:
            assert len((await reply.parse()).output) == 3
        events = [event async for event in await responses.create(**HOSTED, stream=True)]
        assert len(events[-1].response.output) == 3
    assert threads
    assert threading.current_thread() not in threads


@pytest.mark.anyio
async def test_an_async_chat_stream_shows_real_calls(model):
    model.script(use(*REFUND_CALL))
    client = wrapped(openai.AsyncOpenAI, loading="dispatch")
    async with client.chat.completions.stream(**CHAT, stream_options={"include_usage": True}) as stream:
        completion = await stream.get_final_completion()
    (made,) = completion.choices[0].message.tool_calls
    assert (made.function.name, json.loads(made.function.arguments)) == REFUND_CALL
    assert completion.usage.completion_tokens == 10


def test_a_refused_stream_raises_at_the_call(model):
    model.script(fail(401))
    with pytest.raises(openai.AuthenticationError):
        wrapped().responses.create(**HOSTED, stream=True)


def test_closing_a_stream_closes_its_connection_and_sends_no_further_round(model):
    replies = []
    client = wrapped().with_options(http_client=httpx2.Client(event_hooks={"response": [replies.append]}))
    model.script(parallel(say("Looking."), search(PARCEL)))
    with client.responses.create(**HOSTED, stream=True) as stream:
        next(stream)
        assert not replies[0].is_closed
    assert [reply.is_closed for reply in replies] == [True]


@pytest.mark.anyio
async def test_closing_an_async_stream_does_too(model):
    replies = []

    async def note(reply):
        replies.append(reply)

    client = wrapped(openai.AsyncOpenAI).with_options(
        http_client=httpx2.AsyncClient(event_hooks={"response": [note]})
    )
    model.script(parallel(say("Looking."), search(PARCEL)))
    async with client.responses.stream(**HOSTED) as stream:
        await anext(stream)
        assert not replies[0].is_closed
    assert [reply.is_closed for reply in replies] == [True]


def test_extra_body_and_headers_reach_every_round(model):
    model.script(search(PARCEL))
    extra = {"tools": hosted(), "top_k": 3, "temperature": openai.omit}
    wrapped().responses.create(
        model="gpt-5.4", input=PARCEL, temperature=1, extra_body=extra, extra_headers={"x-trace": "t"}
    )
    seen = [
        (len(r.tools), r.body["top_k"], r.headers["x-trace"], "temperature" in r.body) for r in model.requests
    ]
    assert seen == [(1, 3, "t", False)] * 2


def test_a_token_count_is_of_what_would_be_sent(model):
    counted, seen = [], []

    def count(request):
        counted.append(json.loads(request.content))
        return httpx2.Response(200, json={"object": "response.input_tokens", "input_tokens": 7})

    client, fields = (
        wrapped(on_select=seen.append),
        {"model": "gpt-5.4", "input": PARCEL, "tools": functions()},
    )
    counter = client.with_options(http_client=httpx2.Client(transport=httpx2.MockTransport(count)))
    assert counter.responses.input_tokens.count(**fields).input_tokens == 7
    assert seen == []
    client.responses.create(**fields)
    assert counted == [model.requests[0].body]


@pytest.mark.parametrize("stream", [False, True])
def test_chat_takes_any_number_of_tools(model, stream):
    tools = chat_functions([*catalogue(), *(Tool(f"sensor_{n}", f"Read sensor {n}") for n in range(2000))])
    model.script(call(*REFUND_CALL))
    reply = wrapped().chat.completions.create(**{**CHAT, "tools": tools}, stream=stream)
    parts = [chunk.choices[0].delta for chunk in reply] if stream else [reply.choices[0].message]
    assert next(part for part in parts if part.tool_calls).tool_calls[0].function.name == "create_refund"
    assert len(model.requests[0].tools) <= 16


def test_a_renamed_call_survives_a_stream_with_no_finish_reason():
    part = {"index": 0, "id": "c", "function": {"name": "sky_aim", "arguments": "{}"}}
    event = {"choices": [{"index": 0, "delta": {"tool_calls": [part]}}]}
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, text=f"data: {json.dumps(event)}\n\n"))
    plain = openai.OpenAI(
        api_key="key", base_url="http://127.0.0.1/v1", http_client=httpx2.Client(transport=transport)
    )
    tools = [*chat_functions(), {"type": "function", "function": {"name": "sky.aim"}}]
    client = with_tool_search(plain, retriever=Retriever(mode="keyword"), pinned=["sky.aim"])
    chunks = client.chat.completions.create(**CHAT | {"tools": tools}, stream=True)
    calls = [call for chunk in chunks for call in chunk.choices[0].delta.tool_calls or ()]
    assert [(call.id, call.function.name) for call in calls] == [("c", "sky.aim")]
