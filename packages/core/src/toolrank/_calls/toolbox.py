"""Tools that can be run, and the one path that every call takes."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from pydantic import ValidationError

from toolrank._calls.arguments import checked_arguments, invalid_arguments, read_arguments
from toolrank._calls.lookup import find_tool
from toolrank._calls.results import ToolCall, ToolResult
from toolrank._calls.runners import run_async, run_blocking
from toolrank._closing import Closing
from toolrank._errors import UsageError
from toolrank._sources.functions import FunctionTool
from toolrank._steps import Steps, adrive, drive
from toolrank._tool import Tool

if TYPE_CHECKING:
    from toolrank._calls.catalogue import SourceLike
    from toolrank._calls.upstreams import Upstreams
    from toolrank._store import Store

logger = logging.getLogger("toolrank")

Arguments: TypeAlias = Mapping[str, Any] | str | None
Approve: TypeAlias = Callable[[ToolCall, Tool], bool | str | Awaitable[bool | str]]


class Toolbox(Closing):
    """Runs functions, and the tools of MCP client configs and OpenAPI specs (`sources`) or of a `store`.

    A spec is given as `{"spec": path, "base_url": url}`, with any of `name`, `headers`, `allow_writes`,
    `include` and `exclude`.
    `inject` holds the values of `Injected` parameters, by name. `approve(call, tool)`, sync or async,
    is asked before each valid call: `True` lets it run, and a string refuses it with that reason.
    """

    def __init__(
        self,
        tools: Iterable[Callable[..., Any]] = (),
        *,
        sources: "SourceLike | Iterable[SourceLike]" = (),
        store: "str | os.PathLike[str] | Store | None" = None,
        inject: Mapping[str, Any] | None = None,
        approve: Approve | None = None,
    ) -> None:
        self._functions: dict[str, FunctionTool] = {}
        self._listing: tuple[object, object, tuple[Tool, ...]] = (None, None, ())
        self._inject = dict(inject or {})
        self._approve = approve
        self.add(tools)
        self.upstreams: Upstreams | None = None
        given = [sources] if isinstance(sources, str | os.PathLike | Mapping) else list(sources)
        if given or store is not None:
            from toolrank._calls import upstreams

            self.upstreams = upstreams.Upstreams(sources=given, store=store)

    @property
    def tools(self) -> Sequence[Tool]:
        """The functions, then the ingested tools. It is the same object until one of them changes."""
        functions = self._functions
        ingested = self.upstreams.tools() if self.upstreams is not None else ()
        listed_functions, listed_ingested, tools = self._listing
        if functions is not listed_functions or ingested is not listed_ingested:
            own = (function.tool for function in functions.values())
            tools = (*own, *(tool for tool in ingested if tool.id not in functions))
            self._listing = (functions, ingested, tools)
        return tools

    def __iter__(self) -> Iterator[Tool]:
        return iter(self.tools)

    def add(self, tools: Callable[..., Any] | Iterable[Callable[..., Any]]) -> None:
        """Add a function, or several. If one is refused, none is added."""
        functions = dict(self._functions)
        for item in [tools] if callable(tools) else tools:
            if not callable(item):
                raise UsageError(
                    f"A toolbox takes functions, and a {type(item).__name__} has no code to run. "
                    "To run MCP or OpenAPI tools, pass sources= or store="
                )
            new = FunctionTool(item)
            if (old := functions.setdefault(new.tool.id, new)) is not new:
                raise UsageError(
                    f"Two tools are named {new.tool.id!r}: {old.origin} and {new.origin}. "
                    "Give one another name or source, with @tool(name=..., source=...)"
                )
        self._functions = functions

    def call(
        self, name: str, arguments: Arguments = None, *, inject: Mapping[str, Any] | None = None, id: str = ""
    ) -> ToolResult:
        """Run the tool with this id or name. A failure comes back as an error result for the model.

        `inject` adds to the toolbox's own values, and `id` is passed on to the approval hook.
        """
        return drive(self._call(name, arguments, inject, id), run_blocking)

    async def acall(
        self, name: str, arguments: Arguments = None, *, inject: Mapping[str, Any] | None = None, id: str = ""
    ) -> ToolResult:
        """As `call`. Sync functions run in a worker thread."""
        return await adrive(self._call(name, arguments, inject, id), run_async)

    def _call(
        self, name: str, arguments: Arguments, inject: Mapping[str, Any] | None, call_id: str
    ) -> Steps[ToolResult]:
        """Yields each piece of work that may block or be async, for the driver to run."""
        try:
            tool: Tool = yield partial(self._find, name)
        except UsageError as error:
            return ToolResult.error(str(error))
        # A value that is missing here is the application's mistake, which no model can fix, so it raises.
        function = self._functions.get(tool.id)
        injected = function.injected({**self._inject, **(inject or {})}) if function else {}
        try:
            values = yield partial(_validate, tool, function, arguments)
            if refusal := (yield from self._refusal(ToolCall(tool.name, values, call_id), tool)):
                return refusal
            work = (
                function.bind(values | injected) if function else partial(self._call_upstream, tool, values)
            )
            return ToolResult.of((yield work))
        except UsageError as error:
            return ToolResult.error(str(error))
        except Exception as error:
            logger.info("The call to %r failed", tool.id, exc_info=True)
            return ToolResult.error(f"{tool.id} failed: {type(error).__name__}: {error}")

    def _find(self, name: str) -> Tool:
        # A function does not wait for servers to start.
        return self._functions[name].tool if name in self._functions else find_tool(name, self.tools)

    def _call_upstream(self, tool: Tool, arguments: Mapping[str, Any]) -> Future[ToolResult]:
        assert self.upstreams is not None
        return self.upstreams.call(tool, arguments)

    def _refusal(self, call: ToolCall, tool: Tool) -> Steps[ToolResult | None]:
        if self._approve is None:
            return None
        try:
            verdict = yield partial(self._approve, call, tool)
        except Exception:
            logger.exception("The approval hook failed, so the call to %r was refused", tool.id)
            verdict = "Approval could not be obtained."
        if verdict is True:
            return None
        reason = verdict if isinstance(verdict, str) else ""
        return ToolResult.error(f"The call to {tool.id} was not approved, and did not run. {reason}".strip())

    def close(self) -> None:
        """End the sessions and child processes of ingested tools."""
        if self.upstreams is not None:
            self.upstreams.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await asyncio.to_thread(self.close)


def _validate(tool: Tool, function: FunctionTool | None, written: Arguments) -> dict[str, Any]:
    """The arguments as the tool will get them, so that what is approved is what runs."""
    if function is None:
        return checked_arguments(tool, written)
    arguments = read_arguments(tool, written)
    with suppress(ValidationError):
        return function.validate(arguments)
    from toolrank._calls.near_misses import corrected

    try:
        return function.validate(corrected(tool.input_schema, arguments)[0])
    except ValidationError as error:
        raise invalid_arguments(tool, ((item["loc"], item["msg"]) for item in error.errors())) from error
