import anthropic
import pytest
from anthropic import beta_async_tool, beta_tool

from scripted_model import call, parallel, say, search
from support.claude_apps import (
    HOSTED,
    OPUS,
    THINKING,
    Chat,
    ThreadChat,
    definitions,
    hosted_tools,
    kinds,
    wrap,
)
from support.conversations import PARCEL, PARCEL_CALL, REFUND, REFUND_CALL
from toolrank import Retriever, UsageError
from toolrank._dialects import claude_exchange
from toolrank._dialects.claude_threads import Threads
from toolrank_anthropic import AsyncSearchTool, SearchTool

ASKING = {
    "model": OPUS,
    "max_tokens": 1000,
    "thinking": THINKING,
    "messages": [{"role": "user", "content": REFUND}],
}
SCRIPT = (search(REFUND), parallel(call(*REFUND_CALL), search(PARCEL)), call(*PARCEL_CALL), say("Done."))


@beta_tool(defer_loading=True)
def create_refund(payment_id: str) -> str:
    """Refund a payment."""
    return f"refunded {payment_id}"


@beta_tool(defer_loading=True)
def track_parcel(tracking_number: str) -> str:
    """Track a parcel by its tracking number."""
    return "in transit"


@beta_async_tool(name="create_refund", defer_loading=True)
async def create_refund_async(payment_id: str) -> str:
    """Refund a payment."""
    return f"refunded {payment_id}"


def outcomes(model):
    return [result.text for result in model.requests[-1].results if result.name != "search_tools"]


def forget_threads(monkeypatch):
    monkeypatch.setattr(claude_exchange, "_threads", Threads())


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("thread", [True, False])
def test_the_runner_runs_unchanged(model, thread, stream):
    model.script(*SCRIPT)
    tools = [HOSTED, create_refund, track_parcel]
    options = {"stream": stream} | ({} if thread else {"thread": False})
    assert (
        wrap().beta.messages.tool_runner(**ASKING, tools=tools, **options).until_done().content[-1].text
        == "Done."
    )
    assert outcomes(model) == ["refunded p1", "in transit"]
    assert ["tools" in request.body for request in model.requests] == [True, *[not thread] * 3]


@pytest.mark.anyio
@pytest.mark.parametrize("stream", [False, True])
async def test_the_async_runner_runs_unchanged(model, stream):
    model.script(search(REFUND), call(*REFUND_CALL), search("xylophone"), say("Done."))
    async with wrap(anthropic.AsyncAnthropic()) as client:
        runner = client.beta.messages.tool_runner(
            **ASKING, tools=[HOSTED, create_refund_async], stream=stream
        )
        assert "tool_search_tool_result" in kinds(await runner.until_done())
    assert outcomes(model) == ["refunded p1"]


def test_the_runner_replays_a_thread_that_this_process_does_not_hold(model, monkeypatch):
    model.script(*SCRIPT)
    for _ in wrap().beta.messages.tool_runner(**ASKING, tools=[HOSTED, create_refund, track_parcel]):
        forget_threads(monkeypatch)
    assert outcomes(model) == ["refunded p1", "in transit"]
    assert model.requests[2].body["thread"] == {"type": "create"}


def test_only_a_rewritten_thread_is_lost_with_its_process(model, monkeypatch):
    untouched, rewritten = ThreadChat(wrap(), definitions()[:3]), ThreadChat(wrap(), hosted_tools())
    untouched("Hello")
    rewritten("Hello")
    forget_threads(monkeypatch)
    assert untouched("Again").stop_reason == "end_turn"
    with pytest.raises(anthropic.NotFoundError, match="whole history"):
        rewritten("Again")


def test_the_search_tool_in_the_runner(model):
    model.script(search("refund"), parallel(call(*REFUND_CALL), search("parcel")), call(*PARCEL_CALL))
    tools = [create_refund, track_parcel]
    finder = SearchTool(tools, retriever=Retriever(mode="keyword"))
    anthropic.Anthropic().beta.messages.tool_runner(**ASKING, tools=[finder, *tools]).until_done()
    assert outcomes(model) == ["refunded p1", "in transit"]


@pytest.mark.anyio
async def test_the_search_tool_in_the_async_runner(model):
    model.script(search("refund"), call(*REFUND_CALL), say("Done."))
    finder = AsyncSearchTool([create_refund_async], retriever=Retriever(mode="keyword"))
    async with anthropic.AsyncAnthropic() as client:
        await client.beta.messages.tool_runner(**ASKING, tools=[finder, create_refund_async]).until_done()
    assert outcomes(model) == ["refunded p1"]


@pytest.mark.parametrize("wrapped", [False, True])
def test_the_search_tool_by_hand(model, wrapped):
    tools = definitions(defer_loading=True)
    finder = SearchTool(tools, retriever=Retriever(mode="keyword"), k=2)

    def run(name, arguments):
        return finder.call(arguments) if name == finder.name else "ok"

    model.script(search("xylophone"), search(PARCEL), call(*PARCEL_CALL), say("Done."))
    Chat(wrap() if wrapped else anthropic.Anthropic(), [finder.to_dict(), *tools], run)(PARCEL)
    assert model.requests[1].results[0].text.startswith("No tool matches. The tools cover")
    assert len(model.requests[2].visible) == 3


def test_the_search_tool_names_a_poor_match_without_loading_it():
    finder = SearchTool([create_refund, track_parcel], retriever=Retriever(mode="keyword"))
    answer = finder.call({"query": "tune the xylophone that came in a parcel from the zeppelin"})
    assert answer.startswith("No tool matches well")
    assert "- track_parcel: " in answer


def test_the_search_tool_finds_only_what_is_deferred():
    visible = {**create_refund.to_dict(), "defer_loading": False}
    finder = SearchTool([HOSTED, visible, track_parcel], retriever=Retriever(mode="keyword"))
    assert finder.call({"query": "create_refund and track_parcel"}) == [
        {"type": "tool_reference", "tool_name": "track_parcel"}
    ]


@pytest.mark.parametrize("tools", [[], ["create_refund"]])
def test_the_search_tool_needs_tools(tools):
    with pytest.raises(UsageError):
        SearchTool(tools)
