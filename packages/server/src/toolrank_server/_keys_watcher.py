"""Keeping the keys in step with their file, and checking them against the tools being served."""

import logging
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from toolrank import Tool, ToolrankError
from toolrank.adapter import log_once
from toolrank.adapter.server import Upstreams
from toolrank_server._keys import Keys
from toolrank_server._keys_file import file_version
from toolrank_server._policy import unknown_sources

logger = logging.getLogger("toolrank")

POLL_SECONDS = 1.0


class KeysWatcher:
    """Polls, since file events miss network disks and the links that Kubernetes swaps."""

    def __init__(self, keys: Keys, upstreams: Upstreams) -> None:
        self._keys, self._upstreams = keys, upstreams
        self._seen = keys.version
        self._is_followed = keys.path is not None and keys.path.expanduser().is_file()  # Not a pipe.
        self._checked: Sequence[Tool] | None = None
        self._warned: set[str] = set()
        self._stop = threading.Event()

    def __enter__(self) -> Self:
        if self._keys.path:
            threading.Thread(target=self._run, name="toolrank-keys", daemon=True).start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._stop.set()

    def poll(self) -> None:
        if self._keys.path and self._is_followed:
            self._follow(self._keys.path)
        self._warn_of_slips()

    def _run(self) -> None:
        while True:
            try:
                self.poll()
            except Exception as error:
                log_once("The keys file could not be checked", error)
            if self._stop.wait(POLL_SECONDS):
                return

    def _follow(self, path: Path) -> None:
        before, self._seen = self._seen, file_version(path)
        # A file that is half written may be valid and lack a `deny`, so it has to stand still first.
        if self._seen != before or self._seen == self._keys.version:
            return
        self._checked = None
        try:
            self._keys.reload()
        except ToolrankError as error:
            logger.error("The edit to the keys file is not in force, and the old keys still are: %s", error)
        else:
            logger.info("Read the keys in %s again", path)

    def _warn_of_slips(self) -> None:
        """These are not errors, since an ingest may yet add the source or the tool."""
        sources, tools = self._upstreams.status(), self._upstreams.tools()
        if tools is self._checked:
            return
        is_settled = all(status.state != "starting" for status in sources.values())
        slips = {
            f"{self._keys.path}: the key {key.name!r}: {slip}"
            for key in self._keys
            for slip in (
                *key.policy.slips(sources, tools if is_settled else None),
                *unknown_sources("upstream", key.accounts, sources),
            )
        }
        for slip in sorted(slips - self._warned):
            logger.warning("%s", slip)
        self._warned, self._checked = slips, tools if is_settled else None
