"""The steps of a script, and how they become one reply to a given request."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from ._request import Definition, Json, Refusal, Request, is_search, strings

DEFAULT_ANSWER = "Done."
MAX_HOSTED_SEARCHES = 10


class ScriptError(AssertionError):
    """The script asks for something that no model could do with the request it got."""


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str
    namespace: str | None = None
    unseen: bool = False


@dataclass(frozen=True)
class Search:
    query: str


@dataclass(frozen=True)
class HostedSearch:
    query: str
    found: list[Definition]


@dataclass(frozen=True)
class Use:
    name: str
    arguments: Json
    query: str


@dataclass(frozen=True)
class Compaction:
    summary: str


@dataclass(frozen=True)
class Fallback:
    model: str


@dataclass(frozen=True)
class WebSearch:
    query: str


Action = str | Call | Search | Use | Compaction | Fallback | WebSearch


@dataclass(frozen=True)
class Step:
    actions: tuple[Action, ...] = ()
    cut_off: bool = False
    breaks: Literal["connection", "event"] | None = None
    error: Refusal | None = None
    stop_reason: str | None = None
    other_choices: tuple["Step", ...] = ()


Part = str | Call | Search | HostedSearch | Compaction | Fallback | WebSearch
Policy = Callable[[Request], Step]


@dataclass
class Reply:
    parts: list[Part] = field(default_factory=list)
    cut_off: bool = False
    breaks: Literal["connection", "event"] | None = None
    stop_reason: str | None = None
    other_choices: list[list[Part]] = field(default_factory=list)

    @property
    def awaits_results(self) -> bool:
        return any(isinstance(part, Call | Search) for part in self.parts)


def say(text: str) -> Step:
    return Step((text,))


def call(
    name: str, arguments: Json | str | None = None, *, namespace: str | None = None, unseen: bool = False
) -> Step:
    """Call a tool. A string goes out as it is, valid JSON or not. `unseen` allows a tool never shown."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    return Step((Call(name, text, namespace, unseen),))


def search(query: str) -> Step:
    """Search in whichever way the request offers. After a hosted search, the next step joins the reply."""
    return Step((Search(query),))


def use(name: str, arguments: Json | None = None, *, query: str | None = None) -> Step:
    """Call a tool, directly or through `call_tool`, searching for it first if it has not been shown."""
    return Step((Use(name, arguments or {}, query or name.replace("_", " ")),))


def parallel(*steps: Step) -> Step:
    return Step(tuple(action for step in steps for action in step.actions))


def choices(first: Step, *others: Step) -> Step:
    """One step for each choice of a Chat Completions reply. Any further choices repeat the first."""
    return replace(first, other_choices=others)


def compact(summary: str, *, pause: bool = False) -> Step:
    """Have Claude sum up the conversation. Unless it pauses there, the next step joins the reply."""
    return Step((Compaction(summary),), stop_reason="compaction" if pause else None)


def fallback(model: str) -> Step:
    """Mark where Claude hands over to another model. Put it between two steps in `parallel`."""
    return Step((Fallback(model),))


def web_search(query: str) -> Step:
    """Use Claude's server tool. Beside a call it waits, and its result opens the next reply."""
    return Step((WebSearch(query),))


def stop(step: Step, reason: str) -> Step:
    """End the reply with this `stop_reason` on Claude, or `finish_reason` on Chat Completions."""
    return replace(step, stop_reason=reason)


def cut_off(step: Step) -> Step:
    """Run into the token limit halfway through the step's last text or call."""
    return replace(step, cut_off=True)


def broken(step: Step, *, error_event: bool = False) -> Step:
    """Drop the connection halfway through the reply, or end the stream there with an error event."""
    return replace(step, breaks="event" if error_event else "connection")


def fail(status: int, message: str = "Scripted failure.", *, retry_after: float | None = None) -> Step:
    return Step(error=Refusal(message, status=status, retry_after=retry_after))


def goals(*steps: Step) -> Policy:
    """Take the first step that has work left in this turn. Being stateless, it serves many conversations."""

    def is_done(step: Step, request: Request) -> bool:
        names = [action.name for action in step.actions if isinstance(action, Call | Use)]
        queries = [action.query for action in step.actions if isinstance(action, Search)]
        return bool(names or queries) and {*names} <= {*request.called} and {*queries} <= {*request.searched}

    return lambda request: next((step for step in steps if not is_done(step, request)), say(DEFAULT_ANSWER))


