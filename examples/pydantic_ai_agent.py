"""A Pydantic AI agent with 237 tools, whose model sees a handful of them.

    pip install ./packages/core ./packages/pydantic-ai ./tests/scripted-model "pydantic-ai-slim[anthropic]"
    python examples/pydantic_ai_agent.py

It needs no key: the model is a script on loopback, and the tools only echo their calls. The agent, the
Claude client and the ranking are real. For a live model, drop the `provider`.
"""

from pydantic_ai import Agent, Tool
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from demo import CATALOGUE, REQUESTS, echo, report, start_model
from toolrank_pydantic_ai import Toolrank

tools = [Tool.from_schema(echo(one), one.name, one.description, one.input_schema) for one in CATALOGUE]

with start_model() as scripted:
    provider = AnthropicProvider(base_url=scripted.url, api_key="unused")
    model = AnthropicModel("claude-opus-5-5", provider=provider)
    agent = Agent(model, tools=tools, capabilities=[Toolrank(on_select=report)])
    history = []
    for request in REQUESTS:
        print(f"User: {request}")
        result = agent.run_sync(request, message_history=history)
        history = result.all_messages()
        print(f"Agent: {result.output}")
