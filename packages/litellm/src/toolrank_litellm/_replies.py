"""Replies and stream chunks: from LiteLLM's types to the API's JSON, and back."""

import json
import re
from typing import Any

from litellm.llms.openai.responses.transformation import OpenAIResponsesAPIConfig
from litellm.responses.utils import ResponsesAPIRequestUtils
from litellm.types.utils import Choices, Delta, StreamingChoices, Usage
from pydantic import BaseModel, ValidationError

from toolrank.adapter import Json
from toolrank_litellm._dispatcher import Api

_END_OF_EVENT = re.compile(rb"\r?\n\r?\n")


class Codec:
    """For the rounds of one call. What it writes is a copy of what it read last, with the changes made.

    LiteLLM keeps routing and costs on its objects, and may still be logging them.
    """

    def __init__(self) -> None:
        self._last: Any = None
        self._fields: Json = {}
        self._costs: list[float] = []

    def read_request(self, kwargs: Json) -> Json:
        return kwargs

    def write_request(self, body: Json) -> Json:
        return body

    def read_reply(self, reply: Any) -> Json:
        self._costs.append(getattr(reply, "_hidden_params", {}).get("response_cost") or 0.0)
        return self._read(reply)

    def write_reply(self, fields: Json) -> Any:
        if fields == self._fields:
            return self._last
        reply = self._changed(self._last, fields) if isinstance(self._last, BaseModel) else fields
        if len(self._costs) > 1 and hasattr(reply, "_hidden_params"):
            reply._hidden_params = {**reply._hidden_params, "response_cost": sum(self._costs)}
        return reply

    def read_chunk(self, chunk: Any) -> list[Json]:
        """The events that the stream's next chunk completes."""
        return [self._read(chunk)]

    def write_chunk(self, event: Json) -> Any:
        raise NotImplementedError

    def _read(self, item: Any) -> Json:
        self._last = item
        if isinstance(item, BaseModel):
            item = item.model_dump(mode="json", exclude_none=True, warnings=False)
        self._fields = dict(item)
        return self._fields

    def _changed(self, reply: BaseModel, fields: Json) -> Any:
        return type(reply)(**fields)


class _Chat(Codec):
    def write_chunk(self, event: Json) -> Any:
        if event == self._fields:
            return self._last
        choices = [StreamingChoices(**one) for one in event["choices"]]
        # Some versions give the usage chunk an empty choice, and programs count on that.
        choices = choices or [StreamingChoices(delta=Delta()) for _ in self._last.choices[:1]]
        chunk = self._last.model_copy(update={"id": event.get("id"), "choices": choices})
        if event.get("usage"):
            chunk.usage = Usage(**event["usage"])
        elif hasattr(chunk, "usage"):
            del chunk.usage
        return chunk

    def _changed(self, reply: BaseModel, fields: Json) -> Any:
        changes: Json = {"choices": [Choices(**one) for one in fields["choices"]]}
        changes |= {"usage": Usage(**fields["usage"])} if fields.get("usage") else {}
        return reply.model_copy(update=changes)


class _Claude(Codec):
    """A stream is of server-sent events as bytes, cut anywhere, or else of dicts."""

    _unfinished = b""

    def read_chunk(self, chunk: Any) -> list[Json]:
        if not isinstance(chunk, bytes | str):
            return super().read_chunk(chunk)
        self._last = chunk
        data = chunk.encode() if isinstance(chunk, str) else chunk
        *frames, self._unfinished = _END_OF_EVENT.split(self._unfinished + data)
        texts = (b"".join(line[5:] for line in f.splitlines() if line.startswith(b"data:")) for f in frames)
        return [json.loads(text) for text in texts if text.strip().startswith(b"{")]

    def write_chunk(self, event: Json) -> Any:
        if not isinstance(self._last, bytes | str):
            return event
        frame = f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
        return frame if isinstance(self._last, str) else frame.encode()


class _Responses(Codec):
    """LiteLLM wraps a response's id with its deployment's. The ledger knows it by the provider's own."""

    def __init__(self) -> None:
        super().__init__()
        self._wrapped: dict[str, str] = {}

    def read_request(self, kwargs: Json) -> Json:
        return self._unwrapping(kwargs, "previous_response_id")

    def write_request(self, body: Json) -> Json:
        return self._wrapping(body, "previous_response_id")

    def read_reply(self, reply: Any) -> Json:
        return self._unwrapping(super().read_reply(reply), "id")

    def write_reply(self, fields: Json) -> Any:
        return super().write_reply(self._wrapping(fields, "id"))

    def read_chunk(self, chunk: Any) -> list[Json]:
        event = self._read(chunk)
        if "response" not in event:
            return [event]
        return [{**event, "response": self._unwrapping(event["response"], "id")}]

    def write_chunk(self, event: Json) -> Any:
        if "response" in event:
            event = {**event, "response": self._wrapping(event["response"], "id")}
        if not isinstance(last := self._last, BaseModel):
            return event
        number = {"sequence_number": event["sequence_number"]}
        if event == self._fields | number:
            return last.model_copy(update=number)
        if "response" in event and event["type"] == self._fields["type"]:
            response = self._changed(vars(last)["response"], event["response"])
            return last.model_copy(update={**number, "response": response})
        kind = OpenAIResponsesAPIConfig.get_event_model_class(event["type"])
        try:
            return kind(**event)
        except ValidationError:
            # LiteLLM too passes on the events that its types do not describe.
            return kind.model_construct(**event)

    def _changed(self, reply: BaseModel, fields: Json) -> Any:
        typed = vars(type(reply)(**fields))
        return reply.model_copy(
            update={key: typed[key] for key in ("id", "output", "usage", "previous_response_id")}
        )

    def _unwrapping(self, fields: Json, key: str) -> Json:
        if not (wrapped := fields.get(key)):
            return fields
        id = ResponsesAPIRequestUtils.decode_previous_response_id_to_original_previous_response_id(wrapped)
        self._wrapped[id] = wrapped
        return {**fields, key: id}

    def _wrapping(self, fields: Json, key: str) -> Json:
        return {**fields, key: self._wrapped[fields[key]]} if fields.get(key) in self._wrapped else fields


CODECS: dict[Api, type[Codec]] = {"chat": _Chat, "claude": _Claude, "responses": _Responses}
