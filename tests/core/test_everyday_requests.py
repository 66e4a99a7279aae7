"""Requests whose words mislead: parents and sub-resources, paths, refusals, abbreviations and stop words."""

import os
from pathlib import Path

import pytest

from toolrank import Retriever, Tool, load_tools

modes = pytest.mark.parametrize("mode", ["hybrid", "keyword"])
OFFICE = [
    Tool("write_file", "Create a file, or overwrite one."),
    Tool("get_charge", "Show a charge."),
    Tool("refund_charge", "Refund a charge."),
    Tool("list_refunds", "List refunds of payments."),
    Tool("merge_pull_request", "Merge a pull request."),
    Tool("merge_contacts", "Merge two contacts."),
]


def names(hits):
    return [hit.tool.name for hit in hits]


@pytest.fixture(scope="module")
def services():
    path = Path(os.environ.get("TOOLRANK_TEST_DATA", "missing"), "benchmarks", "everyday", "tools.jsonl")
    if not path.exists():
        pytest.skip("TOOLRANK_TEST_DATA does not hold the everyday set")
    return Retriever(load_tools(path))


@pytest.mark.parametrize(
    ("request_", "wanted", "within"),
    [
        ("update a customer", "PostCustomersCustomer", 1),
        ("change the email on customer cus_9s6", "PostCustomersCustomer", 1),
        ("Don't refund it, just show me the charge", "GetChargesCharge", 1),
        ("LGTM, ship PR 482", "merge_pull_request", 5),
    ],
)
def test_among_real_services(services, request_, wanted, within):
    assert wanted in names(services.search(request_, within))


@modes
@pytest.mark.parametrize(
    "path", ["/srv/payments/refunds.txt", "~/refunds", r"C:\refunds\a.md", "payments/refunds.md"]
)
def test_a_path_asks_for_a_file_tool_and_its_words_do_not_count(mode, path):
    hits = Retriever(OFFICE, mode=mode).search(f"save this as {path}", 6)
    assert hits[0].tool.name == "write_file"
    assert {term for hit in hits for term in hit.terms} == {"file"}


@pytest.mark.parametrize("address", ["GET /v1/refunds", "https://pay.test/refunds/new.html"])
def test_the_words_of_a_route_or_url_still_count(address):
    assert "list_refunds" in names(Retriever(OFFICE, mode="keyword").search(address, 6))


@pytest.mark.parametrize(
    ("request_", "counts"),
    [
        ("Don't refund it, just show me the charge", False),
        ("show the charge but don’t refund it", False),
        ("show the charge without refunding it", False),
        ("Don't forget to refund the charge", True),
        ("they don't refund charges on time", True),
    ],
)
def test_a_refused_verb_is_no_keyword(request_, counts):
    assert ("list_refunds" in names(Retriever(OFFICE, mode="keyword").search(request_, 6))) == counts


def test_an_abbreviation_is_spelt_out_only_where_tool_names_use_its_full_form():
    assert names(Retriever(OFFICE, mode="keyword").search("merge PR 482"))[0] == "merge_pull_request"
    assert not Retriever([Tool("tug", "Pull a rope on request.")], mode="keyword").search("PR 482")


@pytest.mark.parametrize(("request_", "wanted"), [("get me", "forge_get_me"), ("Who am I?", "forge.whoAmI")])
def test_a_name_made_of_stop_words_is_found(request_, wanted):
    tools = [Tool(f"forge_get_{thing}", "Get one") for thing in "commit branch tag team label".split()]
    tools += [Tool("forge_get_me", "Details of the signed-in account"), Tool("forge.whoAmI")]
    retriever = Retriever(tools, mode="keyword")
    assert names(retriever.search(request_))[0] == wanted
    assert names(retriever.search("get me the tag"))[0] == "forge_get_tag"


def test_the_tool_that_finds_a_needed_id_comes_next_but_not_first():
    def second(required):
        tools = [
            Tool("cancel_order", "Cancel an order for boots.", {"required": required}),
            Tool("cancel_visit", "Cancel a visit to try boots."),
            Tool("search_orders", "Search by any field."),
        ]
        return names(Retriever(tools, mode="keyword").search("cancel the order for boots", 2))

    assert second(["reason"]) == ["cancel_order", "cancel_visit"]
    assert second(["orderId"]) == ["cancel_order", "search_orders"]
