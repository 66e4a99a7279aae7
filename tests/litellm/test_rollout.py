"""Off, shadow or live: by request, key, team and model, and for a share of conversations."""

import re
import time

import httpx2
import pytest

from scripted_model import say, use
from support.conversations import PARCEL_CALL, REFUND, REFUND_CALL, catalogue
from support.litellm_proxy import MASTER_KEY, start_proxy
from support.tool_loops import chat_loop, wire_tool
from toolrank import UsageError
from toolrank.adapter.record import Record
from toolrank_litellm._rollout import Rollout, lot_of

TOOLS = sorted(catalogue(), key=lambda tool: tool.name not in ("create_refund", "track_parcel"))[:100]


@pytest.mark.parametrize(
    ("metadata", "model", "expected"),
    [
        ({}, "opus", "shadow"),
        ({}, "gpt-5", 0.25),
        ({"model_group": "gpt-fast"}, "azure/x", 0.25),
        ({"user_api_key_team_alias": "Web search"}, "gpt-5", "live"),
        ({"user_api_key_alias": "ci", "user_api_key_team_alias": "Web search"}, "gpt-5", "off"),
        ({"user_api_key_alias": "ci", "user_api_key_team_metadata": {"toolrank": "5%"}}, "gpt-5", 0.05),
        ({"toolrank": " Shadow", "user_api_key_metadata": {"toolrank": "live"}}, "gpt-5", "shadow"),
        ({"toolrank": False}, "gpt-5", "off"),
        ({"toolrank": True}, "gpt-5", 0.25),
    ],
)
def test_the_first_to_have_a_say_decides(metadata, model, expected):
    rollout = Rollout("Shadow, key:ci=off;\r\n TEAM: Web search = live, model:gpt-*=25 %,", shadow=False)
    assert rollout.setting(metadata, model) == expected


@pytest.mark.parametrize("rule", ["sometimes", "25", "120%", "user:ann=live", "key:ci", "key:ci="])
def test_a_wrong_rule_is_named(rule):
    with pytest.raises(UsageError, match=re.escape(repr(rule))):
        Rollout(f"off, {rule}", shadow=False)


def test_lots_are_even_and_outlast_cache_marks():
    assert 200 < sum(lot_of("key", {"input": f"task {at}"}, {}) < 0.25 for at in range(1000)) < 300
    marked = [{"role": "user", "content": [{"type": "text", "text": "Hi", "cache_control": {}}]}]
    later = [{"role": "user", "content": "Hi"}, {"role": "user", "content": "More"}]
    assert lot_of("key", {"messages": marked}, {}) == lot_of("key", {"messages": later}, {})


@pytest.mark.timeout(600)
def test_a_rollout_through_a_proxy_with_variables_alone(model, model_server, tmp_path, monkeypatch, cli):
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))
    variables = {"TOOLRANK_RECORD": "1", "TOOLRANK_ROLLOUT": "50%", "TOOLRANK_MODE": "keyword"}
    with (
        start_proxy(tmp_path / "log", **model_server.environment, **variables) as proxy,
        httpx2.Client(
            headers={"authorization": f"Bearer {MASTER_KEY}"}, timeout=120, trust_env=False
        ) as http,
    ):

        def post(loadings, api, **fields):
            body = {"model": "gpt", "tools": [wire_tool(api, tool) for tool in TOOLS], **fields}
            path = "chat/completions" if api == "chat" else api
            reply = http.post(f"{proxy.url()}/v1/{path}", json=body)
            assert reply.status_code == 200, reply.text
            loadings.add(reply.headers["x-toolrank-loading"] == "shadow")
            return reply.json()

        def is_shadow(text, **fields):
            model.script(use(*REFUND_CALL), use(*PARCEL_CALL), say("Done."))
            seen = set()
            chat_loop(lambda **more: post(seen, "chat", **fields, **more), lambda *_: "Done", [], text)
            (side,) = seen
            return side

        def is_shadow_by_id(text):
            model.script(say("Yes?"), say("Done."))
            seen = set()
            first = post(seen, "responses", input=text)
            post(seen, "responses", input=f"Thanks for {text}", previous_response_id=first["id"])
            (side,) = seen
            return side

        def recorded(calls):
            while (report := Record().report())["failed"]["of"] < calls:
                time.sleep(0.1)
            return report

        assert is_shadow(REFUND, metadata={"toolrank": "shadow"})
        recorded(2)
        screen = cli("report").out
        assert re.search(r"would have been hidden +1 +50%", screen)
        assert 'pinned=["track_parcel"]' in screen

        sides = [is_shadow(f"{REFUND} ({at})", metadata={"toolrank": "shade"}) for at in range(6)]
        live, shadow = (recorded(14)["sides"][name] for name in ("live", "shadow"))
        assert live["conversations"] == live["reach"]["searched"]["count"] == sides.count(False)
        assert shadow["conversations"] == shadow["reach"]["hidden"]["count"] == sides.count(True) + 1
        assert {is_shadow_by_id(f"{REFUND} ({at})") for at in range(6)} == {True, False}
    assert "'shade' is not off, shadow, live" in proxy.log.read_text()
