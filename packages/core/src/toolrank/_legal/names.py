"""Tool names that every vendor accepts."""

import hashlib
import re
from collections.abc import Container

from toolrank._tool import canonical_json

# Claude's own API takes names of 128 characters, but not on every cloud.
MAX_NAME = 64
_NAME = re.compile(rf"[a-zA-Z0-9_-]{{1,{MAX_NAME}}}")


def is_legal_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def legal_name(name: str, taken: Container[str] = ()) -> str:
    """A name that every vendor accepts and that is not taken. The same input gives the same name."""
    alias = stem = name if is_legal_name(name) else re.sub(r"[^a-zA-Z0-9_-]+", "_", name).strip("_")
    seed = canonical_json(name)
    while not is_legal_name(alias) or alias in taken:
        seed = hashlib.sha256(seed).digest()
        # Prefixes are shared, so the end of a long name says the most.
        short = stem if len(stem) <= 55 else f"{stem[:20]}_{stem[-34:]}"
        alias = f"{short or 'tool'}_{seed[:4].hex()}"
    return alias
