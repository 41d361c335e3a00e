"""What a command does around its function: it opens the source, shows messages, and writes the result."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relpipe._core import log, parallel
from relpipe._core.errors import UsageError
from relpipe._core.files import is_url
from relpipe._core.options import FilePath, Options

if TYPE_CHECKING:
    from relpipe._reporting.destination import Destination
    from relpipe._schema.catalog import Database

_MODEL_LINES = 20


def destination_of(output: str | None, form: str | None, *other_endings: str) -> Destination:
    """Return where -o and --format send a result."""
    from relpipe._reporting.destination import Destination

    if output is None or output == "-":
        return Destination(None, form or "table")
    return Destination.of(output, form, *other_endings)


def refuse_same(files: dict[str, FilePath | None]) -> None:
    """Raise a UsageError if two of the arguments name one file."""
    named = [(what, Path(path).resolve()) for what, path in files.items() if path]
    for (first, one), (second, other) in itertools.combinations(named, 2):
        if one == other:
            raise UsageError(f"{first} and {second} name the same file. Name two.")


@contextmanager
def running(source: str, given: dict[str, Any], *other_endings: str) -> Iterator[tuple[Database, Destination]]:
    """Open the source. The options of the command line itself are taken out of `given`, leaving the function's."""
    from relpipe._schema.catalog import Catalog, Database

    destination = destination_of(given.pop("output", None), given.pop("format"), *other_endings)
    refuse_same({"-o": destination.path, "--workspace": given.get("workspace")})
    options = Options("connect", given).source
    with speaking(quiet=given.pop("quiet")), parallel.limited(options.threads):
        with log.working("Opening the source"):
            database = Database(Catalog(source, options, shared=False))
        with database:
            if destination.path:
                database._catalog.refuse_to_overwrite(destination.path)
            yield database, destination


def predicting(function: Callable[..., Any], source: str, subject: object, given: dict[str, Any]) -> None:
    """Run a command that predicts. It writes any file itself, so the rows need not pass through here."""
    url, whole_model = given.pop("output") if is_url(given["output"]) else None, given.pop("show_model", False)
    printed = given["format"] or given.get("output") or not (url or given["into"])
    with running(source, given) as (database, destination):
        predictions = function(database, subject, output=destination if destination.path else url, **given)
        model = predictions.attrs["model"]
        for line in model if whole_model else model[:_MODEL_LINES]:
            log.note(line)
        if len(model) > _MODEL_LINES and not whole_model:
            log.note(f"{len(model) - _MODEL_LINES:,} more: --show-model prints all.")
        if printed and not destination.path:
            destination.write(predictions)


@contextmanager
def speaking(*, quiet: bool) -> Iterator[None]:
    """Show warnings and progress on standard error during the block, and the notes after it, the finding first."""
    if quiet:
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
    from rich.text import Text

    from relpipe._reporting.terminal import plain

    console = Console(stderr=True, highlight=False)
    columns = (TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn())
    progress = Progress(*columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False)

    held: dict[str, list[str]] = {"first": [], "between": [], "late": [], "last": []}

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.levelno < logging.WARNING:
                held[getattr(record, "place", "between")].append(record.getMessage())
            else:
                console.print(Text("Warning: ", style="yellow") + plain(record.getMessage()), soft_wrap=True)

    @contextmanager
    def bar(description: str, total: int | None) -> Iterator[Callable[[], None]]:
        task = progress.add_task(description, total=total)
        if console.is_terminal:
            progress.start()
        try:
            yield lambda: progress.advance(task)
        finally:
            progress.remove_task(task)
            if progress.live.is_started and not progress.tasks:
                progress.stop()

    handler, level, token = Handler(), log.logger.level, log.bars.set(bar)
    log.logger.addHandler(handler)
    log.logger.setLevel(logging.INFO)
    try:
        yield
    except BaseException:
        held.update(late=[], last=[])  # they sum up a run that succeeded
        raise
    finally:
        if progress.live.is_started:
            progress.stop()
        last = "".join(held["last"][-1:])
        between = dict.fromkeys(it for it in held["between"] if it not in last)
        for line in filter(None, [" ".join(dict.fromkeys(held["first"])), *between, *held["late"], last]):
            console.print(Text(plain(line)), soft_wrap=True)
        log.logger.removeHandler(handler)
        log.logger.setLevel(level)
        log.bars.reset(token)
