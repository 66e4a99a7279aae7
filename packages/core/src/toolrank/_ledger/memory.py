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
from typing import NamedTuple, TypedDict, cast

import orjson

from toolrank._memo import Memo
from toolrank._planner.conversation import Conversation, Cue
from toolrank._planner.search import MAX_RESULTS
from toolrank._planner.shown import Shown, merge_shown
from toolrank._safe_ledger import SafeLedger, key_of
from toolrank._tool import canonical_json

_LOOK_BACK = 12
_NOTES_PER_KEY = 8
_SAMPLE = 16

_directories: Memo[bytes, str] = Memo(64)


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

    def likeness(self, sample: list[int]) -> float:
        either = sorted({*self.sample, *sample})[:_SAMPLE]
        return len({*either} & {*self.sample} & {*sample}) / max(len(either), 1)


def sample_of(names: Iterable[str]) -> list[int]:
    return sorted(zlib.crc32(name.encode()) for name in names)[:_SAMPLE]


class _Note(TypedDict):
    """What one program had shown. The directory is large and seldom differs, so it has a key of its own."""

    program: str
    prompt: str
    tool_count: int
    sample: list[int]
    shown: Shown
    directory: str


class _Keys(NamedTuple):
    history: bytes
    program: bytes
    reply: bytes


class Memory:
    """One request's view of the ledger. `follows` is the id under which a provider holds the history."""

    def __init__(
        self, ledger: SafeLedger, conversation: Conversation, scope: object, program: Program, follows: str
    ) -> None:
        self._ledger = ledger
        self._program = program
        self._scope = scope
        self._follows = follows
        self._cues = conversation.cues
        self._keys = dict(self._keys_by_cue()) if not follows else {}
        self._held_key = key_of(scope, "held", follows)
        keys = [key for keys in self._keys.values() for key in keys] or [self._held_key]
        self._known = ledger.read(keys)

    @property
    def is_unique(self) -> bool:
        """Whether the history has call ids, so that no other conversation reads like it."""
        return any(cue.calls for cue in self._cues)

    def recall(self) -> Shown | None:
        """What the conversation had been shown by its last reply. None if it is new, or was lost."""
        if self._follows:
            return next((self._open(note) for note in self._notes(self._held_key)), None)
        best = {at: note for at in reversed(self._keys) if (note := self._likest(at))}
        for at, note in best.items():
            if self._is_ours(note):
                unseen = [cue for cue in self._cues[at + 1 :] if cue.is_answered and not cue.is_search]
                is_exact = note["program"] == self._program.digest and not unseen
                return self._open(note) if is_exact else merge_shown(self._open(note), self.voided())
        for note in best.values():
            # Another agent has taken over. It has an opening of its own, and keeps the tools that both have.
            return Shown(names=note["shown"].get("names", []), **self.voided())
        return None

    def voided(self) -> Shown:
        """The mark that none of the earlier requests can be repeated."""
        return Shown(void=[cue.key for cue in self._cues if cue.is_answered])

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

    def keep_under(self, id: str, shown: Shown) -> None:
        """Note what is shown by a history that the provider holds under this id."""
        self._write({key_of(self._scope, "held", id): shown})

    def _is_ours(self, note: _Note) -> bool:
        """Whether a note is of this very agent, whose tools may have been edited since."""
        ours = self._program
        if ours.is_filtered and not (self.is_unique or any(cue.signature for cue in self._cues)):
            # It may be of a conversation that only reads alike, and name tools that this one must not see.
            return (note["tool_count"], note["sample"]) == (ours.tool_count, ours.sample)
        return ours.likeness(note["sample"]) >= 1 / 2

    def _finds_of_twins(self, key: bytes) -> Shown:
        """Conversations that are alike in every word cannot be told apart, so neither may lose its finds."""
        self._known |= self._ledger.read([key])
        twins = [note["shown"] for note in self._notes(key) if note["program"] == self._program.digest]
        found = [name for twin in twins for name in twin.get("found", ())][:MAX_RESULTS]
        return {"names": found, "found": found}

    def _keys_by_cue(self) -> Iterator[tuple[int, _Keys]]:
        digest = hashlib.sha256(canonical_json(self._scope))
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

    def _open(self, note: _Note) -> Shown:
        if not note["directory"]:
            return note["shown"]
        key = bytes.fromhex(note["directory"])
        directory: str = _directories.get(key) or orjson.loads(self._ledger.read([key]).get(key, b'""'))
        return note["shown"] | {"directory": directory}

    def _write(self, values: dict[bytes, Shown]) -> None:
        entries = {}
        # A directory is written again at each user turn, so that it lasts as long as the notes that name it.
        is_user_turn = not self._cues or bool(self._cues[-1].turns)
        for key, shown in values.items():
            directory_key = key_of("directory", shown["directory"]) if "directory" in shown else b""
            if directory_key and (is_user_turn or not _directories.get(directory_key)):
                entries[directory_key] = canonical_json(shown["directory"])
                _directories.put(directory_key, shown["directory"])
            others = [other for other in self._notes(key) if other["program"] != self._program.digest]
            entries[key] = canonical_json([self._note(shown, directory_key), *others][:_NOTES_PER_KEY])
        self._ledger.write(entries)

    def _note(self, shown: Shown, directory_key: bytes) -> _Note:
        # What the access filter withholds is part of the program.
        kept = {name: value for name, value in shown.items() if name not in ("directory", "withheld")}
        return _Note(
            program=self._program.digest,
            prompt=self._program.prompt,
            tool_count=self._program.tool_count,
            sample=self._program.sample,
            shown=cast(Shown, kept),
            directory=directory_key.hex(),
        )


def _mark(reply: Cue) -> str:
    """What tells a reply from others to the same history."""
    return reply.signature or next((call.id for call in reply.calls), "") or "".join(reply.said).strip()
