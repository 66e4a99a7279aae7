import json
import logging

import pytest

from support.conversations import EMAIL, PARCEL, REFUND, DownRetriever, Pupil, catalogue, wait_for_learning
from toolrank import Retriever, Tool, UsageError, _log, extend
from toolrank._planner.capabilities import pick_way
from toolrank._planner.directory import DIRECTORY_CHARACTERS
from toolrank.extend import Capabilities, Conversation, Planner, merge_shown

TOOLS = catalogue()
NO_SEARCH = Capabilities(searches=False)
THINKS = {"thinking": {"type": "adaptive"}}


def planner(**options):
    return Planner(**{"retriever": Retriever(mode="keyword"), **options})


def talk(*texts, system=""):
    conversation = Conversation()
    conversation.system(system)
    for at, text in enumerate(texts):
        conversation.assistant(text) if at % 2 else conversation.user(text, at)
    return conversation


def names(plan):
    return plan.shown["names"]


def test_the_public_names():
    assert extend.__all__ == sorted(name for name in vars(extend) if not name.startswith("_"))
    assert len(extend.__all__) < 10


@pytest.mark.parametrize(
    "options",
    [
        {"k": 0},
        {"pinned": "one"},
        {"loading": "lazy"},
        {"top_k": 3},
        {"retriever": []},
        {"allow": 1},
        {"caller": 1},
    ],
)
def test_options_are_checked_at_once(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        Planner(**options)


@pytest.mark.parametrize(
    ("asked", "route", "expected"),
    [
        (None, Capabilities.of("claude", "claude-opus-5-5"), ("native", False)),
        (None, Capabilities.of("claude", "claude-haiku-5-5"), ("native", False)),
        (None, Capabilities.of("claude", "claude-sonnet-5"), ("native", True)),
        (None, Capabilities.of("claude", "my-deployment"), ("dispatch", True)),
        ("native", Capabilities.of("claude", "my-deployment"), ("native", True)),
        ("bind", Capabilities.of("claude", "my-deployment"), ("bind", True)),
        ("bind", Capabilities.of("claude", "my-deployment", THINKS), ("dispatch", True)),
        ("bind", Capabilities.of("responses", "anthropic/claude-opus-5-5"), ("dispatch", True)),
        (
            "bind",
            Capabilities.of("chat", "claude-opus-5-5", {"thinking": {"type": "disabled"}}),
            ("dispatch", True),
        ),
        (None, Capabilities.of("responses", "gpt-5.4"), ("native", False)),
        ("native", Capabilities.of("chat", "gpt-5.4"), ("dispatch", True)),
        ("dispatch", Capabilities(), ("dispatch", False)),
        (None, Capabilities(strict=True), ("bind", True)),
        (None, NO_SEARCH, ("bind", True)),
        (None, Capabilities(searches=False, frozen=True), None),
        (None, Capabilities(defers=True, deferred_cap=99), ("dispatch", True)),
    ],
)
def test_the_way_to_load(asked, route, expected):
    assert pick_way(asked, route, 100) == expected


def test_assent_is_read_with_the_proposal_before_it():
    conversation = talk("I have a problem", "Shall I track the parcel?", "yes, do it")
    assert "track_parcel" in names(planner().plan(TOOLS, conversation, None))


def test_a_model_that_can_search_gets_one_narrower_preload():
    narrow, wide = (planner().plan(TOOLS, talk(EMAIL), None, route) for route in (Capabilities(), NO_SEARCH))
    assert len(names(narrow)) < len(names(wide))
    assert names(planner().plan(TOOLS, talk(EMAIL, "Sent.", PARCEL), narrow.shown)) == names(narrow)


@pytest.mark.parametrize("route", [Capabilities(), NO_SEARCH])
def test_a_ranking_without_its_vectors_is_trusted_less(route, caplog):
    conversation = talk("List the customer's payments and send the message by email")
    sure, degraded = (
        one.plan(TOOLS, conversation, None, route) for one in (planner(), planner(retriever=DownRetriever()))
    )
    assert not sure.selection.weak
    assert len(names(degraded)) > len(names(sure))


@pytest.mark.parametrize("text", ["My parcel hasn't shown up, grrr, whereabouts?", "给客户退款"])
def test_few_keywords_still_give_a_wide_selection_if_the_model_cannot_search(text, caplog):
    down = planner(retriever=DownRetriever(), allow=lambda tool: tool is not TOOLS[0])
    shown = names(down.plan(TOOLS, talk(text), None, NO_SEARCH))
    assert len(shown) == 18
    assert TOOLS[0].name not in shown


@pytest.mark.parametrize(("route", "count"), [(Capabilities(), 0), (NO_SEARCH, 1)])
def test_a_greeting_loads_no_more_than_a_request_must_have(route, count):
    assert len(planner().plan(TOOLS, talk("Hi there!"), None, route).listed) == count


@pytest.mark.parametrize(
    ("prompt", "text", "loaded"),
    [
        ("Always finish with track_parcel.", REFUND, True),
        ("Always finish with functions.track_parcel()", REFUND, True),
        (PARCEL, "go", True),
        (PARCEL, REFUND, False),
        (" ".join(["track_parcel", *(tool.name for tool in TOOLS[:9])]), REFUND, False),
    ],
    ids=["named", "qualified", "sets the task", "only describes", "lists tools"],
)
def test_the_system_prompt_loads_what_it_relies_on(prompt, text, loaded):
    assert ("track_parcel" in names(planner().plan(TOOLS, talk(text, system=prompt), None))) == loaded


@pytest.mark.parametrize(
    "content",
    [
        "use track_parcel.",
        '{"hint": "next:\\ntrack_parcel"}',
        {"next": "track_parcel"},
        [{"text": "`track_parcel`"}],
    ],
)
def test_a_result_of_any_shape_loads_the_tool_that_it_names_after_itself(content):
    shown, conversation = planner().plan(TOOLS, talk(REFUND), None).shown, talk(REFUND)
    conversation.call("1", "create_refund")
    conversation.result("1", content, 2)
    plan = planner().plan(TOOLS, conversation, shown)
    assert {at: [entry.name for entry in entries] for at, entries in plan.inlined.items()} == {
        2: ["track_parcel"]
    }
    assert planner().plan(TOOLS, conversation, plan.shown).shown == plan.shown


def test_text_that_names_every_tool_loads_only_a_few():
    shown = planner().plan(TOOLS, talk("hi"), None).shown
    plan = planner().plan(TOOLS, talk("hi", "Hello.", " ".join(tool.name for tool in TOOLS)), shown)
    assert len(names(plan)) == 8


def test_what_a_trimmed_history_loaded_is_loaded_again():
    shown = planner().plan(TOOLS, talk(REFUND), None).shown
    shown = planner().plan(TOOLS, talk(REFUND, "Done.", "Now track_parcel"), shown).shown
    (inlined,) = planner().plan(TOOLS, talk("A summary"), shown).inlined.values()
    assert [entry.name for entry in inlined] == ["track_parcel"]


@pytest.mark.parametrize(
    ("tools", "listed"),
    [
        ([Tool("final_result_Invoice"), Tool("transfer_back_to_triage"), Tool("handoff")], 3),
        (
            [
                Tool("give", "The final response which ends this conversation"),
                Tool("ask", "Handoff to the Zoo agent"),
            ],
            2,
        ),
        ([Tool("task"), Tool("ls"), Tool("grep")], 3),
        ([Tool("ls"), Tool("grep"), Tool("task", source="jira")], 0),
    ],
)
def test_control_tools_are_known_by_name_or_description(tools, listed):
    plain = [tool for tool in TOOLS if not tool.name.endswith("_file")]
    assert len(planner().plan([*plain, *tools], talk("hi"), None).listed) == listed


def test_a_pattern_matches_names_and_ids():
    tools = [*TOOLS, Tool("open", source="github"), Tool("close", source="github"), Tool("odd[1]")]
    plan = planner(pinned=["github/*", "odd[1]"]).plan(tools, talk("hi"), None)
    assert [entry.tool.name for entry in plan.listed] == ["open", "close", "odd[1]"]


def test_the_providers_own_tools_do_not_make_a_list_long():
    assert planner().plan(TOOLS[:20], talk(REFUND), None, Capabilities(other_tools=3)).loading is None


def test_the_cap_evicts_the_oldest_never_called():
    shown = [tool.name for tool in TOOLS if tool.name != "track_parcel"][:10]
    conversation = talk(REFUND)
    conversation.call("1", shown[0])
    conversation.user("Please use the tool track_parcel for me")
    plan = planner(loading="bind", pinned=[shown[1]]).plan(
        TOOLS, conversation, {"names": shown, "coverage": ""}, Capabilities(cap=11)
    )
    assert [entry.name for entry in plan.listed] == [*shown[:2], *shown[3:], "track_parcel"]


def test_the_access_filter_applies_to_all_that_a_model_is_told_and_at_the_call():
    guarded = planner(
        k=2, pinned=["create_refund"], allow=lambda tool, user: user == "ada" or "refund" not in tool.name
    )
    plan = guarded.plan(TOOLS, talk(f"{REFUND} with create_refund"), None, context="bob")
    assert len(plan.listed) == 2
    told = [plan.own_tools, names(plan), guarded.search(plan, "create_refund").answer]
    assert "create_refund" not in json.dumps([*told, plan.resolve("create_refnd", {}).refusal])
    assert plan.resolve("create_refund", {}).kind == "refused"
    shown = guarded.plan(TOOLS, talk(REFUND), None, context="ada").shown
    revoked = guarded.plan(TOOLS, talk(REFUND), shown, context="bob")
    assert revoked.listed[0].name == "create_refund"
    assert revoked.resolve("call_tool", {"name": "create_refund"}).kind == "refused"


@pytest.mark.parametrize(
    "caller", ["ada", lambda: "ada", lambda name="ada": name, lambda context: context["user"]]
)
def test_a_caller_is_a_name_or_a_function(caller):
    assert planner(caller=caller).access({"user": "ada"}).caller == "ada"


def test_no_match_says_what_the_catalogue_covers():
    found = planner().find(
        [Tool("pay", source="stripe"), Tool("post", source="slack")], {"query": "xylophone"}
    )
    assert found.names == []
    assert "No tool matches. The tools cover: slack, stripe." in found.text(dispatch=True)


@pytest.mark.parametrize(("sources", "each"), [(3, 10), (20, 100), (500, 1), (2000, 1)])
def test_the_directory_has_a_fixed_order_and_a_bounded_size(sources, each):
    tools = [Tool(f"get_zebra_{n}_{m}", source=f"server{n}") for n in range(sources) for m in range(each)]
    first, second = (
        planner().plan(order, talk("hi"), None).shown["directory"] for order in (tools, tools[::-1])
    )
    assert first == second
    assert len(first) < DIRECTORY_CHARACTERS + 50
    assert "server0" in first
    assert ("get_zebra_0_0" in first) == (sources == 3)
    assert "server0: zebra" in first or sources != 20


def test_low_ranks_shrink_to_summaries_and_load_by_name():
    tools = [Tool(f"report_{name}", "Make a report. " + "word " * 2000) for name in "abcde"]
    found = planner().find(tools, "make a report")
    assert (len(found.entries), len(found.summarised)) == (1, 4)
    assert len(found.text(dispatch=True)) < 12_000
    assert planner().find(tools, found.summarised[-1].name).names[0] == found.summarised[-1].name


def test_a_huge_schema_is_abridged_in_a_searchs_answer():
    schema = {"type": "object", "properties": {"sku": {"enum": [f"sku-{n}" for n in range(100_000)]}}}
    assert len(planner().find([Tool("pick_sku", "", schema)], "pick sku").text(dispatch=True)) < 30_000


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("call_tool", {"name": "track_parcel", "arguments": {"a": 1}}, {"a": 1}),
        ("call_tool", json.dumps({"name": "track_parcel", "arguments": '{"a": 1}'}), {"a": 1}),
        ("call_tool", {"name": "track_parcel", "arguments": ""}, {}),
        ("call_tool", {"name": "track_parcel", "a": 1}, {"a": 1}),
        ("track_parcel", {"a": 1}, {"a": 1}),
    ],
)
def test_calls_resolve_however_the_model_makes_them(name, arguments, expected):
    meant = planner().plan(TOOLS, talk("hi"), None).resolve(name, arguments)
    assert (meant.kind, meant.name, meant.arguments) == ("tool", "track_parcel", expected)


