"""What the planner records, and what `toolrank report` makes of it."""

import json
import re
import shlex

import anthropic
import openai
import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import toolrank_anthropic
import toolrank_openai
from scripted_model import call, say, search
from support.claude_apps import OPUS, hosted_tools
from support.conversations import PARCEL, PARCEL_CALL, REFUND, catalogue
from toolrank import Retriever, Tool
from toolrank._record.report import share
from toolrank.adapter.record import Event, Record
from toolrank.extend import Capabilities, Conversation, Planner

TOOLS = catalogue()
KEYWORDS = Retriever(mode="keyword")


@pytest.fixture(autouse=True)
def _own_record(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)


class Agent:
    """One conversation about a refund. Its model's calls all have the same short id."""

    def __init__(self, tools=TOOLS, text=REFUND, **options):
        self.planner = Planner(**{"retriever": KEYWORDS, "record": True, **options})
        self.tools, self.shown, self.conversation = tools, None, Conversation()
        self.conversation.user(text)
        self.ask()

    def ask(self):
        route = Capabilities.of("chat", "gpt-5")
        self.plan = self.planner.plan(self.tools, self.conversation, self.shown, route)
        self.shown = self.plan.shown

    def search(self, query):
        self.plan = self.planner.search(self.plan, {"query": query})
        self.shown = self.plan.shown

    def call(self, name, result="Done"):
        self.conversation.call("call_0", name, {"card": "4242"})
        self.conversation.result("call_0", result)
        self.ask()


def counts(report):
    return {reach: part["count"] for reach, part in report["reach"].items()}


def test_each_call_is_classed_once_though_requests_are_retried():
    agent = Agent()
    agent.call("create_refund")
    agent.ask()
    agent.search(PARCEL)
    agent.call("track_parcel", "Error: no such parcel")
    agent.call("track_parcel")
    Planner(retriever=KEYWORDS, record=True).plan(TOOLS, agent.conversation, agent.shown)
    report = Record().report()
    assert counts(report) == {"preloaded": 1, "searched": 2, "hidden": 0}
    assert report["failing"] == [{"tool": "track_parcel", "calls": 2, "failed": 1}]
    assert (report["unused"]["count"], report["unused"]["of"]) == (len(TOOLS) - 2, len(TOOLS))


def test_the_pinned_line_mends_what_would_have_been_hidden(cli):
    agent = Agent(shadow=True)
    for name in ("create_refund", "track_parcel", "track_parcel"):
        agent.call(name)
    assert counts(cli("report", "--json").json) == {"preloaded": 1, "searched": 0, "hidden": 2}
    screen = cli("report").out
    assert re.search(r"would have been hidden +2 +67% \(21-94\)", screen)
    pinned = json.loads(re.search(r"pinned=(.*)", screen)[1])
    Agent(shadow=True, pinned=pinned, caller="later").call("track_parcel")
    assert counts(cli("report", "--json", "--caller", "later").json)["preloaded"] == 1


def test_savings_allow_for_the_search_tool_extra_rounds_and_the_cache():
    agent = Agent(TOOLS[:30], "Read this. " * 4_000)
    (opening,) = Record().export()
    own = len(json.dumps(agent.plan.own_tools, separators=(",", ":"))) // 4
    listed = sum(tool.tokens for tool in agent.plan.selection.tools)
    assert opening["tokens_before"] == sum(tool.tokens for tool in TOOLS[:30])
    assert opening["tokens_after"] == pytest.approx(own + listed, rel=0.05)
    first = Record().report()
    assert first["cached_cost"]["saved"] < 0 < first["tokens"]["saved"]
    agent.search(PARCEL)
    assert Record().report()["tokens"]["saved"] < first["tokens"]["saved"] - 10_000


@pytest.mark.parametrize("keep", [True, "text"])
def test_refusals_and_what_is_never_kept(keep, tmp_path):
    agent = Agent(record=keep, allow=lambda tool: tool.name != "delete_file")
    for _ in range(2):
        agent.plan.resolve("delete_file", {"path": "4242"})
    agent.plan.resolve("call_tool", {"name": "made_up_name"})
    agent.call("delete_file", "You are not permitted")
    agent.call("create_refund", "receipt 4242")
    report = Record().report()
    assert (report["refused"], report["calls"]) == ({"forbidden": 1, "unknown": 1}, 1)
    kept = b"".join(path.read_bytes() for path in tmp_path.glob("record.*"))
    assert b"4242" not in kept
    assert (b"made_up_name" in kept) == (REFUND.encode() in kept) == (keep == "text")


def ask_claude(model, **options):
    client = anthropic.Anthropic(base_url=model.url, api_key="none")
    toolrank_anthropic.with_tool_search(client, **options).messages.create(
        model=OPUS, max_tokens=100, tools=hosted_tools(), messages=[{"role": "user", "content": "Help me"}]
    )


