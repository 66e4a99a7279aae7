"""The format of a keys file."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypeAlias

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from toolrank import UsageError
from toolrank.adapter.server import read_document
from toolrank_server._policy import did_you_mean

logger = logging.getLogger("toolrank")

Right: TypeAlias = Literal["search", "call", "admin"]

DEFAULT_RIGHTS: frozenset[Right] = frozenset(("search", "call"))
_SHAPE = 'map each name to its settings: {"support": {"key": "${SUPPORT_KEY}", "allow": ["search"]}}'


class Entry(BaseModel):
    """One key, as it is written."""

    # A misspelt limit must not be read as no limit.
    model_config = ConfigDict(extra="forbid")

    key: list[str] = Field(repr=False, min_length=1)
    sources: frozenset[str] | None = None
    allow: frozenset[Right] = DEFAULT_RIGHTS
    read_only: bool = False
    tools: frozenset[str] | None = None
    deny: frozenset[str] = frozenset()
    expires: datetime | None = None
    upstream: dict[str, Any] = Field({}, repr=False)

    @field_validator("key", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return value if isinstance(value, list) else [value]

    @field_validator("sources", "allow", "tools", "deny", mode="before")
    @classmethod
    def _as_list(cls, value: object, info: ValidationInfo) -> list[str]:
        are_patterns = info.field_name in ("tools", "deny")
        words = re.split("[,;\n]" if are_patterns else ",", value) if isinstance(value, str) else value
        if not isinstance(words, list):
            raise ValueError("give a list, or leave the setting out for no limit")
        if are_patterns and not all(isinstance(word, str) for word in words):
            raise ValueError("each pattern must be text: put it in quotes")
        names = [str(word).strip() for word in words]
        if are_patterns:
            return [name for name in names if name]
        return [name.lower() for name in names] if info.field_name == "allow" else names

    @field_validator("expires", mode="before")
    @classmethod
    def _as_moment(cls, value: object) -> datetime:
        try:
            moment = datetime.fromisoformat(str(value).strip().upper().replace(" UTC", "Z").replace("/", "-"))
        except ValueError:
            raise ValueError("give a date such as 2027-01-31, or 2027-01-31T18:00+01:00") from None
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


_SETTINGS = {name.replace("_", ""): name for name in Entry.model_fields}


def read_entries(path: Path, *, may_be_empty: bool) -> dict[str, Entry]:
    document = read_document(path)
    if not isinstance(document, dict) or not (document or may_be_empty):
        raise UsageError(f"{path} must {_SHAPE}")
    entries: dict[str, Entry] = {}
    for name, written in document.items():
        settings = _in_one_spelling(written)
        # Neither a name nor a value is quoted before it is known not to be a misplaced secret.
        if "key" not in settings:
            raise UsageError(f"{path}: entry {len(entries) + 1} has no `key`. The file must {_SHAPE}")
        if not re.fullmatch(r"[\w.@-]{1,64}", name):
            raise UsageError(f"{path}: a key's name is up to 64 letters, digits and . _ @ -, unlike {name!r}")
        if len(settings) < len(written):
            raise UsageError(f"{path}: the key {name!r} has one setting twice, in two spellings")
        try:
            entries[name] = Entry.model_validate(settings)
        except ValidationError as error:
            raise UsageError(f"{path}: the key {name!r}: {_fault(error)}") from None
    for name, setting in _repeats(path.expanduser()):
        problem = f"{path}: the key {name!r}{f': {setting}' if setting else ''} is written twice"
        # Version 0.1 let these pass, and a server that started then still has to.
        if setting not in ("", "key", "sources", "allow"):
            raise UsageError(problem)
        logger.warning("%s, and only the last counts", problem)
    return entries


def _repeats(path: Path) -> Iterator[tuple[str, str]]:
    """Each key, or key and setting, that is written twice. A parser keeps the last without a word."""
    # A pipe cannot be read again, and JSON with comments is not YAML.
    with suppress(OSError, yaml.YAMLError):
        root = yaml.compose(path.read_bytes(), yaml.BaseLoader) if path.is_file() else None
        yield from ((name, "") for name in _repeated_names(root))
        for name, settings in root.value if isinstance(root, yaml.MappingNode) else ():
            yield from ((name.value, one) for one in _repeated_names(settings) if _setting(one))


def _repeated_names(node: yaml.Node | None) -> list[str]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return [name for name, count in Counter(str(name.value) for name, _ in pairs).items() if count > 1]


def file_version(path: Path | None) -> object:
    """A value that changes whenever the file does."""
    try:
        status = path.expanduser().stat() if path else None
    except OSError as error:
        return error.errno
    return status and (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _in_one_spelling(settings: object) -> dict[str, Any]:
    """`readOnly`, `read-only` and `Read_Only` are all `read_only`."""
    if not isinstance(settings, dict):
        return {}
    return {_setting(name) or name: value for name, value in settings.items()}


def _setting(name: str) -> str | None:
    return _SETTINGS.get(re.sub(r"[\s_-]", "", name).lower())


def _fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    setting = str(fault["loc"][0])
    if setting in Entry.model_fields:
        return f"{setting}: {fault['msg'].removeprefix('Value error, ')}"
    hint = did_you_mean(setting, Entry.model_fields)
    # What resembles no setting may be a second secret, after a comma.
    named = f"there is no setting {setting!r}." if hint else "it has a setting that does not exist."
    return f"{named}{hint} The settings are {', '.join(Entry.model_fields)}"
