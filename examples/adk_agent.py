"""A Google ADK agent with 237 tools, whose model sees a handful of them.

    pip install ./packages/core ./packages/adk ./tests/scripted-model
    python examples/adk_agent.py

It needs no key: the model is a script on loopback, and the tools only echo their calls. The agent, the
Gemini client and the ranking are real. For a live model, drop `client`.
"""

import asyncio
from pathlib import Path

from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.adk.tools import BaseTool
from google.genai import Client, types

from scripted_model import ScriptedModel, say, use
from toolrank import load_tools
from toolrank_adk import ToolrankPlugin

REQUESTS = ["Refund payment pay_42 to the customer", "Yes, do it", "And where is parcel ZX81?"]
SCRIPT = [
    say("Shall I refund pay_42 in full?"),
    use("create_refund", {"payment_id": "pay_42"}, query="refund a payment"),
    say("Refunded."),
    use("track_parcel", {"tracking_number": "ZX81"}, query="track a parcel"),
    say("It arrives tomorrow."),
]


class Echo(BaseTool):
    def __init__(self, tool):
        super().__init__(name=tool.name, description=tool.description)
        self.schema = tool.input_schema

    def _get_declaration(self):
        return types.FunctionDeclaration(
            name=self.name, description=self.description, parameters_json_schema=self.schema
        )

    async def run_async(self, *, args, tool_context):
        print(f"  ran {self.name}({args})")
        return "ok"


def report(selection):
    if selection.added:
        names = ", ".join(tool.name for tool in selection.added)
        print(f"  {selection.kind} loaded {len(selection.added)} of {selection.total} tools: {names}")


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


if __name__ == "__main__":
    print("The model is scripted, so no key is needed.")
    with ScriptedModel(*SCRIPT) as scripted:
        catalogue = load_tools(Path(__file__).parent / "catalogue")
        asyncio.run(main(scripted.url, [Echo(tool) for tool in catalogue]))
