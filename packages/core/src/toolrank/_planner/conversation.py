"""A conversation, as far as the planner reads it."""

import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from toolrank._planner.options import Loading
from toolrank._planner.own_tools import SEARCH_TOOL, loaded_by
from toolrank._shorten import MAX_QUERY_CHARACTERS, shorten

_FILLER = frozenset(
    """
    a afternoon again ahead all alright and can confirm confirmed continue correct could do evening fine for
    go good great hello hey hi it just k let lets looks morning now ok okay on one please proceed retry right
    s same so sounds sure thank thanks that the them then there this too try y yeah yep yes you
    """.split()
)
# Starts a text part that toolrank put in a user's message, and that must not be read as their words.
ASIDE = "[toolrank] "
_FAILURE = re.compile(r"\W*((an )?error|exception|traceback|fail(ed|ure))\b|\s*\w+(Error|Exception)\b", re.I)


class Call(NamedTuple):
    """A tool call. Its arguments may be JSON text."""

    id: str
    name: str
    arguments: Any


class Result(NamedTuple):
    """A tool's answer to a call. `failed` is None where the API has no such mark."""

    call_id: str
    content: Any
    failed: bool | None


class HostedSearch(NamedTuple):
    """A search that the provider answered itself, and the names that it found."""

    id: str
    query: str
    found: tuple[str, ...]


@dataclass(slots=True, eq=False)
class Turn:
    """A user's message, and what the model said and called until the next one."""

    text: str
    replies: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Cue:
    """What one model call answers: the user messages and tool results since the last reply.

    A cue is where tools can be added to a conversation without changing anything that came before.
    """

    key: str
    """Tells it from the conversation's other cues, even once earlier messages are trimmed."""
    at: int = -1
    """The index of its last message."""
    turns: list[Turn] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    loaded: dict[str, Loading | None] = field(default_factory=dict)
    """The tools that its searches found, and the way in which history loads them. None is any way."""
    is_search: bool = False
    """It only answers searches."""
    is_sealed: bool = False
    """The provider allows nothing to be added to it."""
    said: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    signature: str = ""
    """The provider's signature on the reasoning in the reply, which is `said` and `calls`."""
    is_answered: bool = False


