"""What a command does around its function: notes and progress on standard error, the result where it was asked for."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from relpipe import _notes
from relpipe._errors import DataError, UsageError
from relpipe._names import quoted

if TYPE_CHECKING:
    from relpipe._reporting.summaries import Reportable

_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".txt": "table",
}


@dataclass(frozen=True)
class Destination:
    path: Path | None
    form: str

    @classmethod
    def of(cls, path: Path | None, form: str | None, *extra_endings: str) -> Destination:
        """Checked before the work, so that a slip in it costs no time."""
        if path is None or str(path) == "-":
            return cls(None, form or "table")
        formats = _FORMATS | {ending: ending[1:] for ending in extra_endings}
        form = form or formats.get(path.suffix.lower())
        if form is None:
            raise UsageError(
                f"the ending of {quoted(path)} names no format. Use {', '.join(formats)}, or pass --format."
            )
        if not path.parent.is_dir():
            raise DataError(f"cannot write {quoted(path)}: there is no folder {quoted(path.parent)}. Create it first.")
        return cls(path, form)

    def write(self, result: Reportable) -> None:
        from relpipe._reporting import files

        if self.path is None:
            files.write_text(result, self.form, sys.stdout)
        else:
            files.write_file(result, self.form, self.path)
            _notes.note(f"Wrote {self.path}.")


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

    handler, level, token = Handler(), _notes.logger.level, _notes.bars.set(bar)
    _notes.logger.addHandler(handler)
    _notes.logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        if progress.live.is_started:
            progress.stop()
        _notes.logger.removeHandler(handler)
        _notes.logger.setLevel(level)
        _notes.bars.reset(token)
