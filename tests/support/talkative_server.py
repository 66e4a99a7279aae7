"""An MCP server that reports progress, logs and asks, in both generations of the protocol.

It has the tools that the official conformance suite calls. Run as a script, it serves stdio.
"""

import json
import socket
import sys
import threading
import warnings
from contextlib import contextmanager
from pathlib import Path

import anyio
from mcp import MCPDeprecationWarning, types
from mcp.server import Server

INSTRUCTIONS = "Every amount is in cents."
LINK = "notes://today"


def _text(text):
    return {"type": "text", "text": text}


def _form(**fields):
    return {"type": "object", "properties": fields}


_IMAGE = {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"}
_EMBEDDED = {"type": "resource", "resource": {"uri": "test://a", "mimeType": "text/plain", "text": "A note"}}
_CHOICES = ["option1", "option2", "option3"]
_TITLED = [{"const": f"value{n}", "title": f"Choice {n}"} for n in (1, 2, 3)]
RESULTS = {
    "test_simple_text": [_text("Plain words")],
    "test_image_content": [_IMAGE],
    "test_audio_content": [{"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav"}],
    "test_embedded_resource": [_EMBEDDED],
    "test_multiple_content_types": [_text("Three kinds"), _IMAGE, _EMBEDDED],
    "test_error_handling": [_text("It failed on purpose")],
    "link": [{"type": "resource_link", "uri": LINK, "name": "today"}],
}
FORMS = {
    "test_elicitation": _form(username={"type": "string"}, email={"type": "string"}),
    "test_elicitation_sep1034_defaults": _form(
        name={"type": "string", "default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    ),
    "test_elicitation_sep1330_enums": _form(
        untitledSingle={"type": "string", "enum": _CHOICES},
        titledSingle={"type": "string", "oneOf": _TITLED},
        legacyEnum={"type": "string", "enum": _CHOICES, "enumNames": ["One", "Two", "Three"]},
        untitledMulti={"type": "array", "items": {"type": "string", "enum": _CHOICES}},
        titledMulti={"type": "array", "items": {"anyOf": _TITLED}},
    ),
}
_SCHEMAS = {
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": _form(city={"type": "string"})},
        "additionalProperties": False,
        **_form(name={"type": "string"}, address={"$ref": "#/$defs/address"}),
    }
}


async def _log(ctx, arguments):
    for level in ("info", "info", "error"):
        with warnings.catch_warnings(action="ignore", category=MCPDeprecationWarning):
            sending = ctx.session.send_log_message(level, arguments.get("word", "log"), None, ctx.request_id)
        await sending
        await anyio.sleep(0.05)


async def _progress(ctx, arguments):
    for done in (0, 50, 100):
        await ctx.session.report_progress(done, 100)
        await anyio.sleep(0.05)


async def _pay(ctx, arguments):
    """Never ends, and writes down what becomes of it."""
    path = Path(arguments["note"])
    try:
        path.write_text("started")  # noqa: ASYNC240
        await anyio.sleep_forever()
    finally:
        path.write_text("cancelled")  # noqa: ASYNC240


_ACTIONS = {"test_tool_with_logging": _log, "test_tool_with_progress": _progress, "pay": _pay}


async def _ask(ctx, params):
    message = (params.arguments or {}).get("message", "Well?")
    if ctx.session.client_capabilities.elicitation is None:
        return types.CallToolResult(content=[_text("Nobody to ask")], is_error=True)
    if ctx.protocol_version < "2026":
        answer = await ctx.session.elicit_form(message, FORMS[params.name], ctx.request_id)
    elif not (answer := (params.input_responses or {}).get("who")):
        form = types.ElicitRequestFormParams(message=message, requested_schema=FORMS[params.name])
        return types.InputRequiredResult(input_requests={"who": types.ElicitRequest(params=form)})
    return types.CallToolResult(content=[_text(json.dumps([answer.action, answer.content]))])


async def _call_tool(ctx, params):
    if params.name in FORMS:
        return await _ask(ctx, params)
    arguments = params.arguments or {}
    if action := _ACTIONS.get(params.name):
        await action(ctx, arguments)
    if params.name == "repeat":
        text = arguments.get("text", "") * arguments.get("times", 1)
        return types.CallToolResult(content=[_text(text)], structured_content=arguments.get("structured"))
    content = RESULTS.get(params.name, [_text("Done")])
    return types.CallToolResult(content=content, is_error=params.name == "test_error_handling")


async def _list_tools(ctx, params):
    names = [*RESULTS, *FORMS, *_ACTIONS, *_SCHEMAS, "repeat"]
    return types.ListToolsResult(
        tools=[types.Tool(name=n, description=n, input_schema=_SCHEMAS.get(n, _form())) for n in names]
    )


async def _read_resource(ctx, params):
    return types.ReadResourceResult(contents=[types.TextResourceContents(uri=params.uri, text="Buy milk")])


def _server():
    handlers = {"on_list_tools": _list_tools, "on_call_tool": _call_tool, "on_read_resource": _read_resource}
    return Server("talkative", instructions=INSTRUCTIONS, **handlers)


def talkative(*flags):
    """A config entry. With `--handshake` it does not speak 2026-07-28."""
    return {"command": sys.executable, "args": ["-P", __file__, *flags]}


@contextmanager
def talkative_over_http():
    """Serve in a thread, and yield the URL. With `?handshake` it does not speak 2026-07-28."""
    import uvicorn
    from starlette.responses import Response

    inner = _server().streamable_http_app()

    async def app(scope, receive, send):
        if scope.get("query_string") and dict(scope["headers"]).get(b"mcp-protocol-version", b"") > b"2026":
            return await Response(status_code=400)(scope, receive, send)
        return await inner(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            thread.join()


async def _serve_stdio():
    from mcp.server.runner import serve_loop
    from mcp.server.stdio import stdio_server

    server = _server()
    async with stdio_server() as streams:
        if "--handshake" in sys.argv:
            await serve_loop(server, *streams, lifespan_state={})
        else:
            await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(_serve_stdio)
