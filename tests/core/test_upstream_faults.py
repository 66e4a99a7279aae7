"""A fault in one call to an MCP server stays with that call, and no call is sent twice."""

import json
import random
import time

import pytest

from support.faulty_server import faulty, faulty_over_http
from support.mcp_servers import eventually, write_config
from toolrank import LimitError
from toolrank._calls.upstreams import Upstreams
from toolrank._sources import safe_json as module
from toolrank._sources.safe_json import safe_json


@pytest.fixture
def server():
    with faulty_over_http() as server:
        yield server


@pytest.fixture
def connect(server, tmp_path):
    def connect(way="mcp"):
        entry = faulty() if way == "stdio" else {"type": "http", "url": f"{server.origin}/{way}"}
        return Upstreams([write_config(tmp_path, s=entry)], timeout=20)

    return connect


def start(upstreams, **arguments):
    return upstreams.call(upstreams.tools()[0], arguments)


def call(upstreams, **arguments):
    return start(upstreams, **arguments).result()


def nested(depth):
    return '{"content": [], "structuredContent": {"a": ' + "[" * depth + "]" * depth + "}}"


@pytest.mark.parametrize("way", ["stdio", "mcp", "events"])
def test_odd_json_is_repaired_or_fails_its_own_call_at_once(connect, way):
    huge = '{"content": [], "structuredContent": {"a": [' + "0," * 1_100_000 + "0]}}"
    with connect(way) as upstreams:
        tools = upstreams.tools()
        assert [(tool.name, tool.description) for tool in tools] == [
            ("reply", "half \ufffd"),
            ("second", "half \ufffd"),
        ]
        assert call(upstreams, half="\ud83d").text == "fine"
        assert call(upstreams, result='{"content": [{"type": "text", "text": "\\ude00"}]}').text == "\ufffd"
        for result in ("null", "[]", '"text"', '{"content": 1}', nested(150), nested(5000), huge):
            answer = call(upstreams, result=result)
            assert (answer.is_error, "no answer within" in answer.text) == (True, False), result[:50]
        assert "limit of 1,000,000 JSON values" in answer.text
        blocks = json.dumps({"content": [{"type": "text", "text": ""}] * 50_001})
        assert "limit of 50,000 content blocks" in call(upstreams, result=blocks).text
        assert "nested past" in call(upstreams, deep=json.loads(nested(250))).text
        assert call(upstreams).text == "fine"


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (404, "404"),
        (307, "307"),
        (308, "308"),
        (401, "401 Unauthorized"),
        (429, "retry after 7 s"),
        (500, "500"),
    ],
)
def test_a_failing_status_is_named_and_the_call_is_sent_once(connect, server, status, words):
    with connect() as upstreams:
        assert words in call(upstreams, status=status).text
        assert call(upstreams).text == "fine"
    assert server.calls == [{"status": status}, {}]


def test_an_endpoint_that_has_moved_is_called_where_it_is(connect):
    with connect("moved") as upstreams:
        assert call(upstreams).text == "fine"


@pytest.mark.parametrize("status", [404, 400])
def test_the_first_call_after_a_restart_works(connect, server, status):
    with connect() as upstreams:
        upstreams.tools()
        server.session, server.stranger_status = "second", status
        assert call(upstreams).text == "fine"
    assert server.calls == [{}]


def test_a_dropped_connection_fails_no_other_call(connect, server):
    with connect() as upstreams:
        bystander = start(upstreams, wait=True)
        eventually(lambda: server.calls)
        server.drops_listings = True
        assert "may have run" in call(upstreams, hang_up=True).text
        time.sleep(0.3)
        server.release.set()
        assert bystander.result().text == "fine"
    assert len(server.calls) == 2


def test_an_api_whose_token_is_not_set_is_down(tmp_path, monkeypatch):
    operation = {"get": {"operationId": "list_pets", "responses": {}}}
    (spec := tmp_path / "pets.json").write_text(
        json.dumps({"openapi": "3.0.0", "paths": {"/pets": operation}})
    )
    monkeypatch.setenv("PETS_TOKEN", "a-long-secret")
    source = {"spec": spec, "name": "pets", "headers": {"Authorization": "Bearer ${PETS_TOKEN}"}}
    with Upstreams([source]) as upstreams:
        monkeypatch.delenv("PETS_TOKEN")
        status = upstreams.status()["pets"]
    assert (status.state, "PETS_TOKEN is not set" in status.cause) == ("down", True)


def test_only_lone_surrogates_change_and_only_values_count(monkeypatch):
    chance = random.Random(0)
    monkeypatch.setattr(module, "_CHUNK_BYTES", 7)
    pieces = ["\\", '"', "\ud83d", "\ude00", "ud83d", "\\ud83d", ",", "[", "{"]
    for _ in range(500):
        texts = ["".join(chance.choices(pieces, k=8)) for _ in range(5)]
        data = json.dumps(texts).encode()
        whole = [text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for text in texts]
        monkeypatch.setattr(module, "MAX_VALUES", 5)
        assert json.loads(safe_json(data)) == whole
        monkeypatch.setattr(module, "MAX_VALUES", 4)
        with pytest.raises(LimitError):
            safe_json(data)
