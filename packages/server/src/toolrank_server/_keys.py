"""Bearer keys, and what each may do."""

import hashlib
import logging
import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from toolrank import UsageError
from toolrank.adapter.server import API_KEY_VARIABLE, Account
from toolrank_server._keys_file import DEFAULT_RIGHTS, Right, file_version, read_entries
from toolrank_server._policy import Policy, nearest

logger = logging.getLogger("toolrank")

_EVERY_RIGHT: frozenset[Right] = DEFAULT_RIGHTS | {"admin"}
_STRONG_LENGTH = 16
_STRONG_VARIETY = 6


@dataclass(frozen=True)
class Key:
    """Who is asking. It holds none of the secrets that prove it."""

    name: str
    rights: frozenset[Right] = DEFAULT_RIGHTS
    policy: Policy = field(default_factory=Policy)
    expires: datetime | None = None
    accounts: Mapping[str, Account] = field(default_factory=dict, hash=False)
    """Its own credentials, by source."""

    @property
    def is_expired(self) -> bool:
        return self.expires is not None and datetime.now(UTC) >= self.expires

    @property
    def is_admin(self) -> bool:
        """Whether, on the page, it may see everyone's activity and teach for everyone."""
        return "admin" in self.rights

    def narrow(self, sources: Collection[str] | None) -> Collection[str] | None:
        """Those of these sources that the key is limited to. None is all of them."""
        own = self.policy.sources
        if sources is None or own is None:
            return own if sources is None else sources
        return own.intersection(sources)

    def misspelt_upstream(self, source: str, sources: Collection[str]) -> str | None:
        """A name under `upstream` that is no source's, and was probably meant for this one."""
        strays = (name for name in self.accounts if name not in sources and source not in self.accounts)
        return next((name for name in strays if nearest(name, sources) == source), None)

    def scope(self, caller: str = "") -> str:
        """The name that examples and usage are kept under. A key's name has no slash, so none overlap."""
        if not self.name:
            return caller
        return f"key:{self.name}/{caller}" if caller else f"key:{self.name}"


OWNER = Key("", _EVERY_RIGHT)
"""Whoever reaches a server that has no keys: over stdio, or on loopback."""


class Keys:
    """The key in `TOOLRANK_API_KEY`, which may do everything, and those of a file."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.version = file_version(path)
        """That of the file, when it was last read."""
        self._keys = _load(path, may_be_empty=False)
        # Decided once, so that taking the last key out of the file locks the server rather than opens it.
        self._are_needed = bool(self._keys)

    def __bool__(self) -> bool:
        return self._are_needed

    def __iter__(self) -> Iterator[Key]:
        return iter({key.name: key for key in self._keys.values()}.values())

    def reload(self) -> None:
        """Read the file again. If that raises, the keys are as they were."""
        self.version = file_version(self.path)
        self._keys = _load(self.path, may_be_empty=True)

    def find(self, authorization: str) -> Key | None:
        """The key that an Authorization header holds, unless it has expired."""
        key = self.holder(authorization)
        return None if key is None or key.is_expired else key

    def holder(self, authorization: str) -> Key | None:
        """The key that an Authorization header holds, in force or not."""
        if not self._are_needed:
            return OWNER
        scheme, _, secret = authorization.partition(" ")
        return self._keys.get(_digest(secret)) if scheme.lower() == "bearer" else None


def _load(path: Path | None, *, may_be_empty: bool) -> Mapping[bytes, Key]:
    """By digest, so that the time a look-up takes says nothing about a secret."""
    keys: dict[bytes, Key] = {}
    names: set[str] = set()
    for key, secrets, place in _declared(path, may_be_empty):
        if key.name in names:
            raise UsageError(f"{place} has the same name as the key in {API_KEY_VARIABLE}")
        names.add(key.name)
        for secret in secrets:
            _check(secret.strip(), place)
            if (other := keys.setdefault(_digest(secret), key)) is not key:
                raise UsageError(f"{place} has the same secret as the key {other.name!r}")
        if key.is_expired:
            logger.warning("%s has expired", place)
    return keys


def _declared(path: Path | None, may_be_empty: bool) -> Iterator[tuple[Key, list[str], str]]:
    """Each key, its secrets, and where it was given."""
    if (secret := os.environ.get(API_KEY_VARIABLE)) is not None:
        yield Key("default", _EVERY_RIGHT), [secret], API_KEY_VARIABLE
    for name, entry in read_entries(path, may_be_empty=may_be_empty).items() if path else ():
        place = f"{path}: the key {name!r}"
        policy = Policy(entry.sources, entry.tools, entry.deny, entry.read_only)
        if "admin" in entry.allow and policy != Policy():
            raise UsageError(f"{place} is an admin, who sees every tool's activity. Take away its limits")
        key = Key(name, entry.allow, policy, entry.expires, _accounts(name, entry.upstream, place))
        yield key, [_filled(secret, place) for secret in entry.key], place


def _accounts(name: str, upstream: Mapping[str, object], place: str) -> dict[str, Account]:
    try:
        return {source: Account.read(name, written) for source, written in upstream.items()}
    except UsageError as error:
        raise UsageError(f"{place}: upstream: for each source, {error}") from None


def _check(secret: str, place: str) -> None:
    if not re.fullmatch(r"[!-~]+", secret):
        raise UsageError(f"{place} must be printable ASCII without spaces, and not empty")
    # Version 0.1 took any secret, and a server that started then still has to.
    if _is_weak(secret):
        logger.warning(
            "%s has a WEAK SECRET, which could be guessed. Replace it with one from `openssl rand -hex 32`",
            place,
        )


def _is_weak(secret: str) -> bool:
    """Short, repetitive, a run such as 0123456789, or a placeholder."""
    steps = [ord(after) - ord(before) for before, after in pairwise(secret)]
    return (
        len(secret) < _STRONG_LENGTH
        or len(set(secret)) < _STRONG_VARIETY
        or secret in (secret * 2)[1:-1]
        or sum(abs(step) <= 1 for step in steps) > 0.7 * len(steps)
        or bool(re.search(r"change.?(me|this)|password|replace.?me|your.?(api|key|secret)", secret, re.I))
    )


def _filled(secret: str, place: str) -> str:
    if not secret.strip().startswith("$"):
        return secret
    # A reference that was mistyped must not become a key that anyone can guess.
    if not (reference := re.fullmatch(r"\$\{(?:env:)?(\w+)\}", secret.strip())):
        raise UsageError(f"{place} starts with $, but is not a variable written as ${{NAME}}")
    if reference[1] not in os.environ:
        raise UsageError(f"{place} needs the environment variable {reference[1]}, which is not set")
    return os.environ[reference[1]]


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.strip().encode()).digest()
