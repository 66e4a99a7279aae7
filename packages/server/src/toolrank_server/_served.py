"""The tools being served, as each key sees them."""

import hashlib
import threading
from collections.abc import Sequence
from functools import cached_property

from toolrank import Retriever, Tool
from toolrank.adapter import Roster
from toolrank.adapter.server import Upstreams, canonical_json, find_tool
from toolrank_server._keys import Key


class View:
    """A key's tools at one moment. Names, hints and near matches come from it, so none tells of the rest."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self.tools = tools
        self.ids = {tool.id for tool in tools}
        self.roster = Roster.of(tools, vendor=None)

    @cached_property
    def etag(self) -> str:
        return f'"{hashlib.sha256(canonical_json([tool.to_dict() for tool in self.tools])).hexdigest()}"'

    def find(self, name: str) -> Tool:
        """The tool with this id, wire name or unique name. Otherwise `UsageError`, with near matches."""
        entry = self.roster.find(name)
        return entry.tool if entry else find_tool(name, self.tools)


class ServedTools:
    """Keeps the retriever's tools equal to those that can be called. `view` blocks after a change."""

    def __init__(self, upstreams: Upstreams, retriever: Retriever) -> None:
        self._upstreams, self._retriever = upstreams, retriever
        self._lock = threading.Lock()
        self._tools: Sequence[Tool] = ()
        self._views: dict[frozenset[str] | None, View] = {}

    def view(self, key: Key) -> View:
        with self._lock:
            if (tools := self._upstreams.tools()) is not self._tools:
                self._retriever.remove({tool.id for tool in self._tools} - {tool.id for tool in tools})
                self._retriever.add(tools)
                self._tools, self._views = tools, {}
            if key.sources not in self._views:
                self._views[key.sources] = View([tool for tool in tools if key.sees(tool.source)])
            return self._views[key.sources]
