"""Tools from files, folders and fetched documents."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from toolrank._errors import LimitError, SourceError, ToolrankWarning, UsageError
from toolrank._limits import MAX_TOOLS
from toolrank._paths import expand_home
from toolrank._sources.documents import (
    JSON_LINES_SUFFIXES,
    SUFFIXES,
    parse_document,
    parse_json_lines,
    read_bytes,
)
from toolrank._sources.openapi.operations import is_spec, tools_from_spec
from toolrank._sources.openapi.references import References
from toolrank._sources.openapi.values import mapping
from toolrank._sources.shapes import SCHEMA_KEYS, as_tool, unwrap
from toolrank._tool import Tool

_MAX_WARNINGS_PER_FILE = 20
_PACKAGE_FOLDERS = ("node_modules", "site-packages")

Warn = Callable[[str], None]
# Values by their place in a file, such as "line 3".
Entries = list[tuple[str, Any]]


def load_tools(path: str | os.PathLike[str], *, source: str | None = None) -> list[Tool]:
    """Read the tools in a tool list, an OpenAPI spec or an MCP client config, or in a folder of files.

    `source` defaults to each file's stem; an entry's own `id` and `source` stand. A bad entry is skipped
    with a `ToolrankWarning`. Reading a config starts its servers, so one inside a folder is skipped.
    """
    if not isinstance(path, (str, os.PathLike)) or path == "":
        raise UsageError(f"load_tools takes the path of a file or folder, not {path!r:.40}")
    path = Path(expand_home(path))
    if os.path.isdir(path):  # noqa: PTH112 (pathlib's raises on a name that is too long)
        return load_folder(path, source, lambda _, failure: _warn(f"Skipped a file: {failure}"))
    with _reporting(str(path)) as warn:
        values = _read(path, warn)
        if is_mcp_config(values[0][1]):
            from toolrank._sources.mcp_config import tools_from_config

            return tools_from_config(path)
        return _convert(values, path, path.stem, source, warn)


def tools_from_document(document: Any, *, source: str, name: str = "") -> list[Tool]:
    """Read a parsed tool list or spec, called `name` in messages. It can reach no file and start nothing."""
    with _reporting(name or source) as warn:
        if is_mcp_config(document):
            raise _NoTools("it is an MCP client config. Save it, check its commands, and load the file")
        return _convert([("", document)], None, source, source, warn)


def by_source(tools: Iterable[Tool], default: str) -> dict[str, list[Tool]]:
    """A folder, or an export, holds the tools of several sources."""
    groups: dict[str, list[Tool]] = {}
    for tool in tools:
        groups.setdefault(tool.source or default, []).append(tool)
    return groups


def is_mcp_config(document: Any) -> bool:
    if not isinstance(document, dict) or is_spec(document) or isinstance(document.get("tools"), list):
        return False
    projects = document.get("projects")
    scopes = [document, document.get("mcp"), *(projects.values() if isinstance(projects, dict) else ())]
    return any(
        isinstance(scope, dict) and ("mcpServers" in scope or isinstance(scope.get("servers"), dict))
        for scope in scopes
    ) or is_opencode_config(document)


def is_opencode_config(document: dict[str, Any]) -> bool:
    """It keeps its servers right under `mcp`."""
    entries = mapping(document.get("mcp")).values()
    return any(mapping(entry).keys() & {"command", "url", "enabled"} for entry in entries)


class _NoTools(Exception):
    """Why a document gave no tools. `_reporting` adds the document's name."""


@contextmanager
def _reporting(name: str) -> Iterator[Warn]:
    """Collect what is skipped in one document, and warn of it at the end, each thing once."""
    problems: dict[str, None] = {}
    try:
        yield lambda problem: problems.setdefault(problem)
    except _NoTools as cause:
        raise SourceError(f"{name} has no tools: {next(iter(problems), cause)}") from None
    for problem in list(problems)[:_MAX_WARNINGS_PER_FILE]:
        _warn(f"{name}: {problem}")
    if len(problems) > _MAX_WARNINGS_PER_FILE:
        _warn(f"{name}: and {len(problems) - _MAX_WARNINGS_PER_FILE:,} more problems")


def _warn(message: str) -> None:
    warnings.warn(message, ToolrankWarning, stacklevel=2)


def load_folder(folder: Path, source: str | None, on_error: Callable[[str, str], object]) -> list[Tool]:
    """For each file that cannot be read, `on_error` gets the name of its source, and the cause."""
    tools: list[Tool] = []
    for path, stem in _files_in(folder).items():
        try:
            with _reporting(str(path)) as warn:
                values = _read(path, warn)
                if is_mcp_config(values[0][1]):
                    warn("skipped, since reading an MCP config starts its servers. Name the file itself")
                elif _holds_tools(values):
                    tools += _convert(values, path, stem, source, warn, folder)
        except (SourceError, LimitError) as error:
            on_error(source or stem, str(error))
        _check_count(len(tools), folder)
    with _reporting(str(folder)) as warn:
        if not tools:
            raise _NoTools("no JSON, JSON Lines or YAML file in it is a tool list or an OpenAPI spec")
        return _unique(tools, warn)


