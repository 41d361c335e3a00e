"""Writing a result in the format that was asked for."""

import datetime
import json
import math
from contextlib import closing
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from relpipe._core.files import atomic_file
from relpipe._engines.duckdb import DuckDB
from relpipe._reporting import terminal
from relpipe._reporting.report.results import Report
from relpipe._reporting.summaries import Reportable, document, main_table, sections


def write_text(result: Reportable, form: str, stream: TextIO) -> None:
    if form == "html" and isinstance(result, Report):
        stream.write(result.html)
    elif form == "table":
        terminal.show(sections(result), stream)
    elif form in ("csv", "tsv"):
        _flat(result).to_csv(stream, sep="," if form == "csv" else "\t", index=False, lineterminator="\n")
    elif form == "jsonl":
        stream.writelines(_json(record) + "\n" for record in main_table(result).to_dict("records"))
    else:
        stream.write(_json(document(result), indent=2) + "\n")


def write_file(result: Reportable, form: str, path: Path) -> None:
    with atomic_file(path) as draft:
        if form == "parquet":
            with closing(DuckDB()) as engine:
                engine.write_parquet(main_table(result), draft)
        elif form == "xlsx":
            from relpipe._io.writers.workbooks import write_workbook

            write_workbook(_flat(result), draft)
        else:
            with draft.open("w", encoding="utf-8", newline="") as stream:
                write_text(result, form, stream)


def _flat(result: Reportable) -> pd.DataFrame:
    """With lists and structures as JSON."""
    frame = main_table(result).copy(deep=False)
    for name in frame.columns[frame.dtypes == np.dtype(object)]:
        frame[name] = frame[name].map(lambda cell: _json(cell) if isinstance(cell, np.ndarray | list | dict) else cell)
    return frame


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
