"""Recognising credentials, so that they stay out of the store and out of messages."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from urllib.parse import quote, unquote

REFERENCE = re.compile(r"\$\{([^{}]+)\}")

_SECRET_NAME = re.compile(r"auth|bearer|cookie|credential|key|pass|pwd|secret|session|sig|token", re.I)
_SCHEME = re.compile(r"^(?:basic|bearer|bot|token) +", re.I)
_USERINFO = re.compile(r"://(?:[^/@\s:]*:)?([^/\s]+)@")
_QUERY_VALUE = re.compile(r"[?&]([\w.-]+)=([^&#\s]+)")
_ASSIGNMENT = re.compile(r"([\w-]+)(?:=|:(?!//) *)(.+)")
_LONG_WORD = re.compile(r"eyJ[\w.-]{20,}|[\w-]{20,}")
# Random-looking, yet no secret: a variable's name, a host's, and a commit in the URL of a file.
_PUBLIC = re.compile(rf"{REFERENCE.pattern}|://[^/?\s]*|/[0-9a-f]{{40}}/(?=\S+\.\w+$)")
_SHORTEST = 4


def secrets_in(text: str, name: str = "") -> Iterator[str]:
    """The parts of a value that look like credentials. `name` is its header, variable or flag."""
    if _SECRET_NAME.search(name):
        yield _SCHEME.sub("", text)
    elif (assignment := _ASSIGNMENT.fullmatch(text)) and _SECRET_NAME.search(assignment[1]):
        yield _SCHEME.sub("", assignment[2])
    yield from _USERINFO.findall(text)
    yield from (value for key, value in _QUERY_VALUE.findall(text) if _SECRET_NAME.search(key))
    if "://" in text or "/" not in text:  # A file's path is not a secret, however random.
        yield from filter(_looks_random, _LONG_WORD.findall(_PUBLIC.sub(" ", text)))


def _looks_random(word: str) -> bool:
    mixes = len(re.findall(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])", word))
    humps = len(re.findall(r"[a-z][A-Z]", word))
    return mixes >= 3 or humps >= 5 or bool(re.search(r"\d{10}|^(sk|gh[a-z]|glpat|xox[a-z])[-_]", word))


def named_arguments(arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each argument, after the flag that it is the value of, if any."""
    for before, argument in zip(["", *arguments], arguments, strict=False):
        is_value = before.startswith("-") and "=" not in before and not argument.startswith("-")
        yield before if is_value else "", argument


def is_reference(value: str) -> bool:
    """Whether a value is only variables without defaults, such as `Bearer ${TOKEN}` or `id=${ID}`."""
    rest = re.sub(rf"([\w-]+=)?{REFERENCE.pattern}", "", _SCHEME.sub("", value))
    return ":-" not in value and not rest.strip(" :;")


def variable_name(*words: str) -> str:
    return re.sub(r"[^A-Z0-9]+", "_", "_".join(words).upper()).strip("_")


class Redactor:
    """Removes known values from text that is about to be shown."""

    def __init__(self) -> None:
        self._values: set[str] = set()

    def add(self, values: Iterable[str]) -> None:
        for value in values:
            quoted = quote(value, safe="", errors="replace")
            forms = {value, unquote(value), quoted, repr(value)[1:-1], *value.splitlines()}
            self._values |= {form for form in forms if len(form) >= _SHORTEST}

    def add_secrets_in(self, text: str, name: str = "") -> None:
        """Whatever looks like a credential in a URL, or in the value of the setting `name`."""
        self.add(secrets_in(text, name))

    def add_settings(self, settings: Mapping[str, str]) -> None:
        """Any header or variable may be a secret, unless it is as short as `true` or `debug`."""
        for name, value in settings.items():
            self.add_secrets_in(value, name)
            if len(value) > len("debug"):
                self.add([value, _SCHEME.sub("", value)])

    def __call__(self, text: str) -> str:
        for value in sorted(self._values, key=len, reverse=True):
            text = text.replace(value, "***")
        return text
