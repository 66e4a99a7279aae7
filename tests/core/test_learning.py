"""Learning from examples, in memory, in a store and from the command line."""

import json
import random
from pathlib import Path

import pytest

from support.encoders import WordEncoder
from toolrank import Retriever, Tool, UsageError, load_tools
from toolrank._storage import EXAMPLE_BOUNDS, Bounds
from toolrank._store import open_store

CATALOGUE = load_tools(Path(__file__).parents[2] / "examples" / "catalogue")
JARGON = "do a tango for the Leeds account"
REFUND = "payments/create_refund"


def best(retriever, request, **options):
    return next((hit.tool.id for hit in retriever.search(request, **options)), None)


@pytest.mark.parametrize("mode", ["hybrid", "keyword", "vector"])
def test_an_example_takes_effect_at_once_and_leaves_other_requests_alone(mode):
    retriever = Retriever(CATALOGUE, mode=mode)
    assert best(retriever, JARGON) != REFUND
    retriever.learn(JARGON, [REFUND])
    assert (
        best(retriever, JARGON) == best(retriever, "please do a tango for the Leeds account today") == REFUND
    )
    assert not retriever.search(JARGON).weak
    assert best(retriever, "track a parcel") == "shipping/track_parcel"
    assert best(Retriever(CATALOGUE, mode=mode), JARGON) != REFUND


@pytest.mark.parametrize("mode", ["hybrid", "keyword"])
def test_a_tool_can_carry_examples(mode):
    assert best(Retriever([*CATALOGUE, Tool("zz9", examples=[JARGON])], mode=mode), JARGON) == "zz9"


@pytest.mark.parametrize("asked", ["please undo that charge", "Could you undo the charges for me?"])
def test_a_polite_repeat_of_a_short_example_gets_each_of_its_tools(asked):
    retriever, taught = Retriever(CATALOGUE), {REFUND, "mail/send_email"}
    retriever.learn("undo that charge", taught)
    assert {hit.tool.id for hit in retriever.search(asked, 2)} == taught


def test_examples_unseat_a_near_twin_only_for_a_request_that_repeats_one():
    retriever = Retriever(
        [
            *CATALOGUE,
            Tool("get_forecast", "Get the weather forecast for a city for the coming days"),
            Tool("get_weather", "Get the current weather for a city"),
        ]
    )
    for example in (
        "what's the weather in Leeds",
        "how warm is it in Oslo",
        "weather in Paris please",
        "is it raining in Rome",
        "tell me the weather in Madrid",
        "what is the weather like in Berlin",
    ):
        retriever.learn(example, ["get_weather"])
    request = "weather for the coming days in Lisbon"
    assert best(retriever, request) == "get_forecast"
    retriever.learn(request, ["get_weather"])
    assert best(retriever, request) == "get_weather"


def test_one_callers_examples_never_move_anothers_ranking():
    retriever = Retriever(CATALOGUE)
    untaught = retriever.search(JARGON)
    retriever.learn(JARGON, [REFUND], caller="ann")
    assert best(retriever, JARGON, caller="ann") == REFUND
    assert retriever.search(JARGON, caller="bob") == retriever.search(JARGON) == untaught


def test_examples_apply_to_lists_passed_with_the_request_and_respect_filters():
    retriever = Retriever()
    retriever.learn(JARGON, [REFUND], from_use=True)
    assert best(retriever, JARGON, tools=CATALOGUE) == REFUND
    assert best(retriever, JARGON, tools=CATALOGUE, sources=["mail"]).startswith("mail/")
    assert best(retriever, JARGON, tools=CATALOGUE[:3]) in {tool.id for tool in CATALOGUE[:3]}


def test_a_unique_name_will_do_and_a_wrong_id_is_refused():
    retriever = Retriever(CATALOGUE, mode="keyword")
    retriever.learn(JARGON, "create_refund")
    assert best(retriever, JARGON) == REFUND
    with pytest.raises(UsageError, match=f"Did you mean {REFUND}"):
        retriever.learn(JARGON, ["create_refnd"])


def test_examples_from_use_are_bounded_and_never_push_out_taught_ones(monkeypatch):
    monkeypatch.setitem(EXAMPLE_BOUNDS, "use", Bounds(per_tool=2, per_caller=3, overall=100))
    retriever = Retriever([Tool("a"), Tool("b")], mode="keyword")
    retriever.learn("apple", ["a"])
    for word, tool in (("birch", "a"), ("cedar", "a"), ("daisy", "a"), ("elder", "b"), ("fern", "b")):
        retriever.learn(word, [tool], from_use=True)
    found = [best(retriever, word) for word in ("apple", "birch", "cedar", "daisy", "elder", "fern")]
    assert found == ["a", None, None, "a", "b", "b"]


def test_an_example_from_use_that_is_then_taught_is_kept_as_taught(monkeypatch):
    monkeypatch.setitem(EXAMPLE_BOUNDS, "use", Bounds(per_tool=1, per_caller=1, overall=100))
    retriever = Retriever([Tool("a")], mode="keyword")
    for word, from_use in (
        ("apple", True),
        ("apple", False),
        ("apple", True),
        ("birch", True),
        ("cedar", True),
    ):
        retriever.learn(word, ["a"], from_use=from_use)
    assert [best(retriever, word) for word in ("apple", "birch", "cedar")] == ["a", None, "a"]


