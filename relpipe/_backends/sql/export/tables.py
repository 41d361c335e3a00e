"""The first steps of an exported query, which read a warehouse's tables as relpipe read the source's."""

from collections.abc import Iterable

from relpipe._backends.sql.export import times
from relpipe._backends.sql.export.spellings import as_source_text
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._features.plan import Plan
from relpipe._io.source import MISSING_MARKERS
from relpipe._schema.keys.joining import key_columns
from relpipe._schema.numbers.sentinels import blanked
from relpipe._schema.profiles import unless_on
from relpipe._schema.shapes import digits_of, tidied
from relpipe._schema.staging import StagedTable
from relpipe._targets.base import Target


def written_name(column: str) -> str:
    return f"{column} as written"


def as_read(table: StagedTable, plan: Plan) -> Sql:
    """Select a table with the types that relpipe gave it. The target's also keeps its keys and classes as text."""
    target, texts = plan.target, as_source_text(plan.database.engine, table)
    labeled = target.column if _is_target(table, target.column, plan) else None
    raw, typed = [], []
    for name, profile in table.profiles.items():
        text = texts[name]
        if name == labeled:
            text = _without(text, set(MISSING_MARKERS) - {it.lower() for it in target.classes["label"]})
        raw.append(
            sql.aliased(text, name) if name in table.conversions or profile.type == "VARCHAR" else sql.name(name)
        )
        value = _as_time(table, name, plan) if profile.family == "date" else _as_other(table, name, plan)
        if sentinels := table.sentinels.get(name):
            value = unless_on(value, sentinels) if profile.family == "date" else blanked(value, sentinels)
        typed.append(sql.aliased(value, name))
    for name in sorted(table.written) if table is plan.rows.origin else ():
        typed.append(sql.aliased(_class_as_written(target) if name == labeled else sql.name(name), written_name(name)))
    place = table.source.qualified if "." in table.name and table.source.qualified else [table.name]
    select = "select {typed}\nfrom (select {raw} from {table}) as source"
    return sql.text(select, typed=sql.commas(typed), raw=sql.commas(raw), table=sql.name(*place))


def _as_other(table: StagedTable, name: str, plan: Plan) -> Sql:
    """Convert a column that holds no times. One that measures with whole numbers may yet get fractions."""
    column, profile, conversion = sql.name(name), table.profiles[name], table.conversions.get(name)
    may_get_fractions = profile.family == "whole" and _is_measure(table, name, plan)
    kind = Sql("double" if may_get_fractions else profile.type)
    if conversion is None:
        plain = profile.family in ("real", "list", "other") or profile.type.startswith(("ENUM", "DECIMAL"))
        return column if plain else sql.text("cast({column} as {kind})", column=column, kind=kind)
    if profile.type == "VARCHAR":
        return tidied(column)
    text, readings = _without(tidied(column), MISSING_MARKERS), [conversion.value]
    if may_get_fractions and conversion.integer:
        number = sql.text("try_cast({digits} as double)", digits=digits_of(tidied(column)))
        readings.insert(0, sql.text("case when {number} <> floor({number}) then {number} end", number=number))
    if profile.family == "boolean":  # it may have been loaded as 1 and 0
        readings.append(sql.text("try_cast({text} as boolean)", text=text))
    if _refuses_misfits(table, name):
        misfit = "case when try_cast({text} as {kind}) is null then cast({text} as {kind}) end"
        readings.append(sql.text(misfit, text=text, kind=kind))
    return sql.text("coalesce({readings})", readings=sql.commas(readings))


def _as_time(table: StagedTable, name: str, plan: Plan) -> Sql:
    """Convert a column of dates or times to UTC. One that measures with whole days may yet get times of day."""
    engine, column, kind = plan.database.engine, sql.name(name), table.profiles[name].type
    if conversion := table.conversions.get(name):
        text = _without(tidied(column), MISSING_MARKERS)
        readings = [times.in_utc(times.if_iso(column), engine), conversion.value]
        if _refuses_misfits(table, name):
            readings.append(times.in_utc(text, engine))
        moment = sql.text("coalesce({readings})", readings=sql.commas(readings))
    else:
        moment = times.in_utc(column, engine)
    if engine.distributed:
        moment = times.only_in_utc(moment)
    events = plan.question.events
    is_in_outcome = events and table.name == events.path.table and name in events.columns
    if kind == "DATE" and (is_in_outcome or not _is_measure(table, name, plan)):
        return sql.text("cast({moment} as date)", moment=moment)
    if kind == times.ZONED and _is_category(table, name, plan):
        return times.as_zoned_text(moment)
    return moment


def _refuses_misfits(table: StagedTable, name: str) -> bool:
    """Return whether a text that cannot be read is an error. It is in a file's column of which all were read."""
    return not table.source.typed and not table.conversions[name].tentative


def _is_key(table: StagedTable, name: str, plan: Plan) -> bool:
    return name in table.primary_key or name in key_columns(table.name, plan.database.keys)


def _is_target(table: StagedTable, name: str, plan: Plan) -> bool:
    """Return whether a column holds the labels themselves, and is not only what they are computed from."""
    return table is plan.target.table and name == plan.target.column and not plan.question.label_column


def _is_category(table: StagedTable, name: str, plan: Plan) -> bool:
    """Return whether a column counts by its text, as a class or a category does."""
    kind = plan.database.columns[table.name][name].kind
    is_declared = kind in ("category", "entity", "group") and not _is_key(table, name, plan)
    return is_declared or _is_target(table, name, plan)


def _is_measure(table: StagedTable, name: str, plan: Plan) -> bool:
    """Return whether a column counts by its size, and is neither a key nor the target."""
    kind = plan.database.columns[table.name][name].kind
    return kind in ("number", "weight", "date") and not (_is_target(table, name, plan) or _is_key(table, name, plan))


def _without(text: Sql, markers: Iterable[str]) -> Sql:
    listed = sql.commas(map(sql.literal, sorted(markers)))
    return sql.text("case when lower(trim({it})) not in ({markers}) then {it} end", it=text, markers=listed)


def _class_as_written(target: Target) -> Sql:
    """Map a label back to its class, even in a warehouse that loaded yes as true, or 1 as 1.0."""
    text, kind = sql.name(target.column), Sql(target.table.profiles[target.column].type)
    labels = [sql.literal(it) for it in target.classes["label"]]
    same = "when try_cast({text} as {kind}) = try_cast({it} as {kind}) then {it}"
    cases = sql.joined(" ", (sql.text(same, text=text, kind=kind, it=it) for it in labels))
    select = "case when {text} in ({labels}) then {text} {cases} else {text} end"
    return sql.text(select, text=text, labels=sql.commas(labels), cases=cases)
