"""One event loop for every async route, since frameworks keep clients on the first loop that they meet."""

import atexit
from contextlib import ExitStack
from functools import cache, partial

from anyio.from_thread import start_blocking_portal

# Held here: a forked child drops what only atexit holds, and would wait for a thread that it lacks.
_stack = ExitStack()


@cache
def _portal():
    atexit.register(_stack.close)
    return _stack.enter_context(start_blocking_portal())


def wait_for(function, *arguments, **fields):
    return _portal().call(partial(function, *arguments, **fields))
