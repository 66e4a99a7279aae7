"""Each kind of encoder, and the reranker."""

import json
import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import tenacity
from huggingface_hub.constants import HF_HUB_CACHE

from support.encoders import WordEncoder
from toolrank import (
    EncoderError,
    OnnxEncoder,
    RemoteEncoder,
    Reranker,
    Retriever,
    SentenceTransformerEncoder,
    Tool,
    load_tools,
)
from toolrank._encoders.model_files import find_file
from toolrank._encoders.protocol import unit

CATALOGUE_FOLDER = Path(__file__).parents[2] / "examples" / "catalogue"
CATALOGUE = load_tools(CATALOGUE_FOLDER)
REQUEST = "give the customer their money back"


@pytest.fixture
def endpoint(monkeypatch):
    """An embeddings server that takes at most 8 texts, and answers in reverse order, as the format allows."""
    monkeypatch.setattr("toolrank._endpoint._backoff", tenacity.wait_none())

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def answer(self):
            server.ports.append(self.client_address[1])
            body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
            server.seen.append(body)
            status = server.statuses.pop(0) if server.statuses else 200
            if self.path != "/v1/embeddings" or len(body["input"]) > 8 or "" in body["input"]:
                status = 403
            elif max(map(len, body["input"])) > 300:
                status = 400
            reply = {"error": f"no, {self.headers['authorization']}"}
            if status == 200:
                rows = enumerate(WordEncoder().encode(body["input"]).tolist())
                reply = {"data": [{"index": index, "embedding": row} for index, row in rows][::-1]}
            self.send_response(status)
            self.send_header("content-length", len(sent := json.dumps(reply).encode()))
            self.end_headers()
            self.wfile.write(sent)

        do_POST = do_GET = do_HEAD = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.statuses, server.ports = [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def sentence_transformers():
    pytest.importorskip("sentence_transformers", reason="the sentence-transformers extra is not installed")


def search_in_a_new_process(**environment):
    command = [
        sys.executable,
        "-m",
        "toolrank",
        "search",
        "refund a payment",
        "--from",
        CATALOGUE_FOLDER,
        "--why",
    ]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True, timeout=120
    )


def test_once_fetched_the_model_needs_no_network(endpoint):
    OnnxEncoder().encode(["fetch it"])
    done = search_in_a_new_process(HF_ENDPOINT=endpoint.url)
    assert "meaning: 0." in done.stdout
    assert endpoint.seen == []


def test_onnxruntimes_telemetry_does_not_start(tmp_path, monkeypatch):
    """When it starts, it writes a device id and a queue of events under the user's cache folder."""
    OnnxEncoder().encode(["fetch it"])
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    done = search_in_a_new_process(XDG_CACHE_HOME=str(tmp_path), HF_HUB_CACHE=HF_HUB_CACHE)
    assert "meaning: 0." in done.stdout
    assert not (tmp_path / "Microsoft").exists()


def test_without_the_model_there_is_one_warning_and_keyword_ranking(endpoint, tmp_path):
    done = search_in_a_new_process(HF_ENDPOINT=endpoint.url, HF_HUB_CACHE=str(tmp_path))
    assert "payments/create_refund" in done.stdout
    [warning] = done.stderr.splitlines()
    assert warning.startswith("warning: Ranking by keywords alone")
    assert "TOOLRANK_MODEL" in warning


