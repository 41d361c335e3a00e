"""Running methods side by side on the same hidden rows, and comparing their scores."""

import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from relpipe import _methods
from relpipe._analysis.evaluation.results import Comparison, Evaluation, MethodScores
from relpipe._analysis.evaluation.significance import Estimate, holm, t_test
from relpipe._backends.base import Validation
from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.evidence import Floats, TargetType, Values
from relpipe._core.names import counted, option
from relpipe._core.options import EvaluationOptions
from relpipe._learners import find_learner
from relpipe._methods import MethodSpec
from relpipe._task.classes import F1_PREFIX, positive_class
from relpipe._task.metrics import METRICS

Scores = dict[str, list[dict[str, float]]]  # by the name of a method, for each fold


def compare(
    target: str, validation: Validation, methods: Sequence[MethodSpec], options: EvaluationOptions
) -> Evaluation:
    """Score each method on every fold, and test the differences in their options' metric."""
    metric = methods[0].options.metric
    return summarize(target, validation, metric, *_run(validation, methods, metric), options)


def summarize(
    target: str,
    validation: Validation,
    metric: str,
    scores: Sequence[Scores],
    choices: Mapping[str, Counter[str]],
    options: EvaluationOptions,
) -> Evaluation:
    """Average and test the folds' scores, given for each share of known labels. `choices` are those of `auto`."""
    of_numbers, first = METRICS[metric].of_numbers, next(iter(scores[0]))
    positive = None if of_numbers else positive_class(validation.class_sizes)
    unranked = max(sum("roc_auc" not in fold for fold in found[first]) for found in scores)
    if positive is not None and unranked:
        log.warn(
            f"ROC AUC and average precision leave out {unranked} of {counted(validation.fold_count, 'split')}, where "
            "the test rows have one class."
        )
    # The periods that a user asks for are the only splits whose training rows do not overlap.
    overlap = validation.test_to_train if options.test == "corrected" and options.split != "temporal" else 0

    def estimate(values: Floats, weights: Floats) -> Estimate:
        """Test a weighted mean over the folds. Repeats of the same groups or periods are no new evidence."""
        if (options.split_by or validation.split in ("temporal", "mixed")) and not np.isnan(values).any():
            values, weights = (each.reshape(validation.repeats, -1).mean(axis=0) for each in (values, weights))
        values, weights = values[~np.isnan(values)], weights[~np.isnan(values)]
        if not len(values):
            raise DataError(
                f"no split's test rows have two different labels, as {metric} needs. Lower {option('folds')}."
            )
        if np.ptp(weights):
            mean = np.average(values, weights=weights)
            values = mean + (values - mean) * weights / weights.mean()
        return t_test(values, overlap)

    results, comparisons = [], []
    for found in scores:
        accuracy, score = ({name: _column(found[name], it) for name in found} for it in ("accuracy", "score"))
        weights, known = _column(found[first], "weight"), round(float(_column(found[first], "known").mean()), 1)
        for name, folds in found.items():
            results.append(
                _result(
                    name,
                    known,
                    folds,
                    choices[name],
                    estimate((score if of_numbers else accuracy)[name], weights),
                    metric,
                )
            )
        for against, name in itertools.combinations(found, 2):
            gap = estimate(score[name] - score[against], weights)
            comparisons.append(Comparison(name, against, known, gap.mean, gap.p_value, gap.low, gap.high))
    if options.test == "corrected":
        corrected = holm([each.p_value for each in comparisons])
        comparisons = [replace(each, p_value=p_value) for each, p_value in zip(comparisons, corrected, strict=True)]
    return Evaluation(
        target=target,
        rows=int(validation.class_sizes.sum()),
        folds=validation.fold_count // validation.repeats,
        positive_class=None if positive is None else validation.target.classes[positive],
        results=tuple(results),
        comparisons=tuple(comparisons),
        warnings=(),
        split=validation.split,
        repeats=validation.repeats,
        test=options.test,
        own_graph=bool(options.known),
        metric=metric,
    )


def _run(
    validation: Validation, methods: Sequence[MethodSpec], metric: str
) -> tuple[list[Scores], dict[str, Counter[str]]]:
    """Return the scores for each share of known labels, and how often `auto` chose each method."""
    scores: dict[int, Scores] = defaultdict(lambda: defaultdict(list))
    choices = {spec.name: Counter[str]() for spec in methods}
    for spec in methods:
        _methods.load(
            spec.method, numbers=METRICS[metric].of_numbers
        )  # now, so that no method's time includes an import
        find_learner(spec.options.learner, numbers=METRICS[metric].of_numbers)
    with log.bars.get()("Evaluating", validation.fold_count * len(methods)) as advance:
        for fold, spec in ((fold, spec) for fold in validation.folds for spec in methods):
            began = time.perf_counter()
            fitted = fold.fit(spec.method, spec.options)
            fitting = time.perf_counter() - began
            choices[spec.name].update(filter(None, [_methods.chosen(fitted)]))
            for share, test in enumerate(fold.tests):
                began = time.perf_counter()
                predictions = test.predict(fitted)
                facts = {"seconds": fitting + time.perf_counter() - began, "known": test.known}
                found = scores_of_fold(validation.target, metric, test.truth, predictions, test.weights)
                scores[share][spec.name].append(found | facts)
            advance()
    return list(scores.values()), choices


def scores_of_fold(
    target: TargetType, metric: str, truth: Values, predictions: Floats, weights: Floats | None
) -> dict[str, float]:
    """Return one method's scores on one fold, and the fold's weight. Without `weights`, all folds count alike."""
    weight, weights = (1.0, np.ones(len(truth))) if weights is None else (float(weights.sum()), weights)
    score = target.score(metric, truth, predictions, weights)
    return target.scores(truth, predictions, weights) | {"weight": weight, "score": score}


def _column(folds: list[dict[str, float]], measure: str) -> Floats:
    return np.array([fold.get(measure, np.nan) for fold in folds])


def _result(
    name: str, known: float, scores: list[dict[str, float]], choices: Counter[str], headline: Estimate, metric: str
) -> MethodScores:
    def mean(measure: str) -> float | None:
        values, weights = _column(scores, measure), _column(scores, "weight")
        defined = ~np.isnan(values)
        return float(np.average(values[defined], weights=weights[defined])) if defined.any() else None

    chosen, error = choices.most_common(1)[0][0] if choices else None, headline.standard_error
    if METRICS[metric].of_numbers:
        of_numbers = (mean(each) for each in ("rmse", "mae", "r2", "coverage"))
        seconds = mean("seconds") or 0.0
        return MethodScores(
            name, chosen, known, None, None, None, seconds, None, None, error, headline.mean, *of_numbers
        )
    by_class = sorted({measure for each in scores for measure in each if measure.startswith(F1_PREFIX)})
    macro_f1 = float(np.mean([mean(each) or 0.0 for each in by_class]))
    log_loss, seconds = (mean(each) or 0.0 for each in ("log_loss", "seconds"))
    ranking = mean("roc_auc"), mean("average_precision")
    score = {"accuracy": headline.mean, "macro-f1": macro_f1}.get(metric, mean("score") or 0.0)
    return MethodScores(name, chosen, known, headline.mean, macro_f1, log_loss, seconds, *ranking, error, score)
