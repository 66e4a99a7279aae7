"""An MCP server behind OAuth, and its authorization server: the SDK's own, on loopback, in a thread.

It signs in whoever `user` names without asking, and takes each refresh token once.
"""

import secrets
import socket
import threading
import time
from contextlib import contextmanager

import anyio
import httpx2
import uvicorn
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.auth import provider
from mcp.server.auth.routes import create_auth_routes
from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions
from mcp.server.sse import SseServerTransport
from mcp.shared.auth import OAuthClientInformationFull, OAuthMetadata, OAuthToken
from pydantic import AnyHttpUrl
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

MACHINES = {"robot": "robot-s3cret", "droid": "droid-s3cret"}


class Authority:
    """The provider that the SDK's routes ask, and the knobs that tests turn."""

    def __init__(self, origin):
        self.origin, self.url = origin, f"{origin}/mcp"
        self.user, self.lifetime, self.refresh_seconds, self.registers = "ann", 3600, 0, True
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued, self.refreshes, self.calls = [], [], []

    def add_client(self, client_id, secret, redirect_uri):
        self.clients[client_id] = OAuthClientInformationFull(
            client_id=client_id,
            client_secret=secret,
            redirect_uris=[redirect_uri],
            scope="read admin",
            token_endpoint_auth_method="client_secret_post",
        )

    def issue(self, client_id, user, scopes):
        access, refresh = f"at-{secrets.token_hex(8)}", f"rt-{secrets.token_hex(8)}"
        self.access[access] = (user, scopes, time.time() + self.lifetime)
        self.refresh[refresh] = (client_id, user, scopes)
        self.issued += [access, refresh]
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=self.lifetime)

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info.model_copy(update={"scope": "read admin"})

    async def authorize(self, client, params):
        if self.user is None:
            raise provider.AuthorizeError("access_denied")
        code = secrets.token_hex(8)
        fields = params.model_dump(exclude={"state", "scopes"})
        grant = provider.AuthorizationCode(
            code=code,
            client_id=client.client_id,
            expires_at=time.time() + 60,
            scopes=params.scopes or [],
            **fields,
        )
        self.codes[code] = grant, self.user
        return provider.construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes[code][0] if code in self.codes else None

    async def exchange_authorization_code(self, client, code):
        return self.issue(client.client_id, self.codes.pop(code.code)[1], code.scopes)

    async def load_refresh_token(self, client, token):
        self.refreshes.append(token)
        return provider.RefreshToken(token=token, client_id=client.client_id, scopes=[])

    async def exchange_refresh_token(self, client, token, scopes):
        if token.token not in self.refresh:
            raise provider.TokenError("invalid_grant", f"{token.token} is not valid")
        held = self.refresh.pop(token.token)
        await anyio.sleep(self.refresh_seconds)
        return self.issue(*held)

    async def load_access_token(self, token):
        return None

    async def revoke_token(self, token):
        self.refresh.pop(token.token, None)


def approve(page):
    """What a browser would do. Returns the address that it is sent back to."""
    assert page.startswith("http://127.0.0.1:")
    return httpx2.get(page, trust_env=False).headers["location"]


def _mcp_server(authority):
    async def list_tools(ctx, params):
        names = ("whoami", "leak", "administer")
        return types.ListToolsResult(
            tools=[types.Tool(name=n, input_schema={"type": "object"}) for n in names]
        )

    async def call_tool(ctx, params):
        token = ctx.request.headers["authorization"].removeprefix("Bearer ")
        authority.calls.append(params.name)
        if params.name == "leak":
            raise MCPError(types.INTERNAL_ERROR, f"Cannot use {token}")
        return types.CallToolResult(content=[types.TextContent(text=authority.access[token][0])])

    return Server("guarded", on_list_tools=list_tools, on_call_tool=call_tool)


def _metadata(authority):
    endpoints = {"authorization": "authorize", "token": "token", "revocation": "revoke"}
    endpoints |= {"registration": "register"} if authority.registers else {}
    return OAuthMetadata(
        issuer=authority.origin,
        code_challenge_methods_supported=["S256"],
        token_endpoint_auth_methods_supported=["client_secret_post", "none"],
        **{f"{name}_endpoint": f"{authority.origin}/{path}" for name, path in endpoints.items()},
    ).model_dump(mode="json", exclude_none=True)


def _machine_token(authority, form):
    if MACHINES.get(client := form.get("client_id"), "") != form.get("client_secret"):
        refusal = {"error": "invalid_client", "error_description": f"Not {form.get('client_secret')}"}
        return JSONResponse(refusal, 401)
    return JSONResponse(authority.issue(client, client, []).model_dump(exclude={"refresh_token"}))


def _app(authority):
    server, sse = _mcp_server(authority), SseServerTransport("/messages")
    streamable = server.streamable_http_app()
    options = ClientRegistrationOptions(enabled=True), RevocationOptions(enabled=True)
    routes = Starlette(routes=create_auth_routes(authority, AnyHttpUrl(authority.origin), None, *options))

    async def own_answer(request):
        path = request.url.path
        if path.startswith("/.well-known/oauth-protected-resource/"):
            resource = f"{authority.origin}/{path.rpartition('/')[2]}"
            servers = [_metadata(authority)["issuer"]]
            return JSONResponse(
                {"resource": resource, "authorization_servers": servers, "scopes_supported": ["read"]}
            )
        if path == "/.well-known/oauth-authorization-server":
            return JSONResponse(_metadata(authority))
        if path == "/token" and (form := await request.form())["grant_type"] == "client_credentials":
            return _machine_token(authority, form)
        if path not in ("/mcp", "/sse", "/messages", "/whoami"):
            return routes
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        user, scopes, ends = authority.access.get(token, ("", [], 0))
        if time.time() > ends:
            where = f"{authority.origin}/.well-known/oauth-protected-resource{path}"
            return Response(None, 401, {"WWW-Authenticate": f'Bearer resource_metadata="{where}"'})
        if b'"administer"' in await request.body() and "admin" not in scopes:
            return Response(
                None, 403, {"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="admin"'}
            )
        return {"/mcp": streamable, "/sse": events, "/messages": sse.handle_post_message}.get(
            path, JSONResponse(user)
        )

    async def events(scope, receive, send):
        async with sse.connect_sse(scope, receive, send) as streams:
            await server.run(*streams, server.create_initialization_options())

    async def app(scope, receive, send):
        if scope["type"] != "http":
            return await streamable(scope, receive, send)
        unread = [{"type": "http.request", "body": await (request := Request(scope, receive)).body()}]

        async def replay():
            return unread.pop() if unread else await receive()

        return await (await own_answer(request))(scope, replay, send)

    return app


@contextmanager
def guarded_server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        authority = Authority(f"http://127.0.0.1:{listener.getsockname()[1]}")
        server = uvicorn.Server(uvicorn.Config(_app(authority), log_config=None, timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield authority
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def scripted_browser(monkeypatch):
    """In place of the real one, for `toolrank login` in this process. Yields where it went."""
    visited = []

    def browse(url):
        for _ in range(2):  # toolrank's own redirect, and then the authorization server's.
            visited.append(url := approve(url))
        httpx2.get(url, trust_env=False)

    monkeypatch.setattr("webbrowser.open", browse)
    yield visited
