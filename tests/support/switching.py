"""An application that is started anew, on one side or another, for each turn of a conversation."""

from dataclasses import replace
from unittest.mock import patch

from support.conversations import catalogue
from support.routes import REASONING, ROUTES, THINKING
from toolrank import Retriever

NONE, SHADOW, LIVE = "no toolrank", "shadow", "live"
# Few enough for Chat Completions to take them all.
TOOLS = sorted(catalogue(), key=lambda tool: tool.name not in ("create_refund", "track_parcel"))[:30]

_THROUGH_LITELLM = {
    "api": "chat",
    "model": "anthropic/claude-opus-5-5",
    "settings": THINKING,
    "stream": False,
}
# The routes on which thinking is bound to the tool list.
BOUND = {
    **{name: route for name, route in ROUTES.items() if "opus-5-5" in route.model and "deep" not in name},
    "litellm's chat on claude": replace(ROUTES["litellm on chat"], **_THROUGH_LITELLM),
    "litellm's responses on claude": replace(
        ROUTES["litellm on chat"], **_THROUGH_LITELLM | {"api": "responses"}
    ),
    "adk on claude": replace(ROUTES["adk on chat"], **_THROUGH_LITELLM),
    "openai-agents on claude": replace(
        ROUTES["openai-agents on chat"], **_THROUGH_LITELLM | {"settings": REASONING}
    ),
}
_SEARCHES = {
    "claude": {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"},
    "responses": {"type": "tool_search"},
}


def start(route, side, run, *, hosted=False, tools=TOOLS, **options):
    """`hosted` is code that was written for the vendor's own search."""
    if side == NONE:
        program = _without_toolrank(route, tools, run)
    else:
        program = route.start(
            tools, run, retriever=Retriever(mode="keyword"), shadow=side == SHADOW, **options
        )
    if hosted:
        deferred = [{**tool, "defer_loading": True} for tool in program.definitions]
        program.definitions = [_SEARCHES[route.api], *deferred]
    return program


def _without_toolrank(route, tools, run):
    """The same program, with something that does nothing in the place of toolrank's one line."""
    if route.program == "sdks:OneCallAgent":
        route = replace(route, program=f"sdks:{route.api.title()}")
    with patch(*_stand_in(route)):
        return route.start(tools, run)


def _stand_in(route):
    match route.program.partition(":")[0]:
        case "sdks":
            package = "toolrank_anthropic" if route.api == "claude" else "toolrank_openai"
            return f"{package}.with_tool_search", lambda client: client
        case "openai_agents":
            return "support.routes.openai_agents.with_tool_search", lambda agent: agent
        case "langgraph":
            from langchain.agents.middleware import AgentMiddleware

            return "support.routes.langgraph.ToolrankMiddleware", AgentMiddleware
        case "pydantic_ai":
            from pydantic_ai.capabilities import Hooks

            return "support.routes.pydantic_ai.Toolrank", Hooks
        case "adk":
            from google.adk.plugins.base_plugin import BasePlugin

            return "support.adk.ToolrankPlugin", lambda: BasePlugin("nothing")
        case "llamaindex":
            from llama_index.core.agent.workflow import FunctionAgent

            return "support.routes.llamaindex.ToolSearchAgent", FunctionAgent
    return "support.routes.litellm.ToolrankCallback", lambda: lambda *arguments, **fields: None
