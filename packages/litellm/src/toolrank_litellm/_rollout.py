"""Which requests toolrank is off for, only watches (shadow), or selects for (live)."""

import hashlib
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple, TypeAlias

from toolrank import UsageError
from toolrank.adapter import Json, log_once

SWITCH = "toolrank"

Setting: TypeAlias = Literal["off", "shadow", "live"] | float
"""A number is the share of conversations that are live. The rest are in shadow mode."""

_WORDS: dict[str, Setting] = {
    "live": "live",
    "shadow": "shadow",
    **dict.fromkeys(("off", "false", "no", "0"), "off"),
}
_NO_OPINION = ("none", "", "true", "on", "yes", "1")
_SETTINGS = "off, shadow, live or a percentage such as 25%"
# The fields of the proxy's metadata that a rule's pattern is tried on.
_SUBJECTS = {
    "key": ("user_api_key_alias", "user_api_key_hash"),
    "team": ("user_api_key_team_alias", "user_api_key_team_id"),
    "model": ("model_group", "model"),
}
_RULE = re.compile(r"(?:(key|team|model)\s*:\s*(.+?)\s*=)?([^=]+)", re.IGNORECASE)


class _Rule(NamedTuple):
    fields: tuple[str, ...]
    pattern: str
    setting: Setting


class Rollout:
    """Rules such as `key:ci=off, team:search=live, model:gpt-*=25%, shadow`. The first that fits decides."""

    def __init__(self, rules: str, *, shadow: bool) -> None:
        if not isinstance(rules, str):
            raise UsageError("rollout must be a string, such as 'team:search=live, shadow'")
        self._rules: list[_Rule] = []
        self._default: Setting = "shadow" if shadow else "live"
        for rule in filter(None, map(str.strip, re.split(r"[,;\n]", rules))):
            match = _RULE.fullmatch(rule)
            if not match or (setting := _read(match[3])) is None:
                raise UsageError(
                    f"The rollout (TOOLRANK_ROLLOUT) has {rule!r}. A rule is {_SETTINGS}, "
                    "alone or after key:NAME=, team:NAME= or model:NAME="
                )
            if match[1]:
                self._rules.append(_Rule(_SUBJECTS[match[1].lower()], match[2], setting))
            else:
                self._default = setting

    def setting(self, metadata: Json, model: str) -> Setting:
        """The request has the first say, then the metadata of its key and of its team, then the rules."""
        for place in (metadata, *map(metadata.get, ("user_api_key_metadata", "user_api_key_team_metadata"))):
            said = str(place.get(SWITCH) if isinstance(place, Mapping) else None)
            if (setting := _read(said)) is not None:
                return setting
            if said.strip().lower() not in _NO_OPINION:
                error = UsageError(f"{said!r:.40} is not {_SETTINGS}")
                log_once(f'The value of "{SWITCH}" in metadata is ignored', error)
        known = {**metadata, "model": model}
        for fields, pattern, setting in self._rules:
            if any(known.get(field) and fnmatchcase(str(known[field]), pattern) for field in fields):
                return setting
        return self._default


def lot_of(caller: str, body: Json, metadata: Json) -> float:
    """A number from 0 to 1 that is the same for all of a conversation's requests, in every worker."""
    history = body.get("messages") or body.get("input") or ""
    asked = (
        item.get("content") for item in history if isinstance(item, Mapping) and item.get("role") == "user"
    )
    opening = history if isinstance(history, str) else _words(next(asked, ""))
    identity = ascii([caller, body.get("user"), metadata.get("session_id") or opening.strip()])
    return int.from_bytes(hashlib.sha256(identity.encode()).digest()[:6]) / 2**48


def _words(content: Any) -> str:
    """Clients move cache marks from one message to the next, and turn a string into parts to hold one."""
    if isinstance(content, list):
        return "".join(str(part.get("text") or "") for part in content if isinstance(part, Mapping))
    return str(content)


def _read(text: str) -> Setting | None:
    text = text.strip().lower()
    if (percent := re.fullmatch(r"(\d+(?:\.\d+)?) ?%", text)) and float(percent[1]) <= 100:
        return float(percent[1]) / 100
    return _WORDS.get(text)
