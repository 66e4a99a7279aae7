"""Hidden rounds: several model calls, with searches answered between them, that the caller sees as one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from toolrank._dialects.messages import Json
from toolrank._dialects.request import PlannedRequest, Route
from toolrank._log import log_once
from toolrank._planner.own_tools import SEARCH_TOOL
from toolrank._planner.planner import Planner
from toolrank._steps import Steps

# After this many rounds of searching, the model is asked once more, and may not search.
MAX_SEARCH_ROUNDS = 6


@dataclass(frozen=True, slots=True)
class Send:
    """An effect: make the next model call."""

    body: Json


class Receive:
    """An effect: the whole reply to the last call or, from a stream, its next event and then None."""


class Exchange(ABC):
    """One call of the caller's, however many rounds it takes. Making one blocks.

    Send `body`, with `betas` in Claude's header. Then, if it `reads_reply`, drive `reply()`, or `events()`
    for a stream. While nothing has to change, `body` is the caller's very object.
    A request that cannot be read goes out as it is, unless there is an access filter.
    """

    request: PlannedRequest
    """Set if `reads_reply`."""
    lost_thread = False
    """The request continues a thread of Claude's that toolrank no longer holds, and must not be sent."""

    def __init__(self, planner: Planner, body: Json, route: Route) -> None:
        self.body = body
        self.betas: tuple[str, ...] = ()
        self.reads_reply = False
        try:
            self._prepare(planner, route)
        except Exception as error:
            if planner.options.get("allow"):
                # To send it as it is would show the model the tools that the filter refuses.
                raise
            log_once("A request could not be read, and was sent with all its tools", error)
            self.body, self.betas, self.reads_reply = body, (), False

    @abstractmethod
    def reply(self) -> Steps[Json]:
        """The replies of all rounds as one."""

    @abstractmethod
    def events(self) -> Steps[None]:
        """Emit the events of all rounds as one stream."""

    @abstractmethod
    def _prepare(self, planner: Planner, route: Route) -> None: ...

    def _may_ask_again(self, rounds: int) -> bool:
        return self.request.plan.capabilities.searches and rounds <= MAX_SEARCH_ROUNDS


def without_searching(body: Json, no_tools: Any) -> Json:
    """The last round's body. `no_tools` is the API's `tool_choice` for an answer in words."""
    if not body.get("tools") and "thread" not in body:
        # The access filter has left none, and `tool_choice` alone is refused.
        return body
    choice = body.get("tool_choice")
    if (choice.get("type") if isinstance(choice, dict) else choice) not in ("required", "any"):
        return {**body, "tool_choice": no_tools}
    # The caller counts on a call.
    tools = [tool for tool in body["tools"] if not _is_search_tool(tool)]
    return {**body, "tools": tools} if tools else {**body, "tool_choice": no_tools}


def asks_for_json(body: Json) -> bool:
    """Whether the answer has to be JSON, so that words from before a search would spoil it."""
    settings = body.get("text") or body.get("output_config") or {}
    form = body.get("response_format") or body.get("output_format") or settings.get("format")
    return isinstance(form, dict) and form.get("type") in ("json_schema", "json_object")


def add_usage(total: Any, more: Any) -> Any:
    """Two rounds' usage. Counts are summed at any depth, and lists joined. Otherwise the later stands."""
    if isinstance(total, dict) and isinstance(more, dict):
        return {key: add_usage(total.get(key), more.get(key)) for key in total | more}
    if type(total) in (int, float) and type(more) in (int, float):
        return total + more
    if isinstance(total, list) and isinstance(more, list):
        return total + more
    return total if more is None else more


def _is_search_tool(tool: Json) -> bool:
    return tool.get("function", tool).get("name") == SEARCH_TOOL or tool.get("type") == "tool_search"
