"""Random conversations on every route: nothing is refused, every tool can be reached, and none is lost.

Two programs share a ledger, and take turns. `TOOLRANK_TEST_SEEDS=50` tries more conversations.
"""

import os
import random

import pytest

from scripted_model import call, parallel, say, search, use
from support.conversations import catalogue, offered
from support.routes import ROUTES
from toolrank import Retriever, Tool

SEEDS = range(int(os.environ.get("TOOLRANK_TEST_SEEDS", "2")))
MOVES = 14
LIST_LENGTH = 36
BARE = ("hi", "yes, do it", "ok", "thanks")
OPTIONS = ({}, {}, {}, {"k": 2}, {"loading": "dispatch"}, {"loading": "bind"})


class Player:
    """One program's conversation, and what must hold of each request that it makes."""

    def __init__(self, model, route, chance, tools):
        self.model, self.chance, self.tools = model, chance, tools
        self.refused = {tool.name for tool in chance.sample(tools, 6)} if chance.random() < 0.4 else set()
        options = {"allow": lambda tool: tool.name not in self.refused} if self.refused else {}
        options |= chance.choice(OPTIONS)
        self.conversation = route.start(
            tools, self.run, retriever=Retriever(mode="keyword"), **options
        ).open()
        self.ever_had = {*self.conversation.program.own_tools, *(tool.name for tool in tools)}
        self.shown, self.listed, self.ran, self.result = set(), [], [], "ok"

    def run(self, name, arguments):
        self.ran.append((name, arguments))
        return self.result

    def allowed(self):
        return [tool for tool in self.tools if tool.name not in self.refused]

    def pick(self):
        return self.chance.choice(self.allowed())

    def turn(self, text, *steps, runs=()):
        """Send a message, and check every request that it takes. The model ends with the same words."""
        self.model.script(*steps, say("Done."))
        self.ran, first = [], len(self.model.requests)
        self.conversation.send(text)
        # Calls in one reply may run in any order.
        assert sorted(self.ran, key=str) == sorted(runs, key=str)
        assert self.model.pending == []
        for request in self.model.requests[first:]:
            now, listed = (
                set(offered(request)),
                [tool for tool in request.tools if not tool.get("defer_loading")],
            )
            assert request.refusal is None
            assert self.shown - now == set(), "a tool was lost"
            assert now & self.refused == set(), "a tool got past the access filter"
            assert now - self.ever_had == set(), "a tool came from another program"
            assert listed[: len(self.listed)] == self.listed, "the list changed, which voids the cache"
            self.shown, self.listed = now & {tool.name for tool in self.tools}, listed

    def words(self):
        return self.chance.choice([self.pick().description, self.chance.choice(BARE)])

    def chat(self):
        self.turn(self.words())

    def use_tools(self):
        calls = [(tool.name, {"n": at}) for at, tool in enumerate(self.chance.sample(self.allowed(), 2))]
        steps = [use(name, arguments, query=name) for name, arguments in calls]
        self.turn(self.words(), *self.chance.choice([steps, [parallel(*steps)]]), runs=calls)

    def use_an_old_tool(self):
        if self.shown:
            name = self.chance.choice(sorted(self.shown))
            self.turn(self.chance.choice(BARE), use(name), runs=[(name, {})])

    def search_and_stop(self):
        wanted = self.pick()
        first = self.chance.choice([search("xylophone zeppelin"), search(self.pick().description)])
        self.turn(self.words(), parallel(say("Let me look."), first), search(wanted.name))
        assert wanted.name in self.shown

    def search_beside_a_call(self):
        first, second = self.pick().name, self.pick().name
        both = self.chance.sample([use(first), search(second)], 2)
        self.turn(self.words(), search(first), parallel(*both), runs=[(first, {})])
        assert second in self.shown

    def get_a_result_that_names_a_tool(self):
        used, named = self.pick().name, self.chance.choice(self.tools).name
        self.result = f"Not yet. Call `{named}` first."
        self.turn(self.words(), use(used, query=used), runs=[(used, {})])
        self.result = "ok"
        assert named in self.shown or named in self.refused

    def call_a_refused_tool(self):
        if names := sorted(self.refused & {tool.name for tool in self.tools}):
            name = self.chance.choice(names)
            self.turn(f"Use {name}", search(name), call(name, unseen=True))

    def edit_the_list(self):
        kept = self.chance.sample(self.tools, self.chance.choice([LIST_LENGTH, LIST_LENGTH - 4, 12]))
        kept.sort(key=self.tools.index)
        others = [tool for tool in catalogue() if tool.name not in self.ever_had]
        tools = [*kept, *self.chance.sample(others, LIST_LENGTH - len(kept))]
        reworded = tools[at := self.chance.randrange(len(tools))]
        tools[at] = Tool(reworded.name, f"{reworded.description} Updated.", reworded.input_schema)
        self.tools = self.chance.choice([tools, self.chance.sample(tools, len(tools))])
        self.conversation.edit(self.tools)
        self.ever_had |= {tool.name for tool in tools}
        self.shown, self.listed = self.shown & {tool.name for tool in tools}, []

    def restart(self):
        self.conversation.restart()


ALL_MOVES = [
    Player.chat,
    Player.use_tools,
    Player.use_an_old_tool,
    Player.search_and_stop,
    Player.search_beside_a_call,
    Player.get_a_result_that_names_a_tool,
    Player.call_a_refused_tool,
    Player.edit_the_list,
    Player.restart,
]


@pytest.mark.filterwarnings("ignore:Skipping serialization of known unserializable key")
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ROUTES)
def test_a_random_conversation(model, tmp_path, monkeypatch, name, seed):
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))
    route, chance = ROUTES[name], random.Random(f"{name} {seed}")
    model.options.thinks_unasked = True
    model.options.functions_only = route.api == "responses" and route.model < "gpt-5.4"
    model.options.finishes_calls_with_stop = chance.random() < 0.5
    if name == "chat streamed":  # The frameworks cannot read such a stream, with or without toolrank.
        model.options.omits_call_index = model.options.repeats_call_name = seed % 2 == 1

    # The lists overlap by anything from a third to all.
    pool = chance.sample(catalogue(), LIST_LENGTH * 2)
    starts = (0, chance.choice([0, 4, LIST_LENGTH * 2 // 3]))
    players = [Player(model, route, chance, pool[start : start + LIST_LENGTH]) for start in starts]
    # Nothing in their histories tells the two apart at first.
    opening = players[0].words()
    for player in players:
        player.turn(opening)
    for _ in range(MOVES):
        move, player = chance.choice(ALL_MOVES), chance.choice(players)
        print(players.index(player), move.__name__)
        move(player)
    for player in players:
        player.use_tools()
