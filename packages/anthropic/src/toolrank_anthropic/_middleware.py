"""Putting toolrank between a client and the Messages API."""

import asyncio
from typing import Any, TypeVar, Unpack

from anthropic import APIRequest, APIResponse, AsyncAPIResponse, AsyncCallNext, CallNext, Middleware

from toolrank import UsageError
from toolrank.adapter.wire import Exchange, Route, open_exchange
from toolrank.extend import Options, Planner
from toolrank_anthropic._rounds import AsyncRounds, SyncRounds
from toolrank_anthropic._wire import platform_betas, rewritten, thread_not_found

Client = TypeVar("Client")

_MESSAGES = "/v1/messages"
_COUNT_TOKENS = "/v1/messages/count_tokens"


def with_tool_search(client: Client, **options: Unpack[Options]) -> Client:
    """A copy of a sync or async Anthropic, Bedrock or Vertex client, in which toolrank finds the tools.

    A request for hosted tool search is answered by toolrank, and a long plain tool list is deferred and
    preloaded. `client` is left as it was, and the two share their connections.
    """
    bare, _ = unwrap(client)
    wrapped: Client = bare.with_options(middleware=[*bare.middleware, _ToolSearch(Planner(**options), bare)])
    return wrapped


def unwrap(client: Any) -> tuple[Any, Options]:
    """The client without toolrank, and the options that it was wrapped with."""
    if not isinstance(getattr(client, "middleware", None), tuple):
        raise UsageError(
            f"toolrank takes a client, such as anthropic.Anthropic(), not {type(client).__name__}"
        )
    for ours in client.middleware:
        if isinstance(ours, _ToolSearch):
            others = [one for one in client.middleware if one is not ours]
            return client.with_options(middleware=others), ours.planner.options
    return client, {}


class _ToolSearch(Middleware):
    def __init__(self, planner: Planner, client: object) -> None:
        self.planner, self._client = planner, client

    def handle(self, request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
        if not _is_for_messages(request):
            return call_next(request)
        exchange = self._exchange(request)
        response = call_next(rewritten(request, exchange.body, exchange.betas))
        if not (exchange.reads_reply and response.http_response.is_success):
            return response
        return SyncRounds(self, request, exchange, response).merged()

    async def handle_async(self, request: APIRequest, call_next: AsyncCallNext) -> AsyncAPIResponse[Any]:
        if not _is_for_messages(request):
            return await call_next(request)
        exchange = await asyncio.to_thread(self._exchange, request)
        response = await call_next(rewritten(request, exchange.body, exchange.betas))
        if not (exchange.reads_reply and response.http_response.is_success):
            return response
        return await AsyncRounds(self, request, exchange, response).merged()

    def _exchange(self, request: APIRequest) -> Exchange:
        body: Any = request.json
        exchange = open_exchange("claude", self.planner, body, Route(observed=request.path == _MESSAGES))
        if exchange.lost_thread:
            raise thread_not_found(request)
        exchange.betas += tuple(platform_betas(self._client, exchange.body))
        return exchange


def _is_for_messages(request: APIRequest) -> bool:
    return request.path in (_MESSAGES, _COUNT_TOKENS) and isinstance(request.json, dict)
