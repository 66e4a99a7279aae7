"""A call to a tool, and what comes back."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json, to_json


@dataclass(frozen=True)
class ToolCall:
    """A call that a model asked for. `id` is the provider's, where there is one."""

    name: str
    arguments: Mapping[str, Any]
    id: str = ""


@dataclass(frozen=True)
class ToolResult:
    """What a tool answered. `content` holds MCP content blocks, as they are on the wire."""

    content: tuple[dict[str, Any], ...] = ()
    structured_content: Any = None
    is_error: bool = False
    meta: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "content", tuple(self.content))

    @classmethod
    def of(cls, value: object) -> "ToolResult":
        """A function's return value as a result: a string as it is, anything else as JSON."""
        if isinstance(value, ToolResult):
            return value
        return cls((text_block(value if isinstance(value, str) else _json(value)),))

    @classmethod
    def error(cls, message: str) -> "ToolResult":
        """A failure, worded for the model that has to act on it."""
        return cls((text_block(message),), is_error=True)

    @property
    def text(self) -> str:
        """For a model that reads only text: binary blocks are named, and structured content is JSON."""
        texts = list(map(_block_text, self.content))
        if self.structured_content is not None and not _repeats(texts, self.structured_content):
            texts.append(_json(self.structured_content))
        return "\n".join(texts)


def as_mcp(result: ToolResult) -> dict[str, Any]:
    """The result as MCP writes it."""
    optional = {"structuredContent": result.structured_content, "_meta": result.meta}
    present = {key: value for key, value in optional.items() if value is not None}
    return {"content": result.content, "isError": result.is_error, **present}


def text_block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _repeats(texts: list[str], structured: Any) -> bool:
    """Whether the text already holds the structured content. SDKs wrap a bare value, as `{"result": 3}`."""
    said: list[Any] = [*texts, texts]
    values = []
    for text in texts:
        with suppress(ValueError):
            values.append(from_json(text))
    said += [*values, values]
    is_wrapped = isinstance(structured, dict) and len(structured) == 1
    return bool(texts) and (structured in said or (is_wrapped and next(iter(structured.values())) in said))


def _block_text(block: Mapping[str, Any]) -> str:
    body = block.get("resource", block)
    if "text" in body:
        return str(body["text"])
    return f"[{block.get('type')}: {body.get('uri') or body.get('mimeType')}]"


def _json(value: object) -> str:
    try:
        return to_json(value, fallback=_unknown, bytes_mode="base64", inf_nan_mode="strings").decode()
    except ValueError:
        # A cycle or a lone surrogate. The tool has run, so the model must not be told that it failed.
        return repr(value)


def _unknown(value: Any) -> object:
    # The str() of a long numpy array leaves out its middle.
    return value.tolist() if hasattr(value, "tolist") else str(value)
