"""What the loop needs to know of an API."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from toolrank._calls.results import ToolResult
from toolrank._dialects.messages import Json
from toolrank._dialects.request import Dialect, PlannedRequest
from toolrank._planner import models
from toolrank._planner.conversation import ASIDE, Call

_IMAGE_TYPES = ("image/gif", "image/jpeg", "image/png", "image/webp")


@dataclass(frozen=True, slots=True)
class Reply:
    """One reply, and the `messages` that it adds to history.

    `foreign` holds the ids of the calls that are not to a function. A reply is `cut_off` if the model did
    not choose to end it, and `paused` if the model wants to go on with no answer.
    """

    messages: list[Json]
    text: str
    calls: list[Call]
    usage: Json | None
    stop_reason: str
    cut_off: bool
    paused: bool = False
    foreign: frozenset[str] = frozenset()


class Translation(ABC):
    """One API, in the terms of the loop."""

    api: ClassVar[models.Api]
    history_key: ClassVar[str] = "messages"
    text_type: ClassVar[str] = "text"
    streaming: ClassVar[Json] = {"stream": True}

    @abstractmethod
    def dialect(self, body: Json) -> Dialect: ...

    @abstractmethod
    def function(self, definition: Json) -> Json:
        """A definition with `input_schema`, as a tool of this API."""

    @abstractmethod
    def text_in(self, event: Json) -> str:
        """The piece of text that a streamed event adds."""

    @abstractmethod
    def assemble(self, events: list[Json]) -> Json | None:
        """The reply that a stream spells out, or None if it ended early."""

    @abstractmethod
    def read(self, reply: Json, request: Json) -> Reply: ...

    @abstractmethod
    def result(self, call_id: str, result: ToolResult) -> Json:
        """The message that answers a call."""

    def search_result(self, call: Call, request: PlannedRequest, reply: Reply) -> list[Json]:
        """The messages that answer the search which `request` has just made."""
        return [self.result(call.id, ToolResult.of(request.plan.answer))]

    def tidy(self, messages: list[Json]) -> list[Json]:
        """History as the API takes it, where answers were added one by one."""
        return messages

    def following(self, fields: Json, reply: Json) -> Json:
        """The fields of the next request. A forced `tool_choice` would never let the model answer."""
        if "tool_choice" not in fields:
            return fields
        return {**fields, "tool_choice": self._unforced(fields["tool_choice"])}

    def aside(self, text: str) -> Json:
        """A part of a user's message that holds toolrank's own words."""
        return {"type": self.text_type, "text": ASIDE + text}

    def _unforced(self, choice: Any) -> Any:
        if not isinstance(choice, dict):
            return "auto" if choice == "required" else choice
        if "allowed_tools" in choice:
            return {**choice, "allowed_tools": {**choice["allowed_tools"], "mode": "auto"}}
        return {**choice, "mode": "auto"} if "mode" in choice else "auto"


def split_images(result: ToolResult) -> tuple[str, list[Json]]:
    """A result's text, in which each image is named, and those of the images that a model can be shown."""
    images = (block for block in result.content if block.get("type") == "image")
    return result.text, [image for image in images if image.get("mimeType") in _IMAGE_TYPES]


def marked(text: str, result: ToolResult) -> str:
    """For an API whose results have no error flag."""
    return f"Error: {text}" if result.is_error else text
