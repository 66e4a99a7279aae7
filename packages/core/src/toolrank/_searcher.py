"""What an adapter needs of a retriever, whether it is local or behind a server."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Protocol, TypeAlias, TypedDict, Unpack

from toolrank._errors import UsageError
from toolrank._hits import Hits
from toolrank._tool import Tool

ToolLike: TypeAlias = Tool | Mapping[str, Any] | Callable[..., Any]


class SearchOptions(TypedDict, total=False):
    tools: Sequence[ToolLike] | None
    """Rank these instead of the retriever's own. Hits hold the very `Tool` objects passed."""
    sources: Collection[str] | None
    """Only tools of these sources. Applied before the best are chosen."""
    where: Callable[[Tool], bool] | None
    """Only tools that pass. Applied before the best are chosen."""
    max_tokens: int | None
    """The budget for the hits' definitions. Without it and without `k`, a default applies."""
    caller: str
    """Whose learnt examples count, beside the shared ones."""
    wait: bool
    """False answers from keywords at once while vectors are built. The default is to wait."""


class Searcher(Protocol):
    def search(self, query: str, k: int | None = None, **options: Unpack[SearchOptions]) -> Hits: ...

    async def asearch(self, query: str, k: int | None = None, **options: Unpack[SearchOptions]) -> Hits: ...

    def learn(
        self, request: str, tool_ids: Iterable[str], *, caller: str = "", from_use: bool = False
    ) -> None: ...


_OPTION_TYPES: tuple[tuple[str, Any, str], ...] = (
    ("tools", Collection, "a list of tools"),
    ("sources", Collection, "a list of source names"),
    ("where", Callable, "a function of a tool"),
    ("caller", str, "a string"),
)


def check_search(query: object, k: object, options: Mapping[str, object]) -> None:
    if not isinstance(query, str):
        raise UsageError(f"A query must be a string, not {type(query).__name__}")
    if unknown := options.keys() - SearchOptions.__annotations__.keys():
        raise UsageError(
            f"search has no option {min(unknown)!r}; it has {', '.join(SearchOptions.__annotations__)}"
        )
    for name, number in (("k", k), ("max_tokens", options.get("max_tokens"))):
        if number is not None and not (isinstance(number, Integral) and int(number) >= 1):
            raise UsageError(f"{name} must be a whole number of at least 1, not {number!r}")
    for name, kind, wanted in _OPTION_TYPES:
        if (value := options.get(name)) is not None and not isinstance(value, kind):
            raise UsageError(f"{name} must be {wanted}, not {type(value).__name__}")
