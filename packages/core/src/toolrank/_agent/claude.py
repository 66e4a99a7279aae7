"""The loop's translation for the Claude Messages API."""

from collections import defaultdict
from typing import Any

from toolrank._agent.api import Reply, Translation, split_images
from toolrank._calls.results import ToolResult
from toolrank._dialects.claude import ClaudeDialect
from toolrank._dialects.claude_events import assemble
from toolrank._dialects.claude_history import awaits_server_tool, content_blocks, standing
from toolrank._dialects.claude_searches import blank_result, search_result
from toolrank._dialects.messages import Json, as_dict
from toolrank._dialects.request import PlannedRequest
from toolrank._planner.conversation import Call

_PAUSED = ("pause_turn", "compaction")
_FINISHED = ("tool_use", "end_turn", "stop_sequence")
# The API says to leave such a reply out of history.
_DISCARDED = ("schema_enforcement_failed", "server_timeout")
_WRITTEN = "written_inputs"


class ClaudeTranslation(Translation):
    api = "claude"

    def dialect(self, body: Json) -> ClaudeDialect:
        return ClaudeDialect(body)

    def function(self, definition: Json) -> Json:
        return definition

    def text_in(self, event: Json) -> str:
        return (event.get("delta") or {}).get("text") or ""

    def assemble(self, events: list[Json]) -> Json | None:
        if not events or events[-1]["type"] != "message_stop":
            return None
        # An input that is not JSON becomes {} in the message, and the tool must not run on that.
        written: dict[int, str] = defaultdict(str)
        for event in events:
            if event["type"] == "content_block_delta":
                written[event["index"]] += event["delta"].get("partial_json", "")
        return {**assemble(events), _WRITTEN: written}

    def read(self, reply: Json, request: Json) -> Reply:
        reason, written = reply["stop_reason"], reply.get(_WRITTEN, {})
        blocks = [] if reason in _DISCARDED else standing(reply["content"])
        calls = [
            Call(block["id"], block["name"], written.get(index) or block["input"])
            for index, block in enumerate(reply["content"])
            if block["type"] == "tool_use" and block in blocks
        ]
        return Reply(
            # An empty turn is refused in history.
            messages=[{"role": "assistant", "content": blocks}] if blocks else [],
            text="".join(block["text"] for block in blocks if block["type"] == "text"),
            calls=calls,
            usage=reply.get("usage"),
            stop_reason=reason,
            # Tools run on `tool_use` alone.
            cut_off=reason != "tool_use" if calls else reason not in (*_FINISHED, *_PAUSED),
            paused=reason in _PAUSED,
        )

    def result(self, call_id: str, result: ToolResult) -> Json:
        text, images = split_images(result)
        sources = ({"type": "base64", "media_type": one["mimeType"], "data": one["data"]} for one in images)
        shown = [{"type": "image", "source": source} for source in sources]
        content = [{"type": "text", "text": text}, *shown] if shown else text or "(no output)"
        block = {**blank_result(call_id), "content": content, "is_error": result.is_error}
        return {"role": "user", "content": [block]}

    def search_result(self, call: Call, request: PlannedRequest, reply: Reply) -> list[Json]:
        content, note = search_result(request.plan.found, request.plan)
        # Text would end a turn in which the API has a tool of its own yet to run.
        notes = [self.aside(note)] if note and not awaits_server_tool(reply.messages[0]["content"]) else []
        return [{"role": "user", "content": [{**blank_result(call.id), "content": content}, *notes]}]

    def tidy(self, messages: list[Json]) -> list[Json]:
        """The results of one turn's calls have to be in one message, ahead of any text."""
        tidied = messages[:1]
        for message in messages[1:]:
            blocks = content_blocks(message)
            if tidied[-1]["role"] == message["role"] == "user" and any(map(_is_result, blocks)):
                joined = [*content_blocks(tidied[-1]), *blocks]
                tidied[-1] = {**message, "content": sorted(joined, key=_is_result, reverse=True)}
            else:
                tidied.append(message)
        return tidied

    def following(self, fields: Json, reply: Json) -> Json:
        if reply.get("container") and not isinstance(fields.get("container"), dict):
            fields = {**fields, "container": reply["container"]["id"]}
        return super().following(fields, reply)

    def _unforced(self, choice: Any) -> Any:
        if not isinstance(choice, dict) or choice.get("type") not in ("any", "tool"):
            return choice
        return {key: value for key, value in choice.items() if key != "name"} | {"type": "auto"}


def _is_result(block: Any) -> bool:
    return as_dict(block).get("type") == "tool_result"
