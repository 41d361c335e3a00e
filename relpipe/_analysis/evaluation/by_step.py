"""The scores of a forecast at each of its steps."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from relpipe._analysis.evaluation.results import StepScore
from relpipe._core.evidence import Floats, Ints, TargetType, Values


class Tested(NamedTuple):
    """What one method predicted for some held-out rows."""

    steps: Ints
    truth: Values
    predictions: Floats
    weights: Floats


def scores_by_step(target: TargetType, metric: str, tested: Mapping[str, Sequence[Tested]]) -> Iterator[StepScore]:
    """Score each method on the rows of all folds that have the same step. One step alone gives nothing."""
    for method, folds in tested.items():
        steps, truth, predictions, weights = (np.concatenate(parts) for parts in zip(*folds, strict=True))
        for step in np.unique(steps).tolist() if steps.max() > 1 else ():
            of_step = truth[steps == step], predictions[steps == step], weights[steps == step]
            score = target.score(metric, *of_step)
            coverage = target.scores(*of_step)["coverage"] if target.is_continuous else None
            yield StepScore(method, int(step), None if math.isnan(score) else score, coverage)
