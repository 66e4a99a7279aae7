"""`toolrank learn`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolrank._cli.options import (
    DEFAULT_STORE,
    EncoderOption,
    FromOption,
    JsonOption,
    StoreOption,
    open_retriever,
    read_encoder,
)
from toolrank._cli.terminal import progress, show, show_json, show_table
from toolrank._errors import UsageError
from toolrank._storage import Example

if TYPE_CHECKING:
    from toolrank._learning.training import Trial
    from toolrank._retriever import Retriever
    from toolrank._store import Store

_MANAGE = "What was learnt"


def learn(
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Labelled requests, as JSON Lines or CSV. With none, the store's own examples."),
    ] = None,
    paths: FromOption = None,
    store: StoreOption = None,
    encoder: EncoderOption = None,
    caller: Annotated[str | None, typer.Option(help="For this caller (a server key's name) alone.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Measure, and keep nothing.")] = False,
    as_json: JsonOption = False,
    listing: Annotated[
        bool, typer.Option("--list", help="Show the examples.", rich_help_panel=_MANAGE)
    ] = False,
    export: Annotated[
        bool, typer.Option("--export", help="Print them as JSON Lines.", rich_help_panel=_MANAGE)
    ] = False,
    forget: Annotated[
        str | None,
        typer.Option(
            help="Forget the examples of this tool id, this request, or 'all'.", rich_help_panel=_MANAGE
        ),
    ] = None,
    roll_back: Annotated[
        bool, typer.Option("--roll-back", help="Go back to the previous head.", rich_help_panel=_MANAGE)
    ] = False,
) -> None:
    """Teach from labelled requests or from use, and train a head if that ranks better still."""
    from toolrank._store import open_store

    managing = [listing, export, forget is not None, roll_back]
    if sum(managing) + bool(files or dry_run) > 1:
        raise UsageError(
            "--list, --export, --forget and --roll-back each go alone, without files or --dry-run"
        )
    if not any(managing):
        # Tools from files still need somewhere to keep what is learnt about them.
        keeping = open_store(store or DEFAULT_STORE, create=True) if paths and not dry_run else store
        _teach(open_retriever(paths, keeping, "vector", encoder), files or [], caller or "", dry_run, as_json)
        if keeping and not (store or as_json):
            show(f"To search with what was learnt, add --store {DEFAULT_STORE}")
        return
    with open_store(store or DEFAULT_STORE) as opened:
        if forget is not None:
            _forget(opened, forget, caller)
        elif roll_back:
            _roll_back(opened, encoder, caller or "")
        else:
            _list([one for one in opened.examples() if caller in (None, one.caller)], export, as_json)


def _teach(retriever: "Retriever", files: Sequence[Path], caller: str, dry_run: bool, as_json: bool) -> None:
    from toolrank._evaluation.labels import read_labelled
    from toolrank._learning.head import head_key, head_to_bytes
    from toolrank._learning.training import run_trial
    from toolrank._retriever import Workings

    workings, store = Workings.of(retriever), retriever.store
    index, embedder = workings.index, workings.builder.embedder
    queries = [query for file in files for query in read_labelled(file, index.tools)]
    # An export says whose each example is. Read back, it must not become everyone's.
    new = [
        Example(query.text, id, caller or query.caller)
        for query in queries
        for id in query.relevant
        if id in index.row_of
    ]
    known = [example for example in (store.examples() if store else ()) if example.caller == caller]
    own = [example for example in new if example.caller == caller]
    if not new and (files or not known):
        raise UsageError(
            "There are no examples of these tools to learn from. --list shows the store's, by caller."
        )
    with progress("Learning") as report:
        trial = run_trial(index, embedder, [*known, *own], report)
    kept = store is not None and not dry_run
    if store and kept:
        store.add_examples(new)
        if trial and trial.head_wins:
            store.save_head(head_key(embedder.model, caller), head_to_bytes(trial.change))
    _report(len(new), trial, kept, as_json)
    if len(own) < len(new) and not as_json:
        show(f"{len(new) - len(own):,} of the examples name a caller, and count for that caller alone.")


def _report(count: int, trial: "Trial | None", kept: bool, as_json: bool) -> None:
    from toolrank._learning.training import FEWEST_REQUESTS

    scores = {"before": trial.before, "instant": trial.instant, "head": trial.with_head} if trial else {}
    if as_json:
        head_kept = bool(kept and trial and trial.head_wins)
        show_json(
            {
                "examples": count,
                "held_out": trial.held_out if trial else 0,
                "ndcg@10": scores,
                "head_kept": head_kept,
            }
        )
        return
    show(f"{count:,} examples {'taught' if kept else 'read; nothing was kept'}.")
    if trial is None:
        show(f"Measuring, and training a head, take at least {FEWEST_REQUESTS} different requests.")
        return
    show(f"\nTrained on {trial.trained_on:,} requests, and measured on {trial.held_out:,} held out:\n")
    labels = ["before", "instant learning", "with a head"]
    show_table(["", "nDCG@10"], zip(labels, (f"{100 * score:.1f}" for score in scores.values()), strict=True))
    if not trial.head_wins:
        show("\nThe head does not beat instant learning, so it is dropped.")
    elif kept:
        show("\nThe head is in force. `toolrank learn --roll-back` undoes that.")


def _list(examples: Sequence[Example], export: bool, as_json: bool) -> None:
    rows = [
        {"text": one.request, "relevant": [one.tool_id], "caller": one.caller, "origin": one.origin}
        for one in examples
    ]
    if export:
        for row in rows:
            print(json.dumps(row))
    elif as_json:
        show_json(rows)
    else:
        cells = ((one.tool_id, one.request[:200], one.origin, one.caller) for one in examples)
        show_table(["tool", "request", "origin", "caller"], cells)


def _forget(store: "Store", what: str, caller: str | None) -> None:
    if what == "all":
        count = store.forget_examples(caller=caller)
    else:
        count = store.forget_examples(tool_id=what, caller=caller) or store.forget_examples(
            request=what, caller=caller
        )
        if not count:
            raise UsageError(f"No example has the tool id or request {what!r}. --list shows them")
    show(f"{count:,} examples forgotten. A head trained on them stays until --roll-back.")


def _roll_back(store: "Store", encoder: str | None, caller: str) -> None:
    from toolrank._encoders.embedder import Embedder
    from toolrank._learning.head import head_key

    keys = [head_key(model, caller) for model in Embedder(read_encoder(encoder), None).lineage]
    if not any(map(store.roll_back_head, keys)):
        raise UsageError("There is no head to roll back for this encoder")
    show(
        "The previous head is in force."
        if any(map(store.head, keys))
        else "No head is in force. Examples still count."
    )
