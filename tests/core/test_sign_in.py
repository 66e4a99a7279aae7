"""OAuth with an MCP server, against the SDK's own authorization server on loopback."""

import json
import logging
import os
import socket
import stat
import subprocess
import sys
import time

import pytest

from support.mcp_servers import eventually, scripted, write_config
from support.oauth_server import MACHINES, approve, guarded_server, scripted_browser
from toolrank import Toolbox
from toolrank._calls.upstreams import Upstreams
from toolrank._sources.credentials import Account


@pytest.fixture(autouse=True)
def logins(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLRANK_LOGINS_DIR", str(folder := tmp_path / "logins"))
    return folder


@pytest.fixture(autouse=True)
def browser(monkeypatch):
    with scripted_browser(monkeypatch) as visited:
        yield visited


@pytest.fixture
def authority(caplog, capsys):
    caplog.set_level(logging.DEBUG, "toolrank")
    with guarded_server() as authority:
        yield authority
    logged = "".join(record.getMessage() for record in caplog.get_records("call"))
    assert not [secret for secret in (*authority.issued, "s3cret") if secret in logged]


@pytest.fixture
def config(tmp_path, authority):
    return write_config(tmp_path, crm={"url": authority.url})


def call(upstreams, name, **options):
    (tool,) = [tool for tool in upstreams.tools() if tool.name == name]
    return upstreams.call(tool, {}, **options).result(30).text


@pytest.mark.parametrize("path", ["mcp", "sse"])
def test_a_login_registers_uses_pkce_and_keeps_tokens_to_the_user(
    cli, tmp_path, authority, logins, browser, path
):
    config, store = write_config(tmp_path, crm={"url": f"{authority.origin}/{path}"}), tmp_path / "store"
    refused = cli("ingest", config, "--store", store, "--mode", "keyword")
    assert (refused.code, f"run `toolrank login crm --from {config}`" in refused.err) == (1, True)
    assert not browser
    assert not logins.exists()

    done = cli("login", "crm", "--from", config)
    assert (done.code, done.out) == (0, "Signed in to crm, which has 3 tools.\n")
    assert browser[0] in done.err
    assert "code_challenge_method=S256" in browser[0]
    assert "resource=" in browser[0]
    assert [stat.S_IMODE(file.stat().st_mode) for file in (logins, *logins.iterdir())] == [0o700, 0o600]

    assert cli("ingest", config, "--store", store, "--mode", "keyword").code == 0
    assert cli("call", "whoami", "--store", store).out == "ann\n"
    assert "Cannot use ***" in cli("call", "leak", "--store", store).err
    kept = b"".join(file.read_bytes() for file in store.iterdir()) + done.err.encode()
    assert not [token for token in authority.issued if token.encode() in kept]

    assert "Signed out" in cli("login", "crm", "--store", store, "--logout").out
    assert not authority.refresh
    assert "needs a login" in cli("call", "whoami", "--store", store).err


def test_an_expired_or_rejected_token_is_refreshed_and_the_call_runs_once(cli, authority, config):
    authority.lifetime = 1
    assert cli("login", authority.url).code == 0
    authority.lifetime = 3600
    time.sleep(1)
    with Toolbox(sources=config) as toolbox:
        assert toolbox.call("whoami").text == "ann"
        before = len(authority.refreshes)
        authority.access.clear()
        assert toolbox.call("whoami").text == "ann"
    assert (before > 0, len(authority.refreshes)) == (True, before + 1)
    assert authority.calls == ["whoami", "whoami"]


def test_a_refused_refresh_asks_for_a_login_which_a_running_program_takes_up(cli, authority, config, browser):
    cli("login", "crm", "--from", config)
    with Upstreams([config]) as upstreams:
        assert call(upstreams, "whoami") == "ann"
        authority.access.clear()
        authority.refresh.clear()
        assert "needs a login, as the last one has ended: run `toolrank login crm" in call(
            upstreams, "whoami"
        )
        eventually(lambda: upstreams.status()["crm"].state == "needs_login")
        assert "needs a login" in call(upstreams, "whoami")
        assert (len(authority.refreshes), len(browser)) == (1, 2)
        authority.user = "bob"
        cli("login", "crm", "--from", config)
        eventually(lambda: upstreams.status()["crm"].state == "ready")
        assert call(upstreams, "whoami") == "bob"


def test_two_processes_that_refresh_at_once_use_the_refresh_token_once(cli, authority, config):
    cli("login", "crm", "--from", config)
    program = (
        "import sys, toolrank\n"
        "with toolrank.Toolbox(sources=sys.argv[1]) as toolbox:\n"
        "    print(len(toolbox.tools), flush=True)\n"
        "    input()\n"
        "    print(toolbox.call('whoami').text)"
    )
    command, pipe = [sys.executable, "-c", program, config], subprocess.PIPE
    processes = [subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) for _ in range(2)]
    assert [process.stdout.readline() for process in processes] == ["3\n"] * 2
    authority.access.clear()
    authority.refresh_seconds = 1.5
    for process in processes:
        print(file=process.stdin, flush=True)
    assert [process.communicate(timeout=100)[0] for process in processes] == ["ann\n"] * 2
    assert len(authority.refreshes) == 1


