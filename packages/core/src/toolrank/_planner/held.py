"""Histories that the provider holds under an id, so that a request has only their newest messages."""

import orjson

from toolrank._memo import Memo
from toolrank._planner.conversation import Conversation
from toolrank._planner.plan import Plan
from toolrank._planner.shown import Shown
from toolrank._safe_ledger import SafeLedger, key_of
from toolrank._tool import canonical_json

# The ledger holds no message text, so only this process knows a history's last words.
_tails: Memo[tuple[str, str], Conversation] = Memo(256)


def as_held(plan: Plan) -> Shown:
    """What has been shown, once the messages that a plan added to are with the provider."""
    held = plan.shown["names"] if plan.loading in ("native", "dispatch") else []
    return plan.shown | {"held": held, "placed": {}, "void": []}


def keep(ledger: SafeLedger, plan: Plan, id: str, agent: str) -> None:
    _tails.put((plan.access.caller, id), plan.conversation.tail())
    if plan.shown:
        ledger.write({key_of("held by", plan.access.caller, agent, id): canonical_json(as_held(plan))})


def recall(ledger: SafeLedger, caller: str, id: str, agent: str) -> tuple[Conversation, Shown]:
    key, tail = key_of("held by", caller, agent, id), _tails.get((caller, id))
    return tail.tail() if tail else Conversation(), orjson.loads(ledger.read([key]).get(key, b"{}"))
