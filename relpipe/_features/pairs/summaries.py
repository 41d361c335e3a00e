"""Finding the columns that sum up today's pairs, such as a product's sales or a customer's tier.

Such a column would show a trial the pairs that it hides. The history says the same without doing so.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from relpipe._core.evidence.pairs import TimedNumbers
from relpipe._engines import sql
from relpipe._features.pairs.content import ColumnTokens, ContentColumn
from relpipe._questions.pairs.positions import Positions

_LEAST_CORRELATION = 0.7  # of the ranks
_FEWEST_TO_JUDGE = 20


class Summaries:
    """How many events each row or item has today, and when its last was. `side` is 0 for the rows."""

    def __init__(self, positions: Positions, side: int) -> None:
        self._positions, self._side = positions, side

    def hold(self, content: ContentColumn, values: TimedNumbers | ColumnTokens) -> bool:
        """Return whether a number or a category without a time follows one of them."""
        fixed = self._positions.task.database.tables[content.path.table].rules.fixed
        if np.isfinite(values.moments).any() or (content.column and content.column.name in fixed):
            return False
        if isinstance(values, TimedNumbers):
            by_position = pd.Series(values.values).groupby(values.positions)
            return self._follow_number(by_position.mean() if content.column else by_position.sum())
        return content.is_category and self._follow_category(values)

    def _follow_number(self, numbers: "pd.Series[float]") -> bool:
        both = self._table.join(numbers.rename("own"), how="inner")
        both = both.loc[:, both.nunique() > 1].rank()
        if len(both) < _FEWEST_TO_JUDGE or "own" not in both:
            return False
        return bool((both.corr()["own"].drop("own").abs() >= _LEAST_CORRELATION).any())

    def _follow_category(self, tokens: ColumnTokens) -> bool:
        """The correlation is that of an analysis of variance, less what so many groups explain by chance."""
        ranks, positions = self._ranks, self._table.index.to_numpy()
        groups = np.zeros(max(positions.max(initial=0), tokens.positions.max(initial=0)) + 1, int)
        np.maximum.at(groups, tokens.positions, tokens.codes + 1)
        groups = groups[positions]
        sizes = np.bincount(groups)
        freedom = len(groups) - np.count_nonzero(sizes)
        if freedom < _FEWEST_TO_JUDGE:
            return False
        for column in ranks:
            means = np.bincount(groups, column) / np.maximum(sizes, 1)
            if np.square(column - means[groups]).sum() / freedom < (1 - _LEAST_CORRELATION**2) * column.var():
                return True
        return False

    @cached_property
    def _ranks(self) -> np.ndarray:
        return self._table.rank().to_numpy().T

    @cached_property
    def _table(self) -> pd.DataFrame:
        positions, task = self._positions, self._positions.task
        select = sql.text(
            "select {end} as position, count(*) as events{latest} from ({pairs}) as pairs group by all order by all",
            end=sql.name(("first", "second")[self._side]),
            latest=sql.text(", max(moment) as latest" if task.at else ""),
            pairs=positions.pairs(positions.tables[0], task.routes.pairs),
        )
        return positions.engine.frame(select).set_index("position")
