"""Schemas cut to a size that a model can read."""

from collections.abc import Mapping
from typing import Any

_MAX_VALUES = 500


def abridged(schema: Mapping[str, Any]) -> Mapping[str, Any]:
    """The schema itself if it is small, else a copy that says what was left out."""
    short = _shortened(schema)
    return schema if short == schema else dict(short)


def _shortened(node: Any) -> Any:
    if isinstance(node, list):
        return [_shortened(item) for item in node]
    if not isinstance(node, Mapping):
        return node
    if isinstance(values := node.get("enum"), list) and len(values) > _MAX_VALUES:
        rest = {key: value for key, value in node.items() if key != "enum"}
        note = f"One of {len(values):,} values, such as {values[:20]}."
        return {**rest, "description": f"{node.get('description', '')} {note}".strip()}
    return {key: _shortened(value) for key, value in node.items()}
