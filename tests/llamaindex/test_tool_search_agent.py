import asyncio
import json
import threading

import pytest
from llama_index.core.agent.workflow import AgentInput, AgentWorkflow, ToolCallResult
from llama_index.core.base.llms.types import ChatMessage, LLMMetadata, ThinkingBlock
from llama_index.core.memory import Memory
from llama_index.core.tools import FunctionTool
from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent
from llama_index.llms.openai import OpenAI, OpenAIResponses

from released.recordings import WRITTEN
from scripted_model import call, goals, parallel, say, search, use
from support.conversations import EMAIL, PARCEL, PARCEL_CALL, REFUND, REFUND_CALL, catalogue, offered
from support.llamaindex import REACT_ANSWER, ask, framework_tools, llm, react
from toolrank import Retriever, UsageError
from toolrank_llamaindex import ToolRetriever, ToolSearchAgent, ToolSearchReActAgent

KEYWORDS = Retriever(mode="keyword")
both_ways = pytest.mark.parametrize("loading", ["bind", "dispatch"])


def agent_of(llm, *more, kind=ToolSearchAgent, **options):
    return kind(llm=llm, tools=[*framework_tools(), *more], retriever=KEYWORDS, **options)


def results(events):
    return [event for event in events if isinstance(event, ToolCallResult)]


@both_ways
def test_the_tools_survive_a_restart_through_the_saved_context(model, loading):
    agent = agent_of(llm(model), loading=loading, name="desk.v2")
    ctx = Context(agent)
    model.script(search(PARCEL), say("Shall I?"), use(*PARCEL_CALL))
    ask(agent, REFUND, ctx=ctx)
    saved = json.dumps(ctx.to_dict())
    restarted = agent_of(llm(model), loading=loading, name="desk.v2")
    events = ask(restarted, "yes, do it", ctx=Context.from_dict(restarted, json.loads(saved)))
    assert [result.tool_name for result in results(events)] == ["track_parcel"]
    assert offered(model.requests[2]) == offered(model.requests[1])


def test_dispatch_defines_again_what_memory_has_forgotten(model):
    agent, memory = agent_of(llm(model), loading="dispatch"), Memory.from_defaults()
    ctx = Context(agent)
    model.script(search(PARCEL))
    ask(agent, REFUND, ctx=ctx, memory=memory)
    trimmed = [ChatMessage(role="user", content="Is it late?"), ChatMessage(role="assistant", content="No.")]
    ask(agent, "yes, do it", ctx=ctx, memory=memory, chat_history=trimmed)
    assert REFUND not in model.requests[-1].text
    assert offered(model.requests[-1]) == offered(model.requests[1])


def test_history_without_a_context_is_read(model):
    agent, memory = agent_of(llm(model)), Memory.from_defaults()
    model.script(search(PARCEL), use(*PARCEL_CALL), say("Shall I refund it?"))
    ask(agent, REFUND, memory=memory)
    ask(agent, "yes, do it", memory=memory)
    assert {"create_refund", "track_parcel"} <= set(offered(model.requests[-1]))


@pytest.mark.anyio
async def test_conversations_at_once_do_not_mix_and_rank_off_the_event_loop(model):
    threads = set()
    agent = agent_of(llm(model), on_select=lambda _: threads.add(threading.current_thread()))
    model.script(goals(search("weekly calendar"), say("Done.")))
    await asyncio.gather(*(agent.run(text) for text in [REFUND, PARCEL] * 4))
    assert len(model.requests) == 16
    for request in model.requests:
        held = {"create_refund", "track_parcel"} & set(request.visible)
        assert held == ({"create_refund"} if REFUND in request.text else {"track_parcel"})
    assert threads
    assert threading.current_thread() not in threads


def test_parallel_searches_all_count(model):
    model.script(parallel(search(PARCEL), search(EMAIL)))
    ask(agent_of(llm(model)), REFUND)
    assert {"create_refund", "track_parcel", "send_email"} <= set(offered(model.requests[-1]))


def test_agents_of_a_workflow_keep_their_own_tools_and_the_handoff(model):
    desk = agent_of(llm(model), name="desk", description="First", loading="bind")
    back = agent_of(llm(model), name="back", description="Second")
    model.script(search(PARCEL), call("handoff", {"to_agent": "back", "reason": "money"}), call(*REFUND_CALL))
    ask(AgentWorkflow([desk, back], root_agent="desk"), REFUND)
    assert "track_parcel" in model.requests[1].visible
    assert "track_parcel" not in model.requests[-1].visible
    assert all("handoff" in request.visible for request in model.requests)


def test_the_state_prompt_is_not_ranked(model):
    seen = []
    ask(agent_of(llm(model), initial_state={"parcel": "tracking"}, on_select=seen.append), REFUND)
    assert [selection.query for selection in seen] == [REFUND]


