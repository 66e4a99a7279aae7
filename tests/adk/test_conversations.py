"""The shared conversation rules, on each kind of model that ADK reaches."""

import uuid

from google.adk.plugins import BasePlugin
from google.genai import types

from support import adk
from support.conversation_suite import ConversationSuite


class Forcing(BasePlugin):
    """Has the next request name a tool that must be called."""

    tool = None

    async def before_model_callback(self, *, callback_context, llm_request):
        if self.tool:
            choice = types.FunctionCallingConfig(mode="ANY", allowed_function_names=[self.tool])
            llm_request.config.tool_config, self.tool = types.ToolConfig(function_calling_config=choice), None


class Suite(ConversationSuite):
    name, stream, options, settings = adk.GEMINI, False, (), ()

    def agent(self, model, tools, run, **options):
        root = adk.agent(adk.adk_tools(tools, run), model=adk.llm(self.name, **dict(self.settings)))
        forcing = Forcing("forcing")
        runner = adk.runner(root, plugins=[forcing], **dict(self.options), **options)

        def open_conversation():
            session = uuid.uuid4().hex

            def send(*texts, force=None):
                forcing.tool = force
                adk.send(runner, *texts, session=session, stream=self.stream)

            return send

        return open_conversation


class TestGemini(Suite):
    pass


class TestGeminiStreamedWithNothingListed(Suite):
    stream, options = True, (("loading", "dispatch"),)


class TestGeminiBound(Suite):
    loading, options = "bind", (("loading", "bind"),)


class TestOpenAiThroughLiteLlmStreamed(Suite):
    name, stream = "openai/gpt-4.1", True


class TestClaudeThroughLiteLlm(Suite):
    can_force = False  # Claude refuses a forced call while it thinks.
    name, settings = "anthropic/claude-opus-5-5", (("thinking", {"type": "adaptive"}),)


class TestGeminiThroughLiteLlm(Suite):
    name, loading = f"gemini/{adk.GEMINI}", "bind"
