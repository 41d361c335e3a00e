"""The splits that a user can name, as the papers define them: k-fold, snowball, temporal and by group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.evidence import HIDDEN, Evidence, Floats, Ints
from relpipe._core.evidence.folds import Fold
from relpipe._core.names import counted, quoted
from relpipe._core.options import EvaluationOptions
from relpipe._validation.folds import random_folds
from relpipe._validation.planning.snowball import followed_relations, snowball

_MOST_SINGLE_GROUPS = 20  # that are left out one at a time, at the cost of a fit each
_MOST_SINGLE_PERIODS = 100  # values that can each be a period, at the same cost
_FEWEST_IN_A_PERIOD = 20  # labeled rows, to learn from


@dataclass(frozen=True)
class NamedSplit:
    """The split that some options name, of the rows of some evidence."""

    evidence: Evidence
    options: EvaluationOptions
    values: Floats | None  # each row's period or group, as a number or NaN

    def folds(self, seed: int, *, packs_groups: bool = False) -> list[Fold]:
        """Return the folds of one repeat, with their sides. With `packs_groups`, at most `options.folds` of groups."""
        count = self.options.folds
        if self.options.split == "temporal":
            return self._temporal_folds()
        if self.options.split == "group":
            return self._group_folds(most_single=count if packs_groups else max(count, _MOST_SINGLE_GROUPS))
        if self.options.split == "snowball":
            return self._snowball_folds(np.random.default_rng(seed))
        return [self._against_the_rest(fold.tested) for fold in random_folds(self.evidence, count, seed)]

    def check_values(self) -> None:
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
        self.check_values()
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


def testing_each_row_once(folds: Sequence[Fold], row_count: int) -> list[Fold]:
    """Test each row only in the first fold that has it, and drop the folds that are left with none."""
    is_untested = np.ones(row_count, bool)
    remaining = []
    for fold in folds:
        if is_untested[fold.tested].any():
            remaining.append(fold.testing(is_untested[fold.tested]))
            is_untested[fold.tested] = False
    return remaining
