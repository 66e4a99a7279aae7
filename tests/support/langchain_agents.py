"""LangChain tools, chat models and middleware for the tests of toolrank-langgraph."""

import copy

from langchain_anthropic import ChatAnthropic
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import HumanMessage
from langchain_core.tools import StructuredTool, ToolException
from langchain_openai import ChatOpenAI

from support.conversations import catalogue
from toolrank import Retriever
from toolrank_langgraph import ToolrankMiddleware

# LangChain shares one async client, whose kept connections would outlive a test's event loop.
_CLIENT = {"max_retries": 0, "default_headers": {"Connection": "close"}}
THINKING = {"thinking": {"type": "adaptive"}}
KEYWORDS = Retriever(mode="keyword")
THREAD = {"configurable": {"thread_id": "1"}}


def toolrank(**options):
    return ToolrankMiddleware(retriever=KEYWORDS, **options)


def ask(text):
    return {"messages": [HumanMessage(text)]}


def fake_model(*replies):
    class Fake(GenericFakeChatModel):
        def bind_tools(self, tools, **settings):
            bound.append([tool.name for tool in tools])
            return self

    bound = []
    return Fake(messages=iter(replies)), bound


def claude(name="claude-sonnet-5-5", **settings):
    return ChatAnthropic(model=name, max_tokens=2000, **_CLIENT, **settings)


def responses(**settings):
    return ChatOpenAI(model="gpt-5.4", use_responses_api=True, **_CLIENT, **settings)


def chat(**settings):
    return ChatOpenAI(model="gpt-4.1", **_CLIENT, **settings)


def langchain_tools(run=lambda name, arguments: "ok", tools=None, **fields):
    """Tools with dict schemas, as LangChain's MCP adapter makes them."""

    def convert(tool):
        def function(**arguments):
            try:
                return run(tool.name, arguments)
            except ValueError as error:
                raise ToolException(str(error)) from error

        schema = copy.copy(tool.input_schema)
        return StructuredTool(
            name=tool.name,
            description=tool.description,
            args_schema=schema,
            func=function,
            handle_tool_error=True,
            **fields,
        )

    return [convert(tool) for tool in (catalogue() if tools is None else tools)]


def deep_agent(model, tools, toolrank_middleware, **settings):
    """Registering again replaces the earlier middleware, so no test sees another's."""
    from deepagents import HarnessProfile, create_deep_agent, register_harness_profile

    for provider in ("anthropic", "openai"):
        register_harness_profile(provider, HarnessProfile(extra_middleware=[toolrank_middleware]))
    return create_deep_agent(model, tools, **settings)
