"""Reading and writing requests to the OpenAI Responses API."""

from collections.abc import Collection, Iterable

from toolrank._dialects.messages import Json, as_dict, json_text, with_text, without
from toolrank._dialects.offer import Offer
from toolrank._dialects.request import Written
from toolrank._planner.capabilities import Capabilities
from toolrank._planner.conversation import Conversation
from toolrank._planner.models import Api
from toolrank._planner.own_tools import CALL_TOOL, SEARCH_TOOL
from toolrank._planner.plan import Plan
from toolrank._planner.roster import Entry, Roster, qualified_name

# The items by which a model calls one of the caller's tools.
CALLS = ("function_call", "custom_tool_call")


def responses_function(definition: Json) -> Json:
    """A definition with `input_schema`, as a Responses tool. Strict mode would require every argument."""
    fields = {key: definition[key] for key in ("name", "description")}
    return {"type": "function", **fields, "parameters": definition["input_schema"], "strict": False}


def additional_tools(tools: list[Json]) -> Json:
    """An input item that loads tools with no search."""
    return {"type": "additional_tools", "role": "developer", "tools": tools}


class ResponsesDialect:
    """A Responses request.

    `searches` are the call ids of toolrank's searches in it. `earlier` is what is known of a
    history that the provider holds. With `client_search` the model searches by the API's own `tool_search`,
    whose items have to stay in history, and otherwise by an ordinary function.
    """

    api: Api = "responses"

    def __init__(
        self, body: Json, searches: Collection[str] = (), earlier: Conversation | None = None
    ) -> None:
        self.body, self.client_search, self._searches = body, True, searches
        self.follows = body.get("previous_response_id") or conversation_id(body)
        self._items = list(map(as_dict, input_items(body)))
        self.conversation = earlier or Conversation()
        self.conversation.system(body.get("instructions"))
        read_items(self.conversation, self._items)

    def capabilities(self, model: str) -> Capabilities:
        return Capabilities.of("responses", model, self.body)

    def write(self, plan: Plan, offer: Offer) -> Written:
        is_verbatim = offer.is_verbatim or not plan.loading
        items = [item if is_verbatim else self._as_shown(item, plan, offer) for item in self._items]
        orphans = _orphaned_reasoning(items, plan)
        items = _untied(items, orphans)
        texts = plan.inlined_text if plan.loading == "dispatch" else {}
        written = []
        for at, item in enumerate(items):
            if at in texts:
                written += _with_text(item, texts[at])
            elif at not in orphans:
                written.append(item)
            if at in plan.inlined and not texts:
                written.append(additional_tools(self.definitions(plan.inlined[at], offer)))
        history = {} if written == self._items else {"input": written}
        if not plan.loading:
            return Written({**self.body, **history} if history else self.body)
        given, own = self.body["tools"], map(responses_function, plan.own_tools)
        if plan.loading == "native" and self.client_search:
            own = map(_client_tool_search, plan.own_tools)
        tools = [*(given[index] for index in offer.others), *own, *self.definitions(plan.listed, offer)]
        return Written({**self.body, **history, "tools": offer.with_cache_mark(tools, given)})

    def definitions(self, entries: Iterable[Entry], offer: Offer, *, deferred: bool = False) -> list[Json]:
        """Tools in the caller's own spelling, each in its namespace."""
        tools: list[Json] = []
        namespaces: dict[int, Json] = {}
        for entry in entries:
            index, member = offer.places[entry.tool.id]
            given = self.body["tools"][index]
            if member is None:
                tools.append(offer.spell(given, entry, "parameters", deferred=deferred))
                continue
            if index not in namespaces:
                tools.append(namespaces.setdefault(index, {**given, "tools": []}))
            spelt = offer.spell(given["tools"][member], entry, "parameters", deferred=deferred)
            namespaces[index]["tools"].append(spelt)
        return tools

    def _as_shown(self, item: Json, plan: Plan, offer: Offer) -> Json:
        is_theirs = item.get("type") == "function_call" and item.get("call_id") not in self._searches
        if not (is_theirs and (entry := entry_of(item, plan.roster))):
            return item
        name, arguments = plan.as_shown(entry.name, item.get("arguments"))
        fields = (
            {**item, "arguments": json_text(arguments)} if arguments is not item.get("arguments") else item
        )
        if name == CALL_TOOL:
            return {**without(fields, "namespace"), "name": CALL_TOOL}
        has_own_namespace = item.get("namespace") or entry.name in plan.shown.get("namespaced", ())
        namespace = {"namespace": entry.name} if has_own_namespace and not entry.tool.source else {}
        return {**fields, "name": offer.wire_name(entry), **namespace}