def test_a_hub_that_never_answers_is_given_up_on_after_one_timeout(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hub = f"http://127.0.0.1:{silent.getsockname()[1]}"
        done = search_in_a_new_process(HF_ENDPOINT=hub, HF_HUB_CACHE=str(tmp_path), HF_HUB_ETAG_TIMEOUT="1")
    assert "payments/create_refund" in done.stdout
    [warning] = done.stderr.splitlines()
    assert "Timeout" in warning


def test_a_file_that_the_hub_lacks_is_not_asked_for_again(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.delattr("toolrank._encoders.model_files._download")
    (marks := tmp_path / "models--a--b" / ".no_exist" / "c0ffee").mkdir(parents=True)
    (marks / "pooling.json").touch()
    assert find_file("a/b", "c0ffee", ["pooling.json"]) is None


def test_a_thread_that_outlives_the_main_one_still_ranks_by_meaning():
    code = (
        "import threading\n"
        "from toolrank import Retriever, Tool\n"
        "retriever = Retriever([Tool(f'late_{number}') for number in range(9)])\n"
        "def serve():\n"
        "    threading.main_thread().join()\n"
        "    print(retriever.search('late').degraded)\n"
        "threading.Thread(target=serve).start()"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_folder_serves_as_the_model_and_shares_its_cached_vectors(tmp_path):
    hub = OnnxEncoder("Xenova/all-MiniLM-L6-v2")
    shutil.copy(hub._file("onnx/model_quantized.onnx"), tmp_path / "model.onnx")
    shutil.copy(hub._file("tokenizer.json"), tmp_path)
    folder = OnnxEncoder(tmp_path)
    assert folder.name == hub.name != OnnxEncoder(tmp_path, tool_prefix="passage: ").name
    assert Retriever(CATALOGUE, encoder=folder).search("where is my package?")[0].tool.name == "track_parcel"

    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling" / "config.json").write_text('{"pooling_mode_cls_token": true}')
    first_token = OnnxEncoder(tmp_path)
    assert first_token.name != hub.name
    assert not np.allclose(first_token.encode(["a b"]), hub.encode(["a b"]))
    hits = Retriever(CATALOGUE[:40], encoder=first_token).search("list the dashboards and export a report")
    assert not hits.degraded


@pytest.mark.parametrize(
    ("files", "message"), [([], "has no onnx/"), (["model.onnx", "tokenizer.json"], "cannot be read")]
)
def test_a_bad_model_folder_is_named(tmp_path, files, message):
    for name in files:
        (tmp_path / name).write_text("junk")
    with pytest.raises(EncoderError, match=message):
        Retriever(CATALOGUE, encoder=OnnxEncoder(tmp_path)).prepare()


def test_a_vector_does_not_depend_on_its_batch():
    texts = [tool.description for tool in CATALOGUE[:10]]
    assert np.array_equal(OnnxEncoder().encode(texts)[3], OnnxEncoder().encode([texts[3]])[0])


def test_an_encoder_whose_cosines_are_all_high_ranks_as_one_whose_are_not():
    class Plain:
        name, offset, model = "plain", 0.0, OnnxEncoder()

        def encode(self, texts, *, query=False):
            return np.pad(unit(self.model.encode(texts)), [(0, 0), (0, 1)], constant_values=self.offset)

    class Narrow(Plain):
        name, offset = "narrow", 2.0

    plain, narrow = (Retriever(CATALOGUE[::3], encoder=kind()) for kind in (Plain, Narrow))
    for request in (REQUEST, "book a room and email the team", "list the moons of Jupiter"):
        expected, hits = plain.search(request), narrow.search(request)
        assert min(hit.similarity for hit in hits) > 0.75
        assert (hits.tools[:3], hits.weak) == (expected.tools[:3], expected.weak)


def test_an_endpoint_gets_bounded_batches_retries_and_the_query_instruction(endpoint):
    endpoint.statuses += [429, 503]
    encoder = RemoteEncoder(
        "qwen", base_url=endpoint.url, batch_size=8, query_prefix="Instruct: find Query: "
    )
    assert (
        Retriever(CATALOGUE, encoder=encoder, mode="vector").search("track parcel")[0].tool.name
        == "track_parcel"
    )
    assert endpoint.seen[-1]["input"] == ["Instruct: find Query: track parcel"]
    assert not any("Instruct" in text for text in endpoint.seen[-2]["input"])


def test_progress_survives_an_endpoints_failure_and_the_key_stays_out_of_the_error(endpoint):
    tools = [Tool(f"tool_{number}") for number in range(100)]
    encoder = RemoteEncoder("m", base_url=endpoint.url, api_key="sk-secret", batch_size=8)
    endpoint.statuses += [200] * 10 + [401]
    with pytest.raises(EncoderError, match="answered 401") as failure:
        Retriever(tools, encoder=encoder).prepare()
    assert "sk-secret" not in str(failure.value)
    totals = set()
    Retriever(tools, encoder=encoder).prepare(progress=lambda done, total: totals.add(total))
    assert totals == {36}


def test_a_text_past_the_endpoints_length_is_cut_and_its_batch_is_not(endpoint):
    tools = [Tool(f"tool_{number}", "short " * 40) for number in range(7)] + [Tool("feed", "cats " * 400)]
    retriever = Retriever(tools, encoder=RemoteEncoder("m", base_url=endpoint.url), mode="vector")
    assert retriever.search("cats " * 200)[0].tool.name == "feed"
    sent = {text for body in endpoint.seen for text in body["input"] if text.startswith("tool")}
    assert {text.count("short") for text in sent} == {40}


def test_an_endpoint_that_refuses_everything_is_soon_given_up_on(endpoint):
    endpoint.statuses += [400] * 100
    with pytest.raises(EncoderError, match="answered 400"):
        RemoteEncoder("m", base_url=endpoint.url, batch_size=8).encode(["long " * 400] * 8)
    assert len(endpoint.seen) < 10


def test_the_environment_chooses_the_librarys_encoder(endpoint, monkeypatch):
    monkeypatch.setenv("TOOLRANK_ENCODER", f"m@{endpoint.url}")
    monkeypatch.setenv("TOOLRANK_QUERY_PREFIX", "query: ")
    assert not Retriever([Tool("feed")]).search("cats").degraded
    assert endpoint.seen[-1] == {"model": "m", "input": ["query: cats"], "encoding_format": "float"}


def test_a_tool_with_no_words_does_not_fail_its_batch(endpoint):
    retriever = Retriever([Tool("_"), Tool("feed")], encoder=RemoteEncoder("m", base_url=endpoint.url))
    assert not retriever.search("feed").degraded


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_worker_does_not_share_its_parents_connection(endpoint):
    encoder = RemoteEncoder("m", base_url=endpoint.url)
    encoder.encode(["parent"])
    worker = multiprocessing.get_context("fork").Process(target=encoder.encode, args=[["child"]])
    worker.start()
    worker.join(60)
    encoder.encode(["parent"])
    before, child, after = endpoint.ports
    assert before == after != child


def test_the_command_line_reaches_an_endpoint(endpoint, cli, tmp_path):
    (tmp_path / "t.json").write_text('[{"name": "feed", "description": "cats"}, {"name": "walk"}]')
    done = cli("search", "cats", "--from", tmp_path, "--encoder", f"m@{endpoint.url}", "--json")
    assert (done.json[0]["name"], endpoint.seen[-1]["model"]) == ("feed", "m")


@pytest.mark.usefixtures("sentence_transformers")
def test_e5_ranks_and_marks_weak_matches_despite_its_narrow_cosines():
    encoder = SentenceTransformerEncoder(
        "intfloat/e5-small-v2", query_prefix="query: ", tool_prefix="passage: "
    )
    retriever = Retriever(CATALOGUE, encoder=encoder)
    hits = retriever.search("where is my package")
    assert (hits[0].tool.name, hits.weak) == ("track_parcel", False)
    for request in ("list the moons of Jupiter by their orbital period", "bake sourdough bread"):
        hits = retriever.search(request)
        assert hits[0].similarity > 0.7
        assert hits.weak


@pytest.mark.usefixtures("sentence_transformers")
def test_a_multilingual_model_crosses_languages():
    encoder = SentenceTransformerEncoder("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
    tools = [
        Tool("a", "Send an email."),
        Tool("b", "Get the weather forecast."),
        Tool("c", "Refund a payment."),
    ]
    retriever = Retriever(tools, encoder=encoder)
    assert [retriever.search(text)[0].tool.name for text in ("明天会下雨吗", "Geld zurückerstatten")] == [
        "b",
        "c",
    ]


@pytest.mark.usefixtures("sentence_transformers")
def test_a_reranker_reorders_the_best_and_leaves_named_tools_first():
    plain, reranked = Retriever(CATALOGUE), Retriever(CATALOGUE, reranker=Reranker())
    before, after = (retriever.search(REQUEST, k=15).tools for retriever in (plain, reranked))
    assert before != after
    assert set(before) == set(after)
    assert reranked.search(f"{REQUEST} with track_parcel")[0].tool.name == "track_parcel"
