"""`toolrank check`: a CI gate for a catalogue."""

from dataclasses import asdict
from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer

from toolrank._check.advice import Advice, counted
from toolrank._check.report import Report, check_catalogue
from toolrank._cli.options import (
    EncoderOption,
    FromOption,
    JsonOption,
    ModeOption,
    RerankerOption,
    StoreOption,
    default_store,
    open_retriever,
)
from toolrank._cli.terminal import progress, show, show_json, show_table
from toolrank._errors import UsageError
from toolrank._evaluation.labels import read_labelled
from toolrank._storage import Example

SOURCES_SHOWN = 8


def check(
    requests: Annotated[
        Path | None,
        typer.Argument(
            exists=True, dir_okay=False, help="Requests and the tools they should find, as CSV or JSON Lines."
        ),
    ] = None,
    paths: FromOption = None,
    store: StoreOption = None,
    k: Annotated[int, typer.Option("-k", min=1, help="A tool is found when it ranks this high.")] = 5,
    min_recall: Annotated[float, typer.Option(help="Fail under this recall, from 0 to 1.")] = 0.9,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on any finding.")] = False,
    show_all: Annotated[bool, typer.Option("--all", help="List every finding.")] = False,
    mode: ModeOption = "hybrid",
    encoder: EncoderOption = None,
    reranker: RerankerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find tools that cannot be found, told apart or sent to a model. Exits with 1 if the check fails."""
    if not 0 <= min_recall <= 1:
        raise UsageError(f"--min-recall is a share from 0 to 1, such as 0.9, not {min_recall:g}")
    retriever = open_retriever(paths, store, mode, encoder, reranker)
    if not (tools := retriever.tools):
        raise UsageError("There are no tools to check. Pass --from or --store")
    labelled = read_labelled(requests, tools, keep_toolless=True) if requests else []
    learnt = _learnt(store or default_store(paths)) if labelled else []
    report = check_catalogue(retriever, labelled, k, progress, learnt)
    failures = report.failures(min_recall, strict=strict)
    if as_json:
        show_json({"passed": not failures, "failures": failures, **asdict(report)})
    else:
        _show_advice(Advice(report, tools, brief=not show_all))
        _show_costs(report, None if show_all else SOURCES_SHOWN)
        if not (labelled or report.examples):
            show("No search was tried: pass a file of requests, or have `toolrank data generate` write one.")
        show(f"Failed: {'; '.join(failures)}." if failures else "Passed.")
    if failures:
        raise typer.Exit(1)


def _learnt(location: str | None) -> list[Example]:
    from toolrank._store import open_store

    if location is None:
        return []
    with open_store(location) as store:
        return list(store.examples())


def _show_advice(advice: Advice) -> None:
    for section in advice.sections():
        show(section.headline)
        if section.cases:
            show(f"  {section.advice}")
        for case in section.cases:
            show(indent(f"- {case}", "  "))
        if section.left_out:
            show(f"  ... and {section.left_out:,} more (--all lists them)")
        show()


def _show_costs(report: Report, limit: int | None) -> None:
    total = sum(cost.tokens for cost in report.sources)
    show(f"Prompt cost: about {total:,} tokens for {counted(report.tools, 'tool')}")
    shown = report.sources[:limit]
    rows = [
        (
            cost.source or "(no source)",
            f"{cost.tools:,}",
            f"{cost.tokens:,}",
            f"{cost.largest} ({cost.largest_tokens:,})",
        )
        for cost in shown
    ]
    if rest := report.sources[len(shown) :]:
        tools, tokens = sum(cost.tools for cost in rest), sum(cost.tokens for cost in rest)
        rows.append((counted(len(rest), "other"), f"{tools:,}", f"{tokens:,}", ""))
    show_table(["Source", "Tools", "Tokens", "Largest tool"], rows)
    show()
