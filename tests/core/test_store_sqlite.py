"""What can happen to a store that is a file."""

import resource
import signal
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from support.processes import make_read_only, obey_permissions, public_folder, start, succeed
from toolrank import StoreError, Tool, UsageError
from toolrank._storage import Example
from toolrank._store import FILE_NAME, open_store

TOOLS = [Tool(f"tool{index:03}", "words " * 100, source="s") for index in range(300)]


def fill(folder):
    with open_store(folder, create=True) as store:
        store.update([("s", {}, TOOLS)])
    return folder / FILE_NAME


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database" * 100,
        lambda data: data[: len(data) // 2],
        lambda data: data[:-40960] + b"\xff" * 8192 + data[-32768:],
    ],
    ids=["replaced", "truncated", "overwritten"],
)
def test_a_damaged_file_is_reported_and_left_untouched(tmp_path, damage):
    file = fill(tmp_path)
    file.write_bytes(damaged := damage(file.read_bytes()))
    for action in (lambda store: store.tools(), lambda store: store.update([("new", {}, [Tool("new")])])):
        with pytest.raises(StoreError, match="damaged"), open_store(tmp_path, create=True) as store:
            action(store)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {FILE_NAME: damaged}


def test_an_update_that_runs_out_of_space_changes_nothing(tmp_path):
    fill(tmp_path)

    def update_without_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))
        store = open_store(tmp_path)
        with pytest.raises(StoreError, match=r"cannot be used: .*disk"):
            store.update([("big", {}, [Tool(str(index), "x" * 4000) for index in range(1000)])], ["s"])
        assert store.tools() == TOOLS
        store.update([("small", {}, [Tool("z")])])

    succeed(start(update_without_room))
    with open_store(tmp_path) as store:
        assert store.tools() == [*TOOLS, Tool("z")]


def test_a_read_only_store_can_be_read():
    def read(folder):
        obey_permissions()
        with open_store(folder) as store:
            assert store.tools() == TOOLS
            store.put_vectors("model", {b"key": np.ones(2, np.float32)})
            with pytest.raises(StoreError, match="read-only"):
                store.add_examples([Example("request", "s/tool001")])

    with public_folder() as folder:
        fill(folder)
        make_read_only(folder)
        succeed(start(read, folder))


def test_a_store_out_of_reach_is_not_called_missing():
    def read(folder):
        obey_permissions()
        with pytest.raises(StoreError, match="Permission denied"):
            open_store(folder)

    with public_folder() as folder:
        fill(folder)
        folder.chmod(0)
        succeed(start(read, folder))


def test_a_reader_does_not_wait_for_a_writer(tmp_path):
    with closing(sqlite3.connect(fill(tmp_path))) as writer:
        writer.execute("BEGIN EXCLUSIVE").execute("DELETE FROM toolrank_tools")
        with open_store(tmp_path) as store:
            assert store.tools() == TOOLS


def test_a_file_in_the_way_is_reported(tmp_path):
    (tmp_path / "tools.json").write_text("[]")
    with pytest.raises(StoreError, match=r"tools\.json cannot be used"):
        open_store(tmp_path / "tools.json", create=True)


@pytest.mark.parametrize("location", ["mysql://me:hunter2@db/x", "host=db password=hunter2", ""])
def test_other_locations_are_not_taken_for_folders(location):
    with pytest.raises(UsageError, match="folder, or a URL") as caught:
        open_store(location, create=True)
    assert "hunter2" not in str(caught.value)
