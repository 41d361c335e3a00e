"""The pairs that have come about since some lists of items were made."""

import math
from collections.abc import Sequence

import pandas as pd

from relpipe._core.durations import as_day, spelled
from relpipe._core.evidence.pairs import ALWAYS, TODAY
from relpipe._core.names import quoted
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._questions.expressions.rows import RowExpression
from relpipe._questions.forecast.cutoffs import was_logged
from relpipe._questions.outcomes import Outcomes, PastRows, same_key
from relpipe._questions.pairs.positions import Positions
from relpipe._questions.pairs.task import PairTask


class PairOutcomes(Outcomes):
    """The pairs of a question, as far as they go today. A row's `label` says whether its item was right."""

    arrive_by_rule = True

    def __init__(self, task: PairTask) -> None:
        self._task, self._positions = task, Positions(task)
        self.engine, self.name, self.fingerprint = task.database.engine, task.terms.name, task.terms.fingerprint
        self.has_cutoffs = bool(task.at)
        self._key, self.item_key = task.key_names

    def key_in(self, header: Sequence[str]) -> Sequence[str]:
        return self._key

    def joined_to(self, past: PastRows, key: Sequence[str]) -> Sql:
        """There is one more column, `relevant`: how many true items the row has."""
        task, positions = self._task, self._positions
        rows, items = (positions.keys(table) for table in positions.tables)
        offered = sql.literal(True)
        if task.terms.items_where:
            table = task.database.tables[task.terms.items.table]
            offered = RowExpression.read("items_where", task.terms.items_where, table).over_typed
        return sql.step(
            "scores/with_pairs",
            past=past.relation,
            rows=rows,
            items=items,
            same_row=same_key(self.engine, past.relation, rows, len(key)),
            same_item=same_key(self.engine, past.relation, items, len(self.item_key), "item"),
            pairs=positions.pairs(task.terms.rows.table, task.routes.pairs, timing=task.timing.as_happened()),
            windows=sql.values([("1970-01-01", 0.0, 0.0), *self._ended_windows(past.relation)]),
            only_new=task.terms.only_new,
            position=positions.position,
            item_table=positions.of(task.terms.items.table),
            offered=offered,
        )

    def why_nothing_is_known(self) -> str:
        task = self._task
        if not task.at:
            return "none of their rows exists"
        return (
            f"no window of {task.terms.within} lies wholly within the pairs of {quoted(task.routes.pairs.table)}, "
            f"which are complete until {spelled(task.at)}, and has any of their rows"
        )

    def _ended_windows(self, past: Sql) -> list[tuple[str | None, float, float]]:
        task = self._task
        if not (task.at and task.flow and task.terms.within):
            return [(None, ALWAYS, TODAY)]
        dates = self.engine.frame(sql.text("select distinct as_of from {past}", past=past))["as_of"]
        windows = [(date, task.terms.within.after(date)) for date in map(pd.Timestamp.to_pydatetime, dates)]
        return [
            (str(opens), as_day(opens), as_day(closes))
            for opens, closes in windows
            if as_day(opens) >= math.floor(task.flow.start) and closes <= task.at
            if was_logged(task.flow.outages, opens, closes)
        ]
