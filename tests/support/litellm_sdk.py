"""Calling LiteLLM's SDK, sync or async, from sync tests."""

import inspect
import json

import litellm
import pytest

from support.routes.event_loop import wait_for
from toolrank import Retriever
from toolrank._dialects import claude_events
from toolrank_litellm import ToolrankCallback

_CALLBACK_LISTS = [name for name in vars(litellm) if name.endswith(("_callback", "callbacks"))]


@pytest.fixture
def install(model, monkeypatch, tmp_path):
    """`install(**options)` makes a new callback the only one, and returns it."""
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))
    for name in _CALLBACK_LISTS:
        if isinstance(getattr(litellm, name), list):
            monkeypatch.setattr(litellm, name, [])

    def install(**options):
        litellm.callbacks = [ToolrankCallback(**{"retriever": Retriever(mode="keyword"), **options})]
        return litellm.callbacks[0]

    return install


@pytest.fixture(autouse=True)
def nothing_is_refused(model):
    """LiteLLM answers some refusals by editing the request and trying again, which would hide them."""
    yield
    assert {request.refusal for request in model.requests if request.refusal} <= {"Scripted failure."}


def receive(entry, *args, **kwargs):
    """An entry point's reply, or the list of its stream's chunks."""

    async def call():
        reply = await entry(*args, **kwargs)
        return [chunk async for chunk in reply] if kwargs.get("stream") else reply

    if inspect.iscoroutinefunction(entry):
        return wait_for(call)
    reply = entry(*args, **kwargs)
    return list(reply) if kwargs.get("stream") else reply


def post(entry, *args, **kwargs):
    """The reply as JSON. A stream is put together as LiteLLM's users do it."""
    reply = receive(entry, *args, **kwargs)
    if not kwargs.get("stream"):
        return plain(reply)
    if isinstance(reply[0], bytes):
        lines = b"".join(reply).splitlines()
        return claude_events.assemble([json.loads(line[5:]) for line in lines if line.startswith(b"data:")])
    return plain(
        reply[-1].response if hasattr(reply[-1], "response") else litellm.stream_chunk_builder(reply)
    )


def plain(reply):
    return (
        reply if isinstance(reply, dict) else reply.model_dump(mode="json", exclude_none=True, warnings=False)
    )
