"""The splits that a user can name: k-fold, snowball, temporal and by group.

Every command gets the same random folds and the same groups. An evaluation's periods and snowballs are those of the
papers. They are too easy to state a fit's score by: the periods leave no gap, and the snowballs leave about twice as
many known neighbors as a compact region does. So a fit takes those two from the split `auto`.
"""

from dataclasses import dataclass, replace

import numpy as np

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.evidence import HIDDEN, Evidence, Floats, Ints
from relpipe._core.evidence.folds import Fold, Order
from relpipe._core.names import counted, quoted
from relpipe._core.options import EvaluationOptions
from relpipe._validation.folds import random_folds
from relpipe._validation.planning.isolation import Isolator, usable_folds, with_isolations
from relpipe._validation.planning.neighbors import Adjacency, adjacencies_of_paths
from relpipe._validation.planning.orders import LaterRows
from relpipe._validation.planning.periods import LEAST_VISIBLE, period_folds
from relpipe._validation.planning.snowball import followed_relations, snowball
from relpipe._validation.planning.weights import raked_folds

_MOST_SINGLE_GROUPS = 20  # that are left out one at a time, at the cost of a fit each
_MOST_SINGLE_PERIODS = 100  # values that can each be a period, at the same cost
_FEWEST_IN_A_PERIOD = 20  # labeled rows, to learn from


@dataclass(frozen=True)
class NamedSplit:
    """The split that some options name, of the rows of some evidence."""

    evidence: Evidence
    options: EvaluationOptions
    values: Floats | None  # each row's period or group, as a number or NaN

    @property
    def groups(self) -> Ints:
        """Each row's group. A row without a value is a group by itself."""
        assert self.values is not None
        return Adjacency.of_groups(str(self.options.split_by), self.values).groups

    def folds(self, seed: int) -> list[Fold]:
        """Return the folds of one repeat of an evaluation, with their sides."""
        count = self.options.folds
        if self.options.split == "temporal":
            return self._temporal_folds()
        if self.options.split == "group":
            return self._group_folds(most_single=max(count, _MOST_SINGLE_GROUPS))
        if self.options.split == "snowball":
            return self._snowball_folds(np.random.default_rng(seed))
        return [self._against_the_rest(fold.tested) for fold in random_folds(self.evidence, count, seed)]

    def folds_of_a_fit(self, to_predict: Ints, most_folds: int, seed: int) -> tuple[list[Fold], str]:
        """Return the folds on which a fit validates itself, and words for the rows that they hold out."""
        self._check_values()
        name = quoted(self.options.split_by)
        if self.options.split == "temporal":
            folds = self._latest_periods(to_predict, most_folds)
            held_out = f"the latest known rows by {name}"
        elif self.options.split == "group":
            folds = self._few_group_folds()
            held_out = f"whole groups of {name}"
        elif adjacencies := list(adjacencies_of_paths(self.evidence)):
            first_direct_path = min(adjacencies, key=lambda adjacency: adjacency.is_shared)
            folds = self._regions(first_direct_path, seed)
            held_out = "whole regions of linked rows"
        else:
            folds = usable_folds(random_folds(self.evidence, self.options.folds, seed), self.evidence.known)
            held_out = "random rows, since no path links them"
        if not folds:
            raise DataError(f"{name} leaves too few labeled rows on one side of any split. Split by another column.")
        folds, _ = raked_folds(folds[:most_folds], covariates=[])
        return folds, held_out

    def _latest_periods(self, to_predict: Ints, most_folds: int) -> list[Fold]:
        """Test the latest periods, after the gap of any later rows to predict."""
        assert self.values is not None
        known = self.evidence.known
        order = Order(str(self.options.split_by), "time", self.values)
        later = LaterRows.past(float(np.nanmax(self.values[known])), order, known, to_predict)
        folds, _ = period_folds(later, known, most_folds)
        return usable_folds(folds, known)

    def _few_group_folds(self) -> list[Fold]:
        """Pack all `groups` into at most `options.folds` folds, and keep those that leave enough to learn from."""
        known = self.evidence.known
        folds = replace(self, values=self.groups.astype(float))._group_folds(most_single=self.options.folds)
        return usable_folds([fold.on_all_rows(known) for fold in folds], known, LEAST_VISIBLE)

    def _regions(self, adjacency: Adjacency, seed: int) -> list[Fold]:
        """Hide one compact region of an adjacency in each fold."""
        plain = random_folds(self.evidence, self.options.folds, seed)
        isolator = Isolator(self.evidence, len(plain), np.random.default_rng(seed))
        return with_isolations(plain, [isolator.regions(adjacency)], self.evidence.known)

    def _check_values(self) -> None:
        """Refuse a column that cannot split the known rows."""
        if self.values is None:
            return
        known_values = self.values[self.evidence.known]
        if len(np.unique(known_values[~np.isnan(known_values)])) < 2:
            name = quoted(self.options.split_by)
            raise DataError(f"{name} has fewer than two values among labeled rows. Split by another column.")

    def _against_the_rest(self, test_side: Ints) -> Fold:
        training_side = np.delete(np.arange(len(self.evidence.labels)), test_side)
        return Fold.between(training_side, test_side, self.evidence.labels != HIDDEN)

    def _snowball_folds(self, random: np.random.Generator) -> list[Fold]:
        """Grow one snowball for each fold. They may overlap."""
        paths = [relation.name for relation in followed_relations(self.evidence)]
        folds = []
        for _ in range(self.options.folds):
            fold = self._against_the_rest(snowball(self.evidence, 1 / self.options.folds, random))
            folds.append(replace(fold, isolated=dict.fromkeys(paths, fold.tested)))
        return folds

    def _temporal_folds(self) -> list[Fold]:
        """Test each period after training on the one before it."""
        rows, value_of_row, sizes = self._rows_by_value()
        period_of_row = _join_into_periods(sizes, self.options.folds)[value_of_row]
        is_known = self.evidence.labels != HIDDEN
        return [
            Fold.between(rows[period_of_row == period], rows[period_of_row == period + 1], is_known)
            for period in range(period_of_row.max())
        ]

    def _group_folds(self, most_single: int) -> list[Fold]:
        """Test each group after training on the others. More than `most_single` groups are packed into folds."""
        rows, group_of_row, sizes = self._rows_by_value()
        fold_of_row = group_of_row
        if np.count_nonzero(sizes) > most_single:
            fold_of_row = _pack_groups(sizes, self.options.folds)[group_of_row]
        is_known = self.evidence.labels != HIDDEN
        folds = []
        for number in np.unique(fold_of_row[is_known[rows]]):
            fold = Fold.between(rows[fold_of_row != number], rows[fold_of_row == number], is_known)
            folds.append(replace(fold, isolated={str(self.options.split_by): fold.tested}))
        return folds

    def _rows_by_value(self) -> tuple[Ints, Ints, Floats]:
        """Return the rows that have a value, the rank of each one's value, and the known rows of each rank."""
        assert self.values is not None
        rows = np.flatnonzero(~np.isnan(self.values))
        if blank_count := len(self.values) - len(rows):
            name = quoted(self.options.split_by)
            log.warn(f"Left out of the evaluation: {counted(blank_count, 'row')} where {name} is blank.")
        self._check_values()
        _, ranks = np.unique(self.values[rows], return_inverse=True)
        return rows, ranks, np.asarray(np.bincount(ranks, self.evidence.labels[rows] != HIDDEN), float)


