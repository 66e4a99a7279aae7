"""The middleware's `allow`, from selection to the call."""

import json
from dataclasses import dataclass

from langchain.agents import create_agent

from scripted_model import call, say, search, use
from support.conversations import REFUND, REFUND_CALL, catalogue, offered
from support.langchain_agents import THREAD, ask, chat, langchain_tools, toolrank


@dataclass
class User:
    banned: tuple = ()


def permits(tool, user):
    return tool.name not in user.banned


def test_a_refused_tool_is_not_sent_found_suggested_or_run(model, build, ran):
    model.script(
        search(REFUND), call("create_refunds", unseen=True), call(*REFUND_CALL, unseen=True), say("No.")
    )
    agent = build(allow=permits, context_schema=User)
    result = agent.invoke(ask(REFUND), THREAD, context=User(("create_refund",)))
    assert not ran
    assert "create_refund" not in json.dumps(model.requests[1].body) + repr(result["messages"][:3])
    misspelt, refused = (model.requests[at].results[-1] for at in (2, 3))
    assert "create_refund" not in misspelt.text.replace("create_refunds", "")
    assert "not permitted" in refused.text


def test_a_revoked_tool_stays_declared_and_is_refused(model, build, ran):
    model.script(say("Shall I?"), use(*REFUND_CALL), say("No."))
    agent = build(allow=permits, context_schema=User)
    agent.invoke(ask(REFUND), THREAD, context=User())
    agent.invoke(
        ask("yes"), THREAD, context=User(tuple(tool.name for tool in catalogue()[::2]) + REFUND_CALL[:1])
    )
    assert model.requests[-1].tools == model.requests[0].tools
    assert "not permitted" in model.requests[-1].results[-1].text
    assert not ran


def test_the_filter_covers_a_short_list_and_fails_closed(model, ran, caplog):
    tools = langchain_tools(lambda *made: ran.append(made), catalogue()[:3])
    tools[0].metadata = {"public": True}
    model.script(call(tools[1].name, unseen=True), say("No."))
    middleware = toolrank(allow=lambda tool, context: tool.metadata["public"])
    create_agent(chat(), tools, middleware=[middleware]).invoke(ask(REFUND))
    assert offered(model.requests[0]) == [tools[0].name]
    assert not ran
    assert "The access filter raised" in caplog.text
