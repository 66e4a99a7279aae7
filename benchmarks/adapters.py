"""What the adapter benchmarks share: 500 real tools in each framework's types, and toolrank's own hooks.

A hook is an adapter's entry point, given the framework's real objects and a model that answers at once. So
all of its time is toolrank's, and none of it is offset by a smaller request.
"""

import asyncio
import json
import time
import uuid
from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import Any

import agents
import litellm
import pydantic_ai
from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, convert_to_messages
from llama_index.core.agent.workflow import AgentOutput, FunctionAgent
from llama_index.core.base.llms.types import ChatMessage, TextBlock, ToolCallBlock
from llama_index.core.workflow import Context
from llama_index.llms.openai import OpenAI
from openai.types.responses import ResponseOutputMessage
from pydantic_ai.models import ModelRequestContext, ModelRequestParameters
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from benchmarks.ranking import HELD_OUT
from benchmarks.workload import workload
from support import langchain_agents
from support.llamaindex import framework_tools
from support.openai_agents import function_tools
from support.tool_loops import wire_tool
from toolrank.adapter import Json, drive
from toolrank.adapter.wire import open_exchange
from toolrank.extend import Planner, merge_shown
from toolrank_langgraph import ToolrankMiddleware
from toolrank_litellm import ToolrankCallback
from toolrank_litellm._callback import _around_async
from toolrank_llamaindex import ToolRetriever, ToolSearchAgent
from toolrank_openai_agents import with_tool_search
from toolrank_openai_agents._model import SelectingModel
from toolrank_openai_agents._step import Step
from toolrank_pydantic_ai import Toolrank

CLAUDE, GPT, CHAT = "claude-sonnet-5-5", "gpt-5.4", "gpt-4o"

Call = Callable[[], Awaitable[Any]]
# Given a Chat Completions history and a conversation's own scratch space, it makes one model call ready.
Hook = Callable[[list[Json], Json], Call]

_WORKLOAD = workload(HELD_OUT, 500)
TOOLS, REQUESTS = tuple(_WORKLOAD.tools.values()), _WORKLOAD.requests
WIRE_TOOLS = {
    api: [wire_tool(api, tool) for tool in TOOLS] for api in ("claude", "responses", "chat", "gemini")
}


async def cpu_ms(call: Call) -> float:
    """Worker threads count, and waiting for the model does not."""
    started = time.process_time()
    await call()
    return (time.process_time() - started) * 1000


def user(text: str) -> Json:
    return {"role": "user", "content": text}


@cache
def llamaindex_tools() -> list[Any]:
    return framework_tools(TOOLS)


@cache
def langchain_tools() -> list[Any]:
    return langchain_agents.langchain_tools(tools=TOOLS)


def _calls(message: Json) -> list[tuple[str, str, str]]:
    calls = message.get("tool_calls", ())
    return [(call["id"], call["function"]["name"], call["function"]["arguments"]) for call in calls]


def _for_claude(message: Json) -> Json:
    if id := message.get("tool_call_id"):
        result = {"type": "tool_result", "tool_use_id": id, "content": message["content"]}
        return {"role": "user", "content": [result]}
    calls = [{"type": "tool_use", "id": i, "name": n, "input": json.loads(a)} for i, n, a in _calls(message)]
    return {"role": message["role"], "content": calls or message["content"]}


def _for_responses(message: Json) -> Json:
    if id := message.get("tool_call_id"):
        return {"type": "function_call_output", "call_id": id, "output": message["content"]}
    calls = (
        {"type": "function_call", "call_id": i, "name": n, "arguments": a} for i, n, a in _calls(message)
    )
    return next(calls, message)


def _for_llamaindex(message: Json) -> ChatMessage:
    calls = [ToolCallBlock(tool_call_id=i, tool_name=n, tool_kwargs=a) for i, n, a in _calls(message)]
    return ChatMessage(role=message["role"], blocks=calls or [TextBlock(text=message["content"])])


_ANSWERS = {
    "claude": {"content": [{"type": "text", "text": "That is done."}], "stop_reason": "end_turn"},
    "responses": {"output": [{"type": "message", "role": "assistant", "content": "That is done."}]},
    "chat": {
        "choices": [{"message": {"role": "assistant", "content": "That is done."}, "finish_reason": "stop"}]
    },
}


def _sdk(api: Any, model: str, convert: Callable[[Json], Json], **options: Any) -> Hook:
    planner, key = Planner(**options), "input" if api == "responses" else "messages"

    async def call(body: Json) -> None:
        exchange = open_exchange(api, planner, body)
        drive(exchange.reply(), lambda _: {"id": uuid.uuid4().hex, **_ANSWERS[api]})

    fixed = {"model": model, "tools": WIRE_TOOLS[api]}
    return lambda history, _: partial(call, {**fixed, key: list(map(convert, history))})


def _langgraph(**options: Any) -> Hook:
    middleware, model = ToolrankMiddleware(**options), ChatAnthropic(model=CLAUDE, api_key="none")

    async def answer(_: Any) -> Any:
        return ModelResponse([AIMessage("Done.")])

    async def call(messages: list[Any], state: Json) -> None:
        request = ModelRequest(model=model, messages=messages, tools=langchain_tools(), state=state)
        if command := (await middleware.awrap_model_call(request, answer)).command:
            state["loaded_tools"] = merge_shown(state.get("loaded_tools"), command.update["loaded_tools"])

    return lambda history, state: partial(call, convert_to_messages(history), state)


