"""The loop's translation for the OpenAI Responses API."""

from toolrank._agent.api import Reply, Translation, marked, split_images
from toolrank._calls.results import ToolResult
from toolrank._dialects.messages import Json
from toolrank._dialects.request import PlannedRequest
from toolrank._dialects.responses import ResponsesDialect, responses_function
from toolrank._dialects.responses_exchange import awaited, call_id_of, replayable
from toolrank._dialects.responses_searches import client_answer, hosted_output, is_search
from toolrank._dialects.responses_stream import ENDINGS
from toolrank._errors import RemoteError
from toolrank._planner.conversation import Call
from toolrank._planner.own_tools import SEARCH_TOOL


class ResponsesTranslation(Translation):
    api = "responses"
    history_key = "input"
    text_type = "input_text"

    def dialect(self, body: Json) -> ResponsesDialect:
        return ResponsesDialect(body)

    def function(self, definition: Json) -> Json:
        return responses_function(definition)

    def text_in(self, event: Json) -> str:
        is_text = event.get("type") in ("response.output_text.delta", "response.refusal.delta")
        return event["delta"] if is_text else ""

    def assemble(self, events: list[Json]) -> Json | None:
        if events and events[-1].get("type") == "error":
            raise RemoteError(events[-1].get("message"))
        return next((event["response"] for event in events if event.get("type") in ENDINGS), None)

    def read(self, reply: Json, request: Json) -> Reply:
        if reply.get("error"):
            raise RemoteError(reply["error"].get("message"))
        items, status = reply["output"], reply.get("status") or "completed"
        unanswered = awaited(items)
        calls = {id: item for item in items if (id := call_id_of(item) or "") in unanswered}
        foreign = frozenset(
            id for id, item in calls.items() if item["type"] != "function_call" and not is_search(item)
        )
        parts = [part for item in items if item["type"] == "message" for part in item["content"]]
        return Reply(
            messages=replayable(items, request.get("store") is not False),
            text="".join(part.get("text") or part.get("refusal") or "" for part in parts),
            calls=[
                Call(id, item.get("name") or item["type"], item)
                if id in foreign
                else Call(id, item.get("name", SEARCH_TOOL), item.get("arguments"))
                for id, item in calls.items()
            ],
            usage=reply.get("usage"),
            stop_reason=(reply.get("incomplete_details") or {}).get("reason") or status,
            cut_off=status != "completed",
            foreign=foreign,
        )

    def result(self, call_id: str, result: ToolResult) -> Json:
        text, images = split_images(result)
        text = marked(text, result)
        urls = (f"data:{image['mimeType']};base64,{image['data']}" for image in images)
        shown = [{"type": "input_image", "image_url": url} for url in urls]
        output = [{"type": "input_text", "text": text}, *shown] if shown else text
        return {"type": "function_call_output", "call_id": call_id, "output": output}

    def search_result(self, call: Call, request: PlannedRequest, reply: Reply) -> list[Json]:
        plan = request.plan
        kind = "tool_search_call" if plan.loading == "native" else "function_call"
        tools = [{**self.function(entry.definition), "defer_loading": True} for entry in plan.found.entries]
        return client_answer(
            hosted_output({"type": kind, "call_id": call.id}, tools, plan.found.note, plan.answer)
        )
