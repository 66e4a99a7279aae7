"""The one-call agent on each API and in each form."""

import asyncio
import copy
from dataclasses import dataclass, field
from typing import Any

import anthropic
import openai

import toolrank_anthropic
import toolrank_openai
from support.conversation_suite import ConversationSuite
from support.conversations import unchanged
from toolrank import Retriever, Toolbox, ToolResult

MODELS = {"claude": "claude-opus-5-5", "responses": "gpt-5.4", "chat": "qwen3"}
FORMS = ["run", "arun", "stream", "astream"]


@dataclass
class Route:
    """Call it as `run_agent` without the client. A streamed form leaves its `events`."""

    api: str
    form: str = "run"
    events: list[Any] = field(default_factory=list)

    @property
    def package(self):
        return toolrank_anthropic if self.api == "claude" else toolrank_openai

    def client(self):
        kinds = (anthropic.Anthropic, anthropic.AsyncAnthropic)
        return (kinds if self.api == "claude" else (openai.OpenAI, openai.AsyncOpenAI))[self.form[0] == "a"]()

    def start(self, client, toolbox, prompt, **options):
        defaults = {"model": MODELS[self.api], "retriever": Retriever(mode="keyword")}
        defaults |= {} if self.api == "claude" else {"api": self.api}
        return getattr(self.package, f"{self.form}_agent")(client, toolbox, prompt, **defaults | options)

    def __call__(self, toolbox, prompt, client=None, **options):
        client, self.events = client or self.client(), []

        async def run():
            async with client:
                started = self.start(client, toolbox, prompt, **options)
                if self.form == "arun":
                    return await started
                async for event in started:
                    self.events.append(event)
                return self.events[-1].outcome

        if self.form[0] == "a":
            return asyncio.run(run())
        with client:
            started = self.start(client, toolbox, prompt, **options)
            if self.form == "run":
                return started
            self.events.extend(started)
            return self.events[-1].outcome

    def user(self, *texts):
        kind = "input_text" if self.api == "responses" else "text"
        parts = [{"type": kind, "text": text} for text in texts]
        return {"role": "user", "content": parts if texts[1:] else texts[0]}

    def forcing(self, name):
        return {
            "claude": {"type": "tool", "name": name},
            "responses": {"type": "function", "name": name},
            "chat": {"type": "function", "function": {"name": name}},
        }[self.api]

    def definition(self, name):
        schema = {"type": "object", "properties": {}}
        return {
            "claude": {"name": name, "input_schema": schema},
            "responses": {"type": "function", "name": name, "parameters": schema},
            "chat": {"type": "function", "function": {"name": name, "parameters": schema}},
        }[self.api]


class CannedToolbox(Toolbox):
    """Definitions of any shape, as a server may list them, that all run as `run(id, arguments)`."""

    tools = ()

    def __init__(self, tools, run=lambda name, arguments: "ok"):
        super().__init__()
        self.tools, self._run = tuple(tools), run

    def call(self, name, arguments=None, **_):
        try:
            return ToolResult.of(self._run(name, copy.deepcopy(arguments)))
        except ValueError as error:
            return ToolResult.error(str(error))

    async def acall(self, name, arguments=None, **_):
        return self.call(name, arguments)


class AgentSuite(ConversationSuite):
    can_search = True
    route: Route
    fields = ()

    def agent(self, model, tools, run, **options):
        toolbox = CannedToolbox(tools, run)

        def open_conversation():
            history = []

            def send(*texts, force=None):
                messages = [*history, self.route.user(*texts)]
                forced = {"tool_choice": self.route.forcing(force)} if force else {}
                with unchanged(messages):
                    history[:] = self.route(
                        toolbox, messages, **dict(self.fields), **forced, **options
                    ).messages

            return send

        return open_conversation
