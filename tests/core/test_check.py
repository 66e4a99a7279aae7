import json

import numpy as np
import pytest

from toolrank import Tool
from toolrank._check import duplicates
from toolrank._check.definitions import is_described
from toolrank._storage import Example
from toolrank._store import open_store

WEATHER = {"name": "get_weather", "description": "Forecast of rain and sun"}
MAIL = {"name": "send_mail", "description": "Write a letter to someone"}


@pytest.fixture
def check(cli, tmp_path):
    def check(tools, *options, requests=None):
        (path := tmp_path / "home.json").write_text(json.dumps(tools))
        if requests:
            (tmp_path / "requests.csv").write_text(f"request,tool\n{requests}")
            options = (tmp_path / "requests.csv", *options)
        return cli("check", "--from", path, "--mode", "keyword", *options)

    return check


def test_a_clean_catalogue_passes_strictly(check):
    outcome = check([WEATHER, MAIL], "--strict")
    assert (outcome.code, outcome.out.splitlines()[-1]) == (0, "Passed.")
    assert "No search was tried" in outcome.out


def test_an_example_cannot_find_its_tool_through_itself(check):
    tools = [WEATHER, {**MAIL, "examples": ["tell Ann about the rain"]}]
    outcome = check(tools, "--json")
    [miss] = outcome.json["examples"]["misses"]
    assert (outcome.code, miss["tool"], miss["winners"]) == (1, "home/send_mail", ["home/get_weather"])
    assert "home/send_mail is missed by 1 of 1" in check(tools).out


def test_a_tools_other_examples_still_count(check):
    outcome = check([WEATHER, {**MAIL, "examples": ["ping Ann", "ping Bo"]}], "--json")
    assert (outcome.code, outcome.json["examples"]["recall"]) == (0, 1)


def test_a_request_that_is_also_an_example_is_held_out(check):
    outcome = check([WEATHER, {**MAIL, "examples": ["ping Ann"]}], "--json", requests="ping Ann,send_mail")
    assert outcome.json["requests"]["recall"] == 0


def test_recall_under_the_threshold_fails_and_names_each_miss(check):
    requests = "any sun?,get_weather\nrain forecast in a letter,send_mail"
    outcome = check([WEATHER, MAIL], "-k", 1, requests=requests)
    assert outcome.code == 1
    assert "Recall@1 is 50.0% on 2 requests" in outcome.out
    assert "wants home/send_mail: ranks 2, behind home/get_weather" in outcome.out
    assert check([WEATHER, MAIL], "-k", 1, "--min-recall", 0.5, requests=requests).code == 0
    assert check([WEATHER, MAIL], "-k", 2, requests=requests).code == 0
    assert check([WEATHER, MAIL], "--min-recall", 90, requests=requests).code == 2


def test_a_tool_that_has_gone_fails_at_any_threshold(check):
    outcome = check([WEATHER], "--min-recall", 0, requests="write,send_mail")
    assert (outcome.code, "no such tool" in outcome.out) == (1, True)


def test_faults_in_definitions_fail_only_a_strict_check(check):
    tools = [WEATHER, {**WEATHER, "name": "weather.v2"}, {"name": "do_it"}, MAIL, {**MAIL, "source": "work"}]
    report = check(tools, "--json").json
    assert report["passed"]
    assert report["undescribed"] == ["home/do_it"]
    assert report["duplicates"][0]["tools"] == ["home/get_weather", "home/weather.v2"]
    assert [found["tool"] for found in report["refusals"]] == [
        "home/weather.v2",
        "home/send_mail",
        "work/send_mail",
    ]
    assert [(cost["source"], cost["tools"]) for cost in report["sources"]] == [("home", 4), ("work", 1)]
    assert check(tools, "--strict").code == 1


def test_a_schema_without_properties_fails_a_strict_check(check):
    outcome = check(
        [{"name": "get_time", "description": "Tell the hour.", "parameters": {"type": "object"}}], "--strict"
    )
    assert (outcome.code, "without 'properties'" in outcome.out) == (1, True)


def test_many_findings_make_a_short_report(check):
    tools = [{"name": f"bad.name{n}\x1b[2J", "source": f"source{n % 30}"} for n in range(300)]
    brief, full = check(tools).out, check(tools, "--all").out
    assert len(brief.splitlines()) < 35
    assert "25 more" in brief
    assert "bad.name299" in full
    assert "\x1b" not in full


@pytest.mark.parametrize(
    ("description", "described"),
    [
        ("", False),
        ("List users.", False),
        ("GET /users/{id}", False),
        ("List users by team", True),
        ("列出用户", True),
    ],
)
def test_a_description_must_add_to_the_name(description, described):
    assert is_described(Tool("listUsers", description)) is described


@pytest.mark.parametrize("shared", [0, 6], ids=["spread cosines", "all cosines high"])
def test_close_vectors_are_found_across_blocks(monkeypatch, shared):
    monkeypatch.setattr(duplicates, "MAX_BLOCK_CELLS", 700)
    vectors = np.random.default_rng(0).normal(size=(100, 64)).astype(np.float32) + shared
    vectors[98], vectors[41] = vectors[3] + 0.05, vectors[40]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    tools = [Tool(f"t{n}", f"Does job {n}") for n in range(100)]
    found = duplicates.find_duplicates(tools, vectors, lambda done, total: None)
    assert sorted(group.tools for group in found) == [["t3", "t98"], ["t40", "t41"]]


def test_the_encoder_finds_a_reworded_duplicate(cli, tmp_path):
    reworded = {"name": "sendMail", "description": "Write a letter to somebody"}
    (path := tmp_path / "home.json").write_text(json.dumps([MAIL, WEATHER, reworded]))
    [group] = cli("check", "--from", path, "--json").json["duplicates"]
    assert group["tools"] == ["home/send_mail", "home/sendMail"]


def test_a_label_that_is_part_of_a_name_gets_a_suggestion(check):
    tools = [WEATHER, {"name": "create_ticket_tickets_post", "description": "Open an issue"}]
    outcome = check(tools, requests="open an issue,create_ticket")
    assert "Did you mean home/create_ticket_tickets_post?" in outcome.out
    assert "toolrank learn" in outcome.out


def test_requests_that_should_find_nothing_are_tried(check):
    requests = "book a flight,\nget weather forecast,none"
    outcome = check([WEATHER, MAIL], "--json", requests=requests)
    assert (outcome.code, outcome.json["expect_nothing"]) == (0, 2)
    assert outcome.json["false_matches"] == [{"request": "get weather forecast", "tool": "home/get_weather"}]
    assert check([WEATHER, MAIL], "--strict", requests=requests).code == 1


def test_it_says_when_it_grades_what_was_taught(check, tmp_path):
    with open_store(tmp_path / "store", create=True) as store:
        store.add_examples([Example("Ping Ann", "home/send_mail")])
    outcome = check([WEATHER, MAIL], "--store", tmp_path / "store", requests="ping Ann,send_mail")
    assert "The store was taught 1 of these" in outcome.out
