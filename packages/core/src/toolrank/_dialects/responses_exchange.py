"""One Responses call of the caller's: the rounds it takes, and the one response that they make."""

import json
from collections import Counter

from toolrank._dialects.messages import Json, as_dict, emit, json_text, without
from toolrank._dialects.request import PlannedRequest, Route
from toolrank._dialects.responses import (
    ResponsesDialect,
    additional_tools,
    conversation_id,
    entry_of,
    input_items,
    read_items,
)
from toolrank._dialects.responses_searches import (
    as_sent,
    client_answer,
    hosted_call,
    hosted_output,
    is_ours,
    is_search,
    search_ids,
)
from toolrank._dialects.responses_stream import ENDINGS, ITEM_DONE, JoinedStream
from toolrank._dialects.rounds import (
    MAX_SEARCH_ROUNDS,
    Exchange,
    Receive,
    Send,
    add_usage,
    asks_for_json,
    without_searching,
)
from toolrank._planner import held
from toolrank._planner.calls import Resolved
from toolrank._planner.conversation import Conversation
from toolrank._planner.own_tools import CALL_TOOL, SEARCH_TOOL
from toolrank._planner.planner import Planner
from toolrank._planner.roster import qualified_name
from toolrank._safe_ledger import SafeLedger, key_of
from toolrank._steps import Steps, blocking
from toolrank._tool import canonical_json

# As long as OpenAI keeps a response.
_HANDOVER_SECONDS = 30 * 24 * 3600


