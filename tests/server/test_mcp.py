import json

import pytest

from support.mcp_servers import PIXEL
from support.servers import definitions, text_of

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["auto", "legacy"])
async def client(request, server):
    async with server.mcp(mode=request.param) as client:
        assert (client.protocol_version >= "2026") == (request.param == "auto")
        yield client


async def test_reads_can_be_approved_apart_from_writes(client):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert {name: tool.annotations.read_only_hint for name, tool in tools.items()} == {
        "search_tools": True,
        "call_read_only_tool": True,
        "call_tool": False,
        "read_result": True,
    }
    assert list(tools["search_tools"].input_schema["properties"]) == ["query", "k", "source"]
    assert tools["call_tool"].input_schema["properties"]["arguments"]["additionalProperties"] is True
    assert all(tool.meta["anthropic/alwaysLoad"] for tool in tools.values())
    refused = await client.call_tool("call_read_only_tool", {"name": "scripted/echo", "arguments": {}})
    assert (refused.is_error, "not marked read-only" in text_of(refused)) == (True, True)


async def test_a_search_shows_schemas_and_upstream_hints(client):
    found = definitions(await client.call_tool("search_tools", {"query": "delete a file", "k": 2}))
    assert len(found) == 2
    assert (found[0]["id"], found[0]["annotations"]["destructiveHint"]) == ("files/delete_file", True)
    assert found[0]["input_schema"]["properties"]


async def test_a_search_that_finds_nothing_says_what_there_is(client):
    text = text_of(await client.call_tool("search_tools", {"query": "xylophone"}))
    assert text.startswith("No tool matches")
    assert "payments" in text


async def test_a_tool_is_called_by_id_or_by_the_name_that_a_search_showed(client):
    shown = definitions(await client.call_tool("search_tools", {"query": "twin/echo"}))[0]
    assert shown["name"] not in ("echo", shown["id"])
    for name in (shown["name"], shown["id"]):
        result = await client.call_tool("call_tool", {"name": name, "arguments": {"a": 1}})
        assert json.loads(text_of(result)) == {"a": 1}


async def test_arguments_may_be_a_string_empty_or_beside_the_name(client):
    for given, received in [
        ({"arguments": '{"a": 1}'}, {"a": 1}),
        ({"arguments": ""}, {}),
        ({"a": 1}, {"a": 1}),
    ]:
        result = await client.call_tool("call_tool", {"name": "scripted/echo", **given})
        assert json.loads(text_of(result)) == received


async def test_results_pass_through(client):
    result = await client.call_tool(
        "call_tool", {"name": "scripted/picture", "arguments": {"times": 200_000}}
    )
    assert (result.content[0].type, result.content[0].data) == ("image", PIXEL * 200_000)
    assert (result.structured_content, result.meta["a"]) == ({"width": 1}, "b")
    assert (await client.call_tool("call_tool", {"name": "scripted/fail"})).is_error


async def test_a_mistake_gets_an_answer_that_a_model_can_act_on(client):
    for tool, arguments, advice in [
        ("call_tool", {"name": "create_refund", "arguments": {"id": 1}}, '"required":["payment_id"]'),
        ("call_tool", {"name": "create_refnd"}, "Did you mean: payments/create_refund"),
        ("call_tool", {"name": "echo"}, "2 tools are named"),
        ("call_tool", {"name": 7}, "call_tool takes"),
        ("search_tools", {}, "search_tools takes"),
        ("create_refund", {}, "call_tool"),
    ]:
        result = await client.call_tool(tool, arguments)
        assert (result.is_error, advice in text_of(result)) == (True, True), text_of(result)
