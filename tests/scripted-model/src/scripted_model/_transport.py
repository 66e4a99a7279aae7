"""Which API a path belongs to, and how each platform frames a stream."""

import base64
import json
import re
import struct
import zlib
from urllib.parse import unquote, urlsplit

from ._request import Api, Json, Request

_ROUTES: dict[str, Api] = {
    r"/messages(/count_tokens)?$": "claude",
    r"/model/(?P<model>.+)/(invoke|invoke-with-response-stream|count-tokens)$": "claude",
    r"/publishers/anthropic/models/(?P<model>.+):(rawPredict|streamRawPredict)$": "claude",
    r"/responses$": "responses",
    r"/chat/completions$": "chat",
    r"/models/(?P<model>.+):(generateContent|streamGenerateContent)$": "gemini",
}


def parse(target: str, headers: dict[str, str], body: Json) -> Request | None:
    path = unquote(urlsplit(target).path)
    for pattern, api in _ROUTES.items():
        if match := re.search(pattern, path):
            if path.endswith("/count-tokens"):
                body = json.loads(base64.b64decode(body["input"]["invokeModel"]["body"]))
            model = body.get("model") or match.groupdict().get("model", "")
            stream = bool(body.get("stream")) or path.endswith(("-stream", ":streamGenerateContent"))
            return Request(api, target, headers, body, model, stream, bool(re.search("count.tokens", path)))
    return None


def token_count(request: Request) -> Json:
    return {"inputTokens" if is_bedrock(request) else "input_tokens": request.input_tokens}


def stream_type(request: Request) -> str:
    return "application/vnd.amazon.eventstream" if is_bedrock(request) else "text/event-stream"


def frame(request: Request, event: Json) -> bytes:
    data = json.dumps(event)
    if is_bedrock(request):
        return _aws_frame(json.dumps({"bytes": base64.b64encode(data.encode()).decode()}).encode())
    name = "" if request.api in ("chat", "gemini") else f"event: {event.get('type', 'error')}\n"
    return f"{name}data: {data}\n\n".encode()


def is_bedrock(request: Request) -> bool:
    return request.path.startswith("/model/")


def _aws_frame(payload: bytes) -> bytes:
    fields = {b":message-type": b"event", b":event-type": b"chunk", b":content-type": b"application/json"}
    string_type = 7
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", string_type, len(value)) + value
        for name, value in fields.items()
    )
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))
