"""Reading and writing Chat Completions requests."""

from collections.abc import Sequence

from toolrank._dialects.messages import Json, as_dict, json_text, with_text, without
from toolrank._dialects.offer import Offer
from toolrank._dialects.request import Written
from toolrank._planner.capabilities import Capabilities
from toolrank._planner.conversation import Conversation
from toolrank._planner.models import Api, may_bind_thinking
from toolrank._planner.plan import Plan
from toolrank._planner.roster import Entry


def chat_function(definition: Json) -> Json:
    """A definition with `input_schema`, as a Chat Completions tool."""
    fields = {key: definition[key] for key in ("name", "description")}
    return {"type": "function", "function": {**fields, "parameters": definition["input_schema"]}}


def called_name(call: Json) -> str:
    """The name in a call to a function or to a custom tool."""
    return str((call.get("custom") or call.get("function") or {}).get("name") or "")


class ChatDialect:
    """A Chat Completions request."""

    api: Api = "chat"
    follows = ""

    def __init__(self, body: Json) -> None:
        self.body = body
        self._messages = [as_dict(message) for message in body["messages"]]
        self.conversation = read_messages(self._messages)
        self._binds_thinking = False

    def capabilities(self, model: str) -> Capabilities:
        self._binds_thinking = may_bind_thinking(model)
        # Small local models, which this API often serves, seldom think of searching.
        return Capabilities.of("chat", model, self.body, preloads_each_turn=True)

    def write(self, plan: Plan, offer: Offer) -> Written:
        void = set(plan.void_replies(len(self._messages)) if self._binds_thinking else ())
        messages = [without_thinking(one) if at in void else one for at, one in enumerate(self._messages)]
        if not plan.loading:
            return Written(self.body if messages == self._messages else {**self.body, "messages": messages})
        messages = [message if offer.is_verbatim else _as_shown(message, plan) for message in messages]
        for at, text in plan.inlined_text.items():
            messages[at] = with_text(messages[at], text)
        given = self.body["tools"]
        tools = [*(given[index] for index in offer.others), *map(chat_function, plan.own_tools)]
        tools += [_definition(given, offer, entry) for entry in plan.listed]
        return Written({**self.body, "messages": messages, "tools": offer.with_cache_mark(tools, given)})


def read_messages(messages: Sequence[Json]) -> Conversation:
    conversation = Conversation()
    for at, message in enumerate(messages):
        role = message.get("role")
        if role in ("system", "developer"):
            conversation.system(message.get("content"))
        elif role == "user":
            conversation.user(message.get("content"), at)
        elif role in ("tool", "function"):
            conversation.result(message.get("tool_call_id") or "", message.get("content"), at)
        elif role == "assistant":
            signed = (block.get("signature") or block.get("data") for block in _claude_thinking(message))
            conversation.assistant(message.get("content"), signature=next(signed, None) or "")
            if names := _hosted_finds(message):
                conversation.found(names, "native")
            for call in map(as_dict, message.get("tool_calls") or ()):
                if function := call.get("function"):
                    name = function.get("name") or ""
                    conversation.call(call.get("id") or "", name, function.get("arguments"))
    return conversation


def without_thinking(message: Json) -> Json:
    """A reply without Claude's signed thinking, which is refused once what came before it has changed."""
    if not _claude_thinking(message):
        return message
    # LiteLLM keeps a second copy, and the searches that Claude itself ran, among the provider's fields.
    return without(message, "thinking_blocks", "reasoning_details", "provider_specific_fields")


def _claude_thinking(message: Json) -> list[Json]:
    """The thinking blocks in a reply, as LiteLLM or OpenRouter carries them."""
    details = (one for one in message.get("reasoning_details") or () if "anthropic" in str(one.get("format")))
    return [*(message.get("thinking_blocks") or ()), *details]


def _hosted_finds(message: Json) -> list[str]:
    """What Claude's own search found for a reply. Version 0.1 gave it one through LiteLLM."""
    results = (message.get("provider_specific_fields") or {}).get("tool_results") or ()
    searches = (one["content"] for one in results if one.get("type") == "tool_search_tool_result")
    return [found["tool_name"] for search in searches for found in search.get("tool_references") or ()]


def _as_shown(message: Json, plan: Plan) -> Json:
    if _hosted_finds(message):
        # LiteLLM would replay the search, and its references to tools that are no longer declared.
        message = without(message, "provider_specific_fields")
    if not message.get("tool_calls"):
        return message
    calls = []
    for call in map(as_dict, message["tool_calls"]):
        if function := call.get("function"):
            name, arguments = plan.as_shown(function["name"], function.get("arguments"))
            if name != function["name"] or arguments is not function.get("arguments"):
                call = {**call, "function": {"name": name, "arguments": json_text(arguments)}}
        calls.append(call)
    return {**message, "tool_calls": calls}


def _definition(given: Sequence[Json], offer: Offer, entry: Entry) -> Json:
    tool = given[offer.places[entry.tool.id].item]
    function = offer.spell(tool["function"], entry, "parameters")
    if function is tool["function"] and tool.keys().isdisjoint(("cache_control", "defer_loading")):
        return tool
    return {"type": "function", "function": function}
