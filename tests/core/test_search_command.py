import json
from pathlib import Path

import pytest

CATALOGUE = Path(__file__).parents[2] / "examples" / "catalogue"


def test_the_table_shows_the_tools_and_the_tokens_saved(cli):
    done = cli("search", "where is my package?", "--from", CATALOGUE)
    assert "shipping/track_parcel" in done.out.splitlines()[2]
    assert "of 237 tools: about" in done.out


def test_json_is_a_list_of_hits_from_every_file(cli):
    files = ["--from", CATALOGUE / "payments.yaml", "--from", CATALOGUE / "shipping.yaml"]
    hits = cli("search", "create_refund, track_parcel", *files, "-k", 3, "--json", "--mode", "keyword").json
    assert [list(hit) for hit in hits] == [["id", "name", "source", "score"]] * 3
    assert {hit["id"] for hit in hits[:2]} == {"payments/create_refund", "shipping/track_parcel"}


def test_tool_text_stays_text(cli, tmp_path):
    (tmp_path / "t.json").write_text(json.dumps([{"name": "[bold]x", "description": "paint \x1b[2J [/red]"}]))
    done = cli("search", "paint", "--from", tmp_path / "t.json", "--mode", "keyword")
    assert "t/[bold]x" in done.out
    assert "paint \\x1b[2J [/red]" in done.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a"], "Give --from"),
        (["a", "--from", "absent.json"], "absent.json"),
        ([" ", "--from", CATALOGUE], "empty"),
        (["a", "--from", CATALOGUE, "--source", "pay"], "There is no source 'pay'"),
        (["a", "--store", "absent"], "no store"),
    ],
)
def test_mistakes_get_one_line(cli, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = cli("search", *arguments, "--mode", "keyword")
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err


def test_help_lists_the_commands_of_other_packages(cli):
    listed = cli("--help").out.split()
    assert {"search", "ingest", "sources", "call", "serve", "check", "learn", "eval", "data", "probe"} <= set(
        listed
    )


@pytest.mark.parametrize(("command", "package"), [("serve", "server"), ("ui", "server"), ("probe", "openai")])
def test_a_command_of_another_package_says_what_to_install(cli, monkeypatch, command, package):
    monkeypatch.setattr("importlib.metadata.entry_points", lambda group: [])
    outcome = cli(command)
    assert outcome.code == 2
    assert f"pip install ./packages/core ./packages/{package}" in outcome.err
