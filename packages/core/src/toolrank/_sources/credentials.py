"""Who toolrank is to a source: a config's `oauth` settings, and a caller's own credentials."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from toolrank._errors import SourceError, UsageError

if TYPE_CHECKING:
    from toolrank._sources.settings import Settings

MACHINE_GRANT = "client_credentials"

# By their letters alone, since each client has its own case and separators.
_OAUTH_SETTINGS = {
    "clientid": "client_id",
    "clientsecret": "client_secret",
    "scope": "scopes",
    "scopes": "scopes",
    "issuer": "issuer",
    "grant": "grant",
    "granttype": "grant",
    "callbackport": "callback_port",
    "redirecturi": "redirect_uri",
    "enabled": "enabled",
}
_ACCOUNT_SHAPE = "give `login`, or any of headers, env and oauth, each with names and their values"

_Pairs = tuple[tuple[str, str], ...]


class LoginNeededError(SourceError):
    """A server wants a person to sign in."""


def read_oauth(written: object) -> dict[str, str]:
    """An entry's `oauth`, in one spelling and as text. Settings that toolrank lacks keep their names."""
    if not isinstance(written, Mapping):
        written = {"enabled": written}
    return {
        _OAUTH_SETTINGS.get(re.sub(r"[_-]", "", name).lower(), name): _as_text(value)
        for name, value in written.items()
        if value is not None
    }


def unknown_oauth_settings(oauth: Mapping[str, str]) -> list[str]:
    return sorted(oauth.keys() - _OAUTH_SETTINGS.values())


@dataclass(frozen=True)
class Account:
    """One caller's credentials for one source. With none given, they are those of its own login."""

    name: str
    headers: _Pairs = field(default=(), repr=False)
    env: _Pairs = field(default=(), repr=False)
    oauth: _Pairs = field(default=(), repr=False)

    @classmethod
    def read(cls, name: str, written: object) -> Self:
        """Raises `UsageError`, which quotes nothing that was written."""
        if isinstance(written, str) and written.strip().lower() == "login":
            return cls(name)
        parts = (
            {part.lower(): values for part, values in written.items()} if isinstance(written, dict) else {}
        )
        if (
            not parts
            or not parts.keys() <= {"headers", "env", "oauth"}
            or not all(map(_is_table, parts.values()))
        ):
            raise UsageError(_ACCOUNT_SHAPE)
        if "oauth" in parts:
            oauth = parts["oauth"] = read_oauth(parts["oauth"]) | {"grant": MACHINE_GRANT}
            if unknown_oauth_settings(oauth) or not (oauth.get("client_id") and oauth.get("client_secret")):
                raise UsageError(
                    "oauth takes a client_id and a client_secret, and optionally scopes and issuer"
                )
        pairs = {part: tuple((k, _as_text(v)) for k, v in values.items()) for part, values in parts.items()}
        return cls(name, **pairs)

    def applied_to(self, settings: "Settings") -> "Settings":
        """A source's settings with these credentials. One that has no place there is an error."""
        signs_in = self.oauth or not (self.headers or self.env)
        if settings.is_process and (self.headers or signs_in):
            raise SourceError(f"it is a local process, so the key {self.name!r} can only give it `env`")
        if not settings.is_process and (self.env or (signs_in and not settings.url)):
            ways = "`headers`, `oauth` or `login`" if settings.url else "`headers`"
            raise SourceError(f"it is reached over HTTP, so the key {self.name!r} can only give it {ways}")
        replaced = {name.lower() for name, _ in self.headers} | ({"authorization"} if signs_in else set())
        headers = {name: value for name, value in settings.headers.items() if name.lower() not in replaced}
        oauth = {name: value for name, value in settings.oauth.items() if name not in ("grant", "enabled")}
        own = {"headers": headers | dict(self.headers), "env": settings.env | dict(self.env)}
        return settings.model_copy(update=own | {"oauth": oauth | dict(self.oauth)})


def _is_table(values: object) -> bool:
    return (
        isinstance(values, dict)
        and bool(values)
        and not any(value is None or isinstance(value, dict) for value in values.values())
    )


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
