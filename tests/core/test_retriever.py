"""The retriever's catalogue, options and concurrency."""

import gc
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

import toolrank
from support.encoders import WordEncoder
from toolrank import LimitError, Retriever, Tool, UsageError
from toolrank._ranking.index import Index
from toolrank._store import open_store

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}


def ids(hits):
    return [hit.tool.id for hit in hits]


def numbered(count, word="widget", source=""):
    return [Tool(f"tool_{number}", f"Handle {word} {number}", source=source) for number in range(count)]


def test_tools_come_in_every_shape():
    def boil_kettle(litres: float):
        """Heat water."""

    retriever = Retriever(
        [
            Tool("own", "Polish shoes"),
            boil_kettle,
            {"name": "mcp", "description": "Feed cats", "inputSchema": SCHEMA},
            {"name": "claude", "description": "Walk dogs", "input_schema": SCHEMA},
            {
                "type": "function",
                "function": {"name": "chat", "description": "Mow lawns", "parameters": SCHEMA},
            },
            {"type": "function", "name": "responses", "description": "Paint fences", "parameters": SCHEMA},
        ],
        mode="keyword",
    )
    found = [ids(retriever.search(word)) for word in ("shoe", "water", "cat", "dog", "lawn", "fence")]
    assert found == [["own"], ["boil_kettle"], ["mcp"], ["claude"], ["chat"], ["responses"]]


def test_only_what_changed_is_encoded_again():
    encoder = WordEncoder()
    retriever = Retriever(numbered(40), encoder=encoder)
    retriever.prepare()
    encoder.encoded.clear()
    retriever.add(
        [Tool("tool_3", "Juggle flaming torches"), Tool("tool_4", "Handle widget 4", metadata={"a": 1})]
    )
    retriever.remove(["tool_5"])
    assert ids(retriever.search("juggle torches", k=1)) == ["tool_3"]
    assert retriever.search("tool_4")[0].tool.metadata == {"a": 1}
    assert "tool_5" not in ids(retriever.search("widget 5", k=50))
    assert encoder.encoded == ["tool 3: Juggle flaming torches"]


def test_searches_see_whole_changes_while_another_thread_edits():
    retriever = Retriever(numbered(30), encoder=WordEncoder())

    def edit():
        for turn in range(40):
            retriever.add([Tool(name, f"zebra {turn}") for name in ("left", "right")])
            retriever.search("zebra")
            retriever.remove(["left", "right"])

    with ThreadPoolExecutor(4) as threads:
        editing = threads.submit(edit)
        for hits in threads.map(lambda _: retriever.search("zebra", k=40), range(300)):
            zebras = [hit.tool.description for hit in hits if hit.terms]
            assert (len(hits), len(zebras), len(set(zebras))) in ((30, 0, 0), (32, 2, 1))
        editing.result()


def test_filters_apply_before_the_cut_and_to_named_tools():
    retriever = Retriever([*numbered(80, source="a"), *numbered(3, "gadget", "b")], encoder=WordEncoder())
    for options in ({"sources": ["b"]}, {"sources": "b"}, {"where": lambda tool: tool.source == "b"}):
        hits = retriever.search("handle widget with tool_70", k=3, **options)
        assert [hit.tool.source for hit in hits] == ["b"] * 3
        assert hits.tokens_saved == 0
    assert not retriever.search("widget", sources=[])


def test_a_list_passed_with_the_request_is_ranked_by_its_content():
    encoder = WordEncoder()
    retriever = Retriever([Tool("own", "Feed cats")], encoder=encoder)
    definitions = [{"name": "a", "description": "Feed cats"}, {"name": "b", "description": "Walk dogs"}]
    assert ids(retriever.search("cats", k=1, tools=definitions)) == ["a"]
    assert ids(retriever.search("dogs", k=1, tools=definitions[::-1])) == ["b"]
    assert len(encoder.encoded) == 2
    definitions[0]["description"] = "Groom horses"
    assert retriever.search("horses", tools=definitions)[0].tool.description == "Groom horses"
    assert not retriever.search("cats", tools=[])


def test_hits_hold_the_callers_own_tool_objects():
    retriever = Retriever(mode="keyword")
    for owner in ("ann", "bob"):
        tool = Tool("a", "Feed cats", metadata={"owner": owner})
        assert retriever.search("cats", tools=[tool])[0].tool is tool


def test_a_filter_sees_a_definitions_metadata_as_it_was_passed():
    definitions = [{"name": "feed", "metadata": {"roles": {"superadmin"}}}]
    retriever = Retriever(mode="keyword")
    assert retriever.search("feed", tools=definitions)
    assert not retriever.search(
        "feed", tools=definitions, where=lambda tool: "admin" in tool.metadata["roles"]
    )


