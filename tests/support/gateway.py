"""A gateway's clients: plain loops over each API's JSON, which know nothing of tool search."""

from functools import partial

from support.conversation_suite import ConversationSuite
from support.conversations import unchanged
from support.tool_loops import chat_loop, claude_loop, responses_loop, wire_tool


def definition(tool):
    return wire_tool("claude", tool)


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
        tools = [wire_tool(self.api, tool) for tool in tools]

        def outcome(name, arguments):
            try:
                return run(name, arguments)
            except ValueError as error:
                return f"Error: {error}"

        def post(**fields):
            body = {**dict(self.extra), "tools": tools, **fields}
            with unchanged(body):
                return gateway(body)

        return lambda: partial(self.loop, post, outcome, [])


class ChatClient(Client):
    api, path = "chat", "/chat/completions"
    extra = (("model", "gpt-4.1"),)
    loop = staticmethod(chat_loop)


class ClaudeClient(Client):
    api, path = "claude", "/messages"
    extra = (("model", "claude-opus-5-5"), ("max_tokens", 2000))
    thinks = True

    def loop(self, post, *arguments, force=None):
        thinking = {"type": "adaptive" if self.thinks and not force else "disabled"}
        claude_loop(partial(post, thinking=thinking), *arguments, force=force)


class ResponsesClient(Client):
    api, path = "responses", "/responses"
    extra = (("model", "gpt-5.4"),)
    replays = True

    def loop(self, *arguments, force=None):
        responses_loop(*arguments, force=force, stored=not self.replays)
