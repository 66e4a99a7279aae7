"""A call through the gateway behaves as it would directly, whichever protocol each side speaks."""

import asyncio
import json
import re

import anyio
import httpx2
import mcp
import pytest
from mcp import MCPError, types
from mcp.client.streamable_http import streamable_http_client

from support.mcp_servers import eventually, write_config
from support.servers import bearer, command, definitions, serving, text_of
from support.talkative_server import INSTRUCTIONS, LINK, talkative, talkative_over_http

pytestmark = pytest.mark.anyio

KEYS = {name: {"key": f"{name}-0123456789abcdef"} for name in ("ann", "bob")}
each_client = pytest.mark.parametrize("mode", ["auto", "legacy"])
each_source = pytest.mark.parametrize("source", ["http", "old_http", "pipe", "old_pipe"])


@pytest.fixture(scope="module")
def url():
    with talkative_over_http() as url:
        yield url


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, url):
    folder = tmp_path_factory.mktemp("relay")
    config = write_config(
        folder,
        http={"url": url},
        old_http={"url": f"{url}?handshake"},
        pipe=talkative(),
        old_pipe=talkative("--handshake"),
    )
    (keys := folder / "keys.json").write_text(json.dumps(KEYS))
    options = ["--keys", keys, "--pin", "http/repeat", "--pin", "repaet", "--result-tokens", 1000]
    with serving("--from", config, *options, key="admin-0123456789abcdef") as served:
        eventually(lambda: set(served.states().values()) == {"ready"}, 100)
        yield served


class Person:
    """A client that keeps what it is told, and answers every question with its name."""

    def __init__(self, name="ann"):
        self.name, self.logs, self.questions = name, [], []

    def client(self, transport, mode, **options):
        async def log(params):
            self.logs.append(params.data)

        async def answer(context, params):
            self.questions.append(params.message)
            await anyio.sleep(0.1)
            return types.ElicitResult(action="accept", content={"username": self.name})

        options = {"logging_callback": log, "elicitation_callback": answer, "log_level": "info"} | options
        return mcp.Client(transport, mode=mode, **options)

    async def use(self, gateway, mode, work, **options):
        async with httpx2.AsyncClient(headers=bearer(KEYS[self.name]["key"]), timeout=100) as http:
            transport = streamable_http_client(f"{gateway.url}/mcp", http_client=http)
            async with self.client(transport, mode, **options) as client:
                return await work(client)


def calling(name, progress=None, **arguments):
    return lambda client: client.call_tool(
        "call_tool", {"name": name, "arguments": arguments}, None, progress
    )


async def until(path, text):
    await asyncio.to_thread(eventually, lambda: path.exists() and path.read_text() == text, 15)


async def check_everything_is_relayed(client, person, source, note):
    steps = []

    async def progress(done, total, message):
        steps.append((done, total))

    await calling(f"{source}/test_tool_with_progress", progress)(client)
    assert steps == [(0, 100), (50, 100), (100, 100)]
    await calling(f"{source}/test_tool_with_logging", word="hello")(client)
    assert person.logs == ["hello"] * 3
    result = await calling(f"{source}/test_elicitation", message="Who?")(client)
    assert (person.questions, text_of(result)) == (["Who?"], '["accept", {"username": "ann"}]')
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(calling(f"{source}/pay", note=str(note)), client)
        await until(note, "started")
        tasks.cancel_scope.cancel()
    await until(note, "cancelled")


@each_client
@each_source
async def test_progress_logs_questions_and_cancellation_over_http(gateway, mode, source, tmp_path):
    if source.endswith("pipe"):
        await anyio.sleep(2.1)  # Until an earlier client's cancelled call can no longer be the one talking.
    ann = Person()
    await ann.use(gateway, mode, lambda one: check_everything_is_relayed(one, ann, source, tmp_path / "note"))


@each_client
async def test_the_same_over_stdio(url, mode, tmp_path):
    config = write_config(tmp_path, new={"url": url}, old={"url": f"{url}?handshake"})
    program, *arguments = command("--stdio", "--mode", "keyword", "--from", config)
    ann = Person()
    async with ann.client(mcp.StdioServerParameters(command=program, args=arguments), mode) as client:
        for source in ("new", "old"):
            ann.logs.clear(), ann.questions.clear()
            await check_everything_is_relayed(client, ann, source, tmp_path / source)


@each_source
async def test_nothing_reaches_another_client(gateway, source):
    await anyio.sleep(2.1 if source.endswith("pipe") else 0)
    people, together = [Person("ann"), Person("bob")], asyncio.Barrier(2)

    async def talk(person, mode):
        async def work(client):
            await together.wait()
            await calling(f"{source}/test_tool_with_logging", word=person.name)(client)
            await together.wait()
            return await calling(f"{source}/test_elicitation", message=person.name)(client)

        return await person.use(gateway, mode, work)

    results = await asyncio.gather(*map(talk, people, ["auto", "legacy"]))
    for person, result in zip(people, results, strict=True):
        assert {*person.logs, *person.questions} <= {person.name}
        assert result.is_error or person.name in text_of(result)
        assert len(person.logs) == 3 or source.endswith("pipe")
    # On one pipe, two questions at once cannot be told apart, so one of them is refused.
    assert sum(result.is_error for result in results) <= (source == "old_pipe")


