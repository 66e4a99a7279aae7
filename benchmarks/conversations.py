"""What conversations cost: in tokens, in toolrank's time as they grow long, and in memory.

Tokens: ten unrelated real requests make a conversation, on every route. At each turn the scripted model calls
every tool that the request needs, searching by name for those it has not been shown.

Length: each turn is a request, a call, its result and an answer. The time is that of toolrank's hooks.

Memory: each request has a fresh draw of tools, some of them edited in a way never seen before.
"""

import asyncio
import gc
import json
import random
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import cycle, islice
from statistics import mean, median
from typing import Any, NamedTuple

import psutil

from benchmarks.adapters import CLAUDE, HOOKS, REQUESTS, TOOLS, WIRE_TOOLS, Hook, cpu_ms, user
from benchmarks.common import load, save
from benchmarks.cost import baseline, cost, tool_tokens, whole_list
from benchmarks.ranking import RememberingEncoder
from benchmarks.workload import RESULT, collect_garbage_seldom, empty_ledger, route_parser, scripted_model
from scripted_model import Request, ScriptedModel
from support.routes import ROUTES, Route, plainest
from support.worker import Worker
from toolrank import Retriever, Selection, Tool
from toolrank._tool import BYTES_PER_TOKEN
from toolrank.adapter import Json
from toolrank.adapter.wire import open_exchange
from toolrank.extend import Planner

TURNS, CONVERSATIONS = 10, 3
SHORT, LONG, SAMPLES = 5, 100, 30
CHANGING_REQUESTS, LIST_LENGTH, EDITED = 10_000, 24, 4
TALKS = [list(islice(REQUESTS, start, start + TURNS)) for start in range(0, TURNS * CONVERSATIONS, TURNS)]
# Beside each route's default. Claude's is a route that does not think, since thinking freezes the list.
OTHER_WAYS = [
    ("claude", "dispatch"),
    ("claude without deferral", "bind"),
    ("chat", "dispatch"),
    ("chat", "bind"),
]


class Talk(NamedTuple):
    requests: list[Request]
    calls: int


def converse(
    model: ScriptedModel, route: Route, tools: Sequence[Tool], texts: Sequence[str], **options: Any
) -> Talk:
    model.reset()
    ran: list[str] = []
    conversation = route.start(tools, lambda name, _: ran.append(name) or RESULT, **options).open()
    for text in texts:
        model.script(Worker({name: [name] for name in REQUESTS[text]}, at_once=True))
        conversation.send(text)
    model.check()
    return Talk(model.requests, len(ran))


def plain_talk(model: ScriptedModel, api: str, texts: Sequence[str]) -> Talk:
    """The messages of the whole list's conversation. They are the same with only the tools that it needs."""
    needed = {name for text in texts for name in REQUESTS[text]}
    return converse(model, plainest(api), [tool for tool in TOOLS if tool.name in needed], texts, shadow=True)


def compare(talks: Sequence[Talk], plain: Sequence[Talk], whole: bytes) -> Json:
    spent, whole_tokens = sum(cost(talk.requests) for talk in talks), len(whole) / BYTES_PER_TOKEN
    baselines = [baseline(talk.requests, whole) for talk in plain]
    first, last = (mean(tool_tokens(talk.requests[at]) for talk in talks) for at in (0, -1))
    return {
        "model_calls": mean(len(talk.requests) for talk in talks),
        "model_calls_with_whole_list": mean(len(talk.requests) for talk in plain),
        "needed_tools_called_percent": 100
        * sum(one.calls for one in talks)
        / sum(one.calls for one in plain),
        "tool_tokens_saved_percent_first_call": 100 - 100 * first / whole_tokens,
        "tool_tokens_saved_percent_last_call": 100 - 100 * last / whole_tokens,
        "cost_percent_of_whole_list": 100 * spent / sum(one.cold for one in baselines),
        "cost_percent_of_whole_list_already_cached": 100
        * spent
        / sum(one.already_cached for one in baselines),
    }


def token_costs(
    model: ScriptedModel, retriever: Retriever, names: Collection[str]
) -> Iterator[tuple[str, Json]]:
    plain = {api: [plain_talk(model, api, texts) for texts in TALKS] for api in WIRE_TOOLS}
    for name, loading in [*((name, None) for name in names), *(way for way in OTHER_WAYS if way[0] in names)]:
        route, title = ROUTES[name], f'{name}, `loading="{loading}"`' if loading else name
        # Each is its own caller, so that none is helped by what another's model found.
        options = {"retriever": retriever, "loading": loading, "caller": title}
        talks = [converse(model, route, TOOLS, texts, **options) for texts in TALKS]
        yield title, compare(talks, plain[route.api], whole_list(route.api, TOOLS))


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

    def ratio(short: float, long: float) -> Json:
        return {f"{SHORT}_turns_ms": short, f"{LONG}_turns_ms": long, "ratio": long / short}

    asked, answered = ([median(row[at] for row in rows) for rows in last.values()] for at in (0, 1))
    ranks = "ranks" if selections[-2].query else "does not rank"
    return {
        "mean of all calls": ratio(*map(mean, times.values())),
        f"last turn, after the user's message ({ranks})": ratio(*asked),
        "last turn, after a tool result (does not rank)": ratio(*answered),
    }


def changing_lists() -> Iterator[list[Json]]:
    chance = random.Random(0)
    while True:
        tools = chance.sample(WIRE_TOOLS["claude"], LIST_LENGTH)
        for at, tool in enumerate(tools[:EDITED]):
            tools[at] = {**tool, "input_schema": {**tool["input_schema"], "$comment": str(chance.random())}}
        yield tools


def resident_mb(retriever: Retriever) -> Json:
    planner, resident = Planner(retriever=retriever), {}
    for count, text, tools in zip(range(1, CHANGING_REQUESTS + 1), cycle(REQUESTS), changing_lists()):
        body = {"model": CLAUDE, "messages": [user(text)], "tools": tools}
        assert open_exchange("claude", planner, body).request.plan.loading
        if count % (CHANGING_REQUESTS // 10) == 0:
            gc.collect()
            resident[count] = psutil.Process().memory_info().rss / 1e6
    return resident


def main() -> None:
    chosen = route_parser(__doc__).parse_args().routes
    results: Json = load("conversations") if chosen else {"ten_turns": {}}
    with empty_ledger(), scripted_model() as model:
        untimed, retriever = Retriever(encoder=RememberingEncoder()), Retriever()
        untimed.prepare(TOOLS)
        if not chosen:
            # First, or memory that the others have freed would hide growth.
            results["resident_mb_by_requests"] = resident_mb(untimed)
            retriever.prepare(TOOLS)
            timed = {name: make for name, make in HOOKS.items() if name != "llamaindex retriever"}
            results["toolrank_time"] = {
                name: asyncio.run(long_against_short(timed[name], retriever)) for name in timed
            }
            print(json.dumps(results, indent=2), flush=True)
        collect_garbage_seldom()
        for title, row in token_costs(model, untimed, chosen or ROUTES):
            results["ten_turns"][title] = row
            print(title, row, flush=True)
    save("conversations", results)


if __name__ == "__main__":
    main()
