"""Sources that need a login, and keys with upstream credentials of their own."""

import json

import pytest

from support.mcp_servers import eventually, write_config
from support.oauth_server import MACHINES, guarded_server, scripted_browser
from support.servers import serving, text_of
from toolrank import UsageError
from toolrank_server._keys import Keys


@pytest.mark.anyio
async def test_each_key_is_itself_upstream_and_a_missing_login_is_named(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLRANK_LOGINS_DIR", str(tmp_path / "logins"))
    with guarded_server() as authority, scripted_browser(monkeypatch):
        monkeypatch.setenv("CAT_TOKEN", authority.issue("fixed", "cat", []).access_token)
        own = {
            "bob": "login",
            "cat": {"headers": {"Authorization": "Bearer ${CAT_TOKEN}"}},
            "droid": {"oauth": {"clientId": "droid", "clientSecret": MACHINES["droid"]}},
        }
        keys = {name: {"key": name, "upstream": {"crm": given}} for name, given in own.items()}
        (path := tmp_path / "keys.json").write_text(json.dumps(keys))
        config = write_config(tmp_path, crm={"url": authority.url})
        with serving("--from", config, "--keys", path, key="shared") as server:

            def whoami(key):
                return server.call("crm/whoami", key)["content"][0]["text"]

            eventually(lambda: server.states() == {"crm": "needs_login"})
            assert "toolrank login crm" in server.post("/v1/search", query="who").json()["unavailable"]["crm"]
            assert "toolrank login crm" in server.get("/ui/sources").text
            async with server.mcp() as client:
                assert "needs a login" in text_of(await client.call_tool("search_tools", {"query": "who"}))
            assert server.metric('toolrank_sources{state="needs_login"}') == 1

            cli("login", "crm", "--from", config)
            eventually(lambda: server.states() == {"crm": "ready"})
            assert "--key bob`" in whoami("bob")
            assert server.get("/healthz", "bob").json()["sources"] == {"crm": "needs_login"}
            assert server.states() == {"crm": "ready"}
            authority.user = "bob"
            cli("login", "crm", "--from", config, "--key", "bob")
            assert [whoami(key) for key in ("shared", *own)] == ["ann", *own]
            assert not [secret for secret in (*authority.issued, "s3cret") if secret in server.log]


@pytest.mark.parametrize(
    "upstream",
    [
        "s3cret",
        {"crm": "s3cret"},
        {"crm": {}},
        {"crm": {"header": {"Authorization": "s3cret"}}},
        {"crm": {"headers": {"Authorization": None}}},
        {"crm": {"oauth": {"clientSecret": "s3cret"}}},
    ],
)
def test_faulty_credentials_are_refused_without_being_shown(tmp_path, upstream):
    (path := tmp_path / "keys.json").write_text(json.dumps({"bot": {"key": "x", "upstream": upstream}}))
    with pytest.raises(UsageError, match="upstream") as refusal:
        Keys(path)
    assert "s3cret" not in str(refusal.value)


def test_a_misspelt_source_does_not_leave_a_key_with_the_shared_credentials(tmp_path):
    (path := tmp_path / "keys.json").write_text(
        json.dumps({"bot": {"key": "x", "upstream": {"gihub": "login"}}})
    )
    key = Keys(path).find("Bearer x")
    assert key.misspelt_upstream("github", ["github", "mail"]) == "gihub"
    assert key.misspelt_upstream("mail", ["github", "mail"]) is None
    assert key.misspelt_upstream("github", ["github", "gihub"]) is None
