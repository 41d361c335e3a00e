"""Gathering the findings about a label for its report."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relpipe import _methods
from relpipe._analysis import statistics
from relpipe._analysis.diagnosis.diagnose import diagnose_dataset, recommending
from relpipe._analysis.evaluation.backtest import backtest
from relpipe._analysis.evaluation.curve import Curve, learning_curve
from relpipe._analysis.evaluation.of_runs import comparable, compare_runs, scored_predictions
from relpipe._analysis.reasons import Wording, reasons
from relpipe._analysis.runs import Runs
from relpipe._analysis.weak_segments import weak_segments
from relpipe._api.pipeline.labels import LabelPipeline
from relpipe._backends.base import Backend
from relpipe._backends.memory.backend import MemoryBackend
from relpipe._core import log
from relpipe._core.evidence import Evidence, Floats, TargetType, Values
from relpipe._graph.dataset import Dataset
from relpipe._reporting.report import certainty, numbers, page, queries, series
from relpipe._reporting.report.results import Report, TopFeature, Uncertain
from relpipe._validation.validated import Validated

_MOST_UNCERTAIN = 10


def report(pipeline: LabelPipeline) -> Report:
    """Return the findings, with their page."""
    findings, details = _gather(pipeline, pipeline.dataset, pipeline.backend("report"))
    return replace(findings, html=page.render(findings, pipeline.dataset.plan, details))


def _gather(pipeline: LabelPipeline, dataset: Dataset, backend: Backend) -> tuple[Report, page.Details]:
    """Fit the main method once, and draw every other finding from that fit and from its folds."""
    evidence = backend.evidence
    options = pipeline.options.learning
    began = time.perf_counter()
    fitted = pipeline.fit(backend)
    pipeline.report_flag()
    pipeline.predict_for_workspace(backend, fitted)
    runs = Runs(backend)
    runs.add_fit(_methods.MethodSpec(pipeline.method, pipeline.method, options), fitted, time.perf_counter() - began)
    diagnosis = recommending(diagnose_dataset(dataset, backend, runs, options, "independence"), fitted)
    assert isinstance(backend, MemoryBackend), "a report is always given this backend"
    steps = backend.planner.replay.steps if backend.planner.replay else None
    evaluation = compare_runs(dataset.plan.name, runs, pipeline.methods, pipeline.options.evaluation, steps)
    tested = comparable(runs, pipeline.methods)[pipeline.method]
    held_out = pipeline.held_out or tested
    segments = weak_segments(dataset, held_out, backend.positions[held_out.rows])
    wording = Wording.of(dataset.plan)
    predictions, uncertain = _predict(pipeline, dataset, backend, fitted, wording)
    curve = Curve()
    if dataset.plan.question.links_examples:
        with log.recorded([], silent=True):  # nothing that is said of so few labels concerns the user's own
            curve = learning_curve(runs, pipeline.methods, fitted, predictions, options.seed)
    ranked = sorted(statistics.relevance(dataset).items(), key=lambda pair: (-round(pair[1], 9), pair[0]))
    findings = Report(
        target=dataset.plan.name,
        method=pipeline.method,
        rows=len(evidence.labels),
        classes=dict(zip(evidence.classes, np.bincount(evidence.labels[evidence.known]).tolist(), strict=True)),
        diagnosis=replace(diagnosis, warnings=pipeline.warnings),
        evaluation=replace(evaluation, warnings=pipeline.warnings),
        curve=curve.points,
        confusion=_confusion(evidence.target, tested.truth, tested.predictions),
        features=tuple(TopFeature(*pair) for pair in ranked[: queries.MOST_FEATURES] if pair[1] > 1e-9),
        least_certain=tuple(uncertain),
        warnings=pipeline.warnings,
        notes=tuple(message.text for message in pipeline.messages if message.level < logging.WARNING),
        sql=queries.queries(dataset, diagnosis, segments),
        expected=pipeline.expected,
    )
    details = _details(dataset, evidence, options.metric, tested, curve, wording, findings.features)
    charts = _series_charts(pipeline, dataset, backend, predictions, tested)
    return findings, replace(details, why_no_score=pipeline.why_no_score, series=charts, segments=segments)


def _series_charts(
    pipeline: LabelPipeline, dataset: Dataset, backend: MemoryBackend, predictions: Floats, tested: Validated
) -> list[series.SeriesChart]:
    """Chart the total of a forecast of numbers, and a few of its rows."""
    if not (dataset.plan.question.cutoff_column and backend.evidence.target.is_continuous and len(predictions)):
        return []
    assert backend.keys is not None and backend.planner.time
    steps = pipeline.options.task.steps or 1
    forecasts = predictions.reshape(-1, steps, predictions.shape[1])
    rows = series.rows_to_draw(forecasts)
    if not (history := dataset.plan.question.history(rows)):
        return []
    keys = backend.keys.iloc[rows * steps, : len(dataset.plan.rows.origin.primary_key)].astype("str")
    titles = [", ".join(f"{name} {value}" for name, value in key.items()) for key in keys.to_dict("records")]
    charts = [
        series.lay_out(title, history.starts, past, forecasts[row])
        for title, past, row in zip(titles, history.of_rows.T, rows, strict=True)
    ]
    if len(forecasts) == 1:
        return charts
    times = [backend.planner.time.values, *([backend.planner.replay.steps] if backend.planner.replay else [])]
    windows = np.unique(np.column_stack(times)[tested.rows], axis=0, return_inverse=True)[1].ravel()
    coverage = pipeline.options.learning.coverage
    correlation = (
        series.correlation_of_errors(tested.truth, tested.predictions, windows, coverage) if len(windows) else 1.0
    )
    total = series.total_of(forecasts, correlation)
    return [series.lay_out(f"The total of all {len(forecasts):,} rows", history.starts, history.total, total), *charts]


def _details(
    dataset: Dataset,
    evidence: Evidence,
    metric: str,
    tested: Validated,
    curve: Curve,
    wording: Wording,
    top_features: Sequence[TopFeature],
) -> page.Details:
    """Gather what the page shows beyond a report's fields, from the main method's held-out rows."""
    cutoffs = None
    if dataset.plan.question.cutoff_column and (times := dataset.time_order(dataset.views["_index"])):
        cutoffs = backtest(evidence.target, metric, tested, times.values)
    charts = decisions = None
    if evidence.target.is_continuous:
        charts = numbers.lay_out(tested.truth, scored_predictions(evidence, tested), dataset.plan.target.spell)
    else:
        decisions = certainty.lay_out(tested, evidence.holdout)
    shown = {feature.name for feature in top_features}
    with_ids = (feature for feature in evidence.features.names if feature.attribute in wording.entities)
    in_words = {feature.name: wording.feature(feature, 1, None) for feature in with_ids if feature.name in shown}
    uses = Counter(in_words.values())
    in_words = {name: words for name, words in in_words.items() if uses[words] == 1}  # others keep their ids
    return page.Details(len(tested.truth), curve, charts, cutoffs, decisions, wording.entities, in_words)


def _confusion(target: TargetType, truth: Values, predictions: Floats) -> dict[str, dict[str, int]]:
    """Count the rows by true and by predicted class, or by the ranges of a number."""
    classes = target.classes
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (target.classes_of(truth), target.predicted_classes(predictions)), 1)
    return dict(zip(classes, (dict(zip(classes, row, strict=True)) for row in counts.tolist()), strict=True))


def _predict(
    pipeline: LabelPipeline, dataset: Dataset, backend: MemoryBackend, fitted: _methods.Fitted, wording: Wording
) -> tuple[Floats, list[Uncertain]]:
    """Return what the method infers for the rows without a label, and the least certain of them with their reasons."""
    assert backend.keys is not None
    target = backend.evidence.target
    if not dataset.missing:
        return np.zeros((0, target.prediction_width)), []
    with log.working("Predicting"):
        inferred = fitted.infer(backend.whole)
    pipeline.report_predicted(backend, fitted)
    rows = np.argsort(target.certainty(inferred), kind="stable")[:_MOST_UNCERTAIN]
    why = [""] * len(rows)
    if _methods.supports(pipeline.method, "reasons", pipeline.options.learning.learner):
        why = reasons(fitted, backend.whole, inferred, wording, rows)
    uncertain = []
    for row, because in zip(rows, why, strict=True):
        key = ", ".join(backend.keys.iloc[[row]].astype("str").iloc[0])
        answer = target.answer(inferred[row])
        classes = answer.prediction, answer.probability, answer.runner_up, answer.runner_up_probability
        uncertain.append(Uncertain(key, *classes, because, answer.low, answer.high))
    return inferred, uncertain
