"""A request, taken apart for ranking."""

import re
from collections.abc import Callable
from typing import NamedTuple

from toolrank._ranking.terms import chunk_terms, whole_phrase
from toolrank._ranking.wording import keywords_of, spelt_out
from toolrank._shorten import shorten

MAX_KEYWORD_CHARACTERS = 8_000
MAX_MEANING_CHARACTERS = 1_100
MAX_CLAUSES = 16

_WORD = re.compile(r"[^\W_]+")
_CLAUSE_BREAK = re.compile(
    r"[.?!;]+[\"')]*(?:\s|$)|[\n。\uff1f\uff01\uff1b]|,?\s(?:and(?: then| also)?|then|also|as well as)\s",
    re.IGNORECASE,
)


class Clause(NamedTuple):
    start: int
    end: int
    terms: list[str]


class Request(NamedTuple):
    """`text` is what the encoder reads. `clauses` are its steps, if it has several."""

    typed: str
    text: str
    terms: list[str]
    clauses: list[Clause]

    @property
    def parts(self) -> list[list[str]]:
        """The terms of the whole, then of each clause."""
        return [self.terms, *(clause.terms for clause in self.clauses)]

    @property
    def spans(self) -> list[tuple[int, int]]:
        return [(clause.start, clause.end) for clause in self.clauses]

    def clause_text(self, number: int) -> str:
        return (
            self.text[self.clauses[number].start : self.clauses[number].end].strip() if self.clauses else ""
        )

    def spellings(self) -> dict[str, str]:
        """The word that each term came from: a stem such as `analysi` explains little."""
        words = ((word, chunk_terms(word)) for word in _WORD.findall(self.text.lower()))
        return {found[0]: word for word, found in words if len(found) == 1}


def read_request(query: str, in_names: Callable[[list[str]], bool]) -> Request:
    typed = shorten(query, MAX_KEYWORD_CHARACTERS)
    full = spelt_out(typed, in_names)
    text = shorten(full, MAX_MEANING_CHARACTERS)
    edges = [0, *(edge for match in _CLAUSE_BREAK.finditer(text) for edge in match.span()), len(text)]
    spans = zip(edges[::2], edges[1::2], strict=True) if len(edges) > 2 else ()
    pieces = (Clause(start, end, keywords_of(text[start:end])) for start, end in spans)
    # A lone word after "and" is usually the second of two nouns, not a step.
    clauses = [clause for clause in pieces if len(clause.terms) > 1][:MAX_CLAUSES]
    return Request(typed, text, keywords_of(full) + whole_phrase(typed), clauses if len(clauses) > 1 else [])
