"""The access filter on calls that are not to planned functions: custom, legacy and in the background."""

import openai
import pytest

from support.canned import canned_client
from support.conversations import REFUND
from support.openai_apps import chat_functions, functions, user
from support.routes.event_loop import wait_for
from toolrank import RemoteError, Retriever, ToolrankWarning, UsageError
from toolrank_openai import with_tool_search

each_length = pytest.mark.parametrize("count", [0, 2, 100])
each_delivery = pytest.mark.parametrize("stream", [False, True])
CUSTOM = [{"type": "custom", "name": "shell", "description": "Risky"}, {"type": "custom", "name": "sql"}]
LEGACY = [{"name": "shell", "description": "Risky"}, {"name": "sql"}]


def serving(*replies, sdk=openai.OpenAI, **options):
    """A client whose server sends these bodies, or lists of events, in turn; and the bodies that it gets."""
    client, sent = canned_client(sdk, replies)
    # By description, which a call does not carry.
    options = {"allow": lambda tool: tool.description != "Risky", **options}
    return with_tool_search(client, retriever=Retriever(mode="keyword"), **options), sent


def completion(stream, *deltas, **message):
    if not stream:
        return {"id": "c", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
    parts = [*({"delta": delta} for delta in deltas or [message]), {"delta": {}, "finish_reason": "stop"}]
    return [{"id": "c", "choices": [{"index": 0, **part}]} for part in parts]


def response(stream, *output, **fields):
    whole = {"id": "resp_1", "status": "completed", "output": list(output), **fields}
    if not stream:
        return whole
    steps = [(at, item, step) for at, item in enumerate(output) for step in ("added", "done")]
    return [
        {"type": "response.created", "response": {**whole, "output": []}},
        *({"type": f"response.output_item.{step}", "output_index": at, "item": it} for at, it, step in steps),
        {"type": "response.completed", "response": whole},
    ]


def item(name, kind="custom_tool_call", **fields):
    written = {"input": "x"} if kind == "custom_tool_call" else {"arguments": "{}"}
    return {"type": kind, "id": f"id_{name}", "call_id": f"call_{name}", "name": name, **written, **fields}


def chat_call(name, index=0):
    return {"index": index, "id": f"call_{name}", "type": "custom", "custom": {"name": name, "input": "x"}}


def seen(reply):
    """All that the application gets, as text."""
    parts = reply if isinstance(reply, openai.Stream) else [reply]
    return "".join(part.model_dump_json(warnings=False) for part in parts)


def chat_customs(count):
    customs = [{"type": "custom", "custom": definition} for definition in LEGACY]
    return [*customs, *chat_functions()[:count]]


@each_length
@each_delivery
def test_a_refused_custom_tool_on_chat_is_neither_shown_nor_called(count, stream):
    client, sent = serving(*(completion(stream, tool_calls=[chat_call(name)]) for name in ("shell", "sql")))
    got = seen(
        client.chat.completions.create(
            model="gpt-5", messages=[user(REFUND)], tools=chat_customs(count), stream=stream
        )
    )
    assert ("shell" in got, "call_sql" in got) == (False, True)
    assert [tool["custom"]["name"] for tool in sent[0]["tools"] if "custom" in tool] == ["sql"]
    assert sent[1]["tools"] == sent[0]["tools"]
    called, answer = sent[1]["messages"][-2:]
    assert called["tool_calls"][0]["custom"] == {"name": "shell", "input": "x"}
    assert answer == {
        "role": "tool",
        "tool_call_id": "call_shell",
        "content": "You are not permitted to use shell.",
    }


@each_delivery
def test_in_shadow_mode_it_is_shown_and_still_not_called(stream):
    client, sent = serving(
        completion(stream, tool_calls=[chat_call("shell"), chat_call("sql", 1)]), shadow=True
    )
    got = seen(
        client.chat.completions.create(
            model="gpt-5", messages=[user(REFUND)], tools=chat_customs(100), stream=stream
        )
    )
    assert ("shell" in got, "call_sql" in got) == (False, True)
    assert sent[0]["tools"] == chat_customs(100)


@each_length
@each_delivery
def test_a_refused_custom_tool_on_responses_is_neither_shown_nor_called(count, stream):
    client, sent = serving(response(stream, item("shell")), response(stream, item("sql")))
    got = seen(
        client.responses.create(
            model="gpt-5.4", input=REFUND, tools=[*CUSTOM, *functions()[:count]], stream=stream
        )
    )
    assert ("shell" in got, "call_sql" in got) == (False, True)
    assert [tool for tool in sent[0]["tools"] if tool["type"] == "custom"] == CUSTOM[1:]
    refusal = {"call_id": "call_shell", "output": "You are not permitted to use shell."}
    assert sent[1]["input"][-2:] == [item("shell"), {"type": "custom_tool_call_output", **refusal}]


@each_length
@pytest.mark.parametrize(
    "called",
    [
        item("shell", namespace="ops"),
        item("wipe", "function_call", namespace="ops"),
        item("wipe", "function_call"),
    ],
)
def test_a_namespace_with_a_custom_tool_is_filtered_too(count, called):
    wipe = {"type": "function", "name": "wipe", "description": "Risky"}
    ops = {"type": "namespace", "name": "ops", "description": "Operations", "tools": [*CUSTOM, wipe]}
    client, sent = serving(response(False, called), response(False, item("sql", namespace="ops")))
    got = client.responses.create(model="gpt-5.4", input=REFUND, tools=[ops, *functions()[:count]])
    assert [one.name for one in got.output] == ["sql"]
    assert sent[0]["tools"][0] == {**ops, "tools": CUSTOM[1:]}


def test_a_custom_call_cannot_reach_a_refused_function():
    client, _ = serving(response(False, item("shell")), response(False))
    tools = [{"type": "function", **definition} for definition in LEGACY]
    assert client.responses.create(model="gpt-5.4", input=REFUND, tools=tools).output == []


def test_a_function_that_was_set_aside_is_filtered_too():
    odd = {"type": "function", "name": "odd", "description": "Risky", "parameters": {"type": "string"}}
    client, sent = serving(response(False, item("odd", "function_call")), response(False))
    with pytest.warns(ToolrankWarning, match="odd"):
        assert client.responses.create(model="gpt-5.4", input=REFUND, tools=[odd, CUSTOM[1]]).output == []
    assert sent[0]["tools"] == CUSTOM[1:]


def test_a_model_that_insists_when_no_tool_is_left_is_never_sent_a_bare_tool_choice():
    client, sent = serving(*[response(False, item("shell"))] * 7)
    assert (
        client.responses.create(model="gpt-5.4", input=REFUND, tools=CUSTOM[:1], tool_choice="auto").output
        == []
    )
    assert [body.keys() for body in sent] == [{"model", "input"}] * 7


@each_delivery
def test_legacy_functions_are_hidden_and_a_call_to_one_raises(stream):
    def calling(name):
        pieces = ({"function_call": {"name": piece}} for piece in (name[:1], name[1:]))
        return completion(stream, *pieces, function_call={"name": name, "arguments": "{}"})

    client, sent = serving(calling("sql"), calling("shell"))
    fields = {"model": "gpt-4.1", "messages": [user(REFUND)], "functions": LEGACY, "stream": stream}
    assert 'ql"' in seen(client.chat.completions.create(**fields))
    assert sent == [{**fields, "functions": LEGACY[1:]}]
    with pytest.raises(RemoteError, match=r"'shell'.*`allow`"):
        next(iter(client.chat.completions.create(**fields)))


def test_legacy_functions_in_other_cases():
    fields = {"model": "gpt-4.1", "messages": [user(REFUND)]}
    client, sent = serving(completion(False, content="No."))
    client.chat.completions.create(**fields, functions=LEGACY[:1], function_call="auto")
    with pytest.raises(UsageError, match="not both"):
        client.chat.completions.create(**fields, functions=LEGACY, tools=chat_functions())
    assert sent == [fields]
    unfiltered, sent = serving(completion(False, function_call={"name": "shell"}), allow=None)
    assert "shell" in seen(unfiltered.chat.completions.create(**fields, functions=LEGACY))
    assert sent == [{**fields, "functions": LEGACY}]


FETCHES = {
    "create": lambda client, stream: client.responses.create(
        model="gpt-5.4", input=REFUND, tools=CUSTOM, background=True, stream=stream
    ),
    "retrieve": lambda client, stream: client.responses.retrieve("resp_1", stream=stream),
    "cancel": lambda client, stream: client.responses.cancel("resp_1"),
}


@pytest.mark.parametrize("kind", ["function_call", "custom_tool_call"])
@pytest.mark.parametrize("tools", [CUSTOM, CUSTOM[1:]], ids=["revoked since", "hidden"])
@pytest.mark.parametrize(
    ("how", "stream"),
    [(how, stream) for how in FETCHES for stream in (False, True) if (how, stream) != ("cancel", True)],
)
def test_a_background_response_that_calls_a_refused_tool_raises(how, stream, tools, kind):
    client, sent = serving(
        *(response(stream, item(name, kind), background=True, tools=tools) for name in ("sql", "shell"))
    )
    assert "call_sql" in seen(FETCHES[how](client, stream))
    assert (sent[0]["tools"] == CUSTOM[1:]) if how == "create" else (sent == [None])
    got = []
    with pytest.raises(RemoteError, match=r"'shell'.*`allow`"):
        got.extend(FETCHES[how](client, stream))
    assert [event.type for event in got] == ["response.created"] * stream


def test_a_stream_that_is_resumed_within_a_refused_call_shows_none_of_it():
    *_, done, ending = response(True, item("shell"), background=True, tools=CUSTOM[1:])
    delta = {"type": "response.custom_tool_call_input.delta", "output_index": 0, "delta": "x"}
    client, _ = serving([delta, done, ending], sdk=openai.AsyncOpenAI)

    async def first_event():
        return await anext(aiter(await client.responses.retrieve("resp_1", stream=True, starting_after=2)))

    with pytest.raises(RemoteError, match="'shell'"):
        wait_for(first_event)


def test_a_foreground_response_is_fetched_as_it_was_stored():
    client, _ = serving(response(False, item("search_tools", "function_call"), background=False, tools=[]))
    assert client.responses.retrieve("resp_1").output[0].name == "search_tools"
