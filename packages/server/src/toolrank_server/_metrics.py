"""What Prometheus reads. No label holds a tool, source or key, since any key may read them."""

from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from toolrank import Hits

_SEARCH_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_CALL_BUCKETS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._searches = Counter("toolrank_searches", "Searches answered.", registry=registry)
        self._weak = Counter("toolrank_weak_searches", "Searches with no good match.", registry=registry)
        self._degraded = Counter(
            "toolrank_degraded_searches",
            "Searches ranked by keywords for want of vectors.",
            registry=registry,
        )
        self._tokens_saved = Counter(
            "toolrank_tokens_saved",
            "Estimated tokens of the tools searched and not returned.",
            registry=registry,
        )
        self._search_seconds = Histogram(
            "toolrank_search_seconds", "Time to rank.", buckets=_SEARCH_BUCKETS, registry=registry
        )
        self._calls = Counter("toolrank_calls", "Calls to tools.", ["outcome"], registry=registry)
        self._call_seconds = Histogram(
            "toolrank_call_seconds", "Time that tools took.", buckets=_CALL_BUCKETS, registry=registry
        )
        self._tools = Gauge("toolrank_tools", "Tools being served.", registry=registry)
        self._sources = Gauge("toolrank_sources", "Sources in each state.", ["state"], registry=registry)
        for outcome in ("ok", "error", "refused"):
            self._calls.labels(outcome)

    def searched(self, hits: Hits, seconds: float) -> None:
        self._searches.inc()
        self._weak.inc(hits.weak)
        self._degraded.inc(hits.degraded)
        self._tokens_saved.inc(hits.tokens_saved)
        self._search_seconds.observe(seconds)

    def called(self, *, failed: bool, seconds: float) -> None:
        self._calls.labels("error" if failed else "ok").inc()
        self._call_seconds.observe(seconds)

    def refused_call(self) -> None:
        self._calls.labels("refused").inc()

    def render(self, tools: int, source_states: Iterable[str]) -> bytes:
        self._tools.set(tools)
        states = list(source_states)
        for state in ("ready", "starting", "idle", "down"):
            self._sources.labels(state).set(states.count(state))
        return generate_latest(self._registry)
