"""Run on a release: writes to every table of a store and to the local cache, and prints what it holds."""

import json
import sys
from contextlib import suppress

import numpy as np

from support.encoders import WordEncoder
from toolrank import OnnxEncoder, Retriever
from toolrank._cli import main
from toolrank._learning.head import head_key, head_to_bytes
from toolrank._store import open_store
from toolrank._store.local import local_cache

# Nothing but the examples, or the head, connects these to a tool.
TAUGHT, ADAS, TRAINED = (
    "make the gremlins happy",
    "the usual for a rainy day",
    "buy a new sofa",
)


def contents(store):
    caches = (store, local_cache())
    return {
        "tools": [tool.to_dict() for tool in store.tools()],
        "sources": [[one.name, one.config, one.tool_count, str(one.updated_at)] for one in store.sources()],
        "examples": [[one.request, one.tool_id, one.caller, one.origin] for one in store.examples()],
        "usage": [[one.caller, one.tool_id, one.calls, one.failures] for one in store.usage()],
        "ledger": [cache.recall([b"chat"])[b"chat"].hex() for cache in caches],
        "vectors": [cache.get_vectors("model", [b"text"])[b"text"].tolist() for cache in caches],
    }


def fill(location, tools, config, spec, api_url):
    for inputs in ([tools, config], [spec, "--base-url", api_url]):
        with suppress(SystemExit):
            main(["ingest", *inputs, "--store", location])
    retriever = Retriever(store=location)
    retriever.learn(TAUGHT, ["payments/create_refund"])
    retriever.learn(ADAS, ["shop/get_order"], caller="adá")
    Retriever(store=location, encoder=WordEncoder("words")).prepare()
    Retriever(retriever.tools, encoder=WordEncoder("words, cached")).prepare()

    # Training takes hundreds of requests. This head turns one request towards the time server.
    encoder = OnnxEncoder()
    request, goal = encoder.encode([TRAINED, "get the current time in a time zone"], query=True)
    head = 10 * np.outer(goal / np.linalg.norm(goal), request / np.linalg.norm(request))
    with open_store(location) as store:
        store.save_head(head_key(encoder.name, "adá"), head_to_bytes(head))
        store.record_usage("payments/create_refund", caller="adá", failed=True)
        for cache in (store, local_cache()):
            cache.record(b"chat", b"\x00shown\xff", 3600)
            cache.put_vectors("model", {b"text": np.array([0.5, -2], np.float32)})
        return contents(store)


if __name__ == "__main__":
    print(json.dumps(fill(*sys.argv[1:])))
