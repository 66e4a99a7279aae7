import socket
from dataclasses import replace

import pytest

from support.mcp_servers import eventually
from support.servers import CATALOGUE, serving
from toolrank import RemoteError, RemoteRetriever, Retriever, Tool, UsageError, load_tools
from toolrank.extend import Conversation, Planner

TOOLS = load_tools(CATALOGUE)
LOCAL = Retriever(mode="keyword")


@pytest.fixture
def remote(server):
    with RemoteRetriever(server.url, api_key="admin-secret") as remote:
        yield remote


@pytest.fixture
def silent_url():
    """It takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


def sent_sizes(remote):
    sizes = []
    remote._http.event_hooks["request"].append(lambda request: sizes.append(len(request.content)))
    return sizes


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": 7},
        {"k": 9, "max_tokens": 300},
        {"sources": "crm"},
        {"k": 2, "where": lambda tool: tool.source == "hr"},
    ],
)
def test_it_answers_as_a_local_retriever_does(remote, options):
    query = "list the payments of a customer, then send_email"
    assert remote.search(query, **options) == LOCAL.search(query, tools=remote.tools, **options)
    hits = remote.search(query, tools=TOOLS, **options)
    assert hits == LOCAL.search(query, tools=TOOLS, **options)
    assert hits
    assert all(any(hit.tool is tool for tool in TOOLS) for hit in hits)


@pytest.mark.anyio
async def test_async_with_functions_and_dicts(remote):
    def feed_cat(grams: int):
        """Feed the cat."""

    hits = await remote.asearch("the cat is hungry", tools=[{"name": "water_plants"}, feed_cat])
    assert [tool.name for tool in hits.tools] == ["feed_cat"]


def test_a_list_is_uploaded_once_and_without_its_metadata(remote):
    tools = [replace(tool, metadata={"notes": "x" * 10_000}) for tool in TOOLS]
    sizes = sent_sizes(remote)
    remote.search("refund", tools=tools)
    remote.search("parcel", tools=list(tools))
    assert 50_000 < sizes[0] < 1_000_000
    assert sizes[1] < 200
    changed = [*tools[1:], replace(tools[0], description="Play the xylophone")]
    assert remote.search("xylophone", tools=changed).tools == [changed[-1]]


def test_an_adapter_selects_and_learns_through_it(server):
    seen, conversation = [], Conversation()
    remote = RemoteRetriever(server.url, api_key="bob-secret")
    planner = Planner(retriever=remote, learn=True, caller="carol", on_select=seen.append)
    conversation.user("refund the wibble wobble")
    shown = planner.plan(TOOLS, conversation, None).shown
    assert "create_refund" in shown["names"]
    assert not seen[0].degraded
    conversation.assistant("")
    conversation.call("1", "create_refund", {})
    conversation.result("1", "done")
    planner.plan(TOOLS, conversation, shown)
    eventually(lambda: remote.search("wibble wobble", tools=TOOLS, caller="carol"))
    assert not remote.search("wibble wobble", tools=TOOLS)


def test_it_outlasts_a_restart_of_the_server(monkeypatch, caplog):
    monkeypatch.setattr("toolrank._client.REST_SECONDS", 0)
    own = [Tool("feed_cat"), Tool("water_plants")]
    with serving("--from", CATALOGUE) as server:
        remote = RemoteRetriever(f"{server.url}/mcp/")
        before = remote.search("track a parcel", wait=False)
        assert not remote.search("cat", tools=own).degraded
    assert remote.search("track a parcel", wait=False) == replace(before, degraded=True)
    assert remote.search("cat", tools=own, wait=False).tools == own[:1]
    with pytest.raises(RemoteError, match="did not answer"):
        remote.search("cat")
    with serving("--from", CATALOGUE, port=server.http.base_url.port):
        hits = remote.search("cat", tools=own, wait=False)
    assert (hits.tools, hits.degraded) == (own[:1], False)


def test_a_silent_server_is_waited_for_once(silent_url, caplog):
    remote = RemoteRetriever(silent_url, timeout=0.2)
    sizes = sent_sizes(remote)
    for _ in range(2):
        hits = remote.search(
            "refund", 1, tools=TOOLS, where=lambda tool: tool.name != "create_refund", wait=False
        )
        assert hits.degraded
        assert (
            hits.tools
            == LOCAL.search("refund", 1, tools=TOOLS, where=lambda tool: tool.name != "create_refund").tools
        )
    assert len(sizes) == 1


def test_mistakes_are_explained(server, monkeypatch):
    with pytest.raises(UsageError, match="server's URL"):
        RemoteRetriever("localhost:8765")
    with pytest.raises(RemoteError, match="401: The key is missing or wrong"):
        RemoteRetriever(server.url).search("refund")
    monkeypatch.setenv("TOOLRANK_API_KEY", "mailroom-secret")
    with pytest.raises(RemoteError, match="404: There is no tool named"):
        RemoteRetriever(server.url).learn("undo it", "create_refund")
    with pytest.raises(UsageError, match="k must be"):
        RemoteRetriever(server.url).search("refund", 0)
