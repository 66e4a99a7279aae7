"""Reading requests, and calling tools for others. Internal: it may change in any release."""

from toolrank._calls.arguments import check_arguments, read_arguments
from toolrank._calls.lookup import find_tool
from toolrank._calls.results import as_mcp
from toolrank._calls.status import SourceStatus
from toolrank._calls.upstreams import Upstreams
from toolrank._client import API_KEY_VARIABLE
from toolrank._limits import MAX_DEPTH, MAX_REQUEST_BYTES, MAX_TOOLS
from toolrank._planner.calls import unwrap_call
from toolrank._planner.own_tools import CALL_TOOL, call_definition
from toolrank._planner.search import Found
from toolrank._searcher import SearchOptions
from toolrank._shorten import shorten
from toolrank._sources.documents import finite, read_document, too_deep, within_depth
from toolrank._sources.shapes import as_tool
from toolrank._tool import canonical_json

__all__ = [
    "API_KEY_VARIABLE",
    "CALL_TOOL",
    "MAX_DEPTH",
    "MAX_REQUEST_BYTES",
    "MAX_TOOLS",
    "Found",
    "SearchOptions",
    "SourceStatus",
    "Upstreams",
    "as_mcp",
    "as_tool",
    "call_definition",
    "canonical_json",
    "check_arguments",
    "find_tool",
    "finite",
    "read_arguments",
    "read_document",
    "shorten",
    "too_deep",
    "unwrap_call",
    "within_depth",
]
