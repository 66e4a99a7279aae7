"""The HTTP server, and its record of what it was asked."""

import copy
import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Protocol, Self

from . import _transport
from ._chat import Chat
from ._claude import Claude
from ._gemini import Gemini
from ._options import Options
from ._request import Api, Json, Refusal, Request, require
from ._responses import Responses
from ._script import Policy, Reply, Script, Step


class Dialect(Protocol):
    def read(self, request: Request, /) -> None: ...
    def write(self, request: Request, reply: Reply, /) -> Json: ...
    def events(self, request: Request, reply: Reply, written: Json, /) -> Iterator[Json]: ...
    def error(self, refusal: Refusal, /) -> Json: ...


class ScriptedModel:
    """Listens from construction until `close`, or the end of a `with` block."""

    def __init__(self, *steps: Step | Policy) -> None:
        self._lock = threading.Lock()
        self.reset()
        self.script(*steps)
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.openai_url = f"{self.url}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, *steps: Step | Policy) -> None:
        """Replace what is left of the script. Once it runs out, every request is answered with text."""
        self._script = Script(steps)

    def reset(self) -> None:
        """Forget the script, the options, the record and every conversation."""
        self.script()
        self.options = Options()
        self.requests: list[Request] = []
        self.faults: list[Exception] = []
        self.recall({})

    def recall(self, memory: Json) -> None:
        """Take over another server's `memory`: the signatures, ids and responses it gave out, as JSON."""
        self.memory = memory = copy.deepcopy(memory)
        self.dialects: dict[Api, Dialect] = {
            "claude": Claude(memory),
            "responses": Responses(memory),
            "chat": Chat(),
            "gemini": Gemini(memory),
        }

    @property
    def pending(self) -> list[Step | Policy]:
        return list(self._script.pending)

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point the vendors' SDKs here."""
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "scripted",
            "OPENAI_BASE_URL": self.openai_url,
            "OPENAI_API_BASE": self.openai_url,  # LlamaIndex reads only this one.
            "OPENAI_API_KEY": "scripted",
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GEMINI_API_BASE": f"{self.url}/v1beta",  # LiteLLM's
            "GOOGLE_API_KEY": "scripted",
            # Vertex AI would look for default credentials.
            "GOOGLE_GENAI_USE_ENTERPRISE": "false",
        }

    def check(self) -> None:
        """Raise the first fault of the script, which the client may have swallowed as an HTTP error."""
        if self.faults:
            raise self.faults[0]

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        self.check()

    def answer(self, request: Request) -> tuple[Reply, Json]:
        dialect = self.dialects[request.api]
        with self._lock:
            self.requests.append(request)
            request.options = self.options
            try:
                require(request.model, "model: Field required")
                dialect.read(request)
            except (KeyError, TypeError, AttributeError) as error:
                raise Refusal(f"A field is missing or of the wrong type: {error!r}") from error
            request.count_input()
            if request.counts_tokens:
                return Reply(), _transport.token_count(request)
            try:
                reply = self._script.reply_to(request)
            except Refusal:
                raise
            except Exception as fault:
                self.faults.append(fault)
                raise Refusal(f"The script cannot go on: {fault!r}") from fault
            request.reply = dialect.write(request, reply)
            return reply, request.reply


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, model: ScriptedModel) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Keep the access log off the terminal."""

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): ",".join(self.headers.get_all(name, [])) for name in self.headers}
        request = _transport.parse(self.path, headers, body)
        if not request:
            self._send_json(404, {"error": {"type": "not_found_error", "message": f"No route {self.path}"}})
            return
        dialect = self.server.model.dialects[request.api]
        try:
            reply, written = self.server.model.answer(request)
        except Refusal as refusal:
            request.refusal = str(refusal)
            # Without a header the SDKs would back off for half a second and more.
            wait = refusal.retry_after
            retry = {"retry-after-ms": "1"} if wait is None else {"retry-after": f"{wait:g}"}
            self._send_json(refusal.status, dialect.error(refusal), retry)
            return
        if request.stream:
            self._send_stream(request, dialect, reply, written)
        else:
            self._send_json(200, written, breaks=bool(reply.breaks))

    def _start(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_json(
        self, status: int, body: Json, headers: dict[str, str] | None = None, *, breaks: bool = False
    ) -> None:
        data = json.dumps(body).encode()
        self._start(
            status, {"content-type": "application/json", "content-length": str(len(data))} | (headers or {})
        )
        self.wfile.write(data[: len(data) // 2] if breaks else data)
        self.close_connection |= breaks

    def _send_stream(self, request: Request, dialect: Dialect, reply: Reply, written: Json) -> None:
        events = list(dialect.events(request, reply, written))
        if reply.breaks:
            events = events[: len(events) // 2]
        if reply.breaks == "event":
            events.append(dialect.error(Refusal("Overloaded", status=529)))
        chunks = [_transport.frame(request, event) for event in events]
        if request.api == "chat" and not reply.breaks:
            chunks.append(b"data: [DONE]\n\n")
        if reply.breaks == "connection":
            self.close_connection = True
        else:
            chunks.append(b"")
        self._start(200, {"content-type": _transport.stream_type(request), "transfer-encoding": "chunked"})
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
