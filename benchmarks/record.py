"""What the activity record costs a request, how a report grows, and what a killed process loses.

Times are CPU seconds of the whole process, so the writer's thread is counted.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from datetime import datetime

from benchmarks.common import save
from support.conversations import EMAIL, PARCEL, REFUND, catalogue
from toolrank import Retriever
from toolrank.adapter.record import Event, Record
from toolrank.extend import Conversation, Planner

CONVERSATIONS = 300
WRITER = """
import time
from toolrank.adapter.record import Event, Record
record = Record(keep=True)
while True:
    record.add(Event(kind="call", tool="tool"))
    time.sleep(0.002)
"""


def cpu(run: Callable[[], object]) -> float:
    started = time.process_time()
    run()
    return time.process_time() - started


def overhead() -> dict[str, float]:
    """Each conversation has two requests, and a call between them."""
    tools, retriever = catalogue(), Retriever()
    retriever.prepare(tools)
    texts = [f"{(REFUND, EMAIL, PARCEL)[at % 3]}, case {at}" for at in range(CONVERSATIONS)]
    search = cpu(lambda: [retriever.search(text, tools=tools) for text in texts]) / len(texts)

    def converse(planner: Planner) -> None:
        for text in texts:
            conversation, id = Conversation(), os.urandom(12).hex()
            conversation.user(text)
            shown = planner.plan(tools, conversation, None).shown
            conversation.call(id, "create_refund", {})
            conversation.result(id, "Done")
            planner.plan(tools, conversation, shown)
        Record().flush()

    planners = [Planner(retriever=retriever, record=keep) for keep in (False, True)]
    rounds = [[cpu(lambda one=one: converse(one)) for one in planners] for _ in range(3)]
    without, with_record = map(min, zip(*rounds, strict=True))
    added = (with_record - without) / (2 * len(texts))
    return {"search_ms": search * 1000, "added_ms": added * 1000, "searches": added / search}


def growth() -> dict[str, float]:
    record, rng, now, results = Record(keep=True), random.Random(0), time.time(), {}
    for at in range(1, 1_000_001):
        when, tool = now - 1_000_000 + at, f"tool{int(rng.paretovariate(0.5)) % 2000}"
        call = {"kind": "call", "tool": tool, "reach": rng.choice(["preloaded", "searched"])}
        request = {"kind": "request", "tools": (tool,), "seconds": 0.004, "tokens_before": 40_000}
        record.add(Event(time=when, shadow=at % 3 == 0, **(call if at % 2 else request)))
        if at % 10_000 == 0:
            record.flush()
        if at in (100_000, 1_000_000):
            results[f"seconds_{at}"] = min(cpu(record.report) for _ in range(2))
            tracemalloc.start()
            assert record.report()["events"] == at
            results[f"python_mb_{at}"] = tracemalloc.get_traced_memory()[1] / 2**20
            tracemalloc.stop()
    return results | {"ratio": results["seconds_1000000"] / results["seconds_100000"]}


def loss() -> dict[str, float]:
    with subprocess.Popen([sys.executable, "-c", WRITER]) as process:
        while not Record().recent(1):
            time.sleep(0.1)
        time.sleep(2)
        process.kill()
        killed = time.time()
    return {"seconds_lost": killed - datetime.fromisoformat(Record().recent(1)[0]["time"]).timestamp()}


def main() -> None:
    results = {}
    for measure in (loss, overhead, growth):
        with tempfile.TemporaryDirectory() as os.environ["TOOLRANK_CACHE_DIR"]:
            results[measure.__name__] = measure()
        print(measure.__name__, results[measure.__name__], flush=True)
    save("record", results)


if __name__ == "__main__":
    main()
