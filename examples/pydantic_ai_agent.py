"""A Pydantic AI agent with 237 tools, whose model sees a handful of them.

    pip install ./packages/core ./packages/pydantic-ai ./tests/scripted-model "pydantic-ai-slim[anthropic]"
    python examples/pydantic_ai_agent.py

It needs no key: the model is a script on loopback, and the tools only echo their calls. The agent, the
Claude client and the ranking are real. For a live model, drop the `provider`.
"""

from pathlib import Path

from pydantic_ai import Agent, Tool
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from scripted_model import ScriptedModel, say, use
from toolrank import load_tools
from toolrank_pydantic_ai import Toolrank

REQUESTS = ["Refund payment pay_42 to the customer", "Yes, do it", "And where is parcel ZX81?"]
SCRIPT = [
    say("Shall I refund pay_42 in full?"),
    use("create_refund", {"payment_id": "pay_42"}, query="refund a payment"),
    say("Refunded."),
    use("track_parcel", {"tracking_number": "ZX81"}, query="track a parcel"),
    say("It arrives tomorrow."),
]


def echoing(tool):
    def run(**arguments):
        print(f"  ran {tool.name}({arguments})")
        return "ok"

    return Tool.from_schema(run, tool.name, tool.description, tool.input_schema)


def report(selection):
    if selection.added:
        names = ", ".join(tool.name for tool in selection.added)
        print(f"  {selection.kind} loaded {len(selection.added)} of {selection.total} tools: {names}")


def main():
    tools = [echoing(tool) for tool in load_tools(Path(__file__).parent / "catalogue")]
    print("The model is scripted, so no key is needed.")
    with ScriptedModel(*SCRIPT) as scripted:
        provider = AnthropicProvider(base_url=scripted.url, api_key="unused")
        model = AnthropicModel("claude-opus-5-5", provider=provider)
        agent = Agent(model, tools=tools, capabilities=[Toolrank(on_select=report)])
        history = []
        for request in REQUESTS:
            print(f"User: {request}")
            result = agent.run_sync(request, message_history=history)
            history = result.all_messages()
            print(f"Agent: {result.output}")


if __name__ == "__main__":
    main()
