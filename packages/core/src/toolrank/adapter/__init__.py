"""What toolrank's own packages share beyond `toolrank.extend`. Internal: it may change in any release.

Each submodule has one topic, so that a package, or `toolrank --help`, loads no more than it uses.
"""

from toolrank._dialects.messages import Json
from toolrank._log import log_once
from toolrank._memo import Memo
from toolrank._planner.marks import Marks
from toolrank._planner.own_tools import SEARCH_TOOL
from toolrank._planner.roster import Roster
from toolrank._sources.functions import is_marked
from toolrank._steps import Steps, adrive, blocking, drive

__all__ = [
    "SEARCH_TOOL",
    "Json",
    "Marks",
    "Memo",
    "Roster",
    "Steps",
    "adrive",
    "blocking",
    "drive",
    "is_marked",
    "log_once",
]
