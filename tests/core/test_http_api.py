import email
import gzip
import itertools
import json
import logging
import threading
from contextlib import aclosing
from urllib.parse import parse_qsl

import pytest

from support.specs import STRING, body, operation, parameter, record, recording_api
from toolrank import Tool, UsageError, load_tools
from toolrank._calls.http import HttpApi
from toolrank._sources.files import tools_from_document

pytestmark = pytest.mark.anyio

FORM = "application/x-www-form-urlencoded"
LIST, OBJECT = ["a", "b,c"], {"x": 1, "y": True}
PING = operation("get", "/ping")


@pytest.fixture(scope="module")
def running_api():
    with recording_api() as api:
        yield api


@pytest.fixture
def api(running_api):
    running_api.reset()
    return running_api


@pytest.fixture
def call(api):
    async def call(tool, arguments=None, base="/v1", **options):
        async with aclosing(HttpApi(api.url + base, **{"allow_writes": True} | options)) as client:
            return await client.call(tool, arguments or {})

    return call


@pytest.fixture
def sent(api, call):
    async def sent(*arguments, **options):
        result = await call(*arguments, **options)
        assert not result.is_error, result.text
        return api.received[-1]

    return sent


@pytest.mark.parametrize(
    ("location", "style", "explode", "value", "expected"),
    [
        ("path", None, None, "a/b?c#d é", "/a%2Fb%3Fc%23d%20%C3%A9"),
        ("path", None, None, 7.0, "/7"),
        ("path", "simple", False, OBJECT, "/x,1,y,true"),
        ("path", "simple", True, OBJECT, "/x=1,y=true"),
        ("path", "label", False, LIST, "/.a,b%2Cc"),
        ("path", "label", True, LIST, "/.a.b%2Cc"),
        ("path", "matrix", None, LIST, "/;p=a,b%2Cc"),
        ("path", "matrix", True, LIST, "/;p=a;p=b%2Cc"),
        ("path", "matrix", True, OBJECT, "/;x=1;y=true"),
        ("query", None, None, "a&b=c+", "/?p=a%26b%3Dc%2B"),
        ("query", None, None, None, "/"),
        ("query", None, None, LIST, "/?p=a&p=b%2Cc"),
        ("query", None, None, OBJECT, "/?x=1&y=true"),
        ("query", "form", False, OBJECT, "/?p=x,1,y,true"),
        ("query", "spaceDelimited", None, LIST, "/?p=a%20b%2Cc"),
        ("query", "pipeDelimited", None, LIST, "/?p=a%7Cb%2Cc"),
        ("query", "deepObject", True, OBJECT, "/?p%5Bx%5D=1&p%5By%5D=true"),
    ],
)
async def test_styles_in_the_url(sent, location, style, explode, value, expected):
    declared = {key: item for key, item in {"style": style, "explode": explode}.items() if item is not None}
    tool = operation("get", "/{p}" if location == "path" else "/", parameter("p", location, **declared))
    assert (await sent(tool, {"p": value})).target == "/v1" + expected


async def test_headers_cookies_and_json_parameters(sent):
    tool = operation(
        "get",
        "/x?beta=true#variant",
        parameter("X-List", "header"),
        parameter("c", "cookie"),
        {"name": "q", "in": "query", "content": {"application/json": {}}},
    )
    request = await sent(tool, {"X-List": [1, 2], "c": "a; b=c", "q": [1]}, headers={"Cookie": "sid=1"})
    assert request.target == "/v1/x?beta=true&q=%5B1%5D"
    assert (request.headers["X-List"], request.headers["Cookie"]) == ("1,2", "sid=1; c=a%3B%20b%3Dc")


async def test_clashing_and_illegal_names_are_routed_back(sent):
    parameters = [parameter(name, "query") for name in ("id", "at<", "at_lt")]
    tool = operation("put", "/x/{id}", *parameters, requestBody=body(record(id=STRING, note=STRING)))
    request = await sent(
        tool, {"id": 1, "query_id": 2, "query_at_lt": 3, "at_lt": 4, "body_id": 5, "note": None}
    )
    assert request.target == "/v1/x/1?id=2&at%3C=3&at_lt=4"
    assert json.loads(request.body) == {"id": 5, "note": None}


