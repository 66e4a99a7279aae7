"""Recognising credentials, so that they stay out of the store and out of messages."""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from html.entities import html5
from urllib.parse import unquote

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
_LONGEST_IN_FULL = 100
_NEXT_UNIT = r"\\{1,4}u"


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


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


class Redactor:
    """Removes known values from text that is about to be shown, however they are escaped there."""

    def __init__(self) -> None:
        self._masks: dict[str, str] = {}

    def add(self, values: Iterable[str], mask: str = "***") -> None:
        for value in values:
            if len(value) >= _SHORTEST:
                encoded = base64.b64encode(value.encode(errors="replace")).decode().rstrip("=")
                forms = {value, unquote(value), encoded, *value.splitlines()}
                self._masks |= {form: mask for form in forms if len(form) >= _SHORTEST}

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
        for value in sorted(self._masks, key=len, reverse=True):
            text = self._masks[value].join(_in_any_escaping(value).split(text))
        return text


@lru_cache(maxsize=256)
def _in_any_escaping(value: str) -> re.Pattern[str]:
    # Escaping letters is rare, and allowing for it in a certificate would take long to compile.
    is_long = len(value) > _LONGEST_IN_FULL
    return re.compile("".join(char if is_long and char.isalnum() else _escapings(char) for char in value))


@lru_cache(maxsize=256)
def _escapings(char: str) -> str:
    """One character as JSON, Python, URLs and HTML write it, also when one is quoted inside another."""
    code = ord(char)
    octets = [f"{byte:02x}" for byte in char.encode(errors="replace")]
    units = re.findall("....", char.encode("utf-16-be", "surrogatepass").hex())
    short = {"\n": "n", "\r": "r", "\t": "t"}.get(char, char)
    names = [name for name, meaning in html5.items() if meaning == char and name.endswith(";")]
    # Each starts with a plain character, which lets the search skip quickly through other text.
    forms = [
        rf"\\\\{{0,3}}(?i:u{_NEXT_UNIT.join(units)}|x{code:02x})",
        *([] if char.isalnum() or char == "\\" else [rf"\\\\{{0,2}}{re.escape(short)}"]),
        *([r"\\\\(?:\\\\)?"] if char == "\\" else []),
        f"%(?:25)?(?i:{'%(?:25)?'.join(octets)})",
        f"&(?:amp;)?(?i:{'|'.join([f'#0{{0,4}}{code};', f'#x0{{0,4}}{code:x};', *names])})",
        *{" ": [r"\+"], "+": [" "]}.get(char, []),
        re.escape(char),
    ]
    return f"(?:{'|'.join(forms)})"
