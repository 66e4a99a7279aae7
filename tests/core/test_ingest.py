import json
import os
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.mcp_servers import BUILT_IN, eventually, over_http, reference, scripted, stubborn, write_config
from support.postgres import postgres  # noqa: F401
from toolrank import SourceError, Toolbox, UsageError
from toolrank._calls.upstreams import Upstreams

SECRET = "open-sesame"
SPEC = {
    "openapi": "3.0.0",
    "info": {"title": "Pets", "version": "1"},
    "paths": {"/pets": {"get": {"operationId": "list_pets"}, "post": {"operationId": "add_pet"}}},
}


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TOOLRANK_STORE", raising=False)


@pytest.fixture
def ingest(cli):
    return lambda *arguments: cli("ingest", "--mode", "keyword", *arguments)


@pytest.fixture
def api():
    """Serves embeddings, and the spec at any other path. Keeps each request's method, path and key."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = SPEC
            if self.path == "/embeddings":
                texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
                server.encoded += texts
                answer = {"data": [{"index": index, "embedding": [1, 0]} for index in range(len(texts))]}
            server.seen.append((self.command, self.path, self.headers["Authorization"]))
            moved = self.path == "/moved.json"
            self.send_response(302 if moved else 200)
            self.send_header("Location", f"http://localhost:{server.server_port}/pets.json")
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.encoded, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def write_tools(path, **descriptions):
    tools = [{"name": name, "description": text, "inputSchema": {}} for name, text in descriptions.items()]
    path.write_text(json.dumps(tools))
    return path


def stored(cli):
    return {row["name"]: row["tools"] for row in cli("sources", "--json").json}


def store_bytes(folder):
    return b"".join(path.read_bytes() for path in (folder / ".toolrank").rglob("*") if path.is_file())


def test_ingest_search_and_call_a_reference_server(cli, tmp_path):
    assert cli("ingest", write_config(tmp_path, time=reference("time"))).out == "time: 2 tools (2 added)\n"
    found = cli("search", "what is the current time", "--store", ".toolrank", "--json").json
    assert found[0]["id"] == "time/get_current_time"
    assert "Asia/Tokyo" in cli("call", "get_current_time", "timezone=Asia/Tokyo").out
    assert cli("call", "get_current_time", '{"timezone": "Mars/Olympus"}').code == 1
    assert "timezone" in (missing := cli("call", "get_current_time")).err
    assert "time/get_current_time" in (unknown := cli("call", "get_curent_time")).err
    assert missing.code == unknown.code == 2


def test_a_second_run_prints_the_difference(ingest, cli, tmp_path):
    ingest(write_tools(tmp_path / "t.json", a="one", b="two", c="three"))
    assert ingest().out == "t: 3 tools (unchanged)\n"
    write_tools(tmp_path / "t.json", a="one", b="other", d="four", e="five")
    difference = "t: 4 tools (2 added, 1 changed, 1 removed)\n  + t/d\n  + t/e\n  ~ t/b\n  - t/c\n"
    assert ingest("--dry-run").out.startswith(difference)
    assert stored(cli) == {"t": 3}
    assert ingest().out == difference
    assert stored(cli) == {"t": 4}


def test_only_what_changed_is_encoded(cli, api, tmp_path):
    encoder = ["--encoder", f"model@{api.url}"]
    cli("ingest", write_tools(tmp_path / "t.json", a="apples", b="pears"), *encoder)
    assert "apples" in str(api.encoded)
    api.encoded.clear()
    cli("ingest", write_tools(tmp_path / "t.json", a="apples", b="plums"), *encoder)
    assert "plums" in str(api.encoded)
    assert "apples" not in str(api.encoded)


def test_a_dry_run_makes_no_store(ingest, tmp_path):
    assert ingest(write_tools(tmp_path / "t.json", a="one"), "--dry-run", "--json").json[0]["added"] == [
        "t/a"
    ]
    assert not (tmp_path / ".toolrank").exists()


def test_a_failing_server_keeps_its_tools_and_hides_its_secrets(ingest, cli, tmp_path):
    ingest(write_config(tmp_path, s=scripted(), leaving=scripted()))
    script = 'echo "bad key $KEY, $1" >&2; exit 3'
    failing = {"command": "sh", "args": ["-c", script, "--password", "hunter2"], "env": {"KEY": SECRET}}
    outcome = ingest(write_config(tmp_path, s=failing), write_tools(tmp_path / "t.json", a="one"))
    assert outcome.code == 1
    assert outcome.err == (
        "error: s failed and keeps its 8 tools: the server exited with code 3\n  | bad key ***, ***\n"
    )
    assert stored(cli) == {"s": len(BUILT_IN), "t": 1}


def test_servers_are_read_in_parallel_within_a_deadline(ingest, tmp_path):
    pids = tmp_path / "pids"
    waiting = [
        "-c",
        'echo >> "$0"; until [ $(wc -l < "$0") -ge 2 ]; do sleep 0.1; done; echo met >&2',
        "door",
    ]
    meeting = {"command": "sh", "args": waiting}
    outcome = ingest(write_config(tmp_path, a=meeting, b=meeting, hung=stubborn(pids)), "--timeout", 2)
    assert outcome.err.count("| met") == 2
    assert "hung failed: no answer within 2 s" in outcome.err


def test_a_config_with_literal_keys_is_ingested_and_called(ingest, cli, tmp_path):
    ingest(write_config(tmp_path, s=scripted("--token", SECRET, env={"PLAIN": SECRET})))
    assert SECRET.encode() not in store_bytes(tmp_path)
    assert json.loads(cli("call", "s/environment").out)["PLAIN"] == SECRET
    write_config(tmp_path)
    assert "There is no tool" in cli("call", "s/environment").err
    assert ingest().out == "s: removed, with its 8 tools\n"


def test_a_command_with_its_variables(ingest, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", SECRET)
    assert (
        ingest("--name", "s", "--env", "MY_KEY", "--", sys.executable, *scripted("--page", 2)["args"]).code
        == 0
    )
    assert SECRET.encode() not in store_bytes(tmp_path)
    monkeypatch.setenv("MY_KEY", "rotated")
    assert json.loads(cli("call", "environment").out)["MY_KEY"] == "rotated"
    monkeypatch.delenv("MY_KEY")
    assert "MY_KEY is not set" in cli("call", "environment").err


def test_a_server_url_with_a_header(ingest, cli, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    with over_http("--token", SECRET) as origin:
        assert "401" in ingest(f"{origin}/mcp").err
        assert ingest(f"{origin}/events", "--name", "s", "-H", "Authorization: Bearer ${TOKEN}").code == 0
        result = cli("call", "s/picture", "times=2", "--json").json
    assert (result["content"][0]["type"], result["structuredContent"]) == ("image", {"width": 1})


def test_a_spec_is_called_at_its_base_url(ingest, cli, api, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    (tmp_path / "pets.json").write_text(json.dumps(SPEC))
    options = ["pets.json", "--base-url", f"{api.url}/v2", "--header", "Authorization: Bearer ${TOKEN}"]
    ingest(*options)
    assert (cli("call", "list_pets").code, cli("call", "add_pet").code) == (0, 1)
    assert ingest(*options, "--allow-writes").out == "pets: 2 tools (new settings)\n"
    ingest()
    assert cli("call", "add_pet").code == 0
    assert api.seen == [(method, "/v2/pets", f"Bearer {SECRET}") for method in ("GET", "POST")]
    assert SECRET.encode() not in store_bytes(tmp_path)


def test_headers_go_to_no_other_origin_when_a_spec_is_fetched(ingest, api):
    header = ["--header", f"Authorization: {SECRET}"]
    assert "add --base-url" in ingest(f"{api.url}/moved.json", *header).err
    assert ingest(f"{api.url}/moved.json", "--base-url", api.url, *header).code == 0
    assert api.seen == [("GET", "/moved.json", SECRET), ("GET", "/pets.json", None)]


def test_a_url_without_a_suffix_may_be_a_spec(ingest, api):
    assert ingest(f"{api.url}/api-docs", "--name", "pets").out == "pets: 2 tools (2 added)\n"
    api.seen.clear()
    assert ingest().out == "pets: 2 tools (unchanged)\n"
    assert api.seen == [("GET", "/api-docs", None)]


def test_a_folder_is_one_source_for_each_file(ingest, cli, tmp_path):
    (folder := tmp_path / "tools").mkdir()
    for name in "ab":
        (folder / f"{name}.json").write_text('[{"name": "x", "description": "y"}]')
    ingest(folder)
    (folder / "b.json").rename(folder / "c.json")
    ingest()
    assert stored(cli) == {"a": 1, "c": 1}


def test_export_and_remove(ingest, cli, tmp_path):
    ingest(write_tools(tmp_path / "t.json", a="é"), write_tools(tmp_path / "u.json", b="two"))
    assert str(tmp_path / "t.json") in cli("sources", "--json").out
    exported = cli("sources", "export").out
    assert cli("sources", "remove", "t", "missing").code == 2
    assert cli("sources", "remove", "t").code == 0
    assert stored(cli) == {"u": 1}
    (tmp_path / "all.jsonl").write_text(exported)
    ingest("all.jsonl", "--store", "copy")
    assert cli("sources", "export", "--store", "copy").out == exported


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no stored source"),
        (["a.json", "b.json", "--name", "x"], "exactly one"),
        (["a.json", "--header", SECRET], "'Name: value'"),
        (["a.json", "--env", "A=b"], "does not apply"),
        (["a.json", "--base-url", "example.com"], "must start with"),
    ],
)
def test_refusals(ingest, arguments, message):
    outcome = ingest(*arguments)
    assert outcome.code == 2
    assert message in outcome.err
    assert SECRET not in outcome.err


def test_two_sources_with_one_name_store_nothing(ingest, cli, tmp_path):
    outcome = ingest(write_tools(tmp_path / "t.json", a="one"), write_tools(tmp_path / "t.yaml", b="two"))
    assert "Two sources are named 't'" in outcome.err
    assert not (tmp_path / ".toolrank").exists()


def test_a_missing_model_is_a_warning(cli, tmp_path):
    (tmp_path / "no-model").mkdir()
    outcome = cli("ingest", write_tools(tmp_path / "t.json", a="one"), "--encoder", tmp_path / "no-model")
    assert (outcome.code, stored(cli)) == (0, {"t": 1})
    assert "warning" in outcome.err


def test_a_toolbox_follows_the_store_and_writes_changes_back(ingest, cli, tmp_path):
    ingest(write_config(tmp_path, s=scripted()))
    with Toolbox(store=".toolrank") as toolbox, Upstreams(store=".toolrank") as replica:
        told = threading.Event()
        replica.on_change(told.set)
        replica.start()
        first = toolbox.tools[0]
        assert toolbox.upstreams.status()["s"].state == "idle"
        toolbox.call("s/grow", {"name": "shoot"})
        eventually(lambda: stored(cli) == {"s": len(BUILT_IN) + 1})
        assert told.wait(30)
        assert "s/shoot" in [tool.id for tool in replica.tools()]
        ingest(write_tools(tmp_path / "t.json", a="one"))
        assert toolbox.tools[-1].id == "t/a"
        assert toolbox.tools[0] is first
        cli("sources", "remove", "s")
        assert toolbox.call("s/echo").is_error


def test_a_run_that_stores_nothing_makes_no_store(ingest, tmp_path):
    assert ingest("missing.json").code == 1
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("options", "kept"), [([], {"a": 1, "b": 1}), (["--name", "all"], {"all": 2})])
def test_a_file_that_breaks_inside_a_folder_keeps_its_tools(ingest, cli, tmp_path, options, kept):
    (folder := tmp_path / "tools").mkdir()
    for name in "ab":
        (folder / f"{name}.json").write_text(json.dumps([{"name": name, "description": "y"}]))
    (folder / "template.json").write_text("{{")
    first = ingest(folder, *options)
    assert (first.code, "template.json, line 1" in " ".join(first.err.split())) == (0, True)
    (folder / "b.json").write_text("[{")
    second = ingest()
    assert (second.code, "b.json, line 1" in " ".join(second.err.split())) == (1, True)
    assert stored(cli) == kept


def test_ingest_and_call_on_postgres(ingest, cli, api, postgres, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("TOOLRANK_STORE", postgres.new_database())
    (tmp_path / "pets.json").write_text(json.dumps(SPEC))
    inputs = [write_config(tmp_path, local=scripted()), "pets.json", "--base-url", api.url]
    assert ingest("pets.json", "--dry-run").out.startswith("pets: 2 tools (2 added)")
    assert "There is no store" in cli("sources").err
    assert cli("ingest", *inputs, "--encoder", f"model@{api.url}").code == 0
    assert api.encoded
    assert "hello" in cli("call", "local/echo", "text=hello").out
    assert (cli("call", "list_pets").code, api.seen[-1]) == (0, ("GET", "/pets", None))
    assert cli("sources", "remove", "local").code == 0
    assert ingest().out == "pets: 2 tools (unchanged)\n"


def test_a_spec_is_called_without_a_store(cli, api, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    (tmp_path / "pets.json").write_text(json.dumps(SPEC))
    options = ["--from", "pets.json", "--base-url", api.url, "-H", "Authorization: ${TOKEN}"]
    assert "--allow-writes" in cli("call", "add_pet", *options).err
    assert cli("call", "add_pet", *options, "--allow-writes").code == 0
    assert "given with --from" in cli("call", "add_pet", "--allow-writes").err
    with Toolbox(sources={"spec": "pets.json", "name": "shop", "base_url": f"{api.url}/v2"}) as toolbox:
        assert not toolbox.call("shop/list_pets").is_error
        assert toolbox.call("shop/add_pet").is_error
    assert api.seen == [("POST", "/pets", SECRET), ("GET", "/v2/pets", None)]
    with pytest.raises(UsageError, match="takes the keys"):
        Toolbox(sources={"spec": "pets.json", "baseurl": api.url})
    with pytest.raises(SourceError, match="UNSET is not set"):
        Toolbox(sources={"spec": "pets.json", "base_url": "${UNSET}"})


@pytest.mark.parametrize("properties", [[], {"a": {"type": None, "anyOf": None}}])
def test_pairs_are_read_whatever_the_schema(cli, tmp_path, properties):
    (tmp_path / "t.json").write_text(json.dumps([{"name": "x", "inputSchema": {"properties": properties}}]))
    assert "no server or API behind it" in cli("call", "x", "a=1", "--from", "t.json").err


def test_the_home_of_an_unknown_user_is_an_ordinary_name(ingest, cli):
    assert "Cannot read" in ingest("~no-such-user/t.json").err
    assert "There is no store" in cli("sources", "--store", "~no-such-user").err


def test_ctrl_c_does_not_wait_for_a_file_and_loses_nothing(ingest, cli, tmp_path):
    ingest(write_tools(tmp_path / "t.json", a="one"))
    os.mkfifo(endless := tmp_path / "endless.json")
    program = (
        "import signal; from toolrank._cli import main; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); main()"
    )
    command = [sys.executable, "-c", program, "ingest", write_tools(tmp_path / "t.json", b="two"), endless]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process, endless.open("w"):
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert json.loads(cli("sources", "export").out)["id"] == "t/a"


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="This system has no /dev/full")
def test_output_that_cannot_be_written_gives_no_traceback(ingest, tmp_path):
    ingest(write_tools(tmp_path / "t.json", a="long " * 20_000))
    command = [sys.executable, "-c", "from toolrank._cli import main; main()", "sources", "export"]
    unread, pipe = os.pipe()
    os.close(unread)
    for output, message in ((pipe, ""), (os.open("/dev/full", os.O_WRONLY), "error: [Errno 28]")):
        done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True)
        os.close(output)
        assert (done.returncode > 0, done.stderr[:17]) == (True, message)


def test_a_broken_line_is_skipped_in_a_file_that_mentions_servers(cli, ingest, tmp_path):
    tool = {"name": "ping", "inputSchema": {"properties": {"servers": {"type": "array"}}}}
    (tmp_path / "net.jsonl").write_text(json.dumps(tool) + '\n{"name": \n')
    ingest("net.jsonl")
    assert stored(cli) == {"net": 1}
