"""What Prometheus reads. No label holds a tool or a key, and a key reads only its own sources' labels."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from toolrank import Hits

_SEARCH_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_CALL_BUCKETS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60)
_STATES = ("ready", "starting", "idle", "down", "needs_login")

MAX_SOURCE_LABELS = 200
OTHER_SOURCES = "(other)"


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
        self._refusals = Counter("toolrank_refusals", "Requests refused.", ["reason"], registry=registry)
        self._source_calls = Counter(
            "toolrank_source_calls", "Calls to each source.", ["source", "outcome"], registry=registry
        )
        self._source_seconds = Counter(
            "toolrank_source_call_seconds", "Time that each source took.", ["source"], registry=registry
        )
        self._source_up = Gauge("toolrank_source_up", "1 if ready or idle.", ["source"], registry=registry)
        self._labelled: set[str] = set()
        for outcome in ("ok", "error", "cancelled", "refused"):
            self._calls.labels(outcome)

    def searched(self, hits: Hits, seconds: float) -> None:
        self._searches.inc()
        self._weak.inc(hits.weak)
        self._degraded.inc(hits.degraded)
        self._tokens_saved.inc(hits.tokens_saved)
        self._search_seconds.observe(seconds)

    def called(self, source: str, outcome: str, seconds: float) -> None:
        self._count_call(source, outcome)
        self._call_seconds.observe(seconds)
        self._source_seconds.labels(self._label(source)).inc(seconds)

    def refused_call(self, source: str | None) -> None:
        """`source` is that of a tool that exists, and never a caller's text."""
        self._count_call(source, "refused")

    def refused(self, reason: str) -> None:
        self._refusals.labels(reason).inc()

    def render(self, tools: int, states: Mapping[str, str], shows: Callable[[str], bool]) -> bytes:
        self._tools.set(tools)
        for state in _STATES:
            self._sources.labels(state).set([*states.values()].count(state))
        self._source_up.clear()
        for source, state in states.items():
            if self._label(source) == source:
                self._source_up.labels(source).set(state in ("ready", "idle"))
        return generate_latest(_Visible(self._registry, shows))

    def _count_call(self, source: str | None, outcome: str) -> None:
        self._calls.labels(outcome).inc()
        if source is not None:
            self._source_calls.labels(self._label(source), outcome).inc()

    def _label(self, source: str) -> str:
        if len(self._labelled) < MAX_SOURCE_LABELS:
            self._labelled.add(source)
        return source if source in self._labelled else OTHER_SOURCES


@dataclass
class _Visible(Collector):
    """A registry, less the samples of the sources that a key may not know of."""

    registry: CollectorRegistry
    shows: Callable[[str], bool]

    def collect(self) -> Iterator[Metric]:
        for metric in self.registry.collect():
            metric.samples = [
                sample
                for sample in metric.samples
                if "source" not in sample.labels or self.shows(sample.labels["source"])
            ]
            yield metric
