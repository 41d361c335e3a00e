"""Writing a table as a CSV, TSV, JSON Lines, Parquet or Excel file."""

import datetime
import io
import json
import math
from contextlib import closing
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from relpipe._engines.duckdb import DuckDB
from relpipe._io.writers.formulas import frame_without_formulas

BINARY_FORMATS = ("parquet", "xlsx")


def write_binary(frame: pd.DataFrame, form: str, path: Path) -> None:
    """Write a table in one of the `BINARY_FORMATS`."""
    if form == "parquet":
        with closing(DuckDB()) as engine:
            engine.write_parquet(frame, path)
    else:
        from relpipe._io.writers.workbooks import write_workbook

        write_workbook(_flat(frame), path)


def write_lines(frame: pd.DataFrame, form: str, stream: TextIO) -> None:
    """Write a table as "csv", "tsv" or "jsonl"."""
    if form == "jsonl":
        stream.writelines(to_json(record) + "\n" for record in frame.to_dict("records"))
    else:
        separator = "," if form == "csv" else "\t"
        frame = frame_without_formulas(_flat(frame))
        frame.to_csv(_WithLineFeeds(stream), sep=separator, index=False, lineterminator="\r\n")


class _WithLineFeeds(io.TextIOBase):
    """Ends each row with a line feed. Python's CSV writer quotes a carriage return only if its rows end with one."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, row: str) -> int:
        return self._stream.write(row.removesuffix("\r\n") + "\n")


def to_json(value: object, indent: int | None = None) -> str:
    """Return strict JSON, in which NaN and other missing values are null."""
    return json.dumps(_plain(value), indent=indent, ensure_ascii=False, allow_nan=False)


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the table with its lists and structures as JSON text, and its bytes as hexadecimal digits."""
    frame = frame.copy(deep=False)
    for name in frame.columns[frame.dtypes == np.dtype(object)]:
        frame[name] = frame[name].map(
            lambda cell: to_json(cell) if isinstance(cell, np.ndarray | list | dict) else _in_hex(cell)
        )
    return frame


def _in_hex(value: Any) -> Any:
    return value.hex() if isinstance(value, bytes | bytearray) else value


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
    return value if isinstance(value, str | int | float) else str(_in_hex(value))
