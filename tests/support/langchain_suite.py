"""The shared conversation rules, for a LangChain agent."""

import uuid

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver

from support.conversation_suite import ConversationSuite
from support.conversations import unchanged
from support.langchain_agents import langchain_tools
from toolrank_langgraph import ToolrankMiddleware


def forced(messages):
    return messages[-1].additional_kwargs.get("force")


class Force(AgentMiddleware):
    def wrap_model_call(self, request, handler):
        return handler(request.override(tool_choice=forced(request.messages)))

    async def awrap_model_call(self, request, handler):
        return await self.wrap_model_call(request, handler)


class MiddlewareSuite(ConversationSuite):
    forcing = Force()
    option = None
    """What is passed as `loading`."""

    def build(self, tools, **options):
        middleware = [self.forcing, ToolrankMiddleware(loading=self.option, **options)]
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
