"""The one place where bytes become JSON values.

Failures are `SourceError`s that give the name, line and cause, or `LimitError`s. They never quote the
text, since configs hold secrets.
"""

import json
import math
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import orjson

from toolrank._errors import LimitError, SourceError
from toolrank._limits import MAX_DEPTH, MAX_FILE_BYTES
from toolrank._paths import expand_home
from toolrank._unicode import well_formed

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
JSON_SUFFIXES = (".json", ".jsonc", *JSON_LINES_SUFFIXES)
SUFFIXES = (*JSON_SUFFIXES, ".yaml", ".yml")

# No catalogue within the size limit comes near this, and each takes some twenty times its bytes in memory.
_MAX_CONTAINERS = 5_000_000

_STARTS_AS_JSON = re.compile(r"\s*[{\[/]")
# Strings are matched so that they are stepped over. Unclosed ones match too, which keeps a scan linear.
_STRING = r'("(?:[^"\\]++|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|(?://|#)[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*+(?:[}}\]]|\Z))", re.DOTALL)
# Files joined with `cat` keep a byte order mark at each seam.
_LINE = re.compile(r"[^\ufeff \t\n].*")
_VISIBLE = re.compile(r"\S")
_LIKELY_CAUSES = {
    r"^```": "remove the Markdown fence",
    r"\xa0": "there is a no-break space",
    r"[\u201c\u201d]": "there are curly quotes",
}


def read_document(path: str | os.PathLike[str]) -> Any:
    """The value in a JSON or YAML file."""
    return parse_document(read_bytes(path), str(path))


def parse_request(body: bytes) -> Any:
    """The value in a request's body, which must be strict JSON. Otherwise `ValueError` or `LimitError`."""
    try:
        value = json.loads(body, parse_float=finite, parse_constant=finite)
    except RecursionError:
        raise too_deep("The request") from None
    may_be_deep = body.count(b"{") + body.count(b"[") > MAX_DEPTH
    return within_depth(value, "The request") if may_be_deep else value


def parse_document(data: bytes, name: str) -> Any:
    """The value in JSON or YAML bytes. Several values in a row give a list of them.

    JSON may have comments and trailing commas. `name` is the path or URL that the bytes came from.
    """
    text = decode(data, name)
    if not text or text.isspace():
        raise SourceError(f"{name} is empty")
    is_json = name.lower().endswith(JSON_SUFFIXES)
    values = None
    if is_json or _STARTS_AS_JSON.match(text):
        try:
            values = _parse_json(text, name)
        except SourceError:
            if not name.lower().endswith((".yaml", ".yml")):
                raise
    if values is None:
        from toolrank._sources.yaml_values import parse_yaml

        values = parse_yaml(text, name)
    if not values:
        raise SourceError(f"{name} is empty")
    return within_depth(values[0] if len(values) == 1 else values, name)


def read_json_lines(
    path: str | os.PathLike[str], on_error: Callable[[SourceError], None] | None = None
) -> Iterator[tuple[int, Any]]:
    """Each value in a JSON Lines file, after its line number. Blank lines and comments are passed over.

    A line that is not JSON raises, unless there is an `on_error` to take the error.
    """
    return parse_json_lines(read_bytes(path), str(path), on_error)


def parse_json_lines(
    data: bytes, name: str, on_error: Callable[[SourceError], None] | None = None
) -> Iterator[tuple[int, Any]]:
    text, number, end = decode(data, name), 1, 0
    for match in _LINE.finditer(text):
        number += text.count("\n", end, match.start())
        line, end = match[0], match.end()
        try:
            values = _parse_json(line, name, number)
        except SourceError as error:
            if on_error is None:
                raise
            on_error(error)
            continue
        may_be_deep = line.count("{") + line.count("[") > MAX_DEPTH
        for value in values:
            yield number, within_depth(value, f"{name}, line {number}") if may_be_deep else value


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        with Path(expand_home(path)).open("rb") as file:
            _check_size(os.fstat(file.fileno()).st_size, str(path))
            return file.read(MAX_FILE_BYTES + 1)  # A pipe has no size to check beforehand.
    except (OSError, ValueError) as error:
        raise SourceError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def likely_cause(text: str, line: int) -> str:
    """A note on what pasting has left near a syntax error, which is hard to see."""
    nearby = "\n".join(text.split("\n", line)[max(line - 2, 0) : line])
    return "".join(f" ({note})" for sign, note in _LIKELY_CAUSES.items() if re.search(sign, nearby, re.M))


def too_deep(name: str) -> LimitError:
    return LimitError(f"{name} is nested past the limit of {MAX_DEPTH} levels")


def _check_size(size: int, name: str) -> None:
    if size > MAX_FILE_BYTES:
        raise LimitError(f"{name} is past the limit of {MAX_FILE_BYTES // 2**20} MB for a file")


def decode(data: bytes, name: str) -> str:
    _check_size(len(data), name)
    if data.count(b"{") + data.count(b"[") > _MAX_CONTAINERS:
        raise LimitError(f"{name} is past the limit of {_MAX_CONTAINERS:,} objects and lists in a file")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SourceError(f"{name}, line {line}: not UTF-8 text. Save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _parse_json(text: str, name: str, first_line: int = 1) -> list[Any]:
    try:
        return [orjson.loads(text)]
    except orjson.JSONDecodeError:
        pass
    try:
        return list(_lenient_values(text))
    except json.JSONDecodeError as error:
        place = f"{name}, line {first_line + error.lineno - 1}, column {error.colno}"
        cause = error.msg.removesuffix(" at") + likely_cause(text, error.lineno)
        raise SourceError(f"{place}: not valid JSON: {cause}") from None
    except RecursionError:
        raise too_deep(name) from None
    except ValueError:
        raise SourceError(f"{name}: a number is too long to read") from None


def _lenient_values(text: str) -> Iterator[Any]:
    """Read JSON as people type it. What is not JSON is blanked out, so that errors keep their place."""
    for pattern in (_COMMENT, _TRAILING_COMMA):
        text = pattern.sub(lambda match: match[1] or _VISIBLE.sub(" ", match[0]), text)
    decoder = json.JSONDecoder(strict=False, parse_float=finite, parse_constant=finite)
    end = 0
    while start := _VISIBLE.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        yield well_formed(value)


def finite(text: str) -> float | None:
    """JSON has no infinity and no NaN, so they become null."""
    return number if math.isfinite(number := float(text)) else None


def within_depth(value: Any, name: str) -> Any:
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return value
    raise too_deep(name)
