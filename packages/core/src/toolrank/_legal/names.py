"""Tool names and descriptions that vendors accept."""

import hashlib
import re
from collections.abc import Container
from typing import Literal, TypeAlias

from toolrank._tool import canonical_json

Vendor: TypeAlias = Literal["claude", "openai", "gemini", "any"]
"""Whose rules apply. "any" is those of both Claude and OpenAI."""

# Claude's own API takes names of 128 characters, but not on every cloud.
MAX_NAME = 64
MAX_DESCRIPTION = 2**20  # OpenAI's limit

_NAME = re.compile(rf"[a-zA-Z0-9_-]{{1,{MAX_NAME}}}")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


def is_legal_name(name: str, vendor: Vendor | None = None) -> bool:
    """Whether the vendor accepts the name. With no `vendor`, whether they all do."""
    return _NAME.fullmatch(name) is not None and (vendor not in (None, "gemini") or suits_gemini(name))


def suits_gemini(name: str) -> bool:
    """Gemini wants a letter or an underscore first."""
    return not name.startswith(tuple("0123456789-"))


def legal_name(name: str, taken: Container[str] = (), vendor: Vendor | None = None) -> str:
    """A name that `is_legal_name` and is not taken. The same input gives the same name."""
    stem = name if _NAME.fullmatch(name) else re.sub(r"[^a-zA-Z0-9_-]+", "_", name).strip("_")
    if vendor in (None, "gemini") and not suits_gemini(stem):
        stem = f"_{stem}"
    alias, seed = stem, canonical_json(name)
    while not _NAME.fullmatch(alias) or alias in taken:
        seed = hashlib.sha256(seed).digest()
        # Prefixes are shared, so the end of a long name says the most.
        short = stem if len(stem) <= 55 else f"{stem[:20]}_{stem[-34:]}"
        alias = f"{short or 'tool'}_{seed[:4].hex()}"
    return alias


def legal_description(text: str) -> str:
    """The text itself, unless it is too long or cannot be sent."""
    return encodable(text[:MAX_DESCRIPTION])


def encodable(text: str) -> str:
    """The text with a replacement mark for each half of a character, such as a cut emoji leaves."""
    return text if text.isascii() else _HALF_CHARACTER.sub("\ufffd", text)
