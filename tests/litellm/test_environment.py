import socket

import pytest

from support.litellm_proxy import start_proxy
from toolrank import EncoderError, RemoteError, RemoteRetriever, UsageError
from toolrank_litellm._environment import read_options


@pytest.fixture
def read(monkeypatch):
    def read(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"TOOLRANK_{name}", str(value))
        return read_options()

    return read


@pytest.fixture
def dead_url():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}"


def test_settings_are_read_as_people_type_them(read):
    options = read(K=" 5 ", PINNED="a, b\nc,", LOADING="Dispatch", SHADOW="Yes", LEARN="1", MODE="")
    assert options == {
        "retriever": None,
        "k": 5,
        "pinned": ["a", "b", "c"],
        "loading": "dispatch",
        "shadow": True,
        "learn": True,
    }


@pytest.mark.parametrize(("name", "value"), [("K", "0"), ("LOADING", "eager"), ("SHADOW", "maybe")])
def test_a_wrong_setting_is_named(read, name, value):
    with pytest.raises(UsageError, match=f"TOOLRANK_{name} is '{value}'"):
        read(**{name: value})


@pytest.mark.parametrize("remote", [False, True])
def test_the_ledger_is_kept_in_the_store(read, tmp_path, dead_url, remote):
    variables = {"STORE": tmp_path / "store", "URL": dead_url if remote else ""}
    one, other = (read(**variables)["retriever"] for _ in range(2))
    one.store.record(b"key", b"value", 60)
    assert other.store.recall([b"key"]) == {b"key": b"value"}
    assert isinstance(one, RemoteRetriever) == remote


def test_the_encoder_is_the_one_that_the_variable_names(read, tmp_path, caplog):
    with pytest.raises(EncoderError):
        read(ENCODER=tmp_path / "no-such-model", REQUIRE_READY="true")
    assert "no-such-model" in caplog.text


def test_readiness_needs_the_server_to_answer(read, dead_url):
    with pytest.raises(RemoteError):
        read(URL=dead_url, REQUIRE_READY="true")


def test_readiness_passes_when_ranking_works(read):
    assert read(REQUIRE_READY="true")["retriever"] is not None


def test_the_proxy_does_not_start_without_its_model_if_told_so(tmp_path):
    (tmp_path / "model").mkdir()
    variables = {"TOOLRANK_REQUIRE_READY": "true", "TOOLRANK_MODEL": str(tmp_path / "model")}
    with start_proxy(tmp_path / "log", **variables) as proxy:
        assert proxy.process.wait(200) != 0
    assert EncoderError.__name__ in proxy.log.read_text()
