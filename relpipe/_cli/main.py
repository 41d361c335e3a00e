"""The entry point of the command line: signals, errors and exit codes."""

import gc
import io
import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from relpipe._cli.commands import COMMANDS
from relpipe._core.errors import RelpipeError, UsageError
from relpipe._core.names import on_command_line

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_UNHEARD = logging.NullHandler()


@contextmanager
def _ending_cleanly() -> Iterator[None]:
    """Treat SIGTERM, with which a scheduler ends a job, like Ctrl-C, so that it leaves no temporary file behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


class _Commands(click.Group):
    """The group of commands. It turns relpipe's errors into click's, and so into exit codes."""

    def invoke(self, context: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # results are UTF-8 in any locale, as files are
            sys.stdout.reconfigure(encoding="utf-8", errors="replace")
        logging.getLogger().addHandler(_UNHEARD)  # or Py4J, when interrupted, would print a traceback through it
        spelling = on_command_line.set(True)
        try:
            with _ending_cleanly():
                return super().invoke(context)
        except UsageError as error:
            raise click.UsageError(str(error)) from error
        except RelpipeError as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException(
                "out of memory. Lower --depth or --max-cells, or --ignore a large table."
            ) from error
        finally:
            on_command_line.reset(spelling)


@click.group(
    cls=_Commands, commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120}
)
@click.version_option(package_name="relpipe")
def main() -> None:
    """Fill in a partly known column of a relational database, and learn whether the links between rows help.

    SOURCE is a folder of tables, a table file, a workbook, a DuckDB or SQLite file, or a database URL.
    TARGET is table.column. To see it work, run: relpipe demo
    """


def run() -> None:
    """Run the command line as a process of its own."""
    # Imports make some hundred thousand objects that all stay. At Python's usual thresholds, the collector of garbage
    # would go through them again and again, and once more at the exit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        main(prog_name="relpipe")
    finally:
        gc.freeze()
