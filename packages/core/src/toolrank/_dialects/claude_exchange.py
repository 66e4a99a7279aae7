"""One call to Claude as the caller sees it, however many rounds of searching it takes."""

from toolrank._dialects.claude import HOSTED_SEARCH, ClaudeDialect, with_answers, without_thinking
from toolrank._dialects.claude_events import assemble, block_events
from toolrank._dialects.claude_history import ClaudeHistory, awaits_server_tool, is_thinking, standing
from toolrank._dialects.claude_searches import (
    Answered,
    blank_result,
    carrying,
    signature_field,
    split_history,
)
from toolrank._dialects.claude_threads import Thread, Threads, mark_rewritten, was_rewritten
from toolrank._dialects.messages import Json, emit, without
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
from toolrank._planner.own_tools import SEARCH_TOOL
from toolrank._planner.planner import Planner
from toolrank._planner.switches import side_of
from toolrank._safe_ledger import SafeLedger
from toolrank._steps import Emit, Steps, blocking

_FRAME = ("message_start", "message_delta", "message_stop")
_threads = Threads()


class ClaudeExchange(Exchange):
    """Its body is plain JSON."""

    def reply(self) -> Steps[Json]:
        while True:
            reply: Json = yield Receive()
            if not isinstance(reply.get("content"), list):
                # Some gateways report an error with status 200.
                return reply
            yield from self._take(reply)
            if not self._goes_on(reply):
                yield from blocking(self._remember, reply["id"], reply)
                return {**reply, **self._ending(reply), "content": self._shown, "usage": self._usage}
            yield Send(self.body)

    def events(self) -> Steps[None]:
        """Emit the events of all rounds as one stream. Its message has the id of the first."""
        shown_id = None
        while True:
            events, held = yield from self._relay()
            if not _has_ended(events):
                # The stream broke off, and any error event has been passed on.
                return
            reply = assemble(events)
            shown_id = shown_id or reply["id"]
            places = yield from self._take(reply)
            yield from self._release(held, places)
            if not self._goes_on(reply):
                yield from blocking(self._remember, shown_id, reply)
                last = next(event for event in reversed(events) if event["type"] == "message_delta")
                delta = {**last["delta"], **self._ending(reply)}
                yield from emit([{**last, "delta": delta, "usage": self._usage}, events[-1]])
                return
            yield Send(self.body)

    def _prepare(self, planner: Planner, route: Route) -> None:
        self._ledger = SafeLedger(planner.options.get("retriever"))
        self._rounds = 0
        self._usage: Json = {}
        self._content: list[Json] = []
        """Every round's blocks, with a pair for each call that toolrank answered."""
        self._shown: list[Json] = []
        """The same as the caller sees them."""
        self._has_hidden = False
        self._answered: dict[str, Answered] = {}
        """Those of the last round."""
        self._continues = (self.body.get("thread") or {}).get("previous_message_id")
        thread = _threads.get(self._continues) if self._continues else None
        if self._continues and not thread:
            self.lost_thread = was_rewritten(self._ledger, self._continues)
            return
        self._whole = whole = dict(self.body)
        if thread:
            whole |= {"tools": thread.tools, "messages": [*thread.messages, *self.body["messages"]]}
        messages, answered = split_history(whole["messages"])
        dialect = ClaudeDialect({**whole, "messages": messages}, answered)
        self.request = PlannedRequest(planner, dialect, route)
        body, self.betas = self.request.write()
        if thread and self.request.last_side not in (None, side_of(self.request.plan)):
            # A thread's tools are fixed, so a switch takes a new one.
            self.body = {**self._forcing_our_search(body), "thread": {"type": "create"}}
        elif body is not dialect.body:
            self.body = self._forcing_our_search(body)
            if thread:
                self._continue(thread.id, thread.unseen(body["messages"]))
        self.reads_reply = self.request.reads_reply

    def _forcing_our_search(self, body: Json) -> Json:
        choice = body.get("tool_choice") or {}
        is_forced = self.request.plan.loading and choice.get("name") == self._search_name()
        return {**body, "tool_choice": {**choice, "name": SEARCH_TOOL}} if is_forced else body

    def _search_name(self) -> str:
        hosted = (tool for tool in self._whole["tools"] if str(tool.get("type")).startswith("tool_search"))
        return str(next(hosted, HOSTED_SEARCH)["name"])

    def _take(self, reply: Json) -> Steps[list[range]]:
        """Add a round to the message. Returns, for each of its blocks, what it has become in `_shown`."""
        self._rounds += 1
        self._usage, self._answered = add_usage(self._usage, reply.get("usage")), {}
        blocks, places = reply["content"], []
        thoughts = [(index, block) for index, block in enumerate(blocks) if is_thinking(block)]
        carriers = {index: self._carrier(block, index) for index, block in thoughts[:1]}
        hides_words = self._hides_words(blocks)
        for index, block in enumerate(blocks):
            if block["type"] == "tool_use":
                whole, shown = yield from self._take_call(block, followed=len(blocks) - index - 1)
            elif hides_words and block["type"] == "text":
                whole, shown = [block], []
            else:
                whole, shown = [block], [carriers.get(index, block)]
            places.append(range(len(self._shown), len(self._shown) + len(shown)))
            self._content += whole
            self._shown += shown
        return places

    def _hides_words(self, blocks: list[Json]) -> bool:
        """Whether a round's text would stand before a JSON answer. A stream has sent it already."""
        if self.body.get("stream") or self.request.offer.is_hosted or not asks_for_json(self.body):
            return False
        names = {block["name"] for block in blocks if block["type"] == "tool_use"}
        return bool(self.request.plan.loading) and names == {SEARCH_TOOL}

    def _take_call(self, call: Json, followed: int) -> Steps[tuple[list[Json], list[Json]]]:
        meant = self.request.resolve(call["name"], call["input"])
        if meant.kind not in ("search", "refused"):
            own = {**call, "name": meant.name, "input": meant.arguments} if meant.kind == "tool" else call
            return [own], [own]
        text = yield from blocking(self.request.answer, meant)
        if meant.kind == "search":
            answered = Answered.of(call["id"], followed, self.request.plan.found)
        else:
            answered = Answered(call["id"], followed, refusal=text)
        self._answered[call["id"]] = answered
        pair = answered.pair(call, self._search_name())
        is_shown = self.request.offer.is_hosted and call["name"] == SEARCH_TOOL
        self._has_hidden |= not is_shown
        return pair, pair if is_shown else []

    def _carrier(self, block: Json, index: int) -> Json:
        """A round's first thinking block, made to carry any hidden turns that it is bound to."""
        field = signature_field(block)
        if not (self._has_hidden and block.get(field)):
            return block
        return {**block, field: carrying(block[field], self._content, len(self._shown), index)}

    def _goes_on(self, reply: Json) -> bool:
        """Whether the model only waits for toolrank. If so, `body` becomes the request that answers."""
        if not (self._only_waits(reply) and self._may_ask_again(self._rounds)):
            return False
        turn: Json = {"role": "assistant", "content": standing(reply["content"])}
        plan = self.request.plan
        ids = [block["id"] for block in turn["content"] if block["type"] == "tool_use"]
        blanks = {"role": "user", "content": list(map(blank_result, ids))}
        answers = with_answers(blanks, self._answered, plan, sealed=awaits_server_tool(turn["content"]))
        if self.body.get("thread"):
            self._continue(reply["id"], [answers])
        elif plan.loading == "bind":
            # The list grows, which voids the thinking of a model whose name did not warn of any.
            self.request.note_hidden_round()
            kept = [*self.body["messages"], without_thinking(turn), answers]
            self.body = {**self.body, "messages": kept, "tools": self.request.write().body["tools"]}
        else:
            self.body = {**self.body, "messages": [*self.body["messages"], turn, answers]}
        if reply.get("container") and not isinstance(self.body.get("container"), dict):
            self.body["container"] = reply["container"]["id"]
        if (self.body.get("tool_choice") or {}).get("name") == SEARCH_TOOL:
            del self.body["tool_choice"]
        if self._rounds == MAX_SEARCH_ROUNDS:
            self.body = without_searching(self.body, {"type": "none"})
        return True

    def _only_waits(self, reply: Json) -> bool:
        ids = [block["id"] for block in standing(reply["content"]) if block["type"] == "tool_use"]
        return (
            reply.get("stop_reason") == "tool_use" and bool(ids) and all(id in self._answered for id in ids)
        )

    def _ending(self, reply: Json) -> Json:
        """A model that searches even when it may not leaves the caller no call to answer."""
        return {"stop_reason": "end_turn"} if self._only_waits(reply) else {}

    def _continue(self, id: str, messages: list[Json]) -> None:
        thread = {"type": "continue", "previous_message_id": id}
        self.body = {**without(self.body, "tools", "system"), "messages": messages, "thread": thread}

    def _remember(self, shown_id: str, reply: Json) -> None:
        in_thread = bool(self._whole.get("thread"))
        said = {"role": "assistant", "content": self._content if in_thread else self._shown}
        turns, answered = split_history([{"role": "user", "content": ""}, said])
        self.request.remember(ClaudeHistory({"messages": turns}, answered).conversation)
        if not in_thread:
            return
        messages = [*self._whole["messages"], said]
        replies = sum(message["role"] == "assistant" for message in split_history(messages)[0])
        thread = Thread(reply["id"], self._whole["tools"], messages, replies)
        _threads.put(shown_id, thread, replaces=self._continues)
        if self.request.plan.loading:
            mark_rewritten(self._ledger, shown_id)

    def _relay(self) -> Steps[tuple[list[Json], list[Json]]]:
        """Pass on one round, up to a call that must be read whole. Returns all events, and those held."""
        events: list[Json] = []
        held: list[Json] = []
        first_thought = None
        while (event := (yield Receive())) is not None:
            if event["type"] == "ping":
                yield Emit(event)
                continue
            if _has_ended(events):
                continue
            events.append(event)
            block = event.get("content_block") or {}
            if "index" not in event:
                if event["type"] not in _FRAME or (event["type"] == "message_start" and not self._rounds):
                    yield Emit(event)
            elif held or (block.get("type") == "tool_use" and not self.request.plan.is_plain(block["name"])):
                held.append(event)
            else:
                if first_thought is None and is_thinking(block):
                    first_thought = event["index"]
                signed = self._signed(event) if event["index"] == first_thought else event
                yield Emit({**signed, "index": event["index"] + len(self._shown)})
        return events, held

    def _signed(self, event: Json) -> Json:
        """An event, with the signature that `_take` is going to give its block."""
        if "content_block" in event:
            return {**event, "content_block": self._carrier(event["content_block"], event["index"])}
        if signature := event.get("delta", {}).get("signature"):
            carrier = self._carrier({"type": "thinking", "signature": signature}, event["index"])
            return {**event, "delta": {**event["delta"], "signature": carrier["signature"]}}
        return event

    def _release(self, held: list[Json], places: list[range]) -> Steps[None]:
        calls = {event["index"] for event in held if event.get("content_block", {}).get("type") == "tool_use"}
        for event in held:
            if event["index"] not in calls:
                yield Emit({**event, "index": places[event["index"]][0]})
            elif event["type"] == "content_block_start":
                for index in places[event["index"]]:
                    yield from emit(block_events(self._shown[index], index))


def _has_ended(events: list[Json]) -> bool:
    """Whether a round's message is complete. What some gateways send after that is no part of it."""
    return bool(events) and events[-1]["type"] == "message_stop"
