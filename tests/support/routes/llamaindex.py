"""LlamaIndex's `ToolSearchAgent`, with a `Context` and a memory."""

from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import ChatMemoryBuffer
from llama_index.core.workflow import Context
from llama_index.llms.openai import OpenAI

from support.llamaindex import framework_tools
from support.routes import Program
from support.routes.event_loop import wait_for
from toolrank_llamaindex import ToolSearchAgent

# A memory that trims would change what the model is sent, with or without toolrank.
_MEMORY_TOKENS = 10**6


class Agent(Program):
    def connect(self):
        self.llm = OpenAI(self.route.model, max_retries=0, **self.route.settings)

    def offer(self, tools):
        tools = framework_tools(tools, self.run)
        self.agent = ToolSearchAgent(llm=self.llm, tools=tools, streaming=self.route.stream, **self.options)

    def send(self, held, text):
        context, memory = held or (Context(self.agent), _memory([]))

        async def run():
            await self.agent.run(text, ctx=context, memory=memory, max_iterations=100)

        wait_for(run)
        return context, memory

    def save(self, held):
        context, memory = held
        return [context.to_dict(), [message.model_dump(mode="json") for message in memory.get_all()]]

    def restore(self, saved):
        context, messages = saved
        return Context.from_dict(self.agent, context), _memory(map(ChatMessage.model_validate, messages))


def _memory(messages):
    return ChatMemoryBuffer.from_defaults(list(messages), token_limit=_MEMORY_TOKENS)
