"""The conversation rules as tests, for every adapter and loading mode.

Subclass `ConversationSuite` as `Test...`, say what the route can do, and write `agent`. Every assertion is
on what the scripted model received, or on what the application saw.
"""

import json
import logging
import re
from itertools import pairwise

import pytest

from scripted_model import call, parallel, say, search, use
from support.conversations import (
    EMAIL,
    EMAIL_CALL,
    PARCEL,
    PARCEL_CALL,
    REFUND,
    REFUND_CALL,
    DownRetriever,
    Pupil,
    catalogue,
    offered,
    searches,
    unchanged,
    wait_for_learning,
)
from toolrank import Retriever, Tool, ToolrankWarning
from toolrank.adapter.record import Record

# These show that an adapter passes its options and tools on, which its routes do by the same lines.
ALIKE_ON_EVERY_ROUTE = {
    "test_pins_can_be_patterns_and_one_that_matches_nothing_warns_once",
    "test_a_frameworks_own_tools_are_never_hidden",
    "test_a_tool_that_a_shown_tools_description_names_is_loaded",
    "test_the_search_tool_says_what_there_is",
    "test_k_sets_the_size_of_the_preload",
    "test_exact_names_resolve",
    "test_a_bare_follow_up_keeps_its_tools",
    "test_a_new_topic_gets_its_tools_and_the_old_ones_stay",
    "test_a_tool_beyond_repair_is_set_aside",
    "test_keywords_answer_when_the_retriever_is_down",
    "test_selections_are_observable_and_the_callback_cannot_fail_a_request",
}


