"""The sizes past which input is refused."""

from toolrank._errors import LimitError

MAX_TOOLS = 200_000
MAX_FILE_BYTES = 64 * 2**20
MAX_DEPTH = 100


def check_tool_count(count: int) -> None:
    if count > MAX_TOOLS:
        raise LimitError(f"{count:,} tools is past the limit of {MAX_TOOLS:,} tools")
