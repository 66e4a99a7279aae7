"""Tool search for agents built on Google's Agent Development Kit."""

from toolrank_adk._plugin import ToolrankPlugin

__all__ = ["ToolrankPlugin"]
