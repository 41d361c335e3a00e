"""Keeping text from running as a formula when a spreadsheet opens a CSV or TSV file."""

import re

import pandas as pd

from relpipe._core import log
from relpipe._core.names import counted, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql

DELIMITED_FORMS = ("csv", "tsv")

# The rule. Python, DuckDB and Spark all search for this one pattern, so it keeps to the syntax that they share.
_SPACES = r"[ \t\r\n]*"
_FUNCTION = rf"(?:[A-Za-z_]|[^\x00-\x7f])[0-9.]*{_SPACES}\("  # SUM( or LOG10(, in any language, but not +49 (0)
_PROGRAM = r"\|[^|!]*!"  # cmd|' /c calc'!A0
_OTHER_FILE = r"'[!#]|\][^\]!]*!"  # 'book.xlsx'!A1, 'book.ods'#Sheet.A1 or [book.xlsx]Sheet!A1
_FORMULA = rf"^{_SPACES}(?:=|[-+@][\s\S]*(?:{_FUNCTION}|{_PROGRAM}|{_OTHER_FILE}))"

_TEXT_TYPES = "VARCHAR|CHAR|STRING|ENUM|JSON|BLOB"  # those of an engine whose values may be spelled as any text
_EXAMPLE_LENGTH = 40  # characters
_search = re.compile(_FORMULA).search


def frame_without_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a table with an apostrophe before each name and cell that a spreadsheet would run, and warn of them."""
    formulas = list(filter(_is_formula, frame.columns))
    frame = frame.set_axis([_as_text(name) for name in frame.columns], axis="columns")
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "biufmM":
            continue
        cells = frame.iloc[:, position].tolist()
        if in_column := list(filter(_is_formula, cells)):
            formulas += in_column
            frame.isetitem(position, pd.array([_as_text(cell) for cell in cells], dtype=object))
    if formulas:
        _warn(len(formulas), min(formulas))
    return frame


def select_without_formulas(engine: Engine, select: Sql) -> Sql:
    """Do what `frame_without_formulas` does, for a result that the engine writes itself."""
    result = sql.text("({select}) as written", select=select)
    types = engine.columns(result)
    texts = {
        name: sql.text("cast({column} as varchar)", column=sql.name(name))
        for name, kind in types.items()
        if re.match(_TEXT_TYPES, kind)
    }
    examples = list(filter(_is_formula, types))
    count = len(examples)
    values = {name: sql.name(name) for name in types}
    for name, text in texts.items():
        [(cells, example)] = engine.rows(sql.step("io/formulas", text=text, result=result, pattern=_FORMULA))
        if cells:
            count += cells
            examples.append(example)
            escaped = "case when regexp_matches({text}, {pattern}) then {apostrophe} || {text} else {text} end"
            values[name] = sql.text(escaped, text=text, pattern=_FORMULA, apostrophe="'")
    if not count:
        return select
    _warn(count, min(examples))
    columns = sql.commas(sql.aliased(value, str(_as_text(name))) for name, value in values.items())
    return sql.text("select {columns} from {result}", columns=columns, result=result)


def as_before_writing(text: Sql) -> Sql:
    """Return SQL for a text that was read back from such a file, without the apostrophe that it got."""
    bare = "case when starts_with({text}, {apostrophe}) and regexp_matches(substr({text}, 2), {pattern}) "
    return sql.text(bare + "then substr({text}, 2) else {text} end", text=text, pattern=_FORMULA, apostrophe="'")


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and _search(cell) is not None


def _as_text(cell: object) -> object:
    return f"'{cell}" if _is_formula(cell) else cell


def _warn(count: int, example: str) -> None:
    log.warn(
        f"Wrote a leading apostrophe before {counted(count, 'text')} that a spreadsheet would run, such as "
        f"{quoted(example[:_EXAMPLE_LENGTH])}. For the exact text, write Parquet (.parquet), JSON Lines (.jsonl) "
        "or a workbook (.xlsx)."
    )
