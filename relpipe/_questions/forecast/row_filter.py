"""A forecast's filter, which each row must meet by what was known of it at a cutoff."""

from dataclasses import dataclass
from datetime import datetime

from relpipe._core.durations import spelled
from relpipe._core.errors import DataError
from relpipe._core.names import match_name, option, quoted
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._paths.timing import Timing
from relpipe._questions.expressions.rows import AS_OF, RowExpression
from relpipe._schema import schema_file
from relpipe._schema.staging import StagedTable

_NEARLY_ALL = 0.95  # of the rows that still await a date, which must share a value for it to be that of all before


@dataclass(frozen=True)
class RowFilter:
    """A condition on the columns of the table that is asked about."""

    text: str
    columns: tuple[str, ...]
    timeless: tuple[str, ...]  # those that are declared to be known from the start
    before: dict[str, str]  # of those that are set along with a date, such as a status: their value until then

    @classmethod
    def read(cls, text: str, timing: Timing, asked: str) -> "RowFilter":
        table = timing.database.tables[asked]
        expression = _expression(text, timing, asked)
        timeless = timeless_columns(table)
        dates = timing.of(asked)
        before = {}
        for column in (column for column in expression.columns if column not in timeless):
            if column in dates.overwritten:
                raise DataError(
                    f"{option('where')} reads {quoted(f'{table.name_in_source}.{column}')}, which holds today's state, "
                    "so it would choose the rows of earlier cutoffs by their future. Filter by a date, such as that of "
                    f"a cancellation, or use {option('active')}. If it never changes, list it under `fixed` in "
                    f"{schema_file.FILE_NAME}."
                )
            if column in dates.revealed and (value := _value_before(timing, asked, column)) is not None:
                before[column] = value
        return cls(text, expression.columns, tuple(it for it in expression.columns if it in timeless), before)

    def inputs(self, timing: Timing, asked: str) -> list[Sql]:
        """Return a select list over the table of what `condition` reads."""
        values = []
        for number, column in enumerate(self.columns):
            values.append(sql.aliased(sql.name(column), f"filter_{number}"))
            if date := self._known_from(timing, asked, column):
                values.append(sql.aliased(timing.day(asked, date), f"known_from_{number}"))
        return values

    def condition(self, timing: Timing, asked: str) -> Sql:
        """Return whether a row of `entities`, which has the `inputs`, meets it at the `moment` of one of `cutoffs`."""
        expression = _expression(self.text, timing, asked)
        values = {AS_OF: sql.text("make_timestamp(cast(round(cutoffs.moment * 86400) as bigint) * 1000000)")}
        for number, column in enumerate(self.columns):
            value = sql.name("entities", f"filter_{number}")
            before = self.before.get(column)
            kind = Sql(expression.table.profiles[column].type)
            if self._known_from(timing, asked, column):
                value = sql.text(
                    "case when {date} < cutoffs.moment then {value} else try_cast({before} as {kind}) end",
                    date=sql.name("entities", f"known_from_{number}"),
                    value=value,
                    before=before,
                    kind=kind,
                )
            elif column in self.before:  # a backtest has blanked its later values, and has too few others to show why
                value = sql.text(
                    "coalesce({value}, try_cast({before} as {kind}))", value=value, before=before, kind=kind
                )
            values[column] = value
        return expression.over(values)

    def unmet(self, timing: Timing, asked: str, at: datetime | None) -> DataError:
        """Return the error for a date at which no row meets it."""
        error = _expression(self.text, timing, asked).unmet(timing.database.engine, f" at {spelled(at)}" if at else "")
        for column in (it for it in self.columns if self._known_from(timing, asked, it) == it):
            return DataError(
                f"{error} {quoted(column)} counts as blank until it has passed. If it is known ahead, list it under "
                f"`planned` in {schema_file.FILE_NAME}."
            )
        return error

    def _known_from(self, timing: Timing, asked: str, column: str) -> str | None:
        return None if column in self.timeless else timing.known_from(asked, column)


def timeless_columns(table: StagedTable) -> set[str]:
    """Return the columns that relpipe.toml lists as fixed or as planned."""
    declared = (match_name(name, list(table.profiles)) for name in (*table.rules.fixed, *table.rules.planned))
    return set(filter(None, declared))


def _expression(text: str, timing: Timing, asked: str) -> RowExpression:
    table = timing.database.tables[asked]
    try:
        expression = RowExpression.read("where", text, table, has_cutoff=True)
    except DataError as error:
        if not table.made_from:
            raise
        of_events = RowExpression.read("where", text, timing.database.tables[table.made_from], has_cutoff=True)
        varying = next(column for column in of_events.columns if column not in table.profiles)
        raise DataError(
            f"{option('where')} chooses among the rows that are asked about, and {quoted(varying)} varies within each. "
            f"To count only some events, write it into {option('outcome')}, as in count(*) filter (where ...)."
        ) from error
    expression.check_condition(timing.database.engine)
    return expression


def _value_before(timing: Timing, asked: str, column: str) -> str | None:
    """Return the value that a column has while the date that it is set with is blank, if it has only one."""
    select = sql.text(
        "select cast({column} as varchar), count(*) from {table} where {date} is null group by 1 order by 2 desc, 1",
        column=sql.name(column),
        table=timing.database.tables[asked].relation,
        date=timing.day(asked, timing.of(asked).revealed[column]),
    )
    counts = timing.database.engine.rows(select)
    if counts and counts[0][1] < _NEARLY_ALL * sum(count for _, count in counts):
        raise DataError(
            f"{option('where')} reads {quoted(column)}, which is overwritten along with "
            f"{quoted(timing.of(asked).revealed[column])}, so its earlier values are lost. Filter by that date."
        )
    return counts[0][0] if counts else None
