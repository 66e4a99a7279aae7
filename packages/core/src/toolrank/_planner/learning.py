"""Learning from use: a request, then a call that worked."""

import threading
from collections.abc import Sequence

from cachetools import LRUCache

from toolrank._log import log_once
from toolrank._planner.calls import called_entry
from toolrank._planner.conversation import Call, Conversation
from toolrank._planner.own_tools import SEARCH_TOOL
from toolrank._planner.roster import Roster
from toolrank._planner.search import MAX_RESULTS, read_search
from toolrank._ranking.terms import terms
from toolrank._searcher import Searcher
from toolrank._tool import Tool


class Learner:
    """Teaches in the background, so that a slow encoder or store holds up no request."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._taught: LRUCache[int, bool] = LRUCache(4096)
        self._unexplained: LRUCache[tuple[str, str], set[str]] = LRUCache(4096)
        self._slots = threading.BoundedSemaphore(32)

    def observe(self, retriever: Searcher, roster: Roster, conversation: Conversation, caller: str) -> None:
        for call, worked in conversation.just_answered():
            if worked and (entry := called_entry(roster, call)) and (queries := _queries(conversation, call)):
                # Retries and hooks that fire twice show the same result again.
                lesson = hash((caller, call.id, entry.tool.id, *queries))
                with self._lock:
                    if lesson in self._taught or not self._slots.acquire(blocking=False):
                        continue
                    self._taught[lesson] = True
                arguments = (retriever, roster, queries, entry.tool, caller)
                threading.Thread(target=self._teach, args=arguments, name="toolrank-learn").start()

    def _teach(
        self, retriever: Searcher, roster: Roster, queries: Sequence[str], tool: Tool, caller: str
    ) -> None:
        def rank(query: str) -> int:
            """A weak search returns tools too, but explains a call only to one that shares a word with it."""
            hits = retriever.search(query, MAX_RESULTS, tools=roster.tools, caller=caller, wait=False)
            places = (at for at, hit in enumerate(hits) if hit.tool == tool and (hit.terms or not hits.weak))
            return next(places, MAX_RESULTS)

        try:
            ranks = {query: rank(query) for query in queries}
            query = min(ranks, key=ranks.__getitem__)
            if ranks[query] < MAX_RESULTS or self._happened_before(query, tool, caller):
                retriever.learn(query, [tool.id], caller=caller, from_use=True)
        except Exception as error:
            log_once("Learning from a call failed", error)
        finally:
            self._slots.release()

    def _happened_before(self, query: str, tool: Tool, caller: str) -> bool:
        """Whether the last call of this tool that no search explained followed much the same words."""
        words = set(terms(query))
        with self._lock:
            earlier = self._unexplained.get((caller, tool.id), set())
            self._unexplained[caller, tool.id] = words
        return 2 * len(words & earlier) > len(words)


def _queries(conversation: Conversation, call: Call) -> list[str]:
    """What may have led to a call, latest first: the model's searches in that turn, then the user's words."""
    turn = next(turn for turn in reversed(conversation.turns) if call in turn.calls)
    before = turn.calls[: turn.calls.index(call)]
    searches = [read_search(made.arguments)[0] for made in reversed(before) if made.name == SEARCH_TOOL]
    return [query for query in (*searches[:5], conversation.request(turn)) if query]
