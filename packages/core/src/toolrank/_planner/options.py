"""The options that every adapter takes."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from inspect import Parameter, iscoroutinefunction
from typing import Any, Literal, TypeAlias, TypedDict, get_args

from toolrank._errors import UsageError
from toolrank._planner.selection import Selection
from toolrank._searcher import Searcher
from toolrank._signatures import signature_of
from toolrank._tool import Tool

Loading: TypeAlias = Literal["native", "dispatch", "bind"]


class Options(TypedDict, total=False):
    """The keyword arguments of every adapter. A context is whatever the framework knows a run by."""

    retriever: Searcher | None
    """Ranks the tools. By default, one `Retriever()` that the process shares."""
    loading: Loading | None
    """How tools reach the model. By default, the best way that the model supports."""
    k: int | None
    """How many tools one selection or search adds."""
    pinned: Collection[str]
    """Tools that are always shown: names, ids, or patterns such as `transfer_to_*` and `github/*`."""
    allow: Callable[[Tool], bool] | Callable[[Tool, Any], bool] | None
    """The access filter. A tool that it refuses is not found, and cannot be called."""
    caller: str | Callable[[], str] | Callable[[Any], str] | None
    """Whose conversation this is. What is remembered and learnt is kept apart by it."""
    shadow: bool
    """Change nothing, and report what would have been selected."""
    on_select: Callable[[Selection], object] | None
    """Called with each selection, possibly from a worker thread."""
    learn: bool
    """Teach the retriever each request that led to a successful call. This keeps request text."""
    record: bool | Literal["text"] | None
    """Keep an activity record; with "text", of requests and searches too. By default, `TOOLRANK_RECORD`."""


def _is_names(value: Any) -> bool:
    is_list = isinstance(value, Collection) and not isinstance(value, str)
    return is_list and all(isinstance(name, str) for name in value)


def _is_function(value: Any) -> bool:
    return callable(value) and not iscoroutinefunction(value)


_CHECKS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "retriever": (lambda value: callable(getattr(value, "search", None)), "a Retriever or RemoteRetriever"),
    "loading": (lambda value: value in get_args(Loading), "'native', 'dispatch' or 'bind'"),
    "k": (lambda value: type(value) is int and value > 0, "a positive integer"),
    "pinned": (_is_names, "a list of tool names or patterns"),
    "allow": (_is_function, "a sync function of a tool and, if it likes, the run's context"),
    "caller": (lambda value: isinstance(value, str) or _is_function(value), "a string or a sync function"),
    "shadow": (lambda value: isinstance(value, bool), "True or False"),
    "on_select": (_is_function, "a sync function"),
    "learn": (lambda value: isinstance(value, bool), "True or False"),
    "record": (lambda value: isinstance(value, bool) or value == "text", "True, False or 'text'"),
}


def check_options(options: Mapping[str, object]) -> None:
    for name, value in options.items():
        if name not in _CHECKS:
            raise UsageError(f"Unknown option {name!r}. The options are {', '.join(_CHECKS)}")
        is_valid, wanted = _CHECKS[name]
        if value is not None and not is_valid(value):
            raise UsageError(f"{name} must be {wanted}, not {value!r:.80}")


def with_context(function: Callable[..., Any], arguments: int) -> Callable[..., Any]:
    """A function that takes the run's context after its `arguments`, whether or not this one does."""
    with suppress(TypeError, ValueError):
        signature = signature_of(function)
        *_, last = signature.bind(*[None] * (arguments + 1)).arguments
        # `lambda tool, name=name:` holds a value, and does not ask for the context.
        if (default := signature.parameters[last].default) is None or default is Parameter.empty:
            return function
    return lambda *given: function(*given[:arguments])
