import asyncio
import contextvars
import functools
import socket
import sys
import threading
from datetime import date

import numpy as np
import pytest
from pydantic import BaseModel

from support.mcp_servers import reference, write_config
from toolrank import Injected, Retriever, Tool, Toolbox, ToolCall, ToolResult, UsageError, tool
from toolrank._calls.arguments import checked_arguments


def add(a: int, b: int = 1):
    """Add two numbers."""
    return a + b


async def shout(text: str):
    await asyncio.sleep(0)
    return text.upper()


@pytest.fixture(params=["call", "acall"])
def call(request):
    if request.param == "call":
        return Toolbox.call
    return lambda *args, **kwargs: asyncio.run(Toolbox.acall(*args, **kwargs))


def test_sync_and_async_functions_run_from_either_side(call):
    @functools.wraps(shout)
    def wrapped(text):
        return shout(text)

    def count():
        yield from (1, 2)

    async def acount():
        yield 3

    box = Toolbox([add, shout, tool(wrapped, name="wrapped"), count, acount])
    assert call(box, "add", {"a": 2}) == ToolResult(({"type": "text", "text": "3"},))
    assert call(box, "shout", '{"text": "hi"}').text == call(box, "wrapped", {"text": "hi"}).text == "HI"
    assert [call(box, "count", "").text, call(box, "acount", None).text] == ["[1,2]", "[3]"]


class Trip(BaseModel):
    on: date


def test_arguments_arrive_as_the_declared_types():
    def book(trip: Trip, /, seats: int = 1, *, note=""):
        return [trip.on.year, seats, note]

    assert Toolbox([book]).call("book", {"trip": {"on": "2031-05-04"}, "seats": "2"}).text == '[2031,2,""]'


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({}, "a: Field required"),
        ({"a": "many"}, "a: Input should be a valid integer"),
        ({"a": 1, "c": 2}, "c: Extra inputs"),
        ('{"a": ', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("[1]", "must be a JSON object"),
    ],
    ids=range(6),
)
def test_bad_arguments_return_the_problem_and_the_schema(call, arguments, problem):
    result = call(Toolbox([add]), "add", arguments)
    assert result.is_error
    assert problem in result.text
    assert '"required":["a"]' in result.text


@pytest.mark.parametrize("fail", [lambda: 1 / 0, lambda: next(iter(())), lambda: sys.exit(2)])
def test_any_failure_is_an_error_result(call, fail):
    async def afail():
        fail()

    box = Toolbox([tool(fail, name="fail"), afail, shout])
    for name in ("fail", "afail"):
        result = call(box, name)
        assert result.is_error
        assert result.text.startswith(f"{name} failed: ")
    assert call(box, "shout", {"text": "on"}).text == "ON"


def test_names_resolve_by_id_or_when_unique():
    box = Toolbox([tool(add, source="maths"), tool(add, source="sums"), tool(shout, source="text")])
    assert box.call("sums/add", {"a": 1}).text == "2"
    assert box.call("shout", {"text": "a"}).text == "A"
    assert box.call("add", {"a": 1}).text.endswith("maths/add, sums/add")
    assert box.call("Shuot") == ToolResult.error("There is no tool named 'Shuot'. Did you mean: text/shout?")
    assert box.call("zzz") == ToolResult.error("There is no tool named 'zzz'.")


def test_duplicates_are_refused_naming_both():
    box = Toolbox([add])
    with pytest.raises(UsageError, match=r"\.add \(line \d+\) and .*\.shout \(line \d+\)"):
        box.add([shout, tool(shout, name="add")])
    assert [each.id for each in box] == ["add"]
    with pytest.raises(UsageError, match="no code to run"):
        box.add([Tool("plain")])


def test_the_tools_are_one_object_until_they_change():
    box = Toolbox([add])
    assert box.tools is box.tools
    box.add(shout)
    assert [each.id for each in box.tools] == ["add", "shout"]


def test_the_model_cannot_override_what_the_application_supplies(call):
    def whoami(user: Injected[str], role: Injected[str] = "guest"):
        return f"{user} {role}"

    def loose(user: Injected[str], **rest):
        return [user, rest]

    box = Toolbox([whoami, functools.partial(loose, token="t")], inject={"user": "ada", "unused": 1})
    assert call(box, "whoami").text == "ada guest"
    assert call(box, "whoami", inject={"user": "bo", "role": "admin"}).text == "bo admin"
    assert call(box, "whoami", {"user": "root"}).is_error
    assert call(box, "loose", {"user": "root", "token": "x", "n": 1}).text == '["ada",{"token":"t","n":1}]'
    with pytest.raises(UsageError, match="needs 'user': pass inject="):
        call(Toolbox([whoami]), "whoami")


