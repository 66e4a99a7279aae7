"""What a retriever has learnt, kept apart by caller."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Sequence

from cachetools import LRUCache

from toolrank._forks import reset_now_and_after_fork
from toolrank._learning.head import Head
from toolrank._ranking.lessons import Lessons
from toolrank._storage import EXAMPLE_BOUNDS, Example, Storage

MAX_EXAMPLES = sum(bounds.overall for bounds in EXAMPLE_BOUNDS.values())
MAX_HEADS = 64
# Each caller's arrays weigh about as much as this many examples.
_CALLER_WEIGHT = 10


class _Notebook:
    """One caller's examples, kept as a store keeps them. Adding one costs the same however many there are."""

    def __init__(self, examples: Iterable[Example] = (), previous: "_Notebook | None" = None) -> None:
        self.examples: dict[tuple[str, str], Example] = {}
        # The examples that compete for room, oldest first.
        self._of_origin: defaultdict[str, OrderedDict[Example, None]] = defaultdict(OrderedDict)
        self._of_tool: defaultdict[tuple[str, str], list[Example]] = defaultdict(list)
        self._lessons: Lessons = previous._lessons if previous else Lessons(())
        self._changed = True
        for example in examples:
            self.add(example)

    def lessons(self) -> Lessons:
        if self._changed:
            self._lessons, self._changed = Lessons(self.examples.values(), self._lessons), False
        return self._lessons

    def add(self, example: Example) -> None:
        """Teaching an example that came from use makes it a taught one."""
        if known := self.examples.get((example.tool_id, example.request)):
            if known.origin in ("taught", example.origin):
                return
            self._drop(known)
        bounds, cousins = EXAMPLE_BOUNDS[example.origin], self._of_origin[example.origin]
        siblings = self._of_tool[example.origin, example.tool_id]
        self.examples[example.tool_id, example.request] = example
        siblings.append(example)
        cousins[example] = None
        for rivals, most in ((siblings, bounds.per_tool), (cousins, bounds.per_caller)):
            if len(rivals) > most:
                self._drop(next(iter(rivals)))
        self._changed = True

    def _drop(self, example: Example) -> None:
        del self.examples[example.tool_id, example.request], self._of_origin[example.origin][example]
        (siblings := self._of_tool[example.origin, example.tool_id]).remove(example)
        if not siblings:
            del self._of_tool[example.origin, example.tool_id]


class Memory:
    def __init__(self, store: Storage | None) -> None:
        self._store = store
        self._heads: LRUCache[str, Head] = LRUCache(MAX_HEADS)
        self._shared = _Notebook()
        self._own: LRUCache[str, _Notebook] = LRUCache(
            MAX_EXAMPLES, lambda own: len(own.examples) + _CALLER_WEIGHT
        )
        reset_now_and_after_fork(self)

    def _reset_threads(self) -> None:
        self._lock = threading.Lock()
        # Held across the store's I/O, which searches must not wait for.
        self._writing = threading.Lock()

    def lessons(self, caller: str) -> list[Lessons]:
        """Everyone's, and this caller's."""
        with self._lock:
            return [
                book.lessons() for book in (self._shared, self._own.get(caller)) if book and book.examples
            ]

    def heads(self, caller: str) -> list[Head]:
        """This caller's, then everyone's."""
        if self._store is None:
            return []
        with self._lock:
            owners = [caller, ""] if caller in self._own else [""]
            return [self._heads.setdefault(owner, Head(self._store, owner)) for owner in owners]

    def add(self, caller: str, examples: Sequence[Example]) -> None:
        with self._writing:
            if self._store:
                self._store.add_examples(examples)
            with self._lock:
                notebook = self._of(caller)
                for example in examples:
                    notebook.add(example)
                self._set(caller, notebook)

    def reload(self) -> None:
        """Become what the store holds."""
        assert self._store
        by_caller: defaultdict[str, list[Example]] = defaultdict(list)
        with self._writing:
            for example in self._store.examples():
                by_caller[example.caller].append(example)
            with self._lock:
                old = {caller: self._of(caller) for caller in {"", *self._own, *by_caller}}
            changed = {
                caller: _Notebook(by_caller[caller], notebook)
                for caller, notebook in old.items()
                if [*notebook.examples.values()] != by_caller[caller]
            }
            with self._lock:
                for caller, notebook in changed.items():
                    self._set(caller, notebook)
                self._heads.clear()

    def _of(self, caller: str) -> _Notebook:
        return (self._own.get(caller) or _Notebook()) if caller else self._shared

    def _set(self, caller: str, notebook: _Notebook) -> None:
        if caller:
            self._own[caller] = notebook
        else:
            self._shared = notebook
