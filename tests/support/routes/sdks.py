"""Hand-written loops over the vendors' wrapped clients, and the one-call agent."""

from functools import cache

import anthropic
import httpx2
import openai

import toolrank_anthropic
import toolrank_openai
from support.agents import CannedToolbox
from support.routes import Program
from support.tool_loops import LOOPS, wire_tool

MAX_TOKENS = {"max_tokens": 2000}


@cache
def _http():
    """One for all, since loading the certificates takes longer than a conversation."""
    return httpx2.Client()


def _client(api):
    return (anthropic.Anthropic if api == "claude" else openai.OpenAI)(http_client=_http(), max_retries=0)


def _plain(reply):
    return reply.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)


class Loop(Program):
    """A plain tool loop. A subclass has `post`, from a request's fields to the reply's JSON."""

    def offer(self, tools):
        self.definitions = [wire_tool(self.route.api, tool) for tool in tools]

    def send(self, held, text):
        route, held = self.route, held or []
        fixed = {"model": route.model, "tools": self.definitions, **route.settings}
        fixed |= MAX_TOKENS if route.api == "claude" else {}
        stored = {"stored": True} if route.stored else {}
        LOOPS[route.api](lambda **fields: self.post(**fixed, **fields), self.run, held, text, **stored)
        return held


class Claude(Loop):
    def connect(self):
        self.messages = toolrank_anthropic.with_tool_search(_client("claude"), **self.options).messages

    def post(self, **fields):
        if not self.route.stream:
            return _plain(self.messages.create(**fields))
        with self.messages.stream(**fields) as stream:
            return _plain(stream.get_final_message())


class Responses(Loop):
    def connect(self):
        self.responses = toolrank_openai.with_tool_search(_client("responses"), **self.options).responses

    def post(self, **fields):
        if not self.route.stream:
            return _plain(self.responses.create(**fields))
        with self.responses.stream(**fields) as stream:
            return _plain(stream.get_final_response())


class Chat(Loop):
    def connect(self):
        self.completions = toolrank_openai.with_tool_search(_client("chat"), **self.options).chat.completions

    def post(self, **fields):
        if not self.route.stream:
            return _plain(self.completions.create(**fields))
        # The SDK's own helper fails on servers that leave out a call's index, or repeat its name.
        text, calls = "", {}
        for chunk in self.completions.create(**fields, stream=True):
            text += chunk.choices[0].delta.content or ""
            for piece in chunk.choices[0].delta.tool_calls or ():
                if piece.id:
                    function = calls.setdefault(piece.id, {"name": piece.function.name, "arguments": ""})
                function["arguments"] += piece.function.arguments or ""
        made = [{"id": id, "type": "function", "function": function} for id, function in calls.items()]
        return {
            "choices": [
                {"message": {"role": "assistant", "content": text} | ({"tool_calls": made} if made else {})}
            ]
        }


class OneCallAgent(Program):
    def offer(self, tools):
        self.toolbox = CannedToolbox(tools, self.run)

    def send(self, held, text):
        route, messages = self.route, [*(held or ()), {"role": "user", "content": text}]
        package, api = (
            (toolrank_anthropic, {}) if route.api == "claude" else (toolrank_openai, {"api": route.api})
        )
        fields = {"model": route.model, **api, **route.settings, **self.options}
        return list(package.run_agent(_client(route.api), self.toolbox, messages, **fields).messages)
