"""What every HTTP request passes, MCP or REST: its host, origin, key, type and size."""

from collections.abc import Iterable
from http import HTTPStatus
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolrank_server._audit import Audit
from toolrank_server._keys import Key, Keys
from toolrank_server._limits import MAX_REQUEST_BYTES

_OPEN_PATHS = ("/healthz", "/openapi.json", "/", "/ui/session")


def is_loopback(host: str) -> bool:
    return host.lower() == "localhost" or bool((address := _address(host)) and address.is_loopback)


class Guard:
    """ASGI middleware. It leaves the request's key in `scope["auth"]`: None only on an open path."""

    def __init__(
        self, app: ASGIApp, keys: Keys, host: str, allowed_hosts: Iterable[str], audit: Audit
    ) -> None:
        self._app, self._keys, self._audit = app, keys, audit
        self._exposed = not is_loopback(host)
        self._names = {_hostname(name if "://" in name else f"//{name}") for name in allowed_hosts} - {""}
        self._own_name = host.lower()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        try:
            self._check_site(headers)
            scope["auth"] = self._identify(scope["path"], headers)
            if scope["method"] == "POST":
                receive = replaying(await _read_body(Request(scope, receive)), receive)
        except HTTPException as refusal:
            holder = self._keys.holder(headers.get("authorization", ""))
            self._audit.refused(holder, refusal.status_code, scope["path"])
            response = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            return await response(scope, receive, send)
        except ClientDisconnect:
            return None
        return await self._app(scope, receive, send)

    def _check_site(self, headers: Headers) -> None:
        """A web page can point a name of its own at this server, and can post to it from anywhere."""
        host = _hostname(f"//{headers.get('host', '')}")
        # An address cannot be pointed elsewhere, and is what probes and other containers use.
        if not (self._trusts(host) or (self._exposed and (_address(host) or host == self._own_name))):
            raise HTTPException(
                HTTPStatus.MISDIRECTED_REQUEST,
                f"The Host {host[:200]!r} is not allowed. If it is yours, use --allow-host.",
            )
        for origin in headers.getlist("origin"):
            is_own_page = origin.partition("://")[2] == headers.get("host")
            if not (is_own_page or self._trusts(_hostname(origin))):
                raise HTTPException(
                    HTTPStatus.FORBIDDEN,
                    f"The Origin {origin[:200]!r} is not allowed. If it is yours, use --allow-host.",
                )

    def _trusts(self, host: str) -> bool:
        return host in self._names or is_loopback(host)

    def _identify(self, path: str, headers: Headers) -> Key | None:
        key = self._keys.find(authorization := headers.get("authorization", ""))
        if key is None and path not in _OPEN_PATHS and not path.startswith("/static/"):
            problem = "has expired" if self._keys.holder(authorization) else "is missing or wrong"
            raise HTTPException(
                HTTPStatus.UNAUTHORIZED,
                f"The key {problem}. Send a valid one as `Authorization: Bearer KEY`.",
                {"WWW-Authenticate": "Bearer"},
            )
        return key


async def _read_body(request: Request) -> bytes:
    declared = request.headers.get("content-length", "")
    _check_size(int(declared) if declared.isdecimal() else 0)
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(
            HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send JSON, with the header `Content-Type: application/json`."
        )
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _check_size(len(body))
    return bytes(body)


def _check_size(size: int) -> None:
    if size > MAX_REQUEST_BYTES:
        raise HTTPException(
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
            f"The request is past the limit of {MAX_REQUEST_BYTES // 2**20} MB.",
        )


def replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def _hostname(url: str) -> str:
    try:
        return urlsplit(url.strip()).hostname or ""
    except ValueError:
        return ""


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
