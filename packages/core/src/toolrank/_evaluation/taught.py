"""Telling when a test set has been taught, and so flatters the ranking."""

from collections.abc import Iterable

from toolrank._evaluation.labels import Query
from toolrank._storage import Example


def count_taught(queries: Iterable[Query], examples: Iterable[Example]) -> int:
    """How many of the queries are among the examples that count for everyone."""
    known = {_plain(example.request) for example in examples if not example.caller}
    return sum(_plain(query.text) in known for query in queries)


def _plain(request: str) -> str:
    return " ".join(request.casefold().split())
