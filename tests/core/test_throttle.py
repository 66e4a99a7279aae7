import threading
from concurrent.futures import ThreadPoolExecutor

from toolrank import Retriever, Tool
from toolrank._planner import throttle
from toolrank.adapter import Roster
from toolrank.extend import Planner

ROSTER = Roster.of([Tool("create_refund", "Give money back.")])
THREADS = throttle.AT_ONCE + 1


def all_search_at_once(wait_seconds):
    barrier = threading.Barrier(THREADS, timeout=wait_seconds)

    class Meeting(Retriever):
        def search(self, *args, **options):
            barrier.wait()
            return super().search(*args, **options)

    planner = Planner(retriever=Meeting(mode="keyword"))
    with ThreadPoolExecutor(THREADS) as pool:
        found = list(pool.map(lambda _: planner.find(ROSTER, "refund").names, range(THREADS)))
    assert found == [["create_refund"]] * THREADS
    return not barrier.broken


def test_only_a_few_searches_run_at_once(monkeypatch, caplog):
    monkeypatch.setattr(throttle, "PATIENCE_SECONDS", 30)
    assert not all_search_at_once(wait_seconds=0.3)


def test_a_stuck_search_does_not_hold_up_the_others():
    assert all_search_at_once(wait_seconds=30)
