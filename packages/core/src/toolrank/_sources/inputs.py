"""What `toolrank ingest` was given, as sources."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from toolrank._errors import UsageError
from toolrank._paths import expand_home
from toolrank._sources.documents import SUFFIXES
from toolrank._sources.mcp_config import is_config_file, read_config
from toolrank._sources.secrets import secrets_in
from toolrank._sources.settings import Source, is_url

_LAUNCHER = re.compile(r"(ba)?sh|bunx?|deno|dlx|docker|node|npx|pipx|pnpm|python[\d.]*|run|uvx?")
_FLAGS = {
    "name": "--name",
    "base_url": "--base-url",
    "headers": "--header",
    "allow_writes": "--allow-writes",
    "env": "--env",
    "include": "--include",
    "exclude": "--exclude",
}


def split_inputs(words: Sequence[str]) -> list[str]:
    """Several inputs, or the words of one command, as they come after `--`."""
    if len(words) > 1 and _is_command(words):
        return [shlex.join(words)]
    return list(words)


def sources_from(inputs: Sequence[str], options: Mapping[str, Any]) -> tuple[list[Source], list[Path]]:
    """The sources, and the config files among the inputs. `options` are for the one that is not a config."""
    options = {key: value for key, value in options.items() if value}
    configs = {text: _absolute(text) for text in inputs if not is_url(text) and is_config_file(text)}
    others = [text for text in dict.fromkeys(inputs) if text not in configs]
    if options and len(others) != 1:
        raise UsageError(
            f"{_FLAGS[next(iter(options))]} describes one spec, URL or command, so give exactly one. "
            "The servers of a config take their settings from the file"
        )
    sources = [source for path in configs.values() for source in read_config(path)]
    return [*sources, *(_source(text, options) for text in others)], list(configs.values())


def _source(text: str, options: Mapping[str, Any]) -> Source:
    entry: dict[str, Any]
    if is_url(text) or text.startswith("${"):
        name, entry = _from_url(text, is_api=bool(options.keys() & {"base_url", "allow_writes"}))
    elif command := _command(text):
        name, entry = _name_of_command(command), {"command": command[0], "args": command[1:]}
    else:
        name, entry = _absolute(text).stem, {"document": str(_absolute(text))}
    unusable = {"base_url", "allow_writes", "headers"} if "command" in entry else {"env"}
    if wrong := sorted(unusable & options.keys()):
        kind = "a command" if "command" in entry else "a file or URL"
        raise UsageError(f"{_FLAGS[wrong[0]]} does not apply to {kind}")
    if "base_url" in options and not (is_url(options["base_url"]) or options["base_url"].startswith("${")):
        raise UsageError("--base-url must start with http:// or https://")
    return Source(options.get("name", name), {**entry, **options})


def _from_url(url: str, *, is_api: bool) -> tuple[str, dict[str, str]]:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise UsageError("That URL cannot be read; check its host") from None
    path = PurePosixPath(parts.path)
    labels = [label for label in (parts.hostname or "").split(".") if label not in ("api", "mcp", "www")]
    host = re.sub(r"\W+", "-", ".".join(labels) if "".join(labels).isdigit() else next(iter(labels), "api"))
    if path.suffix.lower() in SUFFIXES:
        return path.stem, {"document": url}
    if is_api:
        return host, {"document": url}
    return host, {"url": url} if path.name in ("mcp", "sse") else {"url": url, "document": url}


def _command(text: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError:
        return []
    return words if words and not _is_data(text) and _is_command(words) else []


def _is_command(words: Sequence[str]) -> bool:
    first, *rest = words
    if is_url(first) or first.lower().endswith(SUFFIXES) or _is_data(first):
        return False
    # With flags it is a command even if the program is missing, and its words must not become names.
    return bool(shutil.which(first)) or any(word.startswith("-") for word in rest)


def _is_data(path: str) -> bool:
    """Whether this is a folder or a file, and not a program named by its path."""
    return os.path.exists(path) and shutil.which(path) != path  # noqa: PTH110 (never raises)


def _name_of_command(command: Sequence[str]) -> str:
    """`npx -y @scope/server-git@1.2` is `server-git`."""
    for word in command:
        name = re.sub(r"(@|==|:).*|\.(exe|js|mjs|py|sh)$", "", Path(word).name)
        is_plain = re.fullmatch(r"[a-z][\w.-]*", name) and not any(secrets_in(word))
        if is_plain and not _LAUNCHER.fullmatch(name):
            return name
    return Path(command[0]).stem


def _absolute(text: str) -> Path:
    return Path(expand_home(text)).absolute()
