"""A whole agent in one call, on Claude."""

from collections.abc import AsyncGenerator, Generator, Sequence
from typing import Any

from toolrank import AgentEvent, AgentResult
from toolrank.adapter import Json
from toolrank.adapter.agent import Prompt, Session, Tools
from toolrank_anthropic._middleware import unwrap
from toolrank_anthropic._wire import platform_betas, with_betas

# The API has no default, and the SDK refuses more than this from some models unless it is streamed.
_MAX_TOKENS = 8192


def run_agent(client: Any, toolbox: Tools, prompt: Prompt, *, model: str, **options: Any) -> AgentResult:
    """Find tools, run them in order and go on until Claude answers. A failure raises `AgentError`.

    `prompt` is text or messages. The options are `max_rounds`, `output`, `results`, `inject` and those of
    `with_tool_search`. Any other goes to `messages.create`; calls to its `tools` are handed back.
    """
    return _session(client, toolbox, prompt, model=model, **options).run()


async def arun_agent(
    client: Any, toolbox: Tools, prompt: Prompt, *, model: str, **options: Any
) -> AgentResult:
    """As `run_agent`, with an async client."""
    return await _session(client, toolbox, prompt, model=model, **options).arun()


def stream_agent(
    client: Any, toolbox: Tools, prompt: Prompt, *, model: str, **options: Any
) -> Generator[AgentEvent, None, None]:
    """As `run_agent`, event by event. Closing the iterator ends the run."""
    return _session(client, toolbox, prompt, model=model, **options).stream()


def astream_agent(
    client: Any, toolbox: Tools, prompt: Prompt, *, model: str, **options: Any
) -> AsyncGenerator[AgentEvent, None]:
    """As `stream_agent`, with an async client."""
    return _session(client, toolbox, prompt, model=model, **options).astream()


def _session(client: Any, toolbox: Tools, prompt: Prompt, **options: Any) -> Session:
    bare, inherited = unwrap(client)

    def create(body: Json, betas: Sequence[str]) -> Any:
        if betas := [*betas, *platform_betas(bare, body)]:
            # A request's header replaces the client's, and the one that the SDK makes from `betas`.
            default = {
                name: value
                for name, value in bare.default_headers.items()
                if name.lower() == "anthropic-beta"
            }
            headers = {**default, **(body.get("extra_headers") or {})}
            body = {**body, "extra_headers": with_betas(headers, [*(body.get("betas") or ()), *betas])}
        return (bare.beta if "betas" in body else bare).messages.create(**body)

    return Session(
        "claude", bare, create, toolbox, prompt, {"max_tokens": _MAX_TOKENS, **inherited, **options}
    )
