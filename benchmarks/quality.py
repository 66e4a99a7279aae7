"""nDCG@10 on every set, beside the last release and the peers."""

import json
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from statistics import mean
from typing import Any

import numpy as np

from benchmarks import peers
from benchmarks.common import DATA, save
from benchmarks.ranking import (
    DEVELOPMENT,
    EVERYDAY,
    HELD_OUT,
    Rank,
    RememberingEncoder,
    datasets,
    ndcg_each,
    top_ten,
)
from benchmarks.release import RELEASE, measure, released_source
from toolrank import Retriever
from toolrank._encoders.onnx import DEFAULT_MODEL
from toolrank._evaluation.datasets import Dataset
from toolrank._evaluation.metrics import recall

RESAMPLES = 10_000


def systems(data: Dataset, released: "Future[Any]") -> dict[str, Rank]:
    encoder = RememberingEncoder()
    keywords, cosine = (
        peers.bm25_on_json(data.tools),
        peers.plain_cosine(data.tools, RememberingEncoder(DEFAULT_MODEL)),
    )
    place = {query.text: number for number, query in enumerate(data.queries)}
    return {
        "toolrank": top_ten(Retriever(data.tools, encoder=encoder)),
        "toolrank, keywords only": top_ten(Retriever(data.tools, mode="keyword")),
        "toolrank, vectors only": top_ten(Retriever(data.tools, encoder=encoder, mode="vector")),
        f"toolrank {RELEASE}": lambda text: released.result()["rankings"][place[text]],
        "LangChain default": peers.langchain_default(data.tools),
        "ratel-ai default": peers.ratel(data.tools),
        "BM25 on the JSON": keywords,
        "MiniLM cosine": cosine,
        "Rank fusion": peers.rank_fusion(keywords, cosine),
    }


def by_kind(scores: list[float]) -> dict[str, float]:
    lines = (DATA / "benchmarks" / EVERYDAY / "queries.jsonl").read_text(encoding="utf-8").splitlines()
    groups = defaultdict(list)
    for line, score in zip(lines, scores, strict=True):
        groups[json.loads(line)["kind"]].append(score)
    return {kind: mean(group) for kind, group in [*groups.items(), ("all", scores)]}


def with_interval(scores: list[float]) -> dict[str, float]:
    draws = np.random.default_rng(0).choice(scores, (RESAMPLES, len(scores))).mean(axis=1)
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    return {"Recall@5": mean(scores), "95% interval, from": low, "to": high}


def main() -> None:
    results: defaultdict[str, dict[str, float]] = defaultdict(dict)
    everyday, intervals = {}, {}
    sets = list(datasets([*DEVELOPMENT, EVERYDAY, HELD_OUT]))
    with released_source() as source, ThreadPoolExecutor(1) as beside:
        jobs = [
            beside.submit(measure, source, data.tools, [one.text for one in data.queries]) for data in sets
        ]
        for data, released in zip(sets, jobs, strict=True):
            for system, rank in systems(data, released).items():
                if data.name == HELD_OUT:
                    scores = [100 * recall(rank(query.text), query.relevant, 5) for query in data.queries]
                    results[system]["mean"] = mean(results[system].values())
                    results[system][f"{HELD_OUT} recall@5"] = mean(scores)
                    intervals[system] = with_interval(scores)
                elif data.name == EVERYDAY:
                    everyday[system] = by_kind(scores := ndcg_each(rank, data.queries))
                else:
                    results[system][data.name] = mean(scores := ndcg_each(rank, data.queries))
                print(f"{data.name:16} {system:24} {mean(scores):5.1f}", flush=True)
    save("quality", results)
    save("everyday", everyday)
    save("intervals", intervals)


if __name__ == "__main__":
    main()
