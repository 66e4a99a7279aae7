"""One event loop for every async route, since frameworks keep clients on the first loop that they meet."""

import atexit
from contextlib import ExitStack
from functools import cache, partial

from anyio.from_thread import start_blocking_portal


@cache
def _portal():
    atexit.register((stack := ExitStack()).close)
    return stack.enter_context(start_blocking_portal())


def wait_for(function, *arguments, **fields):
    return _portal().call(partial(function, *arguments, **fields))
