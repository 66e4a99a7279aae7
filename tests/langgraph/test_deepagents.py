"""The middleware in a harness profile of the real deepagents."""

import asyncio

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from scripted_model import call, say, search, use
from support import conversation_suite
from support.conversations import PARCEL, PARCEL_CALL, REFUND, REFUND_CALL, catalogue, offered
from support.langchain_agents import (
    THINKING,
    THREAD,
    ask,
    chat,
    claude,
    deep_agent,
    responses,
    toolrank,
)
from support.langchain_suite import MiddlewareSuite
from toolrank_langgraph import ToolrankMiddleware

FILES = {"ls", "read_file", "write_file", "edit_file", "delete", "glob", "grep"}
OWN = {*FILES, "task"}
MODELS = pytest.mark.parametrize(
    "make", [lambda: claude(**THINKING), responses, chat], ids=["claude", "responses", "chat"]
)


class DeepSuite(MiddlewareSuite):
    """deepagents adds tools of its own, which the shared rules do not count."""

    @pytest.fixture(autouse=True)
    def _own_tools_apart(self, monkeypatch):
        monkeypatch.setattr(
            conversation_suite, "offered", lambda request: [one for one in offered(request) if one not in OWN]
        )

    def build(self, tools, **options):
        settings = {"middleware": [self.forcing], "checkpointer": InMemorySaver()}
        return deep_agent(self.chat_model(), tools, ToolrankMiddleware(**options), **settings)

    def test_a_short_list_passes_untouched(self):
        tools = catalogue()[: 20 - len(OWN)]
        self.open(tools)(PARCEL)
        assert set(self.model.requests[0].visible) == OWN | {tool.name for tool in tools}

    def test_selections_are_observable_and_the_callback_cannot_fail_a_request(self, caplog):
        seen = []
        self.open(on_select=lambda selection: seen.append(selection) or 1 / 0)(REFUND)
        assert {tool.name for tool in seen[0].tools} == set(offered(self.model.requests[0]))
        assert "ZeroDivisionError" in caplog.text

    def test_shadow_mode_changes_nothing_and_reports_what_it_would_hide(self):
        tools, seen = catalogue()[:100], []
        self.model.script(call(tools[0].name), say("Done."))
        self.open(tools, shadow=True, on_select=seen.append)(PARCEL)
        assert set(self.model.requests[0].visible) == OWN | {tool.name for tool in tools}
        assert [tool.name for tool in seen[-1].hidden] == [tools[0].name]


class TestClaudeThinking(DeepSuite):
    loading = "native"
    can_force = False

    def chat_model(self):
        return claude(**THINKING)


class TestChat(DeepSuite):
    chat_model = staticmethod(chat)


def delegate(text, to="general-purpose"):
    return call("task", {"subagent_type": to, "description": text})


@MODELS
@pytest.mark.parametrize("to", ["general-purpose", "courier"])
def test_a_sub_agent_gets_the_tools_of_its_own_task(model, tools, ran, make, to):
    courier = {"name": "courier", "description": "Finds parcels", "system_prompt": "Be brief."}
    model.script(delegate(PARCEL, to), use(*PARCEL_CALL), say("Lost."), use(*REFUND_CALL), say("Refunded."))
    deep_agent(make(), tools, toolrank(), subagents=[courier]).invoke(ask(REFUND))
    assert ran == [PARCEL_CALL, REFUND_CALL]
    main, sub, _, main_again, _ = (set(offered(request)) for request in model.requests)
    assert OWN | {"create_refund"} <= main == main_again
    assert FILES | {"track_parcel"} <= sub
    assert "create_refund" not in sub
    assert max(len(main), len(sub)) <= len(OWN) + 12


def test_an_async_sub_agent_can_search(model, tools, ran):
    model.script(delegate(REFUND), use(*PARCEL_CALL, query=PARCEL), say("Lost."), say("Done."))
    asyncio.run(deep_agent(chat(), tools, toolrank()).ainvoke(ask(REFUND)))
    assert ran == [PARCEL_CALL]
    assert len(model.requests) == 5


def test_delegating_does_not_get_round_the_access_filter(model, tools, ran):
    model.script(delegate(REFUND), call(*REFUND_CALL, unseen=True), say("I may not."), say("No."))
    middleware = toolrank(allow=lambda tool, context: tool.name != context["banned"])
    deep_agent(chat(), tools, middleware).invoke(ask(REFUND), context={"banned": "create_refund"})
    assert not ran
    assert "not permitted" in model.requests[2].results[-1].text


def test_approval_in_a_sub_agent_sees_the_real_tool(model, tools, ran):
    model.script(delegate(REFUND), search(PARCEL), use(*PARCEL_CALL), say("Lost."), say("Done."))
    settings = {"interrupt_on": {"track_parcel": True}, "checkpointer": InMemorySaver()}
    agent = deep_agent(chat(), tools, toolrank(), **settings)
    (pause,) = agent.invoke(ask(REFUND), THREAD)["__interrupt__"]
    assert pause.value["action_requests"][0]["name"] == "track_parcel"
    assert not ran
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    assert ran == [PARCEL_CALL]
