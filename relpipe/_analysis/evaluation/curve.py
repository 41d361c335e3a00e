"""Accuracy, or R², against the share of the labels that are known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from relpipe import _methods
from relpipe._analysis.evaluation.of_runs import comparable
from relpipe._analysis.evaluation.results import Point
from relpipe._analysis.evaluation.sample import linked_sample
from relpipe._analysis.runs import Runs
from relpipe._core import log
from relpipe._core.evidence import Evidence, Floats, TargetType
from relpipe._core.evidence.folds import Fold, Holdout
from relpipe._methods import Fitted, MethodSpec
from relpipe._methods.stacked.model import Stacked
from relpipe._validation.folds import can_validate
from relpipe._validation.out_of_fold import out_of_fold
from relpipe._validation.validated import Validated

_SHARES = (5, 10, 20, 40, 80)  # percentages of the labels that stay known
_ENOUGH_SCORED = 150  # rows for each point
_MOST_REPEATS = 3  # of hiding labels, to score that many
_FEW_SWEEPS = 4  # of `ica` on a sample
_LEAST_ROWS = 3000  # of a sample
_LEAST_SHARE = 0.05  # of all rows, in a sample
# A sample is larger where few rows have a label.
_WANTED_KNOWN = 800  # labels, if they take no more rows than the next
_MOST_ROWS_FOR_THEM = 8000
_LEAST_KNOWN = 200  # labels, however many rows they take


@dataclass(frozen=True)
class Curve:
    """The points of all methods, and the rows that they were measured on."""

    points: tuple[Point, ...] = ()
    rows: int = 0
    known: int = 0  # of those rows


def learning_curve(runs: Runs, specs: Sequence[MethodSpec], main: Fitted, predictions: Floats, seed: int) -> Curve:
    """Score methods with ever more labels known, on all rows or on a sample of very many.

    `auto` is scored as the method that it chose. `predictions` are what the `main` fit gives the unlabeled rows.
    """
    random = np.random.default_rng(seed)
    evidence = replace(runs.evidence, holdout=Holdout())  # the rows to predict are random ones here
    methods = [_as_chosen(spec, runs, main) for spec in specs]
    size = _sample_size(evidence)
    is_sample = size < len(evidence.labels)
    if is_sample:
        evidence = linked_sample(evidence, predictions, size, random)
        methods = [_with_few_sweeps(spec) for spec in methods]
    compared = list(comparable(runs, specs).values())
    points = []
    for share in log.track(_SHARES, "Hiding labels"):
        if not is_sample and _leaves_at_random(runs.evidence, compared[0].folds, share):
            held_out = compared
        elif folds := list(_folds_that_leave(evidence, share, random)):
            held_out = _validate(evidence, folds, methods)
        else:
            continue
        for spec, predicted in zip(specs, held_out, strict=True):
            if point := _point(evidence.target, spec.name, share, predicted):
                points.append(point)
    return Curve(tuple(points), len(evidence.labels), len(evidence.known))


def _sample_size(evidence: Evidence) -> int:
    """Return how many rows to take. Ground clauses cannot be tied anew as links are, so with those it is all."""
    rows = len(evidence.labels)
    if evidence.logic:
        return rows
    known_share = len(evidence.known) / rows
    for_labels = max(min(_WANTED_KNOWN / known_share, _MOST_ROWS_FOR_THEM), _LEAST_KNOWN / known_share)
    return round(max(_LEAST_ROWS, _LEAST_SHARE * rows, for_labels))


def _as_chosen(spec: MethodSpec, runs: Runs, main: Fitted) -> MethodSpec:
    """Return a method with what was chosen on all labels: the choice of `auto`, and whether a stack has boosters."""
    if choice := runs.of(spec.method, spec.options).choice:
        [spec] = _methods.parse_methods([choice], spec.options)
    if spec.method == "stacked" and isinstance(main.core, Stacked):
        return spec._replace(options=replace(spec.options, boosts=main.core.boosters is not None))
    return spec


def _with_few_sweeps(spec: MethodSpec) -> MethodSpec:
    """Give `ica` only a few sweeps, unless their number was asked for. With very few labels it would never settle."""
    if spec.method != "ica" or spec.options.iterations:
        return spec
    return spec._replace(options=replace(spec.options, iterations=_FEW_SWEEPS))


def _leaves_at_random(evidence: Evidence, folds: Sequence[Fold], share: int) -> bool:
    """Return whether each of some folds leaves this percentage of the labels, picked at random."""
    hidden = (1 - share / 100) * len(evidence.known)
    are_random = can_validate(evidence) and not evidence.holdout.folds
    return are_random and all(abs(len(fold.hidden) - hidden) < 1 for fold in folds)


def _folds_that_leave(evidence: Evidence, share: int, random: np.random.Generator) -> Iterator[Fold]:
    """Yield folds until enough rows can be scored. Each class keeps `share` percent of its labels, and at least one."""
    known = evidence.known
    classes = [known[evidence.labels[known] == label] for label in range(len(evidence.classes))]
    scored = 0
    for _ in range(_MOST_REPEATS):
        hidden = np.concatenate(
            [random.permutation(rows)[max(round(len(rows) * share / 100), 1) :] for rows in classes]
        )
        if not len(hidden) or scored >= _ENOUGH_SCORED:
            return
        scored += len(hidden)
        yield Fold.of(hidden)


def _validate(evidence: Evidence, folds: Sequence[Fold], specs: Sequence[MethodSpec]) -> list[Validated]:
    """Return what each method predicts for some folds. One that is listed twice runs once."""

    def predict(spec: MethodSpec, training: Evidence, fold: Fold) -> Floats:
        fitted = _methods.fit_to_score(spec.method, training, spec.options)
        return _methods.infer_rows(fitted, training, fold.tested)

    requests = [(spec.method, spec.options) for spec in specs]
    results: list[Validated] = []
    for spec in specs:
        first = requests.index((spec.method, spec.options))
        results.append(results[first] if first < len(results) else out_of_fold(evidence, folds, partial(predict, spec)))
    return results


def _point(target: TargetType, name: str, share: int, held_out: Validated) -> Point | None:
    score = target.score(target.plain_metric, held_out.truth, held_out.predictions, held_out.weights)
    if np.isnan(score):
        return None
    by_metric = {target.plain_metric: score}
    return Point(name, share, by_metric.get("accuracy"), by_metric.get("r2"))
