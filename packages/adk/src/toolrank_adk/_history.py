"""Reading a request's contents for the planner, and writing them as the model has to read them."""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from google.adk.models.llm_request import LlmRequest
from google.genai.types import Content, FunctionCall, FunctionResponse, Part

from toolrank.extend import Conversation

# How ADK opens what other agents said and did, which it sends in the user's role.
_RELAYED = "For context:"
_Model = TypeVar("_Model", Content, Part, FunctionCall, FunctionResponse)


def read(request: LlmRequest, own_names: Mapping[str, str]) -> Conversation:
    """`own_names` gives toolrank's names for its two tools, by those that they have in the session."""
    conversation = Conversation()
    conversation.system(request.config.system_instruction)
    # Beside a static instruction, the agent's other instruction is a user message that moves along.
    instructions = {*map(id, getattr(request, "_transient_user_contents", ()))}
    for at, content in enumerate(request.contents):
        parts = content.parts or []
        texts = [part.text for part in parts if part.text and not part.thought]
        results = [part.function_response for part in parts if part.function_response]
        if content.role == "model":
            conversation.assistant(texts)
            # Gemini's calls need not have ids.
            for index, call in enumerate(part.function_call for part in parts if part.function_call):
                name = call.name or ""
                conversation.call(call.id or f"{name} {index}", own_names.get(name, name), call.args)
        elif results:
            for index, result in enumerate(results):
                conversation.result(result.id or f"{result.name} {index}", _text(result.response or {}), at)
        elif texts and texts[0].startswith(_RELAYED):
            conversation.result(_RELAYED, texts, at)
        elif id(content) not in instructions:
            conversation.user(texts, at)
    return conversation


def renamed(content: Content, rename: Callable[[str, Any], tuple[str, Any]]) -> Content:
    """With other names and arguments in its calls and results. Ids and thought signatures stay."""

    def changed(part: Part) -> Part:
        if call := part.function_call:
            name, arguments = rename(call.name or "", call.args)
            return _with(part, function_call=_with(call, name=name, args=arguments))
        if result := part.function_response:
            return _with(part, function_response=_with(result, name=rename(result.name or "", {})[0]))
        return part

    return _with(content, parts=content.parts and [changed(part) for part in content.parts])


def with_text(content: Content, text: str) -> Content:
    """With more text. Gemini refuses text beside a function's response, so there it goes inside."""
    parts = list(content.parts or ())
    for index, part in reversed(list(enumerate(parts))):
        if result := part.function_response:
            result = _with(result, response={**(result.response or {}), "more_tools": text})
            parts[index] = _with(part, function_response=result)
            return _with(content, parts=parts)
    return _with(content, parts=[*parts, Part(text=text)])


def _text(response: dict[str, Any]) -> str:
    if len(response) == 1 and isinstance(text := response.get("result"), str):
        return text
    return json.dumps(response, default=str, skipkeys=True)


def _with(model: _Model, **fields: Any) -> _Model:
    is_same = all(getattr(model, name) == value for name, value in fields.items())
    return model if is_same else model.model_copy(update=fields)
