"""The whole way from a source's tables to a linear model's predictions, as one query."""

import re
from dataclasses import replace

from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._methods import Fitted, ica
from relpipe._rounds import methods
from relpipe._rounds.evidence import Tables
from relpipe._rounds.predictions import result
from relpipe._sources import retyping
from relpipe._sources.staging import Staged
from relpipe._views.target import Target, with_written

_ROUNDS = 3
_TEXT_OR_NAME = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"(?:\."(?:[^"]|"")*")*""")


def scoring_query(fitted: Fitted, tables: Tables, rounds: int | None) -> str:
    """One SELECT over the source's tables by their bare names. Each table on the way to the result is a step of it."""
    task, home = tables.task, tables.task.plan.target.table
    final = result(tables, methods.infer(_in_rounds(fitted, rounds or _ROUNDS), tables, early=False))
    sources = {it.relation: _as_read(it, task.plan.target) for it in task.plan.survey.tables.values()}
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


def _as_read(table: Staged, target: Target) -> Sql:
    """The table as relpipe typed it, and of the target's table also the text of its keys and classes."""
    texts = {name for name in table.profiles if name in table.conversions or table.profiles[name].type == "VARCHAR"}
    raw = (
        sql.text("cast({it} as varchar) as {it}" if it in texts else "{it}", it=sql.name(it)) for it in table.profiles
    )
    typed = [sql.aliased(_typed(table, name), name) for name in table.profiles]
    for name in sorted(table.written) if table is target.table else ():
        text = _class_as_written(target) if name == target.column else sql.name(name)
        typed.append(sql.aliased(text, _as_written(name)))
    place = table.source.qualified if "." in table.name and table.source.qualified else [table.name]
    select = "select {typed}\nfrom (select {raw} from {table}) as source"
    return sql.text(select, typed=sql.commas(typed), raw=sql.commas(raw), table=sql.name(*place))


def _typed(table: Staged, name: str) -> Sql:
    """A database's text is converted as it was read. A file may have been loaded with types or without, so its values
    are cast: one that does not fit is then an error, where a decimal comma's rule would misread it.
    """
    column, profile, conversion = sql.name(name), table.profiles[name], table.conversions.get(name)
    if conversion is None:
        return column
    if table.source.typed or profile.type == "VARCHAR":
        return conversion.value
    cast = sql.text(
        "cast(case when lower({it}) not in ({markers}) then {it} end as {type})",
        it=retyping.tidied(column),
        markers=sql.commas(map(sql.literal, retyping.MARKERS)),
        type=Sql(profile.type),
    )
    return sql.text("coalesce({it}, {cast})", it=conversion.value, cast=cast) if profile.family == "date" else cast


def _class_as_written(target: Target) -> Sql:
    """A warehouse that loaded yes as true, or 1 as 1.0, still has that class."""
    text, kind = sql.name(target.column), Sql(target.table.profiles[target.column].type)
    labels = [sql.literal(it) for it in target.classes["label"]]
    same = "when try_cast({text} as {kind}) = try_cast({it} as {kind}) then {it}"
    cases = sql.joined(" ", (sql.text(same, text=text, kind=kind, it=it) for it in labels))
    select = "case when {text} in ({labels}) then {text} {cases} else {text} end"
    return sql.text(select, text=text, labels=sql.commas(labels), cases=cases)
