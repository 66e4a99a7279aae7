"""What each adapter adds to a model call that ranks, and how long it stalls the event loop, in searches.

Added time: an opening request with 500 tools goes through the real async framework to a scripted model in
another process. The baseline is the same framework, handed toolrank's finished selection, so the model gets
the same request twice and a smaller request earns toolrank nothing. The figure is the median difference in
CPU time, over the median of a plain search for the same requests. The three take turns.

Stalls: 50 conversations start at once, while a 1 ms timer notes how late it fires. toolrank's own stall is
that of its hooks alone, worker threads included. The whole framework's is given with and without toolrank.
"""

import asyncio
import gc
import json
import multiprocessing
import os
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import agents
import anthropic
import httpx2
import openai
import pydantic_ai
from google.adk.apps import App
from google.adk.plugins import BasePlugin
from google.adk.runners import InMemoryRunner
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_anthropic import ChatAnthropic
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI
from pydantic_ai.capabilities import AbstractCapability

import toolrank_anthropic
import toolrank_openai
import toolrank_openai_agents
from benchmarks import adapters
from benchmarks.adapters import CHAT, CLAUDE, GPT, HOOKS, REQUESTS, TOOLS, WIRE_TOOLS, Call, cpu_ms, user
from benchmarks.common import save
from benchmarks.workload import empty_ledger
from scripted_model import ScriptedModel, say
from support import adk
from support.openai_agents import function_tools
from support.pydantic_ai_agents import model_for, pydantic_tools
from toolrank import Retriever
from toolrank.adapter import Json
from toolrank_adk import ToolrankPlugin
from toolrank_langgraph import ToolrankMiddleware
from toolrank_litellm import ToolrankCallback
from toolrank_llamaindex import ToolRetriever, ToolSearchAgent
from toolrank_pydantic_ai import Toolrank

TIMED_CALLS = 40
AT_ONCE = 50
BURSTS = 9
TICK_SECONDS = 0.001


class Route(NamedTuple):
    """`replay` makes ready the baseline of a request that has just been `ask`ed."""

    ask: Callable[[str], Awaitable[Any]]
    replay: Callable[[str], Call]


def sdk(client: Any, wrap: Any, create: Callable[..., Awaitable[Any]], **options: Any) -> Route:
    """The baseline passes all 500 tools too, and `extra_body` swaps in what toolrank sent."""
    sent: list[httpx2.Request] = []

    async def note(request: httpx2.Request) -> None:
        sent[:] = [request]

    def replay(text: str) -> Call:
        betas = {name: value for name, value in sent[0].headers.items() if name == "anthropic-beta"}
        return partial(create, bare, text, extra_body=json.loads(sent[0].content), extra_headers=betas)

    bare = client(http_client=httpx2.AsyncClient(event_hooks={"request": [note]}))
    return Route(partial(create, wrap(bare, **options)), replay)


def claude(client: Any, text: str, **extra: Any) -> Any:
    tools = WIRE_TOOLS["claude"]
    return client.messages.create(model=CLAUDE, max_tokens=99, messages=[user(text)], tools=tools, **extra)


def responses(client: Any, text: str, **extra: Any) -> Any:
    return client.responses.create(model=GPT, input=text, tools=WIRE_TOOLS["responses"], **extra)


def chat(client: Any, text: str, **extra: Any) -> Any:
    return client.chat.completions.create(
        model=CHAT, messages=[user(text)], tools=WIRE_TOOLS["chat"], **extra
    )


def langgraph(**options: Any) -> Route:
    sent: dict[str, Json] = {}

    @wrap_model_call
    async def note(request: Any, handler: Any) -> Any:
        sent[request.messages[0].text] = {"tools": request.tools, "messages": request.messages}
        return await handler(request)

    class Repeating(ToolrankMiddleware):
        async def awrap_model_call(self, request: Any, handler: Any) -> Any:
            return await handler(request.override(**sent[request.messages[0].text]))

    model, tools = ChatAnthropic(model=CLAUDE, max_tokens=99), adapters.langchain_tools()
    agent = create_agent(model, tools, middleware=[ToolrankMiddleware(**options), note])
    bare = create_agent(model, tools, middleware=[Repeating(), note])
    return Route(
        lambda text: agent.ainvoke({"messages": text}), lambda text: partial(bare.ainvoke, {"messages": text})
    )


