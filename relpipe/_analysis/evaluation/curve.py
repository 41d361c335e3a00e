"""Accuracy, or R², against the share of the labels that are known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from relpipe import _methods
from relpipe._analysis.evaluation.results import Point
from relpipe._analysis.evaluation.sample import linked_sample
from relpipe._analysis.evaluation.shared import SharedFolds
from relpipe._backends.memory.validation import TRIAL_SWEEPS
from relpipe._core import log
from relpipe._core.evidence import Evidence, Floats, Ints, Values
from relpipe._core.holdout import Holdout
from relpipe._methods import MethodSpec, numbers
from relpipe._methods.stacked.model import Stacked

_SHARES = (5, 10, 20, 40, 80)
_ENOUGH_ROWS, _MOST_REPEATS = 150, 3  # scored for each point
_LEAST_ROWS, _LEAST_SHARE = 3000, 0.05  # of a sample
# A sample is larger where few rows have a label. It aims at the first count of labels in at most so many rows, and
# holds the second in any case.
_WANTED_KNOWN, _MOST_ROWS_FOR_THEM, _LEAST_KNOWN = 800, 8000, 200


@dataclass(frozen=True)
class Curve:
    """The points of all methods, and the rows that they were measured on."""

    points: tuple[Point, ...] = ()
    rows: int = 0
    known: int = 0  # of those rows


def learning_curve(shared: SharedFolds, specs: Sequence[MethodSpec], predictions: Floats, seed: int) -> Curve:
    """Score methods with ever more labels known, on all rows or on a sample of very many.

    `auto` is scored as the method that it chose. `predictions` are those for the rows without a label.
    """
    whole, random = shared.evidence, np.random.default_rng(seed)
    evidence = replace(whole, holdout=Holdout())  # the rows to predict are random ones here
    fitted_as, size = [_as_chosen(spec, shared) for spec in specs], _sample_size(whole)
    if is_sample := size < len(whole.labels):
        evidence, fitted_as = linked_sample(evidence, predictions, size, random), list(map(_cut_short, fitted_as))
    points: list[Point] = []
    for share in log.track(_SHARES, "Hiding labels"):
        if not is_sample and shared.hide_at_random(1 - share / 100):
            found = [shared.run(spec.method, spec.options).found for spec in specs]
            truth, predicted = found[0].truth, [each.predictions for each in found]
        elif draws := list(_draws(evidence, share, random)):
            truth = evidence.truth[np.concatenate(draws)]
            predicted = list(
                map(np.concatenate, zip(*(_predict(evidence, it, fitted_as) for it in draws), strict=True))
            )
        else:
            continue
        points += filter(
            None, (_point(evidence, it.name, share, truth, its) for it, its in zip(specs, predicted, strict=True))
        )
    return Curve(tuple(points), len(evidence.labels), len(evidence.known))


def _sample_size(evidence: Evidence) -> int:
    """Return how many rows to take. Ground clauses cannot be tied anew as links are, so with those it is all."""
    rows, share = len(evidence.labels), len(evidence.known) / len(evidence.labels)
    for_labels = max(min(_WANTED_KNOWN / share, _MOST_ROWS_FOR_THEM), _LEAST_KNOWN / share)
    return rows if evidence.logic else round(max(_LEAST_ROWS, _LEAST_SHARE * rows, for_labels))


def _as_chosen(spec: MethodSpec, shared: SharedFolds) -> MethodSpec:
    """Return a method with what was chosen on all labels: the choice of `auto`, and whether a stack has boosters."""
    chosen = shared.run(spec.method, spec.options).chosen
    spec = _methods.parse_methods([chosen], spec.options)[0] if chosen else spec
    if spec.method == "stacked" and isinstance(stack := _methods.layers(shared.fitted)[-1], Stacked):
        return spec._replace(options=replace(spec.options, boosts=stack.boosters is not None))
    return spec


def _cut_short(spec: MethodSpec) -> MethodSpec:
    """Give `ica` only a few sweeps, unless their number was asked for. With very few labels it would never settle."""
    sweeps = spec.options.iterations or (TRIAL_SWEEPS if spec.method == "ica" else None)
    return spec._replace(options=replace(spec.options, iterations=sweeps))


def _draws(evidence: Evidence, share: int, random: np.random.Generator) -> Iterator[Ints]:
    """Yield known rows to hide, until enough can be scored. Each class keeps `share` percent, and at least one."""
    known, scored = evidence.known, 0
    members = [known[evidence.labels[known] == label] for label in range(len(evidence.classes))]
    for _ in range(_MOST_REPEATS):
        hidden = np.concatenate([random.permutation(it)[max(round(len(it) * share / 100), 1) :] for it in members])
        if not len(hidden) or scored >= _ENOUGH_ROWS:
            return
        scored += len(hidden)
        yield hidden


def _predict(evidence: Evidence, hidden: Ints, specs: Sequence[MethodSpec]) -> list[Floats]:
    """Return what each method predicts for some rows without their labels. One that is listed twice runs once."""
    trial, fit = evidence.hiding(hidden), _methods.fit if evidence.values is None else numbers.fit_without_intervals
    asked, found = [(spec.method, spec.options) for spec in specs], list[Floats]()
    for at, (method, options) in enumerate(asked):
        first = asked.index((method, options))
        found.append(found[first] if first < at else _methods.infer_rows(fit(method, trial, options), trial, hidden))
    return found


def _point(evidence: Evidence, name: str, share: int, truth: Values, predictions: Floats) -> Point | None:
    of_classes = evidence.values is None
    score = evidence.target.score("accuracy" if of_classes else "r2", truth, predictions, np.ones(len(truth)))
    if np.isnan(score):
        return None
    return Point(name, share, score, None) if of_classes else Point(name, share, None, score)
