"""Logging the failures that a request survives."""

import logging
import time

logger = logging.getLogger("toolrank")

QUIET_SECONDS = 300

_warned_at: dict[tuple[str, type], float] = {}


def log_once(what: str, error: Exception) -> None:
    """Warn of a failure, with its traceback. For a while its repeats are one line each, at debug level."""
    kind, now = (what, type(error)), time.monotonic()
    is_due = kind not in _warned_at or now - _warned_at[kind] >= QUIET_SECONDS
    if is_due:
        _warned_at[kind] = now
    level, traceback = (logging.WARNING, error) if is_due else (logging.DEBUG, None)
    logger.log(level, "%s (%s: %s)", what, type(error).__name__, error, exc_info=traceback)
