"""Control tools: those that a framework adds so that its agent can finish, hand over, plan or delegate.

No request asks for them, so no ranking would find them. A wrapped client or a proxy is not told which they
are, and knows them by the names and descriptions that frameworks give them.
"""

import re
from collections.abc import Sequence

from toolrank._tool import Tool

_NAME = re.compile(
    r"""
    final_(result|answer|output)(_.+)? | json_tool_call | set_model_response | attempt_completion
    | finish_task | exit_loop | transfer_(back_)?to_.+ | handoff(_to_.+)? | delegate_(to|task|work)(_.+)?
    | ask_question_to_coworker | task | (write|read)_todos | todo_?write | update_plan | load_capability
    | (start|check|update|cancel)_async_task | list_async_tasks | compact_conversation
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Output tools and hand-offs can be given any name.
_DESCRIPTION = re.compile(r"The final response which ends this conversation|^Handoff to the ")
# An agent that plans or delegates also keeps its notes, and results that are too long, in files. Its
# sub-agents have the file tools alone.
_WORKSPACE_SIGNS = ({"task"}, {"write_todos"}, {"ls", "read_file", "edit_file"})
_WORKSPACE = frozenset(("ls", "read_file", "write_file", "edit_file", "delete", "glob", "grep", "execute"))


def control_tools(tools: Sequence[Tool]) -> list[Tool]:
    # What comes from an MCP server or an API has a source, and is no framework's own.
    own = [tool for tool in tools if not tool.source]
    names = {tool.name for tool in own}
    workspace = _WORKSPACE if any(sign <= names for sign in _WORKSPACE_SIGNS) else frozenset()
    return [
        tool
        for tool in own
        if _NAME.fullmatch(tool.name) or tool.name in workspace or _DESCRIPTION.search(tool.description[:200])
    ]
