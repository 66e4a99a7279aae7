"""Running every check on a catalogue."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from toolrank._check.definitions import Refusal, SourceCost, find_refusals, is_described, source_costs
from toolrank._check.duplicates import Duplicates, find_duplicates
from toolrank._check.findability import FalseMatch, Trial, example_folds, false_matches, try_requests
from toolrank._evaluation.labels import Query
from toolrank._evaluation.taught import count_taught
from toolrank._retriever import Retriever, Workings
from toolrank._storage import Example


@dataclass(frozen=True)
class Report:
    """A trial is None when there was nothing to try."""

    tools: int
    k: int
    requests: Trial | None
    examples: Trial | None
    undescribed: Sequence[str]
    duplicates: Sequence[Duplicates]
    refusals: Sequence[Refusal]
    sources: Sequence[SourceCost]
    expect_nothing: int
    false_matches: Sequence[FalseMatch]
    taught: int
    """How many of the requests the store has learnt, and so finds more easily than new ones."""

    def failures(self, min_recall: float, *, strict: bool) -> list[str]:
        """Why the catalogue does not pass, if it does not."""
        trials = {"the requests": self.requests, "the tools' examples": self.examples}
        trials_run = {name: trial for name, trial in trials.items() if trial}
        reasons = [
            f"recall@{self.k} on {name} is {trial.recall:.1%}, under {min_recall:.1%}"
            for name, trial in trials_run.items()
            if round(trial.recall, 9) < min_recall
        ]
        if self.requests and not all(miss.in_catalogue for miss in self.requests.misses):
            reasons.append("the requests expect a tool that is not in the catalogue")
        missed = any(trial.misses for trial in trials_run.values())
        if strict and (missed or self.false_matches or self.undescribed or self.duplicates or self.refusals):
            reasons.append("--strict allows no findings")
        return reasons


def check_catalogue(
    retriever: Retriever,
    requests: Sequence[Query],
    k: int,
    progress: Callable[[str], AbstractContextManager[Callable[[int, int], None]]],
    learnt: Iterable[Example] = (),
) -> Report:
    """The retriever is prepared, or else tools are compared by their words alone."""
    index = Workings.of(retriever).index
    tools = index.tools
    with progress("Trying requests") as report:
        tried = try_requests(retriever, tools, [[query for query in requests if query.relevant]], k, report)
        toolless = [query for query in requests if not query.relevant]
        matched = false_matches(retriever, toolless)
    with progress("Trying examples") as report:
        examples = try_requests(retriever, tools, example_folds(tools), k, report)
    with progress("Comparing tools") as report:
        duplicates = find_duplicates(tools, index.vectors, report)
    undescribed = [tool.id for tool in tools if not is_described(tool)]
    return Report(
        len(tools),
        k,
        tried,
        examples,
        undescribed,
        duplicates,
        find_refusals(tools),
        source_costs(tools),
        len(toolless),
        matched,
        count_taught(requests, learnt),
    )
