"""A copy of an OpenAI client whose model calls pass through toolrank.

The SDK has no middleware. But `create`, `parse`, `stream` and the raw variants all end in the client's
`request` method, with the body not yet serialised, so the copy gets a `request` of its own.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, cast

import openai

from toolrank import UsageError
from toolrank.adapter import Json, Steps, adrive, blocking, drive
from toolrank.adapter.wire import Exchange, Route, Send, open_exchange
from toolrank.extend import Options, Planner
from toolrank_openai._wire import AsyncWire, Forward, SyncWire

if TYPE_CHECKING:
    from openai._models import FinalRequestOptions

Client = TypeVar("Client", bound=openai.OpenAI | openai.AsyncOpenAI)

_EXCHANGES: dict[str, Callable[[Planner, Json], Exchange]] = {
    "/chat/completions": partial(open_exchange, "chat"),
    "/responses": partial(open_exchange, "responses", route=Route(sees_fetches=True)),
    "/responses/compact": partial(open_exchange, "responses", route=Route(observed=False)),
    "/responses/input_tokens": partial(open_exchange, "responses", route=Route(observed=False)),
}
# `retrieve` and `cancel` hand over a response that was made earlier.
_FETCH = re.compile(r"get /responses/[^/]+|post /responses/[^/]+/cancel")


def with_tool_search(client: Client, **options: Unpack[Options]) -> Client:
    """A copy of `client` that shows the model only the tools it needs, and answers its tool searches.

    The options are those of every toolrank adapter. The copy shares the client's connections, and
    `client` itself is not changed.
    """
    bare, _ = unwrap(client)
    return cast(Client, _copy(bare, Planner(**options)))


def unwrap(client: Any) -> tuple[Any, Options]:
    """The client without toolrank, and the options that it was wrapped with."""
    if not isinstance(client, openai.OpenAI | openai.AsyncOpenAI):
        raise UsageError(f"toolrank takes an OpenAI or AsyncOpenAI client, not {client!r:.80}")
    original: Any = client
    planner = vars(original).get("_toolrank_planner")
    return (type(original).copy(original), planner.options) if planner else (original, {})


def _copy(original: Any, planner: Planner, /, **changes: Any) -> Any:
    # Methods are taken from the class, so that wrapping twice replaces the options instead of stacking them.
    client = type(original).copy(original, **changes)
    plain_request = partial(type(client).request, client)
    is_async = isinstance(client, openai.AsyncOpenAI)

    def request(cast_to: type, options: "FinalRequestOptions", **streaming: Any) -> Any:
        path = options.url.partition("?")[0]
        begin = _EXCHANGES.get(path) if isinstance(options.json_data, dict) else None
        if planner.options.get("allow") and _FETCH.fullmatch(f"{options.method} {path}"):
            begin = _EXCHANGES["/responses"]
        if begin is None:
            return plain_request(cast_to, options, **streaming)
        wire = (AsyncWire if is_async else SyncWire)(
            client, partial(plain_request, cast_to, **streaming), options
        )
        steps = _call(partial(begin, planner), wire, streams=streaming.get("stream", False))
        return (adrive if is_async else drive)(steps, wire.perform)

    client.request, client._toolrank_planner = request, planner
    client.copy = client.with_options = partial(_copy, client, planner)
    return client


def _call(begin: Callable[[Json], Exchange], wire: SyncWire | AsyncWire, *, streams: bool) -> Steps[Any]:
    exchange = yield from blocking(begin, wire.body)
    if not exchange.reads_reply:
        return (yield Forward(exchange.body))
    # Even for a stream the first round is sent now, so that its errors are raised where the SDK raises them.
    yield Send(exchange.body)
    if streams:
        return wire.streamed(exchange.events())
    return wire.whole((yield from exchange.reply()))
