"""A LangChain agent with 237 tools, whose model sees a handful of them.

    pip install ./packages/core ./packages/langgraph ./tests/scripted-model langchain-anthropic
    python examples/langgraph_agent.py

It needs no key: the model is a script on loopback, and the tools only echo their calls. The agent, the
Claude client and the ranking are real. For a live model, drop `base_url` and `api_key`.
"""

from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver

from demo import CATALOGUE, REQUESTS, echo, report, start_model
from toolrank_langgraph import ToolrankMiddleware

tools = [
    StructuredTool(name=one.name, description=one.description, args_schema=one.input_schema, func=echo(one))
    for one in CATALOGUE
]

with start_model() as scripted:
    model = ChatAnthropic(model="claude-opus-5-5", base_url=scripted.url, api_key="unused")
    middleware = [ToolrankMiddleware(on_select=report)]
    agent = create_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver())
    for request in REQUESTS:
        print(f"User: {request}")
        result = agent.invoke({"messages": [("user", request)]}, {"configurable": {"thread_id": "1"}})
        print(f"Agent: {result['messages'][-1].text}")
