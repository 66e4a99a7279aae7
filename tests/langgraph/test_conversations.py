"""The shared conversation rules, on every route that the middleware and a hand-built graph can take."""

import asyncio
import uuid

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import tools_condition

from support.conversation_suite import ConversationSuite, unchanged
from support.langchain_agents import THINKING, chat, claude, langchain_tools, responses
from toolrank_langgraph import ToolrankMiddleware, ToolrankState, ToolSelector


def forced(messages):
    return messages[-1].additional_kwargs.get("force")


class Force(AgentMiddleware):
    def wrap_model_call(self, request, handler):
        return handler(request.override(tool_choice=forced(request.messages)))

    async def awrap_model_call(self, request, handler):
        return await self.wrap_model_call(request, handler)


class MiddlewareSuite(ConversationSuite):
    option = None
    """What is passed as `loading`."""

    def build(self, tools, **options):
        middleware = [Force(), ToolrankMiddleware(loading=self.option, **options)]
        return create_agent(self.chat_model(), tools, middleware=middleware, checkpointer=InMemorySaver())

    def run(self, graph, update, config):
        graph.invoke(update, config)

    def agent(self, model, tools, run, **options):
        graph = self.build(langchain_tools(run, tools), **options)

        def new_conversation():
            config = {"configurable": {"thread_id": str(uuid.uuid4())}}

            def send(*texts, force=None):
                content = [{"type": "text", "text": text} for text in texts] if texts[1:] else texts[0]
                message = HumanMessage(content, id=str(uuid.uuid4()), additional_kwargs={"force": force})
                with unchanged(message):
                    self.run(graph, {"messages": [message]}, config)

            return send

        return new_conversation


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
