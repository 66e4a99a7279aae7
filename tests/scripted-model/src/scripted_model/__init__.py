"""A stand-in for Claude, OpenAI and Gemini on loopback, so that examples and tests need no key.

It is not a language model: it plays the steps it is given, and refuses what the real services refuse.

    with ScriptedModel(use("create_refund", {"payment_id": "p1"}), say("Refunded.")) as model:
        anthropic.Anthropic(base_url=model.url, api_key="none")
        openai.OpenAI(base_url=model.openai_url, api_key="none")
        genai.Client(vertexai=False, api_key="none", http_options={"base_url": model.url})
"""

from ._options import Options
from ._request import Request, Result
from ._script import (
    ScriptError,
    Step,
    broken,
    call,
    choices,
    compact,
    cut_off,
    fail,
    fallback,
    goals,
    parallel,
    say,
    search,
    stop,
    use,
    web_search,
)
from ._server import ScriptedModel

__all__ = [
    "Options",
    "Request",
    "Result",
    "ScriptError",
    "ScriptedModel",
    "Step",
    "broken",
    "call",
    "choices",
    "compact",
    "cut_off",
    "fail",
    "fallback",
    "goals",
    "parallel",
    "say",
    "search",
    "stop",
    "use",
    "web_search",
]
