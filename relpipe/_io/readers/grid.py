"""Finding the table in rows of cells as people lay them out: titles above, blank margins, totals below."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.names import counted, distinct_names, listed, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._io.readers.footers import drop_footer
from relpipe._io.source import NotATable

HEAD_ROWS = 200
_NUMBER = re.compile(r"[-+]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    """One row of a file or sheet, as text."""

    line: int  # where it starts, counted from 1
    cells: tuple[str, ...]

    @property
    def filled(self) -> int:
        """The number of cells that are not blank."""
        return sum(bool(cell.strip()) for cell in self.cells)

    def cell(self, at: int) -> str:
        """Return a cell without its padding, or "" past the end of the row."""
        return self.cells[at].strip() if at < len(self.cells) else ""


@dataclass(frozen=True)
class Header:
    """The column names of a table, and where its data starts."""

    cells: tuple[str, ...]  # blank where a column has no name
    first_data_row: int  # an index into the rows that were searched


def find_header(rows: Sequence[Row], where: str, declared: int | None) -> Header:
    """Find the header among the first rows of a file or sheet, and warn of what is skipped to reach it."""
    filled = [index for index, row in enumerate(rows) if row.filled]
    if not filled:
        raise NotATable(f"{where} is empty. Save it with at least a header row.")
    if declared == 0:
        return Header(("",) * len(rows[filled[0]].cells), filled[0])
    if declared is not None:
        index = next((index for index in filled if rows[index].line == declared), None)
        if index is None:
            raise DataError(f"{where} has no header on line {declared}. Correct `header` in the schema file.")
        return Header(rows[index].cells, index + 1)

    index = _first_row_of_table(rows, filled)
    header, body = rows[index], [row for row in rows[index + 1 :] if row.filled]
    if above := [row for row in rows[:index] if row.filled]:
        title = next(cell.strip() for cell in above[0].cells if cell.strip())
        log.warn(
            f"{where}: the table starts on line {header.line}; {counted(len(above), 'line')} above it "
            f"({quoted(title[:40])}) left out. Set `header` in the schema file to change that."
        )
    if _looks_like_data(header, body, where):
        log.warn(
            f"{where} seems to have no header, so its columns are named column1, column2, ... "
            f"Set `header = {header.line}` in the schema file if line {header.line} is one."
        )
        return Header(("",) * len(header.cells), index)
    if len(body) > 2 and _gives_units(body[0], body[1:]):
        log.warn(
            f"{where}: line {body[0].line} seems to give units, and is left out. "
            f"Set `header = {header.line}` in the schema file if it is data."
        )
        return Header(header.cells, rows.index(body[0]) + 1)
    return Header(header.cells, index + 1)


def _first_row_of_table(rows: Sequence[Row], filled: Sequence[int]) -> int:
    """Return the index of the first row that is not a title or a remark above the table."""
    # The most common width, so that one row with a stray field does not make the header look like a title.
    widths = Counter(len(rows[index].cells) for index in filled)
    width = max(widths, key=lambda size: (widths[size] if size > 1 else 0, -size))
    used = sorted({at for index in filled for at, cell in enumerate(rows[index].cells[:width]) if cell.strip()})

    def all_names(row: Row) -> bool:
        cells = [row.cell(at) for at in used]
        return all(cells[1:]) and len(set(cells)) == len(cells) and not any(map(_NUMBER.fullmatch, cells))

    full = [index for index in filled if rows[index].filled * 2 > len(used) or all_names(rows[index])]
    if not full:
        return filled[0]
    # Details such as "Exported,2024-01-31" can be as wide as a narrow table; an empty row then sets them apart.
    gap = next((index for index in range(full[0], min(len(rows), full[0] + 10)) if not rows[index].filled), None)
    below = next((index for index in filled if gap is not None and index > gap), None)
    if below is not None and all_names(rows[below]) and not all_names(rows[full[0]]):
        return below
    return full[0]


def _looks_like_data(first: Row, body: Sequence[Row], where: str) -> bool:
    """Return whether the first row is data and not a header. If it only may be, warn and return False."""
    cells = [cell.strip() for cell in first.cells if cell.strip()]
    if not body or (len(cells) > 2 and cells == [str(at) for at in range(len(cells))]):  # as pandas numbers columns
        return False
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    if len(cells) > 1 and not numbers:  # a copy of the whole row is the header of a second export
        body = [row for row in body if _titles(row.cells) != _titles(first.cells)]
    below = {cell.strip() for row in body for cell in row.cells}
    recurring = [cell for cell in cells if cell in below and cell not in numbers]
    if len(numbers) + len(recurring) == len(cells) > 1 or (numbers and recurring):
        return True
    number_columns = _number_columns(body, len(first.cells))
    if not all(_NUMBER.fullmatch(first.cell(at)) for at in number_columns):
        return False
    values = _values_of_own_columns(first, body)
    if len(values) > 1:
        return True
    if number_columns or values:
        what = f"numbers ({listed(numbers, 3)})" if number_columns else f"a value of its column ({listed(values)})"
        log.warn(
            f"{where}: line {first.line} is read as the header although it holds {what}. "
            "Set `header = 0` in the schema file if it is data."
        )
    return False


def _values_of_own_columns(first: Row, body: Sequence[Row]) -> list[str]:
    """Return the first row's cells that recur in their own columns.

    Return none if at least as many of its cells stand out from a column of repeated values.
    """
    recurring, outliers = [], 0
    for at, cell in enumerate(map(str.strip, first.cells)):
        column = [row.cell(at) for row in body if row.cell(at)]
        if cell in column:
            recurring.append(cell)
        elif cell and 0 < len(set(column)) * 2 <= len(column):
            outliers += 1
    return recurring if len(recurring) > outliers else []


def _titles(cells: Sequence[str]) -> list[str]:
    """Return the cells with their white space normalized, and without NULs and byte order marks."""
    return [" ".join(cell.replace("\0", "").replace("\ufeff", "").split()) for cell in cells]


def _number_columns(rows: Sequence[Row], width: int) -> list[int]:
    """Return the positions of the columns in which every row holds a number."""
    return [at for at in range(width) if all(_NUMBER.fullmatch(row.cell(at)) for row in rows)]


def _gives_units(first: Row, body: Sequence[Row]) -> bool:
    """Return whether a row has words such as "kg" or "-" over columns of numbers, and nothing over any other."""
    cells = {at: cell.strip() for at, cell in enumerate(first.cells) if cell.strip()}
    numbers = _number_columns(body, len(first.cells))
    words = [cell for at, cell in cells.items() if at in numbers and not _NUMBER.fullmatch(cell)]
    has_blank = len(cells) < min(row.filled for row in body)
    return (
        has_blank and len(words) == len(cells) and any(word.lower() not in ("na", "nan", "null", "?") for word in words)
    )


def column_names(header: Sequence[str]) -> list[str]:
    """Return a different name for each cell of a header, under which the columns are staged."""
    return distinct_names(title or f"column{at + 1}" for at, title in enumerate(_titles(header)))


def finish(engine: Engine, relation: Sql, header: Sequence[str], where: str) -> None:
    """Drop the empty rows, blank margins, repeated headers and footer of a staged table."""
    titles = dict(zip(column_names(header), _titles(header), strict=True))
    blanked = {name: sql.text("nullif(trim({cell}), '')", cell=sql.name(name)) for name in titles}
    _drop_repeated_headers(engine, relation, {name: title for name, title in titles.items() if title}, where)
    if renamed := [name for name, title in titles.items() if title and title != name]:
        log.warn(f"{where} repeats a column name; the later ones are named {listed(renamed)}.")
    kept = [
        name
        for name, title in titles.items()
        if title or engine.count(sql.text("{it} where {cell} is not null", it=relation, cell=blanked[name]))
    ]
    is_empty = sql.text("coalesce({cells}) is null", cells=sql.commas(blanked.values()))
    # A look at how the first cells start spares most tables the trimming of all.
    unsure = sql.text(
        "{it} where coalesce({first}, '') not between '!' and '~'", it=relation, first=sql.name(next(iter(titles)))
    )
    if len(kept) < len(titles) or (
        engine.count(unsure) and engine.count(sql.text("{it} where {empty}", it=relation, empty=is_empty))
    ):
        filled = "select {columns} from {it} where not {empty}"
        engine.materialize(
            relation, sql.text(filled, columns=sql.commas(map(sql.name, kept)), it=relation, empty=is_empty)
        )
    drop_footer(engine, relation, where)


def _drop_repeated_headers(engine: Engine, relation: Sql, named: Mapping[str, str], where: str) -> None:
    if len(named) < 2 or all(map(_NUMBER.fullmatch, named.values())):  # such a row may well be data
        return
    same = (
        sql.text(r"trim(regexp_replace({cell}, '[\s\pZ\pC]+', ' ', 'g')) = {title}", cell=sql.name(name), title=title)
        for name, title in named.items()
    )
    copies = sql.text("{it} where {same}", it=relation, same=sql.joined(" and ", same))
    # A look at one column spares most tables the full comparison.
    name, title = next(iter(named.items()))
    first_word = sql.text(
        "{it} where contains({cell}, {word})", it=relation, cell=sql.name(name), word=title.split()[0]
    )
    if engine.count(first_word) and (count := engine.count(copies)):
        engine.run(sql.text("delete from {copies}", copies=copies))
        log.warn(
            f"{where} repeats its header further down, as joined exports do; {counted(count, 'such row')} left out. "
            "Set `header = 0` in the schema file if it is data."
        )
