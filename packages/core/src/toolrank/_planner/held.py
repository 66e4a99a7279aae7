"""Histories that the provider holds under an id, so that a request has only their newest messages."""

import orjson

from toolrank._memo import Memo
from toolrank._planner.conversation import Conversation
from toolrank._planner.plan import Plan
from toolrank._planner.shown import Shown
from toolrank._planner.stowed import stow, unstow
from toolrank._safe_ledger import SafeLedger, key_of
from toolrank._tool import canonical_json

# The ledger holds no message text, so only this process knows a history's last words.
_tails: Memo[tuple[str, str], Conversation] = Memo(1024)


def keep(ledger: SafeLedger, plan: Plan, id: str, agent: object) -> None:
    """Note what has been shown, now that the messages that a plan added to are with the provider."""
    if plan.shown:
        held = plan.shown["names"] if plan.loading in ("native", "dispatch") else []
        stowed, entries = stow(plan.shown | {"held": held, "placed": {}, "void": []}, renews=True)
        ledger.write(entries | {key_of("held by", plan.access.caller, agent, id): canonical_json(stowed)})


def recall(ledger: SafeLedger, caller: str, id: str, agent: object) -> Shown | None:
    key = key_of("held by", caller, agent, id)
    return unstow(ledger, orjson.loads(known)) if (known := ledger.read([key]).get(key)) else None


def keep_tail(caller: str, id: str, conversation: Conversation) -> None:
    _tails.put((caller, id), conversation.tail())


def tail(caller: str, id: str) -> Conversation:
    """The conversation to tell the new messages to."""
    return known.tail() if (known := _tails.get((caller, id))) else Conversation()