@each_client
async def test_a_client_is_asked_and_told_only_what_it_wants(gateway, mode):
    async def work(client):
        if mode == "legacy":
            level = types.SetLevelRequest(params=types.SetLevelRequestParams(level="error"))
            await client.session.send_request(level, types.EmptyResult)
        await calling("http/test_tool_with_logging")(client)
        return [await calling(f"{source}/test_elicitation")(client) for source in ("http", "old_http")]

    ann = Person()
    new, old = await ann.use(gateway, mode, work, elicitation_callback=None, log_level="error")
    assert (ann.logs, text_of(new)) == (["log"], "Nobody to ask")
    assert "does not support form elicitation" in text_of(old)


async def test_only_the_key_that_was_asked_can_answer(gateway):
    call = {"name": "http/test_elicitation", "arguments": {}}
    asked = await Person("ann").use(
        gateway, "auto", lambda client: client.session.call_tool("call_tool", call, allow_input_required=True)
    )
    answers = dict.fromkeys(asked.input_requests, types.ElicitResult(action="decline"))

    def answer(client):
        return client.call_tool("call_tool", call, input_responses=answers, request_state=asked.request_state)

    texts = [text_of(await Person(name).use(gateway, "auto", answer)) for name in ("bob", "ann", "ann")]
    assert [text.startswith("No call is waiting") for text in texts] == [True, False, True]
    assert texts[1] == '["decline", null]'


async def test_a_rest_caller_cancels_by_hanging_up(gateway, tmp_path):
    body = {"name": "http/pay", "arguments": {"note": str(note := tmp_path / "note")}}
    async with httpx2.AsyncClient(headers=bearer(gateway.key)) as http, anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: http.post(f"{gateway.url}/v1/call", json=body))
        await until(note, "started")
        tasks.cancel_scope.cancel()
    await until(note, "cancelled")


@each_client
async def test_a_linked_resource_is_read_by_the_key_that_was_given_it(gateway, mode):
    async def follow(client):
        assert (await calling("old_http/link")(client)).content[0].uri == LINK
        assert [resource.uri for resource in (await client.list_resources()).resources] == [LINK]
        assert (await client.read_resource(LINK)).contents[0].text == "Buy milk"
        assert (await client.call_tool("read_result", {"handle": LINK})).content[
            0
        ].resource.text == "Buy milk"

    async def guess(client):
        with pytest.raises(MCPError, match="links to that uri"):
            await client.read_resource(LINK)

    await Person("ann").use(gateway, mode, follow)
    await Person("bob").use(gateway, mode, guess)


async def test_a_long_result_comes_in_pages_for_its_key_alone(gateway):
    handles = []

    async def read_all(client):
        page, parts = await calling("http/repeat", text="año 😀 ", times=2000)(client), []
        while len(page.content) == 2:
            assert len(text_of(page).encode()) <= 4000
            parts.append(page.content[0].text)
            handles.append(re.search(r'"handle": "(.+?)"', page.content[1].text)[1])
            page = await client.call_tool("read_result", {"handle": handles[-1]})
        return "".join([*parts, text_of(page)])

    assert await Person("ann").use(gateway, "auto", read_all) == "año 😀 " * 2000
    stolen = await Person("bob").use(
        gateway, "auto", lambda one: one.call_tool("read_result", {"handle": handles[0]})
    )
    assert (stolen.is_error, "año" in text_of(stolen)) == (True, False)
    assert gateway.call("http/repeat", text="a", times=50_000)["content"][0]["text"] == "a" * 50_000


async def test_a_search_takes_a_source_and_brings_its_instructions(gateway):
    async with gateway.mcp() as client:
        found = await client.call_tool("search_tools", {"query": "image content", "source": "Pipe"})
        wrong = await client.call_tool("search_tools", {"query": "image content", "source": "pip"})
    assert {tool["id"].partition("/")[0] for tool in definitions(found)} == {"pipe"}
    assert text_of(found).count(INSTRUCTIONS) == 1
    assert (wrong.is_error, "http, old_http, old_pipe, pipe" in text_of(wrong)) == (True, True)


@each_client
async def test_a_pinned_tool_is_listed_and_called_directly(gateway, mode):
    async with gateway.mcp(mode=mode) as client:
        *_, pinned = (await client.list_tools()).tools
        result = await client.call_tool(pinned.name, {"text": "hi", "structured": [1, 2]})
    assert (pinned.description, text_of(result)) == ("repeat", "hi")
    assert result.structured_content == ([1, 2] if mode == "auto" else {"result": [1, 2]})
    assert "talkative" not in json.dumps(result.meta)
    assert "--pin 'repaet' matches no tool" in gateway.log


def call_raw(gateway, version, name, **arguments):
    """As a replica sees a client that another replica greeted."""
    params = {"name": "call_tool", "arguments": {"name": name, "arguments": arguments}}
    headers = {
        "content-type": "application/json",
        "mcp-protocol-version": version,
        "mcp-session-id": "a.form",
    }
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    return gateway.http.post("/mcp", content=body, headers=headers).json()["result"]["content"][0]


def test_older_clients_get_blocks_that_they_know(gateway):
    assert call_raw(gateway, "2025-06-18", "http/link")["type"] == "resource_link"
    assert LINK in call_raw(gateway, "2025-03-26", "http/link")["text"]
    assert call_raw(gateway, "2024-11-05", "http/test_audio_content")["resource"]["blob"] == "UklGRg=="


def test_half_an_emoji_in_an_argument_is_replaced(gateway):
    assert call_raw(gateway, "2025-11-25", "pipe/repeat", text="a\ud83d")["text"] == "a\ufffd"
    body = json.dumps({"name": "old_http/repeat", "arguments": {"text": "\ud83d"}})
    reply = gateway.http.post("/v1/call", content=body, headers={"content-type": "application/json"})
    assert reply.json()["content"][0]["text"] == "\ufffd"
