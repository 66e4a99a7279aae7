"""Google ADK apps over the scripted model."""

import os
from functools import cache

from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.apps import App
from google.adk.models import Gemini
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.tools import BaseTool
from google.genai import Client, types

from support.routes.event_loop import wait_for
from toolrank_adk import ToolrankPlugin

GEMINI = "gemini-3-flash-preview"


class DeclaredTool(BaseTool):
    """A tool of any name and schema, which runs as `run(name, arguments)`."""

    def __init__(self, tool, run):
        super().__init__(name=tool.name, description=tool.description)
        self.schema, self.run = tool.input_schema, run

    def _get_declaration(self):
        fields = {"name": self.name, "description": self.description}
        return types.FunctionDeclaration(**fields, parameters_json_schema=self.schema)

    async def run_async(self, *, args, tool_context):
        try:
            return self.run(self.name, args)
        except ValueError as error:
            return {"error": str(error)}


def adk_tools(tools, run=lambda name, arguments: "ok"):
    return [DeclaredTool(tool, run) for tool in tools]


def llm(name=GEMINI, **settings):
    """A name with a provider goes through LiteLLM."""
    if "/" in name:
        return LiteLlm(name, api_key="none", **settings)
    return Gemini(model=name, client=_client(os.environ["GOOGLE_GEMINI_BASE_URL"]))


@cache
def _client(url):
    return Client(vertexai=False, api_key="none", http_options={"base_url": url})


def agent(tools, name="assistant", **fields):
    return LlmAgent(name=name, tools=tools, **{"model": fields.pop("model", None) or llm(), **fields})


def runner(root, sessions=None, plugins=(), **options):
    app = App(name="app", root_agent=root, plugins=[*plugins, ToolrankPlugin(**options)])
    return Runner(app=app, session_service=sessions or InMemorySessionService(), auto_create_session=True)


async def asend(runner, *parts, session="s", stream=False):
    """Say something, and return the events up to the answer."""
    message = types.UserContent(list(parts))
    config = RunConfig(streaming_mode=StreamingMode.SSE if stream else StreamingMode.NONE)
    events = runner.run_async(user_id="u", session_id=session, new_message=message, run_config=config)
    return [event async for event in events]


def send(runner, *parts, **fields):
    return wait_for(asend, runner, *parts, **fields)