@both_ways
def test_a_react_agent_searches_and_keeps_what_it_found(model, loading):
    agent = agent_of(llm(model), kind=ToolSearchReActAgent, loading=loading, system_prompt="Be brief.")
    state = {"ctx": Context(agent), "memory": Memory.from_defaults()}
    model.script(say(react("search_tools", json.dumps({"query": PARCEL}))), say(REACT_ANSWER))
    ask(agent, REFUND, **state)
    name, arguments = PARCEL_CALL
    if loading == "dispatch":
        name, arguments = "call_tool", {"name": name, "arguments": arguments}
    model.script(say(react(name, json.dumps(arguments))), say(REACT_ANSWER))
    assert [result.tool_name for result in results(ask(agent, "yes, do it", **state))] == ["track_parcel"]
    first, _, later, _ = (request.text for request in model.requests)
    assert ("create_refund" in first, "tracking_number" in first, "Be brief." in first) == (True, False, True)
    assert "tracking_number" in later


@both_ways
def test_the_responses_api_works(model, loading):
    agent = agent_of(llm(model, OpenAIResponses), loading=loading)
    model.script(use(*PARCEL_CALL, query=PARCEL))
    assert [result.tool_name for result in results(ask(agent, REFUND))] == ["search_tools", "track_parcel"]
    assert ("track_parcel" in model.requests[-1].visible) == (loading == "bind")


@pytest.mark.anyio
@both_ways
async def test_context_approval_and_return_direct_reach_the_real_tool(model, loading):
    async def launch(ctx: Context, rocket: str) -> str:
        """Launch a rocket."""
        question = InputRequiredEvent(prefix="Sure?")
        answer = await ctx.wait_for_event(HumanResponseEvent, waiter_id="launch", waiter_event=question)
        return f"{rocket}: {answer.response}"

    agent = agent_of(llm(model), FunctionTool.from_defaults(launch, return_direct=True), loading=loading)
    model.script(use("launch", {"rocket": "Ariane"}))
    handler = agent.run("Launch the rocket")
    async for event in handler.stream_events():
        if isinstance(event, InputRequiredEvent):
            handler.ctx.send_event(HumanResponseEvent(response="yes"))
    output = await handler
    assert (str(output), [made.tool_name for made in output.tool_calls]) == ("Ariane: yes", ["launch"])


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [({"name": "create_refnud"}, "Did you mean create_refund"), ({}, "call_tool takes")],
)
def test_a_bad_dispatch_tells_the_model_what_to_do(model, arguments, advice):
    model.script(call("call_tool", arguments))
    (result,) = results(ask(agent_of(llm(model), loading="dispatch"), REFUND))
    assert result.tool_output.is_error
    assert advice in model.requests[-1].results[0].text


def test_preloaded_definitions_stay_out_of_memory(model):
    memory = Memory.from_defaults()
    ask(agent_of(llm(model), loading="dispatch"), REFUND, memory=memory)
    assert "create_refund" in offered(model.requests[0])
    assert memory.get_all()[0] == ChatMessage(role="user", content=REFUND)


def test_the_cap_evicts_tools_that_were_never_called(model):
    names = [tool.name for tool in catalogue()]
    searches = [
        call("search_tools", {"query": " ".join(names[at : at + 25]), "limit": 25})
        for at in range(0, 200, 25)
    ]
    model.script(call(*REFUND_CALL), *searches)
    ask(agent_of(llm(model), loading="bind"), REFUND)
    assert len(model.requests[-1].tools) == 128
    assert {"search_tools", "create_refund"} <= set(model.requests[-1].visible)


class ClaudeBehindAGateway(OpenAI):
    @property
    def metadata(self):
        return LLMMetadata(
            model_name="claude-opus-5-5",
            is_chat_model=True,
            is_function_calling_model=True,
            context_window=100_000,
        )


@pytest.mark.parametrize("loading", [None, "native", "bind"])
def test_a_thinking_claude_never_sees_its_tools_change(model, loading):
    agent = agent_of(llm(model, ClaudeBehindAGateway), loading=loading)
    ctx = Context(agent)
    ask(agent, REFUND, ctx=ctx)
    model.script(use(*PARCEL_CALL, query=PARCEL))
    assert results(ask(agent, PARCEL, ctx=ctx))[-1].tool_name == "track_parcel"
    assert all(request.tools == model.requests[0].tools for request in model.requests)


@pytest.mark.parametrize(("was_shadow", "shadow"), [(False, True), (True, False), (True, True)])
def test_thinking_from_before_a_switch_is_left_out(model, was_shadow, shadow):
    claude, tools = llm(model, ClaudeBehindAGateway), framework_tools()[:30]
    before = ToolSearchAgent(llm=claude, tools=tools, retriever=KEYWORDS, shadow=was_shadow)
    after = ToolSearchAgent(llm=claude, tools=tools, retriever=KEYWORDS, shadow=shadow)
    ctx, memory = Context(before), Memory.from_defaults()
    ask(before, REFUND, ctx=ctx, memory=memory)
    history = memory.get_all()
    history[-1].blocks.insert(0, ThinkingBlock(content="Hm."))
    ctx, memory = Context.from_dict(after, ctx.to_dict()), Memory.from_defaults(chat_history=history)
    assert keeps_thinking(ask(after, "Thanks", ctx=ctx, memory=memory)) == (was_shadow == shadow)


