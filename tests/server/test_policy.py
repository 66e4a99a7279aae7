"""A key's limits, the log and the metrics, on a server in this process."""

import json
import logging
import secrets
from contextlib import asynccontextmanager, closing

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from support.mcp_servers import eventually
from support.servers import CATALOGUE, bearer, definitions, serving, text_of
from toolrank import Retriever, Tool
from toolrank.adapter.server import Upstreams
from toolrank_server._gateway import Gateway
from toolrank_server._guard import Guard
from toolrank_server._http import _build_app
from toolrank_server._keys import Keys
from toolrank_server._keys_watcher import KeysWatcher
from toolrank_server._metrics import MAX_SOURCE_LABELS, Metrics
from toolrank_server._policy import Policy

READS = {"desk/list_tickets", "desk/get_ticket", "elasticsearch/search_tickets"}
WRITES = {"desk/delete_ticket", "desk/close_ticket", "elasticsearch/drop_ticket_index", "payroll/pay_ticket"}
IDS = READS | WRITES
LIMITS = [
    ({}, IDS),
    ({"read_only": True}, READS),
    ({"readOnly": "yes", "sources": ["desk"]}, {"desk/list_tickets", "desk/get_ticket"}),
    ({"tools": ["*search*"]}, {"elasticsearch/search_tickets"}),
    ({"Tools": "DESK/*", "deny": "*delete*, close_*"}, {"desk/list_tickets", "desk/get_ticket"}),
    ({"deny": ["payroll", "desk_delete_ticket", "*/drop_*"]}, READS | {"desk/close_ticket"}),
    ({"tools": []}, set()),
]


@pytest.fixture
def upstreams(tmp_path):
    tools = []
    for id in sorted(IDS):
        source, name = id.split("/")
        hints = {"readOnlyHint": id in READS}
        tools.append(Tool(name, f"Work on a ticket: {name}", source=source, annotations=hints).to_dict())
    (path := tmp_path / "tools.json").write_text(json.dumps(tools))
    with Upstreams([path]) as upstreams:
        yield upstreams


@pytest.fixture
def write_keys(tmp_path):
    def write(**entries):
        (path := tmp_path / "keys.json").write_text(json.dumps(entries))
        return path

    return write


@asynccontextmanager
async def client(upstreams, keys, secret="bot-secret"):
    with closing(Gateway(upstreams, Retriever(mode="keyword"), learn=False)) as gateway:
        gateway.start()
        app = _build_app(gateway)
        transport = httpx2.ASGITransport(Guard(app, keys, "127.0.0.1", (), gateway.audit))
        async with (
            app.router.lifespan_context(app),
            httpx2.AsyncClient(
                transport=transport, base_url="http://localhost", headers=bearer(secret)
            ) as http,
        ):
            yield http


@pytest.mark.anyio
@pytest.mark.parametrize(("limits", "permitted"), LIMITS)
async def test_one_rule_holds_wherever_a_tool_can_be_seen_or_called(upstreams, write_keys, limits, permitted):
    sources = {id.split("/")[0] for id in permitted}
    hidden = {part for id in IDS - permitted for part in id.split("/")} - sources
    async with client(upstreams, Keys(write_keys(bot={"key": "bot-secret", **limits}))) as http:

        async def search(query, **body):
            reply = await http.post("/v1/search", json={"query": query, **body})
            return {hit["id"] for hit in reply.json()["hits"]}

        assert await search("ticket", k=20) == await search("ticket", k=20, ids=[*IDS]) == permitted
        assert len(await search("delete_ticket ticket", k=1)) == min(len(permitted), 1)  # Before the cut.
        assert {tool["id"] for tool in (await http.get("/v1/tools")).json()["tools"]} == permitted
        assert set((await http.get("/healthz")).json()["sources"]) == sources
        told = []
        for id in IDS:
            reply = await http.post("/v1/call", json={"name": id})
            assert reply.status_code == (200 if id in permitted else 404)
            told.append((await http.post("/v1/call", json={"name": id + "x"})).text.replace(id + "x", ""))
        async with mcp.Client(streamable_http_client("http://localhost/mcp", http_client=http)) as session:
            found = await session.call_tool("search_tools", {"query": "ticket", "k": 20})
            assert {tool["id"] for tool in definitions(found)} == permitted
            told.append((await session.list_tools()).tools[0].description)
            told.append(text_of(await session.call_tool("search_tools", {"query": "xylophone"})))
        for path in ("/metrics", "/ui/tools", "/ui/sources", "/ui/findings"):
            told.append((await http.get(path)).raise_for_status().text)
        assert not [name for name in hidden if name in "".join(told)]


