"""The one reader of labelled requests, for `eval`, `check` and `learn`."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from toolrank._errors import SourceError, ToolrankWarning
from toolrank._evaluation.tables import read_table
from toolrank._sources.documents import (
    JSON_LINES_SUFFIXES,
    SUFFIXES,
    decode,
    parse_document,
    parse_json_lines,
    read_bytes,
)
from toolrank._tool import Tool

MODEL_LABELLED = "model-labelled"

# What people call each column, in lower case without separators. Where a row has two, the earlier counts.
_HEADINGS = {
    "text": "text request query question prompt utterance userrequest userquery input example",
    "tools": "relevant relevanttool expectedtool expected toolid tool toolname label",
    "grade": "grade relevance",
    "id": "id queryid requestid qid",
    "instruction": "instruction",
    "category": "category",
    "origin": "origin",
    "caller": "caller",
}
_COLUMNS = {heading: column for column, headings in _HEADINGS.items() for heading in headings.split()}
_NO_TOOL = ("none", "nothing", "no tool", "n/a", "-")
_WANTED = "a request (text, request or query) and its tools (relevant, tools or expected)"

_Row: TypeAlias = Sequence[tuple[str, Any]]


@dataclass(frozen=True, slots=True)
class Query:
    """A request, and the grade of each tool that answers it, by id. Grades are 1 or more."""

    id: str
    text: str
    relevant: Mapping[str, int]
    instruction: str = ""
    category: str = ""
    model_labelled: bool = False
    caller: str = ""

    def to_dict(self) -> dict[str, Any]:
        graded = any(grade != 1 for grade in self.relevant.values())
        optional = {
            "instruction": self.instruction,
            "category": self.category,
            "origin": MODEL_LABELLED if self.model_labelled else "",
        }
        return {
            "id": self.id,
            "text": self.text,
            "relevant": dict(self.relevant) if graded else list(self.relevant),
            **{key: value for key, value in optional.items() if value},
        }


def read_labelled(
    path: str | os.PathLike[str], tools: Iterable[Tool] = (), *, keep_toolless: bool = False
) -> list[Query]:
    """The requests in a JSON Lines, CSV, JSON or YAML file. Rows that repeat a request add to its tools.

    Given `tools`, a label may be a tool's unique name and becomes its id. A label that matches no tool
    is kept, with a warning, since a tool that has gone is a miss. A request with no tool, or with
    the label `none`, is skipped unless `keep_toolless`.
    """
    labels = _Labels(tools)
    queries: dict[tuple[str, ...], Query] = {}
    skipped = []
    for place, row in _rows(path):
        try:
            query = _query(row, labels)
            key = (query.id,) if query.id else (query.text, query.caller)
            if not (query.text and (query.relevant or keep_toolless)):
                skipped.append(place)
            elif (earlier := queries.setdefault(key, query)).text != query.text:
                raise ValueError(f"the id {query.id!r} already belongs to another request")
            else:
                queries[key] = replace(earlier, relevant={**earlier.relevant, **query.relevant})
        except ValueError as error:
            raise SourceError(f"{path}, {place}: {error}") from None
    # A request whose tools are all graded 0 says what is wrong for it, and not that nothing is right.
    answerable = [
        graded
        for query in queries.values()
        if (graded := _without_irrelevant(query)).relevant or not query.relevant
    ]
    if not answerable:
        raise SourceError(f"{path} has no labelled requests. Each row needs {_WANTED}")
    _warn(f"{path}: skipped for want of a request or a tool", skipped)
    _warn(f"{path}: no tool has the id or name", [repr(label) for label in labels.unknown])
    return [
        query if query.id else replace(query, id=f"request-{number}")
        for number, query in enumerate(answerable, 1)
    ]


class _Labels:
    """Turns what people write for a tool into its id."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        self._exact: dict[str, list[str]] = defaultdict(list)
        self._folded: dict[str, list[str]] = defaultdict(list)
        self._ids = set()
        self.unknown: dict[str, None] = {}
        for tool in tools:
            self._ids.add(tool.id)
            self._exact[tool.name].append(tool.id)
            for spelling in {tool.id.strip().casefold(), tool.name.strip().casefold()}:
                self._folded[spelling].append(tool.id)

    def grades(self, value: Any, grade: int) -> Iterator[tuple[str, int]]:
        """Read one label, several in a string, a list of them, or a mapping of them to grades."""
        if isinstance(value, dict):
            for label, own_grade in value.items():
                yield self._resolve(str(label)), _grade(own_grade)
        elif isinstance(value, list):
            # Not stripped here: an id may end in a space.
            yield from ((self._resolve(str(label)), grade) for label in value if self._names_a_tool(label))
        elif self._matches(cell := _scalar(value)):
            yield self._resolve(cell), grade
        else:
            yield from self.grades([part.strip(" []\"'") for part in re.split(r"[,;|\n]", cell)], grade)

    def _names_a_tool(self, label: object) -> bool:
        text = _scalar(label)
        return bool(text) and (text.casefold() not in _NO_TOOL or bool(self._matches(text)))

    def _matches(self, label: str) -> list[str]:
        if label in self._ids:
            return [label]
        return self._exact.get(label) or self._folded.get(label.strip().casefold(), [])

    def _resolve(self, label: str) -> str:
        matches = self._matches(label)
        if len(matches) > 1:
            raise ValueError(f"several tools are called {label!r}. Give an id: {', '.join(matches[:5])}")
        if not matches and self._ids:
            self.unknown[label] = None
        return matches[0] if matches else label


