"""Find the few tools a request needs, by meaning, on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING

from toolrank._errors import (
    EncoderError,
    LimitError,
    RemoteError,
    SourceError,
    StoreError,
    ToolrankError,
    ToolrankWarning,
    UsageError,
)
from toolrank._hits import Hit, Hits
from toolrank._tool import Tool

if TYPE_CHECKING:
    from toolrank._agent.results import AgentError, AgentEvent, AgentResult
    from toolrank._calls.decorator import Injected, tool
    from toolrank._calls.results import ToolCall, ToolResult
    from toolrank._calls.toolbox import Toolbox
    from toolrank._client import RemoteRetriever
    from toolrank._encoders.onnx import OnnxEncoder
    from toolrank._encoders.protocol import Encoder
    from toolrank._encoders.remote import RemoteEncoder
    from toolrank._encoders.sentence_transformer import SentenceTransformerEncoder
    from toolrank._planner.selection import Selection
    from toolrank._ranking.reranker import Reranker
    from toolrank._retriever import Retriever
    from toolrank._sources.files import load_tools

# Imported on first use, so that `import toolrank` costs nothing worth noticing.
_LAZY = {
    "AgentError": "_agent.results",
    "AgentEvent": "_agent.results",
    "AgentResult": "_agent.results",
    "Encoder": "_encoders.protocol",
    "Injected": "_calls.decorator",
    "OnnxEncoder": "_encoders.onnx",
    "RemoteEncoder": "_encoders.remote",
    "RemoteRetriever": "_client",
    "Reranker": "_ranking.reranker",
    "Retriever": "_retriever",
    "Selection": "_planner.selection",
    "SentenceTransformerEncoder": "_encoders.sentence_transformer",
    "ToolCall": "_calls.results",
    "ToolResult": "_calls.results",
    "Toolbox": "_calls.toolbox",
    "load_tools": "_sources.files",
    "tool": "_calls.decorator",
}

__all__ = [
    "AgentError",
    "AgentEvent",
    "AgentResult",
    "Encoder",
    "EncoderError",
    "Hit",
    "Hits",
    "Injected",
    "LimitError",
    "OnnxEncoder",
    "RemoteEncoder",
    "RemoteError",
    "RemoteRetriever",
    "Reranker",
    "Retriever",
    "Selection",
    "SentenceTransformerEncoder",
    "SourceError",
    "StoreError",
    "Tool",
    "ToolCall",
    "ToolResult",
    "Toolbox",
    "ToolrankError",
    "ToolrankWarning",
    "UsageError",
    "load_tools",
    "tool",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'toolrank' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"toolrank.{_LAZY[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
