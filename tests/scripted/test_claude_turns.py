"""The scripted Claude compacts, falls back, runs server tools and thinks as the service does."""

import anthropic
import pytest

from scripted_model import call, compact, fallback, parallel, say, search, stop, use, web_search

HI = {"role": "user", "content": "hi"}
SEARCH = {"name": "search_tools", "input_schema": {"type": "object"}}
REFUND = {"name": "refund", "input_schema": {"type": "object"}, "defer_loading": True}
WEB = {"type": "web_search_20250305", "name": "web_search"}
HOSTED = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
ADDITION = {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "refund"}}
ADDED = [HI, {"role": "system", "content": [ADDITION]}]
DEFAULTS = {"model": "claude-opus-5-5", "max_tokens": 99, "messages": [HI], "tools": [SEARCH, REFUND, WEB]}


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def ask(model, request):
    messages = anthropic.Anthropic().beta.messages

    def send(**options):
        options = DEFAULTS | {"betas": ["mid-conversation-tool-changes-2026-07-01"]} | options
        if not request.param:
            return messages.create(**options)
        with messages.stream(**options) as stream:
            return stream.get_final_message()

    return send


def kinds(reply):
    return [block.type for block in reply.content]


def said(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def answer(reply, *more):
    result = {"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": "ok"}
    return {"role": "user", "content": [result, *more]}


def refused(message):
    return pytest.raises(anthropic.BadRequestError, match=message)


@pytest.mark.parametrize(
    ("fields", "loaded"),
    [
        ({"content": "Summary."}, False),
        ({"content": None}, True),
        ({"content": "Summary.", "tool_changes": [ADDITION]}, True),
    ],
)
def test_a_summary_voids_the_loads_that_it_does_not_carry(model, ask, fields, loaded):
    ask(messages=[*ADDED, said({"type": "compaction", **fields}), {"role": "user", "content": "Go on."}])
    [request] = model.requests
    assert ("refund" in request.visible) == loaded
    assert ("hi" in request.text.split()) == (fields["content"] is None)


def test_a_reply_goes_on_from_its_summary_and_its_thinking_is_bound_to_that(model, ask):
    model.script(compact("Summary."), use("refund"))
    reply = ask(messages=ADDED, thinking={"type": "adaptive"})
    assert kinds(reply) == ["compaction", "thinking", "tool_use"]
    assert (reply.content[0].content, reply.content[-1].name) == ("Summary.", "search_tools")
    model.script()
    assert ask(messages=[said(*reply.content), answer(reply)]).stop_reason == "end_turn"


@pytest.mark.parametrize(
    ("step", "reason", "kind"),
    [
        (compact("Summary.", pause=True), "compaction", "compaction"),
        (stop(call("search_tools"), "schema_enforcement_failed"), "schema_enforcement_failed", "tool_use"),
        (stop(call("search_tools"), "server_timeout"), "server_timeout", "tool_use"),
    ],
)
def test_stop_reasons(model, ask, step, reason, kind):
    model.script(step)
    reply = ask()
    assert (reply.stop_reason, kinds(reply)) == (reason, [kind])


def test_a_fallback_goes_back_without_the_calls_before_it(model, ask):
    model.script(parallel(call("search_tools"), fallback("claude-opus-4-8"), call("search_tools")))
    reply = ask()
    declined, hop, kept = reply.content
    assert (hop.from_.model, hop.to.model) == ("claude-opus-5-5", "claude-opus-4-8")
    ask(messages=[HI, said(hop, kept), answer(reply)])
    with refused("must be left out"):
        ask(messages=[HI, said(declined, hop, kept), answer(reply)])
    with refused("from: Field required"):
        ask(messages=[HI, said(hop.model_dump(), kept), answer(reply)])


def test_a_server_tool_beside_a_call_waits_for_a_turn_of_nothing_but_results(model, ask):
    model.script(parallel(web_search("news"), call("search_tools")), say("Found."))
    reply = ask()
    assert kinds(reply) == ["server_tool_use", "tool_use"]
    history = [HI, said(*reply.content)]
    with refused("without a corresponding `web_search_tool_result`"):
        ask(messages=[*history, answer(reply, {"type": "text", "text": "A note."})])
    with refused("no `web_search` tool was provided"):
        ask(messages=[*history, answer(reply)], tools=[SEARCH])
    resumed = ask(messages=[*history, answer(reply)])
    assert kinds(resumed) == ["web_search_tool_result", "text"]
    assert kinds(ask(messages=[*history, answer(reply), said(*resumed.content), HI])) == ["text"]


def test_a_deployment_behaves_as_the_model_behind_it(model, ask):
    model.options.aliases = {"production": "claude-opus-5-5"}
    model.options.thinks_unasked = True
    reply = ask(model="production")
    assert (reply.model, kinds(reply)) == ("production", ["thinking", "text"])
    with refused("bound to a different conversation"):
        ask(model="production", messages=[HI, said(*reply.content), HI], tools=[SEARCH])
    with refused("not supported for this model"):
        ask(model="production", thinking={"type": "disabled"})


def test_thinking_between_tools_is_bound_and_takes_no_other_field(model, ask):
    model.script(call("search_tools"))
    sonnet = {"model": "claude-sonnet-5-5", "thinking": {"type": "between_tools"}}
    reply = ask(**sonnet)
    with refused("bound to a different conversation"):
        ask(**sonnet, messages=[HI, said(*reply.content), answer(reply)], system="New.")
    assert kinds(ask(**sonnet, messages=[HI, said(reply.content[-1]), answer(reply)], system="New.")) == [
        "text"
    ]
    with refused("block_binding"):
        ask(thinking={"type": "between_tools", "block_binding": {"prefix_mismatch_behavior": "drop_block"}})


@pytest.mark.parametrize("name", ["claude-sonnet-5-5", "claude-haiku-5-5"])
def test_the_smaller_models_take_additions(model, ask, name):
    ask(model=name, messages=ADDED)
    assert "refund" in model.requests[0].visible


def test_a_hosted_search_does_not_find_a_withdrawn_tool(model, ask):
    model.script(search("refund"))
    removal = {"role": "system", "content": [ADDITION | {"type": "tool_removal"}]}
    reply = ask(messages=[HI, removal], tools=[HOSTED, REFUND])
    assert (reply.content[1].content.tool_references, model.requests[0].withdrawn) == ([], ["refund"])


def test_a_system_message_needs_no_content(ask):
    effort = {"role": "system", "output_config": {"effort": "low"}}
    assert kinds(ask(messages=[HI, effort, said({"type": "text", "text": "Hello."}), HI])) == ["text"]


def test_a_schema_must_be_of_the_current_draft(ask):
    schema = {"type": "object", "properties": {"a": {"required": True}}}
    with refused("draft 2020-12"):
        ask(tools=[SEARCH | {"input_schema": schema}])


def test_bedrock_defers_only_with_its_beta(model):
    keys = {"aws_access_key": "a", "aws_secret_key": "b", "aws_region": "us-east-1"}
    messages = anthropic.AnthropicBedrock(base_url=model.url, **keys).beta.messages
    with refused("needs tool-search-tool-2025-10-19"):
        messages.create(**DEFAULTS)
    assert kinds(messages.create(**DEFAULTS, betas=["tool-search-tool-2025-10-19"])) == ["text"]
