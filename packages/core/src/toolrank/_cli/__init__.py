"""The `toolrank` command. A subcommand is imported only when it runs, to keep start-up short."""

import atexit
import gc
import io
import logging
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

import typer

from toolrank._cli.terminal import printable, show_error, show_warning
from toolrank._errors import ToolrankError, UsageError

# Each names a function, or a `typer.Typer` for a command with subcommands.
BUILT_IN = {
    "search": "toolrank._cli.search:search",
    "ingest": "toolrank._cli.ingest:ingest",
    "sources": "toolrank._cli.sources:sources",
    "call": "toolrank._cli.call:call",
    "login": "toolrank._cli.login:login",
    "check": "toolrank._cli.check:check",
    "report": "toolrank._cli.report:report",
    "learn": "toolrank._cli.learn:learn",
    "eval": "toolrank._cli.evaluate:evaluate",
    "data": "toolrank._cli.data:data",
}
ENTRY_POINT_GROUP = "toolrank.commands"
_PACKAGE_OF = {"serve": "server", "ui": "server", "probe": "openai"}


def _commands(wanted: str) -> dict[str, Callable[..., Any]]:
    targets = dict(BUILT_IN)
    if wanted not in targets:
        from importlib.metadata import entry_points

        targets |= {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
    if wanted not in targets and (package := _PACKAGE_OF.get(wanted)):
        raise UsageError(
            f"`toolrank {wanted}` needs toolrank-{package}. "
            f"In a clone of toolrank, run: pip install ./packages/core ./packages/{package}"
        )
    names = [wanted] if wanted in targets else list(targets)
    return {name: resolve_name(targets[name]) for name in names}


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("toolrank-core"))
        raise typer.Exit


def _root(
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version."),
) -> None:
    """Find the few tools a request needs."""


def build_app(wanted: str = "") -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    for name, command in _commands(wanted).items():
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


class _TerminalHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # One write, so that the lines of two threads do not mix.
        with suppress(OSError):
            sys.stderr.write(f"{record.levelname.lower()}: {printable(record.getMessage())}\n")


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0, with 1 when a check or a source failed, or with 2 when the input was refused."""
    arguments = sys.argv[1:] if arguments is None else arguments
    # A fifth of a search's time would go to looking for garbage, among imports and on the way out.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logger, handler = logging.getLogger("toolrank"), _TerminalHandler()
    level = logger.level  # A command may set another.
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: show_warning(str(message))
            build_app(arguments[0] if arguments else "")(arguments, prog_name="toolrank")
    except (ToolrankError, OSError) as error:  # The second for output that cannot be written.
        show_error(str(error))
        sys.exit(2)
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