def llamaindex(*, searching: bool, **options: Any) -> Route:
    """The baseline holds only the tools shown, so toolrank also pays for the framework's holding of 500."""
    sent: dict[str, list[Any]] = {}

    class Noting(OpenAI):
        def _prepare_chat_with_tools(self, tools: Any, **fields: Any) -> Any:
            sent[fields["chat_history"][-1].content] = list(tools)
            return super()._prepare_chat_with_tools(tools, **fields)

    async def run(agent: FunctionAgent, text: str) -> None:
        await agent.run(text)

    llm, tools = Noting(CHAT), adapters.llamaindex_tools()
    if searching:
        agent = ToolSearchAgent(llm=llm, tools=tools, **options)
    else:
        agent = FunctionAgent(llm=llm, tool_retriever=ToolRetriever(tools, **options))
    return Route(
        partial(run, agent), lambda text: partial(run, FunctionAgent(llm=llm, tools=sent[text]), text)
    )


def litellm_sdk(**options: Any) -> Route:
    import litellm

    sent: dict[str, Json] = {}

    class Noting(litellm.CustomLogger):
        async def async_pre_call_deployment_hook(self, kwargs: Json, call_type: Any) -> None:
            sent[kwargs["user"]] = {key: kwargs[key] for key in ("tools", "messages")}

    note, callback = Noting(), ToolrankCallback(**options)

    def ask(text: str) -> Awaitable[Any]:
        litellm.callbacks = [callback, note]
        return litellm.acompletion(model=CHAT, user=text, messages=[user(text)], tools=WIRE_TOOLS["chat"])

    def replay(text: str) -> Call:
        litellm.callbacks = [note]
        return partial(litellm.acompletion, model=CHAT, user=text, **sent[text])

    return Route(ask, replay)


def openai_agents(**options: Any) -> Route:
    """The baseline's runner holds all 500 tools too, and its model swaps in what toolrank sent."""
    sent: dict[str, Json] = {}

    class Repeating(agents.OpenAIResponsesModel):
        async def get_response(self, **request: Any) -> Any:
            selected = {key: request[key] for key in ("input", "tools")}
            return await super().get_response(
                **request | sent.setdefault(request["input"][0]["content"], selected)
            )

    bare = agents.Agent(
        "Assistant", model=Repeating(GPT, openai.AsyncOpenAI()), tools=function_tools(TOOLS, None)
    )
    agent = toolrank_openai_agents.with_tool_search(bare, **options)
    return Route(partial(agents.Runner.run, agent), lambda text: partial(agents.Runner.run, bare, text))


def pydantic_ai_agent(**options: Any) -> Route:
    """On Responses, where the request is small, so that the framework's own time hides little."""
    sent: dict[str, Any] = {}

    class Repeating(AbstractCapability[Any]):
        async def prepare_model_request(self, ctx: Any, request_context: Any) -> Any:
            fields = {key: getattr(request_context, key) for key in ("messages", "model_request_parameters")}
            return replace(request_context, **sent.setdefault(ctx.prompt, fields))

    make = partial(pydantic_ai.Agent, model_for("responses", GPT), tools=pydantic_tools(print, TOOLS))
    agent, bare = make(capabilities=[Toolrank(**options), Repeating()]), make(capabilities=[Repeating()])
    return Route(agent.run, lambda text: partial(bare.run, text))


def google_adk(**options: Any) -> Route:
    sent: dict[str, tuple[Any, Any]] = {}

    class Noting(BasePlugin):
        """After toolrank's plugin it notes the request, and in the baseline it repeats it."""

        async def before_model_callback(self, *, callback_context: Any, llm_request: Any) -> None:
            ours = llm_request.contents, llm_request.config.tools
            text = callback_context.user_content.parts[0].text
            llm_request.contents, llm_request.config.tools = sent.setdefault(text, ours)

    def ask(runner: Any, text: str) -> Awaitable[Any]:
        return adk.asend(runner, text, session=text)

    root = adk.agent(adk.adk_tools(TOOLS))
    ours, bare = (
        InMemoryRunner(app=App(name="app", root_agent=root, plugins=[*plugins, Noting("noting")]))
        for plugins in ([ToolrankPlugin(**options)], [])
    )
    ours.auto_create_session = bare.auto_create_session = True
    return Route(partial(ask, ours), lambda text: partial(ask, bare, text))


