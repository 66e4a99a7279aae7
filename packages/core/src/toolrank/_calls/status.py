"""How a source of tools is doing."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class SourceStatus:
    """`idle` is a server that has not been needed yet. `cause` says what is wrong, and holds no secret."""

    state: Literal["ready", "starting", "idle", "down", "needs_login"]
    cause: str = ""