class Script:
    """Steps are played once each, in order. A function in last place answers every further request."""

    def __init__(self, steps: Iterable[Step | Policy]) -> None:
        self.pending = deque(steps)

    def reply_to(self, request: Request) -> Reply:
        # A hosted search changes what the model sees; the record keeps what the request itself showed.
        view = replace(request, shown=dict(request.shown), searched=list(request.searched))
        reply = Reply()
        for _ in range(MAX_HOSTED_SEARCHES):
            step, parts = self._advance(view)
            if step.error:
                raise step.error
            reply = Reply(reply.parts + parts, step.cut_off, step.breaks, step.stop_reason)
            reply.other_choices = [_parts(other, view) for other in step.other_choices]
            goes_on = parts and isinstance(parts[-1], HostedSearch | Compaction)
            if reply.awaits_results or reply.stop_reason or not goes_on:
                break
        if reply.cut_off:
            reply.parts[-1] = _first_half(reply.parts[-1])
        return reply

    def _advance(self, request: Request) -> tuple[Step, list[Part]]:
        if not self.pending:
            return Step(), [DEFAULT_ANSWER]
        head = self.pending[0]
        step = head if isinstance(head, Step) else head(request)
        if _missing(step, request):
            return Step(other_choices=step.other_choices), _parts(step, request)
        if isinstance(head, Step) or len(self.pending) > 1:
            self.pending.popleft()
        return step, _parts(step, request)


def _missing(step: Step, request: Request) -> list[Use]:
    return [action for action in step.actions if isinstance(action, Use) and not _route(action, request)]


def _parts(step: Step, request: Request) -> list[Part]:
    """The step's actions, or the searches that must come first."""
    missing = _missing(step, request)
    for goal in missing:
        if goal.query in request.searched:
            raise ScriptError(f"A search for {goal.query!r} did not load {goal.name}: {request.visible}")
    if missing:
        return [_search(goal.query, request) for goal in missing]
    return [_perform(action, request) for action in step.actions]


def _perform(action: Action, request: Request) -> Part:
    if isinstance(action, Compaction | Fallback | WebSearch) and request.api != "claude":
        raise ScriptError(f"Only Claude can play {action}")
    if isinstance(action, WebSearch) and "web_search" not in request.shown:
        raise ScriptError(f"The script searches the web, but the model sees only {request.visible}")
    if isinstance(action, Compaction):
        request.forget_loads()
        request.messages = []
    if isinstance(action, str | Compaction | Fallback | WebSearch):
        return action
    if isinstance(action, Search):
        return _search(action.query, request)
    made = _route(action, request) if isinstance(action, Use) else action
    assert made
    if made.unseen:
        return made
    if made.name not in request.shown:
        raise ScriptError(f"The script calls {made.name}, but the model sees only {request.visible}")
    if request.body.get("tool_choice") in ("none", {"type": "none"}):
        raise ScriptError(f"The script calls {made.name}, but tool_choice is none")
    return replace(made, namespace=made.namespace or request.shown[made.name].namespace)


def _route(goal: Use, request: Request) -> Call | None:
    if goal.name in request.shown:
        return Call(goal.name, json.dumps(goal.arguments))
    if "call_tool" in request.shown and re.search(
        rf"(?<![\w-]){re.escape(goal.name)}(?![\w-])", request.text
    ):
        return Call("call_tool", json.dumps({"name": goal.name, "arguments": goal.arguments}))
    return None


def _search(query: str, request: Request) -> Part:
    if tool := next((tool for name, tool in request.shown.items() if is_search(name)), None):
        return Call(tool.name, json.dumps(search_arguments(tool.schema, query)), tool.namespace)
    if not request.search_entry:
        raise ScriptError(f"The script searches for {query!r}, but has no search tool: {request.visible}")
    if request.search_entry.get("execution") == "client":
        return Search(query)
    offered = [tool for name, tool in request.deferred.items() if name not in request.withdrawn]
    found = _most_shared_words(query, offered)
    request.shown.update({tool.name: tool for tool in found})
    request.searched.append(query)
    return HostedSearch(query, found)


def search_arguments(schema: Json, query: str) -> Json:
    return {next(iter(schema.get("required") or ["query"])): query}


def _most_shared_words(query: str, tools: Iterable[Definition]) -> list[Definition]:
    def words(*texts: str) -> set[str]:
        return set(re.findall(r"[a-z0-9]{3,}", " ".join(texts).lower()))

    def score(tool: Definition) -> int:
        return len(wanted & words(tool.name)) + len(wanted & words(tool.description, *strings(tool.schema)))

    wanted = words(query)
    return sorted(filter(score, tools), key=score, reverse=True)[:5]


def _first_half(part: Part) -> Part:
    if isinstance(part, Call):
        return replace(part, arguments=part.arguments[: len(part.arguments) // 2])
    return part[: len(part) // 2] if isinstance(part, str) else part
