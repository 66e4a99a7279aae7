"""What a model is told of the tools that it cannot see. It does not search for what it has never heard of."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from toolrank._tool import BYTES_PER_TOKEN

if TYPE_CHECKING:
    from toolrank._planner.roster import Entry

DIRECTORY_CHARACTERS = 1000 * BYTES_PER_TOKEN
_COVERAGE_CHARACTERS = 600
_MAX_SOURCE_CHARACTERS = 60
_WORD = re.compile(r"[A-Z]?[^\W\dA-Z_]{3,30}")
_COMMON_WORDS = frozenset(
    "add all and create delete for from get list mcp post put remove set the update with".split()
)


def directory(
    entries: Sequence["Entry"], room: int = DIRECTORY_CHARACTERS, awaited: Iterable[str] = ()
) -> str:
    """Every name if they fit, or else each source with its main subjects. The list's order plays no part."""
    groups: dict[str, list[Entry]] = {source: [] for source in awaited}
    for entry in entries:
        groups.setdefault(_source(entry), []).append(entry)
    if sum(len(entry.name) for entry in entries) <= room:
        names = _lines({source: sorted(one.name for one in group) for source, group in groups.items()}, " ")
        if len(names) <= room:
            return f"The tools are:\n{names}" if groups else ""
    return f"The tools are about:\n{_lines(_main_subjects(groups, room), ', ')}"


def within(entries: Sequence["Entry"], sources: Iterable[str], most_bytes: int) -> str:
    """A directory for a client that cuts long descriptions. It names `sources` with no tools yet, too."""
    awaited = {*sources} - {entry.tool.source for entry in entries}
    room = most_bytes
    while (size := len((text := directory(entries, room, awaited)).encode(errors="replace"))) > most_bytes:
        room = min(room, len(text)) * most_bytes // size - 1
    return text


def coverage(entries: Sequence["Entry"]) -> str:
    """The same in a line: the largest sources, then the subjects of the tools that have none."""
    sources = Counter(filter(None, map(_source, entries)))
    topics = [*_commonest(sources), *_subjects(entry for entry in entries if not entry.tool.source)[:30]]
    kept = _fitting(topics, _COVERAGE_CHARACTERS)
    return ", ".join(sorted(set(kept))) + (" and more" if len(kept) < len(topics) else "")


def _main_subjects(groups: dict[str, list["Entry"]], room: int) -> dict[str, list[str]]:
    """Sources are named first, largest first. Then they take turns to add a subject while there is room."""
    sources = _fitting(_commonest(Counter({source: len(groups[source]) for source in groups})), room)
    room -= sum(len(source) + 2 for source in sources)
    offers = [
        (rank, place, source, subject)
        for place, source in enumerate(sources)
        for rank, subject in enumerate(_subjects(groups[source]))
    ]
    kept: dict[str, list[str]] = {source: [] for source in sources}
    for _, _, source, subject in sorted(offers):
        if (room := room - len(subject) - 2) < 0:
            break
        kept[source].append(subject)
    return kept


def _lines(words: dict[str, list[str]], separator: str) -> str:
    lines = (filter(None, [source, separator.join(words[source])]) for source in sorted(words))
    return "\n".join(map(": ".join, lines))


def _source(entry: "Entry") -> str:
    return " ".join(entry.tool.source[:_MAX_SOURCE_CHARACTERS].split())


def _subjects(entries: Iterable["Entry"]) -> list[str]:
    words = (word.lower() for entry in entries for word in _WORD.findall(entry.tool.name))
    return _commonest(Counter(word for word in words if word not in _COMMON_WORDS))


def _fitting(words: Iterable[str], room: int = DIRECTORY_CHARACTERS) -> list[str]:
    kept = []
    for word in words:
        if (room := room - len(word) - 2) < 0:
            break
        kept.append(word)
    return kept


def _commonest(counts: Counter[str]) -> list[str]:
    return sorted(counts, key=lambda key: (-counts[key], key))
