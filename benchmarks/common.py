"""Where the data is, how to time, and where results go."""

import json
import os
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

DATA = Path(os.environ.get("TOOLRANK_TEST_DATA", "data"))
RESULTS = Path(__file__).parent / "results"


def elapsed_ms(run: Callable[[T], object], item: T, clock: Callable[[], float] = time.perf_counter) -> float:
    started = clock()
    run(item)
    return (clock() - started) * 1000


def median_ms(run: Callable[[T], object], inputs: Iterable[T]) -> float:
    return statistics.median(elapsed_ms(run, item) for item in inputs)


def interleaved_ms(
    runs: Mapping[str, Callable[[T], object]],
    inputs: Iterable[T],
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, list[float]]:
    """Each run's time on each input. They take turns, so that a busy moment slows all alike."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for item in inputs:
        for name, run in runs.items():
            times[name].append(elapsed_ms(run, item, clock))
    return times


def load(name: str) -> Any:
    return json.loads((RESULTS / f"{name}.json").read_text())


def save(name: str, results: Any) -> None:
    rounded = json.loads(json.dumps(results), parse_float=lambda text: round(float(text), 3))
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.json").write_text(json.dumps(rounded, indent=2) + "\n")
