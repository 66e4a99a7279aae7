"""What the toolrank packages share. Internal: it may change in any release.

This module has the conversation rules, which every package needs. Each submodule has one further topic,
so that a package, or `toolrank --help`, loads no more than it uses.
"""

from toolrank._dialects.chat import ChatRewrite, chat_function
from toolrank._dialects.chat_to_claude import ChatToClaudeRewrite
from toolrank._dialects.claude import TOOL_CHANGES_BETA, ClaudeRewrite, tool_addition, tool_references
from toolrank._dialects.models import claude_adds_tools, claude_defers, claude_thinks, openai_defers
from toolrank._dialects.offer import Json
from toolrank._dialects.responses import (
    ResponsesRewrite,
    additional_tools,
    client_tool_search,
    responses_function,
)
from toolrank._dialects.rewrite import CHAT_TOOL_CAP, Rewrite
from toolrank._legal import Vendor
from toolrank._memo import Memo
from toolrank._searcher import Searcher
from toolrank._selection.conversation import Conversation, parse_arguments
from toolrank._selection.options import Loading, Options
from toolrank._selection.report import log_once
from toolrank._selection.roster import CALL_TOOL, SEARCH_TOOL, Allow, Entry, Roster
from toolrank._selection.search import (
    CallRefusedError,
    Found,
    call_definition,
    definitions_text,
    read_search,
    resolve_call,
    search_definition,
    unwrap_call,
)
from toolrank._selection.selector import SHORT_LIST, Selector, evict
from toolrank._selection.steps import Emit, Steps, adrive, aiterate, blocking, drive, iterate
from toolrank._sources.functions import is_marked

__all__ = [
    "CALL_TOOL",
    "CHAT_TOOL_CAP",
    "SEARCH_TOOL",
    "SHORT_LIST",
    "TOOL_CHANGES_BETA",
    "Allow",
    "CallRefusedError",
    "ChatRewrite",
    "ChatToClaudeRewrite",
    "ClaudeRewrite",
    "Conversation",
    "Emit",
    "Entry",
    "Found",
    "Json",
    "Loading",
    "Memo",
    "Options",
    "ResponsesRewrite",
    "Rewrite",
    "Roster",
    "Searcher",
    "Selector",
    "Steps",
    "Vendor",
    "additional_tools",
    "adrive",
    "aiterate",
    "blocking",
    "call_definition",
    "chat_function",
    "claude_adds_tools",
    "claude_defers",
    "claude_thinks",
    "client_tool_search",
    "definitions_text",
    "drive",
    "evict",
    "is_marked",
    "iterate",
    "log_once",
    "openai_defers",
    "parse_arguments",
    "read_search",
    "resolve_call",
    "responses_function",
    "search_definition",
    "tool_addition",
    "tool_references",
    "unwrap_call",
]
