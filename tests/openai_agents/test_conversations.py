"""The shared conversation rules, through the SDK's real runner."""

from agents import Agent, ModelSettings, RunConfig, Runner

import toolrank_openai
from support.conversation_suite import ConversationSuite
from support.conversations import unchanged
from support.openai_agents import function_tools, sdk_model
from support.routes.event_loop import wait_for
from toolrank_openai_agents import with_tool_search


class Suite(ConversationSuite):
    api, name, asked, stream, stored = "chat", "gpt-4.1", None, False, False
    wrap = staticmethod(lambda client: client)

    def agent(self, model, tools, run, **options):
        given = Agent(
            "Support", model=sdk_model(self.api, self.name, self.wrap), tools=function_tools(tools, run)
        )
        agent = with_tool_search(given, loading=self.asked, **options)

        def conversation():
            history, held = [], {"auto_previous_response_id": True} if self.stored else {}

            async def send(*texts, force=None):
                said = {"role": "user", "content": [{"type": "input_text", "text": text} for text in texts]}
                config = RunConfig(model_settings=ModelSettings(tool_choice=force))
                with unchanged(items := [*history, said]):
                    if self.stream:
                        result = Runner.run_streamed(agent, items, run_config=config, **held)
                        async for _ in result.stream_events():
                            pass
                    else:
                        result = await Runner.run(agent, items, run_config=config, **held)
                if self.stored:
                    held["previous_response_id"] = result.last_response_id
                else:
                    history[:] = result.to_input_list()

            return lambda *texts, **fields: wait_for(send, *texts, **fields)

        return conversation


class TestResponses(Suite):
    api, name, loading = "responses", "gpt-5.4", "native"


class TestResponsesStoredAndStreamed(TestResponses):
    stored = stream = True


class TestResponsesDispatched(TestResponses):
    loading = asked = "dispatch"


class TestChatStreamed(Suite):
    stream = True


class TestChatBound(Suite):
    loading = asked = "bind"


class TestResponsesOnAWrappedClient(TestResponses):
    wrap = staticmethod(toolrank_openai.with_tool_search)
    # The wrapped client selects from the whole list that shadow mode sends it.
    test_shadow_mode_changes_nothing_and_reports_what_it_would_hide = None
