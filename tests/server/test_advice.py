"""What the gateway tells a model about its tools, with the gateway in this process."""

import json
from contextlib import asynccontextmanager, closing

import mcp
import pytest

from support.faulty_server import faulty
from support.mcp_servers import write_config
from support.servers import CATALOGUE, definitions, text_of
from toolrank import Retriever, ToolResult
from toolrank._calls.upstreams import Upstreams
from toolrank_server import _paging
from toolrank_server._gateway import Gateway, RefusedError
from toolrank_server._keys import OWNER
from toolrank_server._mcp import McpFront

pytestmark = pytest.mark.anyio


@asynccontextmanager
async def client_of(*sources, pins=()):
    with closing(Gateway(Upstreams(sources), Retriever(mode="keyword"), learn=False)) as gateway:
        gateway.start()
        async with mcp.Client(McpFront(gateway, pins).server, mode="legacy") as client:
            yield client


def search(client, query):
    return client.call_tool("search_tools", {"query": query})


def tool_file(folder, tools):
    (path := folder / "tools.json").write_text(json.dumps(tools))
    return path


@pytest.mark.parametrize("grace", [60, 0])
async def test_a_search_does_not_give_up_on_a_server_that_is_starting(tmp_path, monkeypatch, grace):
    monkeypatch.setattr("toolrank_server._gateway.GRACE_SECONDS", grace)
    entry = faulty()
    slow = {"command": "sh", "args": ["-c", 'sleep 2; exec "$@"', "sh", entry["command"], *entry["args"]]}
    async with client_of(CATALOGUE / "shipping.yaml", write_config(tmp_path, slow=slow)) as client:
        text = text_of(await search(client, "reply"))
    assert ("slow/reply" if grace else "try again in a moment") in text
    assert "instead of searching again" not in text


@pytest.mark.parametrize("allow_writes", [False, True])
async def test_a_search_offers_what_can_run_and_says_how(tmp_path, allow_writes):
    operations = {method: {"operationId": f"{method}_pets", "responses": {}} for method in ("get", "post")}
    spec = tool_file(tmp_path, {"openapi": "3.0.0", "paths": {"/pets": operations}})
    async with client_of(
        {"spec": spec, "base_url": "http://127.0.0.1:9", "allow_writes": allow_writes}
    ) as client:
        found = await search(client, "pets")
    assert len(definitions(found)) == 1 + allow_writes
    assert ("Run these with call_read_only_tool:" in text_of(found)) != allow_writes


@pytest.mark.parametrize("count", [3, 60, 400])
async def test_every_source_is_named_where_a_client_will_not_cut_it(tmp_path, count):
    sources = [f"équipe-{number:03}" for number in range(count)]
    tools = [
        {"name": f"find_{word}_{n}", "source": source}
        for source in sources
        for word in ("café", "thé")
        for n in range(3)
    ]
    async with client_of(tool_file(tmp_path, tools)) as client:
        tool = (await client.list_tools()).tools[0]
    assert len(tool.description.encode()) <= 2000
    overflow = tool.input_schema["properties"]["source"]["description"] if count > 60 else ""
    assert all(source in tool.description + overflow for source in sources)


async def test_half_an_emoji_in_a_tool_file_is_served(tmp_path):
    tools = tool_file(tmp_path, [{"name": "wave", "description": "Greet \ud83d"}])
    async with client_of(tools, pins=["wave"]) as client:
        assert (await client.list_tools()).tools[-1].description.startswith("Greet ")
        assert definitions(await search(client, "greet"))[0]["name"] == "wave"


def test_kept_results_have_bounded_space_and_repeat_nothing(monkeypatch):
    monkeypatch.setattr(_paging, "KEPT_BYTES", 30_000)
    pages, rows = _paging.Pages(1000), {"rows": list(range(2000))}
    result = ToolResult(ToolResult.of(rows).content, rows)
    first, *_, last = (pages.fit(OWNER, result) for _ in range(5))
    assert (last.structured_content, f"of {len(result.text):,}." in last.text) == (None, True)
    assert not pages.read(OWNER, last.text.split('"')[-2]).is_error
    with pytest.raises(RefusedError, match="Nothing is kept"):
        pages.read(OWNER, first.text.split('"')[-2])