@pytest.mark.parametrize("is_async", [False, True])
def test_only_approved_calls_run(call, is_async):
    ran, asked = [], []

    def pay(amount: int):
        ran.append(amount)

    def approve(request, target):
        asked.append((request, target.id))
        return {1: True, 2: False, 3: "Too much.", 4: None}[request.arguments["amount"]]

    async def aapprove(request, target):
        return approve(request, target)

    box = Toolbox([tool(pay, source="bank")], approve=aapprove if is_async else approve)
    results = [call(box, "pay", {"amount": amount}, id="c1") for amount in ("1", 2, 3, 4, 5, "invalid")]
    assert ran == [1]
    assert [result.is_error for result in results] == [False] + [True] * 5
    assert results[2].text.endswith("did not run. Too much.")
    assert asked[0] == (ToolCall("pay", {"amount": 1}, "c1"), "bank/pay")
    assert len(asked) == 5


@pytest.mark.anyio
async def test_a_sync_function_does_not_block_the_loop():
    barrier = threading.Barrier(2, timeout=5)
    async with Toolbox([tool(lambda: barrier.wait(), name="meet")]) as box:
        results = await asyncio.gather(box.acall("meet"), box.acall("meet"))
    assert sorted(result.text for result in results) == ["0", "1"]


@pytest.mark.anyio
async def test_cancelling_a_call_cancels_the_function():
    started, cancelled = asyncio.Event(), []

    async def hang():
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.append(True)

    task = asyncio.create_task(Toolbox([hang]).acall("hang"))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert cancelled


@pytest.mark.anyio
async def test_sync_calls_share_one_loop_and_see_the_context_even_inside_a_running_loop():
    user = contextvars.ContextVar("user")
    user.set("ada")
    loops = set()

    async def whoami():
        loops.add(asyncio.get_running_loop())
        return user.get()

    with Toolbox([whoami]) as box:
        assert box.call("whoami").text == box.call("whoami").text == "ada"
    assert len(loops) == 1


def test_results_as_text():
    value = {"trip": Trip(on=date(2031, 5, 4)), "n": np.arange(2), "é": None}
    assert ToolResult.of(value).text == '{"trip":{"on":"2031-05-04"},"n":[0,1],"é":null}'
    assert ToolResult.of(["\udc80"]).text == r"['\udc80']"
    image = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
    note = {"type": "resource", "resource": {"uri": "note://1", "text": "hello"}}
    assert ToolResult.of(ToolResult((image, note))).text == "[image: image/png]\nhello"
    assert ToolResult(structured_content={"a": 1}).text == '{"a":1}'


def test_a_schema_is_checked_without_fetching_its_references():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        remote = {"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"}
        target = Tool("t", input_schema={"properties": {"n": {"type": "integer"}, "far": remote}})
        checked_arguments(target, {"n": 1, "far": 1})
        with pytest.raises(UsageError, match=r"n: 'x+ \.\.\. x+' is not of type 'integer'"):
            checked_arguments(target, {"n": "x" * 5000, "far": 1})
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_retriever_takes_a_toolbox():
    hits = Retriever(Toolbox([add, shout]), mode="keyword").search("two numbers", k=1)
    assert [hit.tool.id for hit in hits] == ["add"]


@pytest.mark.anyio
async def test_a_servers_tools_are_validated_approved_and_run(tmp_path):
    config = write_config(tmp_path, time=reference("time"))

    def approve(request, target):
        return request.arguments["timezone"] != "Europe/Paris"

    async with Toolbox([add], sources=config, approve=approve) as box:
        assert '"Asia/Tokyo"' in (await box.acall("get_current_time", {"timezone": "Asia/Tokyo"})).text
        assert box.tools is box.tools
        assert {each.id for each in box} == {"add", "time/get_current_time", "time/convert_time"}
        assert not box.call("time/get_current_time", '{"timezone": "UTC"}').is_error
        assert "not approved" in box.call("get_current_time", {"timezone": "Europe/Paris"}).text
        assert box.call("get_current_time", "").text.startswith("Invalid arguments for time/get_current_time")
    assert "closed" in box.call("get_current_time", {"timezone": "UTC"}).text
