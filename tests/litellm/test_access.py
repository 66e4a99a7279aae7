"""The access filter on legacy functions, custom tools and background requests."""

import litellm
import pytest

from scripted_model import call, say
from support.conversations import REFUND
from support.litellm_sdk import install, post, receive  # noqa: F401
from toolrank import RemoteError, UsageError

DEFINITIONS = [
    {"name": name, "parameters": {"type": "object", "properties": {}}} for name in ("shell", "sql")
]
ASKED = [{"role": "user", "content": REFUND}]


@pytest.fixture(autouse=True)
def _filtered(install):  # noqa: F811
    install(allow=lambda tool: tool.name != "shell")


@pytest.mark.parametrize("entry", [litellm.completion, litellm.acompletion])
@pytest.mark.parametrize("stream", [False, True])
def test_legacy_functions_are_hidden_and_a_call_to_one_raises(model, entry, stream):
    fields = {"model": "openai/gpt-4.1", "messages": ASKED, "functions": DEFINITIONS, "stream": stream}
    model.script(call("sql", unseen=True), call("shell", unseen=True))
    assert post(entry, **fields)["choices"][0]["message"]["tool_calls"][0]["function"]["name"] == "sql"
    assert model.requests[0].body["functions"] == DEFINITIONS[1:]
    with pytest.raises(RemoteError, match="'shell'"):
        receive(entry, **fields)


def test_a_refused_custom_tool_is_neither_shown_nor_called(model):
    model.script(call("shell", unseen=True), say("I may not."))
    tools = [{"type": "custom", "name": name} for name in ("shell", "sql")]
    reply = post(litellm.responses, model="openai/gpt-5.4", input=REFUND, tools=tools)
    assert [item["type"] for item in reply["output"]] == ["message"]
    assert model.requests[0].visible == ["sql"]


def test_a_background_request_is_refused_if_any_of_its_tools_is(model):
    tools = [{"type": "function", **definition} for definition in DEFINITIONS]
    fields = {"model": "openai/gpt-5.4", "input": REFUND, "background": True}
    with pytest.raises(UsageError, match="background"):
        litellm.responses(**fields, tools=tools)
    litellm.responses(**fields, tools=tools[1:])
    assert [request.visible for request in model.requests] == [["sql"]]
