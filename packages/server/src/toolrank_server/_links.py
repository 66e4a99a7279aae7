"""The resources that results have linked to. They are all that a key may read of a server's resources."""

import threading
from typing import Any, NamedTuple

from cachetools import TTLCache

from toolrank import Tool, ToolResult
from toolrank_server._keys import Key

_KEPT_SECONDS = 24 * 3600
_KEPT_CHARACTERS = 16 * 2**20
_MAX_URI_CHARACTERS = 8192
_MAX_PER_RESULT = 1000


class Link(NamedTuple):
    tool_id: str
    uri: str
    name: str


class Links:
    """Safe for threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._links: TTLCache[tuple[str, str], Link] = TTLCache(
            _KEPT_CHARACTERS, _KEPT_SECONDS, getsizeof=lambda link: sum(map(len, link)) + 400
        )

    def note(self, key: Key, tool: Tool, result: ToolResult) -> None:
        with self._lock:
            for block in result.content[:_MAX_PER_RESULT]:
                resource: dict[str, Any] = block.get("resource", block)
                if (uri := resource.get("uri")) and len(uri) <= _MAX_URI_CHARACTERS:
                    self._links[key.name, uri] = Link(tool.id, uri, resource.get("name", uri)[:200])

    def find(self, key: Key, uri: str) -> Link | None:
        with self._lock:
            return self._links.get((key.name, uri))

    def of(self, key: Key) -> list[Link]:
        with self._lock:
            return [link for (name, _), link in self._links.items() if name == key.name][-_MAX_PER_RESULT:]
