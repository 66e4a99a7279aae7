"""A stream of toolrank's that passes for one of LiteLLM's."""

from collections.abc import Callable
from typing import Any, Self

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class _StandIn:
    """It has its own `chunks`, and the class and attributes of the stream that is now being read.

    A router falls back in mid-stream only from LiteLLM's own classes, and the proxy bills a client that
    leaves from what their attributes hold.
    """

    def __init__(self, chunks: Any, source: Callable[[], Any]) -> None:
        vars(self).update(_toolrank_chunks=chunks, _toolrank_source=source, started_tool_call=False)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._toolrank_source())

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self)["_toolrank_source"](), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._toolrank_source(), name, value)

    def _noting(self, chunk: Any) -> Any:
        """Keep the attributes that say what the reader has had, which a hidden search is no part of."""
        item = getattr(chunk, "item", None)
        if str(item.get("type") if isinstance(item, dict) else getattr(item, "type", "")).endswith("_call"):
            vars(self)["started_tool_call"] = True
        if getattr(chunk, "type", None) in _ENDINGS:
            vars(self)["completed_response"] = chunk
        return chunk


class Stream(_StandIn):
    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return self._noting(next(self._toolrank_chunks))

    def __aiter__(self) -> Self:
        """LiteLLM lets a sync call's stream be read either way."""
        return self

    async def __anext__(self) -> Any:
        for chunk in self:
            return chunk
        raise StopAsyncIteration


class AsyncStream(_StandIn):
    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        return self._noting(await anext(self._toolrank_chunks))

    async def aclose(self) -> None:
        await self._toolrank_chunks.aclose()
        if close := getattr(self._toolrank_source(), "aclose", None):
            await close()
