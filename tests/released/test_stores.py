"""A store and a local cache that a release wrote still work."""

import json
import sqlite3
import sys
from contextlib import closing

import pytest

from released.fill_store import ADAS, TAUGHT, TRAINED, contents
from released.recordings import WRITTEN
from released.trees import run
from support.encoders import WordEncoder
from support.postgres import postgres  # noqa: F401
from support.specs import STRING, recording_api, spec
from toolrank import Retriever, Tool
from toolrank._storage import Example
from toolrank._store import FILE_NAME, Usage, open_store


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "store")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def inputs(release, tmp_path):
    """A file of tools, an MCP config, and an API's spec and URL."""
    with recording_api() as api:
        parameter = {"name": "id", "in": "path", "required": True, "schema": STRING}
        paths = {"/orders/{id}": {"get": {"operationId": "get_order", "parameters": [parameter]}}}
        servers = {"time": {"command": sys.executable, "args": ["-m", "mcp_server_time"]}}
        (tmp_path / "shop.json").write_text(json.dumps(spec(paths)))
        (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        yield [release / "examples/catalogue/payments.yaml", "mcp.json", "shop.json", api.url]


def test_a_store_that_a_release_wrote_works(release, location, inputs, cli, tmp_path, monkeypatch):
    def first(request, caller=""):
        retriever = Retriever(store=location)
        retriever.prepare()
        return retriever.search(request, 1, caller=caller)[0].tool.id

    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path / "cache"))
    written = run(release, "fill_store", location, *inputs, cwd=tmp_path)
    with open_store(location) as store:
        assert contents(store) == written
        tools = store.tools()

    assert first(TAUGHT) == "payments/create_refund"
    assert first(ADAS, "adá") == "shop/get_order" != first(ADAS)
    assert first(TRAINED, "adá").startswith("time/")
    assert cli("learn", "--roll-back", "--caller", "adá", "--store", location).code == 0
    assert not first(TRAINED, "adá").startswith("time/")

    stored, cached = WordEncoder("words"), WordEncoder("words, cached")
    Retriever(store=location, encoder=stored).prepare()
    Retriever(tools, encoder=cached).prepare()
    assert stored.encoded == cached.encoded == []

    assert cli("call", "shop/get_order", "id=7", "--store", location).out.strip() == "ok"
    assert "UTC" in cli("call", "time/get_current_time", "timezone=UTC", "--store", location).out
    assert cli("ingest", "--store", location).code == 0
    with open_store(location) as store:
        store.add_examples(store.examples())
        after = contents(store)
    assert [tool["id"] for tool in after["tools"]] == [tool["id"] for tool in written["tools"]]
    assert after["examples"] == written["examples"]


def test_a_store_of_format_1_still_opens(tmp_path):
    """From a dump, so this runs in a clone with no history too."""
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection:
        connection.executescript((WRITTEN / "store_format_1.sql").read_text())
    refund = Tool("refund", "Give money back.", source="café", examples=["undo it"])
    with open_store(tmp_path) as store:
        assert store.tools("café") == [refund]
        assert store.get_vectors("model", [b"text"])[b"text"].tolist() == [0.5, -2.0]
        assert store.examples() == [Example("undo that charge", "café/refund", "ada", "use")]
        assert (store.head("model"), store.recall([b"chat"])) == (b"head", {b"chat": b"shown"})
        assert store.usage() == [Usage("ada", "café/refund", 1, 1)]
        store.update([("café", {"url": "https://shop.example/mcp"}, [refund])])
        store.add_examples(store.examples())
        assert store.revisions() == (1, 2)
