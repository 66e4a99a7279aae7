"""Examples as they arrive in a running program: from use, from other processes, and in numbers."""

import random
from pathlib import Path

import pytest

from support.conversations import wait_for_learning
from support.encoders import WordEncoder
from toolrank import Retriever, Tool, load_tools
from toolrank._planner.conversation import Conversation
from toolrank._planner.learning import Learner
from toolrank._planner.roster import Roster
from toolrank._storage import EXAMPLE_BOUNDS, Bounds
from toolrank._store import Store, open_store

CATALOGUE = load_tools(Path(__file__).parents[2] / "examples" / "catalogue")
DESK = [
    Tool("get_ticket", "Get a ticket by its id."),
    Tool("close_ticket", "Close a ticket."),
    Tool("list_tickets", "List the help desk's tickets."),
    Tool("send_email", "Send an email."),
]
modes = pytest.mark.parametrize("mode", ["hybrid", "keyword"])


@modes
def test_a_hit_names_the_example_that_lifted_it(mode):
    retriever = Retriever(CATALOGUE, mode=mode)
    for example in ("do a tango\nfor Leeds", "undo that charge"):
        retriever.learn(example, ["create_refund"])
    best, *others = retriever.search("do a tango for Leeds", 5)
    assert 'like the example "do a tango for Leeds"' in best.why
    assert [hit.example for hit in others] == [None] * len(others)
    assert retriever.search("track_parcel")[0].example is None


@pytest.mark.parametrize(("caller", "quoted"), [("", False), ("ann", True)])
def test_a_request_from_use_is_quoted_only_to_its_own_caller(caller, quoted):
    retriever = Retriever(DESK, mode="keyword")
    retriever.learn("wibble for Priya", ["send_email"], caller=caller, from_use=True)
    why = retriever.search("wibble", caller=caller)[0].why
    assert ("example" in why, "Priya" in why) == (True, quoted)


@modes
def test_one_call_does_not_unseat_a_good_match(mode):
    retriever = Retriever(DESK, mode=mode)
    retriever.learn("close the ticket", ["get_ticket"], from_use=True)
    hits = retriever.search("close the ticket", 2)
    assert ([tool.name for tool in hits.tools], hits.weak) == (["close_ticket", "get_ticket"], False)


@modes
def test_a_weak_match_stays_weak_until_a_second_call_bears_it_out(mode):
    retriever = Retriever(DESK, mode=mode)
    retriever.learn("bake sourdough bread", ["list_tickets"], from_use=True)
    assert retriever.search("bake sourdough bread").weak
    retriever.learn("bake some sourdough bread today", ["list_tickets"], from_use=True)
    hits = retriever.search("bake sourdough bread")
    assert (hits[0].tool.name, hits.weak) == ("list_tickets", False)


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr("toolrank._catalogue.POLL_SECONDS", 0)
    with open_store(tmp_path, create=True) as opened:
        yield opened


def test_new_examples_are_read_without_the_old_ones_even_in_a_full_store(store, monkeypatch):
    monkeypatch.setitem(EXAMPLE_BOUNDS, "use", Bounds(per_tool=3, per_caller=5, overall=8))
    writer, replica = (Retriever(DESK, mode="keyword", store=store) for _ in range(2))
    afresh, news = [], Store._news
    monkeypatch.setattr(Store, "_news", lambda *given: afresh.append((read := news(*given)).afresh) or read)
    for number in range(30):
        caller = ("ann", "bob", "late")[number % (2 if number < 20 else 3)]
        writer.learn(f"word{number}x", [DESK[number % 4].id], caller=caller, from_use=True)
        assert bool(replica.search(f"word{number}x", caller=caller)) == (caller != "late")
    assert set(afresh) == {False}


@modes
@pytest.mark.parametrize("seed", range(3))
def test_a_retriever_that_followed_every_change_ranks_as_a_new_one_does(store, monkeypatch, mode, seed):
    for origin in EXAMPLE_BOUNDS:
        monkeypatch.setitem(EXAMPLE_BOUNDS, origin, Bounds(per_tool=3, per_caller=6, overall=9))
    chance, encoder, words = random.Random(seed), WordEncoder(), "ash birch cedar elm fir oak yew".split()

    def opened():
        return Retriever(DESK, mode=mode, encoder=encoder, store=store)

    follower, other = opened(), opened()
    for _ in range(80):
        request, caller = " ".join(chance.sample(words, 2)), chance.choice(["", "ann"])
        if chance.random() < 0.05:
            store.forget_examples(tool_id=chance.choice(DESK).id)
        teacher, tool = chance.choice([follower, other]), chance.choice(DESK)
        teacher.learn(request, [tool.id], caller=caller, from_use=chance.random() < 0.5)
        followed, new = (
            {hit.tool.id: hit.score for hit in retriever.search(request, 4, caller="ann")}
            for retriever in (follower, opened())
        )
        assert followed == pytest.approx(new, abs=1e-3)


@modes
def test_a_call_that_no_search_explains_is_learnt_only_when_it_happens_again(mode):
    retriever, learner, roster = Retriever(mode=mode), Learner(), Roster.of(DESK)
    retriever.prepare(roster.tools)

    def first_after_a_call(number):
        conversation = Conversation()
        conversation.user("bake sourdough bread")
        conversation.call(number, "list_tickets", {})
        conversation.result(number, "[]")
        learner.observe(retriever, roster, conversation, "")
        wait_for_learning()
        return [
            hit.tool.name
            for hit in retriever.search("bake sourdough bread", tools=DESK)
            if "example" in hit.why
        ]

    assert (first_after_a_call("1"), first_after_a_call("2")) == ([], ["list_tickets"])
