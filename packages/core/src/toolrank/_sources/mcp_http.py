"""The HTTP client under an MCP session."""

from collections.abc import AsyncIterator
from typing import Any

import httpx2

from toolrank._errors import LimitError
from toolrank._limits import MAX_FILE_BYTES
from toolrank._sources.mcp_relay import current_call
from toolrank._sources.mcp_streams import readable

_EVENT_ENDS = (b"\n\n", b"\r\n\r\n", b"\r\r")


class McpHttp(httpx2.AsyncClient):
    """Follows redirects only until the endpoint is found, since following one would send a call twice."""

    _endpoint: httpx2.URL | None = None

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        call, is_post = current_call.get(), request.method == "POST"
        if call and is_post and self._endpoint:
            request.url = self._endpoint
        response = await super().send(request, **options)
        if is_post and call:
            response.next_request = None
            call.status, call.refusal = response.status_code, refusal(response)
        elif is_post and response.is_success:
            self._endpoint = request.url
        if not response.is_success:
            return response
        headers = response.headers.copy()
        headers.pop("content-encoding", None)
        return httpx2.Response(response.status_code, headers=headers, stream=_Body(response), request=request)


def refusal(response: httpx2.Response) -> str:
    """A failing status in words, or nothing."""
    if response.is_success:
        return ""
    advice = ""
    if response.status_code in (401, 403):
        advice = "; check its headers"
    elif wait := response.headers.get("retry-after", "")[:40]:
        advice = f"; retry after {wait}{' s' if wait.isdecimal() else ''}"
    return f"the server answered {response.status_code} {response.reason_phrase}{advice}"


class _Body(httpx2.AsyncByteStream):
    """A response's messages, each whole, of bounded size and readable by the SDK."""

    def __init__(self, response: httpx2.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for messages in self._messages():
                yield readable(messages)
        except LimitError as error:
            if call := current_call.get():
                call.refusal = f"its answer was not read: {error}. The call may have run"
            raise httpx2.DecodingError(str(error)) from None

    async def aclose(self) -> None:
        await self._response.aclose()

    async def _messages(self) -> AsyncIterator[bytes]:
        has_events = self._response.headers.get("content-type", "").lower().startswith("text/event-stream")
        unread = bytearray()
        async for chunk in self._response.aiter_bytes():
            searched = max(len(unread) - 3, 0)
            unread += chunk
            if len(unread) > MAX_FILE_BYTES:
                raise LimitError(f"the message is past the limit of {MAX_FILE_BYTES >> 20} MB")
            ends = [at + len(end) for end in _EVENT_ENDS if (at := unread.rfind(end, searched)) >= 0]
            if has_events and ends:
                yield bytes(unread[: max(ends)])
                del unread[: max(ends)]
        yield bytes(unread)