def entry_of(call: Json, roster: Roster) -> Entry | None:
    return roster.find(qualified_name(call)) or roster.find(call["name"])


def input_items(body: Json) -> list[Json]:
    given = body.get("input") or []
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def conversation_id(body: Json) -> str:
    given = body.get("conversation") or ""
    return str(given.get("id") if isinstance(given, dict) else given)


def read_items(conversation: Conversation, items: Iterable[Json]) -> Conversation:
    search: Json = {}
    for at, item in enumerate(items):
        kind, call_id = item.get("type") or "message", item.get("call_id") or ""
        if kind == "message" and item.get("role") in ("system", "developer"):
            conversation.system(item.get("content"))
        elif kind == "message" and item.get("role") == "user":
            conversation.user(item.get("content"), at)
        elif kind == "message" and item.get("role") == "assistant":
            conversation.assistant(item.get("content"))
        elif kind == "function_call":
            conversation.call(call_id, qualified_name(item), item.get("arguments"))
        elif kind == "tool_search_call":
            conversation.call(call_id, SEARCH_TOOL, item.get("arguments"))
            search = item
        elif kind.endswith("_output"):
            conversation.result(call_id, item.get("output"), at)
            if kind == "tool_search_output":
                conversation.found(found := _names_in(item.get("tools") or ()), "native")
                if item.get("execution") == "server":
                    conversation.hosted_search(search.get("id") or "", search.get("arguments"), found)
        elif kind.endswith("_call") or _claudes_thinking(item):
            conversation.assistant(None, signature=_claudes_thinking(item))
        elif kind == "compaction":
            conversation.forget()
    return conversation


def _names_in(tools: Iterable[Json]) -> list[str]:
    members = ({**one, "namespace": tool["name"]} for tool in tools for one in tool.get("tools", ()))
    return [qualified_name(tool) for tool in (*tools, *members) if "name" in tool and "tools" not in tool]


def _client_tool_search(definition: Json) -> Json:
    """The `tool_search` entry whose calls the client answers."""
    schema = definition["input_schema"]
    parameters = {
        **schema,
        "properties": {"query": schema["properties"]["query"]},
        "additionalProperties": False,
    }
    fields = {"description": definition["description"], "parameters": parameters}
    return {"type": "tool_search", "execution": "client", **fields}


def _with_text(item: Json, text: str) -> list[Json]:
    if item.get("role") == "user":
        return [with_text(item, text, "input_text")]
    if item.get("type") == "function_call_output":
        return [with_text(item, text, "input_text", "output")]
    return [item, {"role": "developer", "content": text}]


def _orphaned_reasoning(items: list[Json], plan: Plan) -> set[int]:
    """The indexes of reasoning that is refused without the hidden turns around it."""
    parted = set(plan.shown.get("parted", ()))

    def is_orphan(at: int) -> bool:
        after = items[at + 1] if at + 1 < len(items) else {"role": "user"}
        is_alone = after.get("type") == "reasoning" or after.get("role") == "user"
        return items[at].get("type") == "reasoning" and (is_alone or items[at].get("id") in parted)

    return {at for at in plan.void_replies(len(items)) if is_orphan(at) or _claudes_thinking(items[at])}


def _untied(items: list[Json], orphans: set[int]) -> list[Json]:
    """The items, less the ids by which the API would miss the reasoning that is left out."""
    untied = []
    follows_orphan = False
    for at, item in enumerate(items):
        is_said = item.get("type") in CALLS or item.get("role") == "assistant"
        untied.append(without(item, "id") if follows_orphan and is_said else item)
        follows_orphan = at in orphans or (follows_orphan and is_said)
    return untied


def _claudes_thinking(item: Json) -> str:
    """LiteLLM carries Claude's signed blocks as JSON, where OpenAI has encrypted text."""
    content = (item.get("type") == "reasoning" and item.get("encrypted_content")) or ""
    return content if '"signature"' in content or '"redacted_thinking"' in content else ""
