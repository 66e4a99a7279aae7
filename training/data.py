"""The training requests, and their batches."""

import json
import random
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from toolrank import Tool

REQUESTS = Path(__file__).parent / "requests"
# The `everyday` benchmark is about these two services.
EXCLUDED = re.compile("git ?hub|stripe", re.IGNORECASE)
ONE_SERVICE_IN = 30
BATCH_REQUESTS = 32
RUN = 8
EXTRA_TOOLS = 6


class Request(NamedTuple):
    text: str
    tools: list[str]
    workspace: str = ""
    """Requests that were written over one list of tools share this."""
    kind: str = ""


class Batch(NamedTuple):
    requests: list[Request]
    tools: list[str]


def _rows(path: Path) -> Iterator[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def is_held_out(tool: Tool) -> bool:
    """Whether its service is kept out of training, to choose settings by."""
    return zlib.crc32(re.sub("[^a-z]|mcp|server|api", "", tool.source.lower()).encode()) % ONE_SERVICE_IN == 7


class Corpus:
    """Tools by `folder:id`, and requests by the set that they come from."""

    def __init__(self, folder: Path) -> None:
        self.tools = {
            f"{path.parent.name}:{row['id']}": Tool(
                row["name"], row["description"] or "", row["input_schema"], source=row["source"]
            )
            for path in sorted(folder.rglob("tools.jsonl"))
            for row in _rows(path)
            if not EXCLUDED.search(json.dumps(row))
        }
        self._siblings: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for key in self.tools:
            self._siblings[self._service(key)].append(key)
        self.sets: defaultdict[str, list[Request]] = defaultdict(list)
        self.held_out: list[Request] = []
        for path in sorted(REQUESTS.glob("*.jsonl")):
            for row in _rows(path):
                workspace = f"{path.stem} {row['workspace']}"
                self._add("ours", Request(row["text"], row["tools"], workspace, row.get("kind", "")))
        for path in sorted(folder.glob("*/queries.jsonl")):
            for row in _rows(path):
                name = path.parent.name
                self._add(name, Request(row["text"], [f"{name}:{id}" for id in row["relevant"]]))

    def _add(self, name: str, request: Request) -> None:
        if EXCLUDED.search(request.text) or not all(key in self.tools for key in request.tools):
            return
        if any(is_held_out(self.tools[key]) for key in request.tools):
            self.held_out += [request] if name == "ours" else []
        elif request.tools:
            self.sets[name].append(request)

    def _service(self, key: str) -> tuple[str, str]:
        return key.partition(":")[0], self.tools[key].source

    def workspaces(self) -> list[Batch]:
        """A batch for each workspace. Its requests were labelled against all of these tools."""
        groups: defaultdict[str, list[Request]] = defaultdict(list)
        for request in self.sets["ours"]:
            groups[request.workspace].append(request)
        return [Batch(group, _labels(group)) for group in groups.values()]

    def public(self, name: str, count: int, chance: random.Random) -> list[Batch]:
        """Batches of one public set, in runs about one service, so that twins are each other's negatives."""
        requests = chance.sample(self.sets[name], len(self.sets[name]))
        requests.sort(key=lambda request: self._service(request.tools[0]))
        runs = [requests[start : start + RUN] for start in range(0, len(requests), RUN)]
        chance.shuffle(runs)
        requests = [request for run in runs for request in run]
        batches = []
        for start in range(0, len(requests), BATCH_REQUESTS)[:count]:
            group = requests[start : start + BATCH_REQUESTS]
            labels = _labels([request._replace(tools=_some(request.tools, 3, chance)) for request in group])
            twins = [chance.choice(self._siblings[self._service(key)]) for key in labels]
            batches.append(Batch(group, list(dict.fromkeys(labels + _some(twins, EXTRA_TOOLS, chance)))))
        return batches


def _labels(requests: Sequence[Request]) -> list[str]:
    return list(dict.fromkeys(key for request in requests for key in request.tools))


def _some(keys: list[str], most: int, chance: random.Random) -> list[str]:
    return chance.sample(keys, min(most, len(keys)))
