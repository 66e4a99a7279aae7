import codecs

import httpx2
import pytest
from starlette.responses import PlainTextResponse

from support.servers import bearer, definitions, text_of
from toolrank import ToolrankError
from toolrank.adapter.record import Record
from toolrank_server._audit import Audit
from toolrank_server._guard import Guard
from toolrank_server._keys import Key, Keys
from toolrank_server._metrics import Metrics
from toolrank_server._policy import Policy

GUARDED = ["/mcp", "/v1/search", "/v1/rank", "/v1/call", "/v1/feedback", "/v1/tools", "/metrics"]


@pytest.mark.parametrize("header", [{}, bearer("wrong"), {"Authorization": "Basic admin-secret"}])
def test_everything_but_health_needs_a_key(server, header):
    with httpx2.Client(base_url=server.url, headers=header) as http:
        for path in GUARDED:
            reply = http.get(path) if path in ("/v1/tools", "/metrics") else http.post(path, json={})
            assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")
        assert http.get("/healthz").json() == {"status": "ok", "sources": {}}
        assert http.head("/healthz").status_code == 200


def test_a_key_finds_and_calls_only_its_sources(server):
    key = "mailroom-secret"
    assert [id.split("/")[0] for id in server.search("list payments", key, k=1)] == ["mail"]
    assert server.search("create_refund", key, sources=["payments"]) == []
    assert server.search("create_refund", key, ids=["payments/create_refund"]) == []
    assert {tool["source"] for tool in server.get("/v1/tools", key).json()["tools"]} == {"mail", "twin"}
    assert set(server.get("/healthz", key).json()["sources"]) == {"mail", "twin"}
    assert not server.call("echo", key)["isError"]  # Unique among what this key sees.
    for name in ("scripted/echo", "scripted_echo", "create_refund"):
        reply = server.post("/v1/call", key, name=name)
        assert reply.status_code == 404
        assert not {"scripted", "payments"} & set(
            reply.json()["detail"].replace(name, "").replace("/", " ").split()
        )
    assert server.post("/v1/feedback", key, query="x", tool_ids=["create_refund"]).status_code == 404


def test_a_key_may_only_search_or_only_call(server):
    assert server.search("refund", "browser-secret")
    assert server.post("/v1/call", "browser-secret", name="scripted/echo").status_code == 403
    assert not server.call("scripted/echo", "runner-secret")["isError"]
    assert server.post("/v1/search", "runner-secret", query="x").status_code == 403
    assert server.post("/v1/rank", "runner-secret", query="x", tools=[]).status_code == 403
    assert server.post("/v1/feedback", "runner-secret", query="x", tool_ids=[]).status_code == 403
    assert server.get("/v1/tools", "runner-secret").status_code == 403


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_same_limits_hold_over_mcp(server, mode):
    async with server.mcp("mailroom-secret", mode) as client:
        directory = (await client.list_tools()).tools[0].description.splitlines()[1:]
        assert [line.partition(":")[0] for line in directory] == ["mail", "twin"]
        found = definitions(await client.call_tool("search_tools", {"query": "list payments"}))
        assert {tool["id"].split("/")[0] for tool in found} == {"mail"}
        assert "payments" not in text_of(await client.call_tool("search_tools", {"query": "xylophone"}))
        assert (await client.call_tool("call_tool", {"name": "scripted/echo"})).is_error
    async with server.mcp("browser-secret", mode) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["search_tools"]
        assert "may not call" in text_of(await client.call_tool("call_tool", {"name": "scripted/echo"}))


@pytest.mark.parametrize("path", ["/v1/search", "/mcp"])
@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Host", "elsewhere.test", 421),
        ("Host", "localhost.elsewhere.test:80", 421),
        ("Host", "192.0.2.1", 421),
        ("Host", "[", 421),
        ("Origin", "https://elsewhere.test", 403),
        ("Origin", "http://localhost@elsewhere.test", 403),
        ("Origin", "null", 403),
    ],
)
def test_a_foreign_host_or_origin_is_refused(server, path, header, value, status):
    reply = server.http.post(path, json={"query": "x"}, headers={header: value})
    assert (reply.status_code, "--allow-host" in reply.text) == (status, True)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "[::1]:9"},
        {"Host": "TOOLS.test:443", "Origin": "https://tools.test"},
        {"Origin": "http://localhost:3"},
    ],
)
def test_loopback_and_allowed_names_pass(server, headers):
    assert server.http.post("/v1/search", json={"query": "x"}, headers=headers).status_code == 200


