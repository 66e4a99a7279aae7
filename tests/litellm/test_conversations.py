"""The shared suite, through each of the SDK's entry points."""

import litellm
import pytest

from support.gateway import ChatClient, ClaudeClient, GatewaySuite, ResponsesClient
from support.litellm_sdk import install, post  # noqa: F401


class Sdk(GatewaySuite):
    loading = "dispatch"
    stream = False
    asks_for = None

    @pytest.fixture(autouse=True)
    def _sdk(self, install):  # noqa: F811
        self.install = install

    def gateway(self, model, **options):
        self.install(loading=self.asks_for, **options)
        return lambda body: post(self.entry, **body, stream=self.stream)


class TestChat(Sdk, ChatClient):
    entry = staticmethod(litellm.acompletion)


class TestChatBind(TestChat):
    loading = asks_for = "bind"


class TestSyncChatStreamed(Sdk, ChatClient):
    def gateway(self, model, **options):
        completion = self.install(**options).wrap(litellm.completion)
        litellm.callbacks = []
        return lambda body: post(completion, **body, stream=True)


class TestChatToThinkingClaude(TestChat):
    extra = (("model", "anthropic/claude-opus-5-5"), ("reasoning_effort", "low"))
    can_force = False
    stream = True


class TestClaudeWithThinking(Sdk, ClaudeClient):
    loading = "native"
    entry = staticmethod(litellm.anthropic.messages.acreate)


class TestMessagesBridgedToResponses(Sdk, ClaudeClient):
    extra = (("model", "openai/gpt-4.1"), ("max_tokens", 2000))
    thinks = False
    stream = True
    entry = staticmethod(litellm.anthropic.messages.acreate)


class TestStoredResponses(Sdk, ResponsesClient):
    loading = "native"
    replays = False
    stream = True
    entry = staticmethod(litellm.aresponses)
