"""What a command does around its function: notes and progress on standard error, the result where it was asked for."""

from __future__ import annotations

import itertools
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from relpipe._core import log, parallel
from relpipe._core.errors import DataError, UsageError, first_line
from relpipe._core.files import check_folder, format_of, is_url
from relpipe._core.options import SourceOptions

if TYPE_CHECKING:
    import pandas as pd

    from relpipe._reporting.summaries import Reportable
    from relpipe._schema.catalog import Database

_MODEL_LINES = 20


@dataclass(frozen=True)
class Destination:
    path: Path | None
    form: str
    asked: bool = True  # whether the user named a file or a format

    @classmethod
    def of(cls, path: Path | None, form: str | None, *extra_endings: str) -> Destination:
        """Checked before the work, so that a slip in it costs no time."""
        if path is None or str(path) == "-":
            return cls(None, form or "table", asked=bool(path or form))
        form = form or format_of(path, *extra_endings)
        check_folder(path)
        return cls(path, form)

    def write(self, result: Reportable) -> None:
        from relpipe._reporting import files

        if self.path is None:
            with _standard_output() as stream:
                files.write_text(result, self.form, stream)
        else:
            files.write_file(result, self.form, self.path)
            log.note(f"Wrote {self.path}.")

    def write_predictions(self, predictions: pd.DataFrame, whole_model: bool, written: object) -> None:
        model = predictions.attrs["model"]
        for line in model if whole_model else model[:_MODEL_LINES]:
            log.note(line)
        if len(model) > _MODEL_LINES and not whole_model:
            log.note(f"{len(model) - _MODEL_LINES:,} more: --show-model prints all.")
        if self.asked or not written:
            self.write(predictions)


def handed_over(given: dict[str, Any]) -> str | Path | None:
    """Takes -o out of `given` where the function can write it, so that the rows need not pass through here."""
    if (typed := given["output"]) is not None and is_url(typed):
        return str(given.pop("output"))
    given["output"] = path = None if typed is None else Path(typed)
    if path is None or given["form"] or typed == "-":
        return None
    Destination.of(path, None)
    refuse_same({"-o": path, "--workspace": given["workspace"]})
    return Path(given.pop("output"))


def refuse_same(files: dict[str, Path | None]) -> None:
    named = [(what, path.resolve()) for what, path in files.items() if path]
    for (first, one), (second, other) in itertools.combinations(named, 2):
        if one == other:
            raise UsageError(f"{first} and {second} name the same file. Name two.")


@contextmanager
def running(source: str, given: dict[str, Any], *extra_endings: str) -> Iterator[tuple[Database, Destination]]:
    """Takes the options of output and reading out of `given`, which leaves those of the function."""
    destination = Destination.of(given.pop("output", None), given.pop("form"), *extra_endings)
    refuse_same({"-o": destination.path, "--workspace": given["workspace"]})
    reading = SourceOptions(**{each.name: given.pop(each.name) for each in fields(SourceOptions)})
    from relpipe._schema.catalog import Catalog, Database

    with (
        speaking(quiet=given.pop("quiet")),
        parallel.limited(reading.threads),
        Database(Catalog(source, reading, shared=False)) as database,
    ):
        if destination.path:
            database._catalog.refuse_to_overwrite(destination.path)
        yield database, destination


@contextmanager
def _standard_output() -> Iterator[TextIO]:
    try:
        yield sys.stdout
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`, which click ends quietly
        raise
    except OSError as error:
        with suppress(OSError):  # or Python would try again, and complain, as it exits
            sys.stdout.close()
        raise DataError(f"cannot write the result: {first_line(error)}. Make room, and run it again.") from error


@contextmanager
def speaking(*, quiet: bool) -> Iterator[None]:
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

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            start = Text("Warning: ", style="yellow") if record.levelno >= logging.WARNING else Text()
            console.print(start + plain(record.getMessage()), soft_wrap=True)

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
    finally:
        if progress.live.is_started:
            progress.stop()
        log.logger.removeHandler(handler)
        log.logger.setLevel(level)
        log.bars.reset(token)
