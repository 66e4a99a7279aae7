import anthropic

from support.claude_apps import OPUS, THINKING, Chat, ThreadChat, definitions
from support.conversation_suite import ConversationSuite
from toolrank_anthropic import with_tool_search


class Route(ConversationSuite):
    chat = Chat
    asked = None
    model_name = OPUS
    thinks = False
    streams = False

    def agent(self, model, tools, run, **options):
        client = with_tool_search(anthropic.Anthropic(), loading=self.asked, **options)
        fields = {"model": self.model_name, **({"thinking": THINKING} if self.thinks else {})}
        return lambda: self.chat(client, definitions(tools), run, stream=self.streams, **fields)


class TestNative(Route):
    loading, thinks = "native", True


class TestNativeStreamedWithoutToolAdditions(Route):
    loading, model_name, thinks, streams = "native", "claude-sonnet-5", True, True


class TestNativeWithoutToolAdditionsOrThinking(Route):
    loading, model_name = "native", "claude-sonnet-4-5"


class TestNativeThread(Route):
    loading, chat, thinks = "native", ThreadChat, True


class TestDispatchStreamed(Route):
    loading, asked, thinks, streams = "dispatch", "dispatch", True, True


class TestOldModel(Route):
    model_name = "claude-3-7-sonnet-latest"


class TestOldModelBinds(TestOldModel):
    loading = asked = "bind"


class TestOldModelThreadStreamedDispatches(Route):
    loading, model_name, chat, streams = "dispatch", "claude-3-7-sonnet-latest", ThreadChat, True
