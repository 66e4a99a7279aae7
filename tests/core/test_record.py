"""Keeping the activity record: where it goes, its bounds, and what it survives."""

# ruff: noqa: F811

import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from support.postgres import postgres  # noqa: F401
from toolrank import Retriever, Tool, UsageError
from toolrank._record import table, writer
from toolrank._store import open_store
from toolrank.adapter.record import Event, Record

DAY = 86_400


@pytest.fixture(autouse=True)
def _own_record(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    return tmp_path if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()


@pytest.fixture
def record(location):
    with open_store(location, create=True) as store:
        yield Record(store, "text")


def called(tool="a", **fields):
    return Event(kind="call", tool=tool, **fields)


def tools(events):
    return [event["tool"] for event in events]


def program(code):
    preamble = "from toolrank.adapter.record import Event, Record\nrecord = Record(keep=True)\n"
    return [sys.executable, "-c", preamble + code]


@pytest.mark.parametrize(
    ("setting", "texts"), [("", []), ("0", []), ("1", [""]), (" True", [""]), ("TEXT", ["secret plan"])]
)
def test_it_is_off_and_has_no_text_unless_asked(setting, texts, monkeypatch, tmp_path):
    monkeypatch.setenv("TOOLRANK_RECORD", setting)
    Record().add(Event(kind="search", text="secret plan"))
    assert [event["text"] for event in Record().export()] == texts
    assert (tmp_path / "cache").exists() == bool(texts)


def test_an_unknown_setting_is_refused(monkeypatch):
    monkeypatch.setenv("TOOLRANK_RECORD", "txt")
    with pytest.raises(UsageError, match="TOOLRANK_RECORD must be 1, 0 or text"):
        Record()


def test_reading_a_store_that_has_no_record_makes_none(record):
    assert (record.report()["events"], record.recent(), list(record.export())) == (0, [], [])
    assert not record.exists


def test_replicas_share_it_and_count_a_call_once(record, location):
    with open_store(location) as store:
        replica = Record(store, True)
        record.add(called(key=b"1", outcome="unanswered", reach="hidden"))
        record.flush()
        for outcome in ("failed", "ok"):
            replica.add(called(key=b"1", outcome=outcome))
        replica.flush()
        assert store.revisions() == (0, 0)
    assert [(event["reach"], event["outcome"]) for event in record.recent()] == [("hidden", "failed")]
    assert record.report()["missed"] == [{"tool": "a", "calls": 1, "searched": 0, "hidden": 1}]


def test_filters(record):
    now = time.time()
    record.add(called("old", caller="key:ci", model="m1", time=now - DAY))
    record.add(called("below", caller="key:ci/ada", model="m2"))
    record.add(called("other", caller="key:cid", model="m1"))
    assert tools(record.export(caller="key:ci")) == ["old", "below"]
    assert tools(record.recent(model="m1")) == ["other", "old"]
    assert tools(record.export(until=now - 60)) == ["old"]
    assert tools(record.report(since=now - 60, model="m1")["most_called"]) == ["other"]
    assert record.recent(caller="key:%") == record.recent(caller="' OR ''='") == []


@pytest.mark.parametrize("text", ["nul\0", "lone \ud800", "100% ?", "x" * 100_000], ids=range(4))
def test_any_text_is_kept_within_bounds(record, text):
    record.offer([Tool("a")])
    record.add(Event(kind="search", caller=text, model=text, text=text, tools=(text,) * 500))
    record.add(Event(kind="search", caller=text + "2"))
    (event,) = record.recent(caller=text, model=text)
    assert event["text"].startswith(text[:3])
    assert len(str(event)) < 8_000


def test_it_is_bounded_in_size_and_age(record, monkeypatch):
    monkeypatch.setattr(table, "MAX_EVENTS", 3)
    for name in "abc":
        record.add(called(name))
    record.add(called("expired", time=time.time() - (table.MAX_DAYS + 1) * DAY))
    assert tools(record.export()) == ["b", "c"]


def test_a_report_does_not_depend_on_how_rows_are_split(record, monkeypatch):
    for at in range(50):
        record.add(called(f"t{at % 7}", reach="searched", time=time.time() - at * 3600, tokens_after=at))
    whole = record.report()
    monkeypatch.setattr(table, "_SPAN", 7)
    assert record.report() == whole
    assert sum(point["searched"] for point in whole["series"]) == whole["calls"] == 50


def test_events_wait_within_a_bound_while_the_file_cannot_be_written(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(writer, "MAX_WAITING", 2)
    (tmp_path / "cache").write_text("a file where the folder should be")
    record = Record(keep=True)
    for name in "abc":
        record.add(called(name))
    record.flush()
    assert "could not be written" in caplog.text
    (tmp_path / "cache").unlink()
    assert tools(record.export())[-2:] == ["b", "c"]


def test_a_locked_file_holds_up_no_request(tmp_path):
    record = Record(keep=True)
    record.add(called("first"))
    record.flush()
    with closing(sqlite3.connect(tmp_path / "cache" / writer.FILE_NAME)) as other:
        other.execute("BEGIN IMMEDIATE")
        record.add(called("second"))
        assert other.execute("SELECT COUNT(*) FROM toolrank_events").fetchall() == [(1,)]
    assert tools(record.export()) == ["first", "second"]


def test_a_read_only_store_still_searches(postgres, caplog):
    url = postgres.new_database()
    with open_store(url, create=True) as store:
        store.update([("s", {}, [Tool("refund")])])
    with open_store(f"{url}?options=-cdefault_transaction_read_only%3Don") as store:
        record = Record(store, True)
        record.add(called())
        assert record.recent() == []
        assert Retriever(store=store, mode="keyword").search("refund")
        record._writer._reset_threads()
    assert "read-only" in caplog.text


def test_it_is_flushed_at_exit_and_forks_neither_lose_nor_repeat():
    code = """
import multiprocessing, os
record.add(Event(kind="call", tool="parent"))
event = Event(kind="call", tool="worker")
worker = multiprocessing.get_context("fork").Process(target=record.add, args=[event])
worker.start(), worker.join()
if os.fork():
    os.wait()
    record.add(Event(kind="call", tool="last"))
else:
    record.add(Event(kind="call", tool="child"))
"""
    subprocess.run(program(code), check=True)
    assert sorted(tools(Record().export())) == ["child", "last", "parent", "worker"]


def test_after_a_kill_it_opens_and_has_no_gaps():
    code = """
import itertools, time
for count in itertools.count():
    record.add(Event(kind="call", tool=str(count)))
    time.sleep(0.001)
"""
    with subprocess.Popen(program(code)) as process:
        try:
            while len(Record().recent(500)) < 500:
                assert process.poll() is None
                time.sleep(0.1)
        finally:
            process.send_signal(signal.SIGKILL)
    kept = tools(Record().export())
    assert kept == [str(count) for count in range(len(kept))]