def test_a_given_client_is_used_where_none_can_register(
    cli, tmp_path, authority, config, logins, monkeypatch
):
    authority.registers = False
    refused = cli("login", "crm", "--from", config)
    assert (refused.code, '"clientId"' in refused.err) == (1, True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    authority.add_client("ours", "client-s3cret", f"http://localhost:{port}/callback")
    monkeypatch.setenv("CRM_SECRET", "client-s3cret")
    oauth = {
        "clientId": "ours",
        "clientSecret": "${CRM_SECRET}",
        "callbackPort": port,
        "scopes": ["read", "admin"],
    }
    write_config(tmp_path, crm={"url": authority.url, "oauth": oauth})
    assert cli("login", "crm", "--from", config).code == 0
    authority.access.clear()
    assert cli("call", "administer", "--from", config).out == "ann\n"
    assert not [file for file in logins.iterdir() if b"client-s3cret" in file.read_bytes()]


def test_a_tool_that_needs_another_scope_says_how_to_get_it(cli, authority, config):
    cli("login", "crm", "--from", config)
    with Upstreams([config]) as upstreams:
        assert f"toolrank login crm --from {config} --scope admin`" in call(upstreams, "administer")
        assert call(upstreams, "whoami") == "ann"
        cli("login", "crm", "--from", config, "--scope", "admin")
        assert call(upstreams, "administer") == "ann"
    assert [*authority.access.values()][-1][1] == ["read", "admin"]


def test_a_machine_signs_in_by_itself_and_keeps_no_file(tmp_path, authority, logins):
    def entry(secret):
        oauth = {"grant": "client_credentials", "client_id": "robot", "client_secret": secret}
        return {"url": authority.url, "oauth": oauth}

    with Upstreams(
        [write_config(tmp_path, crm=entry(MACHINES["robot"]), bad=entry("bad-s3cret"))]
    ) as upstreams:
        assert call(upstreams, "whoami") == "robot"
        authority.access.clear()
        assert call(upstreams, "whoami") == "robot"
        status = upstreams.status()["bad"]
    assert (status.state, "invalid_client" in status.cause, "s3cret" in status.cause) == ("down", True, False)
    assert not logins.exists()


def test_a_store_keeps_oauth_settings_for_other_hosts_but_no_secret(cli, tmp_path, authority, monkeypatch):
    monkeypatch.setenv("ROBOT_SECRET", MACHINES["robot"])
    machine = {"grantType": "client_credentials", "CLIENT_ID": "robot"}
    config = write_config(
        tmp_path,
        crm={"url": authority.url, "auth": {**machine, "CLIENT_SECRET": "${ROBOT_SECRET}"}},
        literal={"url": authority.url, "oauth": {**machine, "CLIENT_SECRET": MACHINES["robot"]}},
    )
    assert cli("ingest", config, "--store", store := tmp_path / "store", "--mode", "keyword").code == 0
    assert not [file for file in store.iterdir() if b"s3cret" in file.read_bytes()]
    config.unlink()
    assert cli("call", "crm/whoami", "--store", store).out == "robot\n"


def test_without_a_browser_the_last_address_can_be_pasted(authority, config):
    command = [sys.executable, "-m", "toolrank", "login", "crm", "--from", config, "--no-browser"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, env={**os.environ, "BROWSER": "false"}, **pipes) as process:
        page = next(line.strip() for line in process.stderr if line.startswith("  http"))
        out, _ = process.communicate(approve(page) + "\n", timeout=100)
    assert (process.returncode, out) == (0, "Signed in to crm, which has 3 tools.\n")


def test_a_login_that_cannot_happen_says_why(cli, tmp_path, authority):
    config = write_config(
        tmp_path,
        crm={"url": authority.url},
        local=scripted(),
        fixed={"url": authority.url, "headers": {"authorization": "x"}},
        off={"url": authority.url, "oauth": False},
        odd={"url": authority.url, "oauth": {"grant": "password"}},
    )
    causes = dict.fromkeys(["local", "fixed", "off"], "takes no login")
    for name, cause in {**causes, "odd": "grant must be", "crn": "There are: crm"}.items():
        outcome = cli("login", name, "--from", config)
        assert (outcome.code, cause in outcome.err) == (2, True)
    authority.user = None
    declined = cli("login", "crm", "--from", config)
    assert (declined.code, "access_denied" in declined.err) == (1, True)


def test_an_account_sends_its_own_headers_to_an_api(tmp_path, authority):
    operation = {"operationId": "peek", "responses": {}}
    spec = {"openapi": "3.1.0", "info": {"title": "api"}, "paths": {"/whoami": {"get": operation}}}
    (path := tmp_path / "api.json").write_text(json.dumps(spec))
    shared, own = (f"Bearer {authority.issue('fixed', user, []).access_token}" for user in ("all", "ann"))
    with Upstreams(
        [{"spec": path, "base_url": authority.origin, "headers": {"Authorization": shared}}]
    ) as upstreams:
        assert "ann" in call(
            upstreams, "peek", account=Account.read("ann", {"headers": {"authorization": own}})
        )
        assert "all" in call(upstreams, "peek")
        assert "only give it `headers`" in call(upstreams, "peek", account=Account.read("bob", "login"))


def test_an_account_has_its_own_process_and_never_the_shared_credentials(tmp_path, monkeypatch):
    config = write_config(tmp_path, local=scripted(env={"TOKEN": "shared", "ZONE": "eu"}))
    ann = Account.read("ann", {"env": {"TOKEN": "own"}})
    with Upstreams([config]) as upstreams:
        own, shared = (json.loads(call(upstreams, "environment", account=who)) for who in (ann, None))
        assert (own["TOKEN"], own["ZONE"], shared["TOKEN"]) == ("own", "eu", "shared")
        assert (
            call(upstreams, "pid", account=ann)
            == call(upstreams, "pid", account=ann)
            != call(upstreams, "pid")
        )
        assert "can only give it `env`" in call(upstreams, "pid", account=Account.read("bob", "login"))
        first = call(upstreams, "pid", account=ann)
        monkeypatch.setattr("toolrank._calls.upstreams.ACCOUNT_IDLE_SECONDS", 0)
        assert call(upstreams, "pid", account=ann) != first
