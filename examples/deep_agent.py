"""A deep agent with 237 tools. It and its sub-agent each see the handful that their own task needs.

    pip install ./packages/core ./packages/langgraph ./tests/scripted-model deepagents
    python examples/deep_agent.py

It needs no key: the model is a script on loopback, and the tools only echo their calls. The agents, the
Claude client and the ranking are real. For a live model, drop `base_url` and `api_key`.
"""

from deepagents import HarnessProfile, create_deep_agent, register_harness_profile
from langchain_anthropic import ChatAnthropic
from langchain_core.tools import StructuredTool
from langsmith import tracing_context

from demo import CATALOGUE, echo, start_model
from scripted_model import call, say, use
from toolrank_langgraph import ToolrankMiddleware

REQUEST = "Refund payment pay_42 if the order never arrived"
SCRIPT = [
    call("task", {"subagent_type": "general-purpose", "description": "Track parcel ZX81"}),
    use("track_parcel", {"tracking_number": "ZX81"}, query="track a parcel"),
    say("The parcel is lost."),
    use("create_refund", {"payment_id": "pay_42"}, query="refund a payment"),
    say("The parcel was lost, so I have refunded pay_42."),
]


def report(selection):
    if selection.added:
        print(f"  loaded {len(selection.added)} of {selection.total} tools for {selection.query!r}")


tools = [
    StructuredTool(name=one.name, description=one.description, args_schema=one.input_schema, func=echo(one))
    for one in CATALOGUE
]
middleware = [ToolrankMiddleware(on_select=report)]
register_harness_profile("anthropic", HarnessProfile(extra_middleware=middleware))

with start_model(SCRIPT) as scripted, tracing_context(enabled=False):
    model = ChatAnthropic(model="claude-opus-5-5", base_url=scripted.url, api_key="unused")
    print(f"User: {REQUEST}")
    result = create_deep_agent(model, tools).invoke({"messages": [("user", REQUEST)]})
    print(f"Agent: {result['messages'][-1].text}")
