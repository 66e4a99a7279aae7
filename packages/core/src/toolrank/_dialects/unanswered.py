"""Requests whose calls toolrank cannot answer: those in the background, and those with legacy `functions`.

Nothing is selected for them, but the access filter holds. A tool that it refuses is left out, and a reply
that calls one all the same raises, since there is no round in which to tell the model.
"""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import NoReturn

from toolrank._dialects.chat import ChatDialect, called_name
from toolrank._dialects.chat_stream import StreamedChoice
from toolrank._dialects.messages import Json, emit, without
from toolrank._dialects.request import NOTHING_CAN_BE_ADDED, Dialect, PlannedRequest, Route
from toolrank._dialects.responses import CALLS, ResponsesDialect
from toolrank._dialects.responses_exchange import ResponsesExchange
from toolrank._dialects.rounds import Exchange, Receive
from toolrank._errors import RemoteError, UsageError
from toolrank._planner.planner import Planner
from toolrank._planner.roster import qualified_name
from toolrank._steps import Emit, Steps, blocking

_CALL_EVENTS = tuple(f"response.{kind}" for kind in CALLS)


class BackgroundExchange(ResponsesExchange):
    """A response that is made in the background or, with an empty body, any that is fetched.

    Any process may fetch one, so its calls are held to the `tools` that it repeats, and not to the request.
    """

    def reply(self) -> Steps[Json]:
        response: Json = yield Receive()
        if response.get("background") or self.body:
            yield from blocking(self._check, [{"response": response}])
        return response

    def events(self) -> Steps[None]:
        def has_call(event: Json) -> bool:
            # A stream can be resumed in the middle of a call.
            return bool(_calls_in(event)) or str(event.get("type")).startswith(_CALL_EVENTS)

        return _checked(has_call, self._check)

    def _prepare(self, planner: Planner, route: Route) -> None:
        super()._prepare(planner, route)
        self._planner, self._route = planner, route
        self.reads_reply = bool(planner.options.get("allow")) and route.sees_fetches

    def _plan(self, planner: Planner, route: Route, searches: set[str], *, has_searches: bool) -> None:
        if not planner.options.get("allow"):
            return
        request = _filtered(planner, ResponsesDialect(self.body), route)
        ids = (tool.id for tool in (*request.offer.roster.tools, *request.offer.unplanned.tools))
        if not route.sees_fetches and any(map(request.forbids, ids)):
            raise UsageError(
                "toolrank cannot check the calls of a background response here, and `allow` refuses some of "
                "this request's tools. Leave those out, or leave out background=True"
            )
        self.body = request.write().body

    def _check(self, events: list[Json]) -> None:
        lists = (event["response"].get("tools") for event in reversed(events) if "response" in event)
        dialect = ResponsesDialect({"tools": next(lists, None)})
        request = _filtered(self._planner, dialect, self._route)
        for name in (qualified_name(call) for event in events for call in _calls_in(event)):
            if not request.offer.find(name) or request.forbids(name):
                _refuse(request, name)


class LegacyExchange(Exchange):
    """A Chat Completions request that has `functions`, under an access filter."""

    def reply(self) -> Steps[Json]:
        completion: Json = yield Receive()
        messages = [choice.get("message") or {} for choice in completion.get("choices") or ()]
        yield from blocking(self._check, messages)
        return completion

    def events(self) -> Steps[None]:
        def has_call(chunk: Json) -> bool:
            return any(_names_called(part.get("delta") or {}) for part in chunk.get("choices") or ())

        def check(chunks: list[Json]) -> None:
            choices: dict[int, StreamedChoice] = {}
            for part in (part for chunk in chunks for part in chunk.get("choices") or ()):
                choices.setdefault(part.get("index") or 0, StreamedChoice()).add(part)
            self._check([choice.message for choice in choices.values()])

        return _checked(has_call, check)

    def _prepare(self, planner: Planner, route: Route) -> None:
        if self.body.get("tools"):
            raise UsageError("With `allow`, a request may have `tools` or `functions`, but not both")
        tools = [{"type": "function", "function": function} for function in self.body["functions"]]
        self.request = _filtered(planner, ChatDialect({**self.body, "tools": tools}), route)
        kept = [tool["function"] for tool in self.request.write().body.get("tools", ())]
        self.body = (
            {**self.body, "functions": kept} if kept else without(self.body, "functions", "function_call")
        )
        self.reads_reply = route.observed

    def _check(self, messages: list[Json]) -> None:
        for name in (name for message in messages for name in _names_called(message)):
            if self.request.forbids(name):
                _refuse(self.request, name)


def _filtered(planner: Planner, dialect: Dialect, route: Route) -> PlannedRequest:
    route = replace(route, observed=False, restores=False, known=asdict(NOTHING_CAN_BE_ADDED))
    return PlannedRequest(planner, dialect, route)


def _checked(has_call: Callable[[Json], bool], check: Callable[[list[Json]], None]) -> Steps[None]:
    """Pass a stream on. From its first call, it waits until it has ended and been checked."""
    held: list[Json] = []
    while (event := (yield Receive())) is not None:
        if held or has_call(event):
            held.append(event)
        else:
            yield Emit(event)
    yield from blocking(check, held)
    yield from emit(held)


def _calls_in(event: Json) -> list[Json]:
    items = [event.get("item") or {}, *((event.get("response") or {}).get("output") or ())]
    return [item for item in items if item.get("type") in CALLS]


def _names_called(message: Json) -> list[str]:
    """A gateway may answer legacy functions with `tool_calls`."""
    legacy = [{"function": call}] if (call := message.get("function_call")) else []
    return [called_name(call) for call in (*legacy, *(message.get("tool_calls") or ()))]


def _refuse(request: PlannedRequest, name: str) -> NoReturn:
    request.resolve(name, None)  # For the activity record.
    raise RemoteError(
        f"The model called {name[:200]!r}, which is not among the request's tools that `allow` permits, "
        "so its reply is withheld"
    )
