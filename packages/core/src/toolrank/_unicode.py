"""Text that can be written as UTF-8."""

from typing import Any

import orjson


def well_formed(value: Any) -> Any:
    """A JSON value with U+FFFD for each lone surrogate: the half of an emoji that cutting text leaves."""
    try:
        orjson.dumps(value)
    except TypeError:
        return _replaced(value)
    return value


def _replaced(value: Any) -> Any:
    if isinstance(value, str):
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, dict):
        return {_replaced(key): _replaced(item) for key, item in value.items()}
    return list(map(_replaced, value)) if isinstance(value, list) else value
