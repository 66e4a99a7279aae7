"""Results too long for a model, kept so that it can read them a page at a time."""

import json
import secrets
import threading
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from cachetools import TTLCache

from toolrank import ToolResult
from toolrank.adapter.server import canonical_json
from toolrank_server._gateway import RefusedError
from toolrank_server._keys import Key

MORE_TOOL = "read_result"
KEPT_SECONDS = 15 * 60
KEPT_BYTES = 128 * 2**20
_BYTES_PER_TOKEN = 4
_NOTE_BYTES = 300
_MAX_PARTS = 1000


class Pages:
    """Safe for threads. A handle serves only the key that it was given to."""

    def __init__(self, tokens: int) -> None:
        self._budget = tokens * _BYTES_PER_TOKEN
        self._lock = threading.Lock()
        self._texts: TTLCache[tuple[str, str], bytes] = TTLCache(
            KEPT_BYTES, KEPT_SECONDS, getsizeof=lambda text: len(text) + _NOTE_BYTES
        )

    def fit(self, key: Key, result: ToolResult) -> ToolResult:
        """The result itself, or the start of its text. Images and other files do not count, and all pass."""
        files = [block for block in result.content if _is_file(block)]
        texts = [_text(block) for block in result.content if not _is_file(block)]
        structured = b"" if result.structured_content is None else canonical_json(result.structured_content)
        text = "\n".join(texts).encode(errors="replace")
        if not self._budget or (len(text) + len(structured) <= self._budget and len(texts) <= _MAX_PARTS):
            return result
        if structured and not _says_the_same(text, result.structured_content):
            text = b"\n".join(filter(None, [text, structured]))
        name = secrets.token_hex(12)
        text = text[: KEPT_BYTES - _NOTE_BYTES]
        with self._lock:
            self._texts[key.name, name] = text
        return ToolResult((*self._page(name, text, 0), *files), None, result.is_error, result.meta)

    def read(self, key: Key, handle: str) -> ToolResult:
        name, _, start = handle.partition(":")
        with self._lock:
            text = self._texts.get((key.name, name))
        if text is None or not (start.isdecimal() and len(start) < 12 and int(start) < len(text)):
            raise RefusedError(
                HTTPStatus.NOT_FOUND,
                f"Nothing is kept here under that handle. A result is kept for {KEPT_SECONDS // 60} minutes "
                "at most, for the key that made the call.",
            )
        return ToolResult(self._page(name, text, int(start)))

    def _page(self, name: str, text: bytes, start: int) -> tuple[dict[str, Any], ...]:
        end = start + max(self._budget - _NOTE_BYTES, _NOTE_BYTES)
        while end < len(text) and text[end] & 0xC0 == 0x80:  # The middle of a character.
            end -= 1
        parts = [text[start:end].decode(errors="ignore")]
        if end < len(text):
            parts.append(
                f"[The result is cut here, at byte {end:,} of {len(text):,}. For the next part, call "
                f'{MORE_TOOL} with {{"handle": "{name}:{end}"}}. Do not run the tool again for it.]'
            )
        return tuple({"type": "text", "text": part} for part in parts)


def _is_file(block: dict[str, Any]) -> bool:
    return "data" in block or "blob" in block.get("resource", ())


def _text(block: dict[str, Any]) -> str:
    body = block.get("resource", block)
    return str(body["text"]) if "text" in body else canonical_json(block).decode()


def _says_the_same(text: bytes, structured: Any) -> bool:
    """Servers are told to repeat structured content as text. The SDKs wrap a bare value in `result`."""
    if structured == {"result": text.decode()}:
        return True
    with suppress(ValueError, RecursionError):
        return structured in ((value := json.loads(text)), {"result": value})
    return False
