"""Finding a stray quote mark, such as a ditto mark, that made one cell of the rows up to the next one."""

from relpipe._core import log
from relpipe._core.names import counted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql

_MOST_CELLS = 50


def warn_of_swallowed_rows(engine: Engine, relation: Sql, where: str, separator: str, text: str = "") -> None:
    """Warn of the first cell whose lines look like rows. `text` is the file's, if it is at hand to give the line."""
    names = list(engine.columns(relation))
    cells = sql.commas(map(sql.name, names))
    select = sql.step(
        "io/cells_of_lines", table=relation, cells=cells, separator=separator, width=len(names), most=_MOST_CELLS
    )
    for row in engine.rows(select):
        for at, cell in enumerate(row):
            if cell and _is_rows(cell, separator, at, len(names)):
                start = text.find('"' + cell.split('"')[0])
                line = text.count("\n", 0, start) + 1
                log.warn(
                    f'{where}{f", line {line:,}" * (start >= 0)}: a quote mark (") opens a cell that takes in the next '
                    f"{counted(cell.count(chr(10)), 'line')}, which look like rows. If it is a ditto or inch mark, "
                    'remove it or write it as """".'
                )
                return


def _is_rows(cell: str, separator: str, at: int, width: int) -> bool:
    """Return whether the lines of a cell in the column `at` would be rows, if the quotes around it were text."""
    first, *others = cell.split("\n")
    if not others:
        return False
    *inner, last = others
    # A ditto mark is alone in its field, so the cell starts and ends where fields do.
    is_ditto = not first.split(separator)[0].strip() and not last.split(separator)[-1].strip()
    ends_fit = first.count(separator) == width - 1 - at and last.count(separator) == at
    if width == 1:
        return is_ditto and len(inner) > 1
    rows = sum(line.count(separator) == width - 1 for line in inner)
    return (is_ditto and ends_fit) or rows >= max(0.8 * sum(bool(line.strip()) for line in inner), 2 if ends_fit else 5)
