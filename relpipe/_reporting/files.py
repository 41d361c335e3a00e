"""Writing a result in the format that was asked for. A file appears whole or not at all."""

import datetime
import json
import math
import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from relpipe._engines.duckdb import Engine, EngineError
from relpipe._errors import DataError, first_line
from relpipe._names import quoted
from relpipe._reporting import terminal
from relpipe._reporting.summaries import Reportable, document, main_table, sections


def write_text(result: Reportable, form: str, stream: TextIO) -> None:
    if form == "table":
        terminal.show(sections(result), stream)
    elif form in ("csv", "tsv"):
        frame = main_table(result).copy(deep=False)
        for name in frame.columns[frame.dtypes == np.dtype(object)]:
            frame[name] = frame[name].map(
                lambda cell: _json(cell) if isinstance(cell, np.ndarray | list | dict) else cell
            )
        frame.to_csv(stream, sep="," if form == "csv" else "\t", index=False, lineterminator="\n")
    elif form == "jsonl":
        stream.writelines(_json(record) + "\n" for record in main_table(result).to_dict("records"))
    else:
        stream.write(_json(document(result), indent=2) + "\n")


def write_file(result: Reportable, form: str, path: Path) -> None:
    with replacing(path) as draft:
        if form == "parquet":
            with closing(Engine()) as engine:
                engine.write_parquet(main_table(result), draft)
        else:
            with draft.open("w", encoding="utf-8", newline="") as stream:
                write_text(result, form, stream)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft beside the file, which takes its place once the block has finished it."""
    special = path.exists() and not path.is_file()  # such as /dev/stdout, which must not be replaced
    final = path if special else path.resolve()
    draft = final if special else final.with_name(f".relpipe-{os.getpid()}.part")
    try:
        yield draft
        if not special:
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if final.exists():
                shutil.copymode(final, draft)
            draft.replace(final)
    except (OSError, EngineError) as error:
        raise DataError(
            f"cannot write {quoted(path)}: {first_line(error)}. Check the folder, or name another file."
        ) from error
    finally:
        if not special and draft.exists():
            draft.unlink()


def _json(value: object, indent: int | None = None) -> str:
    return json.dumps(_plain(value), indent=indent, ensure_ascii=False, allow_nan=False)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(name): _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if value is None or value is pd.NA or value is pd.NaT or (isinstance(value, float) and not math.isfinite(value)):
        return None
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return value if isinstance(value, str | int | float) else str(value)
