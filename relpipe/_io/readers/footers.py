"""Finding the last rows of a file or sheet that are not data: totals, and remarks such as "Source: ..."."""

import re
from collections.abc import Mapping

from relpipe._core import log
from relpipe._core.names import quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._io.source import MISSING_MARKERS

_MOST_ROWS = 5
_FIGURE = re.compile("[-+($€£¥ \u2212]*[0-9][-0-9.,:/ ]*[$€£%) ]*")  # a number or a date
_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|(gesamt|zwischen)?summe|(ins)?gesamt|totale|totaal|total général|итого|合计|合計):?",
    re.IGNORECASE,
)
_REMARK = re.compile(r"\w[\w ]*: .*|\(.* .*\)|[*©].* .*")


def drop_footer(engine: Engine, relation: Sql, where: str) -> None:
    """Drop the last rows that are plainly not data, and warn of one that may not be."""
    rows, names = engine.count(relation), list(engine.columns(relation))
    start = max(rows - _MOST_ROWS, 2)
    # Rows keep their numbers when others are deleted, so this may give a few too many.
    last = sql.text("select * from {it} where rowid >= {start} order by rowid", it=relation, start=start)
    tail = [
        {name: cell.strip() for name, cell in zip(names, row, strict=True) if cell and cell.strip()}
        for row in engine.rows(last)[start - rows :]
        if rows > start
    ]
    suspects: list[dict[str, str]] = []  # from the last row up
    for cells in reversed(tail):
        if not (_is_total(cells) or (_words(cells) and len(cells) * 2 <= len(names))):
            break
        suspects.append(cells)

    dropped = 0
    for cells in suspects:
        first, text = next(iter(cells.items()))
        # A word that other rows use too, as in a table of tokens, is data.
        same = sql.text("{it} where trim({name}) = {text}", it=relation, name=sql.name(first), text=text)
        if _is_total(cells) and engine.count(same) == 1:
            log.warn(f"{where}: the row at the end that starts with {quoted(text)} is left out as a row of totals.")
            dropped += 1
            continue
        strays = [name for name in _words(cells) if _holds_only_figures(engine, relation, name, rows - len(suspects))]
        # A lone 7a may be the id of a row to predict, but no id among numbers is a phrase.
        if strays == list(cells) == names[:1] and len(names) > 2 and re.search("[ :]", text):
            log.warn(f"{where}: the row at the end that holds only {quoted(text[:40])} is left out as a footnote.")
            dropped += 1
            continue
        if strays or (list(cells) == names[:1] and _REMARK.fullmatch(text)):
            log.warn(
                f"{where}: the nearly empty row at the end with {quoted(cells[(strays or names)[0]][:40])} is read as "
                "data. Remove it from the source if it is a footer."
            )
        break
    if dropped:
        kept = rows - dropped
        engine.materialize(relation, sql.text("select * from {it} limit {count}", it=relation, count=kept))


def warn_of_totals(engine: Engine, relation: Sql, where: str) -> None:
    """Warn of a row that looks like totals. It is kept, since the rows have no order to show that it is the last."""
    names = list(engine.columns(relation))
    parts = {"first": sql.name(names[0]), "total": sql.literal(_TOTAL.pattern), "most": sql.literal(_MOST_ROWS + 1)}
    found = engine.rows(sql.step("io/total_rows", table=relation, **parts))
    totals = [row[0] for row in found if _is_total({name: cell for name, cell in zip(names, row, strict=True) if cell})]
    if totals and len(found) <= _MOST_ROWS:
        log.warn(f"{where}: the row that starts with {quoted(min(totals))} is read as data. Remove it if it is totals.")


def _words(cells: Mapping[str, str]) -> list[str]:
    """Return the columns in which a row has neither a figure nor a marker for a missing one."""
    return [name for name, cell in cells.items() if not _FIGURE.fullmatch(cell) and cell.lower() not in MISSING_MARKERS]


def _is_total(cells: Mapping[str, str]) -> bool:
    """Return whether a row starts with a word such as "Total", and has no other words."""
    words = _words(cells)
    return len(words) == 1 and words[0] == next(iter(cells)) and bool(_TOTAL.fullmatch(cells[words[0]]))


def _holds_only_figures(engine: Engine, relation: Sql, name: str, rows: int) -> bool:
    """Return whether the first `rows` rows of a column hold some numbers or dates, and no words."""
    markers = sql.commas(map(sql.literal, ("", *MISSING_MARKERS)))
    parts = {"column": sql.name(name), "rows": sql.literal(rows), "figure": sql.literal(_FIGURE.pattern)}
    select = sql.step("io/only_figures", table=relation, markers=markers, **parts)
    return bool(engine.record(select)["only_figures"])
