"""The one writer of results: to the file that `output` names, or to standard output."""

from __future__ import annotations

import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from relpipe._core import log
from relpipe._core.errors import DataError, UsageError, first_line
from relpipe._core.files import atomic_file, check_folder
from relpipe._core.names import on_command_line, quoted
from relpipe._core.options import FilePath
from relpipe._core.results import Result, Section
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._io.writers import files, formulas
from relpipe._predictions.display import spelled_for_text, with_class_names

# Text is written as it is, whatever the format.
Writable = pd.DataFrame | Result | str

_FORMATS = {f".{name}": name for name in ("csv", "tsv", "json", "jsonl")}
_FORMATS |= {".ndjson": "jsonl", ".parquet": "parquet", ".xlsx": "xlsx", ".txt": "table"}


def format_of(path: FilePath, *other_endings: str) -> str:
    """Return the format that a file's ending names."""
    formats = _FORMATS | {ending: ending[1:] for ending in other_endings}
    if (ending := Path(path).suffix.lower()) not in formats:
        advice = f"Use {', '.join(formats)}{', or pass --format' * on_command_line.get()}"
        raise UsageError(f"the ending of {quoted(path)} names no format. {advice}.")
    return formats[ending]


@dataclass(frozen=True)
class Destination:
    """A file, or standard output, with a format. The command line passes one as `output` to set the format."""

    path: Path | None
    form: str

    @classmethod
    def of(cls, output: FilePath, form: str | None = None, *other_endings: str) -> Destination:
        """Check a file's ending and folder. Call it before the work, so that a mistake costs no time."""
        if isinstance(output, Destination):
            return output
        destination = cls(path := Path(output).expanduser(), form or format_of(output, *other_endings))
        check_folder(path)
        return destination

    def __fspath__(self) -> str:
        return str(self.path)

    def write(self, result: Writable) -> None:
        """Write a result. A file appears whole or not at all."""
        if self.path is None:
            self._print(result)
            return
        with atomic_file(self.path) as temporary:
            if self.form in files.BINARY_FORMATS and not isinstance(result, str):
                files.write_binary(_main_table(result), self.form, temporary)
            else:
                with temporary.open("w", encoding="utf-8", errors="replace", newline="") as stream:
                    self._write_text(result, stream)
        log.lead_with(f"Wrote {self.path}.")

    def export(self, engine: Engine, select: Sql) -> None:
        """Let the engine write the file, so that the rows need not be fetched."""
        assert self.path is not None
        if self.form in formulas.DELIMITED_FORMS:
            select = formulas.select_without_formulas(engine, select)
        with atomic_file(self.path) as temporary:
            engine.export(select, temporary, self.form)
        log.lead_with(f"Wrote {self.path}.")

    def _print(self, result: Writable) -> None:
        try:
            self._write_text(result, sys.stdout)
            sys.stdout.flush()
        except BrokenPipeError:  # as after `| head`, which click ends quietly
            raise
        except OSError as error:
            with suppress(OSError):  # or Python would try again, and complain, as it exits
                sys.stdout.close()
            raise DataError(f"cannot write the result: {first_line(error)}. Make room, and run it again.") from error

    def _write_text(self, result: Writable, stream: TextIO) -> None:
        if isinstance(result, str):
            stream.write(result)
        elif self.form == "table":
            from relpipe._reporting import terminal

            terminal.show(sections(result), stream)
        elif self.form == "json":
            stream.write(files.to_json(_document(result), indent=2) + "\n")
        else:
            table = _main_table(result)
            files.write_lines(table if self.form == "jsonl" else spelled_for_text(table), self.form, stream)


def sections(result: pd.DataFrame | Result) -> list[Section]:
    """Return the tables that a person reads. The `attrs` of a DataFrame tell them from a query's."""
    if isinstance(result, Result):
        return result._sections()
    if "summary" in result.attrs:
        return [Section(_briefly(result))]
    if "links" not in result.attrs:
        return [Section(with_class_names(spelled_for_text(result)), decimals=3 if "method" in result.attrs else None)]
    links = Section(pd.DataFrame(result.attrs["links"]), "Paths and aggregates", decimals=4)
    return [Section(result, decimals=4), *([links] if len(links.frame) else [])]


def _briefly(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the scores of some runs without the columns that are empty, or that tell no runs apart."""
    is_idle = {
        "run_at": runs["as_of"].notna().all() and runs["as_of"].is_unique,
        "model_id": runs["model_id"].nunique() < 2,
    }
    runs = runs.assign(run_at=runs["run_at"].dt.floor("s")).dropna(axis="columns", how="all")
    return runs[[name for name in runs if not is_idle.get(str(name))]]


def _main_table(result: pd.DataFrame | Result) -> pd.DataFrame:
    return result._main_table() if isinstance(result, Result) else result


def _document(result: pd.DataFrame | Result) -> Any:
    if isinstance(result, Result):
        return result.to_dict()
    records = result.to_dict("records")
    return {"features": records, **result.attrs} if "links" in result.attrs else records
