"""The tool lists that callers have sent to be ranked, so that each is sent once."""

import hashlib
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from toolrank import Tool, UsageError
from toolrank.adapter import Memo
from toolrank.adapter.server import as_tool, canonical_json
from toolrank_server._gateway import RefusedError
from toolrank_server._keys import Key
from toolrank_server._limits import MAX_REQUEST_BYTES

_MAX_LISTS_KEPT = 4096
_MAX_BYTES_KEPT = 2 * MAX_REQUEST_BYTES
# What a tool weighs in memory besides its JSON, as bytes of JSON.
_TOOL_BYTES = 80


class Uploads:
    """Kept apart by key. A digest depends only on the list, so it is the same on every replica."""

    def __init__(self) -> None:
        self._lists: Memo[tuple[str, str], Sequence[Tool]] = Memo(_MAX_LISTS_KEPT, _MAX_BYTES_KEPT)

    def put(self, key: Key, definitions: Sequence[dict[str, Any]]) -> tuple[str, Sequence[Tool]]:
        content = canonical_json(definitions)
        digest = hashlib.sha256(content).hexdigest()
        if (tools := self._lists.get((key.name, digest))) is None:
            tools = tuple(_read(index, definition) for index, definition in enumerate(definitions))
            self._lists.put((key.name, digest), tools, len(content) + _TOOL_BYTES * len(tools))
        return digest, tools

    def get(self, key: Key, digest: str) -> Sequence[Tool]:
        if (tools := self._lists.get((key.name, digest))) is None:
            raise RefusedError(
                HTTPStatus.CONFLICT, "This server holds no list with that digest. Send `tools`."
            )
        return tools


def _read(index: int, definition: dict[str, Any]) -> Tool:
    try:
        return as_tool(definition)
    except UsageError as error:
        raise UsageError(f"tools.{index}: {error}") from error