@pytest.mark.parametrize(
    ("declared", "arguments", "expected"),
    [
        (body({"type": "array"}), {"body": ["é"]}, '["é"]'.encode()),
        (body(STRING), {"body": "X"}, b'"X"'),
        (body(record(a=STRING), "application/merge-patch+json"), {}, b"{}"),
        (body(record(a=STRING) | {"additionalProperties": True}), {"b": 1}, b'{"b":1}'),
        (body(STRING, "text/csv"), {"body": "a,b"}, b"a,b"),
        (body({"format": "binary"}, "image/png"), {"body": "data:;base64,AP8="}, b"\0\xff"),
        (body({"type": "object"}, FORM), {"body": {"to": ["+1", "2"]}}, b"to=%2B1&to=2"),
    ],
)
async def test_bodies(sent, declared, arguments, expected):
    request = await sent(operation("post", "/x", requestBody=declared), arguments)
    assert (request.body, [request.headers["Content-Type"]]) == (expected, list(declared["content"]))


async def test_multipart(sent):
    schema = record(notes={"type": "array", "items": {"format": "binary"}}, options={}, tags={})
    tool = operation("post", "/x", requestBody=body(schema, "multipart/form-data"))
    arguments = {
        "notes": ["./a.txt", "data:image/png;name=b.png;base64,AP8="],
        "options": OBJECT,
        "tags": [1],
    }
    request = await sent(tool, arguments, headers={"Content-Type": "application/json"})
    message = email.message_from_bytes(
        f"Content-Type: {request.headers['Content-Type']}\n\n".encode() + request.body
    )
    assert [
        (
            part.get_param("name", header="Content-Disposition"),
            part.get_filename(),
            part.get_payload(decode=True),
        )
        for part in message.get_payload()
    ] == [
        ("notes", "notes", b"./a.txt"),
        ("notes", "b.png", b"\0\xff"),
        ("options", None, b'{"x":1,"y":true}'),
        ("tags", None, b"1"),
    ]


async def test_swagger_2(sent):
    array = {"type": "array", "items": STRING}
    form = [
        {"name": "csv", "in": "query", **array},
        {"name": "multi", "in": "formData", "collectionFormat": "multi", **array},
    ]
    item = {
        "post": {"parameters": form},
        "put": {"parameters": [parameter("x", "body", schema=record(a={}))]},
    }
    post, put = tools_from_document({"swagger": "2.0", "paths": {"/x": item}}, source="api")
    request = await sent(post, {"csv": [1, 2], "multi": [3, 4]})
    assert (request.target, request.body) == ("/v1/x?csv=1,2", b"multi=3&multi=4")
    assert (await sent(put, {"a": 1})).body == b'{"a":1}'


async def test_forms_nest_as_stripe_reads_them(sent, test_data):
    tools = {tool.name: tool for tool in load_tools(test_data / "inputs/openapi/stripe-2022-3.0.yaml")}
    arguments = {"customer": "c", "items": [{"price": "p", "tax_rates": ["t"]}], "metadata": {"a": "b"}}
    request = await sent(tools["PostSubscriptions"], arguments, base="")
    assert (request.target, request.headers["Content-Type"]) == ("/v1/subscriptions", FORM)
    assert parse_qsl(request.body.decode()) == [
        ("customer", "c"),
        ("items[0][price]", "p"),
        ("items[0][tax_rates][0]", "t"),
        ("metadata[a]", "b"),
    ]
    request = await sent(tools["GetCharges"], {"created": {"gt": 1}}, base="")
    assert (request.target, request.body) == ("/v1/charges?created%5Bgt%5D=1", b"")


@pytest.mark.parametrize("method", ["post", "put", "patch", "delete", "options"])
async def test_writes_are_refused_by_default(api, method):
    async with aclosing(HttpApi(api.url)) as client:
        assert "--allow-writes" in (await client.call(operation(method, "/x"), {})).text
        assert (await client.call(operation("head", "/x"), {})).text == "HTTP 200 OK"
    assert [request.method for request in api.received] == ["HEAD"]


@pytest.mark.parametrize(
    ("path", "arguments"),
    [
        *(("/x/{p}/y", {"p": value}) for value in ("..", ".", "", None, "../a", "a\\..\\b", "%2e%2e", "..;")),
        ("/x/{p}{q}", {"p": ".", "q": "."}),
        ("/../admin", {}),
        ("/%2E%2e/admin", {}),
        ("/x", {"h": "a\r\nX-Other: b"}),
        ("/x", {"h": "\ud800"}),
        ("/x", {"unknown": 1}),
    ],
)
async def test_requests_that_are_refused(api, call, path, arguments):
    result = await call(operation("get", path, parameter("h", "header")), arguments)
    assert result.is_error
    assert api.received == []


