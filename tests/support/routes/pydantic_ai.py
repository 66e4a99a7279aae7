"""A Pydantic AI agent with the capability."""

import pydantic_ai
from pydantic_ai import ModelMessagesTypeAdapter

from support.pydantic_ai_agents import model_for, pydantic_tools
from support.routes import Program
from support.routes.event_loop import wait_for
from toolrank_pydantic_ai import Toolrank


class Agent(Program):
    """It holds the message history."""

    def connect(self):
        self.model = model_for(self.route.api, self.route.model, self.route.settings)
        self.capability = Toolrank(**self.options)

    def offer(self, tools):
        tools = pydantic_tools(self.run, tools)
        self.agent = pydantic_ai.Agent(self.model, tools=tools, capabilities=[self.capability])

    def send(self, held, text):
        return wait_for(self.agent.run, text, message_history=held).all_messages()

    def save(self, held):
        return ModelMessagesTypeAdapter.dump_python(held, mode="json")

    def restore(self, saved):
        return ModelMessagesTypeAdapter.validate_python(saved)