class ConversationSuite:
    loading = "dispatch"
    """How tools reach the model on this route."""
    can_search = True
    """The model has a search tool that toolrank answers."""
    can_force = True
    """The route has `tool_choice`."""
    sees_calls = True
    """The adapter sees the model's calls and their results."""

    def __init_subclass__(cls):
        """Leave out the tests of what a route does not have."""
        for name, applies in [
            ("test_the_tool_that_tool_choice_names_is_there", cls.can_force),
            ("test_a_search_that_finds_nothing_says_so", cls.can_search),
            ("test_a_search_reaches_any_tool_and_it_stays", cls.can_search),
            ("test_the_search_tool_says_what_there_is", cls.can_search),
            ("test_a_search_beside_a_real_call_loses_neither", cls.can_search),
            ("test_a_tool_that_a_result_names_is_loaded", cls.sees_calls),
            ("test_the_record_has_each_call_once_and_no_text", cls.sees_calls),
            ("test_a_refused_tool_is_neither_shown_nor_run", cls.sees_calls),
            ("test_the_access_filter_holds_on_a_short_list_too", cls.sees_calls),
        ]:
            if name not in vars(cls):
                setattr(cls, name, getattr(ConversationSuite, name) if applies else None)

    def agent(self, model, tools, run, **options):
        """Build one agent or client over `tools` (a list of `Tool`), with the adapter's `options`.

        Return a function that opens a new conversation, and itself returns `send(*texts, force=None)`.
        `send` says one user message (several texts are its parts) and loops until the model answers;
        `force` is the tool that `tool_choice` names in its first request. Tools run as
        `run(name, arguments)`, which returns text or raises; the model must then get an error result.
        """
        raise NotImplementedError

    @pytest.fixture(autouse=True)
    def _setting(self, model, tmp_path, monkeypatch):
        monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))
        self.model, self.ran, self.results = model, [], {}
        yield
        assert [request.refusal for request in model.requests if request.refusal] == []

    def opener(self, tools=None, **options):
        def run(name, arguments):
            self.ran.append((name, arguments))
            if arguments.get("payment_id") == "unknown":
                raise ValueError("no such payment")
            return self.results.get(name, "ok")

        options.setdefault("retriever", Retriever(mode="keyword"))
        return self.agent(self.model, list(catalogue() if tools is None else tools), run, **options)

    def open(self, tools=None, **options):
        return self.opener(tools, **options)()

    def test_the_opening_request_needs_no_search(self):
        self.model.script(use(*REFUND_CALL), say("Refunded."))
        self.open()(REFUND)
        assert self.ran == [REFUND_CALL]
        assert len(self.model.requests) == 2
        assert "create_refund" in offered(self.model.requests[0])
        assert len(offered(self.model.requests[0])) <= 20

    def test_every_text_part_is_read(self):
        self.open()("Good morning.", PARCEL)
        assert "track_parcel" in offered(self.model.requests[0])

    def test_a_bare_follow_up_keeps_its_tools(self):
        self.model.script(say("Shall I?"), use(*REFUND_CALL), say("Refunded."))
        send = self.open()
        send(REFUND)
        send("yes, do it")
        first, second, _ = self.model.requests
        assert offered(second)[: len(offered(first))] == offered(first)
        assert self.ran == [REFUND_CALL]

    def test_a_new_topic_gets_its_tools_and_the_old_ones_stay(self):
        self.model.script(say("Shall I?"), use(*PARCEL_CALL, query=PARCEL), say("Tomorrow."))
        send = self.open()
        send(REFUND)
        send(PARCEL)
        assert "track_parcel" not in offered(self.model.requests[0])
        assert self.ran == [PARCEL_CALL]
        assert "create_refund" in offered(self.model.requests[-1])

    def test_a_conversation_can_open_with_a_greeting(self):
        self.model.script(say("Hello."), use(*EMAIL_CALL, query=EMAIL), say("Sent."))
        send = self.open()
        send("hi")
        send(EMAIL)
        assert [name for name, _ in self.ran] == ["send_email"]

    def test_ten_turns_only_ever_append(self):
        tasks = [
            (REFUND, REFUND_CALL),
            ("ok", None),
            (EMAIL, EMAIL_CALL),
            (PARCEL, PARCEL_CALL),
            ("thanks", None),
        ]
        send = self.open()
        for text, wanted in tasks * 2:
            self.model.script(*([use(*wanted, query=text)] if wanted else []), say("Done."))
            send(text)
        assert len(self.ran) == 6
        for before, after in pairwise(self.model.requests):
            assert json.dumps(after.tools[: len(before.tools)]) == json.dumps(before.tools)
            assert set(offered(before)) <= set(offered(after))
            assert self.loading == "bind" or len(after.tools) == len(before.tools)
        # History need not keep a hidden round, so the request that answers one may be a side branch.
        rounds = pairwise([None, *self.model.requests])
        kept = [after for before, after in rounds if not (before and searches(before))]
        for before, after in pairwise(kept) if self.loading != "bind" else ():
            assert after.messages[: len(before.messages)] == before.messages

    def test_pinned_tools_are_always_there(self):
        send = self.open(pinned=["delete_file"])
        send(REFUND)
        send(EMAIL)
        assert all("delete_file" in offered(request) for request in self.model.requests)

    def test_pins_can_be_patterns_and_one_that_matches_nothing_warns_once(self):
        self.model.script(use(*REFUND_CALL), say("Refunded."))
        with pytest.warns(ToolrankWarning) as warned:
            self.open(pinned=["*_parcel", "delete_fiel"])(REFUND)
        assert all("track_parcel" in offered(request) for request in self.model.requests)
        (warning,) = [str(one.message) for one in warned if one.category is ToolrankWarning]
        assert "'delete_fiel', which matches no tool. Did you mean delete_file?" in warning

    def test_a_frameworks_own_tools_are_never_hidden(self):
        names = ["final_result", "transfer_to_zoologist", "write_todos"]
        self.open([*catalogue(), *(Tool(name, "Xylophone") for name in names)])(REFUND)
        assert set(names) <= set(offered(self.model.requests[0]))

    def test_a_search_reaches_any_tool_and_it_stays(self):
        self.model.script(use(*PARCEL_CALL, query=PARCEL), say("Tomorrow."), use(*PARCEL_CALL), say("Still."))
        send = self.open()
        send(REFUND)
        send("thanks, try again")
        assert self.ran == [PARCEL_CALL] * 2
        assert sum(map(searches, self.model.requests)) == 1

    def test_a_search_beside_a_real_call_loses_neither(self):
        self.model.script(parallel(search(PARCEL), use(*REFUND_CALL)), use(*PARCEL_CALL), say("Done."))
        self.open()(REFUND)
        assert self.ran == [REFUND_CALL, PARCEL_CALL]
        assert len(self.model.requests) == 3

    def test_the_search_tool_says_what_there_is(self):
        self.open(catalogue()[:150])(REFUND)
        told = json.dumps([tool for tool in self.model.requests[0].tools if not tool.get("defer_loading")])
        assert all(tool.name in told + self.model.requests[0].text for tool in catalogue()[:150])

    def test_a_tool_that_a_result_names_is_loaded(self):
        self.results["create_refund"] = "Refunded. Now see where it is (use track_parcel), not delete_file."
        self.model.script(use(*REFUND_CALL), use(*PARCEL_CALL), say("Done."))
        self.open(allow=lambda tool: tool.name != "delete_file")(REFUND)
        assert self.ran == [REFUND_CALL, PARCEL_CALL]
        assert len(self.model.requests) == 3
        assert "delete_file" not in offered(self.model.requests[-1])

    def test_a_tool_that_a_shown_tools_description_names_is_loaded(self):
        aim = Tool("aim_telescope", "Aim the telescope at a star. Call track_parcel first.")
        self.open([*catalogue(), aim], k=1)("Aim the telescope")
        assert set(offered(self.model.requests[0])) == {"aim_telescope", "track_parcel"}

    def test_a_refused_tool_is_neither_shown_nor_run(self):
        self.model.script(call(*REFUND_CALL, unseen=True), say("I may not."))
        self.open(allow=lambda tool: tool.name != "create_refund", pinned=["create_refund"])(REFUND)
        assert "create_refund" not in json.dumps(self.model.requests[0].body)
        assert self.ran == []
        assert "not permitted" in self.model.requests[-1].text

    def test_the_access_filter_holds_on_a_short_list_too(self):
        tools = [tool for tool in catalogue() if tool.name in ("create_refund", "track_parcel")]
        self.model.script(call(*REFUND_CALL, unseen=True), call(*PARCEL_CALL), say("Done."))
        self.open(tools, allow=lambda tool: tool.name != "create_refund")(REFUND)
        assert offered(self.model.requests[0]) == ["track_parcel"]
        assert self.ran == [PARCEL_CALL]

    def test_k_sets_the_size_of_the_preload(self):
        self.open(k=2, pinned=["delete_file"])(REFUND)
        assert len(offered(self.model.requests[0])) == 3

    def test_the_tool_that_tool_choice_names_is_there(self):
        self.model.script(call(*PARCEL_CALL), say("Tomorrow."))
        self.open()(REFUND, force="track_parcel")
        assert self.ran == [PARCEL_CALL]
        assert all("track_parcel" in offered(request) for request in self.model.requests)

    def test_a_short_list_passes_untouched(self):
        tools = catalogue()[:20]
        self.open(tools)(PARCEL)
        (request,) = self.model.requests
        assert list(request.visible) == [tool.name for tool in tools]
        assert len(request.tools) == 20

    def test_exact_names_resolve(self):
        self.open(k=2)(f"{REFUND}, using track_parcel and delete_file")
        assert {"track_parcel", "delete_file"} <= set(offered(self.model.requests[0]))

    def test_illegal_names_and_schemas_are_repaired_and_mapped_back(self):
        name = "observatory.telescopes/" + "very_" * 12 + "aim"
        by = [{"properties": {key: {"type": "string"}}, "required": [key]} for key in ("star", "planet")]
        odd = Tool(name, "Aim the telescope at a star", {"type": "object", "anyOf": by})
        tools = [*catalogue(), odd]

        def aim(request):
            return use(next(name for name in offered(request) if "observatory" in name), {"star": "Vega"})

        self.model.script(aim, say("Aimed."))
        with unchanged(odd.input_schema):
            send = self.open(tools)
            send("Aim the telescope at the star Vega")
            send("thanks")
        assert self.ran == [(name, {"star": "Vega"})]

    def test_a_tool_beyond_repair_is_set_aside(self, request):
        # A warning is given once for each definition, so each route has its own.
        broken = Tool(
            "refund_everything", f"Refund a payment {hash(request.node.nodeid)}", {"type": "string"}
        )
        with pytest.warns(ToolrankWarning, match="refund_everything"):
            self.open([*catalogue(), broken])(REFUND)
        assert "create_refund" in offered(self.model.requests[0])
        assert "refund_everything" not in json.dumps(self.model.requests[0].body)

    def test_a_search_that_finds_nothing_says_so(self):
        self.model.script(search("xylophone zeppelin"), say("I cannot."))
        self.open()(REFUND)
        last = self.model.requests[-1]
        assert offered(last) == offered(self.model.requests[0])
        assert "No tool matches" in json.dumps(last.messages)

    def test_keywords_answer_when_the_retriever_is_down(self, caplog):
        with caplog.at_level(logging.DEBUG, "toolrank"):
            self.open(retriever=DownRetriever())(REFUND)
        assert "create_refund" in offered(self.model.requests[0])
        assert len(offered(self.model.requests[0])) <= 20
        assert "the encoder is down" in caplog.text

    def test_selections_are_observable_and_the_callback_cannot_fail_a_request(self, caplog):
        seen = []

        def on_select(selection):
            seen.append(selection)
            raise RuntimeError("a broken dashboard")

        self.open(on_select=on_select, pinned=["delete_file"])(REFUND)
        (selection,) = seen
        assert selection.query == REFUND
        assert {tool.name for tool in selection.tools} == set(offered(self.model.requests[0]))
        assert selection.tokens_saved > sum(tool.tokens for tool in selection.tools) > 0
        assert selection.seconds > 0
        assert "a broken dashboard" in caplog.text

    def test_shadow_mode_changes_nothing_and_reports_what_it_would_hide(self):
        wanted = {"create_refund", "track_parcel"}
        tools = sorted(catalogue(), key=lambda tool: tool.name not in wanted)[:100]
        seen = []
        self.model.script(call(*REFUND_CALL), call(*PARCEL_CALL), say("Done."))
        self.open(tools, shadow=True, on_select=seen.append)(REFUND)
        assert all(list(request.visible) == [tool.name for tool in tools] for request in self.model.requests)
        assert all(selection.shadow and selection.tokens_saved > 0 for selection in seen)
        assert [tool.name for selection in seen for tool in selection.hidden] == ["track_parcel"]

    @pytest.mark.parametrize("shadow", [False, True])
    def test_the_record_has_each_call_once_and_no_text(self, shadow, tmp_path, monkeypatch):
        monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path))
        wanted = {"create_refund", "track_parcel"}
        tools = sorted(catalogue(), key=lambda tool: tool.name not in wanted)[:100]
        calls_both = shadow or self.can_search
        second = [use(*PARCEL_CALL, query=PARCEL)] if calls_both else []
        self.model.script(use(*REFUND_CALL), *second, say("Done."))
        self.open(tools, shadow=shadow, record=True)(REFUND)
        events = list(Record().export())
        calls = [
            (event["tool"], event["reach"], event["outcome"]) for event in events if event["kind"] == "call"
        ]
        missed = [("track_parcel", "hidden" if shadow else "searched", "ok")] if calls_both else []
        assert calls == [("create_refund", "preloaded", "ok"), *missed]
        assert sum(event["opening"] for event in events) == 1
        assert not re.search(r"customer made|my parcel|\b[pt]1\b", json.dumps(events))

    @pytest.mark.parametrize(
        ("learn", "payment", "lessons"), [(True, "p1", 1), (True, "unknown", 0), (False, "p1", 0)]
    )
    def test_only_a_successful_call_is_learnt_and_only_on_request(self, learn, payment, lessons):
        pupil = Pupil()
        self.model.script(say("Shall I?"), use("create_refund", {"payment_id": payment}), say("Done."))
        send = self.open(retriever=pupil, learn=learn)
        for text in (REFUND, "yes, do it", "thanks"):
            send(text)
        wait_for_learning()
        assert pupil.lessons == [(REFUND, ["create_refund"])] * lessons

    def test_two_conversations_do_not_mix(self):
        new_conversation = self.opener()
        refunds, parcels = new_conversation(), new_conversation()
        for send, text in [
            (refunds, REFUND),
            (parcels, PARCEL),
            (refunds, "go ahead"),
            (parcels, "go ahead"),
        ]:
            send(text)
        held = [{"create_refund", "track_parcel"} & set(offered(request)) for request in self.model.requests]
        assert held == [{"create_refund"}, {"track_parcel"}] * 2
