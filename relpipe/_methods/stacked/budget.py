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

FOLDS = 5
MANY_LINKS = 1_500_000
ENOUGH_ROWS, LEAST_ROWS = 15_000, 1000  # held out. After the first, further folds would hardly change the blend
# Past so many classes, a stack does without all that costs their square, or that has too few rows for each.
MANY_CLASSES = 50
_ENOUGH_OF_MANY, _ENOUGH_UNCOMMON = 4000, 1000  # held-out rows: with many classes, and outside the commonest class
_MOST_CELLS = 10_000_000  # of one view, unless that would hold out fewer than the least rows
_MOST_BOOSTED_CLASSES = 120
_MOST_WEIGHTS = 200_000  # indicators times classes, in the content learner
_MANY_NUMBERS = 100


def folds(evidence: Evidence, seed: int) -> list[Fold]:
    """Return the folds of the evidence's holdout, or else as many random ones as the blend needs.

    A random fold is a fifth of the known rows, or less if those are very many, or empty if none can be spared. It
    may be up to a third of a sample of them.
    """
    parts = all_folds(evidence, seed)
    if evidence.holdout.folds or not parts:
        return parts or [Fold.of(evidence.known[:0])]
    everyone = population_of(evidence)
    size, classes = len(parts[0].tested), _outputs(evidence)
    uncommon = size * (1 - evidence.prior.max())
    enough = _ENOUGH_OF_MANY if has_many_classes(evidence) else ENOUGH_ROWS
    wanted = math.ceil(max(enough / size, _ENOUGH_UNCOMMON / max(uncommon, 1)))
    affordable = max(_MOST_CELLS // (everyone.count * classes), math.ceil(LEAST_ROWS / size))
    return parts[: min(wanted, affordable)]


def has_many_classes(evidence: Evidence) -> bool:
    return _outputs(evidence) > MANY_CLASSES


def can_boost(evidence: Evidence, *, with_links: bool) -> bool:
    """A booster grows a tree for each class. With links, each of those also reads several columns for each class."""
    return _outputs(evidence) <= (MANY_CLASSES if with_links else _MOST_BOOSTED_CLASSES)


def for_learner(evidence: Evidence) -> Evidence:
    """Return the evidence itself or, if a content learner would need too many weights, without its rarest indicators.

    They keep their columns, but are empty. The stack's own views still read them.
    """
    indicators, most = evidence.features.indicators, _MOST_WEIGHTS // _outputs(evidence)
    if (numbers := len(evidence.features.number_names)) > _MANY_NUMBERS:  # a dense matrix is then far quicker
        most = min(most, 2 * numbers)
    if not has_many_classes(evidence) or np.count_nonzero((support := column_support(indicators)) > 1) <= most:
        return evidence
    kept = np.isin(np.arange(len(support)), np.argsort(-support, kind="stable")[:most])
    common = sparse.csr_array(indicators @ sparse.diags_array(kept.astype(float))).sorted_indices()
    common.eliminate_zeros()
    return replace(evidence, features=replace(evidence.features, indicators=common))


def _outputs(evidence: Evidence) -> int:
    return evidence.target.output_count
