"""What a chat model can do. No provider's package is imported."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from langchain_core.runnables import RunnableBinding, RunnableWithFallbacks
from langchain_core.runnables.configurable import DynamicRunnable

from toolrank.extend import Capabilities

Api = Literal["claude", "responses", "chat", "other"]


def route_of(model: Any, settings: Mapping[str, Any], is_old: bool) -> tuple[Api, Capabilities]:
    """A model's API and capabilities, given a call's settings, in a thread that may have begun on 0.1."""
    if isinstance(model, RunnableBinding):
        return route_of(model.bound, {**model.kwargs, **settings}, is_old)
    if isinstance(model, DynamicRunnable):
        # Its `bind_tools` ignores the run's configuration.
        return route_of(model.prepare()[0] if model.config else model.default, settings, is_old)
    if isinstance(model, RunnableWithFallbacks):
        apis, each = zip(*(route_of(one, settings, is_old) for one in model.runnables), strict=True)
        can = replace(each[0], frozen=any(one.frozen for one in each), strict=any(one.strict for one in each))
        if len({*apis}) == len({(one.defers, is_old and one.adds_in_messages) for one in each}) == 1:
            return apis[0], replace(can, adds_in_messages=all(one.adds_in_messages for one in each))
        return "other", Capabilities(frozen=can.frozen, strict=can.strict)
    if _is_a(model, "_ConfigurableModel"):
        return route_of(model._model(), settings, is_old)
    return _route_of_chat_model(model, settings, is_old)


def _route_of_chat_model(model: Any, given: Mapping[str, Any], is_old: bool) -> tuple[Api, Capabilities]:
    fields = getattr(model, "__dict__", {})
    settings = {**(fields.get("model_kwargs") or {}), **given}
    api: Api = "claude" if _is_a(model, "ChatAnthropic") else "other"
    if _is_a(model, "BaseChatOpenAI"):
        api = "responses" if model._use_responses_api(settings) else "chat"
    settings = {**fields, **settings}
    settings |= settings.get("extra_body") or settings.get("additional_model_request_fields") or {}
    names = (given.get("model"), *map(settings.get, ("base_model_id", "model_name", "model", "model_id")))
    name = next((name for name in names if isinstance(name, str)), "")
    can = Capabilities.of(api, name, settings)
    # Version 0.1 listed these models' preload, and their thinking is bound to that list.
    was_listed = is_old and ("sonnet" in name or "haiku" in name)
    if api == "claude" and (was_listed or not (model.profile or {}).get("mid_conversation_system_messages")):
        can = replace(can, adds_in_messages=False)
    is_strict = settings.get("strict") or (api == "chat" and settings.get("response_format"))
    # LangChain's Gemini models drop `additionalProperties`, and with it all of `call_tool`'s arguments.
    return api, replace(can, strict=bool(is_strict) or (api == "other" and can.vendor == "gemini"))


def _is_a(model: object, class_name: str) -> bool:
    return any(base.__name__ == class_name for base in type(model).__mro__)
