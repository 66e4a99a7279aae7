"""The gateway as the official TypeScript client and the official conformance suite see it."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.mcp_servers import eventually, everything, write_config
from support.servers import command, serving
from support.talkative_server import talkative_over_http

# Sampling, prompts, completions and a server's own resources are not relayed. docs/server.md lists these.
NOT_SERVED = re.compile(
    r"tools-call-sampling|completion-complete|prompts-.*|resources-(read-.*|templates-read|(un)?subscribe)"
)


def node(*arguments, cwd=None):
    prefix = Path(os.environ.get("TOOLRANK_TEST_NODE", ""))
    if not (program := prefix / "runtime/bin/node").exists():
        pytest.skip("TOOLRANK_TEST_NODE does not name the npm prefix that .ci/setup makes")
    environment = {**os.environ, "NODE_PATH": str(prefix / "node_modules")}
    return subprocess.run(
        [program, *arguments], env=environment, cwd=cwd, capture_output=True, text=True, timeout=200
    )


def use(target):
    run = node(Path(__file__).with_name("typescript_client.cjs"), json.dumps(target))
    assert run.returncode == 0, run.stderr
    seen = json.loads(run.stdout)
    assert seen["echo"] == "Echo: half \ufffd"
    assert "'everything' says this of its tools" in seen["search"]
    assert '"name":"simulate-research-query"' not in seen["search"]  # It runs only as a task.
    assert seen["progress"][:2] == [1, 2]
    assert "Ada" in seen["elicited"]
    assert seen["resource"]
    return seen["roots"], run.stderr


def test_over_http(tmp_path):
    with serving("--from", write_config(tmp_path, everything=everything()), "--root", tmp_path) as server:
        roots, _ = use(f"{server.url}/mcp")
        assert tmp_path.as_uri() in roots
        eventually(lambda: "outcome=cancelled" in server.log)


def test_over_stdio(tmp_path):
    config = write_config(tmp_path, everything=everything())
    roots, log = use(command("--stdio", "--mode", "keyword", "--from", config))
    assert "file:///from/client" in roots
    assert "outcome=cancelled" in log


@pytest.mark.parametrize("upstream", ["", "?handshake"])
def test_conformance(tmp_path, upstream):
    suite = Path(os.environ.get("TOOLRANK_TEST_NODE", ""), "node_modules/@modelcontextprotocol/conformance")
    with talkative_over_http() as url:
        config = write_config(tmp_path, reference={"url": url + upstream})
        with serving("--from", config, "--pin", "reference/*") as server:
            options = ["--url", f"{server.url}/mcp", "--suite", "all"]
            report = node(suite / "dist/index.js", "server", *options, cwd=tmp_path).stdout
    scenarios = re.findall(r"^\S+ ([\w-]+): (\d+) passed, (\d+) failed", report, re.MULTILINE)
    assert len(scenarios) == 32, report
    failed = {name for name, _, failures in scenarios if failures != "0"}
    assert failed == {name for name, *_ in scenarios if NOT_SERVED.fullmatch(name)}, report
    assert all(passes != "0" for name, passes, _ in scenarios if name not in {*failed, "server-sse-polling"})
