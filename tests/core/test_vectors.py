"""Building vectors: the cache, not waiting, and an encoder that fails."""

import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from support.encoders import WordEncoder
from toolrank import EncoderError, Retriever, Tool

TOOLS = [Tool(f"tool_{number}", f"Handle widget w{number}") for number in range(100)]
INDEX_IN_A_CHILD = """
import os, signal, sys
from support.encoders import WordEncoder
from toolrank import Retriever, Tool

def progress(done, total):
    if done >= int(sys.argv[1]):
        os.kill(os.getpid(), int(sys.argv[2]))

tools = [Tool(f"tool_{number}", f"Handle widget w{number}") for number in range(100)]
Retriever(tools, encoder=WordEncoder("shared")).prepare(progress=progress)
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    return tmp_path


def index_in_a_child(stop_at=1000, with_signal=0):
    arguments = [sys.executable, "-c", INDEX_IN_A_CHILD, str(stop_at), str(int(with_signal))]
    return subprocess.Popen(arguments, stderr=subprocess.DEVNULL)


def encoded_by_a_new_retriever(name="shared"):
    encoder = WordEncoder(name)
    assert Retriever(TOOLS, encoder=encoder, mode="vector").search("widget w7")[0].tool.name == "tool_7"
    return len(encoder.encoded)


def until_by_meaning(retriever):
    deadline = time.monotonic() + 60
    while (hits := retriever.search("w7", wait=False)).degraded and time.monotonic() < deadline:
        time.sleep(0.02)
    return hits


def test_two_processes_fill_one_cache_which_is_kept_by_model():
    assert [child.wait() for child in [index_in_a_child(), index_in_a_child()]] == [0, 0]
    assert encoded_by_a_new_retriever() == 0
    assert encoded_by_a_new_retriever("another model") == 100


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_work_done_before_a_kill_is_kept(stop):
    assert index_in_a_child(64, stop).wait() != 0
    assert encoded_by_a_new_retriever() == 36


def test_a_damaged_cache_is_rebuilt(cache):
    index_in_a_child().wait()
    for file in cache.iterdir():
        file.write_bytes(b"not a database" * 1000)
    assert [encoded_by_a_new_retriever(), encoded_by_a_new_retriever()] == [100, 0]


def test_a_search_that_cannot_wait_answers_from_keywords_and_logs_once(caplog):
    encoder = WordEncoder()
    encoder.go.clear()
    retriever = Retriever(TOOLS, encoder=encoder)
    for _ in range(3):
        hits = retriever.search("w7", wait=False)
        assert (hits[0].tool.name, hits.degraded, hits[0].similarity) == ("tool_7", True, None)
    encoder.go.set()
    assert until_by_meaning(retriever)[0].similarity > 0
    assert len(encoder.encoded) == 100
    assert caplog.messages == ["Ranking by keywords alone while vectors are built."]


def test_a_catalogue_that_changes_while_it_is_encoded_is_not_encoded_twice():
    class Slow(WordEncoder):
        def encode(self, texts, *, query=False):
            assert query or released.wait(60)
            return super().encode(texts, query=query)

    released = threading.Event()
    retriever = Retriever(TOOLS, encoder=(encoder := Slow()))
    for number in range(3):
        retriever.add([Tool(f"late_{number}")])
        assert retriever.search("w7", wait=False).degraded
    released.set()
    retriever.prepare()
    assert len(encoder.encoded) == 103


def test_an_encoder_that_hangs_on_a_request_does_not_stall_the_agent(monkeypatch, caplog):
    monkeypatch.setattr("toolrank._retriever.QUERY_TIMEOUT_SECONDS", 0.01)
    retriever = Retriever(TOOLS, encoder=(encoder := WordEncoder()))
    retriever.prepare()
    encoder.go.clear()
    assert retriever.search("w7", wait=False).degraded
    assert "no answer" in caplog.text
    encoder.go.set()


def test_a_failing_encoder_means_one_warning_and_keywords_until_it_is_back(caplog):
    encoder = WordEncoder()
    encoder.error = OSError("out of memory")
    retriever = Retriever(TOOLS, encoder=encoder)
    for wait in (True, False, True):
        hits = retriever.search("w7", wait=wait)
        assert (hits[0].tool.name, hits.degraded) == ("tool_7", True)
    [warning] = caplog.messages
    assert "out of memory" in warning
    with pytest.raises(EncoderError, match="out of memory"):
        retriever.prepare()
    with pytest.raises(EncoderError, match="out of memory"):
        Retriever(TOOLS, encoder=encoder, mode="vector").search("w7")
    encoder.error = None
    assert not until_by_meaning(retriever).degraded


@pytest.mark.parametrize("answer", [[[1.0, 0.0]], [[float("nan")]] * 3, "nonsense"])
def test_an_encoders_bad_answer_is_refused(answer):
    encoder = WordEncoder()
    encoder.encode = lambda texts, query: answer
    with pytest.raises(EncoderError):
        Retriever(TOOLS, encoder=encoder).prepare()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_worker_forked_in_the_middle_of_indexing_finishes_the_job_itself():
    encoder = WordEncoder()
    encoder.go.clear()
    retriever = Retriever(TOOLS, encoder=encoder)
    assert retriever.search("w7", wait=False).degraded

    def work():
        encoder.go = WordEncoder().go
        os._exit(retriever.search("w7").degraded)

    worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    worker.start()
    worker.join(60)
    encoder.go.set()
    assert worker.exitcode == 0


def test_a_process_ends_cleanly_while_the_model_is_indexing():
    code = (
        "from toolrank import Retriever, Tool\n"
        "retriever = Retriever([Tool(f'tool_{n}', 'Handle a widget ' * 30) for n in range(20_000)])\n"
        "assert retriever.search('widget', wait=False).degraded"
    )
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert ended.returncode == 0
    assert "Traceback" not in ended.stderr


def test_a_large_catalogues_cached_terms_rank_as_fresh_ones_do(monkeypatch):
    monkeypatch.setattr("toolrank._ranking.documents.WORTH_CACHING", 10)
    fresh = Retriever(TOOLS, mode="keyword").search("handle widget w7")
    assert Retriever([*TOOLS[1:], Tool("new", "zebra")], mode="keyword").search("zebra")[0].tool.name == "new"
    monkeypatch.delattr("toolrank._ranking.documents.tool_terms")
    assert Retriever(TOOLS, mode="keyword").search("handle widget w7") == fresh


def test_a_large_catalogue_read_from_the_cache_gets_the_right_vectors(monkeypatch):
    fresh = Retriever(TOOLS, encoder=WordEncoder("one")).search("handle widget w7")
    monkeypatch.setattr("toolrank._ranking.documents.WORTH_CACHING", 10)
    Retriever(TOOLS, mode="keyword").prepare()
    monkeypatch.delattr("toolrank._ranking.documents.tool_terms")
    for name in ("one", "with nothing cached"):
        assert Retriever(TOOLS, encoder=WordEncoder(name)).search("handle widget w7") == fresh


@pytest.mark.parametrize("mode", ["hybrid", "vector"])
@pytest.mark.parametrize("scan", ["signs", "faiss"])
def test_narrowing_a_large_catalogue_keeps_the_exact_best(monkeypatch, mode, scan):
    if scan == "faiss":
        pytest.importorskip("faiss", reason="the faiss extra is not installed")
        monkeypatch.setattr("toolrank._ranking.neighbours.VERY_LARGE_CATALOGUE", 1000)
    words = random.Random(0)
    tools = [
        Tool(f"t{n}", " ".join(f"w{words.randrange(200)}" for _ in range(6)), source=f"s{n % 2}")
        for n in range(3000)
    ]
    exact, narrowed = (Retriever(tools, encoder=WordEncoder("large"), mode=mode) for _ in range(2))
    exact.prepare()
    exact._catalogue.index().neighbours = None
    six_steps = ". ".join(tool.description for tool in tools[:6])
    for query, sources in (
        ("w1 w2 w3", None),
        ("w4 w5 and then w6 w7", ["s1"]),
        ("t2999", None),
        (six_steps, None),
    ):
        assert (
            narrowed.search(query, 5, sources=sources).tools == exact.search(query, 5, sources=sources).tools
        )
    assert narrowed._catalogue.index().neighbours