@pytest.mark.anyio
async def test_beyond_loopback_any_address_is_a_host_but_not_an_origin():
    guard = Guard(
        PlainTextResponse("ok"),
        Keys(None),
        "0.0.0.0",
        ["https://tools.test:8443"],
        Audit(Metrics(), Record()),
    )
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(guard)) as http:  # No socket is opened.
        for host, status in [("192.0.2.1:8765", 200), ("tools.test", 200), ("elsewhere.test", 421)]:
            assert (await http.get(f"http://{host}/healthz")).status_code == status
        foreign = await http.get("http://tools.test/healthz", headers={"Origin": "http://192.0.2.1"})
        assert foreign.status_code == 403


def test_without_keys_loopback_is_open_and_nothing_is_learnt(bare_server):
    assert bare_server.search("refund")
    assert bare_server.http.get("/v1/tools", headers={"Origin": "https://elsewhere.test"}).status_code == 403
    reply = bare_server.post("/v1/feedback", query="undo it", tool_ids=["create_refund"])
    assert (reply.status_code, "--learn" in reply.text) == (403, True)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_it_refuses_to_listen_beyond_loopback_without_a_key(cli, host):
    outcome = cli("serve", "--from", "missing.json", "--host", host)
    assert (outcome.code, "TOOLRANK_API_KEY" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    "content",
    [
        b"bot:\n  key: ${BOT_KEY}\n  sources: [crm, mail]\n  allow: [search]\n",
        codecs.BOM_UTF8 + b"# ours\r\nbot:\r\n  key: s3cret \r\n  sources: crm, mail\r\n  allow: Search\r\n",
        b'{"bot": {"key": "${env:BOT_KEY}", "sources": ["crm", "mail"], "allow": ["search"],}} // ours',
    ],
)
def test_a_keys_file_as_people_write_it(tmp_path, monkeypatch, content):
    monkeypatch.setenv("BOT_KEY", "s3cret\n")
    (path := tmp_path / "keys.yaml").write_bytes(content)
    assert Keys(path).find("bearer s3cret") == Key(
        "bot", frozenset(["search"]), Policy(frozenset(["crm", "mail"]))
    )
    assert Keys(path).find("Bearer ${BOT_KEY}") is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("s3cret", "must map each name"),
        ("{}", "must map each name"),
        ("s3cret: {sources: [crm]}", "entry 1 has no `key`"),
        ("bot: {key: s3cret, source: [crm]}", "no setting 'source'. Did you mean 'sources'"),
        ("bot: {key: x, readonyl: true}", "Did you mean 'read_only'"),
        ("bot: {key: x, s3cret}", "a setting that does not exist"),
        ("bot: {key: x, read_only: true, readOnly: false}", "one setting twice"),
        ("bot: {key: x, read_only: }", "read_only: Input should be a valid boolean"),
        ("bot: {key: x, deny: [a], deny: [b]}", "deny is written twice"),
        ("bot: {key: x, deny: }", "give a list"),
        ("bot: {key: x, deny: [{a: b}]}", "must be text"),
        ("bot: {key: x, expires: 01/02/2027}", "such as 2027-01-31"),
        ("bot: {key: x, expires: 2027}", "such as 2027-01-31"),
        ("bot: {key: []}", "at least 1"),
        ("bot: {key: s3cret, allow: [write]}", "'search', 'call' or 'admin'"),
        ("bot:\n  key: s3cret\n  sources:\n", "give a list"),
        ("bot: {key: [[s3cret]]}", "key: Input should be a valid string"),
        ("bot: {key: 's3cret too'}", "without spaces"),
        ("bot: {key: ''}", "not empty"),
        ("bot: {key: '${NO_SUCH_KEY}'}", "NO_SUCH_KEY, which is not set"),
        ("bot: {key: $s3cret}", "not a variable"),
        ("a: {key: s3cret}\nb: {key: s3cret}", "same secret"),
        ("a/b: {key: s3cret}", "letters, digits"),
        ("bot: {key: s3cret", "not valid YAML"),
    ],
)
def test_a_faulty_keys_file_is_refused_without_showing_a_secret(tmp_path, content, cause):
    (path := tmp_path / "keys.yaml").write_text(content)
    with pytest.raises(ToolrankError, match=cause) as refusal:
        Keys(path)
    assert "s3cret" not in str(refusal.value)


def test_an_empty_variable_does_not_leave_the_server_open(monkeypatch):
    monkeypatch.setenv("TOOLRANK_API_KEY", "")
    with pytest.raises(ToolrankError, match="TOOLRANK_API_KEY must be"):
        Keys(None)