class ResponsesExchange(Exchange):
    """Searches show in the output only where the caller asked for hosted search, or already has some."""

    def reply(self) -> Steps[Json]:
        """The caller's response. It is the very object received, if that needs no change."""
        while (yield from blocking(self._take, (yield Receive()))):
            yield Send(self.body)
        yield from blocking(self._remember, self._response.get("id"))
        return self._response

    def events(self) -> Steps[None]:
        stream = JoinedStream(self._is_plain)
        while True:
            ending, done = None, []
            while (event := (yield Receive())) is not None:
                if event.get("type") in ENDINGS:
                    ending = event
                else:
                    done += [event["item"]] if event.get("type") == ITEM_DONE else []
                    yield from emit(stream.feed(event, len(self._output)))
            if ending is None:
                yield from emit(stream.end(None, {}))
                return
            # Some servers do not repeat the output at the end.
            given = ending["response"].get("output") or done
            goes_on = yield from blocking(self._take, {**ending["response"], "output": given})
            yield from emit(stream.end_round(given, self._places, self._output, self._shown_answers))
            if not goes_on:
                break
            yield Send(self.body)
        shown_id = stream.id or self._response.get("id")
        yield from blocking(self._remember, shown_id)
        yield from emit(stream.end(ending, {**self._response, "id": shown_id}))

    def _prepare(self, planner: Planner, route: Route) -> None:
        self._asked, self._ledger = self.body, SafeLedger(planner.options.get("retriever"))
        self._keeps_tail = planner.follows_calls
        self._rounds = self._shown_answers = 0
        self._response: Json = {}
        self._output: list[Json] = []
        self._places: list[int | None] = []
        """Where each item of the last round stands in `_output`, unless it is hidden."""
        self._owed: list[Json] = []
        """The answers to that round's calls, as input."""
        body = self._take_over(self.body)
        searches: set[str] = set()
        if has_searches := any(map(is_ours, input_items(body))):
            searches = search_ids(input_items(body))
            body = {**body, "input": as_sent(input_items(body))}
        self.body = body
        if body.get("tools"):
            self._plan(planner, route, searches, has_searches=has_searches)

    def _plan(self, planner: Planner, route: Route, searches: set[str], *, has_searches: bool) -> None:
        holder = self.body.get("previous_response_id") or conversation_id(self.body)
        earlier = held.tail(planner.access(route.context).caller, holder) if holder else None
        self._dialect = dialect = ResponsesDialect(self.body, searches, earlier)
        self.request = PlannedRequest(planner, dialect, route)
        was_released = dialect.follows and "directory" not in self.request.plan.shown
        dialect.client_search = self.request.offer.is_hosted or has_searches or bool(was_released)
        self.body = self.request.write().body
        self.reads_reply = self.request.reads_reply

    def _is_plain(self, item: Json) -> bool:
        if item.get("type") == "reasoning":
            # Claude's is bound to the hidden turns. With no selection, no later request will take it out.
            plan = self.request.plan
            return not (self._rounds and plan.capabilities.frozen and not plan.loading)
        if item.get("type") == "custom_tool_call":
            return not self.request.forbids(self._shown_name(item))
        if item.get("type") != "function_call":
            return not (self.request.plan.loading and is_search(item))
        hides_namespace = item.get("namespace") == item["name"] and not self._dialect.client_search
        return self.request.plan.is_plain(self._shown_name(item)) and not hides_namespace

    def _shown_name(self, call: Json) -> str:
        name: str = call.get("name", SEARCH_TOOL)
        if call.get("namespace") and self.request.offer.unplanned.find(id := qualified_name(call)):
            return id
        is_own = is_search(call) or name == CALL_TOOL
        return entry.name if not is_own and (entry := entry_of(call, self.request.plan.roster)) else name

    def _take(self, reply: Json) -> bool:
        """Add a round to the response, and answer toolrank's calls. True if `body` is now the next round."""
        items = reply.get("output") or []
        shown: list[Json] = []
        answers: list[Json] = []
        self._places, self._owed = [], []
        hides_words = self._hides_words(items)
        for item in items:
            visible: Json | None = item
            if hides_words and item.get("type") == "message":
                visible = None
            elif not self._is_plain(item):
                visible, outputs = (None, []) if item["type"] == "reasoning" else self._take_call(item)
                answers += outputs
            self._places.append(len(self._output) + len(shown) if visible else None)
            shown += [visible] if visible else []
        # Whatever stands between a call and its result would part them.
        self._owed.sort(key=lambda item: "call_id" not in item)
        self._output += [*shown, *answers]
        self._shown_answers = len(answers)
        self._rounds += 1
        if self._rounds > 1 or self._output != items:
            usage = add_usage(self._response.get("usage"), reply.get("usage"))
            reply = {**reply, "output": self._output, "usage": usage}
        if (previous := self._asked.get("previous_response_id")) != self.body.get("previous_response_id"):
            reply = {**reply, "previous_response_id": previous}
        self._response = reply
        if None in self._places:
            self.request.note_hidden_round()
            self.request.note({"parted": _parted_reasoning(items, self._places)})
        is_waiting = self._owed and reply.get("status") in (None, "completed") and not awaited(shown)
        if not (is_waiting and self._may_ask_again(self._rounds)):
            return False
        self.body = self._next_round(items)
        return True

    def _hides_words(self, items: list[Json]) -> bool:
        """Whether a round's messages would stand before a JSON answer. A stream has sent them already."""
        if self.body.get("stream") or self._dialect.client_search or not asks_for_json(self.body):
            return False
        calls = [item for item in items if call_id_of(item)]
        return bool(self.request.plan.loading and calls) and all(map(is_search, calls))

    def _take_call(self, call: Json) -> tuple[Json | None, list[Json]]:
        """A call as the caller sees it, if at all, and the answer that is shown with it."""
        meant = self.request.resolve(self._shown_name(call), call.get("arguments"))
        if meant.kind in ("tool", "unknown"):
            return self._own_call(call, meant), []
        text = self.request.answer(meant)
        plan, offer = self.request.plan, self.request.offer
        if self._dialect.client_search and is_search(call):
            tools = self._dialect.definitions(plan.found.entries, offer, deferred=True)
            output = hosted_output(call, tools, plan.found.note, text)
            self._owed += client_answer(output)
            return hosted_call(call), [output]
        kind = "custom_tool_call_output" if call["type"] == "custom_tool_call" else "function_call_output"
        self._owed.append({"type": kind, "call_id": call["call_id"], "output": text})
        if meant.kind == "search" and plan.loading == "native" and plan.found.entries:
            self._owed.append(additional_tools(self._dialect.definitions(plan.found.entries, offer)))
        return None, []

    def _own_call(self, call: Json, meant: Resolved) -> Json:
        if not (meant.entry and self.request.plan.loading):
            return call
        own = {**call, "name": meant.name, "arguments": json_text(meant.arguments)}
        if meant.entry.tool.source:
            return {**own, "namespace": meant.entry.tool.source}
        if call.get("namespace") and not self._dialect.client_search:
            self.request.note({"namespaced": [meant.entry.name]})
            return without(own, "namespace")
        return {**own, "namespace": meant.name} if call.get("namespace") else own

    def _next_round(self, items: list[Json]) -> Json:
        """History is replayed, which works whether or not the server stores responses."""
        # Under zero data retention only the response says that it was not stored.
        is_stored = False not in (self.body.get("store"), self._response.get("store"))
        history = [*input_items(self.body), *replayable(items, is_stored)]
        body = {**self.body, "input": [*([] if self.body.get("conversation") else history), *self._owed]}
        if self.request.plan.loading == "bind":
            body["tools"] = self.request.write().body["tools"]
        return without_searching(body, "none") if self._rounds == MAX_SEARCH_ROUNDS else body

    def _remember(self, shown_id: str | None) -> None:
        """Keep what the next request cannot know, whether it replays history or the provider holds that.

        Besides what was shown, that is the last round's id, if a stream showed an earlier one, and the
        answers to searches that came beside a call which only the caller can answer.
        """
        last_id, conversation = self._response.get("id") or "", conversation_id(self.body)
        holder = conversation or ("" if self.body.get("store") is False else last_id)
        said = as_sent(self._output) if self._dialect.client_search else self._output
        self.request.remember(read_items(Conversation(), [{"role": "user"}, *said]), holder)
        if holder and self._keeps_tail:
            tail = read_items(self._dialect.conversation.tail(), self._output)
            held.keep_tail(self.request.plan.access.caller, holder, tail)
        if holder and (shown_id != last_id or self._owed):
            call_ids: list[str] | list[None] = awaited(self._output) if conversation else [None]
            keys = [key_of("handover", conversation or shown_id, call_id) for call_id in call_ids]
            # The answers hold no query, so the ledger may keep them.
            self._ledger.write(dict.fromkeys(keys, canonical_json([last_id, self._owed])), _HANDOVER_SECONDS)

    def _take_over(self, body: Json) -> Json:
        """The request as it follows the last round, with the answers that are owed."""
        previous, conversation = body.get("previous_response_id"), conversation_id(body)
        keys = [key_of("handover", previous, None)] if previous else []
        if conversation:
            call_ids = filter(None, (call_id_of(as_dict(item)) for item in input_items(body)))
            keys = [key_of("handover", conversation, call_id) for call_id in call_ids]
        if not (known := keys and self._ledger.read(keys)):
            return body
        last_id, owed, *_ = json.loads(next(iter(known.values())))
        results = [item for item in owed if "call_id" in item]
        rest = [item for item in owed if "call_id" not in item]
        follows = {"previous_response_id": last_id} if previous else {}
        return {**body, **follows, "input": [*results, *input_items(body), *rest]}


def _parted_reasoning(items: list[Json], places: list[int | None]) -> list[str]:
    """The ids of the reasoning whose next item is hidden. The API takes such a pair back only whole."""
    parted = (item for item, next_place in zip(items, places[1:], strict=False) if next_place is None)
    return [item["id"] for item in parted if item.get("type") == "reasoning" and item.get("id")]


def call_id_of(item: Json) -> str | None:
    """The id by which a request to the caller, and the caller's answer, refer to each other."""
    if item.get("type") == "mcp_approval_request":
        return item.get("id")
    return item.get("call_id") or item.get("approval_request_id")


def awaited(items: list[Json]) -> list[str]:
    """The calls that the caller has to answer: those that the server did not answer itself."""
    counts = Counter(filter(None, (call_id_of(item) for item in items if item.get("type") != "mcp_call")))
    return [call_id for call_id, count in counts.items() if count == 1]


def replayable(items: list[Json], stored: bool) -> list[Json]:
    """Output as input. Reasoning that is neither stored nor encrypted is lost, and so are ids tied to it."""
    kept = [
        item for item in items if stored or item.get("type") != "reasoning" or item.get("encrypted_content")
    ]
    return [without(item, "created_by", *(() if len(kept) == len(items) else ["id"])) for item in kept]
