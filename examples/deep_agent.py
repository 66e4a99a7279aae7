"""A deep agent with 237 tools. It and its sub-agent each see the handful that their own task needs.

    pip install ./packages/core ./packages/langgraph ./tests/scripted-model deepagents
    python examples/deep_agent.py

It needs no key: the model is a script on loopback, and the tools only echo their calls. The agents, the
Claude client and the ranking are real. For a live model, drop `base_url` and `api_key`.
"""

from pathlib import Path

from deepagents import HarnessProfile, create_deep_agent, register_harness_profile
from langchain_anthropic import ChatAnthropic
from langchain_core.tools import StructuredTool
from langsmith import tracing_context

from scripted_model import ScriptedModel, call, say, use
from toolrank import load_tools
from toolrank_langgraph import ToolrankMiddleware

REQUEST = "Refund payment pay_42 if the order never arrived"
SCRIPT = [
    call("task", {"subagent_type": "general-purpose", "description": "Track parcel ZX81"}),
    use("track_parcel", {"tracking_number": "ZX81"}, query="track a parcel"),
    say("The parcel is lost."),
    use("create_refund", {"payment_id": "pay_42"}, query="refund a payment"),
    say("The parcel was lost, so I have refunded pay_42."),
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
        print(f"  loaded {len(selection.added)} of {selection.total} tools for {selection.query!r}")


def main():
    tools = [echoing(tool) for tool in load_tools(Path(__file__).parent / "catalogue")]
    middleware = [ToolrankMiddleware(on_select=report)]
    register_harness_profile("anthropic", HarnessProfile(extra_middleware=middleware))
    print("The model is scripted, so no key is needed.")
    with ScriptedModel(*SCRIPT) as scripted, tracing_context(enabled=False):
        model = ChatAnthropic(model="claude-opus-5-5", base_url=scripted.url, api_key="unused")
        print(f"User: {REQUEST}")
        result = create_deep_agent(model, tools).invoke({"messages": [("user", REQUEST)]})
        print(f"Agent: {result['messages'][-1].text}")


if __name__ == "__main__":
    main()
