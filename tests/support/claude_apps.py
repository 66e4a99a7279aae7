"""Applications as people write them against the Anthropic SDK."""

import anthropic

from support.conversations import catalogue, unchanged
from toolrank import Retriever
from toolrank_anthropic import with_tool_search

OPUS = "claude-opus-5-5"
THINKING = {"type": "adaptive"}
HOSTED = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}


def definitions(tools=None, **extra):
    return [
        {"name": tool.name, "description": tool.description, "input_schema": tool.input_schema, **extra}
        for tool in (catalogue() if tools is None else tools)
    ]


def hosted_tools():
    return [HOSTED, *definitions(defer_loading=True)]


def wrap(client=None, **options):
    return with_tool_search(
        client or anthropic.Anthropic(), **{"retriever": Retriever(mode="keyword"), **options}
    )


def kinds(message):
    return [block.type for block in message.content]


def references(message):
    results = [block for block in message.content if block.type == "tool_search_tool_result"]
    return [[one.tool_name for one in result.content.tool_references] for result in results]


class Chat:
    """A hand-written tool loop that keeps its own history."""

    def __init__(self, client, tools, run=lambda name, arguments: "ok", *, stream=False, **fields):
        self.client, self.run, self.stream = client, run, stream
        self.fields = {"model": OPUS, "max_tokens": 1000, "tools": tools, **fields}
        self.messages, self.replies = [], []

    def __call__(self, *texts, force=None):
        parts = [{"type": "text", "text": text} for text in texts]
        self.messages.append({"role": "user", "content": texts[0] if len(texts) == 1 else parts})
        reply = self.step(**({"tool_choice": {"type": "tool", "name": force}} if force else {}))
        while reply.stop_reason == "tool_use":
            results = [self.result(block) for block in reply.content if block.type == "tool_use"]
            self.messages.append({"role": "user", "content": results})
            reply = self.step()
        return reply

    def step(self, **fields):
        with unchanged(self.fields, self.messages):
            reply = self.ask(**self.fields, messages=self.messages, **fields)
        self.messages.append({"role": "assistant", "content": reply.content})
        self.replies.append(reply)
        return reply

    def ask(self, **fields):
        if not self.stream:
            return self.client.messages.create(**fields)
        with self.client.messages.stream(**fields) as stream:
            return stream.get_final_message()

    def result(self, call):
        result = {"type": "tool_result", "tool_use_id": call.id}
        try:
            return {**result, "content": self.run(call.name, call.input)}
        except ValueError as error:
            return {**result, "content": str(error), "is_error": True}


class ThreadChat(Chat):
    """The same loop over a thread that the API holds."""

    def ask(self, *, messages, tools, **fields):
        fields["betas"] = ["message-threads-2026-08-12"]
        if self.replies:
            thread = {"type": "continue", "previous_message_id": self.replies[-1].id}
            fields |= {"thread": thread, "messages": messages[-1:]}
        else:
            fields |= {"thread": {"type": "create"}, "messages": messages, "tools": tools}
        if not self.stream:
            return self.client.beta.messages.create(**fields)
        with self.client.beta.messages.stream(**fields) as stream:
            return stream.get_final_message()
