import json
import re

import pytest

from support.mcp_servers import scripted, write_config
from support.servers import CATALOGUE, serving


@pytest.mark.anyio
async def test_searches_calls_and_refusals_are_in_the_record_once_it_has_stopped(tmp_path, monkeypatch, cli):
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))
    (keys := tmp_path / "keys.json").write_text(json.dumps({"ann": {"key": "ann-secret"}}))
    sources = ["--from", CATALOGUE, "--from", write_config(tmp_path, scripted=scripted())]
    with serving(*sources, "--keys", keys, "--record") as server:
        server.call("scripted/echo", "ann-secret")
        server.search("refund a hushed payment", "ann-secret", caller="ada")
        async with server.mcp("ann-secret") as client:
            await client.call_tool("search_tools", {"query": "refund a hushed payment"})
        server.post("/v1/call", "ann-secret", name="hushed_name")
        server.post("/v1/search", "wrong-secret", query="hushed")
    trail = cli("report", "--export", "-").out
    events = [json.loads(line) for line in trail.splitlines()]
    assert [(event["kind"], event["caller"], event["tool"], event["outcome"]) for event in events] == [
        ("call", "key:ann", "scripted/echo", "ok"),
        ("search", "key:ann/ada", "", "ok"),
        ("search", "key:ann", "", "ok"),
        ("refusal", "key:ann", "", "unknown"),
        ("refusal", "", "", "unauthorized"),
    ]
    assert not re.search("hushed|-secret", trail)
    assert events[2]["tokens_before"] > events[2]["tokens_after"] > events[2]["tokens_fresh"] > 0
