"""Small edits to JSON messages. Each makes a copy, since the caller's objects are never changed."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from toolrank._steps import Emit, Steps
from toolrank._tool import canonical_json

Json: TypeAlias = dict[str, Any]


def json_text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else canonical_json(arguments).decode()


def as_dict(message: Any) -> Json:
    """A message as a dict. Histories often hold the SDK's own reply objects."""
    return (
        message if isinstance(message, dict) else dict(message.model_dump(exclude_none=True, by_alias=True))
    )


def without(fields: Json, *keys: str) -> Json:
    return {key: value for key, value in fields.items() if key not in keys}


def with_text(message: Json, text: str, part_type: str = "text", field: str = "content") -> Json:
    """A message with more text at its end."""
    content = message.get(field) or ""
    if isinstance(content, str):
        return {**message, field: f"{content}\n\n{text}"}
    return {**message, field: [*content, {"type": part_type, "text": text}]}


def emit(events: Iterable[Json]) -> Steps[None]:
    for event in events:
        yield Emit(event)