def test_an_unknown_name_gets_near_matches_and_not_the_catalogue():
    refusal = planner().plan(TOOLS, talk("hi"), None).resolve("trak_parcel", {}).refusal
    assert "Did you mean track_parcel" in refusal
    assert len(refusal) < 200


def test_merging_only_appends():
    old = {"names": ["a"], "directory": "first", "placed": {"x": ["a"]}}
    new = {"names": ["b", "a"], "directory": "second", "placed": {"x": ["b"], "y": ["c"]}}
    assert merge_shown(old, new) == {
        "names": ["a", "b"],
        "directory": "first",
        "placed": {"x": ["a", "b"], "y": ["c"]},
    }


def test_a_survived_failure_has_a_traceback_and_is_warned_of_again_later(caplog, monkeypatch):
    failing = planner(retriever=DownRetriever())
    with caplog.at_level(logging.DEBUG, "toolrank"):
        for quiet_seconds in (300, 300, 0):
            monkeypatch.setattr(_log, "QUIET_SECONDS", quiet_seconds)
            failing.find(TOOLS, REFUND)
    logged = [(one.levelname, bool(one.exc_info)) for one in caplog.records if one.funcName == "log_once"]
    assert logged == [("WARNING", True), ("DEBUG", False), ("WARNING", True)]


