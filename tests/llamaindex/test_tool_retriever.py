import threading

import pytest
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent, ToolCallResult
from llama_index.core.callbacks import CallbackManager, CBEventType, LlamaDebugHandler
from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.instrumentation.event_handlers import BaseEventHandler
from llama_index.core.instrumentation.events.retrieval import RetrievalEndEvent
from llama_index.core.llms.mock import MockFunctionCallingLLM
from llama_index.core.memory import Memory
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.tools import FunctionTool
from llama_index.core.workflow import Context

import toolrank_llamaindex
from scripted_model import call, say, use
from support.conversations import PARCEL, PARCEL_CALL, REFUND, REFUND_CALL, catalogue
from support.llamaindex import REACT_ANSWER, ask, framework_tools, llm, react
from toolrank import EncoderError, Retriever, UsageError
from toolrank_llamaindex import ToolRetriever, ToolSearchAgent

KEYWORDS = Retriever(mode="keyword")
OWN = ["search_tools", "call_tool"]
TELESCOPE = "Aim the telescope at Vega"


def retriever(*more, **options):
    return ToolRetriever([*framework_tools(), *more], retriever=KEYWORDS, **options)


def names(tools):
    return [tool.metadata.name for tool in tools if tool.metadata.name not in OWN]


def results(events):
    return [(e.tool_name, e.tool_output.content) for e in events if isinstance(e, ToolCallResult)]


async def aim(ctx: Context, star: str = "Vega") -> str:
    """Aim the telescope at a star."""
    await ctx.store.set("star", star)
    return f"Aimed at {star}"


def test_the_public_names():
    public = sorted(name for name in vars(toolrank_llamaindex) if not name.startswith("_"))
    expected = ["ToolRetriever", "ToolSearchAgent", "ToolSearchReActAgent", "as_llamaindex_tools"]
    assert public == toolrank_llamaindex.__all__ == expected


def test_it_returns_the_very_tools_it_was_given_best_first():
    tools = framework_tools()
    found = ToolRetriever(tools, retriever=KEYWORDS, k=3).retrieve(PARCEL)
    assert [tool.metadata.name for tool in found[3:]] == OWN
    assert found[0] is next(tool for tool in tools if tool.metadata.name == "track_parcel")


@pytest.mark.anyio
async def test_every_bare_name_resolves_without_a_search():
    seen = []
    tools = retriever(k=1, on_select=seen.append, node_postprocessors=[KeepFirst(count=0)])
    for tool in catalogue():
        assert names(await tools.aretrieve(tool.name)) == [tool.name]
    assert names(await tools.aretrieve("handoff")) == []
    assert seen == []


def test_a_react_agent_is_shown_a_few_tools_and_runs_one(model):
    model.script(say(react("create_refund", '{"payment_id": "p1"}')), say(REACT_ANSWER))
    events = ask(ReActAgent(llm=llm(model), tool_retriever=retriever(k=4)), REFUND)
    assert results(events) == [("create_refund", "ok")]
    assert model.requests[0].text.count("> Tool Name:") == 4 + len(OWN)


def test_each_agent_of_a_workflow_uses_its_own_retriever(model):
    def member(name, tools):
        return FunctionAgent(name=name, description=name, llm=llm(model), tool_retriever=tools)

    workflow = AgentWorkflow(
        [member("desk", retriever()), member("sky", ToolRetriever([aim]))], root_agent="desk"
    )
    model.script(call(*REFUND_CALL), call("handoff", {"to_agent": "sky", "reason": "stars"}), call("aim", {}))
    events = ask(workflow, REFUND)
    assert [name for name, _ in results(events)] == ["create_refund", "handoff", "aim"]
    assert list(model.requests[-1].visible) == ["aim", "handoff"]


def test_mock_llms_and_plain_functions_work():
    agent = FunctionAgent(llm=MockFunctionCallingLLM(), tool_retriever=retriever(aim, k=1))
    assert ("aim", "Aimed at Vega") in results(ask(agent, TELESCOPE))
    agent = ToolSearchAgent(llm=MockFunctionCallingLLM(), tools=[*framework_tools(), aim], retriever=KEYWORDS)
    assert ("aim", "Aimed at Vega") in results(ask(agent, TELESCOPE))


