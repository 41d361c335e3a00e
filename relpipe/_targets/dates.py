"""A target of dates. What is learned is the days since another date of the row, or without one since 1970."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.names import distinct_names, option, quoted
from relpipe._core.options import TaskOptions
from relpipe._core.schema import Column
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._schema.database import StagedDatabase
from relpipe._schema.staging import StagedTable
from relpipe._targets.base import Computed, LabelSelect, OtherKindOfTarget, Output, full_name, select_labels
from relpipe._targets.numbers import reading
from relpipe._targets.numbers.scoring import NumberScoring
from relpipe._targets.numbers.target import NumberTarget
from relpipe._targets.written import row_id

_NEARLY_ALL = 0.95  # of the rows, in which an origin is filled
_MOST_BEFORE = 0.02  # of the dates, that may lie before a date at which their wait begins
_CLOSER = 0.5  # times the dates' own spread, within which they must follow an origin that does not precede them
_MOST_DAYS = 100_000  # from 1970, past which pandas holds no date


class DateScoring(NumberScoring):
    """The scoring of days since 1970, which a person reads as dates."""

    @classmethod
    def spell(cls, value: float, digits: int = 3) -> str:
        return str(np.datetime64(round(np.clip(value, -_MOST_DAYS, _MOST_DAYS)), "D"))

    @classmethod
    def name_ranges(cls, bounds: list[tuple[float, float]]) -> tuple[str, ...]:
        return tuple(distinct_names(" to ".join(dict.fromkeys(map(cls.spell, pair))) for pair in bounds))


@dataclass(frozen=True)
class DateTarget(NumberTarget):
    """A column of dates or times."""

    kind_name = "dates"
    one_label = "a date"
    outcome_families = ("date",)
    scoring = DateScoring

    days: Sql = sql.NULL  # since 1970, over the table as `typed`
    is_date: bool = True  # whether its type is DATE
    has_times: bool = False  # whether it or its origin has any time of day
    start: str | None = None  # its origin
    start_days: Sql = sql.literal(0.0)  # noqa: RUF009  (it is a text)
    is_rounded: bool = True  # whether its output is in whole days, or with times in whole seconds

    @classmethod
    def read(cls, database: StagedDatabase, table: str, column: str, options: TaskOptions) -> Self:
        return super().read(database, table, column, options)._of_column()._with_best_origin(database.engine)

    @classmethod
    def read_for_model(
        cls, database: StagedDatabase, table: str, column: str, options: TaskOptions, classes: object
    ) -> Self:
        return super().read_for_model(database, table, column, options, None)._of_column()

    @classmethod
    def computed(cls, engine: Engine, table: StagedTable, column: str, label: Sql, about: Computed) -> Self:
        days = cls.as_number(label)
        kind = engine.columns(sql.subquery(table.select_asked({"label": label})))["label"]
        target = replace(super().computed(engine, table, column, days, about), days=days, is_date=kind == "DATE")
        return target if about.is_model else target._with_best_origin(engine)

    @classmethod
    def _labels(cls, database: StagedDatabase, table: StagedTable, column: str, options: TaskOptions) -> LabelSelect:
        name = full_name(table, column)
        if table.profiles[column].family != "date":
            conversion = table.conversions.get(column)
            if conversion and conversion.dated and conversion.doubt:
                raise DataError(f"the target {name} cannot be read as dates: {conversion.doubt}. {conversion.fix}.")
            raise OtherKindOfTarget(f"the target {name} holds no dates. Spell them as in the fit.")
        if any(options.missing or ()):
            raise DataError(f"{option('missing')} is not for dates. Blank those values of {name} in the source.")
        days = _days_of(table, column)
        return select_labels(table, sql.text("cast({days} as varchar)", days=days), days)

    def _of_column(self) -> Self:
        profile = self.table.profiles[self.column]
        days = _days_of(self.table, self.column) if profile.family == "date" else sql.text("cast(null as double)")
        return replace(self, days=days, is_date=profile.type in ("DATE", "VARCHAR"))

    def _with_best_origin(self, engine: Engine) -> Self:
        """Count from the date that the target follows most closely. One that precedes it goes first."""
        table = self.table
        ranks = {}
        for name, profile in table.profiles.items():
            if profile.family != "date" or name == self.column or name in table.ignored:
                continue
            rows = table.select_asked({"start": _days_of(table, name), "day": self.days})
            found = {it: float(value or 0) for it, value in engine.record(sql.step("task/origin", rows=rows)).items()}
            precedes = found["share_before"] <= _MOST_BEFORE
            is_close = precedes or found["spread"] <= _CLOSER * found["own_spread"]
            if min(found["filled_in_known"], found["filled_in_blank"]) >= _NEARLY_ALL and is_close and found["spread"]:
                ranks[name] = not precedes, found["spread"]
        origin = min(ranks, key=ranks.__getitem__, default=None)
        since = f"It is learned as the days since {quoted(origin)}, and errors" if origin else "Errors"
        log.note(f"The target holds dates. {since} are in days.")
        return self.counted_from(engine, origin)

    @property
    def origin(self) -> str | None:
        return self.start

    @property
    def label_column(self) -> str:
        return f"days until {self.column}" if self.start else f"{self.column} in days"

    def counted_from(self, engine: Engine, origin: str | None) -> Self:
        """A blank origin is taken to lie the usual time before its date or, without that, to be the latest."""
        if origin is None:
            return replace(self, has_times=self._has_times(engine, self.days))
        start = _days_of(self.table, origin)
        rows = self.table.select_asked({"start": start, "day": self.days})
        [(usual, latest)] = engine.rows(
            sql.text("select median(day - start), max(start) from ({it}) as dates", it=rows)
        )
        start = sql.text(
            "coalesce({start}, {day} - {usual}, {latest})",
            start=start,
            day=self.days,
            usual=float(round(usual or 0)),
            latest=float(latest or 0),
        )
        days = sql.text("{day} - {start}", day=self.days, start=start)
        labels = select_labels(self.table, sql.text("cast({days} as varchar)", days=days), days)
        of_days = NumberTarget.of(
            self.table, self.column, labels, reading.fetch_known(engine, labels), given=self.given
        )
        has_times = self._has_times(engine, sql.text("coalesce({day}, {start})", day=self.days, start=start))
        counted = replace(self, start=origin, start_days=start, has_times=has_times)
        return replace(counted, labels=labels, classes=of_days.classes, type=of_days.type)

    def _has_times(self, engine: Engine, days: Sql) -> bool:
        if self.is_date and self.table.profiles[self.column].filled:
            return False
        rows = self.table.select_asked({"day": days})
        return bool(engine.count(sql.text("({rows}) as dates where day <> floor(day)", rows=rows)))

    @property
    def offsets(self) -> Sql | None:
        if self.start is None:
            return None
        return self.table.select_asked({"row": row_id(self.table), "amount": self.start_days})

    @property
    def origin_of_label(self) -> Sql:
        return self.start_days

    @classmethod
    def as_number(cls, output: Sql) -> Sql:
        return sql.text("epoch(cast({it} as timestamp)) / 86400", it=output)

    def unrounded(self) -> Self:
        return replace(self, is_rounded=False)

    def output(self, inferred: Sql, *, top: int | None = None, with_truth: bool = False) -> Output:
        relation, numbers = super().output(inferred, with_truth=with_truth)
        return Output(relation, [it._replace(value=self._as_date(it.value), dtype="datetime64[us]") for it in numbers])

    def _as_date(self, days: Sql) -> Sql:
        days = sql.text("least(greatest({days}, -{most}), {most})", days=days, most=_MOST_DAYS)
        if not self.is_rounded:
            return sql.text("make_timestamp(cast(round({days} * 86400 * 1000000) as bigint))", days=days)
        if self.has_times or not self.is_date:
            seconds = sql.text("round({days} * 86400)" if self.has_times else "round({days}) * 86400", days=days)
            return sql.text("make_timestamp(cast({seconds} as bigint) * 1000000)", seconds=seconds)
        return sql.text("cast('1970-01-01' as date) + cast(round({days}) as integer)", days=days)

    def spell(self, value: float) -> str:
        return (NumberScoring if self.start else DateScoring).spell(value)

    def saved_column(self, column: Column) -> Column:
        return replace(column, kind="date", origin="declared")


def _days_of(table: StagedTable, column: str) -> Sql:
    return table.profiles[column].as_number(sql.name("typed", column))
