"""Reading requests, and calling tools for others. Internal: it may change in any release."""

from toolrank._calls.arguments import checked_arguments
from toolrank._calls.lookup import find_tool
from toolrank._calls.results import as_mcp
from toolrank._calls.upstreams import Upstreams
from toolrank._check.inspector import Inspector
from toolrank._check.why_not import why_not
from toolrank._client import API_KEY_VARIABLE
from toolrank._limits import MAX_TOOLS
from toolrank._planner.calls import unwrap_call
from toolrank._planner.own_tools import call_definition
from toolrank._searcher import SearchOptions
from toolrank._shorten import shorten
from toolrank._sources.credentials import Account
from toolrank._sources.documents import parse_request, read_document
from toolrank._sources.safe_json import safe_json
from toolrank._sources.shapes import as_tool
from toolrank._tool import canonical_json

__all__ = [
    "API_KEY_VARIABLE",
    "MAX_TOOLS",
    "Account",
    "Inspector",
    "SearchOptions",
    "Upstreams",
    "as_mcp",
    "as_tool",
    "call_definition",
    "canonical_json",
    "checked_arguments",
    "find_tool",
    "parse_request",
    "read_document",
    "safe_json",
    "shorten",
    "unwrap_call",
    "why_not",
]
