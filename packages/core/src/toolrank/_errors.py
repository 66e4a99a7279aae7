"""Everything toolrank raises or warns of, split by who has to act.

ToolrankError
├── UsageError      the calling code is wrong: a bad argument, a duplicate name, a missing extra
├── SourceError     a file, spec or server could not be read as tools or data
├── LimitError      input is past a documented limit
├── EncoderError    a model could not be loaded, or failed to answer
├── StoreError      a store is unreachable, damaged or from a newer version
├── RemoteError     a toolrank server or a model endpoint failed
└── AgentError      an agent's run could not go on; it carries the calls made so far

ToolrankWarning     something was skipped or degraded, and the work went on
"""

from collections.abc import Iterator
from contextlib import contextmanager


class ToolrankError(Exception):
    """The base of every error toolrank raises."""


class UsageError(ToolrankError, ValueError):
    """The calling code is wrong."""


class SourceError(ToolrankError):
    """A file, spec or server could not be read."""


class LimitError(ToolrankError):
    """Input is past a documented limit, which the message names."""


class EncoderError(ToolrankError):
    """A model could not be loaded, or failed to answer."""


class StoreError(ToolrankError):
    """A store is unreachable, damaged or from a newer version."""


class RemoteError(ToolrankError):
    """A toolrank server or a model endpoint failed."""


class ToolrankWarning(UserWarning):
    """Something was skipped or degraded, and the work went on."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into the line that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UsageError(
            f"This needs toolrank-core's '{extra}' extra ({error.name} is missing). "
            f'In a clone of toolrank, run: pip install "./packages/core[{extra}]"'
        ) from error
