"""What a store keeps of a source: enough to reach it again, and no secret.

Any value in a config file may be a secret, so its servers are kept as the file's path and read again at each
connection. What was typed on a command line has no other home, and is kept with variables for its secrets.
"""

import json
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from toolrank._errors import SourceError, ToolrankWarning
from toolrank._sources.credentials import read_oauth, unknown_oauth_settings
from toolrank._sources.mcp_config import read_config
from toolrank._sources.secrets import REFERENCE, is_reference, named_arguments, secrets_in, variable_name
from toolrank._sources.settings import ADDRESSES, Source
from toolrank._sources.switches import TOOL_KEYS, plain_key
from toolrank._tool import Tool

Record = Mapping[str, Any]

_PLAIN_URL = re.compile(r"(https?://[\w.-]+(:\d+)?|\$)(/(api|mcp|sse|v\d+|\$)?)*(\?\w+=\$(&\w+=\$)*)?")


class EntryRemovedError(SourceError):
    """A stored server is no longer in its config file."""


def to_record(source: Source) -> dict[str, Any]:
    if source.config_file is None:
        return {"folder": str(source.folder), "entry": _without_secrets(source)}
    entry = _portable(source)
    # As the store will return them, so that equal records compare equal.
    rules = {"rules": json.loads(json.dumps(source.rules))} if entry and source.rules else {}
    return {"folder": str(source.folder), "config_file": str(source.config_file), "entry": entry, **rules}


def from_record(name: str, record: Record) -> Source:
    folder, entry = Path(record.get("folder", ".")), record.get("entry", {})
    if "config_file" not in record:
        return Source(name, entry, folder)
    path = Path(record["config_file"])
    if not path.exists():
        if entry:
            return Source(name, entry, folder, path, record.get("rules", ()))
        raise SourceError(f"its settings are in {path}, which is not on this host; put the file there")
    for source in read_config(path, folder):
        if source.name == name:
            return source
    raise EntryRemovedError(f"it is no longer enabled in {path}; run `toolrank ingest`")


def switched_on(name: str, record: Record, tools: Sequence[Tool]) -> Sequence[Tool]:
    """Those of a source's tools that its settings leave on, as they are now."""
    try:
        return from_record(name, record).switched_on(tools)
    except EntryRemovedError:
        return ()


def is_server(record: Record) -> bool:
    return "config_file" in record or bool({"command", "url"} & record.get("entry", {}).keys())


def origin(record: Record) -> str:
    """Where a source was read from, for people to read."""
    entry = record.get("entry", {})
    command = " ".join([entry.get("command", ""), *entry.get("args", [])])
    return str(record.get("config_file") or entry.get("document") or entry.get("url") or command)


def _portable(source: Source) -> dict[str, Any]:
    """A copy of the entry for hosts without the file, if it is a bare URL and references only."""
    url, headers = str(source.entry.get("url")), source.entry.get("headers") or {}
    if (
        ":-" not in url
        and _PLAIN_URL.fullmatch(REFERENCE.sub("$", url))
        and isinstance(headers, Mapping)
        and all(is_reference(str(value)) for value in headers.values())
    ):
        kept = ("type", "url", "headers", "timeout", *TOOL_KEYS)
        return {
            key: value for key, value in source.entry.items() if plain_key(key) in kept
        } | _portable_oauth(source)
    return {}


def _portable_oauth(source: Source) -> dict[str, Any]:
    oauth = read_oauth(source.entry.get("oauth", source.entry.get("auth")))
    is_plain = not unknown_oauth_settings(oauth) and oauth.get("enabled") in (None, "true", "false")
    return {"oauth": oauth} if oauth and is_plain and is_reference(oauth.get("client_secret", "")) else {}


def _without_secrets(source: Source) -> dict[str, Any]:
    def masked(label: str, text: str, name: str = "") -> str:
        found = {secret for secret in secrets_in(text, name) if _is_literal(secret)}
        for count, secret in enumerate(sorted(found, key=lambda secret: (-len(secret), secret))):
            if secret in text:
                variable = _variable_for(secret, source.name, f"{label} {count or ''}")
                text = text.replace(secret, f"${{{variable}}}")
        return text

    entry = dict(source.entry)
    for key in entry.keys() & ADDRESSES:
        entry[key] = masked(key, entry[key])
    for key in entry.keys() & {"env", "headers"}:
        entry[key] = {name: masked(name, value, name) for name, value in entry[key].items()}
    if "args" in entry:
        arguments = enumerate(named_arguments(entry["args"]), 1)
        entry["args"] = [masked(f"arg {place}", value, flag) for place, (flag, value) in arguments]
    return entry


def _is_literal(secret: str) -> bool:
    return not is_reference(secret) and not os.path.exists(secret)  # noqa: PTH110 (never raises)


def _variable_for(secret: str, source: str, label: str) -> str:
    # With --header "X-Key: $KEY", the shell has filled in the very variable that should be kept.
    if len(secret) >= 8 and (holders := [name for name, value in os.environ.items() if value == secret]):
        return min(holders)
    variable = variable_name("toolrank", source, label)
    warnings.warn(
        f"{source}: its {label.strip()} seems to hold a secret, which is not stored. "
        f"Set {variable} to it for calls and later ingests, or write ${{NAME}} in its place",
        ToolrankWarning,
        stacklevel=2,
    )
    return variable
