"""One thing that happened. docs/record.md describes each field for users."""

import time
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Reach: TypeAlias = Literal["preloaded", "searched", "hidden", ""]


@dataclass(slots=True, kw_only=True)
class Event:
    """A model call ("request"), a search, a call to a tool, or a refusal. It never holds arguments."""

    kind: Literal["request", "search", "call", "refusal"]
    time: float = field(default_factory=time.time)
    caller: str = ""
    model: str = ""
    shadow: bool = False
    outcome: str = "ok"
    """A ranking may be "weak" or "degraded", and a call "failed" or "unanswered". A refusal says why."""
    tool: str = ""
    """The id of a tool that exists. A name that a model or a client made up is `text`."""
    reach: Reach = ""
    """How the model came by the tool that it called, where that is known."""
    tools: tuple[str, ...] = ()
    """The ids that a request added, or a search found."""
    text: str = ""
    """What was ranked. It is dropped unless text was asked for."""
    seconds: float | None = None
    opening: bool = False
    """The first request of a conversation."""
    hosted: bool = False
    """The application defers its tools to the provider's own search."""
    vendor_found: int = 0
    """How many tools the provider's search found, where ours was run beside it."""
    both_found: int = 0
    tokens_before: int = 0
    """The tokens of tool definitions in the prompt without toolrank."""
    tokens_after: int = 0
    """The same with it: the search tool too and, for an extra round, the conversation read once more."""
    tokens_fresh: int = 0
    """The tokens that toolrank keeps a prompt cache from supplying."""
    key: bytes | None = None
    """Events with one key are one call, seen again. Only its outcome can still be filled in."""