def test_a_function_is_ranked_without_its_signature():
    seen = []
    retriever(aim, k=1, on_select=seen.append).retrieve(TELESCOPE)
    assert [tool.description for tool in seen[0].tools] == ["Aim the telescope at a star."]


@pytest.mark.parametrize(("name", "alias"), [("sky.aim", "sky_aim"), ("handoff", "handoff_tool")])
def test_a_name_that_llamaindex_would_lose_gets_an_alias(model, name, alias):
    tools = retriever(FunctionTool.from_defaults(aim, name=name, return_direct=True))
    model.script(call(alias, {"star": "Deneb"}))
    events = ask(FunctionAgent(llm=llm(model), tool_retriever=tools), TELESCOPE)
    assert results(events) == [(alias, "Aimed at Deneb")]
    assert len(model.requests) == 1
    assert names(tools.retrieve(name)) == [name]


def test_a_long_description_is_sent_whole(model):
    description = "Aim the telescope. " * 100
    tools = retriever(FunctionTool.from_defaults(aim, name="sky.aim", description=description), k=1)
    ask(FunctionAgent(llm=llm(model), tool_retriever=tools), TELESCOPE)
    assert model.requests[0].tools[0]["function"]["description"] == description.strip()


def test_a_pinned_tool_that_also_matches_is_sent_once_beside_static_tools(model):
    agent = FunctionAgent(llm=llm(model), tools=[aim], tool_retriever=retriever(pinned=["track_parcel"]))
    model.script(call("aim", {}), call(*PARCEL_CALL))
    assert results(ask(agent, PARCEL)) == [("aim", "Aimed at Vega"), ("track_parcel", "ok")]
    sent = [tool["function"]["name"] for tool in model.requests[0].tools]
    assert sent.count("track_parcel") == sent.count("aim") == 1


def test_dispatch_gives_a_fixed_pair_that_outlives_a_bare_follow_up(model):
    agent = FunctionAgent(llm=llm(model), tool_retriever=retriever(aim, loading="dispatch"))
    memory = Memory.from_defaults()
    model.script(call("search_tools", {"query": TELESCOPE}), say("Shall I?"), use("aim", {"star": "Deneb"}))
    ask(agent, TELESCOPE, memory=memory)
    assert results(ask(agent, "yes, do it", memory=memory)) == [("call_tool", "Aimed at Deneb")]
    assert {tuple(request.visible) for request in model.requests} == {("search_tools", "call_tool")}


@pytest.mark.parametrize("directly", [False, True])
def test_a_bare_follow_up_is_no_dead_end(model, directly):
    agent, memory = FunctionAgent(llm=llm(model), tool_retriever=retriever()), Memory.from_defaults()
    made = call(*REFUND_CALL, unseen=True) if directly else use(*REFUND_CALL, query=REFUND)
    model.script(say("Shall I?"), made)
    ask(agent, REFUND, memory=memory)
    assert results(ask(agent, "yes, do it", memory=memory))[-1][1] == "ok"
    assert "create_refund" not in model.requests[1].visible


def test_an_llm_with_strict_schemas_can_search_and_call(model):
    strict = llm(model)
    strict.strict = True
    tools = [
        FunctionTool.from_defaults(lambda: "noon", name=f"clock_{n}", description="Time") for n in range(30)
    ]
    model.script(
        call("search_tools", {"query": "clock_29"}),
        call("call_tool", {"name": "clock_29", "arguments": "{}"}),
    )
    agent = FunctionAgent(llm=strict, tool_retriever=ToolRetriever(tools, retriever=KEYWORDS))
    assert results(ask(agent, "What is the time?"))[-1] == ("call_tool", "noon")


def test_bind_gives_the_selection_alone():
    assert len(retriever(loading="bind", k=3).retrieve(PARCEL)) == 3


