"""The table macros that users call in their own SQL."""

from relpipe._engines import sql
from relpipe._engines.base import Engine, Macro
from relpipe._engines.sql import Sql


def contingency_table(table: Sql, first: Sql, second: Sql) -> Sql:
    """Return the counts of each pair of values of two columns."""
    return sql.step("statistics/counts", value=first, label=second, table=table)


def as_cells(counts: Sql) -> Sql:
    """Give one `contingency_table` the columns of the view `contingency`."""
    return sql.text("select '' as path, null as feature, * from ({counts}) as counts", counts=counts)


def _margins(*names: Sql) -> Sql:
    return sql.step("statistics/margins", contingency=as_cells(contingency_table(*names)))


def _chi_square(*names: Sql) -> Sql:
    return sql.step("macros/chi_square", chi_square=sql.step("statistics/chi_square", margins=_margins(*names)))


def _mutual_information(*names: Sql) -> Sql:
    return sql.step("macros/mutual_information", relevance=sql.step("statistics/relevance", margins=_margins(*names)))


MACROS: dict[str, Macro] = {
    "contingency_table": contingency_table,
    "chi_square": _chi_square,
    "mutual_information": _mutual_information,
}


def create_macros(engine: Engine) -> None:
    """Define the macros in an engine."""
    for name, body in MACROS.items():
        engine.macro(name, body)
