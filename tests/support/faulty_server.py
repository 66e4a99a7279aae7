"""An MCP server written without the SDK, so that it can send what no SDK would. As a script, it serves stdio.

Its tool `reply` answers with the JSON text in `result`, with an HTTP `status`, or by hanging up.
"""

import json
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FINE = '{"content": [{"type": "text", "text": "fine"}]}'
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}


def _tool(name, **fields):
    return {"name": name, "description": "half \ud83d", "inputSchema": {"type": "object"}, **fields}


def _answer(message):
    params = message.get("params") or {}
    arguments = params.get("arguments") or {}
    pages = {
        None: {"tools": [_tool("reply")], "nextCursor": ""},
        "": {"tools": [_tool("second"), _tool("task", execution={"taskSupport": "required"})]},
    }
    result = {
        "initialize": json.dumps({**_HELLO, "serverInfo": {"name": "faulty", "version": "1"}}),
        "ping": "{}",
        "tools/list": json.dumps(pages[params.get("cursor")]),
        "tools/call": arguments.get("result", FINE),
    }.get(message["method"])
    outcome = f'"result": {result}' if result else '"error": {"code": -32601, "message": "unknown"}'
    return f'{{{outcome}, "jsonrpc": "2.0", "id": {json.dumps(message["id"])}}}'


def faulty():
    return {"command": sys.executable, "args": ["-I", __file__]}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message, server = json.loads(self.rfile.read(int(self.headers["content-length"]))), self.server
        arguments = (message.get("params") or {}).get("arguments") or {}
        if self.path == "/moved":
            return self._send(307, Location="/mcp")
        if self.headers.get("mcp-session-id", server.session) != server.session:
            return self._send(server.stranger_status)
        if message["method"] == "tools/call":
            server.calls.append(arguments)
        if arguments.get("wait"):
            server.release.wait(30)
        if arguments.get("hang_up") or (server.drops_listings and message["method"] == "tools/list"):
            return None
        if status := arguments.get("status"):
            return self._send(status, **{"Location": self.path, "Retry-After": "7"})
        if "id" not in message:
            return self._send(202)
        kind, frame = (
            ("text/event-stream", "data: {}\n\n") if self.path == "/events" else ("application/json", "{}")
        )
        headers = {"Content-Type": kind, "Mcp-Session-Id": server.session}
        return self._send(200, frame.format(_answer(message)).encode(), **headers)

    def _send(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def faulty_over_http():
    """`/mcp` answers in JSON and `/events` in streams. Changing `session` is a restart."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.origin = f"http://127.0.0.1:{server.server_port}"
        server.calls, server.release = [], threading.Event()
        server.session, server.stranger_status, server.drops_listings = "first", 404, False
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server
        finally:
            server.release.set()
            server.shutdown()


if __name__ == "__main__":
    for line in sys.stdin:
        if "id" in (request := json.loads(line)):
            print(_answer(request), flush=True)
