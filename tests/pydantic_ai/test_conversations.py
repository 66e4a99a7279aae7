"""The shared rules on a real agent. Its history goes through JSON between turns."""

from pydantic_ai import Agent, ModelMessagesTypeAdapter

from support.conversation_suite import ConversationSuite
from support.conversations import unchanged
from support.pydantic_ai_agents import model_for, pydantic_tools
from support.routes import REASONING, THINKING
from support.routes.event_loop import wait_for
from toolrank_pydantic_ai import Toolrank


class OnAgent(ConversationSuite):
    asked = None
    streams = False

    def agent(self, model, tools, run, **options):
        capability = Toolrank(loading=self.asked, **options)
        agent = Agent(model_for(*self.route), tools=pydantic_tools(run, tools), capabilities=[capability])

        async def talk(texts, history, force):
            def settings(ctx):
                return {"tool_choice": [force]} if force and ctx.run_step == 1 else {}

            fields = {"message_history": history, "model_settings": settings}
            if not self.streams:
                return (await agent.run(texts, **fields)).all_messages_json()
            async with agent.run_stream(texts, **fields) as result:
                await result.get_output()
            return result.all_messages_json()

        def open_conversation():
            saved = b"[]"

            def send(*texts, force=None):
                nonlocal saved
                with unchanged(history := ModelMessagesTypeAdapter.validate_json(saved)):
                    saved = wait_for(talk, list(texts), history, force)

            return send

        return open_conversation


class TestThinkingClaude(OnAgent):
    route = ("claude", "claude-opus-5-5", THINKING)
    loading, can_force = "native", False


class TestClaudeWithoutAdditions(OnAgent):
    route = ("claude", "claude-sonnet-4-6", {"thinking": {"type": "enabled", "budget_tokens": 1024}})
    loading, can_force, streams = "native", False, True


class TestResponses(OnAgent):
    route = ("responses", "gpt-5.4", REASONING)
    loading = "native"


class TestChatStreamed(OnAgent):
    route = ("chat", "gpt-4.1")
    streams = True


class TestChatBound(OnAgent):
    route = ("chat", "gpt-4.1")
    loading = asked = "bind"


class TestDispatchOnThinkingClaude(OnAgent):
    route = ("claude", "claude-opus-5-5", THINKING)
    asked, can_force = "dispatch", False
