"""Paths as users type them, and where toolrank keeps its own files."""

import os
from pathlib import Path

import platformdirs


def expand_home(path: str | os.PathLike[str]) -> str:
    try:
        return os.path.expanduser(path)  # noqa: PTH111 (pathlib's drops "./", and raises on an unknown user)
    except ValueError:  # No user has such a name.
        return os.fspath(path)


def cache_dir() -> Path:
    chosen = os.environ.get("TOOLRANK_CACHE_DIR")
    return Path(expand_home(chosen)) if chosen else platformdirs.user_cache_path("toolrank")


def logins_dir() -> Path:
    chosen = os.environ.get("TOOLRANK_LOGINS_DIR")
    return Path(expand_home(chosen)) if chosen else platformdirs.user_data_path("toolrank") / "logins"
