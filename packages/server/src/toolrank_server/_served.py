"""The tools being served, as each key sees them."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from toolrank import Hits, Retriever, Tool
from toolrank.adapter import Memo, Roster
from toolrank.adapter.server import Upstreams, canonical_json, find_tool
from toolrank_server._keys import OWNER, Key
from toolrank_server._policy import Policy

_MAX_POLICIES = 1024


class View:
    """A key's tools at one moment. Names, hints and near matches come from it, so none tells of the rest."""

    def __init__(self, tools: Sequence[Tool], forbids: Callable[[Tool], bool]) -> None:
        self.tools = tools
        self.ids = {tool.id for tool in tools}
        # A search leaves these out. A call to one is told why it cannot run.
        self.forbidden = {tool.id for tool in tools if forbids(tool)}
        self.roster = Roster.of(tools, vendor=None)
        self._offers = self.roster.all_but(self.forbidden)

    @cached_property
    def etag(self) -> str:
        return f'"{hashlib.sha256(canonical_json([tool.to_dict() for tool in self.tools])).hexdigest()}"'

    def narrow(self, where: Callable[[Tool], bool] | None) -> Callable[[Tool], bool]:
        """A search's filter, which passes no tool outside this view."""
        return self._offers if where is None else lambda tool: where(tool) and self._offers(tool)

    def own(self, hits: Hits) -> Hits:
        """The retriever follows the store by itself, and may be a moment ahead or behind."""
        return replace(hits, hits=tuple(hit for hit in hits if hit.tool.id in self.ids))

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
        self._views: Memo[Policy, View] = Memo(_MAX_POLICIES)
        self._barred: tuple[Sequence[Tool], Memo[Policy, set[str]]] = (), Memo(_MAX_POLICIES)

    def view(self, key: Key) -> View:
        with self._lock:
            if (tools := self._upstreams.tools()) is not self._tools:
                self._retriever.remove({tool.id for tool in self._tools} - {tool.id for tool in tools})
                self._retriever.add(tools)
                self._tools, self._views = tools, Memo(_MAX_POLICIES)
            views = self._views
        return views.remember(
            key.policy, lambda: View([*filter(key.policy.permits, tools)], self._upstreams.forbids)
        )

    def meant(self, key: Key, name: str) -> Tool | None:
        """The tool that a key named, even one that it may not use."""
        entry = self.view(key).roster.find(name) or self.view(OWNER).roster.find(name)
        return entry.tool if entry else None

    def shows(self, key: Key, source: str) -> bool:
        """Whether the key may know of a source: not if it may use none of its tools. It waits for nothing."""
        policy = key.policy
        return policy.may_permit(source) and not (policy.limits_tools and source in self._closed_to(policy))

    def _closed_to(self, policy: Policy) -> set[str]:
        tools, (known, barred) = self._upstreams.tools(), self._barred
        if tools is not known:
            self._barred = tools, (barred := Memo(_MAX_POLICIES))

        def find() -> set[str]:
            return {tool.source for tool in tools} - {tool.source for tool in filter(policy.permits, tools)}

        return barred.remember(policy, find)
