"""Where a request's words say something other than they seem to: paths, refusals and abbreviations."""

import re
from collections.abc import Callable

from toolrank._ranking.terms import terms

_ROOT = r"(?:~|\.\.?|[A-Za-z]:|/(?:home|root|Users|tmp|var|etc|opt|srv|mnt|usr))[/\\]"
_FILE_PATH = re.compile(
    rf"""(?<![^\s"'`(=])(?:{_ROOT}[^\s"'`)]*|/?(?:[\w-]+[/\\])+[\w.-]+\.[A-Za-z]\w{{0,4}}\b)"""
)
_EXTENSION = re.compile(r"\.([A-Za-z]\w{0,4})\W*$")
# "Don't forget to" and "I don't know" refuse nothing.
_REFUSAL = re.compile(
    r"(?:^|[,.;:!?\n(\u2013\u2014-]|\b(?:but|and|please))\s?(?:don['\u2019]?t|do not|no need to) "
    r"(?!forget|let|know|have|remember|think|see|understand|want|need|care)\w+"
    r"|\b(?:without|instead of|rather than) \w+ing\b",
    re.IGNORECASE,
)
_ABBREVIATIONS = {
    "cal": "calendar",
    "db": "database",
    "dir": "directory",
    "dm": "direct message",
    "env": "environment",
    "fx": "exchange rate",
    "img": "image",
    "k8s": "kubernetes",
    "kb": "knowledge base",
    "mr": "merge request",
    "msg": "message",
    "ooo": "out of office",
    "org": "organization",
    "po": "purchase order",
    "pr": "pull request",
    "pto": "time off",
    "repo": "repository",
    "txn": "transaction",
    "vm": "virtual machine",
}
_ABBREVIATED = re.compile(rf"(?<!\S)(?!Mrs?\b)(?i:({'|'.join(_ABBREVIATIONS)}))s?(?=[,.;:!?]?(?:\s|$))")


def keywords_of(text: str) -> list[str]:
    """A path counts as a file of its type, whatever its folders are called. A refused verb does not count."""
    if "/" in text or "\\" in text:
        text = _FILE_PATH.sub(lambda path: " ".join([*_EXTENSION.findall(path[0]), "file"]), text)
    return terms(_REFUSAL.sub(" ", text)) or terms(text)


def spelt_out(text: str, in_names: Callable[[list[str]], bool]) -> str:
    """With the full form after each abbreviation, if the tools' names use it: a PR may be a press release."""

    def spell(short: re.Match[str]) -> str:
        full = _ABBREVIATIONS.get(short[1].lower())
        return f"{short[0]} {full}" if full and in_names(terms(full)) else short[0]

    return _ABBREVIATED.sub(spell, text)
