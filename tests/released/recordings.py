"""Conversations that version 0.1 had with the scripted model, and the programs that carry them on.

They are users' data, so never regenerate them. `git show 36b3693:tests/released/record.py` shows how they
were made, on 769b93c.
"""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

from support.routes import ROUTES
from toolrank import Retriever, Tool
from toolrank._store.local import local_cache

WRITTEN = Path(__file__).with_name("0.1")
HOSTED = "hosted"
"""In place of a way of loading: code that was written for the vendor's own search."""
_SEARCHES = {
    "claude": {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"},
    "responses": {"type": "tool_search"},
}


def _lines(name):
    return [json.loads(line) for line in (WRITTEN / f"{name}.jsonl").read_text().splitlines()]


def recording(name, case):
    """What the application held, the ledger, the model's memory, and what the last request offered."""
    return next(record for record in _lines(name) if record["case"] == case)


def tools():
    return [Tool(**fields) for fields in _lines("tools")]


def on(route, model, **fields):
    return replace(ROUTES[route], model=model, **fields)


def start(route, loading, run):
    options = {} if loading in (None, HOSTED) else {"loading": loading}
    program = route.start(tools(), run, retriever=Retriever(mode="keyword"), **options)
    if loading == HOSTED:
        deferred = [{**tool, "defer_loading": True} for tool in program.definitions]
        program.definitions = [_SEARCHES[route.api], *deferred]
    return program


def restore_ledger(record):
    for key, value in record["ledger"].items():
        local_cache().record(bytes.fromhex(key), value.encode(), 3600)


def prefix_digest(request, messages):
    """Of the listed tools and the first so many messages, as the provider's prompt cache reads them."""
    listed = [tool for tool in request.tools if not tool.get("defer_loading")]
    return hashlib.sha256(
        json.dumps([listed, request.messages[:messages]], sort_keys=True).encode()
    ).hexdigest()