@pytest.mark.anyio
async def test_calls_and_refusals_are_logged_and_counted(upstreams, write_keys, caplog):
    keys = Keys(
        write_keys(
            bot={"key": ["bot-secret", "next-secret"], "read_only": True, "expires": "2999-01-01"},
            old={"key": "old-secret", "expires": "2020-01-01 12:00 UTC"},
            runner={"key": "runner-secret", "allow": ["call"]},
        )
    )
    caplog.clear()
    caplog.set_level(logging.INFO, "toolrank")
    async with client(upstreams, keys) as http:
        body = {"name": "get_ticket", "arguments": {"note": "private"}, "caller": "ann"}
        await http.post("/v1/call", json=body, headers=bearer("next-secret"))
        for name in ("delete_ticket", "x reason=ok\ninfo: call"):
            await http.post("/v1/call", json={"name": name})
        expired = await http.get("/v1/tools", headers=bearer("old-secret"))
        await http.get("/v1/tools", headers=bearer("wrong-secret"))
        await http.get("/v1/tools", headers=bearer("runner-secret"))
        async with mcp.Client(streamable_http_client("http://localhost/mcp", http_client=http)) as session:
            await session.call_tool("call_tool", {"name": "payroll/pay_ticket"})
            await session.call_tool("pay", {})
        metrics = (await http.get("/metrics")).text
    assert (expired.status_code, "has expired" in expired.text) == (401, True)
    call, *refusals = [
        record.getMessage().split(" ", 2)[2] for record in caplog.records if record.name == "toolrank"
    ]
    assert call.startswith("key=bot tool=desk/get_ticket outcome=error seconds=")
    assert call.endswith(" caller=ann")
    assert refusals == [
        "key=bot tool=desk/delete_ticket reason=denied",
        'key=bot tool="x reason=ok\\ninfo: call" reason=unknown',
        "key=old reason=expired path=/v1/tools",
        "key=- reason=unauthorized path=/v1/tools",
        "key=runner reason=forbidden path=/v1/tools",
        "key=bot tool=payroll/pay_ticket reason=denied",
        "key=bot reason=unknown path=pay",
    ]
    assert "private" not in caplog.text
    assert "-secret" not in caplog.text
    assert 'toolrank_source_calls_total{outcome="refused",source="desk"} 1.0' in metrics
    assert 'toolrank_refusals_total{reason="denied"} 2.0' in metrics


def test_the_labels_of_metrics_are_bounded():
    metrics = Metrics()
    for number in range(MAX_SOURCE_LABELS + 50):
        metrics.called(f"source{number}", "ok", 0.1)
    text = metrics.render(0, {}, lambda source: True).decode()
    assert text.count("\ntoolrank_source_calls_total{") == MAX_SOURCE_LABELS + 1
    assert 'source="(other)"} 50.0' in text


def test_an_edit_is_in_force_once_the_file_stands_still_and_never_opens_the_server(
    upstreams, write_keys, caplog
):
    keys = Keys(path := write_keys(bot={"key": "one"}))
    watcher = KeysWatcher(keys, upstreams)
    write_keys(bot={"key": "second"})
    watcher.poll()
    assert keys.find("Bearer one")
    write_keys(bot={"key": "second", "deny": ["desk/*"]})
    watcher.poll()
    assert keys.find("Bearer second") is None
    watcher.poll()
    assert (keys.find("Bearer one"), keys.find("Bearer second").policy.deny) == (None, {"desk/*"})

    for spoil in (
        lambda: path.write_text(""),
        lambda: write_keys(bot={"key": "x", "denny": []}),
        path.unlink,
    ):
        caplog.clear()
        spoil()
        for _ in range(4):
            watcher.poll()
        assert [record.levelname for record in caplog.records] == ["ERROR"]
        assert keys.find("Bearer second")

    write_keys()
    watcher.poll()
    watcher.poll()
    assert keys.find("Bearer second") is keys.find("") is None


def test_limits_that_match_nothing_are_warned_of_once(upstreams, write_keys, caplog):
    limits = {
        "sources": ["Desk", "payroll"],
        "tools": ["desk"],
        "deny": ["dsek/*", "desk/delte_ticket", "pay_*"],
    }
    watcher = KeysWatcher(Keys(write_keys(bot={"key": secrets.token_hex(32), **limits})), upstreams)
    watcher.poll()
    watcher.poll()
    assert [message.partition("'bot': ")[2] for message in caplog.messages] == [
        "deny: 'desk/delte_ticket' matches no tool. Did you mean 'desk/delete_ticket'?",
        "deny: 'dsek/*' matches no tool. Did you mean 'desk/*'?",
        "sources: there is no source named 'Desk'. Did you mean 'desk'?",
        "tools: 'desk' matches no tool. Did you mean 'desk/*'?",
    ]


@pytest.mark.parametrize(
    "secret", ["x", "hunter2", "a" * 40, "qwerty12" * 4, "0123456789abcdefghij", "please-change-me-soon"]
)
def test_a_weak_secret_works_and_is_warned_of(monkeypatch, write_keys, caplog, secret):
    assert Keys(write_keys(bot={"key": [secrets.token_hex(32), secret]})).find(f"Bearer {secret}")
    monkeypatch.setenv("TOOLRANK_API_KEY", secret)
    assert Keys(None).find(f"Bearer {secret}")
    assert ["WEAK SECRET" in message for message in caplog.messages] == [True, True]


def test_a_key_that_is_written_twice_is_warned_of(tmp_path, caplog):
    (path := tmp_path / "keys.yaml").write_text("bot: {key: one}\nbot: {key: two}")
    assert Keys(path).find("Bearer two")
    assert "'bot' is written twice, and only the last counts" in caplog.text


def test_a_source_without_tools_is_shown_only_if_the_key_could_use_it():
    assert Policy(tools=frozenset(["get_*"])).may_permit("crm")
    assert Policy(deny=frozenset(["crm/delete_*"])).may_permit("crm")
    assert not Policy(tools=frozenset(["mail/*"])).may_permit("crm")
    assert not Policy(deny=frozenset(["CRM/*"])).may_permit("crm")


def test_a_running_server_follows_its_keys_file(write_keys):
    keys = write_keys(bot={"key": "x", "sources": ["payments", "mial"]})
    with serving("--from", CATALOGUE, "--keys", keys, "--log-level", "WARNING") as server:
        assert server.post("/v1/call", "x", name="create_refund").status_code != 404
        write_keys(bot={"key": "x", "deny": ["create_*"]})
        eventually(lambda: server.post("/v1/call", "x", name="create_refund").status_code == 404)
        keys.write_text("{")
        eventually(lambda: "error: The edit to the keys file is not in force" in server.log)
        assert server.search("refund", "x")
        for line in ("WEAK SECRET", "Did you mean 'mail'?", "tool=payments/create_refund reason=denied"):
            assert line in server.log
        assert "info:" not in server.log
