"""Whether the agent gets its tools: the default selection, later turns, how many hits, weak matches."""

import random
from collections.abc import Iterable, Sequence
from statistics import mean

from benchmarks.common import DATA, save
from benchmarks.ranking import DEVELOPMENT, HELD_OUT, RememberingEncoder, datasets
from toolrank import Retriever, Tool, load_tools
from toolrank._evaluation.datasets import Dataset
from toolrank._evaluation.labels import Query
from toolrank.adapter import Roster
from toolrank.extend import Capabilities, Conversation, Planner

FOLLOW_UPS = ("yes, do it", "ok", "go ahead", "thanks, try again", "sure, please continue")


def percent(flags: Iterable[float]) -> float:
    return 100 * mean(flags)


class Agent:
    """What an adapter shows the model at each user turn."""

    def __init__(self, data: Dataset, retriever: Retriever) -> None:
        self.roster, self.planner = Roster.of(data.tools), Planner(retriever=retriever)
        retriever.prepare(self.roster.tools)

    def shown(self, texts: Sequence[str], *, can_search: bool) -> list[set[str]]:
        conversation, shown, turns = Conversation(), None, []
        # A model that cannot search is sent the whole list, if that is within the provider's cap.
        route = Capabilities(searches=can_search, preloads_each_turn=True, cap=len(self.roster) - 1)
        for text in texts:
            conversation.user(text)
            shown = self.planner.plan(self.roster, conversation, shown, route).shown
            turns.append({self.roster.entries[name].tool.id for name in shown["names"]})
            conversation.assistant("Shall I go ahead?")
        return turns


def holds(ids: set[str], query: Query) -> bool:
    return ids >= query.relevant.keys()


def opening(agent: Agent, queries: Sequence[Query], *, can_search: bool) -> dict[str, float]:
    shown = [agent.shown([query.text], can_search=can_search)[0] for query in queries]
    return {"complete": percent(map(holds, shown, queries)), "size": mean(map(len, shown))}


def three_turns(agent: Agent, queries: Sequence[Query]) -> dict[str, float]:
    """A request, a bare follow-up, then an unrelated request, to a model that cannot search."""
    chance, rows = random.Random(0), []
    for third in queries:
        first = chance.choice(
            [
                query
                for query in chance.sample(queries, 50)
                if query.relevant.keys().isdisjoint(third.relevant)
            ]
        )
        turns = agent.shown([first.text, chance.choice(FOLLOW_UPS), third.text], can_search=False)
        [alone] = agent.shown([third.text], can_search=False)
        rows.append(
            (holds(turns[0], first), holds(turns[1], first), holds(turns[2], third), holds(alone, third))
        )
    return dict(
        zip(
            ("request", "follow-up", "third turn", "third alone"),
            map(percent, zip(*rows, strict=True)),
            strict=True,
        )
    )


def cut_against_fixed_k(retriever: Retriever, queries: Sequence[Query]) -> dict[str, float]:
    """A fractional `k` is a mix of the whole numbers on either side."""

    def measure(k: int | None) -> tuple[float, float, float]:
        found = [{tool.id for tool in retriever.search(query.text, k).tools} for query in queries]
        right = [len(ids & query.relevant.keys()) for ids, query in zip(found, queries, strict=True)]
        recall = percent(count / len(query.relevant) for count, query in zip(right, queries, strict=True))
        return (
            mean(map(len, found)),
            recall,
            percent(count / len(ids) for count, ids in zip(right, found, strict=True)),
        )

    size, recall, precision = measure(None)
    fixed = [
        low + size % 1 * (high - low)
        for low, high in zip(measure(int(size)), measure(int(size) + 1), strict=True)
    ]
    return {
        "size": size,
        "recall": recall,
        "precision": precision,
        "fixed recall": fixed[1],
        "fixed precision": fixed[2],
    }


def weak_mark(retriever: Retriever, queries: Sequence[Query], unrelated: Sequence[Tool]) -> dict[str, float]:
    def without_its_tools(query: Query) -> bool:
        return retriever.search(query.text, where=lambda tool: tool.id not in query.relevant).weak

    return {
        "tools present": percent(retriever.search(query.text).weak for query in queries),
        "tools removed": percent(map(without_its_tools, queries)),
        "another catalogue": percent(retriever.search(query.text, tools=unrelated).weak for query in queries),
    }


def main() -> None:
    results, unrelated = {}, tuple(load_tools(DATA / "inputs" / "mcp" / "github.json"))
    for data in datasets([*DEVELOPMENT, HELD_OUT]):
        retriever = Retriever(data.tools, encoder=RememberingEncoder())
        agent = Agent(data, retriever)
        results[data.name] = result = {
            "with a search tool": opening(agent, data.queries, can_search=True),
            "without one": opening(agent, data.queries, can_search=False),
            "cut": cut_against_fixed_k(retriever, data.queries),
            "marked weak": weak_mark(retriever, data.queries, unrelated),
        }
        if data.name == "bfcl_live":
            result["conversations"] = three_turns(agent, data.queries)
        print(data.name, result, flush=True)
    save("selection", results)


if __name__ == "__main__":
    main()
