import gc
import logging
import os
import signal
from pathlib import Path

import pytest

from support.cli import run_cli
from support.conversation_suite import ALIKE_ON_EVERY_ROUTE, ConversationSuite
from toolrank import _log

pytest_plugins = ["support.offline", "support.models"]

# A shell's background job ignores Ctrl-C, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keep vectors, the ledger and logins out of the developer's own folders."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOOLRANK_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("TOOLRANK_LOGINS_DIR", str(tmp_path_factory.mktemp("data") / "logins"))
        yield


@pytest.fixture(autouse=True)
def _no_failure_is_survived_unasked(request):
    """toolrank logs a bug of its own and carries on. A test that expects such a line takes `caplog`."""
    survived = []
    handler = logging.Handler()
    handler.emit = lambda record: survived.extend([record] if record.funcName == "log_once" else [])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_log, "_warned_at", {})
        _log.logger.addHandler(handler)
        yield
        _log.logger.removeHandler(handler)
    if survived and "caplog" not in request.fixturenames:
        raise AssertionError(survived[0].getMessage()) from survived[0].exc_info[1]


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def test_data():
    """The folder that holds `inputs/` and `benchmarks/`: other people's data, kept out of the repository."""
    if not (folder := os.environ.get("TOOLRANK_TEST_DATA")):
        pytest.skip("TOOLRANK_TEST_DATA does not name a folder of public specs and benchmark sets")
    return Path(folder).resolve()


@pytest.fixture
def cli(capsys):
    """Run `toolrank ARGUMENTS` in this process."""
    return lambda *arguments: run_cli(arguments, capsys)


def pytest_collection_modifyitems(items):
    """A file's first route takes the whole conversation suite, and its others what a route can sway."""
    first_routes = {}

    def is_wanted(item):
        if not issubclass(getattr(item, "cls", None) or object, ConversationSuite):
            return True
        is_first = first_routes.setdefault(item.path, item.cls) is item.cls
        if os.environ.get("TOOLRANK_TEST_BRIEF"):
            return is_first or item.originalname == "test_a_search_reaches_any_tool_and_it_stays"
        return is_first or item.originalname not in ALIKE_ON_EVERY_ROUTE

    items[:] = filter(is_wanted, items)


def pytest_collection_finish():
    """Spare the garbage collector all that the frameworks' imports have made."""
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("TOOLRANK_TEST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may skip here: {report.longrepr}"
    return report
