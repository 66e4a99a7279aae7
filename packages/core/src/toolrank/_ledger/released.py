"""The ledger entries of version 0.1, which its conversations carry on from. They are read, never written."""

import hashlib
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple, get_args

import orjson

from toolrank._planner.conversation import Conversation
from toolrank._planner.options import Loading
from toolrank._planner.shown import Shown
from toolrank._planner.switches import on_side
from toolrank._safe_ledger import SafeLedger
from toolrank._tool import canonical_json

_LOOK_BACK = 6


class Scope(NamedTuple):
    """What that version's keys digested before the history, in this order."""

    caller: str
    api: str
    loading: Loading
    could_search: bool
    shadow: bool
    follows: str | None


class Released(NamedTuple):
    shown: Shown
    is_exact: bool
    """The earlier requests can be repeated byte for byte."""


def recall_released(
    ledger: SafeLedger, conversation: Conversation, now: Scope, variant: object, *, listed_loads: bool
) -> Released | None:
    """`variant` is the tools' digest and the options. With `listed_loads`, native preloads were listed."""
    # Shadow mode has to know of a conversation that was live.
    ways = product(get_args(Loading), (True, False), {now.shadow, False})
    scopes = [now._replace(loading=way, could_search=could, shadow=shadow) for way, could, shadow in ways]
    scopes.sort(key=lambda scope: (scope.shadow != now.shadow, scope != now))
    keys = [
        (number, is_exact, scope, key)
        for scope in scopes
        for number, *pair in _keys(conversation, scope, variant)
        for is_exact, key in zip((True, False), pair, strict=True)
    ]
    known = ledger.read([key for *_, key in keys])
    found = [entry for entry in keys if entry[-1] in known]
    if not found:
        return None
    number, is_exact, scope, key = max(found, key=lambda entry: entry[:2])
    record = orjson.loads(known[key])
    lists = scope.loading == "bind" or (scope.loading == "native" and listed_loads)
    is_whole = not any(turn.replies or turn.calls for turn in conversation.turns[number + 1 :])
    is_exact = is_exact and is_whole and scope == now and not record["broken"]
    shown = on_side(_as_shown(record, conversation, lists=lists), "whole" if scope.shadow else "selected")
    return Released(shown, is_exact)


def _keys(conversation: Conversation, scope: Scope, variant: object) -> Iterator[tuple[int, bytes, bytes]]:
    """Each answered turn's number, its key for these very tools, and its key for any."""
    digest, salt = hashlib.sha256(canonical_json(list(scope))), canonical_json(variant)
    for number, turn in enumerate(conversation.turns):
        digest.update(canonical_json(turn.text.strip()))
        is_recent = number <= 1 or number >= len(conversation.turns) - _LOOK_BACK
        if is_recent and (turn.replies or turn.calls if number else scope.follows):
            loose = digest.digest()
            yield number, hashlib.sha256(loose + salt).digest()[:16], loose[:16]
        digest.update(canonical_json(["\n".join(turn.replies).strip(), [call.name for call in turn.calls]]))


def _as_shown(record: dict[str, Any], conversation: Conversation, *, lists: bool) -> Shown:
    cue_of = {id(turn): cue.key for cue in conversation.cues for turn in cue.turns}
    shown = Shown(names=[], listed=record["listed"], held=[], placed={}, coverage=record["coverage"])
    for number, names in record["loads"]:
        shown["names"] += names
        if lists:
            shown["listed"] += names
        elif number == 0:
            shown["held"] += names
        else:
            shown["placed"].setdefault(cue_of[id(conversation.turns[number])], []).extend(names)
    return shown
