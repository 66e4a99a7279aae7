"""Whole tasks: how many an agent finishes on each route, with how many extra model calls, and at what cost.

A task is a labelled request. The scripted model needs each of its tools in turn. When one is missing it
searches at most twice, in words from that tool's description and never by its name, and then gives it up.
That is kinder than a real model, which has not read the description.

The baseline is the same task with the whole list. Where that is more than the API accepts, its cost is
worked out all the same.
"""

import random
import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import mean
from typing import Any, NamedTuple

from benchmarks.common import load, save
from benchmarks.cost import Baseline, baseline, cost, whole_list
from benchmarks.ranking import RememberingEncoder
from benchmarks.workload import (
    RESULT,
    Workload,
    collect_garbage_seldom,
    empty_ledger,
    route_parser,
    scripted_model,
    workload,
)
from scripted_model import Request, ScriptedModel
from support.routes import ROUTES, Route, plainest
from support.worker import Worker
from toolrank import Retriever, Tool
from toolrank.adapter import Roster
from toolrank.extend import Conversation, Planner

# How many tasks each route gets from each set. A long list makes every request slow to send.
SAMPLES = {"everyday": 12, "restbench": 12, "stabletoolbench": 4}
FIRST_WORDS, SECOND_WORDS = 8, 24

_WORD = re.compile(r"[^\W_]+")


class Outcome(NamedTuple):
    called: set[str]
    requests: list[Request]


def searches_for(tool: Tool) -> list[str]:
    """The start of the description's first sentence, then more of it, with its parameters' descriptions."""
    sentence = re.split(r"(?<=[.!?])\s|\n", tool.description.strip())[0]
    fields = tool.input_schema.get("properties", {}).values()
    parameters = [field.get("description", "") for field in fields if isinstance(field, dict)]
    texts = [(sentence, FIRST_WORDS), (" ".join([tool.description, *parameters]), SECOND_WORDS)]
    queries = (" ".join(_words(text, tool.name)[:count]) for text, count in texts)
    return list(dict.fromkeys(filter(None, queries)))


def _words(text: str, name: str) -> list[str]:
    """The words of a text. Wherever some spell the name, in any case or spacing, the first is left out."""
    words, spelling = _WORD.findall(text), "".join(_WORD.findall(name)).lower()
    for start in range(len(words)):
        for end in range(start + 1, min(start + len(spelling), len(words)) + 1):
            if "".join(words[start:end]).lower() == spelling:
                return _words(" ".join(words[:start] + words[start + 1 :]), name)
    return words


class Runner:
    """One program on a route, which gives each task a new conversation."""

    def __init__(self, model: ScriptedModel, route: Route, tools: Mapping[str, Tool], **options: Any) -> None:
        self._model, self._tools, self._ran = model, tools, set[str]()
        self._program = route.start(list(tools.values()), self._run, **options)

    def play(self, text: str, needed: Sequence[str]) -> Outcome:
        self._model.reset()
        self._model.script(Worker({name: searches_for(self._tools[name]) for name in needed}))
        self._ran.clear()
        self._program.open().send(text)
        self._model.check()
        return Outcome(set(self._ran), self._model.requests)

    def _run(self, name: str, arguments: Any) -> str:
        self._ran.add(name)
        return RESULT


def whole_list_costs(model: ScriptedModel, api: str, data: Workload, texts: Sequence[str]) -> list[Baseline]:
    whole, costs = whole_list(api, list(data.tools.values())), []
    for text in texts:
        needed = {name: data.tools[name] for name in data.requests[text]}
        runner = Runner(model, plainest(api), needed, shadow=True)
        costs.append(baseline(runner.play(text, list(needed)).requests, whole))
    return costs


def on_route(
    runner: Runner, data: Workload, texts: Sequence[str], whole: Sequence[Baseline]
) -> dict[str, float]:
    finished, extra, spent = [], [], 0.0
    for text in texts:
        outcome = runner.play(text, data.requests[text])
        finished.append(outcome.called == set(data.requests[text]))
        # With the whole list there is a model call for each tool, and one for the answer.
        extra.append(len(outcome.requests) - len(outcome.called) - 1)
        spent += cost(outcome.requests)
    return {
        "tasks": len(texts),
        "finished": sum(finished),
        "extra_model_calls": mean(extra),
        "cost_percent_of_whole_list": 100 * spent / sum(one.cold for one in whole),
        "cost_percent_of_whole_list_already_cached": 100 * spent / sum(one.already_cached for one in whole),
    }


def on_planner(data: Workload, retriever: Retriever) -> dict[str, int]:
    """Every task of the set, played against the planner that all routes share, with no wire in between."""
    planner, counts = Planner(retriever=retriever), Counter(tools=len(data.tools), undescribed=0)
    roster = Roster.of(list(data.tools.values()))
    for text, needed in data.requests.items():
        conversation, searches = Conversation(), 0
        conversation.user(text)
        plan = planner.plan(roster, conversation, None)
        for name in needed:
            for query in searches_for(data.tools[name]):
                if name not in plan.shown["names"]:
                    plan, searches = planner.search(plan, {"query": query}), searches + 1
        missing = [data.tools[name] for name in needed if name not in plan.shown["names"]]
        counts.update(
            tasks=1,
            searches=searches,
            finished=not missing,
            without_a_search=not missing and not searches,
            undescribed=any(not _words(tool.description, tool.name) for tool in missing),
        )
    return dict(counts)


def main() -> None:
    parser = route_parser(__doc__)
    parser.add_argument("--times", type=int, default=1, help="multiply the size of the sample")
    arguments = parser.parse_args()
    collect_garbage_seldom()
    results = load("tasks") if arguments.routes else {"planner": {}, "routes": {}}
    with empty_ledger(), scripted_model() as model:
        for name, count in SAMPLES.items():
            data, retriever = workload(name), Retriever(encoder=RememberingEncoder())
            retriever.prepare(list(data.tools.values()))
            if not arguments.routes:
                results["planner"][name] = on_planner(data, retriever)
                print(name, results["planner"][name], f"{time.process_time():.0f} s", flush=True)
            texts = random.Random(0).sample(
                list(data.requests), min(count * arguments.times, len(data.requests))
            )
            routes = {title: ROUTES[title] for title in arguments.routes or ROUTES}
            whole = {
                api: whole_list_costs(model, api, data, texts) for api in {r.api for r in routes.values()}
            }
            for title, route in routes.items():
                # Each route is its own caller, so that none is helped by what another's model found.
                runner = Runner(model, route, data.tools, retriever=retriever, caller=title)
                results["routes"].setdefault(title, {})[name] = row = on_route(
                    runner, data, texts, whole[route.api]
                )
                print(name, title, row, f"{time.process_time():.0f} s", flush=True)
    save("tasks", results)


if __name__ == "__main__":
    main()