class Conversation:
    """The history of a model call. Tell it each message in order.

    Content is a string or a list of parts. `at` is the message's index in your own list, by which a `Plan`
    says where to add tools.
    """

    def __init__(self) -> None:
        # The first turn holds whatever came before the first user message.
        self.turns = [Turn("")]
        self.cues: list[Cue] = []
        self.instructions = ""
        self.withdrawn: set[str] = set()
        """The names of tools that the application has taken back."""
        self.forgotten = 0
        """How many cues, from the start, the model can no longer read."""
        self.hosted_searches: list[HostedSearch] = []
        self._calls: dict[str, Call] = {}
        self._checksums: Counter[int] = Counter()

    def system(self, content: Any) -> None:
        """A system prompt. Only what stands before the first user message is kept."""
        if len(self.turns) == 1:
            self.instructions = f"{self.instructions}\n{text_of(content)}".strip()

    def user(self, content: Any, at: int = -1) -> None:
        """A user's message."""
        self.turns.append(turn := Turn(text_of(content)))
        cue = self._open_cue(turn.text.strip(), at)
        cue.turns.append(turn)
        cue.is_search = False

    def assistant(self, content: Any, *, signature: str = "") -> None:
        """A model's reply, apart from its calls."""
        cue, text = self._answered_cue(), text_of(content)
        cue.signature = cue.signature or signature
        if content:
            self.turns[-1].replies.append(text)
            cue.said.append(text)

    def call(self, id: str, name: str, arguments: Any = None) -> None:
        """A tool call, `search_tools` and `call_tool` included. Arguments may be JSON text."""
        self._calls[id] = call = Call(id, name, arguments)
        self.turns[-1].calls.append(call)
        self._answered_cue().calls.append(call)

    def result(self, id: str, content: Any = "", at: int = -1, *, failed: bool | None = None) -> None:
        """The result of a call. Without `failed`, content that reads like an error counts as one."""
        cue = self._open_cue(id, at)
        if id in self._calls and self._calls[id].name == SEARCH_TOOL:
            cue.is_search = not (cue.turns or cue.results)
            cue.loaded |= loaded_by(text_of(content))
        else:
            cue.is_search = False
            cue.results.append(Result(id, content, failed))

    def found(self, names: Iterable[str], loading: Loading | None = None) -> None:
        """Tools that the last message loads, other than by a search's text. `loading` says in which way."""
        if self.cues:
            self.cues[-1].loaded |= dict.fromkeys(names, loading)

    def hosted_search(self, id: str, arguments: Any, found: Iterable[str]) -> None:
        """A search that the provider answered. Each has its own word for the query, or a list of paths."""
        query = " ".join(filter(None, map(text_of, (parse_arguments(arguments) or {}).values())))
        self.hosted_searches.append(HostedSearch(id, shorten(query), tuple(found)))

    def forget(self) -> None:
        """From here on the model reads a summary in place of all that came before."""
        self.forgotten = len(self.cues)

    @property
    def cue(self) -> Cue | None:
        """The cue that the model is about to answer."""
        return self.cues[-1] if self.cues and not self.cues[-1].is_answered else None

    @property
    def readable_cues(self) -> list[Cue]:
        return self.cues[self.forgotten :]

    def follows_reply(self, cue: Cue) -> bool:
        """Whether the model had said anything before this cue."""
        return cue is not self.cues[0] or bool(self.turns[0].replies or self.turns[0].calls)

    def tail(self) -> "Conversation":
        """A copy of the last few turns, with long text cut, and with no cues."""
        tail = Conversation()
        tail.hosted_searches = self.hosted_searches[-10:]
        for turn in self.turns[-3:]:
            calls = turn.calls[-32:]
            tail.turns.append(Turn(shorten(turn.text), [shorten(text) for text in turn.replies[-1:]], calls))
            tail._calls |= {call.id: call for call in calls}
        return tail

    def just_answered(self) -> Iterator[tuple[Call, bool]]:
        """The calls whose results the model is about to see for the first time, and whether each worked."""
        for id, content, failed in self.cue.results if self.cue else ():
            if id in self._calls:
                yield self._calls[id], not (_reads_as_error(text_of(content)) if failed is None else failed)

    def request(self, last: Turn) -> str:
        """What the user had last asked for by that turn, in words that say more than "yes, do it"."""
        turns = self.turns[: self.turns.index(last) + 1]
        return next((shorten(turn.text) for turn in reversed(turns) if not is_bare(turn.text)), "")

    def context(self) -> str:
        """What the last user message may lean on: the reply before it, and the requests before that."""
        earlier = self.turns[-9:-1]
        requests = [turn.text for turn in reversed(earlier) if not is_bare(turn.text)][:2]
        texts = [*requests, *(earlier[-1].replies[-1:] if earlier else ())]
        return "\n".join(shorten(text, MAX_QUERY_CHARACTERS // 4) for text in texts if text)

    def _open_cue(self, opening: str, at: int) -> Cue:
        if self.cue is None:
            checksum = zlib.crc32(opening.encode(errors="replace"))
            self._checksums[checksum] += 1
            self.cues.append(Cue(f"{checksum:08x}-{self._checksums[checksum]}"))
        self.cues[-1].at = at
        return self.cues[-1]

    def _answered_cue(self) -> Cue:
        # A reply that opens the conversation answers nothing.
        cue = self.cues[-1] if self.cues else Cue("")
        cue.is_answered = True
        return cue


def text_of(content: Any) -> str:
    """The text parts of a message's content."""
    if isinstance(content, str):
        return content
    if not isinstance(content, list | tuple):
        return ""
    texts = [part.get("text") if isinstance(part, dict) else part for part in content]
    return "\n".join([text for text in texts if isinstance(text, str) and not text.startswith(ASIDE)])


def is_bare(text: str) -> bool:
    """Whether text is a greeting, assent or nothing: no word says what is wanted."""
    return all(word.group().lower() in _FILLER for word in re.finditer(r"\w+", text))


def parse_arguments(arguments: Any) -> dict[str, Any] | None:
    """Arguments sent as an object, as JSON text or as nothing. None if they are something else."""
    if arguments is None or (isinstance(arguments, str) and not arguments.strip()):
        return {}
    try:
        # Unlike orjson, json keeps integers past 64 bits exact.
        parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return None
    return dict(parsed) if isinstance(parsed, Mapping) else None


def _reads_as_error(text: str) -> bool:
    if text.lstrip().startswith("{") and (fields := parse_arguments(text)):
        flagged = any(fields.get(key) for key in ("error", "errors", "is_error", "isError"))
        return flagged or False in (fields.get("ok"), fields.get("success"))
    return _FAILURE.match(text) is not None
