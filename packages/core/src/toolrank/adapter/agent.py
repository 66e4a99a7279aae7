"""The one-call agent, for the SDK packages. Internal: it may change in any release."""

from toolrank._agent.loop import Prompt, Tools
from toolrank._agent.session import Session

__all__ = ["Prompt", "Session", "Tools"]
