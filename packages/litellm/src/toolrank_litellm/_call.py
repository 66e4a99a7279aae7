"""One LiteLLM call: its keyword arguments read as a request, and the arguments of each round."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

from litellm.litellm_core_utils.internal_call_metadata import (
    BUDGET_RESERVATION_METADATA_KEYS,
    sanitize_user_api_key_auth,
)

from toolrank.adapter import Json
from toolrank.adapter.wire import Route, open_exchange
from toolrank.extend import Options, Planner
from toolrank_litellm._deployment import Deployment
from toolrank_litellm._dispatcher import Api
from toolrank_litellm._environment import split_names
from toolrank_litellm._replies import CODECS
from toolrank_litellm._rollout import SWITCH, Rollout, lot_of

_PINNED = "toolrank_pinned"
# The proxy keeps its own under the first for chat, and under the second on the other routes.
_METADATA = ("metadata", "litellm_metadata")
_RECORD, _KEY = "litellm_logging_obj", "toolrank_call"
# Nothing could be added to a selection, so the planner makes none. The access filter still holds.
_WHOLE_LIST = {
    "frozen": True,
    "searches": False,
    "dispatches": False,
    "defers": False,
    "defers_if_asked": False,
}


class Planners:
    """A planner for each side of a rollout."""

    def __init__(self, options: Options, rules: str) -> None:
        self.options = Planner(**options).options
        self.rollout = Rollout(rules, shadow=bool(options.get("shadow")))
        self.sides = {
            "live": Planner(**options | {"shadow": False}),
            "shadow": Planner(**options | {"shadow": True}),
            "off": Planner(**options | {"shadow": False, "record": False}),
        }

    def side(self, api: Api, body: Json, route: Route, model: str) -> str:
        if isinstance(setting := self.rollout.setting(route.context, model), str):
            return setting
        live = self.sides["live"]
        if api == "responses" and body.get("previous_response_id") and body.get("tools"):
            # The provider holds the opening, so only the ledger knows that the conversation has been live.
            trial = open_exchange(api, live, body, replace(route, observed=False))
            return "live" if hasattr(trial, "request") and trial.request.last_side == "selected" else "shadow"
        caller = live.access(route.context).caller
        return "live" if lot_of(caller, body, route.context) < setting else "shadow"


class Call:
    """Making one blocks. Without `sees_reply`, the model gets no search and tools keep their own names."""

    def __init__(self, planners: Planners, api: Api, kwargs: Json, *, sees_reply: bool = True) -> None:
        self.api, self.codec = api, CODECS[api]()
        self.tools_in = len(kwargs.get("tools") or ())
        self._deployment = deployment = Deployment(api, kwargs)
        metadata = _metadata(kwargs)
        self.is_routed = "model_group" in metadata
        known = deployment.known | ({} if sees_reply else {"searches": False})
        known |= _WHOLE_LIST if _is_left_alone(kwargs) else {}
        route = Route(context=metadata, model=deployment.model, restores=sees_reply, known=known)
        body = self.codec.read_request(kwargs)
        if api == "responses" and isinstance(own := kwargs.get("metadata"), dict):
            # On this route `metadata` goes to the provider, which takes only strings.
            body = {**body, "metadata": {key: own[key] for key in own if key not in (SWITCH, _PINNED)}}
        if (side := planners.side(api, body, route, str(kwargs.get("model")))) == "off":
            route = replace(route, known=known | _WHOLE_LIST)
        self.exchange = open_exchange(api, planners.sides[side].pinning(_pins(metadata)), body, route)
        self.plan = self.exchange.request.plan if self.exchange.reads_reply else None
        # A router's retries and fallbacks share the request's record.
        earlier = call_of(kwargs)
        self._has_used_record: bool = bool(earlier and earlier._has_used_record)
        if record := kwargs.get(_RECORD):
            record.model_call_details[_KEY] = self

    def __deepcopy__(self, memo: object) -> Self:
        """It travels in LiteLLM's record of the call, which loggers copy."""
        return self

    @property
    def selects(self) -> bool:
        return bool(self.plan and self.plan.selection)

    def first_round(self) -> Json:
        kwargs = self._arguments(self.exchange.body)
        return _billed_apart(kwargs) if self._has_used_record else kwargs

    def next_round(self, body: Json) -> Json:
        self._has_used_record = True
        return _billed_apart(self._arguments(body))

    def headers(self) -> dict[str, str]:
        shown, saved, loading = self.tools_in, 0, "none"
        if (plan := self.plan) and plan.selection:
            shown = len(plan.selection.tools) + plan.capabilities.other_tools
            saved, loading = plan.selection.tokens_saved, plan.loading or "shadow"
        elif plan:
            shown -= len(plan.dropped)
        values = {"tools-in": self.tools_in, "tools-out": shown, "tokens-saved": saved, "loading": loading}
        return {f"x-toolrank-{name}": str(value) for name, value in values.items()}

    def _arguments(self, body: Json) -> Json:
        return self._deployment.with_betas(self.codec.write_request(body), self.exchange.betas)


def call_of(kwargs: Mapping[str, Any]) -> Call | None:
    """The latest call that was made with the record in these arguments."""
    call = getattr(kwargs.get(_RECORD), "model_call_details", {}).get(_KEY)
    return call if isinstance(call, Call) else None


def hashed_key(metadata: Json) -> str:
    """The default caller. A proxy without a database gives the key itself for its hash."""
    key = metadata.get("user_api_key_hash")
    return hashlib.sha256(str(key).encode()).hexdigest()[:32] if key else ""


def _metadata(kwargs: Json) -> Json:
    places = map(kwargs.get, _METADATA)
    return {key: value for place in places if isinstance(place, Mapping) for key, value in place.items()}


def _pins(metadata: Json) -> list[str]:
    pins = metadata.get(_PINNED) or ()
    return list(map(str, pins)) if isinstance(pins, list | tuple | set) else split_names(str(pins))


def _is_left_alone(kwargs: Json) -> bool:
    """A thread's later requests carry no tools, and may reach a worker that has never seen them."""
    kinds = (str(tool.get("type")) for tool in kwargs.get("tools") or () if isinstance(tool, dict))
    has_own_search = any(kind.startswith("tool_search") for kind in kinds)
    return has_own_search or bool(kwargs.get("thread"))


def _billed_apart(kwargs: Json) -> Json:
    """A call with a record of its own, since a record logs one success and settles one budget reservation."""
    record = kwargs.get(_RECORD)
    kwargs = {key: value for key, value in kwargs.items() if key not in (_RECORD, "litellm_call_id")}
    for place in _METADATA:
        if isinstance(kwargs.get(place), dict):
            kwargs[place] = {
                key: sanitize_user_api_key_auth(value) if key == "user_api_key_auth" else value
                for key, value in kwargs[place].items()
                if key not in BUDGET_RESERVATION_METADATA_KEYS
            }
    # The proxy has moved the loggers of a team or a key from the arguments to the record.
    for outcome in ("success", "failure") if record else ():
        lists = (getattr(record, f"dynamic_{kind}{outcome}_callbacks", None) for kind in ("", "async_"))
        if loggers := list(dict.fromkeys(logger for one in lists for logger in one or ())):
            kwargs[f"{outcome}_callback"] = loggers
    return kwargs
