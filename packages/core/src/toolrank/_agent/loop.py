"""The agent's loop, free of I/O: ask the model, answer its searches and calls, and ask again."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from toolrank._agent.api import Reply, Translation
from toolrank._agent.output import Output
from toolrank._agent.results import AgentError, AgentEvent, AgentResult
from toolrank._calls.results import ToolCall, ToolResult
from toolrank._calls.toolbox import Toolbox
from toolrank._dialects.messages import Json, as_dict
from toolrank._dialects.offer import own_offer
from toolrank._dialects.request import PlannedRequest, Route, Written
from toolrank._dialects.rounds import Receive, add_usage
from toolrank._errors import RemoteError, ToolrankError, UsageError
from toolrank._planner.calls import MALFORMED_ARGUMENTS, resolve_call
from toolrank._planner.conversation import Call, parse_arguments
from toolrank._planner.models import vendor_of
from toolrank._planner.options import Options
from toolrank._planner.planner import Planner
from toolrank._planner.roster import Allow, Roster
from toolrank._steps import Emit, Steps, blocking

Tools: TypeAlias = Toolbox | Iterable[Callable[..., Any]]
Prompt: TypeAlias = str | Sequence[Any]

MAX_ROUNDS = 20
MAX_CORRECTIONS = 2
_CUT_OFF = "This call was not run, because the reply that made it was cut off."
_ABANDONED = "This call was not run, because the application failed."
_REFUSED_FIELDS = {
    "messages": "pass them in place of the prompt",
    "input": "pass it in place of the prompt",
    "stream": "use stream_agent or astream_agent",
    "background": "the loop needs each reply to go on",
    "conversation": "pass a result's messages to go on",
    "thread": "pass a result's messages to go on",
}


@dataclass(frozen=True, slots=True)
class Ask:
    """An effect: call the model. The outcome is its reply, unless that is streamed for `Receive` to read."""

    body: Json
    betas: Sequence[str]


@dataclass(frozen=True, slots=True)
class Run:
    """An effect: run a tool. The outcome is its `ToolResult`."""

    toolbox: Toolbox
    tool_id: str
    call: ToolCall
    inject: Mapping[str, Any] | None


class Agent:
    """One run. `fields` holds the options that every adapter takes, and the SDK's own arguments."""

    def __init__(
        self,
        api: Translation,
        toolbox: Tools,
        prompt: Prompt,
        /,
        *,
        max_rounds: int = MAX_ROUNDS,
        output: type | Mapping[str, Any] | None = None,
        results: Mapping[str, Any] | None = None,
        inject: Mapping[str, Any] | None = None,
        tools: Iterable[Json] | None = None,
        **fields: Any,
    ) -> None:
        if type(max_rounds) is not int or max_rounds < 1:
            raise UsageError(f"max_rounds must be a positive integer, not {max_rounds!r:.80}")
        for name, advice in _REFUSED_FIELDS.items():
            if fields.pop(name, None):
                raise UsageError(f"An agent does not take {name}=: {advice}")
        options: Any = {name: fields.pop(name) for name in Options.__annotations__ if name in fields}
        self._planner, self._fields = Planner(**options), fields
        self._api, self._given, self._inject, self._max_rounds = api, toolbox, inject, max_rounds
        self._declared = list(tools or ())
        self._callers_names = set(map(_name_of, self._declared))
        self._output = None if output is None else Output(output)
        self._corrections = 0
        self._run = AgentResult(messages=self._opening(prompt))
        self._add(api.result(id, ToolResult.of(value)) for id, value in (results or {}).items())

    def steps(self, *, streams: bool) -> Steps[AgentResult]:
        yield from blocking(self._list_tools)
        yield Emit(AgentEvent("start"))
        try:
            while (yield from self._round(streams)):
                if self._run.rounds == self._max_rounds:
                    self._run = replace(self._run, hit_round_limit=True)
                    break
        except Exception as error:
            cause = error if isinstance(error, ToolrankError) else f"{type(error).__name__}: {error}"
            failure = AgentError(f"The agent stopped after {len(self._run.calls)} tool call(s). {cause}")
            failure.result = self._run
            raise failure from error
        yield Emit(AgentEvent("stop", outcome=self._run))
        return self._run

    def _opening(self, prompt: Prompt) -> list[Json]:
        given = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        if not (prompt and isinstance(given, Sequence) and all(map(_is_message, given))):
            raise UsageError(f"The prompt must be text or a list of messages, not {prompt!r:.80}")
        *earlier, last = map(as_dict, given)
        if self._output and last.get("role") == "user":
            # Not in the system prompt: changing that in a conversation voids the cache and Claude's thinking.
            content, wanted = last["content"], self._api.aside(self._output.instruction)
            parts = [{"type": self._api.text_type, "text": content}] if isinstance(content, str) else content
            last = last if wanted in parts else {**last, "content": [*parts, wanted]}
        return [*earlier, last]

    def _list_tools(self) -> None:
        """Once for the run, so that a server whose tools change cannot break it. It blocks."""
        given, api = self._given, self._api
        self._toolbox = given if isinstance(given, Toolbox) else Toolbox(given)
        roster = Roster.of(self._toolbox.tools, vendor_of(api.api, self._fields["model"]))
        if shared := self._callers_names & roster.entries.keys():
            raise UsageError(f"{min(shared)!r} is in both the toolbox and tools=. Leave it out of one")
        tools = [*self._declared, *(api.function(entry.definition) for entry in roster.entries.values())]
        self._offer = own_offer(roster, tools)
        self._fields |= {"tools": tools} if tools else {}

    def _round(self, streams: bool) -> Steps[bool]:
        """True if the model has to be asked again."""
        request, written = yield from blocking(self._request)
        raw = yield from self._streamed(written) if streams else _whole(written)
        reply = self._api.read(raw, written.body)
        self._fields = self._api.following(self._fields, raw)
        usage, rounds = add_usage(self._run.usage, reply.usage), self._run.rounds + 1
        self._run = replace(
            self._run, text=reply.text, usage=usage, rounds=rounds, stop_reason=reply.stop_reason
        )
        self._add(reply.messages)
        yield from blocking(self._remember, request, reply)
        yield from self._answer_all(reply, request)
        if reply.cut_off or self._run.pending:
            return False
        return bool(reply.calls) or reply.paused or self._needs_correcting(reply.text)

    def _request(self) -> tuple[PlannedRequest, Written]:
        dialect = self._api.dialect({**self._fields, self._api.history_key: list(self._run.messages)})
        request = PlannedRequest(self._planner, dialect, Route(), self._offer)
        return request, request.write()

    def _remember(self, request: PlannedRequest, reply: Reply) -> None:
        said = [{"role": "user", "content": ""}, *reply.messages]
        request.remember(self._api.dialect({self._api.history_key: said}).conversation)

    def _streamed(self, written: Written) -> Steps[Json]:
        yield Ask({**self._api.streaming, **written.body}, written.betas)
        events = []
        while (event := (yield Receive())) is not None:
            events.append(event)
            if text := self._api.text_in(event):
                yield Emit(AgentEvent("text", text))
        if (reply := self._api.assemble(events)) is None:
            raise RemoteError("The stream ended before the model's reply did.")
        return reply

    def _answer_all(self, reply: Reply, request: PlannedRequest) -> Steps[None]:
        """Even after a failure no call is left unanswered, so that the history can always be sent again."""
        failure: UsageError | None = None
        for call in reply.calls:
            refusal = _CUT_OFF if reply.cut_off else _ABANDONED if failure else ""
            if (meant := request.plan.resolve(call.name, call.arguments)).kind == "search":
                yield from blocking(request.answer, meant)
                self._run.searches.append(request.plan.found.query)
                self._add(self._api.search_result(call, request, reply))
                continue
            try:
                yield from self._answer(
                    call, refusal, request.plan.access.allow, foreign=call.id in reply.foreign
                )
            except UsageError as error:
                failure = error
                self._add([self._api.result(call.id, ToolResult.error(_ABANDONED))])
        if failure:
            raise failure

    def _answer(self, written: Call, refusal: str, allow: Allow | None, *, foreign: bool) -> Steps[None]:
        arguments = parse_arguments(written.arguments)
        call, tool_id = ToolCall(written.name, arguments or {}, written.id), None
        if not (foreign or call.name in self._callers_names):
            meant = resolve_call(self._offer.roster, written.name, written.arguments, allow)
            refusal = refusal or meant.refusal
            if meant.entry and isinstance(meant.arguments, dict):
                call, tool_id = ToolCall(meant.name, meant.arguments, written.id), meant.entry.tool.id
        if arguments is None or not (tool_id or foreign or call.name in self._callers_names):
            refusal = refusal or MALFORMED_ARGUMENTS
        yield Emit(AgentEvent("tool_call", call=call))
        if refusal:
            result = ToolResult.error(refusal)
        elif tool_id:
            result = yield Run(self._toolbox, tool_id, call, self._inject)
        else:
            self._run.pending.append(call)
            return
        self._run.calls.append((call, result))
        self._add([self._api.result(call.id, result)])
        yield Emit(AgentEvent("tool_result", call=call, result=result))

    def _needs_correcting(self, text: str) -> bool:
        if self._output is None:
            return False
        value, problems = self._output.read(text)
        if not problems:
            self._run = replace(self._run, output=value)
            return False
        if self._corrections == MAX_CORRECTIONS:
            raise RemoteError(
                f"After {MAX_CORRECTIONS} corrections the answer is still not valid:\n{problems}"
            )
        self._corrections += 1
        correction = f"That answer is not valid:\n{problems}\n{self._output.instruction}"
        self._add([{"role": "user", "content": [self._api.aside(correction)]}])
        return True

    def _add(self, messages: Iterable[Json]) -> None:
        self._run.messages[:] = self._api.tidy([*self._run.messages, *messages])


def _whole(written: Written) -> Steps[Json]:
    reply: Json = yield Ask(written.body, written.betas)
    return reply


def _is_message(message: object) -> bool:
    return isinstance(message, dict) or hasattr(message, "model_dump")


def _name_of(definition: object) -> str:
    if not isinstance(definition, dict):
        raise UsageError(
            f"tools= takes the API's own definitions, not {definition!r:.80}. Functions go in the toolbox"
        )
    return str(definition.get("function", definition).get("name"))
