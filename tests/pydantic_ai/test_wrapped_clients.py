"""Pydantic AI on a wrapped client, with and without the capability."""

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, ModelMessagesTypeAdapter, ToolOutput

from scripted_model import call, say, use
from support.conversations import PARCEL, PARCEL_CALL, REFUND, REFUND_CALL, catalogue, offered, searches
from support.pydantic_ai_agents import model_for, pydantic_tools
from support.routes import REASONING, THINKING
from toolrank import Retriever
from toolrank_pydantic_ai import Toolrank

pytestmark = pytest.mark.anyio

MODELS = {
    "claude": ("claude", "claude-opus-5-5", THINKING),
    "claude without additions": ("claude", "claude-sonnet-4-6", THINKING),
    "responses": ("responses", "gpt-5.4", REASONING),
    "chat": ("chat", "gpt-4.1", None),
}


class Outcome(BaseModel):
    done: bool


def agent_on(route, ran, both, **fields):
    options = {"retriever": Retriever(mode="keyword")}
    tools = pydantic_tools(lambda *made: ran.append(made) or "ok", catalogue())
    capabilities = [Toolrank(**options)] if both else []
    return Agent(model_for(*MODELS[route], wrapped=options), tools=tools, capabilities=capabilities, **fields)


@pytest.mark.parametrize(("both", "streams"), [(False, False), (False, True), (True, False)])
@pytest.mark.parametrize("route", MODELS)
async def test_a_search_and_a_second_turn(model, route, both, streams):
    async def drain(ctx, events):
        async for _ in events:
            pass

    model.script(use(*PARCEL_CALL, query=PARCEL), say("Tomorrow."), use(*PARCEL_CALL), use(*REFUND_CALL))
    ran, saved, handler = [], b"[]", drain if streams else None
    for text in (REFUND, "yes, do it"):
        history = ModelMessagesTypeAdapter.validate_json(saved)
        result = await agent_on(route, ran, both).run(
            text, message_history=history, event_stream_handler=handler
        )
        saved = result.all_messages_json()
    assert ran == [PARCEL_CALL, PARCEL_CALL, REFUND_CALL]
    assert sum(map(searches, model.requests)) == 1
    assert all(len(offered(request)) <= 25 and not request.refusal for request in model.requests)


@pytest.mark.parametrize("both", [False, True])
@pytest.mark.parametrize("route", ["claude without additions", "responses", "chat"])
async def test_the_run_can_end_with_its_output_tool(model, route, both):
    model.script(use(*PARCEL_CALL, query=PARCEL), call("final_result", {"done": True}))
    result = await agent_on(route, ran := [], both, output_type=ToolOutput(Outcome)).run(REFUND)
    assert (ran, result.output) == ([PARCEL_CALL], Outcome(done=True))
