"""A request as it arrived, and what it means in terms that all the APIs share."""

import json
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from ._options import Options

Json = dict[str, Any]
Api = Literal["claude", "responses", "chat", "gemini"]

OUTPUT_TOKENS = 10


class Refusal(Exception):
    """An HTTP error, which each API words in its own shape."""

    def __init__(
        self, message: str, code: str | None = None, status: int = 400, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.code, self.status, self.retry_after = code, status, retry_after


@dataclass(frozen=True)
class Definition:
    name: str
    description: str
    schema: Json
    wire: Json
    namespace: str | None = None


@dataclass(frozen=True)
class Result:
    """The answer to one call. A call through `call_tool` goes by the name of the tool that it reached."""

    name: str
    text: str
    is_error: bool = False


@dataclass
class Request:
    api: Api
    path: str
    headers: dict[str, str]
    body: Json
    model: str = ""
    stream: bool = False
    counts_tokens: bool = False
    options: Options = field(default_factory=Options, repr=False)

    # These three include what the server holds for a thread or a previous response.
    system: Any = None
    tools: list[Json] = field(default_factory=list)
    messages: list[Json] = field(default_factory=list)

    shown: dict[str, Definition] = field(default_factory=dict)
    deferred: dict[str, Definition] = field(default_factory=dict)
    # Every tool that a `tool_removal` names, even if it was loaded again.
    withdrawn: list[str] = field(default_factory=list)
    search_entry: Json | None = None
    # The names of the server tools that have yet to run, by call id.
    waiting: dict[str, str] = field(default_factory=dict)
    results: list[Result] = field(default_factory=list)
    # The tools called and the queries searched for since the user last spoke.
    called: list[str] = field(default_factory=list)
    searched: list[str] = field(default_factory=list)

    refusal: str | None = None
    reply: Json | None = None
    input_tokens: int = 0
    _unanswered: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def visible(self) -> list[str]:
        """The names of the tools that the model can call, in the order in which it met them."""
        return list(self.shown)

    @property
    def real_model(self) -> str:
        return self.options.aliases.get(self.model, self.model)

    @property
    def text(self) -> str:
        """Everything that the model was told, as opposed to what it wrote itself."""
        told = [
            message
            for message in since_compaction(self.messages)
            if message.get("role") not in ("assistant", "model")
            and not message.get("type", "").endswith("_call")
        ]
        return "\n".join(strings([self.system, told]))

    def start_turn(self) -> None:
        self.called, self.searched = [], []

    def forget_loads(self) -> None:
        """After a compaction the model sees only the tools that the request lists."""
        known = self.deferred | self.shown
        listed = [tool.get("name") for tool in self.tools if not tool.get("defer_loading")]
        self.shown = {name: known[name] for name in listed if name in known}
        self.searched = []

    def note_call(self, call_id: str, name: str, arguments: Any) -> None:
        require(call_id not in self._unanswered, f"Tool call ids must be unique: {call_id}")
        arguments = as_object(arguments)
        if name == "call_tool":
            name = str(arguments.get("name", name))
        if is_search(name):
            self.searched.extend(strings(arguments))
        else:
            self.called.append(name)
        self._unanswered[call_id] = name

    def note_result(self, call_id: str, content: Any, refusal: str, is_error: bool = False) -> None:
        require(call_id in self._unanswered, f"{refusal} {call_id}")
        if not isinstance(content, str):
            content = "\n".join(part.get("text") or part.get("tool_name", "") for part in content or [])
        self.results.append(Result(self._unanswered.pop(call_id), content, is_error))

    def require_answers(self, refusal: str) -> None:
        require(not self._unanswered, f"{refusal} {', '.join(self._unanswered)}")

    def count_input(self) -> None:
        read = [self.system, [tool.wire for tool in self.shown.values()], since_compaction(self.messages)]
        self.input_tokens = len(json.dumps(read)) // 4


def require(condition: object, message: str, code: str | None = None) -> None:
    if not condition:
        raise Refusal(message, code)


def require_unique(names: Iterable[str]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    require(not repeated, f"tools: Tool names must be unique: {repeated}")


def is_summary(block: Json) -> bool:
    """A compaction block without content is a failed one, which changes nothing."""
    return block.get("type") == "compaction" and block.get("content") is not None


def since_compaction(messages: list[Json]) -> list[Json]:
    """What Claude reads: nothing before the last summary."""
    for index, message in reversed(list(enumerate(messages))):
        content = message.get("content")
        if isinstance(content, list) and (starts := [at for at, b in enumerate(content) if is_summary(b)]):
            return [{**message, "content": content[starts[-1] :]}, *messages[index + 1 :]]
    return messages


def is_search(name: str) -> bool:
    return name == "search_tools" or name.startswith("tool_search")


def new_id(prefix: str) -> str:
    # Random, since clients keep ledgers by id that outlive one server.
    return prefix + uuid.uuid4().hex[:24]


def as_object(arguments: Any) -> Json:
    try:
        value = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def halves(text: str) -> list[str]:
    middle = len(text) // 2
    return [piece for piece in (text[:middle], text[middle:]) if piece]
