"""A `shown` as the ledger holds it. Its directory is large and seldom differs, so that is kept apart."""

from typing import TypedDict, cast

import orjson

from toolrank._memo import Memo
from toolrank._planner.shown import Shown
from toolrank._safe_ledger import SafeLedger, key_of
from toolrank._tool import canonical_json

_directories: Memo[bytes, str] = Memo(64)


class Stowed(TypedDict):
    shown: Shown
    directory: str


def stow(shown: Shown, *, renews: bool) -> tuple[Stowed, dict[bytes, bytes]]:
    """With the entry to write for its directory: if that is new, or if it `renews`, so that it lasts."""
    key, entries = key_of("directory", shown["directory"]) if "directory" in shown else b"", {}
    if key and (renews or not _directories.get(key)):
        entries[key] = canonical_json(shown["directory"])
        _directories.put(key, shown["directory"])
    # The planner asks the access filter again what it withholds.
    kept = {name: value for name, value in shown.items() if name not in ("directory", "withheld")}
    return Stowed(shown=cast(Shown, kept), directory=key.hex()), entries


def unstow(ledger: SafeLedger, stowed: Stowed) -> Shown:
    if not (key := bytes.fromhex(stowed["directory"])):
        return stowed["shown"]
    directory: str = _directories.get(key) or orjson.loads(ledger.read([key]).get(key, b'""'))
    return stowed["shown"] | {"directory": directory}
