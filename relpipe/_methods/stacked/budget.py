"""What a stack can afford: how many folds it holds out, and what it does without when the classes are many."""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from relpipe._core.evidence import Evidence
from relpipe._core.evidence.folds import Fold
from relpipe._core.evidence.population import population_of
from relpipe._learners.base import column_support
from relpipe._validation.folds import all_folds

MANY_LINKS = 1_500_000  # past which the cheap base models go first, since they may be enough
MANY_CLASSES = 50  # past which a stack does without all that costs their square, or has too few rows for each
ENOUGH_ROWS = 15_000  # held out, after which further folds would hardly change the blend
FEW_ROWS = 1000  # held out, below which a blend's loss on its own rows cannot be trusted

_ENOUGH_ROWS_OF_MANY_CLASSES = 4000  # held out. They are fewer, since each costs a score for every class
_ENOUGH_UNCOMMON_ROWS = 1000  # held out, outside the commonest class
_MOST_CELLS = 10_000_000  # of one base model's scores, unless that would hold out only few rows
_ROWS_PER_SQL_COLUMN = 50_000  # an engine takes as long to plan and store a column as to compute so many of its cells
_MOST_BOOSTED_CLASSES = 120  # where no links are followed
_MOST_LEARNER_WEIGHTS = 200_000  # indicators times classes, in the content learner
_MANY_NUMBERS = 100  # features, past which that learner is far quicker on a dense matrix
_INDICATORS_PER_NUMBER = 2  # that it then keeps


def folds(evidence: Evidence, seed: int) -> list[Fold]:
    """Return the planned folds, or as many random ones as the blend needs, or an empty one if no label is spared."""
    available = all_folds(evidence, seed)
    if not available:
        return [empty_fold(evidence)]
    if evidence.holdout.folds:
        return available
    fold_size = len(available[0].tested)
    uncommon_in_fold = max(fold_size * (1 - evidence.prior.max()), 1)
    enough_rows = _ENOUGH_ROWS_OF_MANY_CLASSES if has_many_classes(evidence) else ENOUGH_ROWS
    wanted = math.ceil(max(enough_rows / fold_size, _ENOUGH_UNCOMMON_ROWS / uncommon_in_fold))
    row_count = max(population_of(evidence).count, _ROWS_PER_SQL_COLUMN if evidence.remote else 0)
    cells_per_fold = row_count * evidence.target.output_count
    affordable = max(_MOST_CELLS // cells_per_fold, math.ceil(FEW_ROWS / fold_size))
    return available[: min(wanted, affordable)]


def empty_fold(evidence: Evidence) -> Fold:
    """Return the fold that hides no label and tests no row."""
    return Fold.of(evidence.known[:0])


def has_many_classes(evidence: Evidence) -> bool:
    return evidence.target.output_count > MANY_CLASSES


def can_boost(evidence: Evidence, *, with_links: bool) -> bool:
    """Return whether the classes are few enough. Each gets its own trees and, with links, several input columns."""
    most_classes = MANY_CLASSES if with_links else _MOST_BOOSTED_CLASSES
    return evidence.target.output_count <= most_classes


def learner_reads_all(evidence: Evidence) -> bool:
    """Return whether the default content learner can afford a weight for every indicator and class."""
    if not has_many_classes(evidence):
        return True
    repeated = np.count_nonzero(column_support(evidence.features.indicators) > 1)
    return bool(repeated <= _most_indicators(evidence))


def without_rarest_indicators(evidence: Evidence) -> Evidence:
    """Keep as many indicators as the default content learner can afford. The others keep their columns, but empty."""
    indicators = evidence.features.indicators
    commonest = np.argsort(-column_support(indicators), kind="stable")[: _most_indicators(evidence)]
    is_kept = np.isin(np.arange(indicators.shape[1]), commonest)
    thinned = sparse.csr_array(indicators @ sparse.diags_array(is_kept.astype(float))).sorted_indices()
    thinned.eliminate_zeros()
    return replace(evidence, features=replace(evidence.features, indicators=thinned))


def _most_indicators(evidence: Evidence) -> int:
    most = _MOST_LEARNER_WEIGHTS // evidence.target.output_count
    number_count = len(evidence.features.number_names)
    if number_count > _MANY_NUMBERS:
        return min(most, _INDICATORS_PER_NUMBER * number_count)
    return most