def test_the_search_tool_passes_llamaindexs_length_check_and_runs_outside_an_agent():
    *_, search, _ = retriever().retrieve(REFUND)
    assert len(search.metadata.to_openai_tool()["function"]["description"]) > 1024
    assert "track_parcel" in search(query=PARCEL).raw_output


def test_call_tool_cannot_run_a_refused_tool(model):
    model.script(call("call_tool", dict(zip(("name", "arguments"), REFUND_CALL, strict=True))))
    tools = retriever(
        caller="ada", allow=lambda tool, caller: (caller, tool.name) != ("ada", "create_refund")
    )
    events = ask(FunctionAgent(llm=llm(model), tool_retriever=tools), REFUND)
    assert results(events) == [("call_tool", "You are not permitted to use create_refund.")]


def test_shadow_mode_reports_and_returns_everything():
    seen, tools = [], framework_tools()
    shadowed = ToolRetriever(tools, retriever=KEYWORDS, shadow=True, on_select=seen.append)
    assert shadowed.retrieve(REFUND) == shadowed.retrieve("create_refund") == tools
    (selection,) = seen
    assert selection.shadow
    assert len(selection.tools) <= 16


class KeepFirst(BaseNodePostprocessor):
    count: int
    threads: list = []  # noqa: RUF012

    def _postprocess_nodes(self, nodes, query_bundle=None):
        self.threads.append(threading.current_thread())
        return sorted(nodes, key=lambda node: node.node.metadata["name"] != "track_parcel")[: self.count]


@pytest.mark.anyio
async def test_postprocessors_run_off_the_event_loop_and_cannot_drop_pinned_tools():
    keep, threads = KeepFirst(count=1), []
    tools = retriever(
        node_postprocessors=[keep],
        pinned=["delete_file"],
        on_select=lambda _: threads.append(threading.current_thread()),
    )
    assert names(await tools.aretrieve(PARCEL)) == ["track_parcel", "delete_file"]
    await tools.retriever.aretrieve(PARCEL)
    assert len(threads + keep.threads) == 3
    assert threading.current_thread() not in threads + keep.threads


@pytest.mark.anyio
async def test_instrumentation_and_callbacks_see_searches_and_not_look_ups(monkeypatch):
    events, debug = [], LlamaDebugHandler(print_trace_on_end=False)

    class Recorder(BaseEventHandler):
        def handle(self, event, **kwargs):
            events.append(event)

    monkeypatch.setattr(get_dispatcher(), "event_handlers", [Recorder()])
    tools = retriever(k=3, callback_manager=CallbackManager([debug]))
    found = await tools.aretrieve(PARCEL)
    await tools.aretrieve("track_parcel")
    (end,) = [event for event in events if isinstance(event, RetrievalEndEvent)]
    assert [node.node_id for node in end.nodes] == names(found)
    assert end.nodes[0].score > end.nodes[-1].score
    assert len(debug.get_event_pairs(CBEventType.RETRIEVE)) == 1


def test_prepare_fails_start_up_when_the_encoder_is_down(model):
    class Down:
        name = "down"

        def encode(self, texts, *, query=False):
            raise EncoderError("the encoder is down")

    options = {"tools": framework_tools(), "retriever": Retriever(encoder=Down())}
    for ranker in (ToolRetriever(**options), ToolSearchAgent(llm=llm(model), **options)):
        with pytest.raises(EncoderError):
            ranker.prepare()


@pytest.mark.parametrize(
    ("tools", "options", "message"),
    [
        (catalogue()[:1], {}, "no code to run"),
        ("tools.json", {}, "list of tools"),
        (aim, {}, "list of tools"),
        ([aim], {"top_k": 3}, "Unknown option 'top_k'"),
        ([aim], {"learn": True}, "use ToolSearchAgent"),
    ],
)
def test_mistakes_are_named(tools, options, message):
    with pytest.raises(UsageError, match=message):
        ToolRetriever(tools, **options)
