"""Reading Pydantic AI's messages, and writing a plan into copies of them. History itself suits any model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pydantic_ai.messages as ai

from toolrank.extend import Conversation, Plan

SEARCH = "search_tools"


def notes(message: ai.ModelMessage, kind: str) -> dict[str, Any]:
    """What a reply's metadata keeps: what was newly "shown", and toolrank's "answers" by call id."""
    return dict((message.metadata or {}).get("toolrank", {}).get(kind, {}))


def read(messages: Sequence[ai.ModelMessage], instructions: Sequence[ai.InstructionPart]) -> Conversation:
    conversation, answers = Conversation(), dict[str, Any]()
    conversation.system([part.content for part in instructions])
    for at, message in enumerate(messages):
        if isinstance(message, ai.ModelResponse):
            answers = notes(message, "answers")
            conversation.assistant(message.text, signature="".join(map(_signature, message.parts)))
        for part in message.parts:
            if isinstance(part, ai.SystemPromptPart):
                conversation.system(part.content)
            elif isinstance(part, ai.UserPromptPart):
                items = [part.content] if isinstance(part.content, str) else part.content
                conversation.user([getattr(item, "content", item) for item in items], at)
            elif isinstance(part, ai.ToolCallPart):
                conversation.call(part.tool_call_id, part.tool_name, part.args)
            elif isinstance(part, ai.ToolReturnPart):
                text = "" if part.tool_call_id in answers else part.model_response_str()
                conversation.result(part.tool_call_id, text, at, failed=part.outcome != "success" or None)
                conversation.found(answers.get(part.tool_call_id, {}).get("names", ()))
            elif isinstance(part, ai.CompactionPart):
                conversation.forget()
    return conversation


def write(messages: Sequence[ai.ModelMessage], plan: Plan) -> Iterator[ai.ModelMessage]:
    """The messages as the model has to read them."""
    answers, void = dict[str, Any](), set(plan.void_replies(len(messages)))
    for at, message in enumerate(messages):
        answers = notes(message, "answers") if isinstance(message, ai.ModelResponse) else answers
        kept = [part for part in message.parts if not (at in void and _signature(part))]
        parts: Any = [new for part in kept for new in _as_shown(part, plan, answers)]
        if (names := [entry.name for entry in plan.inlined.get(at, ())]) and plan.loading == "native":
            parts.append(ai.ToolAvailabilityDeltaPart(tools_added=names))
        elif names:
            parts.append(ai.UserPromptPart(plan.describe(names)))
        yield replace(message, parts=parts)


def _signature(part: Any) -> str:
    is_claude = isinstance(part, ai.ThinkingPart) and part.provider_name in ("anthropic", "bedrock")
    return part.signature or "" if is_claude else ""


def _as_shown(part: Any, plan: Plan, answers: dict[str, Any]) -> Iterator[Any]:
    answer = answers.get(getattr(part, "tool_call_id", ""), {})
    if isinstance(part, ai.ToolCallPart):
        name, args = (SEARCH, part.args) if "names" in answer else plan.as_shown(part.tool_name, part.args)
        yield replace(part, tool_name=name, args=args)
    elif isinstance(part, ai.ToolAvailabilityDeltaPart) and plan.loading:
        # Pydantic AI announces every tool that turns up during a run, and the plan says which are shown.
        if names := [name for name in part.tools_added if not plan.roster.find(name)]:
            yield replace(part, tools_added=names)
    elif not isinstance(part, ai.ToolReturnPart):
        yield part
    elif (names := plan.roster.names(answer.get("names", ()))) and plan.loading == "native":
        found: ai.ToolSearchReturnContent = {"discovered_tools": [{"name": name} for name in names]}
        yield ai.ToolSearchReturnPart(content=found, tool_call_id=part.tool_call_id)
        yield from [ai.UserPromptPart(answer["note"])] if answer["note"] else ()
    elif names and plan.loading == "dispatch":
        yield replace(part, tool_name=SEARCH, content=f"{plan.describe(names)}\n\n{answer['note']}".strip())
    else:
        name = SEARCH if "names" in answer else plan.as_shown(part.tool_name, None)[0]
        yield replace(part, tool_name=name, content=answer.get("text", part.content))
