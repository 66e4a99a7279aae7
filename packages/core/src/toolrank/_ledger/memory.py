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
        self._ledger, self._program, self._scope, self._follows = ledger, program, scope, follows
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
            if self._program.likeness(note["sample"]) >= 1 / 2:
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
            self._known |= self._ledger.read([key := key_of(keys.history.hex(), _mark(reply))])
            twins = [note["shown"] for note in self._notes(key) if note["program"] == self._program.digest]
            # Conversations that are alike in every word cannot be told apart, so neither may lose its finds.
            found = [name for twin in twins for name in twin.get("found", ())][:MAX_RESULTS]
            # Until a history has call ids, others may share its keys, and must not be given its finds.
            values = values if self.is_unique else {}
            values[key] = merge_shown(shown, {"names": found, "found": found})
        self._write(values)

    def keep_under(self, id: str, shown: Shown) -> None:
        """Note what is shown by a history that the provider holds under this id."""
        self._write({key_of(self._scope, "held", id): shown})

    def _keys_by_cue(self) -> Iterator[tuple[int, _Keys]]:
        digest = hashlib.sha256(canonical_json(self._scope))
        for at, cue in enumerate(self._cues):
            digest.update(canonical_json([turn.text.strip() for turn in cue.turns]))
            if at == 0 or at >= len(self._cues) - _LOOK_BACK:
                history = digest.digest()[:16]
                yield (
                    at,
                    _Keys(history, *(key_of(history.hex(), m) for m in (self._program.digest, _mark(cue)))),
                )
            digest.update(canonical_json(["".join(cue.said).strip(), [call.id for call in cue.calls]]))

    def _likest(self, at: int) -> _Note | None:
        cue, keys, ours = self._cues[at], self._keys[at], self._program
        if not cue.is_answered:
            return None
        by_reply = self._notes(keys.reply)
        others = [] if by_reply and (cue.signature or cue.calls) else [keys.program, keys.history]

        def closeness(note: _Note) -> tuple[float, ...]:
            is_same, has_prompt = note["program"] == ours.digest, note["prompt"] == ours.prompt
            return (
                is_same,
                ours.likeness(note["sample"]),
                has_prompt,
                -abs(note["tool_count"] - ours.tool_count),
            )

        return max(
            [*by_reply, *(note for key in others for note in self._notes(key))], key=closeness, default=None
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
        for key, shown in values.items():
            directory_key = key_of("directory", shown["directory"]) if "directory" in shown else b""
            # Written again at each user turn, so that it lasts as long as the notes that name it.
            if directory_key and (
                not self._cues or self._cues[-1].turns or not _directories.get(directory_key)
            ):
                entries[directory_key] = canonical_json(shown["directory"])
                _directories.put(directory_key, shown["directory"])
            # What the access filter withholds is part of the program.
            kept = {name: value for name, value in shown.items() if name not in ("directory", "withheld")}
            ours = self._program
            note = _Note(
                program=ours.digest,
                prompt=ours.prompt,
                tool_count=ours.tool_count,
                sample=ours.sample,
                shown=cast(Shown, kept),
                directory=directory_key.hex(),
            )
            others = [other for other in self._notes(key) if other["program"] != ours.digest]
            entries[key] = canonical_json([note, *others][:_NOTES_PER_KEY])
        self._ledger.write(entries)


def _mark(reply: Cue) -> str:
    """What tells a reply from others to the same history."""
    return reply.signature or next((call.id for call in reply.calls), "") or "".join(reply.said).strip()