class _Instant(FunctionAgent):
    async def take_step(self, *_: Any) -> AgentOutput:
        return AgentOutput(response=ChatMessage("Done."), current_agent_name=self.name)


class _InstantSearch(ToolSearchAgent, _Instant):
    """The framework's step, which toolrank's ends in, is replaced."""


def _llamaindex_agent(**options: Any) -> Hook:
    agent = _InstantSearch(tools=llamaindex_tools(), llm=OpenAI(CHAT, api_key="none"), **options)

    def ready(history: list[Json], state: Json) -> Call:
        context = state.get("context") or state.setdefault("context", Context(agent))
        # The framework builds the store on first use, and in a real run has done so before any step.
        _ = context.store
        return partial(agent.take_step, context, list(map(_for_llamaindex, history)), agent.tools, None)

    return ready


def _llamaindex_retriever(**options: Any) -> Hook:
    retriever = ToolRetriever(llamaindex_tools(), **options)
    return lambda history, _: partial(retriever.aretrieve, history[-1]["content"])


def _litellm(**options: Any) -> Hook:
    callback, fixed = ToolrankCallback(**options), {"model": CHAT, "tools": WIRE_TOOLS["chat"]}
    reply = litellm.ModelResponse(**_ANSWERS["chat"])

    async def answer(_: Json) -> Any:
        return reply

    def ready(history: list[Json], _: Json) -> Call:
        litellm.callbacks = [callback]
        return partial(_around_async, "chat", {**fixed, "messages": history}, answer)

    return ready


class _InstantModel(agents.OpenAIResponsesModel):
    async def get_response(self, **_: Any) -> agents.ModelResponse:
        said = ResponseOutputMessage.construct(type="message", role="assistant", content=[])
        return agents.ModelResponse([said], agents.Usage(), uuid.uuid4().hex)


def _openai_agents(**options: Any) -> Hook:
    tools, settings = function_tools(TOOLS, None), agents.ModelSettings()
    searching, context = (
        with_tool_search(agents.Agent("Assistant"), **options),
        agents.RunContextWrapper(None),
    )
    fixed = {"system_instructions": None, "model_settings": settings, "handoffs": []}

    async def call(items: list[Json], notes: Json) -> None:
        step = Step(searching._planner, searching.name, tools, context)
        model = SelectingModel(_InstantModel(GPT, None), settings, None)
        reply = await model.get_response(input=items, tools=await asyncio.to_thread(step.runnable), **fixed)
        notes[len(items)] = getattr(reply.output[0], "provider_data", None)

    def ready(history: list[Json], notes: Json) -> Call:
        items = [{**_for_responses(one), "provider_data": notes.get(at)} for at, one in enumerate(history)]
        return partial(call, items, notes)

    return ready


def _for_pydantic_ai(message: Json) -> Any:
    text = message.get("content")
    if id := message.get("tool_call_id"):
        return pydantic_ai.ModelRequest([pydantic_ai.ToolReturnPart("", text, id)])
    if message["role"] == "user":
        return pydantic_ai.ModelRequest.user_text_prompt(text)
    calls = [pydantic_ai.ToolCallPart(name, arguments, id) for id, name, arguments in _calls(message)]
    return pydantic_ai.ModelResponse(calls or [pydantic_ai.TextPart(text)])


def _pydantic_ai(**options: Any) -> Hook:
    capability = Toolrank(**options)
    model = AnthropicModel(CLAUDE, provider=AnthropicProvider(api_key="none"))
    tools = [
        pydantic_ai.ToolDefinition(
            name=t.name, description=t.description, parameters_json_schema=t.input_schema
        )
        for t in TOOLS
    ]
    fixed = {"model": model, "model_request_parameters": ModelRequestParameters(function_tools=tools)}

    async def call(messages: list[Any], state: Json) -> None:
        run = await capability.for_run(None)
        await run.prepare_model_request(
            None, ModelRequestContext(messages=messages, model_settings=None, **fixed)
        )
        reply = await run.after_model_request(None, response=pydantic_ai.ModelResponse([]))
        state[len(messages)] = reply.metadata

    def ready(history: list[Json], state: Json) -> Call:
        messages = list(map(_for_pydantic_ai, history))
        for at, message in enumerate(messages):
            message.metadata = state.get(at)
        return partial(call, messages, state)

    return ready


HOOKS: dict[str, Callable[..., Hook]] = {
    "anthropic": partial(_sdk, "claude", CLAUDE, _for_claude),
    "openai responses": partial(_sdk, "responses", GPT, _for_responses),
    "openai chat": partial(_sdk, "chat", CHAT, dict),
    "langgraph": _langgraph,
    "llamaindex retriever": _llamaindex_retriever,
    "llamaindex agent": _llamaindex_agent,
    "litellm": _litellm,
    "openai-agents": _openai_agents,
    "pydantic-ai": _pydantic_ai,
}
