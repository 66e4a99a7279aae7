"""Driving the loop through an SDK client, sync or async."""

from collections.abc import AsyncGenerator, Callable, Generator, Sequence
from contextlib import aclosing
from inspect import iscoroutinefunction
from typing import Any

from toolrank._agent.api import Translation
from toolrank._agent.chat import ChatTranslation
from toolrank._agent.claude import ClaudeTranslation
from toolrank._agent.loop import Agent, Ask, Prompt, Run, Tools
from toolrank._agent.responses import ResponsesTranslation
from toolrank._agent.results import AgentEvent, AgentResult
from toolrank._dialects.messages import Json
from toolrank._errors import RemoteError, UsageError
from toolrank._steps import adrive, aiterate, drive, iterate

_TRANSLATIONS: dict[str, Translation] = {
    "chat": ChatTranslation(),
    "claude": ClaudeTranslation(),
    "responses": ResponsesTranslation(),
}


class Session:
    """One run. `create(body, betas)` makes one call through `client`, whose retries and timeouts stand."""

    def __init__(
        self,
        api: str,
        client: Any,
        create: Callable[[Json, Sequence[str]], Any],
        toolbox: Tools,
        prompt: Prompt,
        options: Json,
    ) -> None:
        self._agent, self._create = Agent(_TRANSLATIONS[api], toolbox, prompt, **options), create
        self._is_async = iscoroutinefunction(client.close)
        self._stream: Any = None

    def run(self) -> AgentResult:
        self._require(is_async=False)
        return drive(self._agent.steps(streams=False), self._perform)

    async def arun(self) -> AgentResult:
        self._require(is_async=True)
        return await adrive(self._agent.steps(streams=False), self._aperform)

    def stream(self) -> Generator[AgentEvent, None, None]:
        self._require(is_async=False)
        try:
            yield from iterate(self._agent.steps(streams=True), self._perform)
        finally:
            if self._stream is not None:
                self._stream.close()

    async def astream(self) -> AsyncGenerator[AgentEvent, None]:
        self._require(is_async=True)
        try:
            async with aclosing(aiterate(self._agent.steps(streams=True), self._aperform)) as events:
                async for event in events:
                    yield event
        finally:
            if self._stream is not None:
                await self._stream.close()

    def _require(self, *, is_async: bool) -> None:
        if is_async != self._is_async:
            kind, prefix = ("an async", "a") if self._is_async else ("a sync", "")
            raise UsageError(f"With {kind} client, use {prefix}run_agent or {prefix}stream_agent")

    def _perform(self, effect: object) -> Any:
        if isinstance(effect, Run):
            call = effect.call
            return effect.toolbox.call(effect.tool_id, call.arguments, inject=effect.inject, id=call.id)
        if isinstance(effect, Ask):
            return self._take(effect, self._create(effect.body, effect.betas))
        return _plain(next(self._stream, None))

    async def _aperform(self, effect: object) -> Any:
        if isinstance(effect, Run):
            call = effect.call
            return await effect.toolbox.acall(
                effect.tool_id, call.arguments, inject=effect.inject, id=call.id
            )
        if isinstance(effect, Ask):
            return self._take(effect, await self._create(effect.body, effect.betas))
        return _plain(await anext(self._stream, None))

    def _take(self, effect: Ask, reply: Any) -> Json | None:
        if not effect.body.get("stream"):
            return _plain(reply)
        self._stream = reply
        return None


def _plain(received: Any) -> Json | None:
    if received is None:
        return None
    if not hasattr(received, "to_dict"):
        raise RemoteError(f"The reply is not the API's, so check the client's base_url: {received!r:.200}")
    # A compatible server's reply need not match the SDK's types.
    fields: Json = received.to_dict(mode="json", warnings=False)
    return fields