SDKS = {
    "anthropic": partial(sdk, anthropic.AsyncAnthropic, toolrank_anthropic.with_tool_search, claude),
    "openai responses": partial(sdk, openai.AsyncOpenAI, toolrank_openai.with_tool_search, responses),
    "openai chat": partial(sdk, openai.AsyncOpenAI, toolrank_openai.with_tool_search, chat),
}
FRAMEWORKS = {
    "langgraph": langgraph,
    "llamaindex retriever": partial(llamaindex, searching=False),
    "llamaindex agent": partial(llamaindex, searching=True),
    "litellm": litellm_sdk,
    "openai-agents": openai_agents,
    "pydantic-ai": pydantic_ai_agent,
    "adk": google_adk,
}


@contextmanager
def model_in_another_process() -> Iterator[None]:
    def serve() -> None:
        model = ScriptedModel(lambda _: model.requests.clear() or say("Done."))
        theirs.send(model.environment)
        theirs.recv()

    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("fork").Process(target=serve, daemon=True).start()
    os.environ.update(ours.recv())
    yield
    ours.send("stop")


def unseen_requests() -> Iterator[str]:
    """The real requests, over and over. The ledger would replay a repeat, so each is numbered."""
    for number in range(10**6):
        yield from (f"{text} ({number})" for text in REQUESTS)


async def added(route: Route, search: Callable[[str], Any], texts: Sequence[str]) -> Json:
    rows = []
    for text in texts:
        ours, bare = await cpu_ms(partial(route.ask, text)), await cpu_ms(route.replay(text))
        rows.append((await cpu_ms(partial(search, text)), bare, ours - bare))
    search_ms, bare_ms, added_ms = map(median, zip(*rows, strict=True))
    return {
        "search_ms": search_ms,
        "baseline_call_ms": bare_ms,
        "added_ms": added_ms,
        "added_searches": added_ms / search_ms,
    }


async def longest_stall_ms(calls: Sequence[Call]) -> float:
    gc.collect()
    work, longest = asyncio.gather(*(call() for call in calls)), 0.0
    while not work.done():
        due = time.perf_counter() + TICK_SECONDS
        await asyncio.sleep(TICK_SECONDS)
        longest = max(longest, time.perf_counter() - due)
    await work
    return longest * 1000


async def measure() -> Json:
    retriever, requests, selections, results = Retriever(), unseen_requests(), [], {}
    options = {"retriever": retriever, "on_select": selections.append}
    retriever.prepare(TOOLS)
    ranked = Retriever(TOOLS)

    async def search(text: str) -> None:
        ranked.search(text)

    def take(count: int) -> list[str]:
        return [next(requests) for _ in range(count)]

    for name, make in (SDKS | FRAMEWORKS).items():
        route = make(**options)
        await added(route, search, take(3))
        selections.clear()
        results[name] = result = await added(route, search, take(TIMED_CALLS))
        assert [bool(one.query) and not one.degraded for one in selections] == [True] * TIMED_CALLS
        if name in FRAMEWORKS and name in HOOKS:
            hook, texts = HOOKS[name](**options), take(AT_ONCE)
            bursts = ([hook([user(text)], {}) for text in take(AT_ONCE)] for _ in range(BURSTS + 1))
            _, *own = [await longest_stall_ms(burst) / result["search_ms"] for burst in bursts]
            whole = await longest_stall_ms([partial(route.ask, text) for text in texts])
            bare = await longest_stall_ms(list(map(route.replay, texts)))
            result["longest_stall_searches"] = {
                "toolrank alone, median burst": median(own),
                "toolrank alone, worst burst": max(own),
                "framework with toolrank": whole / result["search_ms"],
                "framework alone": bare / result["search_ms"],
            }
        print(name, result, flush=True)
    return results


def main() -> None:
    with model_in_another_process(), empty_ledger():
        save("overhead", asyncio.run(measure()))


if __name__ == "__main__":
    main()