def _files_in(folder: Path) -> dict[Path, str]:
    """Documents in a fixed order, each with its stem, led by its folders where another folder has it too."""
    paths = []
    for parent, folders, names in os.walk(folder, onerror=lambda error: _warn(f"Skipped a folder: {error}")):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _PACKAGE_FOLDERS]
        paths += [
            Path(parent, name)
            for name in names
            if not name.startswith(".") and name.lower().endswith(SUFFIXES)
        ]
    paths = sorted(filter(os.path.isfile, paths))
    uses = Counter(stem for _, stem in {(path.parent, path.stem) for path in paths})
    return {
        path: "-".join(path.relative_to(folder).with_suffix("").parts) if uses[path.stem] > 1 else path.stem
        for path in paths
    }


def _read(path: Path, warn: Warn) -> Entries:
    data = read_bytes(path)
    if path.suffix.lower() not in JSON_LINES_SUFFIXES:
        return [("", parse_document(data, str(path)))]
    lines: Entries = []
    problems: list[str] = []

    def skip(error: SourceError) -> None:
        problems.append(f"skipped {str(error).removeprefix(f'{path}, ')}")
        if len(problems) > MAX_TOOLS:
            raise error

    for number, value in parse_json_lines(data, str(path), skip):
        lines.append((f"line {number}", value))
        _check_count(len(lines), path)
    if problems or not lines:
        try:  # The file may be indented JSON under this suffix.
            return [("", parse_document(data, str(path)))]
        except SourceError:
            if not lines:
                raise
    for problem in problems:
        warn(problem)
    return lines


def _check_count(count: int, name: object) -> None:
    if count > MAX_TOOLS:
        raise LimitError(f"{name} is past the limit of {MAX_TOOLS:,} tools")


def _convert(
    values: Entries, path: Path | None, stem: str, source: str | None, warn: Warn, folder: Path | None = None
) -> list[Tool]:
    source_name = stem if source is None else source
    if is_spec(document := values[0][1]):
        try:
            tools = tools_from_spec(document, source_name, References(document, path, folder), warn)
        except LimitError as error:
            raise LimitError(f"{path or stem}: {error}") from None
        if not tools and document.get("paths") != {}:
            raise _NoTools("the spec has no operations under `paths`")
    else:
        entries = list(islice(_all_entries(values), MAX_TOOLS + 1))
        _check_count(len(entries), path or stem)
        tools = list(_listed_tools(entries, source_name, bool(source), warn))
        if entries and not tools:
            raise _NoTools
    return _unique(tools, warn)


def _all_entries(values: Entries) -> Iterator[tuple[str, Any]]:
    return (entry for place, value in values for entry in _entries(place, value))


def _entries(place: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Step into whatever wraps definitions: lists, `tools/list` replies, requests and namespaces."""
    if isinstance(value, list):
        for number, item in enumerate(value, 1):
            yield from _entries(f"{place}, entry {number}".removeprefix(", "), item)
    elif not isinstance(value, dict) or _has_schema(value):
        yield place, value
    elif isinstance(tools := value.get("tools"), dict):
        named = [{"name": name, **item} if isinstance(item, dict) else item for name, item in tools.items()]
        yield from _entries(place, named)
    elif wrapper := next((key for key in ("tools", "functions", "result") if key in value), None):
        yield from _entries(place, value[wrapper])
    else:
        yield place, value


def _listed_tools(entries: Entries, source: str, is_chosen: bool, warn: Warn) -> Iterator[Tool]:
    for place, entry in entries:
        if not place and not _looks_like_tool(entry):
            raise _NoTools("expected a list of tools, a `tools/list` reply, an OpenAPI spec or an MCP config")
        if is_chosen and isinstance(entry, dict) and entry.get("source") == "":
            entry = {**entry, "source": source}
        try:
            yield as_tool(entry, source)
        except UsageError as error:
            warn(f"skipped {place or 'its one entry'}: {error}")


def _holds_tools(values: Entries) -> bool:
    """Tell a catalogue from its neighbours in a folder: a `package.json`, a fragment of a spec."""
    if is_spec(document := values[0][1]):
        return bool(document.get("paths"))
    entries = islice(_all_entries(values), MAX_TOOLS)
    return any(_looks_like_tool(entry) and (place or _has_schema(entry)) for place, entry in entries)


def _looks_like_tool(entry: Any) -> bool:
    if not isinstance(entry, dict):
        return False
    fields = unwrap(entry)
    # An OpenAPI parameter has a name and a description too.
    return "name" in fields and "in" not in fields and ("description" in fields or _has_schema(entry))


def _has_schema(entry: dict[str, Any]) -> bool:
    return any(isinstance(unwrap(entry).get(key), dict) for key in SCHEMA_KEYS)


def _unique(tools: Iterable[Tool], warn: Warn) -> list[Tool]:
    by_id: dict[str, Tool] = {}
    for tool in tools:
        if by_id.setdefault(tool.id, tool) is not tool:
            warn(f"skipped a duplicate of the id {tool.id!r}; the first one stands")
    return list(by_id.values())
