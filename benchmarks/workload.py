"""A labelled set as an application would hold it, and a scripted model for the routes to talk to."""

import argparse
import gc
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from benchmarks.ranking import dataset
from scripted_model import ScriptedModel
from support.routes import ROUTES
from toolrank import Tool
from toolrank.adapter import Roster

RESULT = "The tool ran, and this is what it found. " * 10


class Workload(NamedTuple):
    tools: dict[str, Tool]
    """By name. Every API accepts their names and schemas, and they have no source."""
    requests: dict[str, list[str]]
    """Each request, and the names of the tools that it needs."""


def workload(name: str, size: int | None = None) -> Workload:
    """A set's first `size` tools, and the requests that need no others."""
    data = dataset(name)
    entries = list(Roster.of(data.tools).entries.values())[:size]
    names = {entry.tool.id: entry.name for entry in entries}
    queries = [query for query in data.queries if query.relevant.keys() <= names.keys()]
    return Workload(
        {entry.name: Tool(entry.name, entry.tool.description, entry.schema) for entry in entries},
        {query.text: [names[id] for id in query.relevant] for query in queries},
    )


@contextmanager
def empty_ledger() -> Iterator[None]:
    """A conversation that an earlier run recorded would be replayed, not ranked."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TOOLRANK_CACHE_DIR"] = folder
        yield


@contextmanager
def scripted_model() -> Iterator[ScriptedModel]:
    with ScriptedModel() as model:
        os.environ.update(model.environment)
        yield model


def collect_garbage_seldom() -> None:
    """Requests with thousands of tools would spend most of their time in the collector. Not for timing."""
    gc.set_threshold(200_000)


def route_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    meaning = "run only these, and merge them into the saved results"
    parser.add_argument("--routes", nargs="+", choices=ROUTES, metavar="ROUTE", help=meaning)
    return parser
