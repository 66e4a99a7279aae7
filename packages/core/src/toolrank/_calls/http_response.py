"""An API's response as a tool's result."""

import base64
import mimetypes
import re
from collections.abc import Collection
from email.message import Message
from typing import Any
from urllib.parse import quote

import httpx2

from toolrank._calls.results import ToolResult, text_block
from toolrank._sources.openapi.routes import is_binary
from toolrank._sources.secrets import Redactor
from toolrank._unicode import well_formed

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
# Where a new thing is, which version this is, how to get the next page, and when to come back.
_WANTED = re.compile(
    r"(.*-)?location|azure-asyncoperation|odata-entityid|etag|link|content-range|retry-after"
    r"|.*(cursor|continuation|pagination|next-?(page|token)|total).*|(x-)?(per-)?page"
)
_WANTED_IN_ERRORS = re.compile(r".*rate-?limit.*|allow|www-authenticate")
# Specs declare these too, but they are secret, or tell a model nothing.
_UNWANTED = re.compile(r".*(cookie|auth|api-?key|secret|session|rate-?limit).*|content-(type|length)|date")


def success(
    response: httpx2.Response, data: bytes, declared: Collection[str], redact: Redactor
) -> ToolResult:
    """The body in one block, so that JSON stays JSON, and the headers that matter in another."""
    if (text := _as_text(response, data)) is None:
        blocks = [_file_block(response, data, redact)]
    else:
        blocks = [text_block(redact(text) or status_line(response))]
    if lines := _header_lines(response, declared):
        blocks.append(text_block(redact("\n".join(["Response headers:", *lines]))))
    return ToolResult(tuple(blocks))


def failure(response: httpx2.Response, data: bytes, declared: Collection[str]) -> str:
    if response.has_redirect_location:
        # The query of a redirect is often a signed grant.
        target = response.headers["Location"].partition("?")[0]
        return f"{status_line(response)} to {target}. Redirects are not followed."
    if (text := _as_text(response, data)) is None:
        text = f"[{len(data):,} bytes of {_media_type(response) or 'binary data'}]"
    return "\n".join([status_line(response), *_header_lines(response, declared), text]).strip()


def status_line(response: httpx2.Response) -> str:
    return f"HTTP {response.status_code} {response.reason_phrase}".strip()


def _header_lines(response: httpx2.Response, declared: Collection[str]) -> list[str]:
    def matters(name: str) -> bool:
        if _WANTED.fullmatch(name) or (response.is_error and _WANTED_IN_ERRORS.fullmatch(name)):
            return True
        return name in declared and not _UNWANTED.fullmatch(name)

    pairs = ((name.decode("latin-1"), value.decode(errors="replace")) for name, value in response.headers.raw)
    return [f"{name}: {value}" for name, value in pairs if matters(name.lower())]


def _media_type(response: httpx2.Response) -> str:
    return str(response.headers.get("Content-Type", "")).partition(";")[0].strip().lower()


def _as_text(response: httpx2.Response, data: bytes) -> str | None:
    """None for a file. Servers label text `application/octet-stream` too, so that is judged by its bytes."""
    media_type = _media_type(response)
    if data and is_binary(media_type) and media_type != "application/octet-stream":
        return None
    try:
        text = data.decode(response.charset_encoding or "utf-8", errors="replace")
    except (LookupError, ValueError):
        text = data.decode(errors="replace")
    damage = 0 if media_type.startswith("text/") else text.count("\ufffd")
    tolerated = 0 if is_binary(media_type) else 1 + len(text) // 20
    return None if "\0" in text or damage > tolerated else well_formed(text)


def _file_block(response: httpx2.Response, data: bytes, redact: Redactor) -> dict[str, Any]:
    media_type = _media_type(response) or "application/octet-stream"
    encoded = base64.b64encode(data).decode()
    if media_type in _IMAGE_TYPES or media_type.startswith("audio/"):
        return {"type": media_type.partition("/")[0], "data": encoded, "mimeType": media_type}
    headers = Message()
    headers["Content-Disposition"] = response.headers.get("Content-Disposition", "")
    name = re.split(r"[/\\]", headers.get_filename() or "")[-1].strip(".")
    name = name or f"response{mimetypes.guess_extension(media_type) or ''}"
    uri = f"attachment:///{quote(redact(name), errors='replace')}"
    return {"type": "resource", "resource": {"uri": uri, "mimeType": media_type, "blob": encoded}}
