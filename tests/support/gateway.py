"""A gateway's clients: plain loops over each API's JSON, which know nothing of tool search."""

import json

from support.conversation_suite import ConversationSuite, unchanged
from toolrank._dialects.chat import chat_function
from toolrank._dialects.responses import responses_function


def definition(tool):
    return {"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}


def parts(texts, kind="text"):
    return texts[0] if len(texts) == 1 else [{"type": kind, "text": text} for text in texts]


class GatewaySuite(ConversationSuite):
    """Combine it with one of the clients below."""

    def gateway(self, model, **options):
        """Return a function from a request's body to the reply's."""
        raise NotImplementedError

    def agent(self, model, tools, run, **options):
        return self.opens(self.gateway(model, **options), tools, run)


class Client:
    loading = None

    def opens(self, gateway, tools, run):
        """A function that opens conversations, as `ConversationSuite.agent` returns."""
        tools = [self.function(definition(tool)) for tool in tools]

        def outcome(name, arguments):
            try:
                return run(name, json.loads(arguments) if isinstance(arguments, str) else arguments)
            except ValueError as error:
                return f"Error: {error}"

        def post(**fields):
            body = {**dict(self.extra), "tools": tools} | {
                key: value for key, value in fields.items() if value
            }
            with unchanged(body):
                return gateway(body)

        return lambda: self.conversation(post, outcome)


class ChatClient(Client):
    function, path = staticmethod(chat_function), "/chat/completions"
    extra = (("model", "gpt-4.1"),)

    def conversation(self, post, outcome):
        messages = []

        def send(*texts, force=None):
            messages.append({"role": "user", "content": parts(texts)})
            choice = force and {"type": "function", "function": {"name": force}}
            while messages[-1]["role"] != "assistant":
                messages.append(post(messages=messages, tool_choice=choice)["choices"][0]["message"])
                choice = None
                for call in messages[-1].get("tool_calls") or ():
                    messages.append(
                        {"role": "tool", "tool_call_id": call["id"], "content": outcome(**call["function"])}
                    )

        return send


class ClaudeClient(Client):
    function, path = staticmethod(dict), "/messages"
    extra = (("model", "claude-opus-5-5"), ("max_tokens", 2000))

    def conversation(self, post, outcome):
        messages = []

        def send(*texts, force=None):
            content, choice = parts(texts), force and {"type": "tool", "name": force}
            thinking = {"type": "disabled" if self.loading == "bind" or force else "adaptive"}
            while content:
                messages.append({"role": "user", "content": content})
                reply = post(messages=messages, tool_choice=choice, thinking=thinking)
                messages.append({"role": "assistant", "content": reply["content"]})
                choice = None
                content = [
                    {
                        "type": "tool_result",
                        "tool_use_id": call["id"],
                        "content": outcome(call["name"], call["input"]),
                    }
                    for call in reply["content"]
                    if call["type"] == "tool_use"
                ]

        return send


class ResponsesClient(Client):
    function, path = staticmethod(responses_function), "/responses"
    extra = (("model", "gpt-5.4"),)
    replays = True

    def conversation(self, post, outcome):
        history, ids = [], [None]

        def send(*texts, force=None):
            items = [{"role": "user", "content": parts(texts, "input_text")}]
            choice = force and {"type": "function", "name": force}
            while items:
                history.extend(items)
                given = (
                    {"input": history} if self.replays else {"input": items, "previous_response_id": ids[-1]}
                )
                reply = post(**given, tool_choice=choice)
                history.extend(reply["output"])
                ids.append(reply["id"])
                choice = None
                items = [
                    {
                        "type": "function_call_output",
                        "call_id": call["call_id"],
                        "output": outcome(call["name"], call["arguments"]),
                    }
                    for call in reply["output"]
                    if call["type"] == "function_call"
                ]

        return send
