"""An OpenAI Agents SDK agent that hands off to one with a few hundred tools, of which it sees a handful.

    pip install ./packages/core ./packages/openai-agents ./tests/scripted-model
    python examples/openai_agents_sdk.py

It talks to a scripted model on this machine, so no key is needed. The tools only pretend to act.
"""

import asyncio
import os

from agents import Agent, FunctionTool, Runner, SQLiteSession, set_tracing_disabled

from demo import CATALOGUE, report_best, start_model
from scripted_model import call, say, use
from toolrank_openai_agents import with_tool_search

set_tracing_disabled(True)

SCRIPT = [
    call("transfer_to_support"),
    say("That refunds pay_42 in full. Shall I go ahead?"),
    use("create_refund", {"payment_id": "pay_42"}),
    say("Refunded."),
    use("post_chat_message", {"channel": "#support", "text": "Refunded"}, query="post a chat message"),
    say("I have told them."),
]


def pretend(tool):
    """A stand-in for one of your own function tools."""

    async def run(context, arguments):
        print(f"  ran {tool.name}({arguments})")
        return "ok"

    return FunctionTool(tool.name, tool.description, dict(tool.input_schema), run, strict_json_schema=False)


async def main():
    tools = [pretend(tool) for tool in CATALOGUE]
    support = Agent("Support", model="gpt-5.4", tools=tools)
    agent = Agent(
        "Triage", model="gpt-5.4", instructions="Hand every request to Support.", handoffs=[support]
    )
    agent = with_tool_search(agent, on_select=report_best)

    session = SQLiteSession("example")
    for text in ("Refund the payment pay_42, but ask me first", "yes, do it", "Tell #support about it"):
        print(f"User: {text}")
        result = await Runner.run(agent, text, session=session)
        agent = result.last_agent
        print(f"{agent.name}: {result.final_output}")


if __name__ == "__main__":
    with start_model(SCRIPT) as model:
        os.environ.update(model.environment)
        asyncio.run(main())
