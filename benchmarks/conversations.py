"""What conversations cost: in tokens, in toolrank's time as they grow long, and in memory.

Tokens: ten unrelated real requests make a conversation, through the real SDKs. At each turn the scripted
model calls every tool that the request needs, searching by name for those it has not been shown. A token is
4 bytes of what it was sent, and a deferred tool counts from where it is loaded. The part of a prompt that
repeats the start of the one before is read from the cache, and the rest is written to it. A change to the
tool array voids the whole cache.

Length: each turn is a request, a call, its result and an answer. The time is that of toolrank's hooks.

Memory: each request has a fresh draw of tools, some of them edited in a way never seen before.
"""

import asyncio
import gc
import json
import random
import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice, pairwise
from os.path import commonprefix
from statistics import mean, median
from typing import Any

import anthropic
import openai
import psutil

import toolrank_anthropic
import toolrank_openai
from benchmarks import adapters
from benchmarks.adapters import CHAT, CLAUDE, DEFINITIONS, GPT, HOOKS, REQUESTS, TOOLS, Hook, cpu_ms, user
from benchmarks.common import save
from benchmarks.ranking import RememberingEncoder
from scripted_model import Request, ScriptedModel, Step, parallel, say, use
from toolrank import Retriever, Selection
from toolrank._tool import BYTES_PER_TOKEN, canonical_json
from toolrank.adapter import ClaudeRewrite, Json, Selector

# As multiples of the input price.
CACHE_WRITE, CACHE_READ = 1.25, 0.1
TURNS, CONVERSATIONS = 10, 3
SHORT, LONG, SAMPLES = 5, 100, 30
CHANGING_REQUESTS, LIST_LENGTH, EDITED = 10_000, 24, 4
RESULT = "The tool ran, and this is what it found. " * 10

_REFERENCE = re.compile(rb'"tool_reference","(?:tool_)?name":"([^"]+)"')


