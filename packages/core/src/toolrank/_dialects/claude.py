"""Reading and writing requests to the Claude Messages API."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from toolrank._dialects.claude_history import ClaudeHistory, content_blocks, is_thinking
from toolrank._dialects.claude_searches import Answered, blank_result
from toolrank._dialects.messages import Json
from toolrank._dialects.offer import Offer
from toolrank._dialects.request import Written
from toolrank._planner.capabilities import Capabilities
from toolrank._planner.conversation import parse_arguments
from toolrank._planner.models import Api, claude_binds_thinking, may_bind_thinking
from toolrank._planner.own_tools import SEARCH_TOOL
from toolrank._planner.plan import Plan
from toolrank._planner.roster import Entry
from toolrank._tool import no_arguments

TOOL_CHANGES_BETA = "mid-conversation-tool-changes-2026-07-01"
HOSTED_SEARCH = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
_BINDING_BETA = "thinking-binding-controls-2026-08-01"


def tool_addition(names: Iterable[str]) -> Json:
    """A message that loads deferred tools. It needs `TOOL_CHANGES_BETA`."""
    blocks = [{"type": "tool_addition", "tool": {"type": "tool_reference", "name": name}} for name in names]
    return {"role": "system", "content": blocks}


class ClaudeDialect:
    """A Messages request. `answered` holds the calls in it that toolrank answered, with blank results."""

    api: Api = "claude"
    follows = ""

    def __init__(self, body: Json, answered: dict[str, Answered] | None = None) -> None:
        self.body, self._answered = body, answered or {}
        self._history = ClaudeHistory(body, self._answered)
        self.conversation = self._history.conversation
        self._model = ""

    def capabilities(self, model: str) -> Capabilities:
        self._model = model
        can = Capabilities.of("claude", model, self.body)
        if not self.body.get("thread"):
            return can
        if can.defers and not can.adds_in_messages:
            # Adding a tool would mean editing a reply that only the API holds.
            for cue in self.conversation.cues:
                cue.is_sealed = True
        # A thread's tools are fixed when it is made.
        return replace(can, frozen=True)

    def write(self, plan: Plan, offer: Offer) -> Written:
        if not plan.loading and not self._answered and not self._missing(self.body.get("tools") or ()):
            return self._forgiving(Written(self.body), plan)
        messages = [self._as_shown(message, plan, offer) for message in self._history.messages]
        betas = self._inline(messages, plan, offer)
        body = {**self.body, "messages": messages}
        if tools := self._tools(plan, offer) if plan.loading else self.body.get("tools"):
            body["tools"] = [*tools, *self._missing(tools)]
        return self._forgiving(Written(body, betas), plan)

    def _as_shown(self, message: Json, plan: Plan, offer: Offer) -> Json:
        content = message.get("content")
        if not isinstance(content, list):
            return message
        if message["role"] == "user":
            return with_answers(message, self._answered, plan, sealed=self._history.is_sealed(message))
        if offer.is_verbatim or not (plan.loading == "dispatch" or (plan.loading and offer.roster.altered)):
            return message
        blocks = list(content)
        for at, block in enumerate(content):
            if block.get("type") == "tool_use" and block["id"] not in self._answered:
                name, arguments = plan.as_shown(block["name"], block["input"])
                blocks[at] = {**block, "name": name, "input": parse_arguments(arguments) or {}}
        return {**message, "content": blocks}

    def _inline(self, messages: list[Json], plan: Plan, offer: Offer) -> tuple[str, ...]:
        if plan.loading == "dispatch":
            for at, text in plan.inlined_text.items():
                messages[at] = _with_blocks(messages[at], after=[{"type": "text", "text": text}])
            return ()
        for at, entries in sorted(plan.inlined.items(), reverse=True):
            names = [offer.wire_name(entry) for entry in entries]
            if plan.capabilities.adds_in_messages:
                # An addition must be last, or stand just before the model's turn.
                replies = (
                    index for index in range(at, len(messages)) if messages[index]["role"] == "assistant"
                )
                messages.insert(next(replies, len(messages)), tool_addition(names))
            else:
                _add_search(messages, at, names)
        return (TOOL_CHANGES_BETA,) if plan.inlined and plan.capabilities.adds_in_messages else ()

    def _tools(self, plan: Plan, offer: Offer) -> list[Json]:
        given = self.body["tools"]

        def spelt(entries: Iterable[Entry], *, deferred: bool) -> list[Json]:
            places = ((entry, offer.places[entry.tool.id].item) for entry in entries)
            return [offer.spell(given[at], entry, "input_schema", deferred=deferred) for entry, at in places]

        # Where nobody can answer a search, Claude's own is better than none.
        own = plan.own_tools if plan.own_tools or plan.loading != "native" else [dict(HOSTED_SEARCH)]
        listed = [*(given[index] for index in offer.others), *own, *spelt(plan.listed, deferred=False)]
        return [*offer.with_cache_mark(listed, given), *spelt(plan.deferred, deferred=True)]

    def _missing(self, tools: Sequence[Json]) -> list[Json]:
        """Declarations for what history refers to and the list lacks, which would fail the request."""
        if not (self._history.referenced and tools):
            return []
        declared = {tool.get("name") for tool in tools}
        gone = {"description": "No longer available.", "input_schema": no_arguments(), "defer_loading": True}
        return [{"name": name, **gone} for name in self._history.referenced if name not in declared]

    def _forgiving(self, written: Written, plan: Plan) -> Written:
        """A request in which thinking that is bound to a lost history is dropped, which beats a refusal."""
        void = set(plan.shown.get("void", ()))
        thoughts = [cue for cue in self.conversation.cues if cue.signature and cue.key in void]
        if not (thoughts and may_bind_thinking(self._model)):
            return written
        body, thinking = written.body, self.body.get("thinking") or {"type": "adaptive"}
        if claude_binds_thinking(self._model) and thinking["type"] in ("adaptive", "enabled"):
            binding = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
            return Written({**body, "thinking": binding | thinking}, (*written.betas, _BINDING_BETA))
        # The API cannot be asked to do it: the setting takes no such field, or the model is unknown.
        signatures = {cue.signature for cue in thoughts}
        sent = self._history.messages if body is self.body else body["messages"]
        messages = [without_thinking(one) if _is_signed(one, signatures) else one for one in sent]
        return Written(
            {**body, "messages": [one for one in messages if one.get("content") != []]}, written.betas
        )


def with_answers(message: Json, answered: dict[str, Answered], plan: Plan, *, sealed: bool) -> Json:
    """A user message with its blank results filled in. Nothing but results may be in a `sealed` one."""
    if not answered:
        return message
    blocks, notes = [], []
    for block in message["content"]:
        if call := answered.get(block.get("tool_use_id")):
            fields, note = call.result(plan)
            block = {**block, **fields}
            notes += [{"type": "text", "text": note}] if note and not sealed else []
        blocks.append(block)
    return {**message, "content": [*blocks, *notes]}


def without_thinking(message: Json) -> Json:
    return {**message, "content": [block for block in content_blocks(message) if not is_thinking(block)]}


def _is_signed(message: Json, signatures: set[str]) -> bool:
    thoughts = filter(is_thinking, content_blocks(message))
    return any((block.get("signature") or block.get("data")) in signatures for block in thoughts)


def _add_search(messages: list[Json], at: int, names: list[str]) -> None:
    """Load tools where only a search's result can: the reply before gets one more call, to search by name."""
    reply = next(index for index in range(at, -1, -1) if messages[index]["role"] == "assistant")
    call = {
        "type": "tool_use",
        "id": f"toolu_toolrank_{at}",
        "name": SEARCH_TOOL,
        "input": {"query": " ".join(names)},
    }
    references = [{"type": "tool_reference", "tool_name": name} for name in names]
    result = {**blank_result(f"toolu_toolrank_{at}"), "content": references}
    messages[reply] = _with_blocks(messages[reply], after=[call])
    messages[reply + 1] = _with_blocks(messages[reply + 1], before=[result])


def _with_blocks(message: Json, *, before: Sequence[Json] = (), after: Sequence[Json] = ()) -> Json:
    return {**message, "content": [*before, *content_blocks(message), *after]}
