"""OAuth with an MCP server. The SDK speaks the protocol, and lets one process at a time refresh a token."""

import os
import re
import shlex
import warnings
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import httpx2
from mcp.client import oauth
from mcp.client.oauth import OAuthError

from toolrank._errors import SourceError, ToolrankWarning
from toolrank._paths import logins_dir
from toolrank._sources.credentials import MACHINE_GRANT, LoginNeededError, unknown_oauth_settings
from toolrank._sources.secrets import Redactor
from toolrank._sources.settings import Settings, Source

_PERSON_GRANT = "authorization_code"


class SignIn:
    """`auth` sends and refreshes the tokens that are stored. Only `log_in` ever involves a person."""

    def __init__(self, source: Source, settings: Settings, redactor: Redactor) -> None:
        self._source, self._redactor = source, redactor
        self._url, self._options, self._has_headers = settings.url, settings.oauth, bool(settings.headers)
        grant = self._options.get("grant", _PERSON_GRANT).lower().replace("-", "_")
        self.is_machine = grant == MACHINE_GRANT
        if grant not in (_PERSON_GRANT, MACHINE_GRANT):
            raise SourceError(f"its oauth grant must be {_PERSON_GRANT} or {MACHINE_GRANT}")
        if self.is_machine and not (self._options.get("client_id") and self._options.get("client_secret")):
            raise SourceError(f"its oauth grant {MACHINE_GRANT} needs a clientId and a clientSecret")
        for name in unknown_oauth_settings(self._options):
            warnings.warn(f"{source.name}: oauth has no setting {name!r}", ToolrankWarning, stacklevel=2)
        # A machine can always ask for another token, and so needs no file.
        self._store = oauth.InMemoryOAuthStore() if self.is_machine else _Logins()
        self._issuer = self._options.get("issuer")
        try:
            self._plain = self._plain_settings()
            self.auth = self._auth(self._server_settings)
        except (ValueError, OAuthError) as error:
            raise SourceError(f"its url or oauth settings are wrong: {error}") from None

    async def log_in(
        self, open_url: Callable[[str], Awaitable[object]], scopes: Sequence[str], seconds: float
    ) -> None:
        """Have a person sign in. `open_url` gets a loopback address that redirects to the server's page."""
        more = {"error": "insufficient_scope", "scope": " ".join(scopes)}
        challenge = oauth.Challenge(server_url=self._url, params=more) if scopes else None
        if "client_id" in self._options:
            self._issuer = self._issuer or await self._discover_issuer()
        await oauth.authorize_in_browser(self.auth, challenge, open_url=open_url, timeout=seconds)

    async def note_token(self, request: httpx2.Request) -> None:
        """A server's error may quote the token that it was sent."""
        self._redactor.add_secrets_in(request.headers.get("authorization", ""), "authorization")

    def explain(self, error: OAuthError) -> SourceError:
        if isinstance(error, oauth.PreRegistrationRequiredError):
            return SourceError(
                f"{error.issuer} does not register clients by itself. Register one there with the "
                "redirect URI http://localhost:8766/callback, and add this to the server's entry: "
                '"oauth": {"clientId": "ITS ID", "callbackPort": 8766}'
            )
        if self.is_machine or not isinstance(error, oauth.AuthorizationRequiredError):
            return SourceError(self._redactor(f"signing in failed: {error}"))
        if error.reason == "insufficient_scope":
            return LoginNeededError(
                f"it needs a login with more scopes: run {self._command(error.challenge)}"
            )
        if error.reason != "no_tokens":
            return LoginNeededError(f"it needs a login, as the last one has ended: run {self._command()}")
        if self._offers_oauth(error):
            return LoginNeededError(f"it needs a login: run {self._command()}")
        return SourceError("the server answered 401 Unauthorized; check its headers")

    def _offers_oauth(self, error: oauth.AuthorizationRequiredError) -> bool:
        """A server that wants a fixed key answers 401 too."""
        if self._options or (error.challenge and error.challenge.resource_metadata_url):
            return True
        return not self._has_headers and bool(error.response and "www-authenticate" in error.response.headers)

    def _command(self, lacking: oauth.Challenge | None = None) -> str:
        source = self._source
        words = [source.name if source.config_file else source.entry.get("url", source.name)]
        if source.config_file and source.config_file.exists():
            words += ["--from", str(source.config_file)]
        if source.account:
            words += ["--key", source.account.name]
        if lacking and lacking.scopes:
            words += ["--scope", " ".join(lacking.scopes)[:500]]
        return self._redactor(f"`toolrank login {shlex.join(words)}`")

    def _auth(
        self, settings: "oauth.ServerSettingsLookup | dict[str, oauth.ServerSettings]"
    ) -> oauth.UserAuth:
        user = f"key:{self._source.account.name}" if self._source.account else "local"
        app = oauth.OAuthApp("toolrank", store=self._store, server_settings=settings)
        return app.auth(self._url, user_id=user)

    def _plain_settings(self) -> oauth.ServerSettings:
        port, scopes = self._options.get("callback_port"), self._options.get("scopes")
        redirect = self._options.get("redirect_uri") or (
            f"http://localhost:{int(port)}/callback" if port else None
        )
        return oauth.ServerSettings(
            issuer=self._issuer,
            scopes=None if scopes is None else scopes.replace(",", " ").split(),
            redirect_uri=redirect,
            allow_fixed_redirect_uri=bool(redirect),
        )

    async def _server_settings(self, context: oauth.AuthContext) -> oauth.ServerSettings:
        """A given client belongs to one issuer, which most configs leave to be found."""
        if not (client_id := self._options.get("client_id")):
            return self._plain
        if not self._issuer and self.is_machine:
            self._issuer = await self._discover_issuer()
        elif not self._issuer:
            if (tokens := await self._auth({self._url: self._plain}).get_tokens()) is None:
                return self._plain
            self._issuer = tokens.authorization_server.issuer
        secret = self._options.get("client_secret") or None
        client = oauth.RegisteredClient(issuer=self._issuer, client_id=client_id, client_secret=secret)
        if self.is_machine:
            return replace(
                self._plain, client=client, grant=oauth.client_credentials, scopes=self._plain.scopes or ()
            )
        return replace(self._plain, client=client)

    async def _discover_issuer(self) -> str:
        return (await self._auth({self._url: self._plain}).discover()).authorization_server.issuer


def sign_in_for(source: Source, settings: Settings, redactor: Redactor) -> SignIn | None:
    """None for a server that is given its credentials in another way."""
    has_password = re.match(r"\w+://[^/?#]*@", settings.url)
    return SignIn(source, settings, redactor) if settings.may_sign_in and not has_password else None


def logins_version() -> object:
    """A value that changes when any process signs in."""
    with suppress(OSError):
        return sorted((file.name, file.stat().st_mtime_ns) for file in logins_dir().iterdir())
    return None


class _Logins(oauth.FileOAuthStore):
    """Makes no file until there is a login, since most servers need none and a home may be read-only."""

    def __init__(self) -> None:
        self._folder = logins_dir()
        super().__init__(self._folder, encryption_key=None)

    async def get(self, key: oauth.StoreKey) -> str | None:
        return await super().get(key) if os.path.isdir(self._folder) else None  # noqa: ASYNC240, PTH112 (never raises)
