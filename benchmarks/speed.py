"""Search and first indexing against the bare encoder and the peers, and against the last release."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from statistics import median
from typing import Any
from unittest.mock import patch

from benchmarks import peers
from benchmarks.common import interleaved_ms, save
from benchmarks.ranking import Rank, datasets, sample, top_ten
from benchmarks.release import RELEASE, ROOT, SOURCE, measure, released_source
from toolrank import OnnxEncoder, Retriever, Tool

STARTS = 7


def first_search(build: Callable[[Sequence[Tool]], Rank], tools: Sequence[Tool]) -> tuple[Rank, float]:
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, TOOLRANK_CACHE_DIR=empty):
        started = time.process_time()
        (rank := build(tools))("the first request")
        return rank, time.process_time() - started


def against_release(tools: Sequence[Tool], texts: Sequence[str]) -> dict[str, dict[str, float]]:
    """Whole processes, which take turns. Each version's cache starts empty."""
    with released_source() as released, tempfile.TemporaryDirectory() as caches:
        versions = {"toolrank": ROOT / SOURCE, f"toolrank {RELEASE}": released}

        def each(texts: Sequence[str], *, timed: bool = False) -> Iterator[Any]:
            for name, source in versions.items():
                with patch.dict(os.environ, TOOLRANK_CACHE_DIR=f"{caches}/{name}"):
                    yield measure(source, tools, texts, timed=timed)

        cold, warm = list(each(texts[:1])), [list(each(texts[:1])) for _ in range(STARTS)]
        return {
            name: {
                "first start, s": first["cpu_s"],
                "warm start, s": median(start["cpu_s"] for start in later),
                "resident MB": busy["resident_mb"],
                "search against the encoder": busy["against_encoder"],
            }
            for name, first, busy, *later in zip(versions, cold, each(texts, timed=True), *warm, strict=True)
        }


def main() -> None:
    encoder, results = OnnxEncoder(), {}
    encoder.encode(["load the model"])
    systems: dict[str, Callable[[Sequence[Tool]], Rank]] = {
        "toolrank": lambda tools: top_ten(Retriever(tools, encoder=encoder)),
        "LangChain embeddings": lambda tools: peers.langchain_embedding(tools, encoder),
        "LlamaIndex": lambda tools: peers.llamaindex(tools, encoder),
        "toolrank, keywords only": lambda tools: top_ten(Retriever(tools, mode="keyword")),
        "LangChain default": peers.langchain_default,
        "ratel-ai default": peers.ratel,
        "MiniLM cosine": lambda tools: peers.plain_cosine(tools, encoder),
        "BM25 on the JSON": peers.bm25_on_json,
    }
    mixed = [query.text for data in datasets() for query in sample(data, 20)]
    for data in datasets(["livemcpbench", "sealtools"]):
        built = {name: first_search(build, data.tools) for name, build in systems.items()}
        runs = {"encoder": lambda text: encoder.encode([text], query=True)} | {
            name: rank for name, (rank, _) in built.items()
        }
        own = [query.text for query in sample(data, 95)]
        results[f"{len(data.tools)} tools"] = result = {
            **{
                key: {
                    name: median(times)
                    for name, times in interleaved_ms(runs, texts, time.process_time).items()
                }
                for key, texts in (("search_ms", mixed), ("own_requests_ms", own))
            },
            "first_indexing_s": {name: seconds for name, (_, seconds) in built.items()},
            "processes": against_release(data.tools, mixed),
        }
        print(len(data.tools), result, flush=True)
    save("speed", results)


if __name__ == "__main__":
    main()
