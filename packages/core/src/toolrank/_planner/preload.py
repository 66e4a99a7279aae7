"""The tools that a user's message brings with it, before the model has searched for any."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

from toolrank._hits import Hits
from toolrank._planner.conversation import Conversation, is_bare
from toolrank._planner.roster import Allow, Roster
from toolrank._planner.search import within_budget
from toolrank._shorten import shorten

# A message this short may lean on the ones before it: "and for Paris?"
_LEANING_CHARACTERS = 30


class Width(NamedTuple):
    """How much a preload may hold. It is in doubt if the match is weak, or was made by keywords alone."""

    tools: int
    tools_in_doubt: int
    tokens: int
    tokens_in_doubt: int


WITH_SEARCH = Width(tools=8, tools_in_doubt=12, tokens=12_000, tokens_in_doubt=12_000)
WITHOUT_SEARCH = Width(tools=16, tools_in_doubt=18, tokens=12_000, tokens_in_doubt=20_000)


@dataclass(slots=True)
class Ranked:
    """The shown names that were picked for a query, and the hits that they came from."""

    names: list[str]
    query: str = ""
    hits: Hits | None = None

    @property
    def is_weak(self) -> bool:
        return self.hits is None or self.hits.weak


@dataclass(frozen=True, slots=True)
class Preload:
    """The ranking of one user message. It is the `opening` one if nothing has been shown yet."""

    roster: Roster
    rank: Callable[[str, int], Hits]
    _: KW_ONLY
    k: int | None
    can_search: bool
    opening: bool
    allow: Allow | None

    def choose(self, conversation: Conversation) -> Ranked:
        text, context = shorten(conversation.turns[-1].text), conversation.context()
        if not is_bare(text):
            # The message is ranked alone, so that an old topic cannot crowd out a new one.
            ranked = self._best(text)
            if context and (self.opening or len(text) <= _LEANING_CHARACTERS or ranked.is_weak):
                ranked.names += self._best(f"{text}\n{context}").names
            return ranked
        if context:
            return self._best(context)
        # A greeting asks for nothing, unless the system prompt has set a task.
        ranked = self._best(f"{text}\n{shorten(conversation.instructions)}".strip())
        ranked.names = [] if ranked.is_weak else ranked.names
        return ranked

    def _best(self, query: str) -> Ranked:
        width = WITH_SEARCH if self.can_search else WITHOUT_SEARCH
        hits = self.rank(query, self.k or width.tools_in_doubt)
        in_doubt = hits.weak or hits.degraded
        count = self.k or (width.tools_in_doubt if in_doubt else width.tools)
        top = [hit for rank, hit in enumerate(hits) if rank < count or hit.named]
        if self.k:
            return Ranked([self.roster.entry(hit.tool).name for hit in top], query, hits)
        fitting, _ = within_budget(top, self.roster, width.tokens_in_doubt if in_doubt else width.tokens)
        names = [entry.name for entry in fitting]
        if self.opening and not self.can_search and in_doubt and len(top) < count:
            names += self._guesses(names, count - len(top))
        return Ranked(names, query, hits)

    def _guesses(self, matched: list[str], count: int) -> list[str]:
        """Tools for when keywords match few. Lists keep related tools together, so these are neighbours."""
        names = self.roster.permitted(self.roster.entries, self.allow)
        places = [at for at, name in enumerate(names) if name in matched]
        if not places:
            return names[:: max(len(names) // count, 1)][:count]
        near = (place + side for step in range(1, count + 1) for place in places for side in (step, -step))
        return [names[at] for at in dict.fromkeys(near) if 0 <= at < len(names) and at not in places][:count]
