"""Tool search for the OpenAI Agents SDK."""

from toolrank_openai_agents._agents import with_tool_search

__all__ = ["with_tool_search"]
