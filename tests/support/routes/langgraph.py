"""LangChain's `create_agent`, with the middleware and a checkpointer."""

import base64
import uuid

from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from support.langchain_agents import ask, langchain_tools
from support.routes import Program
from toolrank_langgraph import ToolrankMiddleware


class Agent(Program):
    """It holds the configuration that names a thread, and saves that thread's last checkpoint."""

    def connect(self):
        route, self.saver = self.route, InMemorySaver()
        self.middleware = ToolrankMiddleware(**self.options)
        fields = {"model": route.model, "max_retries": 0, **route.settings}
        if route.api == "claude":
            self.model = ChatAnthropic(max_tokens=2000, **fields)
        else:
            self.model = ChatOpenAI(use_responses_api=route.api == "responses", **fields)

    def offer(self, tools):
        tools = langchain_tools(self.run, tools)
        self.graph = create_agent(self.model, tools, middleware=[self.middleware], checkpointer=self.saver)

    def send(self, held, text):
        held = held or _new_thread()
        self.graph.invoke(ask(text), held)
        return held

    def save(self, held):
        kind, data = self.saver.serde.dumps_typed(self.saver.get(held))
        return [kind, base64.b64encode(data).decode()]

    def restore(self, saved):
        held, checkpoint = _new_thread(), self.saver.serde.loads_typed((saved[0], base64.b64decode(saved[1])))
        self.saver.put(held, checkpoint, {"step": 0}, checkpoint["channel_versions"])
        return held


def _new_thread():
    return {"configurable": {"thread_id": str(uuid.uuid4()), "checkpoint_ns": ""}}
