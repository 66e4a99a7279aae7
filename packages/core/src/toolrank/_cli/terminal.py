"""Writing to a terminal, where text from tools and users must stay text."""

import json
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

# Control characters, and the bidirectional overrides that reorder what follows them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def show(text: str = "") -> None:
    print(printable(text))


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def show_warning(text: str) -> None:
    print(f"warning: {printable(text)}", file=sys.stderr)


def show_error(text: str) -> None:
    print(f"error: {printable(text)}", file=sys.stderr)


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(
        *(Column(header, overflow="fold") for header in headers), box=box.SIMPLE_HEAD, show_edge=False
    )
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else 160).print(table)


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield `report(done, total)`. Work that takes over a second gets a bar on stderr."""
    with ExitStack() as bars:

        @cache
        def bar() -> Any:
            from tqdm import tqdm

            # Its own lock is between processes, and Python 3.14 reports it as leaked when we are stopped.
            tqdm.set_lock(threading.RLock())
            interval = 0.2 if sys.stderr.isatty() else 5
            return bars.enter_context(tqdm(desc=printable(label), delay=1, leave=False, mininterval=interval))

        def report(done: int, total: int) -> None:
            bar().total = total
            bar().update(done - bar().n)

        yield report