def _rows(path: str | os.PathLike[str]) -> Iterator[tuple[str, _Row]]:
    data, name, suffix = read_bytes(path), str(path), Path(path).suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".numbers"):
        raise SourceError(f"{name} is a workbook. Save the sheet as CSV UTF-8")
    text = decode(data, name)
    opening = text.lstrip()[:1]
    if (suffix in JSON_LINES_SUFFIXES and opening != "[") or (suffix not in SUFFIXES and opening == "{"):
        entries = ((f"line {line}", entry) for line, entry in parse_json_lines(data, name))
    elif suffix in SUFFIXES:
        document = parse_document(data, name)
        listed = document if isinstance(document, list) else [document]
        entries = ((f"entry {number}", entry) for number, entry in enumerate(listed, 1))
    else:
        if (table := read_table(text, name, _is_header)) is None:
            raise SourceError(f"{name} has no header row with columns for {_WANTED}")
        yield from ((f"line {line}", row) for line, row in table)
        return
    for place, entry in entries:
        if not isinstance(entry, dict):
            raise SourceError(f"{name}, {place}: expected an object with {_WANTED}")
        yield place, list(entry.items())


def _heading(written: object) -> str:
    """`Expected tools`, `expected_tool_2` and `expectedTool(s)` are one heading."""
    return re.sub(r"[^a-z]", "", str(written).lower()).removesuffix("s")


def _is_header(cells: Sequence[str]) -> bool:
    return {"text", "tools"} <= {_COLUMNS.get(_heading(cell)) for cell in cells}


def _query(row: _Row, labels: _Labels) -> Query:
    by_heading = defaultdict(list)
    for written, value in row:
        by_heading[_heading(written)].append(value)
    cells = {
        column: next((by_heading[heading] for heading in headings.split() if heading in by_heading), [None])
        for column, headings in _HEADINGS.items()
    }
    grade = _grade(_scalar(cells["grade"][0]) or 1)
    grades = dict(pair for value in cells["tools"] for pair in labels.grades(value, grade))
    return Query(
        id=_scalar(cells["id"][0]),
        text=_scalar(cells["text"][0]),
        relevant=grades,
        instruction=_scalar(cells["instruction"][0]),
        category=_scalar(cells["category"][0]).casefold(),
        model_labelled=cells["origin"][0] == MODEL_LABELLED,
        caller=_scalar(cells["caller"][0]),
    )


def _without_irrelevant(query: Query) -> Query:
    return replace(query, relevant={tool_id: grade for tool_id, grade in query.relevant.items() if grade > 0})


def _scalar(value: object) -> str:
    if isinstance(value, (dict, list)):
        raise ValueError(f"expected text, not {value!r:.60}")
    return "" if value is None else str(value).strip()


def _grade(value: object) -> int:
    # A spreadsheet may show 2 as 2.0 or 2,00, but 2,000 could mean either of two numbers.
    text = _scalar(value)
    with suppress(ValueError):
        if not re.search(r"[.,]\d{3}$", text) and (number := float(text.replace(",", "."))).is_integer():
            return int(number)
    raise ValueError(f"a grade is a whole number, not {value!r:.60}")


def _warn(problem: str, cases: Sequence[str]) -> None:
    if cases:
        more = f" and {len(cases) - 5:,} more" if len(cases) > 5 else ""
        warnings.warn(f"{problem}: {', '.join(cases[:5])}{more}", ToolrankWarning, stacklevel=3)
