"""A report in words: what to fix first, with a few cases of each kind."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from toolrank._check.findability import DEPTH, Miss, Trial
from toolrank._check.report import Report
from toolrank._tool import Tool

CASES = 5
MISSED_REQUESTS = 20
NAMES_IN_A_LINE = 3
QUOTED_CHARACTERS = 100


@dataclass(frozen=True)
class Section:
    headline: str
    advice: str
    cases: Sequence[str]
    left_out: int


class Advice:
    """`brief` keeps each list short."""

    def __init__(self, report: Report, tools: Sequence[Tool], *, brief: bool) -> None:
        self._report = report
        self._tools = {tool.id: tool for tool in tools}
        self._brief = brief

    def sections(self) -> Iterator[Section]:
        """Most important first: what was seen to fail, then what will, then what toolrank repairs anyway."""
        report = self._report
        if report.requests:
            yield self._requests(report.requests)
        if report.expect_nothing:
            yield self._false_matches()
        if report.examples:
            yield self._examples(report.examples)
        if report.undescribed:
            yield self._undescribed()
        if report.duplicates:
            yield self._duplicates()
        if report.refusals:
            yield self._refusals()

    def _requests(self, trial: Trial) -> Section:
        labelled = f" ({trial.model_labelled:,} model-labelled)" if trial.model_labelled else ""
        if taught := self._report.taught:
            labelled += f"\nThe store was taught {taught:,} of these, so new requests will do worse."
        return self._section(
            f"Recall@{self._report.k} is {trial.recall:.1%} on {counted(trial.count, 'request')}{labelled}",
            "Put the request's words in the tool's description, or teach it with `toolrank learn`.",
            [f"{_quoted(miss.request)}\n  wants {miss.tool}: {self._outcome(miss)}" for miss in trial.misses],
            MISSED_REQUESTS,
        )

    def _false_matches(self) -> Section:
        matches = self._report.false_matches
        return self._section(
            f"Should find nothing: {counted(self._report.expect_nothing, 'request')}, "
            f"of which {len(matches):,} found a tool",
            "These were not marked as poor matches. Say in the tool's description what it does not do.",
            [f"{_quoted(match.request)}\n  finds {match.tool}" for match in matches],
        )

    def _examples(self, trial: Trial) -> Section:
        by_tool = defaultdict(list)
        for miss in trial.misses:
            by_tool[miss.tool].append(miss)
        tried = {tool_id: len(set(self._tools[tool_id].examples)) for tool_id in by_tool}
        worst_first = sorted(by_tool, key=lambda tool_id: -len(by_tool[tool_id]) / tried[tool_id])
        return self._section(
            f"Recall@{self._report.k} is {trial.recall:.1%} on {counted(trial.count, 'example')} "
            f"held out from the tools; {counted(len(by_tool), 'tool')} missed",
            "Say in the description what the tool is for, and how it differs from the one that wins.",
            [
                f"{tool_id} is missed by {len(by_tool[tool_id])} of {tried[tool_id]}\n"
                f"  {_quoted(by_tool[tool_id][0].request)}: {self._outcome(by_tool[tool_id][0])}"
                for tool_id in worst_first
            ],
        )

    def _undescribed(self) -> Section:
        sizes = Counter(tool.source for tool in self._tools.values())
        by_source = defaultdict(list)
        for tool_id in self._report.undescribed:
            by_source[self._tools[tool_id].source].append(self._tools[tool_id].name)
        return self._section(
            f"No description beyond the name: {counted(len(self._report.undescribed), 'tool')}",
            "Only a request that uses the name's words finds these. Add a sentence on what each is for.",
            [
                f"{source or '(no source)'}, {len(names):,} of {sizes[source]:,}: {self._some(names)}"
                for source, names in sorted(by_source.items(), key=lambda item: -len(item[1]))
            ],
        )

    def _duplicates(self) -> Section:
        groups = self._report.duplicates
        return self._section(
            f"Near-duplicates: {counted(len(groups), 'group')}",
            "A search easily confuses these. Drop one, or say in each description when to choose it.",
            [
                f"{self._some(group.tools)}\n  "
                + (
                    f"all say {_quoted(self._tools[group.tools[0]].description)}"
                    if group.similarity is None
                    else f"similarity {group.similarity:.2f}"
                )
                for group in groups
            ],
        )

    def _refusals(self) -> Section:
        """Problems that differ only in a number or a quoted name are one kind, told by its first case."""
        kinds: dict[str, dict[str, str]] = defaultdict(dict)
        for refusal in self._report.refusals:
            for problem in refusal.problems:
                kinds[re.sub(r"\d+|(?<!\w)'[^']*'", "", problem)].setdefault(refusal.tool, problem)
        return self._section(
            f"Refused by Claude, OpenAI or Gemini as written: {counted(len(self._report.refusals), 'tool')}",
            "Sent as they are, these fail the request. Where toolrank adds them, it repairs what it can.",
            [
                f"{counted(len(cases), 'tool')}: {_clipped(next(iter(cases.values())))}"
                f"{', or the like' if len(set(cases.values())) > 1 else ''}\n  {self._some(list(cases))}"
                for cases in sorted(kinds.values(), key=len, reverse=True)
            ],
        )

    def _outcome(self, miss: Miss) -> str:
        if not miss.in_catalogue:
            hint = f". Did you mean {miss.did_you_mean}?" if miss.did_you_mean else ""
            return f"no such tool in the catalogue{hint}"
        place = f"ranks {miss.rank}" if miss.rank else f"not in the top {max(DEPTH, self._report.k)}"
        return f"{place}, behind {miss.winners[0]}" if miss.winners else place

    def _section(self, headline: str, advice: str, cases: Sequence[str], limit: int = CASES) -> Section:
        shown = cases[:limit] if self._brief else cases
        return Section(headline, advice, shown, len(cases) - len(shown))

    def _some(self, names: Sequence[str]) -> str:
        more = len(names) - NAMES_IN_A_LINE
        if self._brief and more > 1:
            return f"{', '.join(names[:NAMES_IN_A_LINE])} and {more:,} more"
        return ", ".join(names)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _quoted(text: str) -> str:
    return f'"{_clipped(text)}"'


def _clipped(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= QUOTED_CHARACTERS else f"{line[:QUOTED_CHARACTERS]}..."
