"""One Chat Completions call. Searches are answered in hidden rounds, and the ledger keeps what they found."""

from dataclasses import dataclass, field
from uuid import uuid4

from toolrank._dialects.chat import ChatDialect, read_messages, without_thinking
from toolrank._dialects.chat_stream import StreamedChoice, joined
from toolrank._dialects.messages import Json, emit, json_text, without
from toolrank._dialects.request import PlannedRequest, Route
from toolrank._dialects.rounds import (
    MAX_SEARCH_ROUNDS,
    Exchange,
    Receive,
    Send,
    add_usage,
    without_searching,
)
from toolrank._planner.conversation import parse_arguments
from toolrank._planner.planner import Planner
from toolrank._steps import Emit, Steps, blocking

_CUT_OFF = ("length", "content_filter")
_BREAK = "\n\n"


@dataclass(slots=True)
class _Choice:
    """One choice of the caller's completion, over its rounds."""

    index: int
    message: Json = field(default_factory=dict)
    finish_reason: str | None = None
    hidden: list[Json] = field(default_factory=list)
    """The searches and their answers so far."""
    rounds: int = 0
    goes_on: bool = False


class ChatExchange(Exchange):
    """With `n` above 1, each choice that searches goes on alone."""

    def _prepare(self, planner: Planner, route: Route) -> None:
        if self.body.get("tools"):
            self.request = PlannedRequest(planner, ChatDialect(self.body), route)
            self.body, self.reads_reply = self.request.write().body, self.request.reads_reply
        self._usage: Json | None = None
        self._first_chunk: Json = {}

    def reply(self) -> Steps[Json]:
        completion: Json = yield Receive()
        self._usage = completion.get("usage")
        choices, messages = [], []
        for given in completion.get("choices") or ():
            choice, last = _Choice(given.get("index") or 0), given
            yield from self._take(choice, last["message"], last.get("finish_reason"))
            while choice.goes_on:
                yield Send(self._next_round(choice))
                later = yield Receive()
                self._usage, (last, *_) = add_usage(self._usage, later.get("usage")), later["choices"]
                yield from self._take(choice, last["message"], last.get("finish_reason"))
            changed = {
                "index": choice.index,
                "message": choice.message,
                "finish_reason": choice.finish_reason,
            }
            choices.append(given if choice.message is given["message"] else last | changed)
            messages.append(choice.message)
        yield from blocking(self._remember, messages)
        if all(new is old for new, old in zip(choices, completion.get("choices") or (), strict=True)):
            return completion
        return {**completion, "choices": choices, "usage": self._usage}

    def events(self) -> Steps[None]:
        choices: dict[int, _Choice] = {}
        endings = yield from self._relay(choices, None)
        for choice in choices.values():
            while choice.goes_on:
                yield Send(self._next_round(choice))
                endings += yield from self._relay(choices, choice)
        yield from blocking(self._remember, [choice.message for choice in choices.values()])
        # Every round ends with its own usage, and the caller is told one sum.
        counted = [chunk for chunk in endings if chunk.get("usage")]
        for chunk in endings:
            usage = {"usage": self._usage if chunk is counted[-1] else None} if chunk.get("usage") else {}
            if chunk.get("choices") or usage.get("usage"):
                yield Emit(chunk | usage)

    def _relay(self, choices: dict[int, _Choice], only: _Choice | None) -> Steps[list[Json]]:
        """Pass on one round, up to the calls that must be read whole. Returns the chunks that end it."""
        relays: dict[int, _Relay] = {}
        endings: list[Json] = []
        usage = None
        while (chunk := (yield Receive())) is not None:
            if not self._first_chunk and chunk.get("id"):
                self._first_chunk = chunk
            chunk = {**chunk, "id": self._first_chunk.get("id")} if only else chunk
            usage, passed, finished = chunk.get("usage") or usage, [], []
            for part in chunk.get("choices") or ():
                choice = only or choices.setdefault(index := part.get("index") or 0, _Choice(index))
                if choice.index not in relays:
                    relays[choice.index] = _Relay(self.request, choice)
                shown = relays[choice.index].pass_on(part)
                passed += [{**shown, "finish_reason": None}] if shown else []
                finished += (
                    [{**part, "index": choice.index, "delta": {}}] if part.get("finish_reason") else []
                )
            is_ending = bool(finished or (chunk.get("usage") and not passed))
            if passed or not (is_ending or chunk.get("choices") or only):
                yield Emit({**chunk, "choices": passed} | ({"usage": None} if is_ending else {}))
            endings += [{**chunk, "choices": finished}] if is_ending else []
        self._usage = add_usage(self._usage, usage)
        for relay in relays.values():
            yield from self._finish(relay)
        return [self._ending(chunk, choices) for chunk in endings]

    def _finish(self, relay: "_Relay") -> Steps[None]:
        choice, streamed = relay.choice, relay.streamed
        yield from self._take(choice, streamed.message, streamed.finish_reason)
        calls = list(enumerate(choice.message.get("tool_calls") or ()))[relay.passed :]
        deltas = ({"tool_calls": [{**call, "index": index}]} for index, call in calls)
        parts = ({"index": choice.index, "delta": delta, "finish_reason": None} for delta in deltas)
        yield from emit({**without(self._first_chunk, "usage"), "choices": [part]} for part in parts)

    @staticmethod
    def _ending(chunk: Json, choices: dict[int, _Choice]) -> Json:
        parts = [part for part in chunk["choices"] if not choices[part["index"]].goes_on]
        ended = [{**part, "finish_reason": choices[part["index"]].finish_reason} for part in parts]
        return {**chunk, "choices": ended}

    def _take(self, choice: _Choice, message: Json, finish_reason: str | None) -> Steps[None]:
        """Add a round to a choice, and answer the calls that are toolrank's to answer."""
        choice.rounds += 1
        given = message.get("tool_calls") or []
        theirs, ours, answers = [], [], []
        for call in given:
            function = call.get("function")
            meant = function and self.request.plan.resolve(function["name"], function.get("arguments"))
            if meant and meant.kind in ("search", "refused"):
                ours.append(replayable_call(call))
                text = yield from blocking(self.request.answer, meant)
                answers.append({"role": "tool", "tool_call_id": ours[-1]["id"], "content": text})
            elif meant and meant.kind == "tool" and not self.request.plan.is_plain(function["name"]):
                theirs.append(
                    {**call, "function": {"name": meant.name, "arguments": json_text(meant.arguments)}}
                )
            else:
                theirs.append(call)
        is_waiting = bool(ours) and not theirs and finish_reason not in _CUT_OFF
        choice.goes_on = is_waiting and self._may_ask_again(choice.rounds)
        choice.finish_reason = "stop" if is_waiting else finish_reason
        if choice.goes_on:
            self.request.note_hidden_round()
            choice.hidden += [self._as_history(message, ours), *answers]
        if choice.rounds == 1 and theirs == given:
            choice.message = message
            return
        if ours and theirs and "extra_content" in given[0]:
            # Gemini signs the first of a turn's calls, and refuses a turn whose first call is unsigned.
            theirs[0] = {"extra_content": given[0]["extra_content"], **theirs[0]}
        # Later thinking is bound to the hidden turns, so Claude would refuse to be given it back.
        said = message if choice.rounds == 1 else without_thinking(message)
        choice.message = self._merged(choice.message, without(said, "tool_calls"))
        choice.message |= (
            {"tool_calls": theirs} if theirs else {"content": choice.message.get("content") or ""}
        )

    def _merged(self, earlier: Json, message: Json) -> Json:
        # Words from before a search would spoil an answer that has to be JSON.
        is_json = (self.body.get("response_format") or {}).get("type") in ("json_schema", "json_object")
        texts = [
            text for text in (None if is_json else earlier.get("content"), message.get("content")) if text
        ]
        content = _BREAK.join(texts) if all(isinstance(text, str) for text in texts) else texts[-1]
        return {**joined(without(earlier, "content"), message), "content": content or None}

    def _as_history(self, message: Json, calls: list[Json]) -> Json:
        fields = {key: value for key, value in message.items() if value and key != "annotations"}
        turn = {**fields, "role": "assistant", "tool_calls": calls}
        # Under `bind` the list is about to grow, which voids any thinking.
        return without_thinking(turn) if self.request.plan.loading == "bind" else turn

    def _next_round(self, choice: _Choice) -> Json:
        body = without(self.body, "n") if self.body.get("n") else dict(self.body)
        body["messages"] = [*self.body["messages"], *choice.hidden]
        if self.request.plan.loading == "bind":
            body["tools"] = self.request.write().body["tools"]
        return without_searching(body, "none") if choice.rounds == MAX_SEARCH_ROUNDS else body

    def _remember(self, messages: list[Json]) -> None:
        for message in messages:
            self.request.remember(read_messages([{"role": "user"}, {**message, "role": "assistant"}]))


