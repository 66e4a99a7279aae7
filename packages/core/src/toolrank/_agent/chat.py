"""The loop's translation for Chat Completions, as OpenAI and compatible servers speak it."""

from typing import ClassVar

from toolrank._agent.api import Reply, Translation, marked
from toolrank._calls.results import ToolResult
from toolrank._dialects.chat import ChatDialect, chat_function
from toolrank._dialects.chat_exchange import replayable_call
from toolrank._dialects.chat_stream import assemble
from toolrank._dialects.messages import Json
from toolrank._planner.conversation import Call


class ChatTranslation(Translation):
    api = "chat"
    streaming: ClassVar[Json] = {"stream": True, "stream_options": {"include_usage": True}}

    def dialect(self, body: Json) -> ChatDialect:
        return ChatDialect(body)

    def function(self, definition: Json) -> Json:
        return chat_function(definition)

    def text_in(self, event: Json) -> str:
        delta = _first_choice(event).get("delta") or {}
        return delta.get("content") or delta.get("refusal") or ""

    def assemble(self, events: list[Json]) -> Json | None:
        return assemble(events)

    def read(self, reply: Json, request: Json) -> Reply:
        choice = reply["choices"][0]
        given = choice["message"]
        written = given.get("tool_calls") or []
        calls = list(map(replayable_call, written))
        message = {key: value for key, value in given.items() if value and key != "annotations"}
        message |= {"tool_calls": calls} if calls else {"content": given.get("content") or ""}
        return Reply(
            messages=[{**message, "role": "assistant"}],
            text=given.get("content") or given.get("refusal") or "",
            calls=[
                Call(call["id"], call["function"]["name"], as_written["function"].get("arguments"))
                if "function" in call
                else Call(call["id"], call[call["type"]]["name"], call)
                for call, as_written in zip(calls, written, strict=True)
            ],
            usage=reply.get("usage"),
            stop_reason=choice.get("finish_reason") or "",
            cut_off=choice.get("finish_reason") in ("length", "content_filter"),
            foreign=frozenset(call["id"] for call in calls if "function" not in call),
        )

    def result(self, call_id: str, result: ToolResult) -> Json:
        return {"role": "tool", "tool_call_id": call_id, "content": marked(result.text, result)}


def _first_choice(event: Json) -> Json:
    return next((choice for choice in event.get("choices") or () if not choice.get("index")), {})
