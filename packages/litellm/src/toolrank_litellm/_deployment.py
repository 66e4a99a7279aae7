"""What is behind a call's model name, and how much of a request LiteLLM passes on to it."""

from typing import Any

import litellm
from litellm.anthropic_beta_headers_manager import is_beta_header_supported
from litellm.types.utils import LlmProviders
from litellm.utils import ProviderConfigManager

from toolrank.adapter import Json
from toolrank.extend import Capabilities
from toolrank_litellm._dispatcher import Api

_BETA = "anthropic-beta"
_TOOL_CHANGES_BETA = "mid-conversation-tool-changes-2026-07-01"
_CLOUD_SEARCH_BETA = "tool-search-tool-2025-10-19"
_NO_DEFERRAL = {"defers": False, "defers_if_asked": False, "cap": Capabilities().cap}


class Deployment:
    """The real `model` of a call, and the `Capabilities` that are `known` to differ from its vendor's."""

    def __init__(self, api: Api, kwargs: Json) -> None:
        name: str = litellm.model_alias_map.get(kwargs["model"]) or kwargs["model"]
        base_model = kwargs.get("base_model") or (kwargs.get("model_info") or {}).get("base_model")
        self.model: str = base_model or name
        self._name, self._provider = ("", "") if api == "chat" else _resolve(name, kwargs)
        self.known: Json = {} if self._keeps_deferral(api, kwargs) else dict(_NO_DEFERRAL)
        # LiteLLM drops a `thinking: disabled` that the model would refuse, so it counts for nothing.
        thinkers = [one for one in (self.model, *_stand_ins(kwargs)) if _thinks(one, kwargs)]
        if thinkers:
            self.model, self.known["frozen"] = thinkers[0], True

    def with_betas(self, body: Json, betas: tuple[str, ...]) -> Json:
        """Of LiteLLM's three sets of headers the last to name a header wins, so each gets the whole list."""
        is_cloud = self._provider in ("bedrock", "vertex_ai")
        if is_cloud and any(tool.get("defer_loading") for tool in body.get("tools") or ()):
            betas = (*betas, _CLOUD_SEARCH_BETA)
        if not betas:
            return body

        def add(headers: Json) -> Json:
            given = [value for name, value in headers.items() if name.lower() == _BETA]
            others = {name: value for name, value in headers.items() if name.lower() != _BETA}
            return others | {_BETA: ",".join([*given, *betas])}

        headers = add({**(body.get("headers") or {}), **(body.get("extra_headers") or {})})
        body = {**body, "extra_headers": headers}
        if scoped := body.get("provider_specific_header"):
            body["provider_specific_header"] = [
                {**one, "extra_headers": add(one["extra_headers"])} if _BETA in one["extra_headers"] else one
                for one in ([scoped] if isinstance(scoped, dict) else scoped)
            ]
        return body

    def _keeps_deferral(self, api: Api, kwargs: Json) -> bool:
        """Whether deferred tools and their additions reach the provider. LiteLLM's bridges lose both."""
        if api == "responses":
            return self._provider in ("openai", "azure") and not kwargs.get("use_chat_completions_api")
        if not (self._provider and is_beta_header_supported(_TOOL_CHANGES_BETA, self._provider)):
            return False
        provider = LlmProviders(self._provider)
        return bool(ProviderConfigManager.get_provider_anthropic_messages_config(self._name, provider))


def _resolve(name: str, kwargs: Json) -> tuple[str, str]:
    """The provider's name for the model, and the provider. The call itself will report an unknown one."""
    try:
        resolved = litellm.get_llm_provider(name, kwargs.get("custom_llm_provider"), kwargs.get("api_base"))
    except litellm.exceptions.BadRequestError:
        return name, ""
    return resolved[0], resolved[1]


def _stand_ins(kwargs: Json) -> list[str]:
    """The models to which LiteLLM may send the very same request, from inside the call."""
    fallbacks: list[Any] = [*(kwargs.get("fallbacks") or ()), *(litellm.model_fallbacks or ())]
    fallbacks += (kwargs.get("context_window_fallback_dict") or {}).values()
    return [str(one.get("model") if isinstance(one, dict) else one) for one in fallbacks]


def _thinks(model: str, kwargs: Json) -> bool:
    return Capabilities.of("other", model, kwargs).frozen
