"""A request is what the spec says, and a response comes back whole but for secrets."""

import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest

from support.specs import STRING, body, parameter, record, recording_api, ref, spec
from toolrank import Toolbox, ToolrankWarning
from toolrank._sources.files import tools_from_document
from toolrank._sources.secrets import Redactor

KEY = 'k3y/+=é&" \\z9'
PNG = "data:image/png;base64,iVBORw0KGgo="


@pytest.fixture
def api():
    with recording_api() as api:
        yield api


@pytest.fixture
def call(api, tmp_path):
    def call(arguments=None, base="", schemas=None, **fields):
        paths = {"/a": {"post": {"operationId": "op", **fields}}}
        (path := tmp_path / "api.json").write_text(
            json.dumps(spec(paths, schemas, servers=[{"url": api.url}]))
        )
        with Toolbox(sources=[{"spec": path, "base_url": api.url + base, "allow_writes": True}]) as toolbox:
            return toolbox.call("op", arguments)

    return call


@pytest.mark.parametrize(
    "escape",
    [
        str,
        lambda text: json.dumps(text)[1:-1].replace("/", "\\/").replace("+", "\\u002B"),
        lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
        lambda text: "".join(f"\\u{ord(char):04x}" for char in text),
        lambda text: repr(text)[1:-1],
        lambda text: quote(quote(text, safe="")),
        lambda text: base64.b64encode(text.encode()).decode().rstrip("="),
        quote_plus,
        html.escape,
    ],
)
def test_a_secret_is_masked_in_any_escaping(escape):
    redactor = Redactor()
    redactor.add([KEY])
    assert redactor(f"bad key <{escape(KEY)}>") == "bad key <***>"


def test_links_lose_the_key_and_keep_the_cursor(api, call):
    link = "/a?key=s3cr3t&page=2"
    api.reply = lambda request: (200, {"Link": f"<{link}>"}, [json.dumps({"next": link}).encode()])
    result = call(base="?key=s3cr3t")
    assert json.loads(result.content[0]["text"]) == {"next": "/a?key=***&page=2"}
    assert result.content[1]["text"] == "Response headers:\nLink: </a?key=***&page=2>"


def test_the_headers_that_matter_come_back(api, call):
    headers = {"ETag": "v1", "X-Job": "j1", "Set-Cookie": "s=1", "X-Other": "no", "Retry-After": "5"}
    api.reply = lambda request: (202, headers, [])
    result = call(responses={"202": {"headers": {"X-Job": {}, "Set-Cookie": {}}}})
    assert result.text == "HTTP 202 Accepted\nResponse headers:\nETag: v1\nX-Job: j1\nRetry-After: 5"
    api.reply = lambda request: (429, {"Retry-After": "5"}, [b"slow down"])
    assert call().text == "HTTP 429 Too Many Requests\nRetry-After: 5\nslow down"


def test_a_file_and_a_long_list_come_back_whole(api, call):
    headers = {"Content-Type": "application/pdf", "Content-Disposition": 'attachment; filename="../a b.pdf"'}
    api.reply = lambda request: (200, headers, [b"%PDF-1"])
    file = {"uri": "attachment:///a%20b.pdf", "mimeType": "application/pdf", "blob": "JVBERi0x"}
    assert call().content == ({"type": "resource", "resource": file},)
    api.reply = lambda request: (200, {}, [json.dumps(["x" * 1000] * 3000).encode()])
    assert len(json.loads(call().text)) == 3000


def test_a_file_is_known_by_its_media_type(api, call):
    call({"body": PNG}, requestBody={"content": {"image/png": {}}})
    form = body(record(icon={}), "multipart/form-data", encoding={"icon": {"contentType": "image/png"}})
    call({"icon": PNG}, requestBody=form)
    assert [b"\x89PNG" in request.body for request in api.received] == [True, True]


def test_reserved_characters_stay_but_start_no_parameter(api, call):
    call({"p": "a/b:c%20d%&e#"}, parameters=[parameter("p", "query", allowReserved=True)])
    assert api.received[0].target == "/a?p=a/b:c%20d%25%26e%23"


def test_the_fields_of_subtypes_can_be_sent(api, call):
    schemas = {
        "Alert": record(kind=STRING) | {"discriminator": {"propertyName": "kind"}},
        "Sms": {"allOf": [ref("Alert"), record(phone=STRING)]},
        "Chat": {"allOf": [ref("Alert"), record(room=STRING)]},
    }
    call({"kind": "Chat", "room": "ops"}, schemas=schemas, requestBody=body(ref("Alert")))
    assert json.loads(api.received[0].body) == {"kind": "Chat", "room": "ops"}
    assert "no argument 'room'" in call({"room": "x"}, schemas=schemas, requestBody=body(ref("Sms"))).text


def test_an_operation_with_a_server_of_its_own(api, call):
    servers = [{"url": f"{api.url}/upload"}]
    assert "a server of its own" in call(servers=servers).text
    call(base="/upload", servers=servers)
    with pytest.warns(ToolrankWarning, match="a server of its own"):
        call(base="/proxy", servers=servers)
    assert [request.target for request in api.received] == ["/upload/a", "/proxy/a"]


def test_additional_operations():
    with pytest.warns(ToolrankWarning, match="not a method"):
        [tool] = tools_from_document(
            spec({"/a": {"additionalOperations": {"COPY": {}, "A B": {}}}}), source="s"
        )
    assert (tool.metadata["http"]["method"], tool.annotations["readOnlyHint"]) == ("COPY", False)
