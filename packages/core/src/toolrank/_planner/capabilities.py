"""What a route to a model can do, and the way of loading tools that follows from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from toolrank._legal import Vendor
from toolrank._planner import models
from toolrank._planner.conversation import Conversation
from toolrank._planner.models import Api
from toolrank._planner.options import Loading

CHAT_TOOL_CAP = 128
CLAUDE_DEFERRED_CAP = 10_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Capabilities:
    """What a route can do. The defaults suit any model that can call tools."""

    searches: bool = True
    """The adapter answers the model's searches."""
    dispatches: bool = True
    """The adapter maps a call to `call_tool` back to the real tool."""
    defers: bool = False
    """The provider can load a tool without a change to the list, and the adapter knows how."""
    defers_if_asked: bool = False
    """The same holds for some models, and this one's name does not say."""
    adds_in_messages: bool = False
    """Such loading needs no search, so the preload can be inside the messages too."""
    frozen: bool = False
    """The list may not change during a conversation, as on Claude with thinking."""
    binds_thinking: bool = False
    """If it is Claude, it may refuse thinking that it signed before a tool was edited."""
    strict: bool = False
    """The provider holds arguments to each tool's schema, which it cannot do through `call_tool`."""
    preloads_each_turn: bool = False
    """Every user message brings its tools with it, and not just the first."""
    cap: int | None = CHAT_TOOL_CAP
    """How many tools may be listed."""
    deferred_cap: int | None = None
    """How many may be deferred."""
    other_tools: int = 0
    """How many tools go with the request besides those that are planned: the provider's own, for one."""
    vendor: Vendor | None = "any"
    """Whose limits on names and schemas apply. With None, schemas stay as they are."""
    model: str = field(default="", compare=False)
    """The model's name, for the activity record."""

    @classmethod
    def of(
        cls, api: Api, model: str, settings: Mapping[str, Any] | None = None, **known: Any
    ) -> "Capabilities":
        """Those of a model on an API: "claude", "responses", "chat" or "other".

        `settings` are the request's own, such as `thinking`. `known` overrides any field.
        """
        frozen = models.claude_thinks(api, model, settings or {})
        route = cls(
            frozen=frozen,
            binds_thinking=models.may_bind_thinking(model),
            vendor=models.vendor_of(api, model),
            model=model,
        )
        if api == "claude":
            route = replace(
                route,
                defers=models.claude_defers(model),
                defers_if_asked=True,
                adds_in_messages=models.claude_adds_tools(model),
                cap=None,
                deferred_cap=CLAUDE_DEFERRED_CAP,
            )
        elif api == "responses":
            defers = models.openai_defers(model)
            route = replace(route, defers=defers, defers_if_asked=True, adds_in_messages=True, cap=None)
        return replace(route, **known)


def given_history(route: Capabilities, conversation: Conversation) -> Capabilities:
    """Signed thinking shows that the model is Claude, whatever it is called. Gemini's fixes no list."""
    has_thought = route.vendor != "gemini" and any(cue.signature for cue in conversation.cues)
    return replace(route, frozen=True) if has_thought else route


class Way(NamedTuple):
    """A way of loading, and whether the tools of the opening request stand in the list."""

    loading: Loading
    lists_preload: bool


def pick_way(asked: Loading | None, route: Capabilities, tool_count: int) -> Way | None:
    """The best way that works. None if any selection could leave the model without a tool for good."""
    if asked == "dispatch" and route.dispatches:
        return Way("dispatch", lists_preload=False)
    defers = (route.defers and asked != "bind") or (route.defers_if_asked and asked == "native")
    if defers and tool_count <= (route.deferred_cap or tool_count):
        return Way("native", lists_preload=not route.adds_in_messages)
    # The usual task then runs on ordinary tools, and yet the list, and so the prompt cache, never changes.
    fixed_list = Way("dispatch", lists_preload=True) if route.dispatches and route.searches else None
    if route.frozen or (fixed_list and asked != "bind" and not route.strict):
        return fixed_list
    return Way("bind", lists_preload=True)
