"""What can be seen in the definitions alone: descriptions, legality and cost."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from toolrank._legal import refusals
from toolrank._ranking.text import split_identifier
from toolrank._tool import Tool

# What stands in for the description of an OpenAPI operation that has none.
_BARE_OPERATION = re.compile(r"[A-Z]+ /\S*(\nDeprecated\.)?")


@dataclass(frozen=True)
class Refusal:
    tool: str
    problems: Sequence[str]


@dataclass(frozen=True)
class SourceCost:
    source: str
    tools: int
    tokens: int
    largest: str
    largest_tokens: int


def is_described(tool: Tool) -> bool:
    """A description has to say something that the name does not."""
    if _BARE_OPERATION.fullmatch(tool.description):
        return False
    return not _words(tool.description[:500]) <= _words(tool.name[:500])


def find_refusals(tools: Sequence[Tool]) -> list[Refusal]:
    names = Counter(tool.name for tool in tools)
    clash = ["another tool has the same name, and one request cannot hold both"]
    return [
        Refusal(tool.id, problems)
        for tool in tools
        if (problems := refusals(tool) + (clash if names[tool.name] > 1 else []))
    ]


def source_costs(tools: Sequence[Tool]) -> list[SourceCost]:
    """Dearest first."""
    by_source = defaultdict(list)
    for tool in tools:
        by_source[tool.source].append(tool)
    costs = []
    for source, members in by_source.items():
        largest = max(members, key=lambda tool: tool.tokens)
        total = sum(tool.tokens for tool in members)
        costs.append(SourceCost(source, len(members), total, largest.name, largest.tokens))
    return sorted(costs, key=lambda cost: -cost.tokens)


def _words(text: str) -> set[str]:
    return set(split_identifier(text).casefold().split())
