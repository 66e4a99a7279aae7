"""What the adapter benchmarks share: 500 real tools in each framework's types, and toolrank's own hooks.

A hook is an adapter's entry point, given the framework's real objects and a model that answers at once. So
all of its time is toolrank's, and none of it is offset by a smaller request.
"""

import json
import os
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # Or importing LiteLLM downloads a price list.

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.tools import StructuredTool
from litellm.types.utils import CallTypes
from llama_index.core.agent.workflow import AgentOutput, FunctionAgent
from llama_index.core.base.llms.types import ChatMessage, TextBlock, ToolCallBlock
from llama_index.core.tools import FunctionTool, ToolMetadata
from llama_index.core.workflow import Context
from llama_index.llms.openai import OpenAI
from toolrank.adapter.claude import ClaudeExchange
from toolrank.adapter.openai import ChatExchange, ResponsesExchange

from benchmarks.ranking import HELD_OUT, dataset
from toolrank import Tool
from toolrank.adapter import Json, Roster, Selector, chat_function, responses_function
from toolrank_langgraph import ToolrankMiddleware
from toolrank_litellm import ToolrankCallback
from toolrank_llamaindex import ToolRetriever, ToolSearchAgent

CLAUDE, GPT, CHAT = "claude-sonnet-5-5", "gpt-5.4", "gpt-4o"

Call = Callable[[], Awaitable[Any]]
# Given a Chat Completions history and a conversation's own scratch space, it makes one model call ready.
Hook = Callable[[list[Json], Json], Call]

_DATA = dataset(HELD_OUT)
_ENTRIES = list(Roster.of(_DATA.tools).entries.values())[:500]
_NAMES = {entry.tool.id: entry.name for entry in _ENTRIES}
TOOLS = tuple(Tool(entry.name, entry.tool.description, entry.schema) for entry in _ENTRIES)
DEFINITIONS = [entry.definition for entry in _ENTRIES]
CHAT_TOOLS = list(map(chat_function, DEFINITIONS))
RESPONSES_TOOLS = list(map(responses_function, DEFINITIONS))
# Each request, and the names of the tools that it needs.
REQUESTS = {
    query.text: [_NAMES[id] for id in query.relevant]
    for query in _DATA.queries
    if query.relevant.keys() <= _NAMES.keys()
}


@contextmanager
def empty_ledger() -> Iterator[None]:
    """A conversation that an earlier run recorded would be replayed, not ranked."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TOOLRANK_CACHE_DIR"] = folder
        yield


async def cpu_ms(call: Call) -> float:
    """Worker threads count, and waiting for the model does not."""
    started = time.process_time()
    await call()
    return (time.process_time() - started) * 1000


def user(text: str) -> Json:
    return {"role": "user", "content": text}


@dataclass
class _Metadata(ToolMetadata):
    schema: Json = field(default_factory=dict)

    def get_parameters_dict(self) -> Json:
        return dict(self.schema)


@cache
def llamaindex_tools() -> list[Any]:
    return [FunctionTool(lambda: "", _Metadata(t.description, t.name, schema=t.input_schema)) for t in TOOLS]


@cache
def langchain_tools() -> list[Any]:
    return [StructuredTool(name=t.name, description=t.description, args_schema=t.input_schema) for t in TOOLS]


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


def _sdk(exchange: Any, fixed: Json, key: str, convert: Callable[[Json], Json], **options: Any) -> Hook:
    selector = Selector(**options)

    async def call(body: Json) -> None:
        exchange(selector, body)

    return lambda history, _: partial(call, {**fixed, key: list(map(convert, history))})


def _langgraph(**options: Any) -> Hook:
    middleware, model = ToolrankMiddleware(**options), ChatAnthropic(model=CLAUDE, api_key="none")

    async def answer(_: Any) -> Any:
        return ModelResponse([AIMessage("Done.")])

    async def call(messages: list[Any], state: Json) -> None:
        request = ModelRequest(model=model, messages=messages, tools=langchain_tools(), state=state)
        if command := (await middleware.awrap_model_call(request, answer)).command:
            loaded, update = state.setdefault("loaded_tools", {}), command.update["loaded_tools"]
            loaded |= {key: loaded[key] + new if key in loaded else new for key, new in update.items()}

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
    hook, fixed = (
        ToolrankCallback(**options).async_pre_call_deployment_hook,
        {"model": CHAT, "tools": CHAT_TOOLS},
    )
    return lambda history, _: partial(hook, {**fixed, "messages": history}, CallTypes.acompletion)


HOOKS: dict[str, Callable[..., Hook]] = {
    "anthropic": partial(
        _sdk, ClaudeExchange, {"model": CLAUDE, "tools": DEFINITIONS}, "messages", _for_claude
    ),
    "openai responses": partial(
        _sdk, ResponsesExchange, {"model": GPT, "tools": RESPONSES_TOOLS}, "input", _for_responses
    ),
    "openai chat": partial(_sdk, ChatExchange, {"model": CHAT, "tools": CHAT_TOOLS}, "messages", dict),
    "langgraph": _langgraph,
    "llamaindex retriever": _llamaindex_retriever,
    "llamaindex agent": _llamaindex_agent,
    "litellm": _litellm,
}
