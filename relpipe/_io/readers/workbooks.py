"""Reading workbooks, in which each sheet is a table."""

import datetime
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.parsers.expat import ExpatError

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, PasswordError

from relpipe._core import log
from relpipe._core.errors import DataError, first_line
from relpipe._core.names import counted, quoted
from relpipe._core.unpacking import check_unpacked
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._io.readers import grid
from relpipe._io.readers.sheet_surveys import Place, Range, Survey, cell_name, surveys
from relpipe._io.source import Layout, SourceTable, load_text_rows

ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNNAMED_SHEET = re.compile(r"(sheet|tabelle|feuil|feuille|hoja|foglio|blad|planilha) ?\d*", re.IGNORECASE)
_DAMAGE = (
    CalamineError,
    OSError,
    EOFError,
    zipfile.BadZipFile,
    zlib.error,
    ExpatError,
    SyntaxError,
    ValueError,
    RuntimeError,
)


@dataclass(frozen=True)
class _Sheet:
    """The cells of a sheet as text, and what else bears on their values."""

    rows: dict[int, list[str]]  # by their number from 0. Empty ones are kept only where the header may be
    merged: Sequence[Range]
    uncomputed: Sequence[Place]


def workbook_tables(path: Path) -> list[SourceTable]:
    """Return a table for each sheet that is not empty. A lone sheet with a default name takes the file's name."""
    try:
        found = _checked_surveys(path)
        is_open_document = path.suffix.lower() == ".ods"  # whose merged cells only the survey can tell
        with CalamineWorkbook.from_path(path) as workbook:
            sheets = {}
            for name in workbook.sheet_names:
                cells = workbook.get_sheet_by_name(name, load_merged_cells=not is_open_document)
                survey = found.get(name, Survey())
                sheets[name] = _read(cells, survey.merged if is_open_document else cells.merged_cell_ranges, survey)
    except _DAMAGE as error:
        fix = "Save it without a password" if isinstance(error, PasswordError) else "Check it, or save it again"
        raise DataError(f"cannot read {path.name}: {first_line(error)}. {fix}.") from error
    filled = {name: sheet for name, sheet in sheets.items() if sheet.rows}
    tables = []
    for name, sheet in filled.items():
        load = partial(_load_sheet, path, sheet, f"{path.name}, sheet {quoted(name)}")
        tables.append(
            SourceTable(path.stem if len(filled) == 1 and _UNNAMED_SHEET.fullmatch(name) else name.strip(), load)
        )
    return tables


def _checked_surveys(path: Path) -> dict[str, Survey]:
    """Survey the sheets, and refuse a workbook that would take far more memory than its size suggests."""
    with path.open("rb") as file:
        if file.read(2) != b"PK":  # not a zip archive
            return {}
    with zipfile.ZipFile(path) as archive:
        check_unpacked(path, sum(it.file_size for it in archive.infolist()), "Save its sheets as CSV.")
        found = surveys(archive)
    text = sum(it.text for it in found.values())
    check_unpacked(path, text, "It repeats long texts in very many cells. Remove them, or save its sheets as CSV.")
    for name, largest in sorted(found.items(), key=lambda it: it[1].area_bytes)[-1:]:
        cells = " and ".join(dict.fromkeys(map(cell_name, (largest.lowest, largest.rightmost))))
        fix = f"The sheet {quoted(name)} reaches to {cells}, and the empty cells before count too. Delete stray cells."
        check_unpacked(path, text + sum(it.area_bytes for it in found.values()), fix)
    return found


def _read(sheet: CalamineSheet, merged: Sequence[Range], survey: Survey) -> _Sheet:
    if sheet.start is None:
        return _Sheet({}, (), ())
    rows, margin = {}, [""] * sheet.start[1]  # the library leaves out empty columns on the left, but not rows above
    for at, cells in enumerate(sheet.iter_rows()):
        if at < grid.HEAD_ROWS or cells.count("") < len(cells):
            rows[at] = [*margin, *map(_as_text, cells)]
    return _Sheet(rows, merged, survey.uncomputed)


def _load_sheet(path: Path, sheet: _Sheet, where: str, engine: Engine, relation: Sql, layout: Layout) -> None:
    head = [grid.Row(at + 1, tuple(cells)) for at, cells in sheet.rows.items() if at < grid.HEAD_ROWS]
    header = grid.find_header(head, where, layout.header)
    body = {at: cells for at, cells in sheet.rows.items() if at >= header.first_data_row}
    _fill_merged(path, body, sheet.merged, next((at for at, name in enumerate(header.cells) if name.strip()), 0))
    if uncomputed := sorted(place for place in sheet.uncomputed if place[0] >= header.first_data_row - 1):
        log.warn(
            f"{where} has {counted(len(uncomputed), 'formula')} with no stored result, the first in "
            f"{cell_name(uncomputed[0])}, read as blank. Open the file in a spreadsheet program and save it."
        )
    for row, column in (it for it in uncomputed if it[1] < len(body.get(it[0], ()))):
        body[row] = [*body[row][:column], "", *body[row][column + 1 :]]
    load_text_rows(engine, relation, grid.column_names(header.cells), list(body.values()))
    grid.finish(engine, relation, header.cells, where)


def _fill_merged(path: Path, rows: dict[int, list[str]], merged: Sequence[Range], first_column: int) -> None:
    """Give each cell of a merged range the value that the range shows, which the file stores in its first cell.

    A range that runs across from the first column is a heading, a total or a footnote, and no value of those columns.
    """
    last_row, size = max(rows, default=0), 0
    for (top, left), (bottom, right) in merged:
        value = "".join(rows.get(top, [])[left : left + 1])
        if not value or (left <= first_column and right > left):
            continue
        covered, right = range(top, min(bottom, last_row) + 1), min(right, len(rows[top]) - 1)
        size += len(covered) * (right - left + 1) * len(value)
        check_unpacked(path, size, "Its merged cells repeat long texts very often. Unmerge them.")
        for at in (at for at in covered if at in rows):
            rows[at] = [*rows[at][:left], *[value] * (right - left + 1), *rows[at][right + 1 :]]


def _as_text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:  # a workbook has no integers
        return str(int(cell))
    if isinstance(cell, datetime.timedelta):
        return str(cell.total_seconds())
    return str(cell)
