"""Choosing the features of a table of plans. A column counts only if the rows ahead have it as the past ones do."""

from collections.abc import Collection, Iterator

from relpipe._core.schema import Column
from relpipe._engines import sql
from relpipe._questions.forecast.plans.terms import PlanFeature, PlannedRows
from relpipe._schema.database import StagedDatabase

_MOST_FEATURES = 16  # of one table
_MOST_COLUMNS = 30  # that are tried
_MOST_CATEGORIES = 4  # of one column
_LEAST_CHANCE = 0.01  # that all rows ahead have the same value, if they were like the past ones
_MOST_DATES = 10  # ahead, that count as independent for that
_OFTEN_BLANK = 0.02  # of the rows


def features_of(
    database: StagedDatabase, rows: PlannedRows, unusable: Collection[str], end: float, *, is_full: bool
) -> tuple[PlanFeature, ...]:
    """Return the features of some plans. If they fill a grid of rows and dates, their number says little."""
    columns = [
        column
        for column in database.columns[rows.table].values()
        if column.name not in unusable
        and column.kind in ("number", "weight", "category", "boolean", "entity", "group", "text")
    ]
    known_ahead = [column for column in columns[:_MOST_COLUMNS] if _is_known_ahead(database, rows, column.name, end)]
    ranked = [
        pair for column in known_ahead for pair in enumerate(_of_column(database, rows, column, end, is_full=is_full))
    ]
    features = [feature for _, feature in sorted(ranked, key=lambda pair: pair[0])]
    return tuple([PlanFeature("count")] * (not is_full or not features) + features)[:_MOST_FEATURES]


def _is_known_ahead(database: StagedDatabase, rows: PlannedRows, column: str, end: float) -> bool:
    """Rule out a column that is filled in afterwards. Ahead it is blank, or has a value that is rare before."""
    table = database.tables[rows.table]
    select = sql.step(
        "forecast/values_ahead",
        value=table.profiles[column].as_text(sql.name(column)),
        day=rows.date.days(database, rows.table),
        table=table.relation,
        end=end,
    )
    found = database.engine.record(select)
    if found["values_ahead"] != 1:
        return True
    return bool(float(found["past_share"] or 0) ** min(found["dates_ahead"], _MOST_DATES) >= _LEAST_CHANCE)


def _of_column(
    database: StagedDatabase, rows: PlannedRows, column: Column, end: float, *, is_full: bool
) -> Iterator[PlanFeature]:
    """Yield a column's features, the most useful first."""
    table = database.tables[rows.table]
    profile = table.profiles[column.name]
    is_number = column.kind in ("number", "weight")
    if is_number:
        yield PlanFeature("avg" if is_full else "sum", column.name)
    if is_full and profile.filled < (1 - _OFTEN_BLANK) * table.rows:
        yield PlanFeature("null_share", column.name)
    if is_number and not is_full:  # such as a list of price changes
        yield PlanFeature("avg", column.name)
    if is_number:
        return
    select = sql.step(
        "history/categories",
        value=profile.as_text(sql.name(column.name)),
        table=table.relation,
        time=rows.date.days(database, rows.table),
        last=end,
        most=_MOST_CATEGORIES + 1,
    )
    categories = [category for category, _ in database.engine.rows(select)]
    is_whole = profile.filled == table.rows  # the commonest value is then what the others are compared with
    for category in categories[is_whole:][:_MOST_CATEGORIES]:
        yield PlanFeature("avg" if is_full else "sum", column.name, category)
