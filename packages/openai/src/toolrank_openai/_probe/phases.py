"""What the probe asks of a model, and what it accepts."""

import json
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from toolrank import Retriever, Tool
from toolrank.adapter import SEARCH_TOOL, Json
from toolrank.extend import Conversation, Planner

_REQUEST = "What is the code of locker B7? Look it up with a tool, then tell me the code."
_LOOKUP = Tool(
    "get_locker_code",
    "Look up the code that opens a locker.",
    {
        "type": "object",
        "properties": {"locker": {"type": "string", "description": "The locker's label."}},
        "required": ["locker"],
    },
)


class Fault(Exception):
    """Why a phase failed."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Fault(fault)


@dataclass(frozen=True)
class Answer:
    message: Json
    calls: list[Json]
    finish_reason: Any

    @property
    def text(self) -> str:
        return str(self.message.get("content") or "")


class Attempt:
    """Each method is a phase. It returns what it saw, or raises `Fault`."""

    def __init__(self, ask: Callable[[Json], Answer], model: str) -> None:
        self._ask, self._model = ask, model
        planner = Planner(retriever=Retriever(mode="keyword"), loading="dispatch")
        plan = planner.plan([_LOOKUP], Conversation(), None, searchable=[_LOOKUP.name])
        # Whatever the model searches for, it is given the one tool.
        self._plan = planner.search(plan, _LOOKUP.name)
        (self._entry,) = self._plan.found.entries
        self._called: Answer | None = None

    def forced_call(self, stream: bool) -> str:
        self._called = None
        choice = {"type": "function", "function": {"name": _LOOKUP.name}}
        answer = self._send([], [self._entry.definition], stream, tool_choice=choice)
        # OpenAI itself ends a call that was forced by name with "stop".
        for arguments in _checked_calls(answer, [_LOOKUP.name], ("tool_calls", "stop")):
            _require_text(arguments, "locker")
        self._called = answer
        return f"called {_LOOKUP.name}"

    def continuation(self, stream: bool) -> str:
        if self._called is None:
            raise Fault("not run, since there is no call to answer")
        code = str(100_000 + secrets.randbelow(900_000))
        answer = self._send(
            _answered(self._called, json.dumps({"code": code})), [self._entry.definition], stream
        )
        require(not answer.calls, "called a tool again instead of answering")
        require(code in answer.text, f"the answer lacks the code {code} from the result: {answer.text!r}")
        _require_finish(answer, ("stop",))
        return "repeated the code from the result"

    def search_then_call(self, stream: bool) -> str:
        tools = self._plan.own_tools
        search = self._send([], tools, stream)
        for arguments in _checked_calls(search, [SEARCH_TOOL], ("tool_calls",)):
            _require_text(arguments, "query")
        answer = self._send(_answered(search, self._plan.answer), tools, stream)
        checked = _checked_calls(answer, [tools[-1]["name"], _LOOKUP.name], ("tool_calls",))
        _require_unique_ids([*search.calls, *answer.calls])
        for call, arguments in zip(answer.calls, checked, strict=True):
            meant = self._plan.resolve(call["function"]["name"], arguments)
            require(meant.kind == "tool", f"the call after the search cannot be run: {meant.refusal}")
            _require_text(meant.arguments, "locker")
        return f"searched, then called {_LOOKUP.name}"

    def _send(self, history: list[Json], definitions: list[Json], stream: bool, **fields: Any) -> Answer:
        messages = [{"role": "user", "content": _REQUEST}, *history]
        body = {"model": self._model, "messages": messages, "tools": list(map(_function, definitions))}
        return self._ask(body | fields | ({"stream": True} if stream else {}))


@dataclass(frozen=True)
class Phase:
    name: str
    run: Callable[[Attempt, bool], str]
    about: str
    stream: bool = False
    requests: int = 1


PHASES = (
    Phase("forced_call", Attempt.forced_call, "calls the tool that tool_choice names"),
    Phase("continuation", Attempt.continuation, "repeats a fact from the tool's result"),
    Phase("streamed_call", Attempt.forced_call, "the forced call, streamed", stream=True),
    Phase("streamed_continuation", Attempt.continuation, "the continuation, streamed", stream=True),
    Phase("search_then_call", Attempt.search_then_call, "searches, then calls what it found", requests=2),
)


def advice(failed: set[str]) -> str:
    """What to do with a model that failed these phases at least once."""
    if failed & {"forced_call", "continuation"}:
        return "do not trust it with tools"
    loading = "bind" if "search_then_call" in failed else "dispatch"
    streams = not failed & {"streamed_call", "streamed_continuation"}
    return f'loading="{loading}"' + ("" if streams else ", without streaming")


def _function(definition: Json) -> Json:
    fields = {"name": definition["name"], "description": definition["description"]}
    return {"type": "function", "function": {**fields, "parameters": definition["input_schema"]}}


def _checked_calls(answer: Answer, names: list[str], finish_reasons: tuple[str, ...]) -> list[Json]:
    """The arguments of each call."""
    require(answer.finish_reason != "length", f"cut off by the token limit after {answer.text!r}")
    require(answer.calls, f"no tool call; the answer was {answer.text!r}")
    _require_unique_ids(answer.calls)
    _require_finish(answer, finish_reasons)
    for call in answer.calls:
        name = call["function"].get("name")
        require(name in names, f"called {name!r} instead of {names[0]}")
    return [_arguments(call["function"].get("arguments")) for call in answer.calls]


def _arguments(text: Any) -> Json:
    require(isinstance(text, str), f"the arguments are not a string of JSON: {text!r}")
    try:
        arguments: Json = json.loads(text)
    except ValueError:
        raise Fault(f"the arguments are not valid JSON: {text!r}") from None
    require(isinstance(arguments, dict), f"the arguments are not a JSON object: {text!r}")
    return arguments


def _require_text(arguments: Json, name: str) -> None:
    value = arguments.get(name)
    require(value and isinstance(value, str), f"the arguments lack the string {name!r}: {arguments}")


def _require_unique_ids(calls: list[Json]) -> None:
    ids = [call.get("id") for call in calls]
    require(all(id and isinstance(id, str) for id in ids), "a call has no id")
    require(len(set(ids)) == len(ids), f"calls share an id: {ids}")


def _require_finish(answer: Answer, reasons: tuple[str, ...]) -> None:
    require(answer.finish_reason in reasons, f"finish_reason is {answer.finish_reason!r}, not {reasons[0]!r}")


def _answered(answer: Answer, result: str) -> list[Json]:
    results = [{"role": "tool", "tool_call_id": call["id"], "content": result} for call in answer.calls]
    return [answer.message, *results]
