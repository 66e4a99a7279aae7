"""One Chat Completions call. Searches are answered in hidden rounds, and the ledger keeps what they found."""

from dataclasses import dataclass, field
from uuid import uuid4

from toolrank._dialects.chat import ChatDialect, called_name, read_messages, without_thinking
from toolrank._dialects.chat_relay import ROUND_BREAK, Relay
from toolrank._dialects.chat_stream import joined
from toolrank._dialects.messages import Json, emit, json_text, without
from toolrank._dialects.request import PlannedRequest, Route
from toolrank._dialects.rounds import (
    MAX_SEARCH_ROUNDS,
    Exchange,
    Receive,
    Send,
    add_usage,
    asks_for_json,
    without_searching,
)
from toolrank._planner.conversation import parse_arguments
from toolrank._planner.planner import Planner
from toolrank._steps import Emit, Steps, blocking

_CUT_OFF = ("length", "content_filter")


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
    is_changed: bool = False
    """It differs from what the first round sent."""


class ChatExchange(Exchange):
    """With `n` above 1, each choice that searches goes on alone."""

    def _prepare(self, planner: Planner, route: Route) -> None:
        if self.body.get("tools"):
            self.request = PlannedRequest(planner, ChatDialect(self.body), route)
            self.body = self.request.write().body
            self.reads_reply = self.request.reads_reply
        self._usage: Json | None = None
        self._first_chunk: Json = {}

    def reply(self) -> Steps[Json]:
        completion: Json = yield Receive()
        self._usage = completion.get("usage")
        written = []
        for given in completion.get("choices") or ():
            choice, last = _Choice(given.get("index") or 0), given
            # A choice that a content filter has stopped may have no message.
            yield from self._take(choice, last.get("message") or {}, last.get("finish_reason"))
            while choice.goes_on:
                yield Send(self._next_round(choice))
                later: Json = yield Receive()
                if not later.get("choices"):
                    # Some gateways report an error with status 200.
                    return later
                self._usage = add_usage(self._usage, later.get("usage"))
                last = later["choices"][0]
                yield from self._take(choice, last.get("message") or {}, last.get("finish_reason"))
            yield from blocking(self._remember, choice.message)
            changed = {
                "index": choice.index,
                "message": choice.message,
                "finish_reason": choice.finish_reason,
            }
            written.append(last | changed if choice.is_changed else given)
        if written == (completion.get("choices") or []):
            return completion
        return {**completion, "choices": written, "usage": self._usage}

    def events(self) -> Steps[None]:
        choices: dict[int, _Choice] = {}
        endings = yield from self._relay(choices, None)
        for choice in choices.values():
            while choice.goes_on:
                yield Send(self._next_round(choice))
                endings += yield from self._relay(choices, choice)
            yield from blocking(self._remember, choice.message)
        # Every round ends with its own usage, and the caller is told one sum.
        counted = [chunk for chunk in endings if chunk.get("usage")]
        for chunk in counted:
            chunk["usage"] = self._usage if chunk is counted[-1] else None
        yield from emit(chunk for chunk in endings if chunk["choices"] or chunk.get("usage"))

    def _relay(self, choices: dict[int, _Choice], only: _Choice | None) -> Steps[list[Json]]:
        """Pass on one round, up to the calls that must be read whole. Returns the chunks that end it.

        The first round has all the `choices`, and a later one `only` one of them.
        """
        relays: dict[int, Relay] = {}
        endings: list[Json] = []
        usage = None
        while (chunk := (yield Receive())) is not None:
            if not self._first_chunk and chunk.get("id"):
                self._first_chunk = chunk
            if only:
                chunk = {**chunk, "id": self._first_chunk.get("id")}
            usage = chunk.get("usage") or usage
            passed, finished = self._split(chunk, relays, only)
            if finished or (chunk.get("usage") and not passed):
                endings.append({**chunk, "choices": finished})
                yield from emit([{**chunk, "choices": passed, "usage": None}] if passed else [])
            elif passed or not (chunk.get("choices") or only):
                yield Emit({**chunk, "choices": passed})
        self._usage = add_usage(self._usage, usage)
        if only and not relays:
            # A round that had nothing in it would otherwise be asked for again, without end.
            only.goes_on = False
        for index, relay in relays.items():
            choice = choices.setdefault(index, _Choice(index))
            yield from self._take(choice, relay.streamed.message, relay.streamed.finish_reason)
            for part in relay.release(choice.message.get("tool_calls") or ()):
                yield Emit({**without(self._first_chunk, "usage"), "choices": [part]})
        return [self._ending(chunk, choices) for chunk in endings]

    def _split(
        self, chunk: Json, relays: dict[int, Relay], only: _Choice | None
    ) -> tuple[list[Json], list[Json]]:
        """A chunk's choices as they can be passed on now, and the endings among them."""
        passed, finished = [], []
        for part in chunk.get("choices") or ():
            index = only.index if only else part.get("index") or 0
            if index not in relays:
                relays[index] = Relay(self.request.plan, index, only.message if only else {})
            if shown := relays[index].pass_on(part):
                passed.append(shown)
            if part.get("finish_reason"):
                finished.append({**part, "index": index, "delta": {}})
        return passed, finished

    @staticmethod
    def _ending(chunk: Json, choices: dict[int, _Choice]) -> Json:
        parts = [part for part in chunk["choices"] if not choices[part["index"]].goes_on]
        ended = [{**part, "finish_reason": choices[part["index"]].finish_reason} for part in parts]
        return {**chunk, "choices": ended}

    def _take(self, choice: _Choice, message: Json, finish_reason: str | None) -> Steps[None]:
        """Add a round to a choice, and answer the calls that are toolrank's to answer."""
        choice.rounds += 1
        given = message.get("tool_calls") or []
        theirs, ours, answers = yield from self._sort_calls(given)
        is_waiting = bool(ours) and not theirs and finish_reason not in _CUT_OFF
        choice.goes_on = is_waiting and self._may_ask_again(choice.rounds)
        choice.finish_reason = "stop" if is_waiting else finish_reason
        if choice.goes_on:
            self.request.note_hidden_round()
            choice.hidden += [self._as_history(message, ours), *answers]
        choice.is_changed = choice.rounds > 1 or theirs != given
        if not choice.is_changed:
            choice.message = message
            return
        if ours and theirs and "extra_content" in given[0]:
            # Gemini signs the first of a turn's calls, and refuses a turn whose first call is unsigned.
            theirs[0] = {"extra_content": given[0]["extra_content"], **theirs[0]}
        # Later thinking is bound to the hidden turns, so Claude would refuse to be given it back.
        said = message if choice.rounds == 1 else without_thinking(message)
        choice.message = self._merged(choice.message, without(said, "tool_calls"))
        if theirs:
            choice.message["tool_calls"] = theirs
        elif not choice.message["content"]:
            choice.message["content"] = ""

    def _sort_calls(self, calls: list[Json]) -> Steps[tuple[list[Json], list[Json], list[Json]]]:
        """The caller's calls under their own names, toolrank's calls, and the messages that answer those."""
        theirs, ours, answers = [], [], []
        for call in calls:
            function = call.get("function") or {}
            name = called_name(call)
            if not (function or self.request.forbids(name)):
                theirs.append(call)
                continue
            meant = self.request.resolve(name, function.get("arguments"))
            if meant.kind in ("search", "refused"):
                ours.append(replayable_call(call))
                text = yield from blocking(self.request.answer, meant)
                answers.append({"role": "tool", "tool_call_id": ours[-1]["id"], "content": text})
            elif meant.kind == "tool" and not self.request.plan.is_plain(name):
                own = {"name": meant.name, "arguments": json_text(meant.arguments)}
                theirs.append({**call, "function": own})
            else:
                theirs.append(call)
        return theirs, ours, answers

    def _merged(self, earlier: Json, message: Json) -> Json:
        rounds = [message] if asks_for_json(self.body) else [earlier, message]
        texts = [said["content"] for said in rounds if said.get("content")]
        content = ROUND_BREAK.join(texts) if all(isinstance(text, str) for text in texts) else texts[-1]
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

    def _remember(self, message: Json) -> None:
        self.request.remember(read_messages([{"role": "user"}, {**message, "role": "assistant"}]))


def replayable_call(call: Json) -> Json:
    """A call as history can hold it. Some servers give no id, and some fail on arguments that are broken."""
    call = {**without(call, "index"), "id": call.get("id") or f"call_{uuid4().hex}"}
    if not call.get("function"):
        return call
    written = call["function"].get("arguments")
    arguments = json_text(written) if parse_arguments(written) else "{}"
    return {**call, "type": "function", "function": {**call["function"], "arguments": arguments}}
