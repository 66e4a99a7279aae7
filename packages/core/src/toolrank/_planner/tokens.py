"""What a selection costs and saves in a prompt. Where it is in doubt, the estimate is against toolrank."""

from collections.abc import Iterable
from functools import lru_cache

from toolrank._planner.conversation import Conversation, text_of
from toolrank._planner.own_tools import call_definition, search_definition
from toolrank._planner.plan import Plan
from toolrank._planner.roster import Roster
from toolrank._tool import BYTES_PER_TOKEN, Tool


def of_request(plan: Plan, tools: Iterable[Tool], added: Iterable[Tool], *, opening: bool) -> dict[str, int]:
    """The token fields of a model call's event."""
    cue = plan.conversation.cue
    # The provider's search would have kept the tools out too. A round that a search caused is the search's.
    if plan.searchable is not None or (cue and cue.is_search):
        return {}
    sent, new = _own(plan) + _sum(tools), _sum(added)
    if opening:
        # A list that differs by conversation stands before the system prompt, and takes it out of the cache.
        new = sent + (len(plan.conversation.instructions) // BYTES_PER_TOKEN if plan.listed else 0)
    elif new and plan.loading == "bind":
        new = sent + _history(plan.conversation)
    return {"tokens_before": plan.roster.tokens, "tokens_after": sent, "tokens_fresh": new}


def of_extra_round(plan: Plan, found: int) -> dict[str, int]:
    """Those of the model call that follows a search, whose answer has `found` tokens."""
    if plan.searchable is not None:
        return {}
    shown = (plan.roster.entries[name].tool for name in plan.roster.names(plan.shown.get("names", ())))
    sent = _own(plan) + _sum(shown) + found + _history(plan.conversation)
    return {"tokens_after": sent, "tokens_fresh": sent if plan.loading == "bind" else found}


def of_lone_search(roster: Roster, found: int) -> dict[str, int]:
    """Those of a search whose conversation is out of sight. It stands for one model call."""
    sent = _own_tokens(roster.directory(), "", True) + found
    return {"tokens_before": roster.tokens, "tokens_after": sent, "tokens_fresh": found}


def _sum(tools: Iterable[Tool]) -> int:
    return sum(tool.tokens for tool in tools)


def _own(plan: Plan) -> int:
    if not plan.capabilities.searches:
        return 0
    dispatches = plan.loading in ("dispatch", None)
    return _own_tokens(plan.shown.get("directory"), plan.shown.get("coverage", ""), dispatches)


@lru_cache(maxsize=64)
def _own_tokens(directory: str | None, coverage: str, dispatches: bool) -> int:
    own = [search_definition(directory, coverage), *([call_definition()] if dispatches else [])]
    return _sum(Tool(tool["name"], tool["description"], tool["input_schema"]) for tool in own)


def _history(conversation: Conversation) -> int:
    characters = len(conversation.instructions)
    for cue in conversation.readable_cues:
        characters += sum(len(turn.text) for turn in cue.turns) + sum(map(len, cue.said))
        characters += sum(len(text_of(result.content)) for result in cue.results)
        characters += sum(len(str(call.arguments)) for call in cue.calls)
    return characters // BYTES_PER_TOKEN