def _join_into_periods(sizes: Floats, fold_count: int) -> Ints:
    """Return the period of each value, given its known rows. One with too few to learn from joins the next."""
    value_count = np.count_nonzero(sizes)
    least_size = sizes.sum() / (fold_count + 1)
    if value_count <= _MOST_SINGLE_PERIODS:
        least_size = min(least_size, _FEWEST_IN_A_PERIOD)
    rows_from_value_on = np.cumsum(sizes[::-1])[::-1]
    period_of_value = np.zeros(len(sizes), int)
    period = 0
    period_size = 0.0
    for value, size in enumerate(sizes):
        # The last period is only tested on, so half the size will do for it.
        both_are_large_enough = period_size >= least_size and 2 * rows_from_value_on[value] >= least_size
        is_last_chance_of_a_second = period == 0 and rows_from_value_on[value] == size
        if size and period_size and (both_are_large_enough or is_last_chance_of_a_second):
            period += 1
            period_size = 0.0
        period_of_value[value] = period
        period_size += size
    if period + 1 < value_count:
        log.note(f"Joined {value_count:,} values into {period + 1} periods, so that each has enough rows.")
    return period_of_value


def _pack_groups(sizes: Floats, fold_count: int) -> Ints:
    """Return the fold of each group. From the largest group down, each goes to the fold that has the fewest rows."""
    fold_of_group = np.zeros(len(sizes), int)
    fold_sizes = np.zeros(fold_count)
    for group in np.argsort(-sizes, kind="stable"):
        smallest_fold = fold_sizes.argmin()
        fold_of_group[group] = smallest_fold
        fold_sizes[smallest_fold] += sizes[group]
    return fold_of_group
