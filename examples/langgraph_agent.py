"""A LangChain agent with 237 tools, whose model sees a handful of them.

    pip install ./packages/core ./packages/langgraph ./tests/scripted-model langchain-anthropic
    python examples/langgraph_agent.py

It needs no key: the model is a script on loopback, and the tools only echo their calls. The agent, the
Claude client and the ranking are real. For a live model, drop `base_url` and `api_key`.
"""

from pathlib import Path

from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver

from scripted_model import ScriptedModel, say, use
from toolrank import load_tools
from toolrank_langgraph import ToolrankMiddleware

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

    return StructuredTool(
        name=tool.name, description=tool.description, args_schema=tool.input_schema, func=run
    )


def report(selection):
    if selection.added:
        names = ", ".join(tool.name for tool in selection.added)
        print(f"  {selection.kind} loaded {len(selection.added)} of {selection.total} tools: {names}")


def main():
    tools = [echoing(tool) for tool in load_tools(Path(__file__).parent / "catalogue")]
    print("The model is scripted, so no key is needed.")
    with ScriptedModel(*SCRIPT) as scripted:
        model = ChatAnthropic(model="claude-opus-5-5", base_url=scripted.url, api_key="unused")
        middleware = [ToolrankMiddleware(on_select=report)]
        agent = create_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver())
        for request in REQUESTS:
            print(f"User: {request}")
            result = agent.invoke({"messages": [("user", request)]}, {"configurable": {"thread_id": "1"}})
            print(f"Agent: {result['messages'][-1].text}")


if __name__ == "__main__":
    main()
