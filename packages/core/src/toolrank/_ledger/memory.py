"""Finding a conversation in the ledger, when all there is to go by is its history.

A conversation is only ever looked up by what the model has already answered, so a new one starts afresh.
Each cue has three keys, which digest the history up to it and then:

- the reply, whose call ids or signature are unique, so that this key alone settles most look-ups;
- the program, which is the tools, the system prompt and the options;
- nothing more, to find a conversation whose program has changed.

Conversations can read alike, so a key holds a few notes, and the likest program's is taken. Keys survive a
client that moves cache marks, reshapes content or trims results.
"""

import hashlib
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, cast

import orjson

from toolrank._planner.conversation import Conversation, Cue
from toolrank._planner.search import MAX_RESULTS
from toolrank._planner.shown import Shown, merge_shown, voided
from toolrank._planner.stowed import Stowed, stow, unstow
from toolrank._planner.switches import last_side
from toolrank._safe_ledger import SafeLedger, key_of
from toolrank._tool import canonical_json

_LOOK_BACK = 12
_NOTES_PER_KEY = 8
_SAMPLE = 16


@dataclass(frozen=True, slots=True)
class Program:
    """What an application sends with a conversation. Equal digests give equal requests."""

    digest: str
    prompt: str
    tool_count: int
    sample: list[int]
    """The smallest checksums of the tools' names, from which two lists' overlap can be estimated."""
    is_filtered: bool
    """An access filter chose the tools."""
    sees_replies: bool = True

    def likeness(self, sample: list[int]) -> float:
        either = sorted({*self.sample, *sample})[:_SAMPLE]
        return len({*either} & {*self.sample} & {*sample}) / max(len(either), 1)


def sample_of(names: Iterable[str]) -> list[int]:
    return sorted(zlib.crc32(name.encode()) for name in names)[:_SAMPLE]


class _Note(Stowed):
    """What one program had shown."""

    program: str
    prompt: str
    tool_count: int
    sample: list[int]


class _Keys(NamedTuple):
    history: bytes
    program: bytes
    reply: bytes


class Memory:
    """One request's view of the ledger."""

    def __init__(
        self, ledger: SafeLedger, conversation: Conversation, scope: object, program: Program
    ) -> None:
        self._ledger = ledger
        self._program = program
        self._conversation, self._cues = conversation, conversation.cues
        self._keys = dict(self._keys_by_cue(scope))
        self._known = ledger.read([key for keys in self._keys.values() for key in keys])

    @property
    def is_unique(self) -> bool:
        """Whether the history has call ids, so that no other conversation reads like it."""
        return any(cue.calls for cue in self._cues)

    def recall(self) -> Shown | None:
        """What the conversation had been shown by its last reply. None if it is new, or was lost."""
        best = {at: note for at in reversed(self._keys) if (note := self._likest(at))}
        for at, note in best.items():
            if self._is_ours(note):
                unseen = [cue for cue in self._cues[at + 1 :] if cue.is_answered and not cue.is_search]
                is_exact = note["program"] == self._program.digest and not unseen
                shown = unstow(self._ledger, note)
                if not self._is_of_this_conversation(at):
                    return merge_shown(shown | {"sides": []}, voided(self._conversation))
                # A list that went out whole owed nothing to toolrank's options.
                is_exact = is_exact or last_side(shown) == "whole"
                return shown if is_exact else merge_shown(shown, voided(self._conversation))
        for note in best.values():
            # Another agent has taken over. It has an opening of its own, and keeps the tools that both have.
            return Shown(names=note["shown"].get("names", []), **voided(self._conversation))
        return None

    def keep(self, shown: Shown, reply: Cue | None = None) -> None:
        """Note what the last cue was shown: before the model is asked, and again with its `reply`."""
        if not self._keys:
            return
        keys = self._keys[len(self._cues) - 1]
        values = {keys.history: shown, keys.program: shown}
        if reply:
            key = key_of(keys.history.hex(), _mark(reply))
            # Until a history has call ids, others may share its keys, and must not be given its finds.
            values = values if self.is_unique else {}
            values[key] = merge_shown(shown, self._finds_of_twins(key))
        self._write(values)

    def _is_ours(self, note: _Note) -> bool:
        """Whether a note is of this very agent, whose tools may have been edited since."""
        ours = self._program
        if ours.is_filtered and not (self.is_unique or any(cue.signature for cue in self._cues)):
            # It may be of a conversation that only reads alike, and name tools that this one must not see.
            return (note["tool_count"], note["sample"]) == (ours.tool_count, ours.sample)
        return ours.likeness(note["sample"]) >= 1 / 2

    def _is_of_this_conversation(self, at: int) -> bool:
        """Whether a cue's notes are surely not just those of a conversation that opened in the same words."""
        is_unique = any(cue.calls for cue in self._cues[:at])
        return is_unique or self._keys[at].reply in self._known or not self._program.sees_replies

    def _finds_of_twins(self, key: bytes) -> Shown:
        """Conversations that are alike in every word cannot be told apart, so neither may lose its finds."""
        self._known |= self._ledger.read([key])
        twins = [note["shown"] for note in self._notes(key) if note["program"] == self._program.digest]
        found = [name for twin in twins for name in twin.get("found", ())][:MAX_RESULTS]
        return {"names": found, "found": found}

    def _keys_by_cue(self, scope: object) -> Iterator[tuple[int, _Keys]]:
        digest = hashlib.sha256(canonical_json(scope))
        for at, cue in enumerate(self._cues):
            digest.update(canonical_json([turn.text.strip() for turn in cue.turns]))
            if at == 0 or at >= len(self._cues) - _LOOK_BACK:
                history = digest.digest()[:16]
                program = key_of(history.hex(), self._program.digest)
                yield at, _Keys(history, program, reply=key_of(history.hex(), _mark(cue)))
            digest.update(canonical_json(["".join(cue.said).strip(), [call.id for call in cue.calls]]))

    def _likest(self, at: int) -> _Note | None:
        cue, keys = self._cues[at], self._keys[at]
        if not cue.is_answered:
            return None
        notes = self._notes(keys.reply)
        if not (notes and (cue.signature or cue.calls)):
            notes += self._notes(keys.program) + self._notes(keys.history)
        return max(notes, key=self._closeness, default=None)

    def _closeness(self, note: _Note) -> tuple[float, ...]:
        ours = self._program
        return (
            note["program"] == ours.digest,
            ours.likeness(note["sample"]),
            note["prompt"] == ours.prompt,
            -abs(note["tool_count"] - ours.tool_count),
        )

    def _notes(self, key: bytes) -> list[_Note]:
        return cast(list[_Note], orjson.loads(self._known.get(key, b"[]")))

    def _write(self, values: dict[bytes, Shown]) -> None:
        entries, ours = dict[bytes, bytes](), self._program
        for key, shown in values.items():
            stowed, directory = stow(shown, renews=bool(self._cues[-1].turns))
            note = _Note(
                program=ours.digest,
                prompt=ours.prompt,
                tool_count=ours.tool_count,
                sample=ours.sample,
                **stowed,
            )
            others = [other for other in self._notes(key) if other["program"] != ours.digest]
            entries |= {**directory, key: canonical_json([note, *others][:_NOTES_PER_KEY])}
        self._ledger.write(entries)


def _mark(reply: Cue) -> str:
    """What tells a reply from others to the same history."""
    return reply.signature or next((call.id for call in reply.calls), "") or "".join(reply.said).strip()
