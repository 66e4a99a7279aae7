"""The MCP config files of Claude Desktop, Claude Code, Cursor, VS Code, Gemini CLI and opencode."""

import os
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from toolrank._errors import SourceError, ToolrankWarning
from toolrank._paths import expand_home
from toolrank._sources.documents import JSON_LINES_SUFFIXES, parse_document, read_bytes, read_document
from toolrank._sources.files import is_mcp_config, is_opencode_config
from toolrank._sources.openapi.values import mapping, sequence
from toolrank._sources.reading import read_sources
from toolrank._sources.settings import Source
from toolrank._sources.switches import client_rules, is_server_on
from toolrank._tool import Tool

# OpenAPI has `servers` too, as a list.
_ROOT_KEY_TEXT = re.compile(rb"servers['\"]?\s*:(?!\s*[\[-])|\bmcp['\"]?\s*:", re.IGNORECASE)
_OPENCODE_VARIABLE = re.compile(r"(?<!\$)(?=\{(?:env|file):)")


def is_config_file(path: str | os.PathLike[str]) -> bool:
    """Tell without parsing most other files, which may be large and are about to be parsed anyway."""
    if not os.path.isfile(expand_home(path)):  # noqa: PTH113 (pathlib raises on odd text)
        return False
    if os.fspath(path).lower().endswith(JSON_LINES_SUFFIXES):
        return False
    data = read_bytes(path)
    return bool(_ROOT_KEY_TEXT.search(data.replace(b"\0", b""))) and is_mcp_config(
        parse_document(data, str(path))
    )


def read_config(path: Path, folder: Path | None = None) -> list[Source]:
    """The enabled servers of a config. A faulty entry fails when it is used, so that the others still work.

    `folder` is the project that the servers belong to; by default, the one that holds the file.
    """
    path = Path(expand_home(path)).absolute()
    document = read_document(path)
    if not is_mcp_config(document):
        raise SourceError(f"{path} is not an MCP config: it has no 'mcpServers' or 'servers' object")
    if not isinstance(document.get("mcpServers") or {}, Mapping):
        raise SourceError(f"{path}: 'mcpServers' must be an object, with each server under its name")
    projects = mapping(document.get("projects"))
    has_projects = any(_servers(project) is not None for project in projects.values())
    folder = folder or (Path.cwd() if has_projects else _workspace(path))
    project = mapping(projects.get(str(folder)))
    entries = {**(_servers(document) or {}), **(_servers(project) or {})}
    scopes = [document, project, *_settings_beside(path, folder)]
    inputs = sequence(document.get("inputs") or mapping(document.get("mcp")).get("inputs"))
    defaults = {
        str(i.get("id")): str(i["default"]) for i in map(mapping, inputs) if i.get("default") is not None
    }
    return [
        Source(str(name), mapping(entry), folder, path, client_rules(str(name), scopes), defaults)
        for name, entry in entries.items()
        if is_server_on(str(name), entry, scopes) and not _serves_this_file(entry, path)
    ]


def tools_from_config(path: str | os.PathLike[str]) -> list[Tool]:
    """Start each server, list its tools and stop it. One that fails is a warning, unless they all do."""
    readings = read_sources(read_config(Path(path)))
    failures = [f"{reading.source.name}: {reading.failure}" for reading in readings if reading.failure]
    if failures and len(failures) == len(readings):
        raise SourceError("\n".join([f"No server in {path} could be read.", *failures]))
    for failure in failures:
        warnings.warn(f"Skipped {failure}", ToolrankWarning, stacklevel=2)
    return [tool for reading in readings for tool in reading.tools]


def _servers(document: object) -> Mapping[str, Any] | None:
    if not isinstance(document, dict):
        return None
    for key in ("mcpServers", "servers"):
        if isinstance(servers := document.get(key), Mapping):
            return servers
    if (servers := _servers(document.get("mcp"))) is not None:  # VS Code's settings.json
        return servers
    if is_opencode_config(document):
        return {name: _from_opencode(mapping(entry)) for name, entry in document["mcp"].items()}
    return None


def _from_opencode(written: dict[str, Any]) -> dict[str, Any]:
    entry: dict[str, Any] = _with_dollars(written)
    if isinstance(command := entry.get("command"), list) and command:
        entry |= {"command": command[0], "args": command[1:]}
    if "environment" in entry:
        entry["env"] = entry.pop("environment")
    # A remote server may speak either transport, and the timeout is for listing tools, not for a call.
    return {key: value for key, value in entry.items() if key not in ("type", "timeout")}


def _with_dollars(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_dollars(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_dollars, value))
    return _OPENCODE_VARIABLE.sub("$", value) if isinstance(value, str) else value


def _settings_beside(path: Path, folder: Path) -> list[dict[str, Any]]:
    """Claude Code and Cursor keep what is switched off apart from the servers."""
    home = Path(expand_home("~"))
    files = []
    if path.name in (".mcp.json", ".claude.json"):
        files = [home / ".claude/settings.json", home / ".claude.json"]
        files += [folder / ".claude/settings.json", folder / ".claude/settings.local.json"]
    elif path.parent.name == ".cursor":
        files = [path.with_name("cli.json"), path.with_name("cli-config.json")]
    documents = [
        mapping(read_document(file))
        for file in files
        if file != path and os.path.isfile(file) and file.stat().st_size  # noqa: PTH113 (never raises)
    ]
    return documents + [mapping(mapping(each.get("projects")).get(str(folder))) for each in documents]


def _workspace(path: Path) -> Path:
    return path.parent.parent if path.parent.name in (".cursor", ".vscode") else path.parent


def _serves_this_file(entry: object, path: Path) -> bool:
    """A gateway that is listed in the config it reads would start itself without end."""
    line = f"{entry.get('command')} {entry.get('args')}" if isinstance(entry, Mapping) else ""
    found = all(word in line for word in ("toolrank", "serve", "--stdio", "--from", path.name))
    if found:
        warnings.warn(
            f"{path}: skipped the entry that starts toolrank on this file", ToolrankWarning, stacklevel=2
        )
    return found
