"""The columns of a row that are only set along with what is to be predicted, and so would give it away."""

from collections.abc import Collection

from relpipe._core.differences import shares_differ
from relpipe._engines import sql
from relpipe._paths.later_columns import fixed_columns, telling_of
from relpipe._paths.timing import Timing
from relpipe._questions.open_rows.changing import changing_columns
from relpipe._questions.open_rows.waiting import Waiting, number_of
from relpipe._schema.database import StagedDatabase
from relpipe._schema.staging import StagedTable
from relpipe._targets.base import Target

_MOST_DATES = 4  # of a row, from which the days until an awaited one may be counted
_LESS_FILLED = 0.95  # of the share of the ended rows that have a value
_OFTEN_LATER = 0.05  # of the rows, in which a date lies after their start


def set_along_with(database: StagedDatabase, table: StagedTable, awaited: str) -> set[str]:
    """Return the columns that tell whether an awaited column is filled, such as a status, or that follow its value."""
    profile = table.profiles[awaited]
    value = sql.text("case when {it} is not null then cast(0 as double) end", it=sql.name(awaited))
    values = [profile.as_number(sql.name(awaited)) if profile.family in ("whole", "real") else value]
    if profile.family == "date":
        dates = [name for name, other in table.profiles.items() if other.family == "date" and name != awaited]
        values += [
            sql.text(
                "{day} - coalesce({other}, {day})",
                day=profile.as_number(sql.name(awaited)),
                other=table.profiles[date].as_number(sql.name(date)),
            )
            for date in dates[:_MOST_DATES]
        ]
    telling = {column for value in values for column in telling_of(Timing(database, {}), table.name, value)}
    return telling - fixed_columns(table) - {awaited}


def set_while_waiting(
    database: StagedDatabase, target: Target, waiting: Waiting, known_at_start: Collection[str]
) -> set[str]:
    """Return the columns that open rows have less often, those that change, and the dates of what happened meanwhile.

    A date that is known at the start, such as a promised one, shows itself by lying past the end of the data.
    """
    table = target.table
    settled = {*known_at_start, *waiting.columns, *table.primary_key, *fixed_columns(table)}
    names = [name for name in table.profiles if name not in settled]
    start = number_of(table, waiting.start)
    values = {"is_open": sql.text("{it} is null", it=sql.name("typed", target.column))}
    for number, name in enumerate(names):
        day = number_of(table, name) if table.profiles[name].family == "date" else sql.text("cast(null as double)")
        values[f"filled_{number}"] = sql.text("{it} is not null", it=sql.name("typed", name))
        values[f"later_{number}"] = sql.text("{day} > {start}", day=day, start=start)
        values[f"ahead_{number}"] = sql.text("floor({day}) > {end}", day=day, end=waiting.end + 1)
    counts = sql.commas(sql.text("count(case when {it} then 1 end)", it=sql.name(name)) for name in values)
    select = "select count(*), {counts} from ({rows}) as own group by is_open order by is_open"
    found = database.engine.rows(sql.text(select, counts=counts, rows=table.select_asked(values)))
    if len(found) < 2:
        return set()
    (ended, _, *of_ended), (still_open, _, *of_open) = found
    later = changing_columns(database.engine, target, waiting, [name for name in names if name != target.column])
    for number, name in enumerate(names):
        filled, after_start, ahead = of_ended[3 * number : 3 * number + 3]
        filled_in_open, _, ahead_in_open = of_open[3 * number : 3 * number + 3]
        shares = filled / ended, filled_in_open / still_open
        is_rarer = shares[1] < _LESS_FILLED * shares[0] and shares_differ(shares[0], ended, shares[1], still_open)
        if is_rarer or (after_start > _OFTEN_LATER * ended and not ahead + ahead_in_open):
            later.add(name)
    return later
