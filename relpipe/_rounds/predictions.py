"""Beliefs as the rows of a result, and the whole way to them as one query."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from relpipe import _names
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._methods import Fitted, ica
from relpipe._rounds import columns, methods
from relpipe._rounds.evidence import Tables
from relpipe._sources import retyping
from relpipe._sources.staging import Staged
from relpipe._views.target import with_written

EXPORTED_ROUNDS = 3
_TEXT_OR_NAME = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"(?:\."(?:[^"]|"")*")*""")


def result_names(keys: Sequence[str], classes: pd.DataFrame) -> list[str]:
    return [*keys, "prediction", "probability", *(f"p_{name}" for name in classes["value"].astype("str"))]


def result(tables: Tables, beliefs: Sql) -> Sql:
    task, classes = tables.task, tables.task.plan.target.classes
    cases = (
        sql.text("when {number} then {it}", number=sql.literal(at), it=_constant(value))
        for at, value in enumerate(classes["value"].tolist())
    )
    values = [
        *(sql.name("hidden", f"key_{at}") for at in range(len(task.key_names))),
        sql.text("case beliefs.best {cases} end", cases=sql.joined(" ", cases)),
        sql.name("beliefs", "top"),
        *columns.each(tables.classes, "beliefs.{c}"),
    ]
    names = _names.distinct(result_names(task.key_names, classes))
    return sql.step(
        "inference/predictions",
        keys=task.keys,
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


def scoring_query(fitted: Fitted, tables: Tables, rounds: int | None) -> str:
    """One SELECT over the source's tables by their bare names. Each table on the way to the result is a step of it."""
    task, home = tables.task, tables.task.plan.target.table
    final = result(tables, methods.infer(_in_rounds(fitted, rounds or EXPORTED_ROUNDS), tables, early=False))
    sources = {it.relation: _as_read(it, with_text=it is home) for it in task.plan.survey.tables.values()}
    selects = {**sources, **task.views.selects, **dict(tables.scratch.definitions())}
    names = {sql.name("written", it): sql.name("typed", _as_written(it)) for it in home.written}
    steps: list[Sql] = []

    def linked(select: Sql) -> Sql:
        select = Sql(select.replace(with_written(home), sql.text("{it} as typed", it=home.relation)))
        return Sql(_TEXT_OR_NAME.sub(lambda found: step(Sql(found[0])), select))

    def step(relation: Sql) -> Sql:
        if relation in selects and relation not in names:
            body = selects[relation] if relation in sources else linked(selects[relation])
            what = re.sub(r"\W+|_\d+\W*$", "", relation.partition('"."')[2]).strip("_")
            names[relation] = sql.name(f"relpipe_{len(steps) + 1}_{what}")
            steps.append(sql.text("{name} as (\n{body}\n)", name=names[relation], body=Sql(body.strip())))
        return names.get(relation, relation)

    last = linked(final)
    query = sql.text("with {steps}\n{last}", steps=sql.joined(",\n", steps), last=last)
    return task.views.engine.in_own_dialect(query).strip() + "\n"


def _in_rounds(fitted: Fitted, rounds: int) -> Fitted:
    if inner := getattr(fitted, "fitted", None):
        return replace(fitted, fitted=_in_rounds(inner, rounds))  # type: ignore[type-var]
    return replace(fitted, sweeps=rounds) if isinstance(fitted, ica.Iterative) else fitted


def _as_written(column: str) -> str:
    return f"{column} as written"


def _as_read(table: Staged, *, with_text: bool) -> Sql:
    """A database's text is converted as it was read. Of a file, each column must cast to the type that it got."""
    raw, typed = [], []
    for name, profile in table.profiles.items():
        value, conversion = sql.name(name), table.conversions.get(name)
        converted = conversion is not None and conversion.value != value
        raw.append(
            sql.text("cast({it} as varchar) as {it}", it=value) if converted or profile.type == "VARCHAR" else value
        )
        if conversion and converted and table.source.typed:
            value = conversion.value
        elif profile.type == "VARCHAR":
            value = retyping.tidied(value)
        elif not table.source.typed:
            value = sql.text(
                "cast({it} as {type})", it=retyping.tidied(value) if converted else value, type=Sql(profile.type)
            )
        typed.append(sql.aliased(value, name))
    typed += [sql.aliased(sql.name("source", it), _as_written(it)) for it in sorted(table.written) if with_text]
    return sql.text(
        "select {typed}\nfrom (select {raw} from {table}) as source",
        typed=sql.commas(typed),
        raw=sql.commas(raw),
        table=sql.name(table.name)
        if "." not in table.name or not table.source.qualified
        else sql.name(*table.source.qualified),
    )
