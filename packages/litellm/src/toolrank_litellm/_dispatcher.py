"""A way in around each of LiteLLM's calls.

No callback hook can make a hidden round on every route. None can replace a stream outside the proxy, none
runs for a sync `completion`, and retries and cache hits skip those that see a reply. But every public entry
point, a router's and the proxy's too, goes through one dispatcher, so its two methods are wrapped.
"""

import inspect
from collections.abc import Callable, Mapping
from functools import partial, wraps
from typing import Any, Literal, TypeAlias

import litellm

from toolrank.adapter import Json

Api: TypeAlias = Literal["chat", "responses", "claude"]
Around: TypeAlias = Callable[[Api, Json, Callable[[Json], Any]], Any]

# By the dispatcher's name for the API: ours, then those of the sync and the async entry point.
_ENTRY_POINTS: dict[str, tuple[Api, str, str]] = {
    "chat_completions": ("chat", "completion", "acompletion"),
    "responses": ("responses", "responses", "aresponses"),
    "messages": ("claude", "anthropic_messages_handler", "anthropic_messages"),
}
# Read now, since tracing libraries replace the entry points with wrappers of their own.
_SIGNATURES = {
    name: inspect.signature(getattr(litellm, name)) for _, *names in _ENTRY_POINTS.values() for name in names
}
# With one of these, a sync entry point does the work of an async call.
_ASYNC_FLAGS = ("acompletion", "aresponses", "is_async")


def intercept(around: Around, around_async: Around) -> None:
    """Have each model call made by `around(api, arguments, send)`."""
    try:
        from litellm.rust_bridge.dispatch import PublicDispatch

        run, arun = PublicDispatch.run, PublicDispatch.arun
    except (ImportError, AttributeError):
        # The deployment hook then does what it can, and warns.
        return

    @wraps(run)
    def run_around(self: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any], **how: Any) -> Any:
        if self.route.value not in _ENTRY_POINTS or any(map(kwargs.get, _ASYNC_FLAGS)):
            return run(self, args, kwargs, **how)
        api, entry_point, _ = _ENTRY_POINTS[self.route.value]
        return around(api, _by_name(entry_point, args, kwargs), partial(run, self, (), **how))

    @wraps(arun)
    async def arun_around(self: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any], **how: Any) -> Any:
        if self.route.value not in _ENTRY_POINTS:
            return await arun(self, args, kwargs, **how)
        api, _, entry_point = _ENTRY_POINTS[self.route.value]
        return await around_async(api, _by_name(entry_point, args, kwargs), partial(arun, self, (), **how))

    PublicDispatch.run, PublicDispatch.arun = run_around, arun_around  # type: ignore[method-assign]


def _by_name(entry_point: str, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Json:
    if not args:
        return dict(kwargs)
    return dict(**_SIGNATURES[entry_point].bind_partial(*args).arguments, **kwargs)
