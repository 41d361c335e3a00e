"""Running methods side by side on the same hidden rows, and comparing their scores."""

import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from relpipe import _methods
from relpipe._analysis.evaluation.by_step import Tested, scores_by_step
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
from relpipe._targets.metrics import F1_PREFIX

Scores = dict[str, list[dict[str, float]]]  # by the name of a method, for each fold


def compare(
    target: str, validation: Validation, methods: Sequence[MethodSpec], options: EvaluationOptions
) -> Evaluation:
    """Score each method on every fold, and test the differences in their options' metric."""
    metric = methods[0].options.metric
    scores, choices, with_steps = _run(validation, methods, metric)
    evaluation = summarize(target, validation, metric, scores, choices, options)
    return replace(evaluation, steps=tuple(scores_by_step(validation.target, metric, with_steps)))


def summarize(
    target: str,
    validation: Validation,
    metric: str,
    scores: Sequence[Scores],
    choices: Mapping[str, Counter[str]],
    options: EvaluationOptions,
) -> Evaluation:
    """Average and test the folds' scores, given for each share of known labels. `choices` are those of `auto`."""
    positive = validation.target.positive
    if positive is not None:
        _warn_of_unranked_folds(scores, validation.fold_count)
    results = []
    comparisons = []
    for by_method in scores:
        any_folds = next(iter(by_method.values()))
        known = round(float(_column(any_folds, "known").mean()), 1)
        test = partial(_test_mean, _column(any_folds, "weight"), validation, metric, options)
        for name, folds in by_method.items():
            headline = "accuracy" if "accuracy" in folds[0] else "score"
            results.append(_result(name, known, folds, choices[name], test(_column(folds, headline)), metric))
        for against, name in itertools.combinations(by_method, 2):
            gap = test(_column(by_method[name], "score") - _column(by_method[against], "score"))
            comparisons.append(Comparison(name, against, known, gap.mean, gap.p_value, gap.low, gap.high))
    if options.test == "corrected":
        corrected = holm([pair.p_value for pair in comparisons])
        comparisons = [replace(pair, p_value=p_value) for pair, p_value in zip(comparisons, corrected, strict=True)]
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


def _warn_of_unranked_folds(scores: Sequence[Scores], fold_count: int) -> None:
    folds_of_each_share = [next(iter(by_method.values())) for by_method in scores]
    unranked = max(sum("roc_auc" not in fold for fold in folds) for folds in folds_of_each_share)
    if unranked:
        log.warn(
            f"ROC AUC and average precision leave out {unranked} of {counted(fold_count, 'split')}, where "
            "the test rows have one class."
        )


def _test_mean(
    weights: Floats, validation: Validation, metric: str, options: EvaluationOptions, values: Floats
) -> Estimate:
    """Test the weighted mean of a value for each fold. Folds that do not define it are left out."""
    repeats_are_alike = options.split_by or validation.split in ("temporal", "mixed")
    if repeats_are_alike and not np.isnan(values).any():  # the same groups or periods again are no new evidence
        values = values.reshape(validation.repeats, -1).mean(axis=0)
        weights = weights.reshape(validation.repeats, -1).mean(axis=0)
    weights = weights[~np.isnan(values)]
    values = values[~np.isnan(values)]
    if not len(values):
        raise DataError(f"no split's test rows have two different labels, as {metric} needs. Lower {option('folds')}.")
    if np.ptp(weights):
        mean = np.average(values, weights=weights)
        values = mean + (values - mean) * weights / weights.mean()
    # The periods that a user asks for are the only splits whose training rows do not overlap.
    corrects_for_overlap = options.test == "corrected" and options.split != "temporal"
    return t_test(values, validation.test_to_train if corrects_for_overlap else 0)


def _run(
    validation: Validation, methods: Sequence[MethodSpec], metric: str
) -> tuple[list[Scores], dict[str, Counter[str]], dict[str, list[Tested]]]:
    """Return the scores for each share of known labels, how often `auto` chose each method, and any rows with steps."""
    with_steps = defaultdict(list)
    scores: dict[int, Scores] = defaultdict(lambda: defaultdict(list))
    choices = {spec.name: Counter[str]() for spec in methods}
    for spec in methods:
        _methods.load(spec.method, validation.target.objective)  # now, so that no method's time includes an import
        find_learner(spec.options.learner, validation.target.objective)
    with log.bars.get()("Evaluating", validation.fold_count * len(methods)) as advance:
        for trial in validation.folds:
            for spec in methods:
                began = time.perf_counter()
                fitted = trial.fit(spec.method, spec.options)
                seconds_to_fit = time.perf_counter() - began
                if fitted.choice:
                    choices[spec.name][fitted.choice] += 1
                for share, test in enumerate(trial.tests):
                    began = time.perf_counter()
                    predictions = test.predict(fitted)
                    facts = {"seconds": seconds_to_fit + time.perf_counter() - began, "known": test.known}
                    of_fold = scores_of_fold(validation.target, metric, test.truth, predictions, test.weights)
                    scores[share][spec.name].append(of_fold | facts)
                    if test.steps is not None:
                        weights = np.ones(len(test.truth)) if test.weights is None else test.weights
                        with_steps[spec.name].append(Tested(test.steps, test.truth, predictions, weights))
                advance()
    return list(scores.values()), choices, with_steps


def scores_of_fold(
    target: TargetType, metric: str, truth: Values, predictions: Floats, weights: Floats | None
) -> dict[str, float]:
    """Return one method's scores on one fold, and the fold's weight. Without `weights`, all folds count alike."""
    weight_of_fold = 1.0 if weights is None else float(weights.sum())
    if weights is None:
        weights = np.ones(len(truth))
    score = target.score(metric, truth, predictions, weights)
    return target.scores(truth, predictions, weights) | {"weight": weight_of_fold, "score": score}


def _column(folds: list[dict[str, float]], measure: str) -> Floats:
    return np.array([fold.get(measure, np.nan) for fold in folds])


def _result(
    name: str, known: float, scores: list[dict[str, float]], choices: Counter[str], headline: Estimate, metric: str
) -> MethodScores:
    def mean(measure: str) -> float | None:
        values = _column(scores, measure)
        weights = _column(scores, "weight")
        defined = ~np.isnan(values)
        return float(np.average(values[defined], weights=weights[defined])) if defined.any() else None

    f1_of_each_class = {measure for fold in scores for measure in fold if measure.startswith(F1_PREFIX)}
    macro_f1 = (
        float(np.mean([mean(measure) or 0.0 for measure in sorted(f1_of_each_class)])) if f1_of_each_class else None
    )
    return MethodScores(
        method=name,
        chosen=choices.most_common(1)[0][0] if choices else None,
        known=known,
        accuracy=mean("accuracy"),
        macro_f1=macro_f1,
        log_loss=mean("log_loss"),
        seconds=mean("seconds") or 0.0,
        roc_auc=mean("roc_auc"),
        average_precision=mean("average_precision"),
        standard_error=headline.standard_error,
        score=(macro_f1 if metric == "macro-f1" else mean("score")) or 0.0,
        rmse=mean("rmse"),
        mae=mean("mae"),
        r2=mean("r2"),
        coverage=mean("coverage"),
    )