def ask_openai(model, **options):
    deferred = [
        {"type": "function", "name": tool.name, "description": tool.description, "defer_loading": True}
        | {"parameters": tool.input_schema, "strict": False}
        for tool in TOOLS
    ]
    client = openai.OpenAI(base_url=f"{model.url}/v1", api_key="none")
    toolrank_openai.with_tool_search(client, **options).responses.create(
        model="gpt-5.4", tools=[{"type": "tool_search"}, *deferred], input="Help me"
    )


@pytest.mark.parametrize("ask", [ask_claude, ask_openai])
@pytest.mark.parametrize("finds", [True, False])
def test_with_hosted_search_rankings_are_compared_and_no_tokens_claimed(model, cli, ask, finds):
    class Blind:
        def search(self, query, k, **options):
            return KEYWORDS.search("send an email", k, **options)

    seen = []
    model.script(search(PARCEL), call(*PARCEL_CALL), say("Done."))
    ask(model, retriever=KEYWORDS if finds else Blind(), shadow=True, record=True, on_select=seen.append)
    model.script()
    report = Record().report()
    assert [selection.tokens_saved for selection in seen] == [report["tokens"]["saved"]] == [0]
    assert (report["hosted"]["searches"], report["hosted"]["called"]["of"]) == (1, 1)
    assert report["hosted"]["called"]["count"] == bool(report["hosted"]["overlap"]["count"]) == finds
    assert counts(report)["searched" if finds else "hidden"] == 1
    assert "save no tokens" in cli("report").out


def test_intervals_are_wilsons():
    assert [share(8, 10)[end] for end in ("low", "high")] == [0.4902, 0.9433]
    assert [share(0, 20)[end] for end in ("low", "high")] == [0, 0.1611]


def test_a_full_report_fits_a_screen_and_text_stays_text(cli):
    record, names = Record(keep="text"), [f"\x1b[2J\n\u202etool {at}" + "x" * 20 for at in range(30)]
    record.offer([Tool(f"idle{at}") for at in range(300)])
    for shadow in (False, True):
        record.add(Event(kind="request", shadow=shadow, opening=True, tokens_before=9_000_000, seconds=0.004))
        for name in names:
            record.add(Event(kind="call", shadow=shadow, tool=name, reach="hidden", outcome="failed"))
            record.add(Event(kind="search", shadow=shadow, text=name, outcome="weak"))
    screen = cli("report", "--price", 3).out
    assert not re.search("[\x1b\u202e]", screen)
    assert re.search(r"Live +Shadow", screen)
    assert "$27.00" in screen
    assert len(screen.splitlines()) <= 36


def test_the_shell_line_is_quoted(cli):
    Record(keep=True).add(Event(kind="call", tool="it's $(date)", reach="hidden"))
    line = re.search(r"TOOLRANK_PINNED.*'", cli("report").out)[0]
    assert shlex.split(line) == ["TOOLRANK_PINNED=it's $(date)"]


def test_times_export_and_empty_states(cli, tmp_path):
    assert "TOOLRANK_RECORD=1" in cli("report").out
    Agent().call("create_refund")
    assert cli("report", "--json", "--since", "1H", "--model", "gpt-5").json["events"] == 3
    assert "No event" in cli("report", "--until", "2020-01-01").out
    assert "--since cannot read 'lately'" in cli("report", "--since", "lately").err
    assert "no store" in cli("report", "--store", "nowhere").err
    cli("report", "--export", "trail.jsonl")
    lines = (tmp_path / "trail.jsonl").read_text()
    assert lines == cli("report", "--export", "-").out
    assert [json.loads(line)["kind"] for line in lines.splitlines()] == ["request", "call", "request"]


def test_events_are_spans_under_the_applications_own(monkeypatch):
    provider, spans = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    Agent(record=False)
    with provider.get_tracer("app").start_as_current_span("run") as run:
        Agent(record=None).call("create_refund")
        Record().add(Event(kind="call", tool="git/log", outcome="failed", seconds=2))
    first, *_, ran, _ = finished = spans.get_finished_spans()
    names = ["retrieval toolrank", "toolrank.call", "retrieval toolrank", "execute_tool git/log", "run"]
    assert [span.name for span in finished] == names
    assert first.parent.span_id == run.context.span_id
    assert first.attributes["gen_ai.request.model"] == "gpt-5"
    assert "create_refund" in first.attributes["toolrank.tools"]
    assert REFUND not in str([dict(span.attributes) for span in finished])
    assert (ran.attributes["error.type"], ran.end_time - ran.start_time) == ("tool_error", 2e9)
    assert not Record().exists
