"""`toolrank eval`: how well labelled requests find their tools."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from toolrank._cli.options import (
    EncoderOption,
    FromOption,
    JsonOption,
    ModeOption,
    RerankerOption,
    StoreOption,
    open_retriever,
)
from toolrank._cli.terminal import progress, show, show_json, show_table, show_warning
from toolrank._errors import UsageError
from toolrank._evaluation.datasets import dataset_file
from toolrank._evaluation.labels import Query, read_labelled
from toolrank._evaluation.runs import check_fit, read_run, search_all, write_trec
from toolrank._evaluation.scores import Scores, intervals, means
from toolrank._evaluation.taught import count_taught

_TITLES = {"ndcg": "nDCG", "mrr": "MRR"}


def evaluate(
    sets: Annotated[
        list[Path],
        typer.Argument(help="Folders of tools.jsonl and queries.jsonl, or files of labelled requests."),
    ],
    paths: FromOption = None,
    store: StoreOption = None,
    k: Annotated[
        list[int] | None, typer.Option("-k", min=1, help="A cutoff; 10 unless given. May be repeated.")
    ] = None,
    instructions: Annotated[
        bool, typer.Option("--instructions", help="Put each query's instruction before it.")
    ] = False,
    sample: Annotated[
        int | None, typer.Option(min=1, help="Use a fixed random sample of this many queries a set.")
    ] = None,
    save_run: Annotated[
        Path | None, typer.Option(help="Write each set's TREC run and qrels in this folder.")
    ] = None,
    run: Annotated[
        Path | None, typer.Option(help="Score the runs in this folder instead of searching.")
    ] = None,
    baseline: Annotated[Path | None, typer.Option(help="Compare with the runs in this folder.")] = None,
    mode: ModeOption = "hybrid",
    encoder: EncoderOption = None,
    reranker: RerankerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure ranking on labelled requests."""
    cutoffs = sorted(set(k or [10]))
    files = _files(sets, paths)
    # Read before the long work, so that a wrong path fails at once.
    saved, earlier = (
        {name: read_run(folder / f"{name}.run") for name in files} if folder else {}
        for folder in (run, baseline)
    )
    results, scores, gaps = [], [], []
    for name, (tools, labels) in files.items():
        retriever = open_retriever(
            [tools] if tools else paths,
            None if tools else store,
            "keyword" if run else mode,
            encoder,
            reranker,
        )
        queries = read_labelled(labels, retriever.tools)
        if sample and sample < len(queries):
            queries = random.Random(0).sample(queries, sample)
        depth = min(cutoffs[-1], len(retriever.tools))
        if run:
            ranked = saved[name]
            check_fit(ranked, queries, depth, f"The run of {name}")
        else:
            if retriever.store and (taught := count_taught(queries, retriever.store.examples())):
                show_warning(f"The store was taught {taught:,} of {name}'s queries; new ones will do worse")
            with progress(name) as report:
                ranked = search_all(
                    retriever, queries, cutoffs[-1], instructions=instructions, progress=report
                )
        scores.append(Scores.of(ranked, queries, cutoffs))
        results.append({"name": name, "tools": len(retriever.tools), **_summary(scores[-1], queries)})
        if baseline:
            check_fit(earlier[name], queries, depth, f"The baseline of {name}")
            gaps.append(scores[-1] - Scores.of(earlier[name], queries, cutoffs))
            results[-1]["against_baseline"] = intervals(gaps[-1:])
        if save_run:
            write_trec(save_run, name, ranked, queries)
    outcome = {
        "sets": results,
        "mean": means(scores),
        **({"against_baseline": intervals(gaps)} if gaps else {}),
    }
    if as_json:
        show_json(outcome)
    else:
        _show(outcome, cutoffs)


def _files(sets: Sequence[Path], paths: Sequence[Path] | None) -> dict[str, tuple[Path | None, Path]]:
    """Each set's own tool file, if it has one, and its requests, by name."""
    files: dict[str, tuple[Path | None, Path]] = {}
    for path in sets:
        name = path.stem if path.is_file() else path.resolve().name
        if name in files:
            raise UsageError(f"Two sets are called {name!r}. Results go by name, so rename one")
        if path.is_file():
            files[name] = (None, path)
        else:
            files[name] = (None if paths else dataset_file(path, "tools"), dataset_file(path, "queries"))
    return files


def _summary(scores: Scores, queries: Sequence[Query]) -> dict[str, Any]:
    categories = {
        name: {"queries": len(rows), "metrics": means([scores.only(name)])}
        for name, rows in scores.categories.items()
    }
    return {
        "queries": len(queries),
        "model_labelled": sum(query.model_labelled for query in queries),
        "metrics": means([scores]),
        "categories": categories if len(categories) > 1 else {},
    }


def _show(outcome: dict[str, Any], cutoffs: Sequence[int]) -> None:
    sets = outcome["sets"]
    rows = []
    for result in sets:
        rows.append((result["name"], f"{result['tools']:,}", f"{result['queries']:,}", result["metrics"]))
        for name, part in result["categories"].items():
            rows.append((f"  {name or '(no category)'}", "", f"{part['queries']:,}", part["metrics"]))
    if len(sets) > 1:
        rows.append(("mean", "", "", outcome["mean"]))
    compared = [*sets, {"name": "mean", **outcome}] if len(sets) > 1 else sets
    for k in cutoffs:
        names = [name for name in outcome["mean"] if name.endswith(f"@{k}")]
        titles = [
            f"{_TITLES.get(name.partition('@')[0], name.partition('@')[0].title())}@{k}" for name in names
        ]
        show_table(
            ["Set", "Tools", "Queries", *titles],
            ([*cells, *(f"{100 * metrics[name]:.1f}" for name in names)] for *cells, metrics in rows),
        )
        if "against_baseline" in outcome:
            show("\nAgainst the baseline, with 95% intervals (* where 0 is outside):")
            show_table(
                ["Set", *titles],
                (
                    [row["name"], *(_gap(**row["against_baseline"][name]) for name in names)]
                    for row in compared
                ),
            )
        show()
    if count := sum(result["model_labelled"] for result in sets):
        show(f"{count:,} of the queries are model-labelled, and may be easier than real ones.")


def _gap(difference: float, low: float, high: float) -> str:
    return f"{100 * difference:+.1f} [{100 * low:+.1f}, {100 * high:+.1f}]{'' if low <= 0 <= high else ' *'}"