def test_a_tool_listed_twice_takes_one_place():
    tools = [Tool("a", "Feed cats"), Tool("a", "Feed cats"), Tool("b", "Feed cats and dogs")]
    assert ids(Retriever(mode="keyword").search("cats", k=2, tools=tools)) == ["a", "b"]


def live_indexes():
    gc.collect()
    return sum(type(item) is Index for item in gc.get_objects())


def test_ever_changing_lists_are_not_all_kept():
    retriever, before = Retriever(encoder=WordEncoder()), live_indexes()
    for turn in range(200):
        retriever.search("widget", tools=numbered(3, f"widget{turn}"))
    assert live_indexes() - before <= 65


def test_fewer_lists_are_kept_when_their_tools_are_huge():
    retriever, before = Retriever(mode="keyword"), live_indexes()
    padding = {"default": "x" * 16_000_000}
    for turn in range(8):
        retriever.search("widget", tools=[Tool(f"widget{turn}", input_schema=padding)])
    assert live_indexes() - before <= 5


def test_unspaced_requests_do_not_pile_up_in_memory():
    retriever = Retriever([Tool("天気")], mode="keyword")
    retriever.search("天気")
    tracemalloc.start()
    for number in range(300):
        retriever.search("".join(chr(0x4E00 + number + step) for step in range(50)))
    grown = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert grown < 1_000_000


def test_an_ingest_is_followed_without_a_restart(tmp_path, monkeypatch):
    monkeypatch.setattr("toolrank._catalogue.POLL_SECONDS", 0)
    with open_store(tmp_path, create=True) as store:
        retriever = Retriever([Tool("own")], store=tmp_path, encoder=WordEncoder())
        store.update(put=[("zoo", {}, [Tool("feed", "Feed zebras", source="zoo")])])
        assert ids(retriever.search("zebras", k=1)) == ["zoo/feed"]
        with pytest.raises(UsageError, match="is in the store"):
            retriever.remove(["zoo/feed"])
        store.update(remove=["zoo"])
        assert ids(retriever.search("zebras", k=5)) == ["own"]


@pytest.mark.anyio
async def test_asearch_gives_what_search_gives():
    retriever = Retriever(numbered(10), encoder=WordEncoder())
    assert await retriever.asearch("widget 3", k=2) == retriever.search("widget 3", k=2)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Retriever("tools.json"), "load_tools reads files"),
        (lambda: Retriever([42]), "not int"),
        (lambda: Retriever([Tool("a", "one"), Tool("a", "two")]), "Two different tools have the id 'a'"),
        (lambda: Retriever(mode="fuzzy"), "hybrid, keyword, vector"),
        (lambda: Retriever(encoder="some/model"), "OnnxEncoder"),
        (lambda: Retriever(reranker="some/model"), "must be a Reranker"),
        (lambda: Retriever().search("a", tools=iter([])), "tools must be a list of tools"),
        (lambda: Retriever().search("a", where="x"), "where must be a function"),
        (lambda: Retriever().learn("a", None), "id is a string"),
        (lambda: Retriever().remove([Tool("a")]), "such as tool.id, not Tool"),
        (lambda: Retriever().search(None), "must be a string"),
        (lambda: Retriever().search("a", k=0), "at least 1"),
        (lambda: Retriever().search("a", source="x"), "no option 'source'"),
        (lambda: Retriever().remove(["a"]), "'a' is not a tool's id"),
        (lambda: Tool(""), "non-empty"),
        (lambda: Tool("a", examples="one request"), "list of strings"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(UsageError, match=message):
        mistake()


def test_too_many_tools_are_refused_without_reading_them_all():
    endless = (Tool(f"tool_{number}") for number in range(10**9))
    with pytest.raises(LimitError, match="200,000 tools"):
        Retriever(endless)
    with pytest.raises(LimitError, match="200,000 tools"):
        Retriever().search("a", tools=[{"name": "a"}] * 200_001)


def test_every_public_name_exists_and_nothing_else_is_public():
    assert all(hasattr(toolrank, name) for name in toolrank.__all__)
    public = {name for name in vars(toolrank) if not name.startswith("_")}
    assert public - {"adapter", "extend", "import_module", "TYPE_CHECKING"} == set(toolrank.__all__)


def test_importing_loads_no_model_runtime_or_sdk():
    code = "import sys; from toolrank import *; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "toolrank._retriever" in loaded.split()
    assert not {"onnxruntime", "torch", "anthropic", "openai", "mcp", "psycopg"} & set(loaded.split())
