"""JSON from a peer, made fit for the MCP SDK's parser, which is strict and stops every thread as it works."""

import re

from toolrank._errors import LimitError

MAX_VALUES = 1_000_000
_CHUNK_BYTES = 2**18
_HIGH, _LOW = rb"[dD][89abAB][0-9a-fA-F]{2}", rb"[dD][c-fC-F][0-9a-fA-F]{2}"
_LONE_SURROGATE = re.compile(rb"\\u(?:%b(?!\\u%b)|(?<!\\u%b\\u)%b)" % (_HIGH, _LOW, _HIGH, _LOW))
# JSON never holds a NUL, so two can stand in for an escaped backslash while other escapes are looked for.
_BACKSLASH, _STAND_IN = b"\\\\", b"\0\0"


def safe_json(data: bytes, *, any_size: bool = False) -> bytes:
    """The same JSON with U+FFFD for each half of an emoji. `LimitError` if it holds too many values."""
    if not any_size and len(data) > MAX_VALUES and _has_too_many_values(data):
        raise LimitError(f"the message is past the limit of {MAX_VALUES:,} JSON values")
    if (b"\\ud" not in data and b"\\uD" not in data) or b"\0" in data:
        return data
    return _LONE_SURROGATE.sub(rb"\\ufffd", data.replace(_BACKSLASH, _STAND_IN)).replace(
        _STAND_IN, _BACKSLASH
    )


def _has_too_many_values(data: bytes) -> bool:
    """Counts what opens or separates values outside strings, in steps that let other threads run."""
    values, in_string, escape = 0, False, b""
    for start in range(0, len(data), _CHUNK_BYTES):
        chunk = (escape + data[start : start + _CHUNK_BYTES]).replace(_BACKSLASH, b"").replace(b'\\"', b"")
        escape = b"\\" if chunk.endswith(b"\\") else b""
        parts = chunk.split(b'"')
        outside = b"".join(parts[in_string::2])
        in_string ^= len(parts) % 2 == 0
        values += outside.count(b",") + outside.count(b"[") + outside.count(b"{")
        if values > MAX_VALUES:
            return True
    return False
