"""The whole way from a client to real MCP servers, and what happens when one of them fails."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import anyio
import mcp
import pytest

from support.mcp_servers import eventually, everything, reference, running, scripted, stubborn, write_config
from support.servers import CATALOGUE, command, definitions, serving, text_of


@pytest.mark.anyio
async def test_ingest_search_and_call_the_reference_servers(cli, tmp_path):
    repository, store = tmp_path / "repository", tmp_path / "store"
    await anyio.run_process(["git", "init", "-b", "trunk", repository])
    config = write_config(tmp_path, time=reference("time"), git=reference("git"), everything=everything())
    assert cli("ingest", config, "--store", store, "--mode", "keyword", "--timeout", 100).code == 0
    tasks = [
        ("the current time in a timezone", "call_read_only_tool", {"timezone": "Asia/Tokyo"}, "+09:00"),
        ("show the working tree status", "call_tool", {"repo_path": str(repository)}, "trunk"),
        ("sum of two numbers", "call_tool", {"a": 40, "b": 2}, "42"),
    ]
    with serving("--store", store) as server:
        assert set(server.states().values()) == {"idle"}
        for mode in ("auto", "legacy"):
            async with server.mcp(mode=mode) as client:
                for query, tool, arguments, expected in tasks:
                    best = definitions(await client.call_tool("search_tools", {"query": query}))[0]
                    result = await client.call_tool(tool, {"name": best["name"], "arguments": arguments})
                    assert (result.is_error, expected in text_of(result)) == (False, True), text_of(result)
                image = await client.call_tool("call_tool", {"name": "get-tiny-image"})
                assert "image" in [block.type for block in image.content]


def test_servers_that_die_hang_or_never_start_leave_the_rest_working(tmp_path):
    pids, notes = tmp_path / "pids", tmp_path / "notes"
    config = write_config(
        tmp_path,
        time=reference("time"),
        shaky=scripted("--pids", pids, timeout=3),
        hung=stubborn(pids),
        broken={"command": "sh", "args": ["-c", "echo private detail >&2; exit 3"]},
    )
    with serving("--from", config) as server:
        expected = {"time": "ready", "shaky": "ready", "hung": "starting", "broken": "down"}
        eventually(lambda: server.states() == expected)
        reply = server.post("/v1/search", query="current time").json()
        assert reply["hits"][0]["source"] == "time"
        assert reply["unavailable"] == {
            "hung": "still starting",
            "broken": "down: the server exited with code 3",
        }
        assert "private detail" in server.log
        assert "broken (down" in server.post("/v1/call", name="broken/tool").json()["detail"]

        for name, cause in [("sleep", "no answer within 3 s"), ("die", "went away")]:
            result = server.call(name, note=str(notes))
            assert (result["isError"], cause in result["content"][0]["text"]) == (True, True)
            assert not server.call("get_current_time", timezone="UTC")["isError"]
        eventually(lambda: not server.call("echo")["isError"], 60)
        assert notes.read_text().split() == ["sleep", "die"]

        server.post("/v1/call", name="grow", arguments={"name": "polish_shoes"})
        eventually(lambda: server.search("polish my shoes") == ["shaky/polish_shoes"])
    assert server.process.returncode == 0
    eventually(lambda: not running(pids))


def test_sigterm_lets_a_running_call_finish(tmp_path):
    pids, notes = tmp_path / "pids", tmp_path / "notes"
    config = write_config(tmp_path, s=scripted("--pids", pids))

    async def over_mcp():
        async with server.mcp(mode="legacy") as client:
            await client.list_tools()
            arguments = {"name": "sleep", "arguments": {"seconds": 3, "note": str(notes)}}
            return await client.call_tool("call_tool", arguments)

    with serving("--from", config) as server, ThreadPoolExecutor() as pool:
        eventually(lambda: server.states() == {"s": "ready"})
        by_mcp = pool.submit(anyio.run, over_mcp)
        by_rest = pool.submit(server.call, "sleep", seconds=3, note=str(notes))
        eventually(lambda: notes.exists() and len(notes.read_text().split()) == 2)
        server.process.terminate()
        assert (by_rest.result()["isError"], by_mcp.result().is_error) == (False, False)
        assert server.process.wait(60) == 0
    eventually(lambda: not running(pids))


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_over_stdio(tmp_path, mode):
    config = write_config(tmp_path, s=scripted("--pids", tmp_path / "pids"), broken={"command": "false"})
    program, *arguments = command("--stdio", "--from", config, "--from", CATALOGUE, "--mode", "keyword")
    target = mcp.StdioServerParameters(command=program, args=arguments, env=dict(os.environ))
    async with mcp.Client(target, mode=mode) as client:
        assert "\nshipping: " in (await client.list_tools()).tools[0].description
        found = await client.call_tool("search_tools", {"query": "track a parcel"})
        assert definitions(found)[0]["name"] == "track_parcel"
        assert "not available now" in text_of(found)
        with anyio.fail_after(60):
            while (result := await client.call_tool("call_tool", {"name": "echo", "a": 1})).is_error:
                assert "s (still starting)" in text_of(result)
        assert json.loads(text_of(result)) == {"a": 1}
    eventually(lambda: not running(tmp_path / "pids"))


def test_sigterm_over_stdio_lets_a_running_call_finish(cli, tmp_path):
    notes, store = tmp_path / "notes", tmp_path / "store"
    cli("ingest", write_config(tmp_path, s=scripted()), "--store", store, "--mode", "keyword")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    call = {"name": "call_tool", "arguments": {"name": "sleep", "seconds": 1, "note": str(notes)}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": call},
    ]
    run = command("--stdio", "--store", store, "--mode", "keyword")
    with subprocess.Popen(run, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
        eventually(notes.exists, 100)
        process.terminate()
        replies = [json.loads(line) for line in process.stdout]
    assert (replies[-1]["id"], replies[-1]["result"]["isError"], process.returncode) == (2, False, 0)


def test_without_a_model_it_answers_from_keywords_unless_told_to_fail(bare_server, cli, tmp_path):
    (model := tmp_path / "no-model").mkdir()
    outcome = cli("serve", "--from", CATALOGUE, "--encoder", model, "--require-ready")
    assert (outcome.code, "no-model" in outcome.err) == (2, True)
    before = bare_server.metric("toolrank_degraded_searches_total")
    reply = bare_server.post("/v1/search", query="track a parcel").json()
    assert (reply["hits"][0]["name"], reply["degraded"]) == ("track_parcel", True)
    assert bare_server.metric("toolrank_degraded_searches_total") == before + 1


def test_with_require_ready_the_first_search_is_by_meaning():
    with serving("--from", CATALOGUE / "payments.yaml", "--require-ready", mode="hybrid") as server:
        reply = server.post("/v1/search", query="give the customer their money back", k=3).json()
    assert not reply["degraded"]
    assert "create_refund" in [hit["name"] for hit in reply["hits"]]


def test_mistakes_on_the_command_line_are_explained(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, advice in [
            (["--store", "nowhere"], "no store"),
            (["--from", CATALOGUE, "--stdio", "--port", 1], "do not go with --stdio"),
            (["--from", CATALOGUE, "--mode", "keyword", "--port", taken.getsockname()[1]], "another --port"),
        ]:
            outcome = cli("serve", *arguments)
            assert (outcome.code, advice in outcome.err) == (2, True), outcome.err


@pytest.mark.parametrize("arguments", [["serve"], ["search", "refund"], ["call", "create_refund"]])
def test_commands_agree_when_there_are_no_tools(cli, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    outcome = cli(*arguments)
    assert (outcome.code, "There are no tools" in outcome.err) == (2, True), outcome.err


def test_listing_the_command_does_not_import_the_server():
    code = "import sys, toolrank_server._command; print({'fastapi', 'mcp', 'onnxruntime'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
