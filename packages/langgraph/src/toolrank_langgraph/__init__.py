"""Tool search for LangChain agents and LangGraph graphs."""

from toolrank.extend import Shown as LoadedTools
from toolrank.extend import merge_shown as merge_loaded_tools
from toolrank_langgraph._graph import ToolrankState, ToolSelector
from toolrank_langgraph._middleware import ToolrankMiddleware
from toolrank_langgraph._tools import ToolSearchRetriever, as_langchain_tools

__all__ = [
    "LoadedTools",
    "ToolSearchRetriever",
    "ToolSelector",
    "ToolrankMiddleware",
    "ToolrankState",
    "as_langchain_tools",
    "merge_loaded_tools",
]
