"""What a retriever has learnt, kept apart by caller."""

import threading
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterable, Sequence

from cachetools import LRUCache

from toolrank._forks import reset_now_and_after_fork
from toolrank._learning.head import Head
from toolrank._ranking.lessons import Lessons
from toolrank._storage import EXAMPLE_BOUNDS, Bookmark, Example, Storage

MAX_EXAMPLES = sum(bounds.overall for bounds in EXAMPLE_BOUNDS.values())
MAX_HEADS = 64
# Each caller's arrays weigh about as much as this many examples.
_CALLER_WEIGHT = 10


class _Notebook:
    """One caller's examples, kept as a store keeps them. Adding one costs the same however many there are."""

    def __init__(self, examples: Iterable[Example] = (), previous: "_Notebook | None" = None) -> None:
        self.lessons: Lessons = Lessons((), previous.lessons if previous else None)
        # The examples that compete for room, oldest first.
        self._of_origin: defaultdict[str, OrderedDict[Example, None]] = defaultdict(OrderedDict)
        self._of_tool: defaultdict[tuple[str, str], list[Example]] = defaultdict(list)
        for example in examples:
            self.add(example)

    def add(self, example: Example, *, store_is_full: bool = False) -> int:
        """Say by how many its origin's examples grew. Teaching one that came from use makes it taught."""
        if known := self.lessons.find(example.tool_id, example.request):
            if known.origin in ("taught", example.origin):
                return 0
            self._drop(known)
        bounds, cousins = EXAMPLE_BOUNDS[example.origin], self._of_origin[example.origin]
        siblings, before = self._of_tool[example.origin, example.tool_id], len(cousins)
        self.lessons.add(example)
        siblings.append(example)
        cousins[example] = None
        for rivals, most in (
            (siblings, bounds.per_tool),
            (cousins, before if store_is_full else bounds.per_caller),
        ):
            if len(rivals) > most:
                self._drop(next(iter(rivals)))
        if len(self.lessons.slots) > 2 * self.lessons.count + _CALLER_WEIGHT:
            self.lessons = Lessons(self.lessons.examples(), self.lessons)
        return len(cousins) - before

    def forget(self, example: Example) -> None:
        if known := self.lessons.find(example.tool_id, example.request):
            self._drop(known)

    def _drop(self, example: Example) -> None:
        self.lessons.drop(example)
        del self._of_origin[example.origin][example]
        (siblings := self._of_tool[example.origin, example.tool_id]).remove(example)
        if not siblings:
            del self._of_tool[example.origin, example.tool_id]


class Memory:
    def __init__(self, store: Storage | None) -> None:
        self._store = store
        self._bookmark = Bookmark()
        self._stored: Counter[str] = Counter()
        self._heads: LRUCache[str, Head] = LRUCache(MAX_HEADS)
        self._shared = _Notebook()
        self._own: LRUCache[str, _Notebook] = LRUCache(
            MAX_EXAMPLES, lambda own: own.lessons.count + _CALLER_WEIGHT
        )
        reset_now_and_after_fork(self)

    def _reset_threads(self) -> None:
        self._lock = threading.Lock()
        # Held across the store's I/O, which searches must not wait for.
        self._reading = threading.Lock()

    def lessons(self, caller: str) -> list[Lessons]:
        """Everyone's, and this caller's."""
        with self._lock:
            return [book.lessons for book in (self._shared, self._own.get(caller)) if book]

    def heads(self, caller: str) -> list[Head]:
        """This caller's, then everyone's."""
        if self._store is None:
            return []
        with self._lock:
            owners = [caller, ""] if caller in self._own else [""]
            return [self._heads.setdefault(owner, Head(self._store, owner)) for owner in owners]

    def add(self, examples: Sequence[Example]) -> None:
        if self._store:
            self._store.add_examples(examples)
            self.reload()
        else:
            self._note(examples)

    def is_taught(self, example: Example) -> bool:
        with self._lock:
            known = self._of(example.caller).lessons.find(example.tool_id, example.request)
        return known is not None and known.origin == "taught"

    def forget(self, example: Example) -> None:
        if self._store:
            self._store.forget_examples(
                tool_id=example.tool_id, request=example.request, caller=example.caller
            )
            self.reload()
        else:
            with self._lock:
                self._of(example.caller).forget(example)

    def reload(self) -> None:
        """Become what the store holds. If examples were only added, only those are read."""
        assert self._store
        with self._reading:
            news = self._store._news(self._bookmark)
            if news.afresh:
                self._start_again(news.examples)
            else:
                self._note(news.examples)
            self._bookmark = news.bookmark

    def _note(self, examples: Sequence[Example]) -> None:
        for example in examples:
            with self._lock:
                full = (
                    bool(self._store)
                    and self._stored[example.origin] >= EXAMPLE_BOUNDS[example.origin].overall
                )
                notebook = self._of(example.caller)
                self._stored[example.origin] += notebook.add(example, store_is_full=full)
                self._set(example.caller, notebook)

    def _start_again(self, examples: Sequence[Example]) -> None:
        by_caller: defaultdict[str, list[Example]] = defaultdict(list)
        for example in examples:
            by_caller[example.caller].append(example)
        with self._lock:
            old = {caller: self._of(caller) for caller in {"", *self._own, *by_caller}}
        changed = {
            caller: _Notebook(by_caller[caller], notebook)
            for caller, notebook in old.items()
            if notebook.lessons.examples() != by_caller[caller]
        }
        with self._lock:
            for caller, notebook in changed.items():
                self._set(caller, notebook)
            self._stored = Counter(example.origin for example in examples)
            self._heads.clear()

    def _of(self, caller: str) -> _Notebook:
        return (self._own.get(caller) or _Notebook()) if caller else self._shared

    def _set(self, caller: str, notebook: _Notebook) -> None:
        if caller:
            self._own[caller] = notebook
        else:
            self._shared = notebook
