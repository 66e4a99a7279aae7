"""Searches a second through `toolrank serve` on loopback, against the library in this process.

The two take turns on the same cores. The clients run on those cores too, at the server's cost.
The server keeps its record, and the clients' key has `tools`, `deny` and an expiry.
"""

import argparse
import asyncio
import json
import re
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import psutil

from benchmarks.common import DATA, save
from toolrank import Retriever, load_tools
from toolrank.adapter.store import open_store

CLIENTS = 32
K = 5
KEY = secrets.token_hex(32)
LIMITS = {"tools": ["*"], "deny": ["delete*", "*/update*"], "expires": "2999-01-01"}
FOLDER = DATA / "benchmarks" / "sealtools"


def in_process(retriever: Retriever, queries: Sequence[str], threads: int, seconds: float) -> float:
    started, turns = time.perf_counter(), cycle(queries)

    def work(_: int) -> int:
        count = 0
        while time.perf_counter() < started + seconds:
            retriever.search(next(turns), K)
            count += 1
        return count

    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(work, range(threads))) / (time.perf_counter() - started)


def request(path: str, body: object) -> bytes:
    content = json.dumps(body)
    return (
        f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {KEY}\r\n"
        "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
        f"Content-Length: {len(content)}\r\n\r\n{content}"
    ).encode()


def mcp_search(query: str) -> object:
    params = {"name": "search_tools", "arguments": {"query": query, "k": K}}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


async def through_server(
    port: int, requests: Sequence[bytes], mark: bytes, seconds: float, outcomes: Counter[str]
) -> float:
    """Bare sockets, since an HTTP library costs about as much as the server. A good reply holds `mark`."""
    started, turns, before = time.perf_counter(), cycle(requests), outcomes["ok"]

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while time.perf_counter() < started + seconds:
            writer.write(next(turns))
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
            outcomes["ok" if head.startswith(b"HTTP/1.1 200") and mark in body else "errors"] += 1
        writer.close()

    ended = await asyncio.gather(*(client() for _ in range(CLIENTS)), return_exceptions=True)
    outcomes["errors"] += sum(error is not None for error in ended)
    return (outcomes["ok"] - before) / (time.perf_counter() - started)


@contextmanager
def serving(mode: str, folder: Path) -> Iterator[tuple[int, psutil.Process]]:
    command = [sys.executable, "-m", "toolrank", "serve", "--from", str(FOLDER / "tools.jsonl")]
    command += ["--port", "0", "--mode", mode, "--require-ready", "--record"]
    (keys := folder / "keys.json").write_text(json.dumps({"benchmark": {"key": KEY, **LIMITS}}))
    # A store of its own keeps the record apart from that of whoever runs this.
    open_store(folder / "store", create=True).close()
    command += ["--keys", str(keys), "--store", str(folder / "store")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        try:
            while not (port := re.search(r":(\d+)/mcp", line := process.stderr.readline())):
                if not line:
                    sys.exit("The server did not start")
                print(line, end="", file=sys.stderr)
            yield int(port[1]), psutil.Process(process.pid)
        finally:
            process.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", default="hybrid", choices=["hybrid", "keyword"])
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--seconds", type=float, default=2, help="of each measure in a round")
    options = parser.parse_args()
    queries = [json.loads(line)["text"] for line in (FOLDER / "queries.jsonl").read_text().splitlines()]
    retriever = Retriever(load_tools(FOLDER / "tools.jsonl"), mode=options.mode)
    retriever.prepare()
    rest = [request("/v1/search", {"query": query, "k": K}) for query in queries]
    mcp = [request("/mcp", mcp_search(query)) for query in queries]
    cores, seconds = len(psutil.Process().cpu_affinity()), options.seconds
    outcomes: Counter[str] = Counter()
    rounds = []
    with tempfile.TemporaryDirectory() as folder, serving(options.mode, Path(folder)) as (port, server):
        for _ in range(options.rounds):
            rounds.append(
                {
                    "one_thread": in_process(retriever, queries, 1, seconds),
                    "all_cores": in_process(retriever, queries, cores, seconds),
                    "rest": asyncio.run(
                        through_server(port, rest, b'"degraded":false', 2 * seconds, outcomes)
                    ),
                    "mcp": asyncio.run(through_server(port, mcp, b'"isError":false', seconds, outcomes)),
                    "server_mb": server.memory_info().rss / 2**20,
                }
            )
            print("  ".join(f"{name} {value:.0f}" for name, value in rounds[-1].items()))
    ratios = {
        f"{front}_ratio": statistics.median(
            one[front] / max(one["one_thread"], one["all_cores"]) for one in rounds
        )
        for front in ("rest", "mcp")
    }
    # The first half of the rounds is the warm-up.
    ratios["memory_ratio"] = rounds[-1]["server_mb"] / rounds[(len(rounds) - 1) // 2]["server_mb"]
    counts = {"tools": len(retriever.tools), "clients": CLIENTS, "cores": cores, **outcomes}
    print(counts, {name: round(ratio, 2) for name, ratio in ratios.items()})
    save("server" if options.mode == "hybrid" else "server-keyword", {**counts, **ratios, "rounds": rounds})


if __name__ == "__main__":
    main()
