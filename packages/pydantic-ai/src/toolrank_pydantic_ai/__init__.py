"""Tool search for Pydantic AI agents."""

from toolrank_pydantic_ai._capability import Toolrank

__all__ = ["Toolrank"]
