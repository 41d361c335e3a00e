"""Reading workbooks, in which each sheet is a table."""

import datetime
import re
from functools import partial
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from relpipe._core.errors import DataError, first_line
from relpipe._core.names import quoted
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._io.readers import grid
from relpipe._io.source import Layout, SourceTable, load_text_rows

ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNNAMED_SHEET = re.compile(r"(sheet|tabelle|feuil|feuille|hoja|foglio|blad|planilha) ?\d*", re.IGNORECASE)


def workbook_tables(path: Path) -> list[SourceTable]:
    """Return a table for each sheet that is not empty. A lone sheet with a default name takes the file's name."""
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            sheets = {
                name: workbook.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in workbook.sheet_names
            }
    except (CalamineError, OSError) as error:
        raise DataError(f"cannot read {path.name}: {first_line(error)}. Save it again, without a password.") from error
    filled = {name: [[_as_text(cell) for cell in row] for row in rows] for name, rows in sheets.items() if rows}
    return [
        SourceTable(
            path.stem if len(filled) == 1 and _UNNAMED_SHEET.fullmatch(name) else name.strip(),
            partial(_load_sheet, rows, f"{path.name}, sheet {quoted(name)}"),
        )
        for name, rows in filled.items()
    ]


def _load_sheet(rows: list[list[str]], where: str, engine: Engine, relation: Sql, layout: Layout) -> None:
    head = [grid.Row(line, tuple(cells)) for line, cells in enumerate(rows[: grid.HEAD_ROWS], start=1)]
    header = grid.find_header(head, where, layout.header)
    load_text_rows(engine, relation, grid.placeholders(len(header.cells)), rows[header.first_data_row :])
    grid.finish(engine, relation, header.cells, where)


def _as_text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:  # a workbook has no integers
        return str(int(cell))
    if isinstance(cell, datetime.timedelta):
        return str(cell.total_seconds())
    return str(cell)
