"""An agent over the example catalogue, on each route."""

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

from support.langchain_agents import THINKING, chat, claude, langchain_tools, responses, toolrank

ROUTES = {
    "claude": (lambda: claude("claude-sonnet-4-6", **THINKING), None),
    "claude-additions": (lambda: claude("claude-opus-5-5", **THINKING), None),
    "responses": (responses, None),
    "chat": (chat, None),
    "bind": (chat, "bind"),
    "dispatch": (chat, "dispatch"),
}


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    return langchain_tools(lambda *made: ran.append(made) or "ok")


@pytest.fixture(params=ROUTES)
def build(request, model, tools):
    """Makes an agent, on each route in turn."""
    chat_model, loading = ROUTES[request.param]

    def build(before=(), after=(), extra=(), allow=None, **settings):
        middleware = [*before, toolrank(loading=loading, allow=allow), *after]
        settings.setdefault("checkpointer", InMemorySaver())
        return create_agent(chat_model(), [*tools, *extra], middleware=middleware, **settings)

    return build
