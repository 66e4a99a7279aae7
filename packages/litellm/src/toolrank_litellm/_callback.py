"""The callback, and which of LiteLLM's calls it takes in hand."""

import asyncio
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar, copy_context
from functools import partial, wraps
from typing import Any, TypeVar, Unpack, cast

import litellm
from litellm.integrations.custom_logger import CustomLogger
from litellm.types.utils import CallTypes

from toolrank import ToolrankWarning
from toolrank.adapter import Json, log_once
from toolrank.extend import Options
from toolrank_litellm._call import Call, Planners, call_of, hashed_key
from toolrank_litellm._dispatcher import Api, intercept
from toolrank_litellm._rounds import AsyncRounds, Rounds, enclosing_call
from toolrank_litellm._stream import Stream

F = TypeVar("F", bound=Callable[..., Any])

# The hook fires for a sync `completion` only just before each of its fallbacks reaches the dispatcher.
_APIS: dict[CallTypes | None, Api] = {
    CallTypes.acompletion: "chat",
    CallTypes.responses: "responses",
    CallTypes.aresponses: "responses",
    CallTypes.anthropic_messages: "claude",
}
_CANNOT_SEARCH = (
    "A call did not come through one of LiteLLM's public functions, so toolrank cannot see its reply. "
    "Tools are chosen at each user turn, the model cannot search for more, and `allow` only hides tools"
)
_wrapping: ContextVar["ToolrankCallback | None"] = ContextVar("toolrank_wrapping", default=None)


class _Selected(list[Json]):
    """A tool list that the deployment hook has made. Selecting from it again would drop tools."""


class ToolrankCallback(CustomLogger):
    """Shows the model the tools that a conversation needs, and answers its searches for more.

    Put one in `litellm.callbacks`. The context that `allow` and `caller` get is the request's metadata.
    `rollout` says who gets it, as in `key:ci=off, team:search=live, model:gpt*=25%, shadow`.
    """

    def __init__(self, *, rollout: str = "", **options: Unpack[Options]) -> None:
        super().__init__()
        options["caller"] = options.get("caller") or hashed_key
        self._planners = Planners(options, rollout)
        self._has_warned = False

    def wrap(self, completion: F) -> F:
        """A sync function of LiteLLM's or a router's that uses this callback, whichever others there are."""

        @wraps(completion)
        def with_tool_search(*args: Any, **kwargs: Any) -> Any:
            context = copy_context()
            context.run(_wrapping.set, self)
            reply = context.run(completion, *args, **kwargs)
            if not isinstance(reply, Iterator):
                return reply
            # A router may fall back to another model while the stream is read.
            return Stream(iter(partial(context.run, next, reply, None), None), lambda: reply)

        return cast(F, with_tool_search)

    async def async_pre_call_deployment_hook(self, kwargs: Json, call_type: CallTypes | None) -> Json | None:
        """Select for a call that has gone round the dispatcher."""
        api, tools, earlier = _APIS.get(call_type), kwargs.get("tools"), call_of(kwargs)
        if (
            not (api and (tools or kwargs.get("functions")))
            or isinstance(tools, _Selected)
            or enclosing_call.get()
        ):
            return None
        # A bridge to another API fires this again. A retry has the same API.
        if (earlier and earlier.api != api) or _calls_each_fallback(api, kwargs):
            return None
        if not (call := await asyncio.to_thread(self._plan, api, kwargs, sees_reply=False)):
            return None
        if call.plan and not self._has_warned:
            self._has_warned = True
            warnings.warn(_CANNOT_SEARCH, ToolrankWarning, stacklevel=1)
        changed = call.first_round()
        return changed | {"tools": _Selected(changed["tools"])} if changed.get("tools") else changed

    async def async_post_call_response_headers_hook(
        self,
        data: Json,
        user_api_key_dict: Any,
        response: Any,
        request_headers: dict[str, str] | None = None,
        litellm_call_info: Json | None = None,
    ) -> dict[str, str] | None:
        return call.headers() if (call := call_of(data)) and call.tools_in else None

    def _plan(self, api: Api, kwargs: Json, *, sees_reply: bool = True) -> Call | None:
        try:
            return Call(self._planners, api, kwargs, sees_reply=sees_reply)
        except Exception as error:
            if self._planners.options.get("allow"):
                # To send it as it is would show the model the tools that the filter refuses.
                raise
            log_once("A request could not be read, and was sent with all its tools", error)
            return None


def _around(api: Api, kwargs: Json, send: Callable[[Json], Any]) -> Any:
    callback = _callback_for(api, kwargs)
    call = callback._plan(api, kwargs) if callback else None
    return Rounds(call, send).run() if call else send(kwargs)


async def _around_async(api: Api, kwargs: Json, send: Callable[[Json], Any]) -> Any:
    callback = _callback_for(api, kwargs)
    call = await asyncio.to_thread(callback._plan, api, kwargs) if callback else None
    return await (AsyncRounds(call, send).run() if call else send(kwargs))


def _callback_for(api: Api, kwargs: Json) -> ToolrankCallback | None:
    # Even without tools, a history on the other two APIs may hold traces of a hidden round.
    has_work = kwargs.get("model") and (kwargs.get("tools") or kwargs.get("functions") or api != "chat")
    if not has_work or _calls_each_fallback(api, kwargs):
        return None
    # LiteLLM's MCP gateway turns one entry into many functions, and calls the same API again with those.
    if (outer := enclosing_call.get()) and (outer.selects or outer.api != api):
        return None
    installed = (one for one in litellm.callbacks if isinstance(one, ToolrankCallback))
    return _wrapping.get() or next(installed, None)


def _calls_each_fallback(api: Api, kwargs: Json) -> bool:
    """Whether LiteLLM will make a new call for each model, which can then be planned for that model."""
    return api == "chat" and bool(kwargs.get("fallbacks"))


intercept(_around, _around_async)
