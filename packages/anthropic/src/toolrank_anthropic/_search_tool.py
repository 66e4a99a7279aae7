"""A search tool for loops that run their own tools, and for `tool_runner`."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, cast

from anthropic.lib.tools import BetaAsyncBuiltinFunctionTool, BetaBuiltinFunctionTool
from anthropic.types.beta import BetaToolParam

from toolrank import Selection, Tool, UsageError
from toolrank.adapter import Roster
from toolrank.extend import Planner, Searcher


class _Search:
    def __init__(
        self,
        tools: Iterable[Any],
        *,
        retriever: Searcher | None = None,
        k: int | None = None,
        on_select: Callable[[Selection], object] | None = None,
    ) -> None:
        self._planner = Planner(retriever=retriever, k=k, on_select=on_select)
        functions = [fields for fields in map(_definition, tools) if "input_schema" in fields]
        deferred = [fields for fields in functions if fields.get("defer_loading")] or functions
        if not deferred:
            raise UsageError("There is nothing to search: pass the tools that the request defers")
        # The caller sends its own definitions, so they are not repaired here.
        self._roster = Roster.of(
            [Tool(one["name"], one.get("description") or "", one["input_schema"]) for one in deferred], None
        )
        self._planner.prepare(self._roster, wait=False)

    def to_dict(self) -> BetaToolParam:
        """The entry for a request's `tools`."""
        return cast(BetaToolParam, self._roster.search_tool())

    def _answer(self, input: object) -> Any:
        found = self._planner.find(self._roster, input)
        if not found.note:
            return [{"type": "tool_reference", "tool_name": entry.tool.name} for entry in found.entries]
        # A result cannot hold both references and a warning, so poor matches are only named.
        return replace(found, entries=(), summarised=found.entries + found.summarised).text(dispatch=False)


class SearchTool(_Search, BetaBuiltinFunctionTool):
    """Searches the deferred ones of `tools`, which are definitions or `@beta_tool` functions."""

    def call(self, input: object) -> Any:
        """The content of the `tool_result` for a call: references, or text if nothing matches well."""
        return self._answer(input)


class AsyncSearchTool(_Search, BetaAsyncBuiltinFunctionTool):
    """`SearchTool` for async clients."""

    async def call(self, input: object) -> Any:
        return await asyncio.to_thread(self._answer, input)


def _definition(tool: Any) -> Mapping[str, Any]:
    fields = tool.to_dict() if hasattr(tool, "to_dict") else tool
    if not isinstance(fields, Mapping):
        raise UsageError(f"A tool must be a definition or a @beta_tool function, not {type(tool).__name__}")
    return fields
