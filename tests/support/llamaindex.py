"""LlamaIndex tools, LLMs and conversations for the tests."""

import asyncio
from dataclasses import dataclass, field

import httpx2
from llama_index.core.tools import FunctionTool, ToolMetadata
from llama_index.llms.openai import OpenAI

from support.conversations import catalogue


@dataclass
class SchemaMetadata(ToolMetadata):
    schema: dict = field(default_factory=dict)

    def get_parameters_dict(self):
        return dict(self.schema)


def framework_tools(tools=None, run=lambda name, arguments: "ok"):
    def convert(tool):
        metadata = SchemaMetadata(tool.description, tool.name, schema=tool.input_schema)
        return FunctionTool(lambda **arguments: run(tool.name, arguments), metadata)

    return [convert(tool) for tool in (catalogue() if tools is None else tools)]


def llm(model, kind=OpenAI):
    # Each `ask` has its own event loop, which no connection may outlive.
    client = httpx2.AsyncClient(limits=httpx2.Limits(max_keepalive_connections=0))
    return kind("gpt-4o", api_base=model.openai_url, api_key="key", max_retries=0, async_http_client=client)


def ask(agent, message, **options):
    """Run to the end, and return the events."""

    async def run():
        handler = agent.run(message, **options)
        events = [event async for event in handler.stream_events()]
        await handler
        return events

    return asyncio.run(run())


def react(name, arguments):
    return f"Thought: I need a tool.\nAction: {name}\nAction Input: {arguments}"


REACT_ANSWER = "Thought: I can answer.\nAnswer: Done."