def claude(model: str, client: Any, history: list[Any]) -> bool:
    """Make one call, and add its reply and any results to `history`. True if tools were called."""
    reply = client.messages.create(model=model, max_tokens=99, messages=history, tools=DEFINITIONS)
    ids = [block.id for block in reply.content if block.type == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": id, "content": RESULT} for id in ids]
    history.append({"role": "assistant", "content": reply.content})
    history += [{"role": "user", "content": results}] if ids else []
    return bool(ids)


def responses(client: Any, history: list[Any]) -> bool:
    output = client.responses.create(model=GPT, input=history, tools=adapters.RESPONSES_TOOLS).output
    ids = [item.call_id for item in output if item.type == "function_call"]
    history += [*output, *({"type": "function_call_output", "call_id": id, "output": RESULT} for id in ids)]
    return bool(ids)


def chat(client: Any, history: list[Any]) -> bool:
    reply = client.chat.completions.create(model=CHAT, messages=history, tools=adapters.CHAT_TOOLS)
    calls = reply.choices[0].message.tool_calls or []
    history.append(reply.choices[0].message)
    history += [{"role": "tool", "tool_call_id": call.id, "content": RESULT} for call in calls]
    return bool(calls)


def use_what_is_needed(needed: Sequence[str], request: Request) -> Step:
    can_search, text = request.api != "chat", request.text
    names = [name for name in needed if can_search or name in request.shown or f'"name":"{name}"' in text]
    if request.called or not names:
        return say("That is done.")
    return parallel(*(use(name, query=name) for name in names))


def prompt(request: Request) -> tuple[bytes, bytes]:
    """What the model reads: its tool array, then the messages with the deferred tools that they load."""
    deferred = {tool["name"].encode(): tool for tool in request.tools if tool.get("defer_loading")}
    parts = []
    for message in map(canonical_json, request.messages):
        parts += [message, *(canonical_json(deferred[name]) for name in _REFERENCE.findall(message))]
    return canonical_json([tool for tool in request.tools if not tool.get("defer_loading")]), b"".join(parts)


def cost(requests: Sequence[Request]) -> float:
    """In tokens at the plain input price."""
    total = 0.0
    for (old_tools, old_messages), (tools, messages) in pairwise([(b"", b""), *map(prompt, requests)]):
        repeated = commonprefix([old_messages, messages])  # noqa: RUF071
        read = len(tools) + len(repeated) if tools == old_tools else 0
        total += CACHE_READ * read + CACHE_WRITE * (len(tools) + len(messages) - read)
    return total / BYTES_PER_TOKEN


def tool_tokens(request: Request) -> float:
    """Of every definition that the model can read, those given as text for `call_tool` included."""
    shown = canonical_json([tool.wire for tool in request.shown.values()])
    as_text = "".join(re.findall(r"<tools>.*?</tools>", request.text, re.DOTALL)).encode()
    return len(shown + as_text) / BYTES_PER_TOKEN


def converse(model: ScriptedModel, step: Callable[[list[Any]], bool], texts: Sequence[str]) -> Json:
    model.reset()
    history: list[Any] = []
    for text in texts:
        model.script(partial(use_what_is_needed, REQUESTS[text]))
        history.append(user(text))
        while step(history):
            pass
    last = model.requests[-1]
    needed = [name for text in texts for name in REQUESTS[text]]
    return {
        "model_calls": len(model.requests),
        "needed_tools_called_percent": 100 * sum(one.text == RESULT for one in last.results) / len(needed),
        "tool_tokens_first_call": tool_tokens(model.requests[0]),
        "tool_tokens_last_call": tool_tokens(last),
        "cost_in_input_tokens": cost(model.requests),
    }


def token_costs(model: ScriptedModel, retriever: Retriever) -> Json:
    plain_claude = anthropic.Anthropic(base_url=model.url, api_key="none")
    plain_openai = openai.OpenAI(base_url=model.openai_url, api_key="none")
    on_claude = partial(toolrank_anthropic.with_tool_search, plain_claude, retriever=retriever)
    on_openai = partial(toolrank_openai.with_tool_search, plain_openai, retriever=retriever)

    def run(step: Callable[[list[Any]], bool]) -> Json:
        texts = iter(REQUESTS)
        rows = [converse(model, step, list(islice(texts, TURNS))) for _ in range(CONVERSATIONS)]
        return {key: mean(row[key] for row in rows) for key in rows[0]}

    def against(whole: Json, step: Callable[[list[Any]], bool]) -> Json:
        ours = run(step)
        shares = {key: 100 * ours[key] / whole[key] for key in whole}
        # On a busy service, another conversation has usually paid to write the whole list.
        prepaid = whole["cost_in_input_tokens"] - (CACHE_WRITE - CACHE_READ) * whole["tool_tokens_first_call"]
        return ours | {
            "tool_tokens_saved_percent_first_call": 100 - shares["tool_tokens_first_call"],
            "tool_tokens_saved_percent_last_call": 100 - shares["tool_tokens_last_call"],
            "cost_percent_of_whole_list": shares["cost_in_input_tokens"],
            "cost_percent_of_whole_list_already_cached": 100 * ours["cost_in_input_tokens"] / prepaid,
        }

    whole, whole_openai = run(partial(claude, CLAUDE, plain_claude)), run(partial(responses, plain_openai))
    return {
        "claude, whole list": whole,
        "claude, native": against(whole, partial(claude, CLAUDE, on_claude())),
        "claude, native with tool_addition": against(whole, partial(claude, "claude-opus-5-5", on_claude())),
        "claude, dispatch": against(whole, partial(claude, CLAUDE, on_claude(loading="dispatch"))),
        # Later models think by default, which freezes a bound list.
        "claude, bind": against(whole, partial(claude, "claude-sonnet-4-5", on_claude(loading="bind"))),
        "responses, whole list": whole_openai,
        "responses, native": against(whole_openai, partial(responses, on_openai())),
        # Chat Completions refuses the whole list, and has no search to make up for a tool not shown.
        "chat, bind": against(whole_openai, partial(chat, on_openai())),
        "chat, dispatch": against(whole_openai, partial(chat, on_openai(loading="dispatch"))),
    }


async def play(hook: Hook, history: list[Json], state: Json, text: str) -> tuple[float, float]:
    """Add a turn to `history`. Returns the times of its two model calls."""
    id, function = f"call_{len(history)}", {"name": REQUESTS[text][0], "arguments": '{"query": "this"}'}
    history.append(user(text))
    asked = await cpu_ms(hook(history, state))
    history += [
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": id, "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": id, "content": RESULT},
    ]
    answered = await cpu_ms(hook(history, state))
    history.append({"role": "assistant", "content": "That is done."})
    return asked, answered


async def long_against_short(make: Callable[..., Hook], retriever: Retriever) -> Json:
    selections: list[Selection] = []
    hook = make(retriever=retriever, on_select=selections.append)
    await hook([user("Warm up.")], {})()
    talks: dict[int, tuple[list[Json], Json]] = {}
    times: dict[int, list[float]] = {SHORT: [], LONG: []}
    # Twenty short conversations take turns with the long one, and make the same requests.
    for turn, text in enumerate(islice(cycle(REQUESTS), 1, LONG + 1)):
        for length, spent in times.items():
            if turn % length == 0:
                talks[length] = [{"role": "assistant", "content": f"Chat {uuid.uuid4()}"}], {}
            if turn == LONG - 1:
                talks[-length] = list(talks[length][0]), talks[length][1]
            spent += await play(hook, *talks[length], text)
    # The last turn is played again and again, with other requests.
    last: dict[int, list[tuple[float, float]]] = {SHORT: [], LONG: []}
    for text in islice(REQUESTS, 50, 50 + SAMPLES):
        for length, rows in last.items():
            rows.append(await play(hook, list(talks[-length][0]), talks[-length][1], text))

    def compare(short: float, long: float) -> Json:
        return {f"{SHORT}_turns_ms": short, f"{LONG}_turns_ms": long, "ratio": long / short}

    asked, answered = ([median(row[at] for row in rows) for rows in last.values()] for at in (0, 1))
    ranks = "ranks" if selections[-2].query else "does not rank"
    return {
        "mean of all calls": compare(*map(mean, times.values())),
        f"last turn, after the user's message ({ranks})": compare(*asked),
        "last turn, after a tool result (does not rank)": compare(*answered),
    }


def changing_lists() -> Iterator[list[Json]]:
    chance = random.Random(0)
    while True:
        tools = chance.sample(DEFINITIONS, LIST_LENGTH)
        for at, tool in enumerate(tools[:EDITED]):
            tools[at] = {**tool, "input_schema": {**tool["input_schema"], "$comment": str(chance.random())}}
        yield tools


def resident_mb(retriever: Retriever) -> Json:
    selector, resident = Selector(retriever=retriever), {}
    for count, text, tools in zip(range(1, CHANGING_REQUESTS + 1), cycle(REQUESTS), changing_lists()):
        assert ClaudeRewrite(selector, {"model": CLAUDE, "messages": [user(text)], "tools": tools}).loading
        if count % (CHANGING_REQUESTS // 10) == 0:
            gc.collect()
            resident[count] = psutil.Process().memory_info().rss / 1e6
    return resident


def main() -> None:
    results: Json = {"cache_prices": {"write": CACHE_WRITE, "read": CACHE_READ}}

    def note(name: str, result: Json) -> None:
        results[name] = result
        print(name, json.dumps(result, indent=2), flush=True)

    with adapters.empty_ledger(), ScriptedModel() as model:
        untimed, retriever = Retriever(encoder=RememberingEncoder()), Retriever()
        untimed.prepare(TOOLS)
        retriever.prepare(TOOLS)
        # First, or memory that the others have freed would hide growth.
        note("resident_mb_by_requests", resident_mb(untimed))
        note("ten_turns", token_costs(model, untimed))
        timed = {name: make for name, make in HOOKS.items() if name != "llamaindex retriever"}
        note(
            "toolrank_time", {name: asyncio.run(long_against_short(timed[name], retriever)) for name in timed}
        )
    save("conversations", results)


if __name__ == "__main__":
    main()
