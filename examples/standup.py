"""What the two agent examples share: a task, the model's script, and more tools than a prompt should carry.

It needs git, and `pip install mcp-server-git mcp-server-time`.
"""

import json
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from weakref import finalize

from scripted_model import say, search, use
from toolrank import tool

_folder = TemporaryDirectory()
finalize(_folder, _folder.cleanup)
subprocess.run(["git", "init", "--quiet", _folder.name], check=True)

SERVERS = Path(_folder.name, "mcp.json")
_servers = {
    name: {"command": sys.executable, "args": ["-m", f"mcp_server_{name}"]} for name in ("git", "time")
}
SERVERS.write_text(json.dumps({"mcpServers": _servers}))


@tool
def post_update(text: str) -> str:
    """Post a stand-up update for the team."""
    return f"Posted: {text}"


_maths = [name for name in statistics.__all__ if name.endswith(("mean", "median", "stdev", "mode"))]
FUNCTIONS = [post_update, *(tool(getattr(statistics, name)) for name in _maths)]

TASK = "Post my stand-up update for the team."
SCRIPT = [
    search("status of the working tree"),
    use("git_status", {"repo_path": _folder.name}),
    search("current time in a timezone"),
    use("get_current_time", {"timezone": "Asia/Tokyo"}),
    use("post_update", {"text": "One new file, not yet committed."}),
    say("Your update is posted."),
]


def show(result):
    print("Searched for:", result.searches)
    for call, answer in result.calls:
        print(f"Called {call.name}: {answer.text!r}")
    print(result.text)
