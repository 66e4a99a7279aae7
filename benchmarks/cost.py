"""What a conversation's requests cost in input tokens, with a prompt cache.

A token is 4 bytes of what the model was sent, and a deferred tool counts from where it is loaded. The part of
a prompt that repeats the start of the one before is read from the cache, and the rest is written to it. A
change to the tool array voids the whole cache.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from os.path import commonprefix
from typing import NamedTuple

from scripted_model import Request
from support.tool_loops import wire_tool
from toolrank import Tool
from toolrank._tool import BYTES_PER_TOKEN, canonical_json

# As multiples of the input price.
CACHE_WRITE, CACHE_READ = 1.25, 0.1

# Frameworks write a reference's two fields in either order.
_REFERENCE = re.compile(rb'\{(?=[^{}]*"type":"tool_reference")[^{}]*"(?:tool_)?name":"([^"]+)"')


class Baseline(NamedTuple):
    """What sending the whole list costs. On a busy service, another conversation has usually cached it."""

    cold: float
    already_cached: float


def cost(requests: Sequence[Request]) -> float:
    """In tokens at the plain input price."""
    return _cost([_prompt(request) for request in requests])


def whole_list(api: str, tools: Sequence[Tool]) -> bytes:
    return canonical_json([wire_tool(api, tool) for tool in tools])


def baseline(requests: Sequence[Request], whole: bytes) -> Baseline:
    """The cost of these requests' messages with the `whole` list, which may be more than the API accepts."""
    cold = _cost([(whole, _prompt(request)[1]) for request in requests])
    return Baseline(cold, cold - (CACHE_WRITE - CACHE_READ) * len(whole) / BYTES_PER_TOKEN)


def tool_tokens(request: Request) -> float:
    """Of every definition that the model can read, those given as text for `call_tool` included."""
    shown = canonical_json(
        [*filter(None, [request.search_entry]), *(tool.wire for tool in request.shown.values())]
    )
    as_text = "".join(re.findall(r"<tools>.*?</tools>", request.text, re.DOTALL)).encode()
    return len(shown + as_text) / BYTES_PER_TOKEN


def _prompt(request: Request) -> tuple[bytes, bytes]:
    """What the model reads: its tool array, then the messages with the deferred tools that they load."""
    declared = {tool["name"].encode(): tool for tool in request.tools if "name" in tool}
    parts = []
    for message in map(canonical_json, [request.system, *request.messages]):
        parts += [message, *(canonical_json(declared[name]) for name in _REFERENCE.findall(message))]
    return canonical_json([tool for tool in request.tools if not tool.get("defer_loading")]), b"".join(parts)


def _cost(prompts: Sequence[tuple[bytes, bytes]]) -> float:
    total = 0.0
    for (old_tools, old_messages), (tools, messages) in pairwise([(b"", b""), *prompts]):
        repeated = commonprefix([old_messages, messages])  # noqa: RUF071
        read = len(tools) + len(repeated) if tools == old_tools else 0
        total += CACHE_READ * read + CACHE_WRITE * (len(tools) + len(messages) - read)
    return total / BYTES_PER_TOKEN
