"""Claude's thinking blocks are signed, and on recent models bound to everything that came before them."""

import json
import zlib
from typing import Any

from ._request import Json, Request, new_id, require, since_compaction

THOUGHT = "Let me work out which tool this needs."


class Signatures:
    """`contexts` has digests of what each signature is bound to: its prefix, and the deferred tools."""

    def __init__(self, contexts: dict[str, Json]) -> None:
        self._contexts = contexts

    def new_block(self, request: Request, written: list[Json]) -> Json:
        """`written` is what comes before it in its own reply."""
        signature = new_id("sig0")  # Valid base64, as the real ones are: some clients decode it.
        history = _flatten([*request.messages, {"role": "assistant", "content": written}])
        self._contexts[signature] = {
            "prefix": _prefix(request, history),
            "deferred": sorted(_deferred(request)),
        }
        return {"type": "thinking", "thinking": THOUGHT, "signature": signature}

    def check(self, request: Request, *, bound: bool) -> None:
        binding = (request.body.get("thinking") or {}).get("block_binding") or {}
        bound = bound and binding.get("prefix_mismatch_behavior") != "drop_block"
        history = _flatten(request.messages)
        thoughts = [(index, block) for index, (_, block) in enumerate(history) if block["type"] == "thinking"]
        deferred = _deferred(request) if bound and thoughts else frozenset()
        for index, block in thoughts:
            invalid = "Invalid `signature` in `thinking` block"
            require(block.get("signature") in self._contexts and block.get("thinking") == THOUGHT, invalid)
            signed = self._contexts[block["signature"]]
            require(
                not bound
                or (
                    signed["prefix"] == _prefix(request, history[:index])
                    and deferred >= {*signed["deferred"]}
                ),
                f"{invalid}. The block is bound to a different conversation.",
            )


def blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or [])


def _prefix(request: Request, history: list[tuple[str, Json]]) -> int:
    visible = [_plain(tool) for tool in request.tools if not tool.get("defer_loading")]
    return _digest([[_plain(block) for block in blocks(request.system)], visible, history])


def _deferred(request: Request) -> frozenset[int]:
    return frozenset(_digest(_plain(tool)) for tool in request.tools if tool.get("defer_loading"))


def _flatten(messages: list[Json]) -> list[tuple[str, Json]]:
    read = since_compaction(messages)
    return [(message["role"], _plain(block)) for message in read for block in blocks(message.get("content"))]


def _plain(block: Json) -> Json:
    """The block without the differences that the model never reads."""
    plain = {
        key: value
        for key, value in block.items()
        if key not in ("cache_control", "caller") and value is not None and value is not False
    }
    if block.get("type") == "tool_result":
        plain["content"] = [_plain(part) for part in blocks(block.get("content"))]
    return plain


def _digest(value: Any) -> int:
    return zlib.crc32(json.dumps(value, sort_keys=True).encode())
