"""The gain from examples, the loss to tools that have none, and what learning costs."""

import random
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from statistics import mean, median

from benchmarks.common import DATA, interleaved_ms, save
from benchmarks.ranking import RememberingEncoder, dataset, ndcg_each, top_ten
from toolrank import Retriever
from toolrank._catalogue import POLL_SECONDS
from toolrank._encoders.embedder import vector_key
from toolrank._evaluation.datasets import Dataset
from toolrank._evaluation.labels import Query, read_labelled
from toolrank._learning.training import run_trial
from toolrank._retriever import Workings
from toolrank._storage import Example
from toolrank._store import open_store

SEEDS = (0, 1, 2)
STORED = 100_000
# How many examples, and the share of them with a wrong label.
CASES = {"metatool": [(100, 0), (300, 0), (3000, 0), (300, 0.2)], "bfcl_live": [(100, 0), (300, 0)]}


def draw(data: Dataset, count: int, wrong: float, seed: int) -> list[Query]:
    chance = random.Random(seed)
    examples = chance.sample(
        read_labelled(DATA / "benchmarks" / data.name / "train.jsonl", data.tools), count
    )
    for number in range(round(count * wrong)):
        others = [tool.id for tool in data.tools if tool.id not in examples[number].relevant]
        examples[number] = replace(examples[number], relevant={chance.choice(others): 1})
    return examples


def taught(retriever: Retriever, examples: Sequence[Query]) -> Retriever:
    for example in examples:
        retriever.learn(example.text, example.relevant)
    return retriever


def gains(data: Dataset) -> dict[str, dict[str, float | None]]:
    encoder, results = RememberingEncoder(), {}
    before = ndcg_each(top_ten(Retriever(data.tools, encoder=encoder)), data.queries)
    for count, wrong in CASES[data.name]:
        overall, untaught = [], []
        for seed in SEEDS:
            examples = draw(data, count, wrong, seed)
            after = ndcg_each(top_ten(taught(Retriever(data.tools, encoder=encoder), examples)), data.queries)
            changes = [new - old for new, old in zip(after, before, strict=True)]
            ids = {id for example in examples for id in example.relevant}
            overall.append(mean(changes))
            if left := [
                change
                for change, query in zip(changes, data.queries, strict=True)
                if ids.isdisjoint(query.relevant)
            ]:
                untaught.append(mean(left))
        name = f"{count} examples" + (f", {wrong:.0%} wrong" if wrong else "")
        results[name] = {
            "before": mean(before),
            "gain": mean(overall),
            "untaught": mean(untaught) if untaught else None,
        }
        print(data.name, name, results[name], flush=True)
    return results


def head(data: Dataset, count: int) -> dict[str, float]:
    """What `toolrank learn` measures on the requests that it holds out."""
    (retriever := Retriever(data.tools)).prepare()
    examples = [Example(query.text, id) for query in draw(data, count, 0, 0) for id in query.relevant]
    workings = Workings.of(retriever)
    trial = run_trial(workings.index, workings.builder.embedder, examples, lambda *_: None)
    assert trial
    return {"before": 100 * trial.before, "instant": 100 * trial.instant, "head": 100 * trial.with_head}


def costs(data: Dataset) -> dict[str, float]:
    """Against an unlearnt search. Encoding an example falls to the next search, so that is timed too."""
    plain, learnt, growing = (
        Retriever(data.tools),
        *(taught(Retriever(data.tools), draw(data, 3000, 0, 0)) for _ in range(2)),
    )
    for retriever in (plain, learnt, growing):
        retriever.prepare()
    salt = random.randbytes(2).hex()  # So that no run finds these examples in the vector cache.

    def learn(query: Query) -> None:
        growing.learn(f"{query.text} {salt}", query.relevant)

    runs = {
        "plain": lambda query: plain.search(query.text),
        "learnt": lambda query: learnt.search(query.text),
        "learn": learn,
        "next search": lambda query: growing.search(query.text),
    }
    ms = {
        name: median(times)
        for name, times in interleaved_ms(runs, data.queries[::10], time.process_time).items()
    }
    return {
        "search at 3000 examples": ms["learnt"] / ms["plain"],
        "learn": ms["learn"] / ms["plain"],
        "learn, with what it adds to the next search": (ms["learn"] + ms["next search"] - ms["learnt"])
        / ms["plain"],
    }


def cost_in_a_large_store(data: Dataset, callers: int) -> float:
    """The search after a `learn` against the one after that. The vectors of 1,000 examples are repeated."""
    drawn, workings = draw(data, 1000, 0, 0), Workings.of(Retriever())
    vectors = workings.builder.embedder.encode([query.text for query in drawn], query=True)
    names = [""] if callers == 1 else [f"caller {number}" for number in range(callers)]
    examples = [
        Example(f"{query.text[:200]} {number}", next(iter(query.relevant)), names[number * callers // STORED])
        for number, query in zip(range(STORED), cycle(drawn))
    ]
    with tempfile.TemporaryDirectory() as folder, open_store(folder, create=True) as store:
        store.add_examples(examples)
        keys = (vector_key(example.request, query=True) for example in examples)
        store.put_vectors(workings.builder.embedder.model, dict(zip(keys, cycle(vectors))))
        retriever, salt = Retriever(data.tools, store=store), random.randbytes(2).hex()

        def learn(query: Query) -> None:
            retriever.learn(f"{query.text} {salt}", query.relevant, caller=names[0])
            time.sleep(POLL_SECONDS)  # So that the next search also looks for news in the store.

        def search(query: Query) -> None:
            retriever.search(query.text, caller=names[0])

        times = interleaved_ms(
            {"learn": learn, "next": search, "later": search}, data.queries[::40], time.process_time
        )
    return median(times["next"]) / median(times["later"])


def main() -> None:
    metatool = dataset("metatool")
    results: dict[str, object] = {name: gains(dataset(name)) for name in CASES}
    results["head on metatool"] = {f"{count} examples": head(metatool, count) for count in (300, 3000)}
    results["cost in searches"] = costs(metatool)
    results["search after a learn"] = {
        "all shared": cost_in_a_large_store(metatool, 1),
        "over 100 callers": cost_in_a_large_store(metatool, 100),
    }
    print(results["search after a learn"], results["head on metatool"], results["cost in searches"])
    save("learning", results)


if __name__ == "__main__":
    main()
