"""Measuring a release in a process of its own. Only public names are used there, so any release will do."""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from toolrank import Tool

RELEASE, COMMIT = "0.1.0", "769b93c"
ROOT = Path(__file__).parents[1]
SOURCE = "packages/core/src"

_PROGRAM = """
import json, sys, time
from statistics import median
from toolrank import OnnxEncoder, Retriever, Tool

def seconds(run, *arguments, **options):
    started = time.process_time()
    run(*arguments, **options)
    return time.process_time() - started

tools, texts, timed = json.load(sys.stdin)
encoder = OnnxEncoder()
retriever = Retriever([Tool(**tool) for tool in tools], encoder=encoder)
result = {"rankings": [[hit.tool.id for hit in retriever.search(text, 10)] for text in texts]}
result["cpu_s"] = time.process_time()
import psutil
result["resident_mb"] = psutil.Process().memory_info().rss / 1e6
if timed:
    bare, searches = [], []
    for text in texts:
        bare.append(seconds(encoder.encode, [text], query=True))
        searches.append(seconds(retriever.search, text, 10))
    result["against_encoder"] = median(searches) / median(bare)
json.dump(result, sys.stdout)
"""


@contextmanager
def released_source() -> Iterator[Path]:
    archive = subprocess.check_output(["git", "archive", COMMIT, SOURCE], cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
        yield Path(folder, SOURCE)


def measure(source: Path, tools: Sequence[Tool], texts: Sequence[str], *, timed: bool = False) -> Any:
    """The top ten for each text, and the process's CPU time and memory by then."""
    fields = ("name", "description", "input_schema", "source", "id")
    job = json.dumps([[{name: getattr(tool, name) for name in fields} for tool in tools], texts, timed])
    environment = os.environ | {"PYTHONPATH": str(source)}
    return json.loads(
        subprocess.check_output([sys.executable, "-c", _PROGRAM], input=job.encode(), env=environment)
    )
