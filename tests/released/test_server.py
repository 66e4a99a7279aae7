"""Every route, gateway tool and keys-file setting of a release is still there."""

import asyncio
import json

from released.trees import ROOT, Surface, python_path
from support.servers import CATALOGUE, serving

KEYS = {
    "full": {"key": "${FULL_KEY}", "allow": ["search", "call"]},
    "narrow": {"key": "${env:NARROW_KEY}", "allow": "search", "sources": ["mail"]},
}


def alternatives(schema, document):
    if "$ref" in schema:
        schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    yield schema
    for other in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
        yield from alternatives(other, document)


def add_schema(surface, path, schema, document, *, is_input):
    surface.add(path)
    for one in alternatives(schema, document):
        surface.add(path, *(f"the value {value}" for value in one.get("enum", ())))
        surface.add(path, *[f"the type {one['type']}"] if "type" in one else ())
        parts = one.get("properties", {}) | {key: one.get(key) for key in ("items", "additionalProperties")}
        for name, part in parts.items():
            if isinstance(part, dict):
                surface.add(path, name, needed=is_input and name in one.get("required", ()))
                add_schema(surface, f"{path}.{name}", part, document, is_input=is_input)


def add_route(surface, route, operation, document):
    surface.add("The server", route)
    for parameter in operation.get("parameters", ()):
        name = f"{parameter['name']} in the {parameter['in']}"
        surface.add(route, name, needed=parameter.get("required", False))
        add_schema(surface, f"{route} {name}", parameter["schema"], document, is_input=True)
    for name, body in ({"request": operation.get("requestBody", {})} | operation["responses"]).items():
        for media_type, content in body.get("content", {}).items():
            part = f"{name} ({media_type})"
            surface.add(route, part, needed=body.get("required", False))
            add_schema(surface, f"{route} {part}", content["schema"], document, is_input=name == "request")


async def gateway_tools(server):
    async with server.mcp() as client:
        return (await client.list_tools()).tools


def read(tree, keys_file, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", python_path(tree))
    surface = Surface()
    with serving("--from", CATALOGUE, "--keys", keys_file, key="the-secret-of-the-owner") as server:
        document = server.get("/openapi.json").raise_for_status().json()
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                add_route(surface, f"{method.upper()} {path}", operation, document)
        for tool in asyncio.run(gateway_tools(server)):
            surface.add("The gateway", tool.name)
            add_schema(surface, tool.name, tool.input_schema, {}, is_input=True)
        check_keys(server)
    return surface


def check_keys(server):
    def sources(key):
        return {id.partition("/")[0] for id in server.search("send a message", key, k=10)}

    assert sources("the-secret-of-full") > sources("the-secret-of-narrow") == {"mail"}
    assert server.post("/v1/call", "the-secret-of-narrow", name="mail/send_email").status_code == 403
    assert server.post("/v1/call", "the-secret-of-full", name="mail/send_email").status_code != 403


def test_no_route_field_gateway_tool_or_setting_of_a_key_is_lost(release, tmp_path, monkeypatch):
    (keys_file := tmp_path / "keys.json").write_text(json.dumps(KEYS))
    for name in KEYS:
        monkeypatch.setenv(f"{name.upper()}_KEY", f"the-secret-of-{name}")
    released, today = (read(tree, keys_file, monkeypatch) for tree in (release, ROOT))
    released.assert_kept_in(today)
