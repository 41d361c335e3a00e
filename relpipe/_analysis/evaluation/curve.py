"""Accuracy, or R², against the share of the labels that are known."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relpipe import _methods
from relpipe._analysis.evaluation.results import Point
from relpipe._core import log
from relpipe._core.evidence import Evidence, Floats, Values
from relpipe._core.holdout import Holdout
from relpipe._methods import MethodSpec

_SHARES = (5, 10, 20, 40, 80)
_ENOUGH_ROWS, _MOST_REPEATS = 1500, 5  # scored for each point


def learning_curve(evidence: Evidence, specs: Sequence[MethodSpec], seed: int) -> list[Point]:
    """Score methods with ever more labels known. Each class keeps at least one, and all rows and links stay."""
    known, random, points = evidence.known, np.random.default_rng(seed), []
    evidence = replace(evidence, holdout=Holdout())  # the rows to predict are random ones here
    members = [known[evidence.labels[known] == label] for label in range(len(evidence.classes))]
    for share in log.track(_SHARES, "Hiding labels"):
        truth, predicted = list[Values](), {spec.name: list[Floats]() for spec in specs}
        for _ in range(_MOST_REPEATS):
            hidden = np.concatenate([random.permutation(it)[max(round(len(it) * share / 100), 1) :] for it in members])
            if not len(hidden) or sum(map(len, truth)) >= _ENOUGH_ROWS:
                break
            trial = evidence.hiding(hidden)
            truth.append(evidence.truth[hidden])
            for spec in specs:
                fitted = _methods.fit_in_full(spec.method, trial, spec.options)
                predicted[spec.name].append(_methods.infer_rows(fitted, trial, hidden))
        for name, its in predicted.items() if truth else ():
            metric, rows = "accuracy" if evidence.values is None else "r2", np.concatenate(truth)
            score = evidence.target.score(metric, rows, np.concatenate(its), np.ones(len(rows)))
            if not np.isnan(score):
                points.append(Point(name, share, *((score, None) if metric == "accuracy" else (None, score))))
    return points