class _Relay:
    """One choice in one round of a stream. Text goes on at once, and so do calls that need no change."""

    def __init__(self, request: PlannedRequest, choice: _Choice) -> None:
        self.choice, self.streamed = choice, StreamedChoice()
        self.passed = 0
        """How many calls, from the first, have been passed on."""
        self._plan, self._holds = request.plan, False
        self._needs_break = bool(choice.message.get("content"))

    def pass_on(self, part: Json) -> Json | None:
        """What the caller may see now of a chunk's choice."""
        delta = part.get("delta") or {}
        pieces = zip(delta.get("tool_calls") or (), self.streamed.add(part), strict=True)
        plain = [piece for piece, position in pieces if self._is_passed(position)]
        delta = without(delta, "tool_calls")
        if self.choice.rounds:
            delta = without_thinking(without(delta, "role"))
        if self._needs_break and isinstance(delta.get("content"), str) and delta["content"]:
            delta["content"], self._needs_break = _BREAK + delta["content"], False
        delta |= {"tool_calls": plain} if plain else {}
        return {**part, "index": self.choice.index, "delta": delta} if any(delta.values()) else None

    def _is_passed(self, position: int) -> bool:
        if position == self.passed and not self._holds:
            name = (self.streamed.calls[position].get("function") or {}).get("name") or ""
            self._holds = not self._plan.is_plain(name)
            self.passed += not self._holds
        return position < self.passed


def replayable_call(call: Json) -> Json:
    """A call as history can hold it. Some servers give no id, and some fail on arguments that are broken."""
    call = {**without(call, "index"), "id": call.get("id") or f"call_{uuid4().hex}"}
    if "function" not in call:
        return call
    written = call["function"].get("arguments")
    arguments = json_text(written) if parse_arguments(written) else "{}"
    return {**call, "type": "function", "function": {**call["function"], "arguments": arguments}}
