"""Making the SDK's requests, responses and errors."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from typing import Any

import httpx2
from anthropic import AnthropicBedrock, APIRequest, AsyncAnthropicBedrock, NotFoundError

from toolrank.adapter import Json

_BEDROCK_SEARCH_BETA = "tool-search-tool-2025-10-19"


def platform_betas(client: object, body: Json) -> list[str]:
    """Bedrock takes deferred tools only with a beta, which some other platforms refuse."""
    is_bedrock = isinstance(client, AnthropicBedrock | AsyncAnthropicBedrock)
    defers = is_bedrock and any(tool.get("defer_loading") for tool in body.get("tools") or ())
    return [_BEDROCK_SEARCH_BETA] if defers else []


def rewritten(request: APIRequest, body: Json, betas: Sequence[str]) -> APIRequest:
    if body is request.json:
        return request
    headers = with_betas(request.headers, betas)
    # `request.copy` would first make a deep copy of every tool.
    changed = copy(request)
    changed.options = request.options.model_copy(update={"json_data": dict(body), "headers": headers})
    return changed


def with_betas(original: Mapping[str, Any], betas: Sequence[str]) -> Json:
    headers = dict(original)
    if betas:
        given = [headers.pop(name) for name in original if name.lower() == "anthropic-beta"]
        own = [beta.strip() for value in given[-1:] if isinstance(value, str) for beta in value.split(",")]
        headers["anthropic-beta"] = ",".join(filter(None, dict.fromkeys([*own, *betas])))
    return headers


def with_content(
    original: httpx2.Response, content: bytes | httpx2.SyncByteStream | httpx2.AsyncByteStream
) -> httpx2.Response:
    stale = ("content-encoding", "content-length", "transfer-encoding")
    headers = [(name, value) for name, value in original.headers.multi_items() if name not in stale]
    if not isinstance(content, bytes):
        return httpx2.Response(200, headers=headers, request=original.request, stream=content)
    response = httpx2.Response(200, headers=headers, request=original.request, content=content)
    # A mock transport's response has not been timed.
    with suppress(RuntimeError):
        response.elapsed = original.elapsed
    return response


def decode_event(sse: Any) -> Json | None:
    """None for what the SDK would skip, such as the `[DONE]` with which some gateways end a stream."""
    return {"type": sse.event, **sse.json()} if sse.data.lstrip().startswith("{") else None


def encode_event(event: Json) -> bytes:
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


def thread_not_found(request: APIRequest) -> NotFoundError:
    """The API's own error for a thread that is gone, on which the SDK sends the whole history again."""
    message = "toolrank no longer holds this thread's tools. Send the whole history in a new thread."
    error = {"type": "not_found_error", "message": message, "details": {"error_code": "thread_not_found"}}
    body = {"type": "error", "error": error}
    response = httpx2.Response(404, json=body, request=httpx2.Request(request.method, request.url))
    return NotFoundError(message, response=response, body=body)
