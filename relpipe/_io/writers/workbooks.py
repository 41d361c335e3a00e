"""Writing a table as a workbook. Text is written as text, so that none becomes a formula, a link or a number."""

import datetime
import io
import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter

from relpipe._core.errors import DataError
from relpipe._core.temporary import TemporaryFolder

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_575, 16_384, 32_767
_EXACT = 10**15  # a spreadsheet keeps 15 digits


def write_workbook(frame: pd.DataFrame, path: Path) -> None:
    """Write a DataFrame as an .xlsx file of one sheet, or raise if it does not fit in one."""
    if len(frame) > _MOST_ROWS or frame.shape[1] > _MOST_COLUMNS:
        raise DataError(
            f"a sheet holds {_MOST_ROWS:,} rows of {_MOST_COLUMNS:,} columns, and the result has {len(frame):,} of "
            f"{frame.shape[1]:,}. Write .csv or .parquet."
        )
    options = {"constant_memory": True, "remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    packed = io.BytesIO()
    with TemporaryFolder() as folder:
        workbook = xlsxwriter.Workbook(packed, options | {"tmpdir": str(folder)})
        workbook.set_properties({"created": datetime.datetime(2000, 1, 1)})  # so that a rerun gives the same bytes
        sheet = workbook.add_worksheet("relpipe")
        sheet.freeze_panes(1, 0)
        for row, cells in enumerate(itertools.chain([tuple(frame.columns)], frame.itertuples(index=False, name=None))):
            for column, cell in enumerate(cells):
                _write(sheet, row, column, cell)
        try:
            workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
    path.write_bytes(packed.getbuffer())


def _write(sheet: Any, row: int, column: int, cell: Any) -> None:
    if pd.isna(cell):
        return
    if isinstance(cell, bool | np.bool_):
        sheet.write_boolean(row, column, cell)
    elif (isinstance(cell, float | np.floating) and math.isfinite(cell)) or (
        isinstance(cell, int | np.integer) and abs(int(cell)) < _EXACT
    ):
        sheet.write_number(row, column, cell)
    elif isinstance(cell, datetime.datetime) and cell.year >= 1900:
        sheet.write_datetime(row, column, cell)
    elif len(text := str(cell)) > _LONGEST_TEXT:
        raise DataError(f"a cell holds {_LONGEST_TEXT:,} characters, and row {row:,} has more. Write .csv or .parquet.")
    elif text.startswith("<r>") and text.endswith("</r>"):  # the library would take this for its own markup
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    else:
        sheet.write_string(row, column, text)
