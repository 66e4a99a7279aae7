"""How to reach a source: its settings as written, and the same with their variables filled in."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
)

from toolrank._errors import SourceError, ToolrankWarning, needs_extra
from toolrank._paths import expand_home
from toolrank._sources.credentials import Account, read_oauth
from toolrank._sources.documents import decode, read_bytes
from toolrank._sources.secrets import REFERENCE, Redactor, named_arguments, secrets_in, variable_name
from toolrank._sources.switches import TOOL_KEYS, Rule, entry_rules, is_tool_on, plain_key
from toolrank._tool import Tool

ADDRESSES = ("url", "base_url", "document")
# Keys that are read elsewhere, or that change nothing here: notes, and what a client runs without asking.
_OTHER_KEYS = (
    *("envFile", "serverUrl", "httpUrl", "spec", "name", "disabled", "enabled", "auth"),
    *(
        "description",
        "comment",
        "_comment",
        "gallery",
        "version",
        "dev",
        "alwaysAllow",
        "autoApprove",
        "trust",
    ),
)


class Settings(BaseModel):
    """An entry of an MCP config, in any client's spelling, or a spec or tool file and how to call it."""

    model_config = ConfigDict(coerce_numbers_to_str=True, frozen=True)

    type: Literal["stdio", "http", "sse"] | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    env_file: str = Field(default="", alias="envFile")
    cwd: str = ""
    url: str = Field(default="", validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    headers: dict[str, str] = {}
    oauth: Annotated[dict[str, str], BeforeValidator(read_oauth)] = Field(
        default={}, validation_alias=AliasChoices("oauth", "auth")
    )
    timeout: float | None = Field(default=None, gt=0)
    roots: list[str] = []

    document: str = ""
    base_url: str = ""
    allow_writes: bool = False

    @property
    def is_process(self) -> bool:
        return bool(self.command) and (self.type == "stdio" or not self.url)

    @property
    def may_sign_in(self) -> bool:
        has_token = "authorization" in map(str.lower, self.headers)
        return bool(self.url) and not (self.is_process or has_token or self.oauth.get("enabled") == "false")

    @field_validator("type", mode="before")
    @classmethod
    def _one_spelling(cls, value: object) -> str:
        name = str(value).strip().lower()
        return "http" if name.startswith("streamable") else name

    @field_validator("env", "headers", mode="before")
    @classmethod
    def _as_text(cls, values: object) -> object:
        if not isinstance(values, Mapping):
            return values
        return {k: str(v).lower() if isinstance(v, bool) else v for k, v in values.items() if v is not None}

    @field_validator("*")
    @classmethod
    def _fits_the_system(cls, value: Any) -> Any:
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        try:
            fits = b"\0" not in os.fsencode("".join(parts) if isinstance(parts, list) else str(parts))
        except UnicodeError:
            fits = False
        if not fits:
            raise ValueError("it holds a NUL, or a character that this system cannot pass on")
        return value

    @field_validator("timeout")
    @classmethod
    def _in_seconds(cls, value: float) -> float:
        # Claude Code counts milliseconds and allows no fewer than 1,000; other clients count seconds.
        return value / 1000 if value >= 1000 else value


@dataclass(frozen=True)
class Source:
    """Somewhere that tools come from. `entry` is as the user wrote it, so it may hold secrets."""

    name: str
    entry: Mapping[str, Any] = field(repr=False)
    folder: Path = field(default_factory=Path.cwd)
    config_file: Path | None = None
    rules: Sequence[Rule] = ()
    """What the client's settings switch off, outside the entry."""
    input_defaults: Mapping[str, str] = field(default_factory=dict, repr=False)
    account: Account | None = field(default=None, kw_only=True)

    def switched_on(self, tools: Sequence[Tool]) -> list[Tool]:
        rules = [*self.rules, *entry_rules(self.name, self.entry)]
        return [tool for tool in tools if is_tool_on(tool.name, rules)]

    def resolve(self, redactor: Redactor) -> Settings:
        """Fill in the variables, and tell `redactor` of every value that must not be shown."""
        written = self.account.applied_to(self._validated()) if self.account else self._validated()
        variables = _Variables(self, redactor)
        env = self._env_file(variables.fill(written.env_file)) | variables.fill_all(written.env)
        settings = written.model_copy(
            update={
                "command": expand_home(variables.fill(written.command).strip()),
                "args": [variables.fill(argument, required=False) for argument in written.args],
                "env": env,
                "oauth": variables.fill_all(written.oauth) if written.may_sign_in else written.oauth,
                "roots": [variables.fill(root) for root in written.roots],
                "cwd": self._cwd(variables.fill(written.cwd)),
                "headers": {
                    name: value.strip() for name, value in variables.fill_all(written.headers).items()
                },
                **{key: variables.fill(getattr(written, key)).strip() for key in ADDRESSES},
            }
        )
        redactor.add_settings(settings.env)
        redactor.add_settings(settings.headers)
        redactor.add([settings.oauth.get("client_secret", "")])
        for flag, value in named_arguments([*settings.args, *(getattr(settings, key) for key in ADDRESSES)]):
            redactor.add(secrets_in(value, flag))
        return settings

    def _validated(self) -> Settings:
        try:
            settings = Settings.model_validate({k: v for k, v in self.entry.items() if v is not None})
        except ValidationError as error:
            raise SourceError(f"its settings are wrong: {first_fault(error)}") from None
        if not (settings.command or settings.url or (settings.document and not self.config_file)):
            raise SourceError("its entry needs a 'command' or a 'url'")
        list(entry_rules(self.name, self.entry))  # One that cannot be read stops the source.
        for key in self.entry:
            is_known = key in Settings.model_fields or key in _OTHER_KEYS
            if not is_known and plain_key(key) not in (*TOOL_KEYS, "disabled", "enabled"):
                message = f"{self.name}: the key {key!r:.60} is not understood, and has no effect"
                warnings.warn(message, ToolrankWarning, stacklevel=2)
        return settings

    def _cwd(self, chosen: str) -> str:
        if chosen:
            return str(self.folder / expand_home(chosen))
        return str(self.folder) if self.folder.is_dir() else ""

    def _env_file(self, name: str) -> dict[str, str]:
        if not name:
            return {}
        with needs_extra("mcp"):
            from dotenv import dotenv_values
        path = self.folder / expand_home(name)
        try:
            with path.open(encoding="utf-8-sig") as stream:
                return {
                    key: value for key, value in dotenv_values(stream=stream).items() if value is not None
                }
        except (OSError, UnicodeError) as error:
            raise SourceError(f"its envFile {path} cannot be read ({type(error).__name__})") from None


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def first_fault(error: ValidationError) -> str:
    """What is wrong and where, without the value, which pydantic's own message quotes."""
    fault = error.errors()[0]
    return f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"


class _Variables:
    """`${NAME}`, `${NAME:-default}`, `${env:NAME}`, `${input:id}`, `${file:path}` and editors' folders."""

    def __init__(self, source: Source, redactor: Redactor) -> None:
        self._source, self._redactor = source, redactor
        self._folders = {
            "userHome": expand_home("~"),
            "workspaceFolder": str(source.folder),
            "workspaceFolderBasename": source.folder.name,
            "pathSeparator": os.sep,
            "/": os.sep,
        }

    def fill_all(self, values: Mapping[str, str]) -> dict[str, str]:
        return {name: self.fill(value) for name, value in values.items()}

    def fill(self, text: str, *, required: bool = True) -> str:
        return REFERENCE.sub(lambda match: self._value(match[1], required), text)

    def _value(self, reference: str, required: bool) -> str:
        name, has_default, default = reference.removeprefix("env:").partition(":-")
        if name in self._folders:
            return self._folders[name]
        if name.startswith("file:"):
            return self._file(self._source.folder / expand_home(name.removeprefix("file:")))
        if name.startswith("input:"):
            if (given := self._source.input_defaults.get(name.removeprefix("input:"))) is not None:
                has_default, default = ":-", given
            name = variable_name(name.removeprefix("input:"))
        value = os.environ.get(name)
        if has_default and not value:
            return default
        if value is not None:
            if name not in ("HOME", "PWD", "USER"):
                self._redactor.add_settings({name: value})
            return value
        problem = f"the environment variable {name} is not set"
        if required:
            raise SourceError(problem)
        # An argument may be a shell script with variables of its own.
        warnings.warn(f"{self._source.name}: {problem}; left as text", ToolrankWarning, stacklevel=2)
        return f"${{{reference}}}"

    def _file(self, path: Path) -> str:
        if self._source.config_file is None or not self._source.config_file.exists():
            raise SourceError("only a config file on this host may take a value from another file")
        value = decode(read_bytes(path), str(path)).strip()
        self._redactor.add([value])
        return value
