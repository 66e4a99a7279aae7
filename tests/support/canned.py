"""An SDK client whose replies are written out by hand, for those that the scripted model cannot give."""

import json

import httpx2


def canned_client(sdk, replies):
    """A client that gets these bodies in turn, and the bodies that it sends. A list is a stream's events."""
    pending, sent = list(replies), []

    def answer(request):
        sent.append(json.loads(request.content or "null"))
        if isinstance(reply := pending.pop(0), dict):
            return httpx2.Response(200, json=reply)
        text = reply if isinstance(reply, str) else events(*reply)
        return httpx2.Response(200, text=text, headers={"content-type": "text/event-stream"})

    kind = httpx2.AsyncClient if sdk.__name__.startswith("Async") else httpx2.Client
    http = kind(transport=httpx2.MockTransport(answer))
    return sdk(base_url="http://127.0.0.1", api_key="none", http_client=http, max_retries=0), sent


def events(*items):
    return "".join(f"event: {item.get('type', '')}\ndata: {json.dumps(item)}\n\n" for item in items)
