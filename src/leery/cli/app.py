"""The table of commands, and what they all do with errors, warnings and notes."""

import atexit
import gc
import io
import logging
import os
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

import leery
from leery.cli.common import BAD_INPUT, tell
from leery.errors import InputError

COMMANDS = (
    "demo",
    "audit",
    "watch",
    "estimate",
    "trend",
    "sample",
    "explain",
    "compare",
    "guard",
    "repair",
    "init",
    "run",
    "serve",
    "paper",
)

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="markdown"
)
for name in COMMANDS:
    app.command()(getattr(import_module(f"leery.cli.{name}"), name))


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"leery {leery.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Tells you when a model's confidence stops meaning anything, why, and what to do."""


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def main(args: list[str] | None = None) -> None:
    """Run the command. Bad input ends in one message and status 2; anything else is a crash."""
    gc.set_threshold(100_000)  # or half of a short command goes on rescanning what Numba and Polars import
    atexit.register(gc.freeze)
    os.environ.setdefault("POLARS_ROW_GROUP_PREFETCH_SIZE", "1")  # reading ahead takes more memory in a longer file
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")  # or its threads spin for long after each small product
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a class name may be outside the terminal's encoding
    log = logging.getLogger("leery")
    log.handlers = [_Notes()]
    log.setLevel(logging.INFO)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
        try:
            app(args, prog_name="leery")
        except InputError as error:
            tell(f"error: {error}")
            sys.exit(BAD_INPUT)
