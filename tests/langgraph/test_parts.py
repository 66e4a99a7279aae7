"""Hand-built graphs, the retriever for LangChain's own middleware, and toolbox tools."""

import operator
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolSearchMiddleware
from langchain_core.messages import AIMessage
from langchain_core.prompts import ChatPromptTemplate
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from pydantic import BaseModel

from scripted_model import call, say, use
from support.conversations import PARCEL, PARCEL_CALL, REFUND, REFUND_CALL, offered
from support.langchain_agents import KEYWORDS, chat, langchain_tools
from toolrank import Injected, Toolbox, ToolResult, UsageError, tool
from toolrank_langgraph import (
    LoadedTools,
    ToolrankMiddleware,
    ToolrankState,
    ToolSearchRetriever,
    ToolSelector,
    as_langchain_tools,
    merge_loaded_tools,
)


def test_the_reducer_only_appends():
    old = {"names": ["a", "b"], "coverage": "mail"}
    merged = merge_loaded_tools(old, {"names": ["c", "a"], "found": ["c"], "coverage": "chat"})
    assert merged == {"names": ["a", "b", "c"], "found": ["c"], "coverage": "mail"}
    assert merge_loaded_tools(merged, merged) == merged
    assert old["names"] == ["a", "b"]


@pytest.mark.anyio
async def test_an_async_graph_with_a_pydantic_state_a_prompt_and_a_filter(model):
    class State(BaseModel):
        messages: Annotated[list, operator.add]
        loaded_tools: Annotated[LoadedTools, merge_loaded_tools] = {}

    def aim(star: str) -> str:
        """Aim the telescope."""
        return star

    selector = ToolSelector(
        [*langchain_tools(), aim], retriever=KEYWORDS, allow=lambda tool, banned: tool.name != banned
    )
    prompt = ChatPromptTemplate([("system", "Be brief."), ("placeholder", "{messages}")])

    async def call_model(state):
        chain = prompt | selector.bind(chat(), state)
        return {"messages": [await chain.ainvoke({"messages": state.messages})]}

    graph = StateGraph(State).add_sequence([selector.select, call_model]).add_node(selector.tool_node())
    graph.add_edge(START, "select").add_edge("tools", "call_model")
    graph.add_conditional_edges("call_model", tools_condition)
    model.script(use("aim", {"star": "Vega"}, query="telescope"), call(*PARCEL_CALL, unseen=True), say("No."))
    await graph.compile().ainvoke({"messages": [("user", REFUND)]}, context="track_parcel")
    assert "create_refund" in offered(model.requests[0])
    _, aimed, refused = model.requests[-1].results
    assert aimed.text == "Vega"
    assert "not permitted" in refused.text


def test_an_unknown_name_gets_near_matches_and_not_the_catalogue():
    node = ToolSelector(langchain_tools()).tool_node()
    graph = StateGraph(MessagesState).add_node(node).add_edge(START, "tools").compile()
    reply = AIMessage("", tool_calls=[{"name": "create_refnd", "args": {}, "id": "1"}])
    error = graph.invoke({"messages": [reply]})["messages"][-1]
    assert error.status == "error"
    assert "Did you mean create_refund" in error.text
    assert len(error.text) < 200


def test_binding_without_the_state_field_says_what_is_missing(model):
    with pytest.raises(UsageError, match="ToolrankState"):
        ToolSelector(langchain_tools()).bind(chat(), ToolrankState(messages=[]))


@pytest.mark.anyio
@pytest.mark.filterwarnings("ignore:.*is in beta")
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("loading", ["bind", "dispatch"])
async def test_the_retriever_serves_langchains_own_middleware(model, loading, is_async):
    ran = []
    tools = langchain_tools(lambda *made: ran.append(made) or "ok", extras={"defer_loading": True})
    middleware = ToolSearchMiddleware(retriever=ToolSearchRetriever(retriever=KEYWORDS), loading=loading)
    agent = create_agent(chat(), tools, middleware=[middleware])
    model.script(use(*REFUND_CALL, query=REFUND), say("Refunded."))
    request = {"messages": [("user", REFUND)]}
    await agent.ainvoke(request) if is_async else agent.invoke(request)
    assert ran == [REFUND_CALL]


def test_the_retriever_returns_the_given_tools_and_follows_the_list():
    tools, retriever = langchain_tools(), ToolSearchRetriever(retriever=KEYWORDS, k=2)
    best, _ = retriever.retrieve(PARCEL, tools, None)
    assert best.tool is next(tool for tool in tools if tool.name == "track_parcel")
    tools[0].description = "Aim the telescope"
    assert [hit.tool for hit in retriever.retrieve("telescope", tools, None)] == [tools[0]]


@pytest.fixture
def toolbox():
    @tool(source="sky")
    def aim(config: int, user: Injected[str]) -> str:
        """Aim the telescope."""
        return f"{user} aimed {config}"

    @tool(name="aim", source="camera")
    async def photograph() -> ToolResult:
        """Take a picture."""
        image = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
        return ToolResult(({"type": "text", "text": "Vega"}, image), structured_content={"stars": 1})

    return Toolbox([aim, photograph], inject={"user": "Dana"})


@pytest.mark.anyio
async def test_toolbox_tools_keep_their_errors_images_and_structured_content(toolbox):
    def made(**arguments):
        return {"type": "tool_call", "name": "aim", "id": "1", "args": arguments}

    aim, photograph = as_langchain_tools(toolbox)
    assert aim.name != photograph.name
    assert list(aim.args) == ["config"]
    assert aim.invoke(made(config=3)).content == "Dana aimed 3"
    assert aim.invoke(made(config="far")).status == "error"
    picture = await photograph.ainvoke(made())
    assert picture.content[1] == {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
    assert picture.artifact == {"stars": 1}


def test_toolbox_tools_keep_their_ids_in_an_agent(model, toolbox):
    tools, seen = as_langchain_tools(toolbox), []
    middleware = ToolrankMiddleware(retriever=KEYWORDS, pinned=["sky/aim"], on_select=seen.append)
    model.script(call(tools[0].name, {"config": 3}), say("Aimed."))
    create_agent(chat(), [*langchain_tools(), *tools], middleware=[middleware]).invoke({"messages": REFUND})
    assert model.requests[-1].results[-1].text == "Dana aimed 3"
    assert seen[0].tools[0].id == "sky/aim"
