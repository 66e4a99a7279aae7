"""What tests of conversations share: a catalogue, requests and their calls, and readers of what was sent."""

import copy
import json
import re
import threading
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from toolrank import EncoderError, Retriever, Tool, load_tools

REFUND = "Refund the payment that this customer made"
EMAIL = "Send an email to Dana with the subject Hello"
PARCEL = "Track my parcel by its tracking number"
REFUND_CALL = ("create_refund", {"payment_id": "p1"})
EMAIL_CALL = ("send_email", {"to": ["dana@example.com"], "subject": "Hello", "body": "Hi"})
PARCEL_CALL = ("track_parcel", {"tracking_number": "t1"})


@cache
def catalogue():
    """A few hundred tools with unique names, and no source, as a framework would hold them."""
    loaded = load_tools(Path(__file__).parents[2] / "examples" / "catalogue")
    return tuple(Tool(tool.name, tool.description, tool.input_schema) for tool in loaded)


def offered(request):
    """The catalogue names that the model could use without searching, directly or through `call_tool`."""
    described = re.findall(r'\{\\*"name\\*":\\*"([\w-]+)\\*",\\*"description', request.text)
    names = dict.fromkeys([*request.visible, *described])
    return [name for name in names if name not in ("search_tools", "call_tool") and "tool_search" not in name]


def searches(request):
    """Whether the model's reply to this request has a search in it."""
    reply = {key: request.reply.get(key) for key in ("content", "output", "choices", "candidates")}
    return bool(re.search(r'"name": "search_tools"|"type": "tool_search_call"', json.dumps(reply)))


@contextmanager
def unchanged(*objects):
    """Wrap each call into an adapter in this, with what the application passes to it."""
    before = copy.deepcopy(objects)
    yield
    assert objects == before, "the caller's objects were mutated"


def wait_for_learning():
    for thread in threading.enumerate():
        if thread.name == "toolrank-learn":
            thread.join(10)


class Pupil:
    """Ranks by keywords, and notes what it is taught."""

    def __init__(self):
        ranker = Retriever(mode="keyword")
        self.search, self.asearch = ranker.search, ranker.asearch
        self.lessons = []

    def learn(self, request, tool_ids, *, caller="", from_use=False):
        self.lessons.append((request, list(tool_ids)))


class DownRetriever:
    def search(self, query, k=None, **options):
        raise EncoderError("the encoder is down")
