"""`relpipe.report`: gather all findings on one page."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from relpipe import _methods
from relpipe._analysis import statistics
from relpipe._analysis.diagnosis.diagnose import diagnose_dataset, recommending
from relpipe._analysis.evaluation.backtest import backtest
from relpipe._analysis.evaluation.curve import Curve, learning_curve
from relpipe._analysis.evaluation.of_runs import comparable, compare_runs, scored_predictions
from relpipe._analysis.reasons import Wording, reasons
from relpipe._analysis.runs import Runs
from relpipe._api.docstrings import documented
from relpipe._api.pipeline import Pipeline
from relpipe._backends.base import Backend
from relpipe._backends.memory.backend import MemoryBackend
from relpipe._core import log
from relpipe._core.evidence import Floats, TargetType, Values
from relpipe._core.names import in_figures
from relpipe._core.options import FilePath, FitKeywords
from relpipe._graph.dataset import Dataset
from relpipe._reporting.destination import Destination
from relpipe._reporting.report import certainty, numbers, page, queries
from relpipe._reporting.report.results import Report, TopFeature, Uncertain

_MOST_UNCERTAIN = 10


@documented
def report(
    source: object,
    target: str,
    *,
    output: FilePath | None = None,
    method: str = "auto",
    methods: str | Sequence[str] = ("ic", "drn", "ica"),
    learner: Any = None,
    seed: int = 0,
    metric: str | None = None,
    task: str | None = None,
    coverage: float = 0.9,
    schema: FilePath | None = None,
    workspace: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    master: str | None = None,
    max_collect: int | str | None = None,
    **options: Unpack[FitKeywords],
) -> Report:
    """Diagnose, evaluate and classify, and lay the findings out as one HTML page that needs no network.

    Args:
        source: A folder, a file, a database URL, a dict of DataFrames, or anything else that `connect` takes.
        target: The column to predict, as "table.column". With `events`, the table to forecast for.
        method: The method that makes the predictions, and that is compared with `methods`.
        learner: The classifier inside the method: a name such as "boosted", or any scikit-learn classifier.

    Returns:
        A `Report`, with the findings as fields and the page as `html`.

    Examples:
        >>> import relpipe
        >>> report = relpipe.report(relpipe.demo(), "paper.area", method="drn", methods="ic", output="report.html")
        >>> report.diagnosis.verdict
        'collective'
    """
    with Pipeline("report", locals()) as pipeline:
        path = pipeline.writable(output)
        dataset = pipeline.features(target)
        found, details = _gather(pipeline, dataset, pipeline.backend(dataset, "report"))
    found = replace(found, html=page.render(found, dataset.plan, details))
    if path:
        Destination(path, "html").write(found.html)
    return found


def _gather(pipeline: Pipeline, dataset: Dataset, backend: Backend) -> tuple[Report, page.Details]:
    """Fit the main method once, and draw every other finding from that fit and from its folds."""
    evidence = backend.evidence
    options = pipeline.options.learning
    began = time.perf_counter()
    fitted = pipeline.fit(backend)
    runs = Runs(backend)
    runs.add_fit(_methods.MethodSpec(pipeline.method, pipeline.method, options), fitted, time.perf_counter() - began)
    diagnosis = recommending(diagnose_dataset(dataset, backend, runs, options, "independence"), fitted)
    evaluation = compare_runs(dataset.plan.name, runs, pipeline.methods, pipeline.options.evaluation)
    tested = comparable(runs, pipeline.methods)[pipeline.method]
    wording = Wording.of(dataset.plan)
    predictions, uncertain = _predict(pipeline, dataset, backend, fitted, wording)
    with log.recorded([], silent=True):  # nothing that is said of so few labels concerns the user's own
        curve = (
            Curve()
            if dataset.plan.forecast
            else learning_curve(runs, pipeline.methods, fitted, predictions, options.seed)
        )
    ranked = sorted(statistics.relevance(dataset).items(), key=lambda pair: (-round(pair[1], 9), pair[0]))
    found = Report(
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
        sql=queries.queries(dataset, diagnosis),
        expected=pipeline.expected,
    )
    times = dataset.plan.forecast and dataset.time_order(dataset.views["_index"])
    cutoffs = backtest(evidence.target, options.metric, tested, times.values) if times else []
    charts = (
        numbers.lay_out(tested.truth, scored_predictions(evidence, tested)) if dataset.plan.target.numbers else None
    )
    shown = {it.name for it in found.features}
    named = {
        it.name: wording.feature(it, 1, None)
        for it in evidence.features.names
        if it.name in shown and it.attribute in wording.entities
    }
    decisions = None if charts else certainty.lay_out(tested, evidence.holdout)
    return found, page.Details(len(tested.truth), curve, charts, cutoffs, decisions, wording.entities, named)


def _confusion(target: TargetType, truth: Values, predictions: Floats) -> dict[str, dict[str, int]]:
    """Count the rows by true and by predicted class, or by the ranges of a number."""
    classes = target.classes
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (target.classes_of(truth), target.predicted_classes(predictions)), 1)
    return dict(zip(classes, (dict(zip(classes, row, strict=True)) for row in counts.tolist()), strict=True))


def _predict(
    pipeline: Pipeline, dataset: Dataset, backend: Backend, fitted: _methods.Fitted, wording: Wording
) -> tuple[Floats, list[Uncertain]]:
    """Return what the method infers for the rows without a label, and the least certain of them with their reasons."""
    classes, of_numbers = backend.evidence.classes, bool(dataset.plan.target.numbers)
    keys, width = len(dataset.plan.rows.key_names), 3 if of_numbers else len(classes)
    if not dataset.missing:
        return np.zeros((0, width)), []
    found = pipeline.predict(dataset, backend, fitted).frame
    beliefs = found.iloc[:, -width:].to_numpy()
    sureness = beliefs[:, 1] - beliefs[:, 2] if of_numbers else beliefs.max(axis=1)
    shown = np.argsort(sureness, kind="stable")[:_MOST_UNCERTAIN]
    why = [""] * len(shown)
    if _methods.supports(pipeline.method, "reasons", pipeline.options.learning.learner):
        assert isinstance(backend, MemoryBackend)
        why = reasons(fitted, backend.whole, beliefs, wording, shown)
    result = []
    for row, because in zip(shown, why, strict=True):
        key, its = ", ".join(found.iloc[[row], :keys].astype("str").iloc[0]), beliefs[row].tolist()
        if of_numbers:
            result.append(Uncertain(key, in_figures(its[0], 4), None, None, None, because, its[1], its[2]))
        else:
            first, second = np.argsort(-beliefs[row], kind="stable")[:2]
            result.append(Uncertain(key, classes[first], its[first], classes[second], its[second], because))
    return beliefs, result
