"""A LlamaIndex agent with a few hundred tools, of which the model sees a handful.

    pip install ./packages/core ./packages/llamaindex ./tests/scripted-model llama-index-llms-openai
    python examples/llamaindex_agent.py

It talks to a scripted model on this machine, so no key is needed. The tools only pretend to act.
"""

import asyncio
import warnings

from llama_index.core.agent.workflow import FunctionAgent, ToolCallResult
from llama_index.core.memory import Memory
from llama_index.core.tools import FunctionTool, ToolMetadata
from llama_index.core.workflow import Context
from llama_index.llms.openai import OpenAI

from demo import CATALOGUE, report_best, start_model
from scripted_model import say, use
from toolrank_llamaindex import ToolRetriever, ToolSearchAgent

MODEL = "gpt-4.1"
SCRIPT = [
    say("That refunds pay_42 in full. Shall I go ahead?"),
    use("create_refund", {"payment_id": "pay_42"}),
    say("Refunded."),
    use("post_chat_message", {"channel": "#support", "text": "Refunded pay_42"}, query="post a chat message"),
    say("I have told them."),
    use("track_parcel", {"tracking_number": "1Z999"}),
    say("It arrives tomorrow."),
]


def pretend(tool):
    """A stand-in for one of your own LlamaIndex tools."""

    class Metadata(ToolMetadata):
        def get_parameters_dict(self):
            return dict(tool.input_schema)

    return FunctionTool(lambda **arguments: "ok", Metadata(tool.description, tool.name))


async def ask(agent, text, **conversation):
    print(f"User: {text}")
    handler = agent.run(text, **conversation)
    async for event in handler.stream_events():
        if isinstance(event, ToolCallResult):
            print(f"  ran {event.tool_name}({event.tool_kwargs})")
    print(f"Agent: {await handler}")


async def main(llm):
    tools = [pretend(tool) for tool in CATALOGUE]

    print("\nA conversation, with ToolSearchAgent")
    agent = ToolSearchAgent(llm=llm, tools=tools, on_select=report_best)
    conversation = {"ctx": Context(agent), "memory": Memory.from_defaults()}
    for text in ("Refund the payment pay_42, but ask me first", "yes, do it", "Tell #support about it"):
        await ask(agent, text, **conversation)

    print("\nOne request, with ToolRetriever")
    agent = FunctionAgent(llm=llm, tool_retriever=ToolRetriever(tools, on_select=report_best))
    await ask(agent, "Track my parcel, number 1Z999")


if __name__ == "__main__":
    # LlamaIndex warns that it cannot keep the memory in the Context, which is why each run is given both.
    warnings.filterwarnings("ignore", "Skipping serialization of known unserializable key: memory")
    with start_model(SCRIPT) as model:
        asyncio.run(main(OpenAI(MODEL, api_base=model.openai_url, api_key="none")))
