"""The programs whose conversations are recorded on a released version, and carried on by today's."""

import hashlib
import json
from dataclasses import replace

from support.conversation_suite import catalogue
from support.routes import ROUTES
from toolrank import Retriever

HOSTED = "hosted"
_SEARCHES = {
    "claude": {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"},
    "responses": {"type": "tool_search"},
}
_USED = ("create_refund", "track_parcel", "send_email", "delete_file")


def _on(route, model, **fields):
    return replace(ROUTES[route], model=model, **fields)


# A route, and the `loading` option. `HOSTED` is code that was written for the vendor's own search.
CASES = {
    "claude with additions": (ROUTES["claude"], None),
    "claude without additions": (ROUTES["claude without additions"], None),
    "claude sonnet 5.5": (_on("claude", "claude-sonnet-5-5"), None),
    "claude hosted": (ROUTES["claude"], HOSTED),
    "claude sonnet 5.5 hosted": (_on("claude", "claude-sonnet-5-5", stream=True), HOSTED),
    "claude dispatch": (ROUTES["claude"], "dispatch"),
    "claude without deferral": (ROUTES["claude without deferral"], None),
    "responses": (ROUTES["responses"], None),
    "responses hosted": (ROUTES["responses"], HOSTED),
    "responses without deferral": (ROUTES["responses without deferral"], None),
    "responses stored": (ROUTES["responses stored"], None),
    "responses stored without deferral": (_on("responses stored", "gpt-5.1"), None),
    "chat": (ROUTES["chat"], None),
    "chat dispatch": (ROUTES["chat"], "dispatch"),
    "run_agent on claude": (ROUTES["run_agent on claude"], None),
    "run_agent on claude sonnet 5.5": (_on("run_agent on claude", "claude-sonnet-5-5"), None),
    "run_agent on responses": (ROUTES["run_agent on responses"], None),
    "run_agent on chat": (ROUTES["run_agent on chat"], None),
}


def tools():
    """The recordings are bound to these. If the example catalogue changes, record them again."""
    return [tool for at, tool in enumerate(catalogue()) if at % 4 == 0 or tool.name in _USED]


def start(case, run=lambda name, arguments: "ok"):
    route, loading = CASES[case]
    options = {} if loading in (None, HOSTED) else {"loading": loading}
    program = route.start(tools(), run, retriever=Retriever(mode="keyword"), **options)
    if loading == HOSTED:
        deferred = [{**tool, "defer_loading": True} for tool in program.definitions]
        program.definitions = [_SEARCHES[route.api], *deferred]
    return program


def prefix_digest(request, messages):
    """Of the listed tools and the first so many messages, as the provider's prompt cache reads them."""
    listed = [tool for tool in request.tools if not tool.get("defer_loading")]
    return hashlib.sha256(
        json.dumps([listed, request.messages[:messages]], sort_keys=True).encode()
    ).hexdigest()
