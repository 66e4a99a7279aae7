"""Events as OpenTelemetry spans, by its conventions for generative AI."""

import sys
from typing import Any

from toolrank._record.event import Event

_OWN_ATTRIBUTES = (
    *("kind", "caller", "shadow", "outcome", "reach", "tools"),
    *("tokens_before", "tokens_after", "tokens_fresh"),
)


def tracing() -> Any:
    """OpenTelemetry's `trace` module, if the application has set up a tracer. It is never imported here."""
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or not hasattr(trace, "get_tracer_provider"):
        return None
    is_idle = isinstance(trace.get_tracer_provider(), (trace.ProxyTracerProvider, trace.NoOpTracerProvider))
    return None if is_idle else trace


def emit_span(trace: Any, event: Event) -> None:
    """A span that has just ended, under the one that is current."""
    is_ranking = event.kind in ("request", "search")
    # A framework traces the tools that it runs, so only a call that toolrank ran and timed is an execution.
    is_execution = event.kind == "call" and event.seconds is not None
    operation = "retrieval" if is_ranking else "execute_tool" if is_execution else ""
    error = event.outcome if event.kind == "refusal" else "tool_error" if event.outcome == "failed" else ""
    attributes = {
        "gen_ai.operation.name": operation,
        "gen_ai.data_source.id": "toolrank" if is_ranking else "",
        "gen_ai.request.model": event.model,
        "gen_ai.retrieval.query.text": event.text if is_ranking else "",
        "gen_ai.tool.name": event.tool,
        "error.type": error,
        **{f"toolrank.{name}": getattr(event, name) for name in _OWN_ATTRIBUTES},
    }
    subject = "toolrank" if is_ranking else event.tool
    ended = int(event.time * 1e9)
    span = trace.get_tracer("toolrank").start_span(
        f"{operation} {subject}" if operation else f"toolrank.{event.kind}",
        attributes={name: value for name, value in attributes.items() if value},
        start_time=ended - int((event.seconds or 0) * 1e9),
    )
    if error:
        span.set_status(trace.StatusCode.ERROR)
    span.end(ended)
