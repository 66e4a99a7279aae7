"""The trained default, ONNX models in folders, their pooling, and forks while one loads."""

import codecs
import json
import subprocess
import sys

import numpy as np
import pytest

from toolrank import EncoderError, OnnxEncoder, Retriever, Tool
from toolrank._encoders import tuning
from toolrank._encoders.onnx import DEFAULT_MODEL
from toolrank._learning.head import head_to_bytes
from toolrank._store import open_store

TEXT = "refund the payment"


@pytest.fixture
def folder(tmp_path):
    """The default model's files, as an image would hold them."""
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "model.onnx").symlink_to(OnnxEncoder()._file("onnx/model_quantized.onnx"))
    (tmp_path / "tokenizer.json").symlink_to(OnnxEncoder()._file("tokenizer.json"))
    return tmp_path


def test_the_default_is_trained_and_the_base_model_by_name_is_not(folder, monkeypatch):
    default, base = OnnxEncoder(), OnnxEncoder(DEFAULT_MODEL)
    assert base.name == OnnxEncoder(folder).name == "onnx:afdb6f1a0e45b715d0bb9b11:mean::" != default.name
    assert not np.allclose(default.encode([TEXT]), base.encode([TEXT]), atol=0.01)
    assert tuning.CHANGE.stat().st_size <= 5_000_000
    monkeypatch.setenv("TOOLRANK_MODEL", DEFAULT_MODEL)
    assert OnnxEncoder().name == base.name


@pytest.mark.parametrize("cache", ["empty", "damaged", "unwritable"])
def test_a_folder_of_the_base_model_gets_the_training_offline_whatever_the_cache(folder, monkeypatch, cache):
    expected = OnnxEncoder().encode([TEXT])
    monkeypatch.delattr("toolrank._encoders.model_files._download")
    monkeypatch.setenv("TOOLRANK_MODEL", str(folder))
    monkeypatch.setenv("TOOLRANK_CACHE_DIR", str(place := folder / "cache"))
    if cache == "unwritable":
        place.touch()
    if cache == "damaged":
        place.mkdir()
        (place / f"model-{tuning.digests()[1]}.onnx").write_text("junk")
    assert np.array_equal(OnnxEncoder().encode([TEXT]), expected)
    assert [tuning.digest_of(file) for file in place.glob("*")] == [tuning.digests()[1]] * place.is_dir()


def test_a_folder_of_another_model_is_used_as_it_is(folder, monkeypatch):
    other = (folder / "model.onnx").read_bytes() + b"\x32\x01x"  # The same graph, with a doc string.
    (folder / "model.onnx").unlink()
    (folder / "model.onnx").write_bytes(other)
    monkeypatch.setenv("TOOLRANK_MODEL", str(folder))
    assert np.array_equal(OnnxEncoder().encode([TEXT]), OnnxEncoder(DEFAULT_MODEL).encode([TEXT]))


def test_a_head_of_the_base_model_serves_until_it_is_rolled_back(tmp_path, cli):
    def best():
        tools = [Tool("refund_payment"), Tool("water_plants")]
        return Retriever(tools, store=tmp_path).search(TEXT)[0].tool.name

    with open_store(tmp_path, create=True) as store:
        store.save_head(OnnxEncoder(DEFAULT_MODEL).name, head_to_bytes(-100 * np.eye(384)))
    assert best() == "water_plants"
    assert "No head is in force" in cli("learn", "--store", tmp_path, "--roll-back").out
    assert best() == "refund_payment"


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        ({"pooling_mode_lasttoken": True, "pooling_mode_mean_tokens": False}, lambda tokens: tokens[-1]),
        ({"pooling_mode": "lasttoken"}, lambda tokens: tokens[-1]),
        ({"pooling_mode_max_tokens": True}, lambda tokens: tokens.max(axis=0)),
        ({"pooling_mode": ["CLS"]}, lambda tokens: tokens[0]),
        ({"pooling_mode_weightedmean_tokens": True}, lambda tokens: [1, 2, 3, 4, 5, 6] @ tokens / 21),
        ({"word_embedding_dimension": 384}, lambda tokens: tokens.mean(axis=0)),
    ],
)
def test_a_model_is_pooled_as_its_config_says(folder, config, pool):
    text = json.dumps(config, indent=1).replace("\n", "\r\n")
    (folder / "1_Pooling" / "config.json").write_bytes(codecs.BOM_UTF8 + text.encode())
    encoder = OnnxEncoder(folder)
    assert np.allclose(encoder.encode([TEXT])[0], pool(encoder._tokens(TEXT, query=False).vectors), atol=1e-5)


@pytest.mark.parametrize(
    "config", ['{"pooling_mode": "median"}', '{"pooling_mode": ["cls", "max"]}', "[]", "{"]
)
def test_a_pooling_that_cannot_be_done_is_refused(folder, config):
    (folder / "1_Pooling" / "config.json").write_text(config)
    with pytest.raises(EncoderError, match=r"config\.json must be JSON that asks for one pooling"):
        OnnxEncoder(folder).encode([TEXT])


FORK_DURING_IMPORT = """
import os, signal, sys, threading, time
from toolrank import Retriever, Tool

importing = threading.Event()

class Slow:
    def find_spec(self, name, *_):
        if name == "onnxruntime.capi":
            importing.set()

    @staticmethod
    def stall(event, arguments):
        if event == "exec" and importing.is_set() and not Slow.stalled:
            Slow.stalled = True
            time.sleep(0.3)

    stalled = False

sys.meta_path.insert(0, Slow())
sys.addaudithook(Slow.stall)
retriever = Retriever([Tool("feed_cat")])
retriever.prepare(wait=False)
assert importing.wait(60)
if not (child := os.fork()):
    signal.alarm(30)
    os._exit(retriever.search("kitten").degraded)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


def test_a_worker_forked_while_the_model_loads_can_search():
    subprocess.run([sys.executable, "-c", FORK_DURING_IMPORT], check=True, timeout=120)
