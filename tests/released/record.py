"""Record conversations on a released version, for `test_released_conversations.py` to carry on.

Run it with the Python of an environment that has that version installed. It reaches no network.

    PYTHONPATH=tests:tests/scripted-model/src PYTHON tests/released/record.py tests/released/769b93c.jsonl
"""

import json
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from scripted_model import ScriptedModel, say, use
from support.conversation_suite import EMAIL, PARCEL, PARCEL_CALL, REFUND, REFUND_CALL, offered
from support.released import CASES, prefix_digest, start


def record(model, name, cache):
    model.reset()
    os.environ["TOOLRANK_CACHE_DIR"] = str(cache)
    conversation = start(name).open()
    # The second turn needs a search, except on Chat Completions, where each message had its own preload.
    for text, steps in [
        (REFUND, [use(*REFUND_CALL)]),
        (PARCEL, [use(*PARCEL_CALL, query=PARCEL)]),
        (EMAIL, []),
    ]:
        model.script(*steps, say("Done."))
        conversation.send(text)
    model.check()
    with closing(sqlite3.connect(cache / "cache-1.sqlite3")) as database:
        has_ledger = database.execute("SELECT 1 FROM sqlite_master WHERE name = 'toolrank_ledger'").fetchone()
        rows = database.execute("SELECT key, value FROM toolrank_ledger").fetchall() if has_ledger else []
    last = model.requests[-1]
    # Only the last stored response will be continued.
    histories = {id: items for id, items in model.memory["histories"].items() if id == conversation.held[-1]}
    return {
        "case": name,
        "held": conversation.save(),
        "ledger": {key.hex(): value.decode() for key, value in rows},
        "model": model.memory | {"histories": histories},
        "offered": offered(last),
        "messages": len(last.messages),
        "prefix": prefix_digest(last, len(last.messages)),
    }


def main(path):
    with ScriptedModel() as model, tempfile.TemporaryDirectory() as folder:
        os.environ.update(model.environment)
        records = [record(model, name, Path(tempfile.mkdtemp(dir=folder))) for name in CASES]
    Path(path).write_text("".join(json.dumps(one, separators=(",", ":")) + "\n" for one in records))


if __name__ == "__main__":
    main(sys.argv[1])
