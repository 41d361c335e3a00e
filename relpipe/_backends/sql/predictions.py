"""Beliefs as the rows of a result."""

from collections.abc import Sequence

import pandas as pd

from relpipe._backends.sql import columns
from relpipe._backends.sql.evidence import SqlEvidence
from relpipe._core.names import distinct_names
from relpipe._engines import sql
from relpipe._engines.sql import Sql


def result_names(keys: Sequence[str], classes: pd.DataFrame, *extra: str) -> list[str]:
    shares = (f"p_{name}" for name in classes["value"].astype("str"))
    return distinct_names([*keys, "prediction", "probability", *shares, *extra])


def result(tables: SqlEvidence, beliefs: Sql) -> Sql:
    dataset, classes = tables.dataset, tables.dataset.plan.target.classes
    cases = (
        sql.text("when {number} then {it}", number=sql.literal(at), it=_constant(value))
        for at, value in enumerate(classes["value"].tolist())
    )
    values = [
        *(sql.name("hidden", f"key_{at}") for at in range(len(dataset.key_names))),
        sql.text("case beliefs.best {cases} end", cases=sql.joined(" ", cases)),
        sql.name("beliefs", "top"),
        *columns.each(tables.classes, "beliefs.{c}"),
    ]
    names = result_names(dataset.key_names, classes)
    return sql.step(
        "inference/predictions",
        keys=dataset.keys,
        best=columns.best(tables.classes, beliefs),
        columns=sql.commas(map(sql.aliased, values, names)),
    )


def _constant(value: object) -> Sql:
    if isinstance(value, bool | float):
        return sql.literal(value)
    if isinstance(value, int):
        return sql.text("cast({it} as bigint)", it=sql.literal(value))
    return sql.text(
        "cast({it} as timestamp)" if isinstance(value, pd.Timestamp) else "{it}", it=sql.literal(str(value))
    )
