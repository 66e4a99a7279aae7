"""What a run hands to the application."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from toolrank._calls.results import ToolCall, ToolResult
from toolrank._errors import ToolrankError


@dataclass(frozen=True)
class AgentResult:
    """A run that has ended or, in an `AgentError`, as far as it got."""

    text: str = ""
    """The text of the model's last reply."""
    output: Any = None
    """The validated answer, if `output=` was given and the model got as far as answering."""
    calls: list[tuple[ToolCall, ToolResult]] = field(default_factory=list)
    """Every call in order, with what the model was told. Those that failed or were refused are errors."""
    pending: list[ToolCall] = field(default_factory=list)
    """Calls that only the application can run."""
    searches: list[str] = field(default_factory=list)
    """What the model searched for."""
    usage: Mapping[str, Any] = field(default_factory=dict)
    """The API's own counts, summed over the rounds."""
    rounds: int = 0
    """How many replies the model gave."""
    stop_reason: str = ""
    """Why the last reply ended, in the API's own word."""
    hit_round_limit: bool = False
    messages: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """The whole conversation in the API's own format. Pass it to the next run to go on."""


class AgentError(ToolrankError):
    """An agent's run could not go on. `result` is the run so far, and `__cause__` any error of the SDK's."""

    result: AgentResult


@dataclass(frozen=True)
class AgentEvent:
    """One step of a streamed run.

    A `text` event has the next piece of `text`. `tool_call` has the `call`, before it runs, and
    `tool_result` has its `result` as well. `stop` comes last, with the `outcome` of the run.
    """

    type: Literal["start", "text", "tool_call", "tool_result", "stop"]
    text: str = ""
    call: ToolCall | None = None
    result: ToolResult | None = None
    outcome: AgentResult | None = None
