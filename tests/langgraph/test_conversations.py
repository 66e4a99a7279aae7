"""The shared conversation rules, on every route that the middleware and a hand-built graph can take."""

import asyncio

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.managed import RemainingSteps
from langgraph.prebuilt import create_react_agent, tools_condition

from support.langchain_agents import THINKING, chat, claude, responses
from support.langchain_suite import MiddlewareSuite, forced
from toolrank_langgraph import ToolrankState, ToolSelector


class Streamed:
    def run(self, graph, update, config):
        assert list(graph.stream(update, config, stream_mode="messages"))


class TestClaudeWithoutAdditions(MiddlewareSuite):
    loading = "native"

    def chat_model(self):
        return claude("claude-sonnet-4-6")


class TestClaudeAdditionsThinkingStreamed(Streamed, MiddlewareSuite):
    loading = "native"
    can_force = False

    def chat_model(self):
        return claude("claude-opus-5-5", **THINKING)


class TestClaudeBindThinking(MiddlewareSuite):
    """The array may not change, so the stricter checks of the other modes apply."""

    loading, option = "dispatch", "bind"
    can_force = False

    def chat_model(self):
        return claude(**THINKING)


class TestClaudeDispatchStreamed(Streamed, MiddlewareSuite):
    loading = option = "dispatch"
    chat_model = staticmethod(claude)


class TestResponsesNativeStreamed(Streamed, MiddlewareSuite):
    loading = "native"

    def chat_model(self):
        return responses(reasoning={"effort": "low"})


class TestResponsesDispatchStandardBlocks(MiddlewareSuite):
    loading = option = "dispatch"

    def chat_model(self):
        return responses(output_version="v1")


class TestChat(MiddlewareSuite):
    chat_model = staticmethod(chat)


class TestChatBind(MiddlewareSuite):
    loading = option = "bind"
    chat_model = staticmethod(chat)


class TestChatDispatchAsync(MiddlewareSuite):
    loading = option = "dispatch"
    chat_model = staticmethod(chat)

    def run(self, graph, update, config):
        asyncio.run(graph.ainvoke(update, config))


class GraphSuite(MiddlewareSuite):
    def build(self, tools, **options):
        selector, chat_model = ToolSelector(tools, loading=self.option, **options), self.chat_model()

        def call_model(state):
            bound = selector.bind(chat_model, state, tool_choice=forced(state["messages"]))
            return {"messages": [bound.invoke(state["messages"])]}

        graph = StateGraph(ToolrankState)
        graph.add_sequence([selector.select, call_model]).add_node(selector.tool_node())
        graph.add_edge(START, "select").add_edge("tools", "select")
        graph.add_conditional_edges("call_model", tools_condition)
        return graph.compile(checkpointer=InMemorySaver())


class TestGraphChat(GraphSuite):
    chat_model = staticmethod(chat)


class TestGraphClaudeNative(GraphSuite):
    loading = "native"
    chat_model = staticmethod(claude)


class TestReactAgent(MiddlewareSuite):
    pytestmark = pytest.mark.filterwarnings("ignore:create_react_agent has been moved")

    def build(self, tools, **options):
        class State(ToolrankState):
            remaining_steps: RemainingSteps

        selector, chat_model = ToolSelector(tools, **options), chat()
        return create_react_agent(
            lambda state, runtime: selector.bind(chat_model, state, tool_choice=forced(state["messages"])),
            selector.tool_node(),
            pre_model_hook=selector.select,
            state_schema=State,
            checkpointer=InMemorySaver(),
        )
