"""A Google ADK agent with 237 tools, whose model sees a handful of them.

    pip install ./packages/core ./packages/adk ./tests/scripted-model
    python examples/adk_agent.py

It needs no key: the model is a script on loopback, and the tools only echo their calls. The agent, the
Gemini client and the ranking are real. For a live model, drop `client`.
"""

import asyncio

from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.adk.tools import BaseTool
from google.genai import Client, types

from demo import CATALOGUE, REQUESTS, echo, report, start_model
from toolrank_adk import ToolrankPlugin


class Echo(BaseTool):
    def __init__(self, tool):
        super().__init__(name=tool.name, description=tool.description)
        self.schema = tool.input_schema

    def _get_declaration(self):
        return types.FunctionDeclaration(
            name=self.name, description=self.description, parameters_json_schema=self.schema
        )

    async def run_async(self, *, args, tool_context):
        return echo(self)(**args)


async def main(url, tools):
    client = Client(vertexai=False, api_key="unused", http_options={"base_url": url})
    agent = LlmAgent(
        name="assistant", model=Gemini(model="gemini-3-flash-preview", client=client), tools=tools
    )
    app = App(name="app", root_agent=agent, plugins=[ToolrankPlugin(on_select=report)])
    async with InMemoryRunner(app=app) as runner:
        for request in REQUESTS:
            print(f"User: {request}")
            events = await runner.run_debug(request, quiet=True)
            print(f"Agent: {events[-1].content.parts[0].text}")


with start_model() as scripted:
    asyncio.run(main(scripted.url, [Echo(tool) for tool in CATALOGUE]))
