"""The LangChain agents whose threads are recorded on a released version, and carried on by today's.

To record them, run this with the Python of an environment that has that version. It reaches no network.

    PYTHONPATH=tests:tests/scripted-model/src PYTHON -m support.langchain_released
"""

import json
import os
from dataclasses import replace
from pathlib import Path

from scripted_model import ScriptedModel, parallel, say, search, use
from support import released
from support.conversation_suite import EMAIL, PARCEL, PARCEL_CALL, REFUND, REFUND_CALL, offered
from support.routes import ROUTES
from toolrank import Retriever, Tool

RECORDING = Path(__file__).parents[1] / "langgraph" / "769b93c.jsonl"
_CLAUDE = ROUTES["langgraph on claude"]
CASES = {
    "claude opus 5.5": (_CLAUDE, None),
    "claude sonnet 5.5": (replace(_CLAUDE, model="claude-sonnet-5-5"), None),
    "claude sonnet 4.6": (replace(_CLAUDE, model="claude-sonnet-4-6"), None),
    "claude bind": (_CLAUDE, "bind"),
    "claude dispatch": (_CLAUDE, "dispatch"),
    "responses": (ROUTES["langgraph on responses"], None),
    "chat": (ROUTES["langgraph on chat"], None),
}
# Later versions correct the first one's schema, and always list the second.
_TREATED_ANEW = [Tool("ring_bell", "Ring the bell", {"type": "object"}), Tool("write_todos", "Xylophone")]


def start(case, run=lambda name, arguments: "ok"):
    route, loading = CASES[case]
    more, pinned = (_TREATED_ANEW, ["ring_bell"]) if route.api == "claude" else ([], [])
    options = {"retriever": Retriever(mode="keyword"), "loading": loading, "pinned": pinned}
    return route.start([*released.tools(), *more], run, **options)


def record(model, case):
    model.reset()
    conversation = start(case).open()
    model.script(use(*REFUND_CALL), say("Done."))
    conversation.held = {"configurable": {"thread_id": "1", "checkpoint_ns": ""}}
    conversation.program.graph.invoke({"messages": [REFUND, f"Yes: {REFUND}"]}, conversation.held)
    model.script(parallel(search(PARCEL), search(EMAIL)), use(*PARCEL_CALL), say("Done."))
    conversation.send(PARCEL)
    model.check()
    last = model.requests[-1]
    return {
        "case": case,
        "held": conversation.save(),
        "model": model.memory | {"histories": {}},
        "offered": offered(last),
        "messages": len(last.messages),
        "prefix": released.prefix_digest(last, len(last.messages)),
    }


if __name__ == "__main__":
    with ScriptedModel() as scripted:
        os.environ.update(scripted.environment)
        records = [json.dumps(record(scripted, case), separators=(",", ":")) for case in CASES]
    RECORDING.write_text("\n".join([*records, ""]))