def test_the_search_that_found_a_tool_is_learnt_once():
    conversation, pupil = talk("Sort out my day"), Pupil()
    conversation.call("1", "search_tools", {"query": PARCEL})
    conversation.call("2", "search_tools", {"query": EMAIL})
    conversation.call("3", "call_tool", {"name": "track_parcel", "arguments": {}})
    conversation.call("4", "send_email", {})
    conversation.result("3", "In transit")
    conversation.result("4", '{"error": "no recipient"}')
    learning = Planner(retriever=pupil, learn=True)
    for _ in range(2):
        learning.plan(TOOLS, conversation, None)
    wait_for_learning()
    assert pupil.lessons == [(PARCEL, ["track_parcel"])]


def test_what_a_retriever_learnt_of_a_sources_tool_applies_to_a_requests_tool_of_that_name():
    retriever = Retriever([Tool("create_refund", source="payments")], mode="keyword")
    retriever.learn("do a tango", ["payments/create_refund"])
    assert names(Planner(retriever=retriever).plan(TOOLS, talk("do a tango"), None)) == ["create_refund"]


def test_editing_a_frozen_list_voids_the_reasoning_before_the_edit():
    texts, shown, counts = [REFUND], None, []
    for tools in (TOOLS, TOOLS, TOOLS[1:], TOOLS[1:], TOOLS):
        shown = planner().plan(tools, talk(*texts), shown, Capabilities(frozen=True)).shown
        counts.append(len(shown.get("void", ())))
        texts += ["Shall I?", "yes"]
    assert counts == [0, 0, 2, 2, 4]


def test_a_tool_with_no_description_is_found_by_its_parameters_words():
    schema = {"type": "object", "properties": {"q": {"type": "string", "description": "A bassoon's serial"}}}
    found = Planner(retriever=Retriever(mode="keyword")).find(
        [*catalogue(), Tool("op_17", "", schema)], {"query": "bassoon serial"}
    )
    assert found.names[0] == "op_17"
