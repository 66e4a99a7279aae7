"""Calling the operations of an HTTP API."""

import asyncio
import base64
import warnings
from collections.abc import Collection, Mapping
from contextlib import aclosing, suppress
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx2
from pydantic import TypeAdapter, ValidationError

from toolrank._calls.http_request import build_request, checked_header
from toolrank._calls.http_response import failure, status_line, success
from toolrank._calls.results import ToolResult
from toolrank._errors import ToolrankWarning, UsageError
from toolrank._sources.openapi.routes import READ_METHODS, Route
from toolrank._sources.secrets import Redactor, is_secret_name, secrets_in
from toolrank._tool import Tool

MAX_RESPONSE_BYTES = 16 * 2**20
# A shorter value may be a word that a result holds for its own reasons.
_SHORTEST_IN_RESULTS = 8
_ROUTE = TypeAdapter(Route)


class HttpApi:
    """One API, at a URL that the user chose. Use it from one event loop.

    `base_url` stands for the spec's whole server URL, path included; a query on it is sent with each call.
    Without one, a call answers with how to set it: a spec's own word on where to go is not taken.
    """

    def __init__(
        self,
        base_url: str | None,
        headers: Mapping[str, str] = {},
        allow_writes: bool = False,
        timeout: float = 30.0,
        max_bytes: int = MAX_RESPONSE_BYTES,
    ) -> None:
        url = _parse_base_url(base_url) if base_url else httpx2.URL()
        self._base_url = url.copy_with(userinfo=b"", fragment=None)
        self._headers = httpx2.Headers(
            {name: checked_header(name, value) for name, value in headers.items()}, encoding="utf-8"
        )
        if url.userinfo:
            login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
            self._headers.setdefault("Authorization", f"Basic {login}")
        self._redact = _redactor(url, self._headers)
        self._redact_result = _credentials_redactor(url, self._headers)
        self._allow_writes = allow_writes
        self._timeout = timeout
        self._max_bytes = max_bytes
        # A client would log each URL with its query, and carry one caller's cookies to the next.
        proxy = None if proxy_bypass(url.netloc.decode()) else getproxies().get(url.scheme)
        self._transport = httpx2.AsyncHTTPTransport(proxy=proxy)

    async def call(self, tool: Tool, arguments: Mapping[str, Any]) -> ToolResult:
        """Send one request, once. Whatever goes wrong is an error result."""
        try:
            request = self._request(tool, arguments)
        except (ValueError, TypeError, LookupError, RecursionError, httpx2.InvalidURL) as error:
            return self._error(f"{tool.id} was not called: {error}")
        try:
            async with asyncio.timeout(self._timeout):
                response, data = await self._send(request)
        except TimeoutError:
            return self._error(f"{tool.id} gave no answer within {self._timeout:g} s. It may still have run.")
        except httpx2.HTTPError as error:
            host = self._base_url.netloc.decode()
            return self._error(
                f"{tool.id}: the request to {host} failed: {str(error) or type(error).__name__}"
            )
        declared = tool.metadata["http"].get("response_headers", ())
        return await asyncio.to_thread(self._result, response, data, declared)

    async def aclose(self) -> None:
        await self._transport.aclose()

    def _request(self, tool: Tool, arguments: Mapping[str, Any]) -> httpx2.Request:
        try:
            route = _ROUTE.validate_python(tool.metadata.get("http"))
        except ValidationError:
            raise UsageError("it has no HTTP route, as tools from an OpenAPI spec do") from None
        if not self._base_url.host:
            hint = f" The spec suggests {route['server']}" if "server" in route else ""
            raise UsageError(f"its source has no base URL. Set base_url, or --base-url.{hint}")
        if route["method"] not in READ_METHODS and not self._allow_writes:
            raise UsageError(
                f"it is a {route['method']} request, and this source allows only GET and HEAD. "
                "To allow writes, set allow_writes, or --allow-writes"
            )
        self._check_server(tool, route)
        return build_request(self._base_url, self._headers, route, arguments)

    def _check_server(self, tool: Tool, route: Route) -> None:
        """An operation with a server of its own must not go to the main one unremarked."""
        base = str(self._base_url.copy_with(query=None)).rstrip("/")
        if "main_server" not in route or base == (own := route.get("server", "")).rstrip("/"):
            return
        advice = (
            f"the spec gives it a server of its own, {own}. "
            "Add the spec again under another name, with that as its base URL"
        )
        if base == route["main_server"].rstrip("/"):
            raise UsageError(advice)
        warnings.warn(f"{tool.id} is sent to the base URL, but {advice}", ToolrankWarning, stacklevel=2)

    async def _send(self, request: httpx2.Request) -> tuple[httpx2.Response, bytes]:
        data = bytearray()
        async with aclosing(await self._transport.handle_async_request(request)) as response:
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > self._max_bytes:
                    break
        return response, bytes(data)

    def _result(self, response: httpx2.Response, data: bytes, declared: Collection[str]) -> ToolResult:
        if len(data) > self._max_bytes:
            return self._error(
                f"The request ran ({status_line(response)}), but its response is past the limit of "
                f"{self._max_bytes:,} bytes. Ask for less."
            )
        if response.is_success:
            return success(response, data, declared, self._redact_result)
        return self._error(failure(response, data, declared))

    def _error(self, message: str) -> ToolResult:
        return ToolResult.error(self._redact(message))


def _parse_base_url(text: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL, ValueError):
        url = httpx2.URL(text.strip())
        if url.scheme in ("http", "https") and url.host and (url.port or 0) in range(2**16):
            return url
    raise UsageError("A base URL must look like https://api.example.com/v1")


def _redactor(url: httpx2.URL, headers: httpx2.Headers) -> Redactor:
    """For errors, in which APIs quote the key that they refuse."""
    redactor = Redactor()
    redactor.add([url.password or url.username])
    redactor.add_settings(url.params)
    redactor.add_settings(headers)
    redactor.add(cookie.partition("=")[2] for cookie in headers.get("Cookie", "").split(";"))
    return redactor


def _credentials_redactor(url: httpx2.URL, headers: httpx2.Headers) -> Redactor:
    """For results, which echo the request in links. Settings such as a version or an account must stay."""
    redactor = Redactor()
    cookies = [cookie.strip().partition("=")[::2] for cookie in headers.get("Cookie", "").split(";")]
    settings = [("password", url.password), *url.params.multi_items(), *headers.items(), *cookies]
    secrets = (found for name, value in settings if is_secret_name(name) for found in secrets_in(value, name))
    redactor.add(secret for secret in secrets if len(secret) >= _SHORTEST_IN_RESULTS)
    for name, value in url.params.multi_items():
        if is_secret_name(name) or len(value) >= _SHORTEST_IN_RESULTS:
            redactor.add([f"{name}={value}"], mask=f"{name}=***")
    return redactor