def resume(model, saved, kind, **options):
    """Say "yes, do it" in a conversation that version 0.1 saved. Returns what was saved, and the events."""
    old = json.loads((WRITTEN / "llamaindex" / f"{saved}.json").read_text())
    history = [ChatMessage.model_validate(message) for message in old["memory"]]
    history[-1].blocks.insert(0, ThinkingBlock(content="Hm."))
    agent = agent_of(llm(model, kind), k=2, **options)
    model.script(use(*PARCEL_CALL, query=PARCEL))
    state = {
        "ctx": Context.from_dict(agent, old["context"]),
        "memory": Memory.from_defaults(chat_history=history),
    }
    return old, ask(agent, "yes, do it", **state)


def keeps_thinking(events):
    sent = [event.input for event in events if isinstance(event, AgentInput)][-1]
    return any(isinstance(block, ThinkingBlock) for message in sent for block in message.blocks)


@pytest.mark.parametrize(
    ("saved", "kind", "loading"),
    [("bind", OpenAI, "bind"), ("dispatch", OpenAI, "dispatch"), ("thinking", ClaudeBehindAGateway, None)],
)
def test_a_released_conversation_carries_on_byte_for_byte(model, saved, kind, loading):
    old, events = resume(model, saved, kind, loading=loading)
    assert [result.tool_name for result in results(events)] == ["track_parcel"]
    assert model.requests[0].tools == old["tools"]
    assert model.requests[0].messages[: len(old["messages"])] == old["messages"]
    assert keeps_thinking(events)


def test_a_released_conversation_keeps_its_listed_tools_by_default(model):
    old, _ = resume(model, "bind", OpenAI)
    assert [tool for tool in model.requests[0].tools if tool["function"]["name"] != "call_tool"] == old[
        "tools"
    ]


@pytest.mark.parametrize(
    ("saved", "options"), [("thinking_bind", {"loading": "bind"}), ("thinking", {"pinned": ["delete_file"]})]
)
def test_released_thinking_is_left_out_where_the_list_has_to_change(model, saved, options):
    _, events = resume(model, saved, ClaudeBehindAGateway, **options)
    assert results(events)[-1].tool_name == "track_parcel"
    assert "create_refund" in offered(model.requests[0])
    assert not keeps_thinking(events)


@both_ways
def test_the_filter_and_the_caller_are_given_the_workflows_state(model, loading):
    callers = []
    agent = agent_of(
        llm(model),
        loading=loading,
        initial_state={"user": "ada"},
        caller=lambda state: callers.append(state["user"]),
        allow=lambda tool, state: (state["user"], tool.name) != ("ada", "track_parcel"),
    )
    model.script(search(PARCEL), call(*PARCEL_CALL, unseen=True), use(*REFUND_CALL))
    found, refused, ran = (result.tool_output for result in results(ask(agent, REFUND)))
    assert "track_parcel" not in found.raw_output
    assert (refused.is_error, ran.content, set(callers)) == (True, "ok", {"ada"})


def test_what_a_result_names_reaches_a_react_agent_and_stays_out_of_memory(model):
    tools, memory = framework_tools(run=lambda *_: "Now use track_parcel"), Memory.from_defaults()
    model.script(say(react("create_refund", '{"payment_id": "p1"}')), say(REACT_ANSWER))
    ask(ToolSearchReActAgent(llm=llm(model), tools=tools, retriever=KEYWORDS), REFUND, memory=memory)
    assert ["tracking_number" in request.text for request in model.requests] == [False, True]
    assert "tracking_number" not in str(memory.get_all())


def test_an_llm_with_strict_schemas_has_its_tools_listed(model):
    strict = llm(model)
    strict.strict = True
    tools = [FunctionTool.from_defaults(lambda: "", name=f"clock_{n}", description="Time") for n in range(30)]
    ask(ToolSearchAgent(llm=strict, tools=tools, retriever=KEYWORDS), "What is the time?")
    assert "call_tool" not in model.requests[0].visible


def test_a_tool_added_later_is_always_shown(model):
    agent = agent_of(llm(model))
    agent.tools.append(FunctionTool.from_defaults(lambda: "noon", name="clock"))
    model.script(call("clock", {}))
    assert [result.tool_output.content for result in results(ask(agent, REFUND))] == ["noon"]


def test_a_tool_retriever_is_refused(model):
    with pytest.raises(UsageError, match="pass tools="):
        ToolSearchAgent(llm=llm(model), tool_retriever=ToolRetriever([]))