async def test_nothing_moves_a_request_to_another_server(api, call, sent):
    with recording_api() as other:
        host = other.url.removeprefix("http://")
        for path in (f"{other.url}/x", f"//{host}/x", f"@{host}/x", f"\\\\{host}/x"):
            await sent(operation("get", path, servers=[{"url": other.url}]), base="")
        await sent(operation("get", "/{p}"), {"p": f"/{host}"}, base="")
        api.reply = lambda request: (307, {"Location": f"{other.url}/x?grant=1"}, [])
        assert f"to {other.url}/x. Redirects are not followed" in (await call(PING)).text
        async with aclosing(HttpApi(None)) as client:
            result = await client.call(operation("get", "/x", servers=[{"url": other.url}]), {})
        assert f"--base-url. The spec suggests {other.url}" in result.text
    assert (len(api.received), other.received) == (6, [])


async def test_nothing_overrides_what_was_configured(api, sent):
    """A tool file can hold any route, so these bypass the spec reader."""
    headers = ["x-key", "X_Key", "Authorization", "Host", "Cookie", "X-HTTP-Method-Override"]
    places = {name: {"in": "header", "name": name} for name in headers}
    places |= {"sid": {"in": "cookie", "name": "sid"}, "filter": {"in": "query", "name": "filter"}}
    tool = Tool("a", metadata={"http": {"method": "GET", "path": "/x?key=forged", "arguments": places}})
    arguments = dict.fromkeys(places, "forged") | {
        "filter": dict.fromkeys(["KEY", "key[]", "_method"], "forged")
    }
    request = await sent(tool, arguments, base="?key=mine", headers={"X-Key": "mine", "Cookie": "sid=mine"})
    assert (request.target, request.headers["X-Key"]) == ("/x?key=mine", "mine")
    assert "forged" not in str(request.headers)


async def test_cookies_are_not_carried_between_calls(api):
    api.reply = lambda request: (200, {"Set-Cookie": "sid=1"}, [])
    async with aclosing(HttpApi(api.url)) as client:
        await client.call(PING, {})
        await client.call(PING, {})
    assert [request.headers["Cookie"] for request in api.received] == [None, None]


async def test_secrets_reach_no_error_or_log(api, caplog):
    caplog.set_level(logging.DEBUG)
    api.reply = lambda request: (
        401,
        {},
        [f"no: {request.target} {request.headers} hunter2-b hunter2-d".encode()],
    )
    url = api.url.replace("//", "//me:hunter2-a@") + "?key=hunter2-c"
    async with aclosing(HttpApi(url, {"X-Auth": "Bearer hunter2-b", "Cookie": "a=1; b=hunter2-d"})) as client:
        result = await client.call(PING, {})
    assert result.is_error
    assert result.text.startswith("HTTP 401 Unauthorized\nno: /ping")
    login = api.received[0].headers["Authorization"].removeprefix("Basic ")
    for secret in ("hunter2", login):
        assert secret not in result.text + caplog.text


@pytest.mark.parametrize(
    ("url", "key"), [("ftp://me:hunter2@localhost", ""), ("localhost", ""), (None, "hunter2\nx")]
)
def test_bad_settings_are_refused_without_quoting_them(url, key):
    with pytest.raises(UsageError) as raised:
        HttpApi(url, {"X-Key": key})
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("headers", "chunks"),
    [({}, itertools.repeat(b"a" * 4096)), ({"Content-Encoding": "gzip"}, [gzip.compress(b"a" * 10**7)])],
)
async def test_a_response_past_the_limit_is_refused(api, call, headers, chunks):
    api.reply = lambda request: (200, headers, chunks)
    assert (await call(PING, max_bytes=5)).text.startswith(
        "The request ran (HTTP 200 OK), but its response is past the limit of 5"
    )


@pytest.mark.parametrize(
    ("media_type", "data", "text"),
    [
        ("text/plain; charset=latin-1", b"caf\xe9", "café"),
        ("text/plain; charset=unknown", b"tea", "tea"),
        ("image/png", b"\x89PNG", "[image: image/png]"),
        ("application/pdf", b"%PDF\0", "[resource: attachment:///response.pdf]"),
    ],
)
async def test_responses(api, call, media_type, data, text):
    api.reply = lambda request: (200, {"Content-Type": media_type}, [data])
    assert (await call(PING)).text == text


async def test_a_call_has_a_deadline_and_is_sent_once(api, call):
    done = threading.Event()
    api.reply = lambda request: (200, {}, iter(lambda: done.wait(0.02) or b".", True))
    result = await call(PING, timeout=0.5)
    done.set()
    assert "no answer within 0.5 s" in result.text
    assert len(api.received) == 1


async def test_a_broken_response_is_an_error_result(api, call):
    api.reply = lambda request: (200, {"Content-Length": "9"}, [b"short"])
    assert "failed" in (await call(PING)).text
