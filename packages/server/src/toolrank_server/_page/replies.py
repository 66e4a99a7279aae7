"""What the page's routes have in common."""

from typing import Any

from fastapi import Response

from toolrank import Tool
from toolrank.adapter.server import canonical_json

_GIST_CHARACTERS = 300


def reply(value: object) -> Response:
    return Response(
        canonical_json(value), headers={"Cache-Control": "no-store"}, media_type="application/json"
    )


def outline(tool: Tool) -> dict[str, Any]:
    """As much of a tool as a row in a list shows."""
    return {
        "id": tool.id,
        "source": tool.source,
        "description": tool.description[:_GIST_CHARACTERS],
        "tokens": tool.tokens,
    }
