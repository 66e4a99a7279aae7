"""What a chat model can do. No provider's package is imported."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

from langchain.agents.middleware import ModelRequest
from langchain.agents.structured_output import ToolStrategy
from langchain_core.runnables import RunnableBinding, RunnableWithFallbacks
from langchain_core.runnables.configurable import DynamicRunnable

from toolrank.adapter import Json
from toolrank.extend import Capabilities

Route = tuple[Literal["claude", "responses", "chat", "other"], Capabilities]


def route_of(model: Any, request: ModelRequest[Any], others: Sequence[Any], is_old: bool) -> Route:
    """A model's API and capabilities. `others` are not functions, and an old thread began on version 0.1."""
    provided, output = [tool for tool in others if isinstance(tool, dict)], request.response_format
    if any(str(tool.get("type")).startswith("tool_search") for tool in provided):
        return "other", Capabilities(frozen=True, searches=False, dispatches=False)
    settings = {**request.model_settings, "tools": provided}
    settings |= {"response_format": output} if output and not isinstance(output, ToolStrategy) else {}
    apis, each = zip(*(_route(*one, is_old) for one in _chat_models(model, settings)), strict=True)
    # All the models of a fallback chain get the same request.
    agree = len({*apis}) == len({(one.defers, is_old and one.adds_in_messages) for one in each}) == 1
    return apis[0] if agree else "other", replace(
        each[0] if agree else Capabilities(),
        adds_in_messages=agree and all(one.adds_in_messages for one in each),
        frozen=model is None or any(one.frozen for one in each),
        strict=any(one.strict for one in each),
        other_tools=len(others) + (len(getattr(output, "schema_specs", [output])) if output else 0),
    )


def _chat_models(model: Any, settings: Json) -> Iterator[tuple[Any, Json]]:
    if isinstance(model, RunnableBinding):
        yield from _chat_models(model.bound, {**model.kwargs, **settings})
    elif isinstance(model, DynamicRunnable):
        # Its `bind_tools` ignores the run's configuration.
        yield from _chat_models(model.prepare()[0] if model.config else model.default, settings)
    elif isinstance(model, RunnableWithFallbacks):
        yield from (found for one in model.runnables for found in _chat_models(one, settings))
    else:
        yield model._model() if _is_a(model, "_ConfigurableModel") else model, settings


def _route(model: Any, given: Json, is_old: bool) -> Route:
    fields = getattr(model, "__dict__", {})
    given = {**(fields.get("model_kwargs") or {}), **given}
    settings = {**fields, **given}
    settings |= settings.get("extra_body") or settings.get("additional_model_request_fields") or {}
    names = (given.get("model"), *map(settings.get, ("base_model_id", "model_name", "model", "model_id")))
    name = next((name for name in names if isinstance(name, str)), "")
    is_strict = bool(settings.get("strict"))
    if _is_a(model, "ChatAnthropic"):
        can = Capabilities.of("claude", name, settings, strict=is_strict)
        # Version 0.1 listed these models' preload, and their thinking is bound to that list.
        was_listed = is_old and ("sonnet" in name or "haiku" in name)
        adds = (model.profile or {}).get("mid_conversation_system_messages") and not was_listed
        return "claude", can if adds else replace(can, adds_in_messages=False)
    if not _is_a(model, "BaseChatOpenAI"):
        # LangChain's Gemini models drop `additionalProperties`, and with it all of `call_tool`'s arguments.
        return "other", Capabilities.of("other", name, settings, strict=is_strict or "gemini" in name)
    if model._use_responses_api(given):
        return "responses", Capabilities.of("responses", name, settings, strict=is_strict)
    return "chat", Capabilities.of("chat", name, settings, strict=is_strict or "response_format" in given)


def _is_a(model: object, class_name: str) -> bool:
    return any(base.__name__ == class_name for base in type(model).__mro__)
