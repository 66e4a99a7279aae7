"""A whole agent in one call, on Responses or Chat Completions."""

from collections.abc import AsyncGenerator, Generator
from typing import Any

from openai import AsyncOpenAI, OpenAI

from toolrank import AgentEvent, AgentResult, UsageError
from toolrank.adapter.agent import Prompt, Session, Tools
from toolrank_openai._client import unwrap


def run_agent(client: OpenAI, toolbox: Tools, prompt: Prompt, *, model: str, **options: Any) -> AgentResult:
    """Find tools, run them in order and go on until the model answers. A failure raises `AgentError`.

    `prompt` is text or messages. The options are `api` ("responses", or "chat" for Chat Completions),
    `max_rounds`, `output`, `results`, `inject` and those of `with_tool_search`. Any other goes to the SDK's
    `create`; calls to its `tools` are handed back.
    """
    return _session(client, toolbox, prompt, model=model, **options).run()


async def arun_agent(
    client: AsyncOpenAI, toolbox: Tools, prompt: Prompt, *, model: str, **options: Any
) -> AgentResult:
    """As `run_agent`, with an async client."""
    return await _session(client, toolbox, prompt, model=model, **options).arun()


def stream_agent(
    client: OpenAI, toolbox: Tools, prompt: Prompt, *, model: str, **options: Any
) -> Generator[AgentEvent, None, None]:
    """As `run_agent`, event by event. Closing the iterator ends the run."""
    return _session(client, toolbox, prompt, model=model, **options).stream()


def astream_agent(
    client: AsyncOpenAI, toolbox: Tools, prompt: Prompt, *, model: str, **options: Any
) -> AsyncGenerator[AgentEvent, None]:
    """As `stream_agent`, with an async client."""
    return _session(client, toolbox, prompt, model=model, **options).astream()


def _session(
    client: object, toolbox: Tools, prompt: Prompt, *, api: str = "responses", **options: Any
) -> Session:
    if api not in ("responses", "chat"):
        raise UsageError(f"api must be 'responses' or 'chat', not {api!r:.80}")
    bare, inherited = unwrap(client)
    endpoint = bare.chat.completions if api == "chat" else bare.responses
    return Session(
        api, bare, lambda body, _: endpoint.create(**body), toolbox, prompt, {**inherited, **options}
    )
