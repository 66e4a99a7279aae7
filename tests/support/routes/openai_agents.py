"""The OpenAI Agents SDK's runner, with `to_input_list()` or `previous_response_id`."""

from agents import Agent, ModelSettings, Runner

from support.openai_agents import function_tools, sdk_model
from support.routes import Program
from support.routes.event_loop import wait_for
from toolrank_openai_agents import with_tool_search


class Run(Program):
    def connect(self):
        self.model = sdk_model(self.route.api, self.route.model)

    def offer(self, tools):
        tools, settings = function_tools(tools, self.run), ModelSettings(**self.route.settings)
        agent = Agent("Assistant", model=self.model, model_settings=settings, tools=tools)
        self.agent = with_tool_search(agent, **self.options)

    def send(self, held, text):
        return wait_for(self.asend, held, text)

    async def asend(self, held, text):
        said, stored = [{"role": "user", "content": text}], self.route.stored
        given = {"input": [*(held or ()), *said]}
        if stored:
            given = {"input": said, "previous_response_id": held, "auto_previous_response_id": True}
        if self.route.stream:
            result = Runner.run_streamed(self.agent, max_turns=100, **given)
            async for _ in result.stream_events():
                pass
        else:
            result = await Runner.run(self.agent, max_turns=100, **given)
        return result.last_response_id if stored else result.to_input_list()
