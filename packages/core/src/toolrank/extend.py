"""Everything that it takes to write an adapter for another framework. See docs/extending.md."""

from toolrank._planner.capabilities import Capabilities
from toolrank._planner.conversation import Conversation
from toolrank._planner.options import Options
from toolrank._planner.plan import Plan
from toolrank._planner.planner import Planner
from toolrank._planner.roster import Entry
from toolrank._planner.shown import Shown, merge_shown
from toolrank._searcher import Searcher

__all__ = [
    "Capabilities",
    "Conversation",
    "Entry",
    "Options",
    "Plan",
    "Planner",
    "Searcher",
    "Shown",
    "merge_shown",
]