def test_a_blank_example_teaches_nothing():
    plain, blank = (Retriever([Tool("zz9", examples=examples)]) for examples in ([], ["", " "]))
    assert blank.search("the")[0].score == plain.search("the")[0].score


def test_what_a_store_learnt_survives_a_new_encoder_and_description_until_forgotten(tmp_path, monkeypatch):
    monkeypatch.setattr("toolrank._catalogue.POLL_SECONDS", 0)
    others = [Tool("dance", "Do a dance for the account", source="s")]
    with open_store(tmp_path, create=True) as store:
        store.update(put=[("s", {}, [Tool("refund", "Return money", source="s"), *others])])
        replica = Retriever(store=tmp_path)
        Retriever(store=tmp_path).learn(JARGON, ["s/refund"])
        assert best(replica, JARGON) == "s/refund"
        store.update(put=[("s", {}, [Tool("refund", "Reverse a charge", source="s"), *others])])
        assert best(Retriever(store=tmp_path, encoder=WordEncoder()), JARGON) == "s/refund"
        store.forget_examples()
        assert best(replica, JARGON) == "s/dance"


@pytest.fixture
def learn(cli, tmp_path, monkeypatch):
    """`toolrank learn` on a store of 12 tools, with an encoder that knows only words."""
    encoder = WordEncoder()
    monkeypatch.setattr("toolrank._encoders.choice._shared", lambda *_: encoder)
    with open_store(tmp_path / "store", create=True) as store:
        store.update(
            put=[("s", {}, [Tool(f"t{number}", f"thing{number}", source="s") for number in range(12)])]
        )
    return lambda *arguments: cli("learn", "--store", tmp_path / "store", *arguments)


def write_pairs(path, noise):
    """Each request holds a code word for its tool, among `noise` words that mean nothing."""
    draw = random.Random(0)
    words = [f"w{number}" for number in range(14)]
    requests = ((number % 12, draw.sample(words, noise)) for number in range(600))
    rows = ({"text": " ".join([f"code{tool}", *rest]), "relevant": [f"t{tool}"]} for tool, rest in requests)
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def test_a_head_that_wins_is_kept_and_can_be_rolled_back(learn, tmp_path):
    def scores():
        return [hit.score for hit in Retriever(store=tmp_path / "store").search("code3 w1 w2", k=3)]

    report = learn(write_pairs(tmp_path / "pairs.jsonl", noise=7), "--json").json
    measured = report["ndcg@10"]
    assert measured["before"] < measured["instant"] < measured["head"]
    assert report["head_kept"]
    with_head = scores()
    assert "No head is in force" in learn("--roll-back").out
    assert scores() != with_head
    assert learn("--roll-back").code == 2
    assert "The head is in force" in learn().out


def test_a_head_that_does_not_win_is_dropped(learn, tmp_path):
    assert "it is dropped" in learn(write_pairs(tmp_path / "pairs.jsonl", noise=1)).out
    assert learn("--roll-back").code == 2


def test_examples_from_a_spreadsheet_are_listed_exported_and_forgotten(learn, tmp_path):
    pairs = tmp_path / "pairs.csv"
    pairs.write_bytes("\ufeffRequest;Tool\r\nmake it so;t1\r\n\x1b[31mred;s/t2\r\n;\r\n".encode())
    assert "nothing was kept" in learn(pairs, "--dry-run").out
    assert learn("--list", "--json").json == []
    assert "2 examples taught" in learn(pairs).out
    assert "\\x1b[31mred" in learn("--list").out
    (exported := tmp_path / "exported.jsonl").write_text(learn("--export").out)
    assert learn("--forget", "s/t1").out.startswith("1 example")
    assert learn("--forget", "all").out.startswith("1 example")
    learn(exported, "--caller", "ann")
    assert [(row["relevant"], row["caller"]) for row in learn("--list", "--json").json] == [
        (["s/t1"], "ann"),
        (["s/t2"], "ann"),
    ]
    assert "no examples" in learn().err


def test_an_export_read_back_leaves_each_example_with_its_caller(learn, tmp_path):
    retriever = Retriever(store=tmp_path / "store")
    for caller, tool in (("ann", "s/t1"), ("bob", "s/t2"), ("", "s/t3")):
        retriever.learn("make it so", [tool], caller=caller)
    (exported := tmp_path / "exported.jsonl").write_text(learn("--export").out)
    learn("--forget", "all")
    assert "2 of the examples name a caller" in learn(exported).out
    assert learn("--export").out == exported.read_text()


def test_forgetting_what_was_never_learnt_is_refused(learn):
    assert "No example has the tool id or request 't1'" in learn("--forget", "t1").err


def test_learning_about_files_says_where_it_was_kept(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tools.json").write_text('[{"name": "a"}, {"name": "b"}]')
    Path("pairs.csv").write_text(f"request,tool\n{JARGON},b\n")
    assert "add --store .toolrank" in cli("learn", "pairs.csv", "--from", "tools.json").out
    found = cli("search", JARGON, "--from", "tools.json", "--store", ".toolrank", "--json").json
    assert found[0]["name"] == "b"


def test_eval_warns_when_it_measures_what_was_taught(learn, cli, tmp_path):
    (pairs := tmp_path / "pairs.csv").write_text("request,tool\nMake it so,t1\n")
    measure = ("eval", pairs, "--store", tmp_path / "store", "--mode", "keyword")
    learn(pairs, "--caller", "ann")
    assert "taught" not in cli(*measure).err
    learn(pairs)
    assert "The store was taught 1 of" in cli(*measure).err
