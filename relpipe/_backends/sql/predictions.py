"""Build the predictions table from what a method inferred in the engine."""

import pandas as pd

from relpipe._backends.base import column_names
from relpipe._backends.sql import columns
from relpipe._backends.sql.evidence import SqlEvidence
from relpipe._engines import sql
from relpipe._engines.sql import Sql


def select_predictions(tables: SqlEvidence, beliefs: Sql) -> Sql:
    """Return a SELECT with the columns that `classify` or `regress` gives."""
    plan = tables.dataset.plan
    values = [key_column(number) for number in range(len(plan.rows.key_names))]
    if not plan.target.numbers:
        cases = (
            sql.text("when {number} then {value}", number=at, value=_constant(value))
            for at, value in enumerate(plan.target.classes["value"].tolist())
        )
        values += [sql.text("case beliefs.best {cases} end", cases=sql.joined(" ", cases)), sql.name("beliefs", "top")]
        beliefs = columns.best(tables.classes, beliefs)
    values += columns.each(tables.outputs, "beliefs.{c}")
    named = sql.commas(map(sql.aliased, values, column_names(plan.rows.key_names, plan.target.type)))
    return sql.step("inference/predictions", keys=tables.dataset.keys, best=beliefs, columns=named)


def key_column(number: int) -> Sql:
    """Return the name by which that SELECT reads a column of the key."""
    return sql.name("hidden", f"key_{number}")


def _constant(value: object) -> Sql:
    if isinstance(value, bool | float):
        return sql.literal(value)
    if isinstance(value, int):
        return sql.text("cast({value} as bigint)", value=value)
    text = sql.literal(str(value))
    return sql.text("cast({text} as timestamp)", text=text) if isinstance(value, pd.Timestamp) else text
