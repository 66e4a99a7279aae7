"""Every route from an application to a model, behind one interface, for the tests and the benchmarks.

    conversation = ROUTES["chat"].start(tools, run, retriever=retriever).open()
    conversation.send("Refund the payment")

Each is the real SDK or framework, through its package's public names, with the default way of loading. It
finds the scripted model by the variables in `model.environment`.

To add a framework, subclass `Program` in a module here and give it a line in `ROUTES`.
"""

import json
import pkgutil
from dataclasses import dataclass, field
from typing import Any


class Program:
    """An application. Its tools run as `run(name, arguments)`, which returns text."""

    own_tools = ()
    """The names of the tools that the framework adds."""

    def __init__(self, route, tools, run, options):
        self.route, self.tools, self.run, self.options = route, tools, run, options
        self.connect()
        self.offer(tools)

    def connect(self):
        """Make what outlives a change of tools, such as a client. `self.options` are the adapter's."""

    def offer(self, tools):
        """Use these `Tool`s from now on."""
        raise NotImplementedError

    def send(self, held, text):
        """Say `text`, and loop until the model answers. Returns what is now `held`, which starts as None."""
        raise NotImplementedError

    def save(self, held):
        """What is held, as JSON values."""
        return held

    def restore(self, saved):
        return saved

    def open(self, saved=None):
        return Conversation(self, None if saved is None else self.restore(saved))


@dataclass
class Conversation:
    program: Program
    held: Any

    def send(self, text):
        self.held = self.program.send(self.held, text)

    def save(self):
        return None if self.held is None else json.loads(json.dumps(self.program.save(self.held)))

    def edit(self, tools):
        """Change the program's tools while it runs."""
        self.program.tools = tools
        self.program.offer(tools)

    def restart(self):
        """Go on in a new program, which has only what the old one saved."""
        old = self.program
        new = old.route.start(old.tools, old.run, **old.options).open(self.save())
        self.program, self.held = new.program, new.held


@dataclass(frozen=True)
class Route:
    program: str
    """A `Program`, as "module:Class" in this package. It is imported when the route is first used."""
    api: str
    model: str
    settings: dict = field(default_factory=dict)
    """For the model: `thinking`, for one."""
    stream: bool = False
    stored: bool = False
    """The provider holds the history."""

    def start(self, tools, run, **options):
        return pkgutil.resolve_name(f"{__name__}.{self.program}")(self, tools, run, options)


THINKING = {"thinking": {"type": "adaptive"}}
REASONING = {"reasoning": {"effort": "low"}}

ROUTES = {
    "claude": Route("sdks:Claude", "claude", "claude-opus-5-5", THINKING),
    "claude without additions": Route("sdks:Claude", "claude", "claude-sonnet-4-6", THINKING, stream=True),
    "claude without deferral": Route("sdks:Claude", "claude", "claude-opus-4-1"),
    "responses": Route("sdks:Responses", "responses", "gpt-5.4", REASONING),
    "responses without deferral": Route("sdks:Responses", "responses", "gpt-5.1", REASONING, stream=True),
    "responses stored": Route("sdks:Responses", "responses", "gpt-5.4", REASONING, stored=True),
    "chat": Route("sdks:Chat", "chat", "gpt-4.1"),
    "chat streamed": Route("sdks:Chat", "chat", "gpt-4.1", stream=True),
    "run_agent on claude": Route("sdks:OneCallAgent", "claude", "claude-opus-5-5", THINKING),
    "run_agent on responses": Route("sdks:OneCallAgent", "responses", "gpt-5.4", REASONING),
    "run_agent on chat": Route("sdks:OneCallAgent", "chat", "gpt-4.1"),
    "langgraph on claude": Route("langgraph:Agent", "claude", "claude-opus-5-5", THINKING),
    "langgraph on responses": Route("langgraph:Agent", "responses", "gpt-5.4", REASONING),
    "langgraph on chat": Route("langgraph:Agent", "chat", "gpt-4.1"),
    "adk on gemini": Route("adk:Agent", "gemini", "gemini-3-flash-preview"),
    "adk on chat": Route("adk:Agent", "chat", "openai/gpt-4.1", stream=True),
    "deepagents on claude": Route("deepagents:Agent", "claude", "claude-opus-5-5", THINKING),
    "deepagents on chat": Route("deepagents:Agent", "chat", "gpt-4.1"),
    "llamaindex": Route("llamaindex:Agent", "chat", "gpt-4.1", stream=True),
    "openai-agents on responses": Route("openai_agents:Run", "responses", "gpt-5.4", REASONING),
    "openai-agents stored": Route("openai_agents:Run", "responses", "gpt-5.4", REASONING, stored=True),
    "openai-agents on chat": Route("openai_agents:Run", "chat", "gpt-4.1", stream=True),
    "pydantic-ai on claude": Route("pydantic_ai:Agent", "claude", "claude-opus-5-5", THINKING),
    "pydantic-ai on responses": Route("pydantic_ai:Agent", "responses", "gpt-5.4", REASONING),
    "pydantic-ai on chat": Route("pydantic_ai:Agent", "chat", "gpt-4.1"),
    "litellm on claude": Route("litellm:Sdk", "claude", "claude-opus-5-5", THINKING),
    "litellm on responses": Route("litellm:Sdk", "responses", "gpt-5.4", REASONING),
    "litellm on chat": Route("litellm:Sdk", "chat", "gpt-4.1"),
}


def plainest(api):
    """The first route on an API, by which a benchmark makes its baseline."""
    return next(route for route in ROUTES.values() if route.api == api)
