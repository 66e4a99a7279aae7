"""`toolrank search --why-not`."""

import json

import pytest

TOOLS = {"send_email": "Send an email message.", "send_fax": "Send a fax.", "nap": ""}


@pytest.fixture
def why_not(cli, tmp_path):
    tools = [{"name": name, "description": text, "inputSchema": {}} for name, text in TOOLS.items()]
    (path := tmp_path / "office.json").write_text(json.dumps(tools))
    search = ["search", "send an email", "--from", str(path), "--mode", "keyword", "-k", "1"]
    return lambda *arguments: cli(*search, "--why-not", *arguments)


def test_it_says_where_the_tool_ranked_what_beat_it_and_what_to_do(why_not):
    out = why_not("send_fax").out
    for part in ("It ranks 2", "office/send_email", "description: email.", "k=2"):
        assert part in out


def test_a_tool_that_matches_nothing(why_not):
    answer = json.loads(why_not("nap", "--json").out)
    assert (answer["rank"], answer["returned"]) == (None, False)
    assert "no description" in " ".join(answer["advice"])


def test_the_winner_needs_no_advice(why_not):
    answer = json.loads(why_not("office/send_email", "--json").out)
    assert (answer["rank"], answer["returned"], answer["ahead"], answer["advice"]) == (1, True, [], [])


def test_a_mistyped_tool_gets_near_matches(why_not):
    done = why_not("send_fx")
    assert (done.code, "office/send_fax" in done.err) == (2, True)
