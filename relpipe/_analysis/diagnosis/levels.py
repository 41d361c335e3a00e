"""The two levels of autocorrelation of Dhurandhar and Dobra: through direct features (AD) and indirect ones (AID)."""

from collections.abc import Callable, Mapping

import numpy as np

from relpipe._analysis.diagnosis import rule
from relpipe._analysis.diagnosis.results import Level
from relpipe._analysis.statistics import ChiSquare, Counts, counting
from relpipe._backends.base import Backend, Coverage
from relpipe._core.evidence import Evidence, Ints
from relpipe._core.options import MethodOptions
from relpipe._graph.dataset import Dataset
from relpipe._learners.selection.levels import Levels
from relpipe._validation.validated import Validated

_ROWS_PER_COMBINATION = 20  # of content values, on average, for their table to say anything
_MOST_JOINED = 200  # features; the combinations of more do not recur


def measure_levels(dataset: Dataset, backend: Backend, options: MethodOptions, null: str) -> tuple[Level, Level]:
    """Return AD and AID, without the rest of a diagnosis."""

    def from_content() -> Validated:
        return backend.held_out(["ic"], options)["ic"].held_out

    evidence = backend.evidence
    dataset.build_statistics_views()
    with counting(dataset, {kind.name: kind for kind in backend.kinds if kind.is_path}) as counts:
        through_links = direct(counts, backend.coverage(), len(evidence.classes), null)
        return through_links, indirect(counts, evidence, from_content, null, is_selected=False)


def direct(counts: Counts, coverage: Mapping[str, Coverage], classes: int, null: str) -> Level:
    """Measure AD. The class is set against a group where groups partition the rows, else the neighbors' Mode."""
    against_modes = counts.modes(null)
    against_groups = counts.groups(null)
    tests: dict[str, tuple[ChiSquare, float]] = {}
    for path, (is_partition, linked_share) in coverage.items():
        if is_partition and path in against_groups:
            tests[f"the group {path}"] = against_groups[path], linked_share
        elif not is_partition and path in against_modes:
            tests[f"the Mode of the neighbors along {path}"] = against_modes[path], linked_share
    return rule.strongest(tests, classes, null)


def indirect(
    counts: Counts, evidence: Evidence, from_content: Callable[[], Validated], null: str, *, is_selected: bool
) -> Level:
    """Measure AID. The class is set against all content features together.

    Where their values seldom recur, what `from_content` predicts for held-out rows stands in for them. It does so too
    where the features were selected on these rows, since they would flatter their own table.
    """
    target = evidence.target
    tests: dict[str, tuple[ChiSquare, float]] = {}
    if not evidence.features.names:
        return rule.strongest(tests, len(target.classes), null)
    combinations = None if is_selected else _combinations(evidence)
    if combinations is not None:
        test = counts.of_values(combinations, evidence.labels[evidence.known], null)
        tests["all content features together"] = test, 1
    elif len((held_out := from_content()).truth):
        test = counts.of_values(target.predicted_classes(held_out.predictions), target.classes_of(held_out.truth), null)
        tests["what content predicts for a held-out row"] = test, 1
    return rule.strongest(tests, len(target.classes), null)


def _combinations(evidence: Evidence) -> Ints | None:
    """Number each known row's combination of content values, or return None if too few combinations recur."""
    if len(evidence.features.names) > _MOST_JOINED:
        return None
    combination = np.zeros(len(evidence.known), np.int64)
    most_combinations = max(len(evidence.known) / _ROWS_PER_COMBINATION, len(evidence.classes))
    for column in range(len(evidence.features.names)):
        levels = Levels.of(evidence.features.only(np.array([column])).take(evidence.known).matrix())
        level_of_row = (levels.matrix @ np.arange(1, len(levels.feature) + 1)).astype(np.int64)
        combination = np.unique(combination * (len(levels.feature) + 1) + level_of_row, return_inverse=True)[1]
        if combination.max() >= most_combinations:
            return None
    return combination
