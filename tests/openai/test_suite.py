"""The shared conversation suite, on every route and way of loading."""

import asyncio
import json

import openai
import pytest

from support.conversation_suite import ConversationSuite
from support.conversations import unchanged
from support.openai_apps import chat_functions, functions, results, wrapped


def parts(texts, kind):
    return texts[0] if len(texts) == 1 else [{"type": kind, "text": text} for text in texts]


def reporting(run):
    def outcome(name, arguments):
        try:
            return run(name, arguments)
        except ValueError as error:
            return f"Error: {error}"

    return outcome


class Route(ConversationSuite):
    kind = openai.OpenAI
    model_name = "gpt-4.1"
    chosen = None
    """The `loading` option. Without it, `loading` is what the route must pick by itself."""

    def agent(self, model, tools, run, **options):
        client, tools = wrapped(self.kind, loading=self.chosen, **options), self.define(tools)

        def ask(**fields):
            with unchanged(tools, fields):
                given = {key: value for key, value in fields.items() if value}
                return self.request(client, model=self.model_name, tools=tools, **given)

        return lambda: self.conversation(ask, reporting(run))


class TestResponsesNative(Route):
    loading, model_name, replays = "native", "gpt-5.4", True
    define = staticmethod(functions)

    def request(self, client, **fields):
        return client.responses.create(reasoning={"effort": "low"}, **fields)

    def conversation(self, ask, run):
        history, ids = [], [None]

        def send(*texts, force=None):
            items = [{"role": "user", "content": parts(texts, "input_text")}]
            choice = force and {"type": "function", "name": force}
            while items:
                history.extend(items)
                if self.replays:
                    response = ask(input=history, tool_choice=choice)
                else:
                    response = ask(input=items, previous_response_id=ids[-1], tool_choice=choice)
                history.extend(response.output)
                ids.append(response.id)
                items, choice = results(response, run), None

        return send


class TestResponsesOtherModel(TestResponsesNative):
    loading, model_name = "dispatch", "gpt-4.1"


class TestResponsesBind(TestResponsesOtherModel):
    loading = chosen = "bind"


class TestResponsesDispatch(TestResponsesBind):
    loading = chosen = "dispatch"


class Streamed:
    def request(self, client, **fields):
        with client.responses.stream(**fields) as stream:
            return stream.get_final_response()


class AsyncStreamed:
    kind = openai.AsyncOpenAI

    @pytest.fixture(autouse=True)
    def _loop(self):
        with asyncio.Runner() as self.runner:
            yield

    def request(self, client, **fields):
        async def final():
            async with client.responses.stream(**fields) as stream:
                return await stream.get_final_response()

        return self.runner.run(final())


class TestStoredNativeAsyncStreamed(AsyncStreamed, TestResponsesNative):
    replays = False


class TestStoredBind(TestResponsesBind):
    replays = False


class TestStoredDispatchStreamed(Streamed, TestResponsesDispatch):
    replays = False


class TestChat(Route):
    define = staticmethod(chat_functions)

    def request(self, client, **fields):
        return client.chat.completions.create(**fields)

    def conversation(self, ask, run):
        messages = []

        def send(*texts, force=None):
            messages.append({"role": "user", "content": parts(texts, "text")})
            choice = force and {"type": "function", "function": {"name": force}}
            while isinstance(messages[-1], dict):
                message, choice = ask(messages=messages, tool_choice=choice).choices[0].message, None
                messages.append(message)
                for call in message.tool_calls or ():
                    content = run(call.function.name, json.loads(call.function.arguments))
                    messages.append({"role": "tool", "tool_call_id": call.id, "content": content})

        return send


class TestChatBind(TestChat):
    loading = chosen = "bind"


class TestChatDispatch(TestChat):
    loading = chosen = "dispatch"


class TestChatStreamed(TestChat):
    def request(self, client, **fields):
        with client.chat.completions.stream(**fields) as stream:
            return stream.get_final_completion()
