"""What an application can observe of a selection."""

from dataclasses import dataclass
from typing import Literal

from toolrank._tool import Tool


@dataclass(frozen=True, slots=True, kw_only=True)
class Selection:
    """The tools of one model call (`kind` is "request"), or those a model's own search found ("search").

    `query` is the text that was ranked, and is empty when the conversation just kept what it had. `tools`
    is everything selected so far, in order, and `added` is what is new among it. `total` counts the tools
    to choose from, and `tokens_saved` estimates what the others would have cost: nothing, if the
    application defers them itself. `weak` and `degraded` are as in `Hits`. In `shadow` mode nothing was
    changed, and `hidden` holds the tools that the model has just called and would not have been shown.
    """

    kind: Literal["request", "search"] = "request"
    query: str = ""
    tools: tuple[Tool, ...] = ()
    added: tuple[Tool, ...] = ()
    total: int = 0
    tokens_saved: int = 0
    seconds: float = 0.0
    weak: bool = False
    degraded: bool = False
    shadow: bool = False
    hidden: tuple[Tool, ...] = ()
