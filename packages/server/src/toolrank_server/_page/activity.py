"""The Activity tab: the report and the latest events. A key that is not an admin's gets only its own."""

import asyncio
import time
from collections.abc import Collection
from typing import Annotated, Any

from fastapi import Query, Request, Response

from toolrank_server._gateway import Gateway, require
from toolrank_server._page.replies import reply

_EVENTS_SHOWN = 50
_MAX_HOURS = 24 * 366


class Activity:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    async def read(
        self,
        request: Request,
        hours: Annotated[int, Query(ge=0, le=_MAX_HOURS)] = 0,
        caller: str = "",
        model: str = "",
    ) -> Response:
        key, record = request.auth, self._gateway.record
        require(key, "search")
        visible = None if key.is_admin else (await self._gateway.view(key)).ids
        where = {
            "since": time.time() - hours * 3600 if hours else None,
            "caller": (caller or None) if key.is_admin else key.scope(caller),
            "model": model or None,
        }

        def read() -> dict[str, Any]:
            record.flush()
            if not record.exists:
                return {"report": None, "events": []}
            report, events = record.report(tools=visible, **where), record.recent(_EVENTS_SHOWN, **where)
            if visible is not None:
                report, events = _own_report(report, visible), [_own_event(one, visible) for one in events]
            return {"report": report, "events": events}

        return reply({**await asyncio.to_thread(read), "is_recording": bool(record.keep)})


def _own_report(report: dict[str, Any], visible: Collection[str]) -> dict[str, Any]:
    """To a key, a tool that it was denied does not exist, and neither do those it could once use."""
    refused = dict(report["refused"])
    if denied := refused.pop("denied", 0):
        refused["unknown"] = refused.get("unknown", 0) + denied
    lists = {
        name: [row for row in report[name] if row["tool"] in visible]
        for name in ("missed", "failing", "most_called")
    }
    pinned = [id for id in report["pinned"] if id in visible]
    return {**report, **lists, "pinned": pinned, "refused": refused, "location": ""}


def _own_event(event: dict[str, Any], visible: Collection[str]) -> dict[str, Any]:
    if event["kind"] == "refusal" and event["outcome"] in ("denied", "unknown"):
        event = {**event, "outcome": "unknown", "tool": "", "text": ""}
    tools = [id for id in event["tools"] if id in visible]
    return {**event, "tool": event["tool"] if event["tool"] in visible else "", "tools": tools}
