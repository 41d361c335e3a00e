"""`relpipe.report`: gather all findings on one page."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from relpipe import _methods
from relpipe._analysis import statistics
from relpipe._analysis.diagnosis.diagnose import diagnose_dataset, recommending
from relpipe._analysis.evaluation.backtest import Cutoff, backtest
from relpipe._analysis.evaluation.comparison import compare
from relpipe._analysis.evaluation.curve import learning_curve
from relpipe._analysis.evaluation.results import Evaluation
from relpipe._api.docstrings import documented
from relpipe._api.pipeline import Pipeline
from relpipe._backends.base import Backend
from relpipe._core import log
from relpipe._core.evidence import Floats, TargetType, Values
from relpipe._core.names import in_figures
from relpipe._core.options import FilePath, FitKeywords
from relpipe._graph.dataset import Dataset
from relpipe._reporting.destination import Destination
from relpipe._reporting.report import numbers, page, queries
from relpipe._reporting.report.results import Report, TopFeature, Uncertain
from relpipe._task.numbers import NumberTarget

_MOST_UNCERTAIN = 10
_FOLDS = 5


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
        found, charts, cutoffs = _gather(pipeline, dataset, pipeline.backend(dataset, "report"))
    found = replace(found, html=page.render(found, dataset.plan, charts, cutoffs))
    if path:
        Destination(path, "html").write(found.html)
    return found


def _gather(
    pipeline: Pipeline, dataset: Dataset, backend: Backend
) -> tuple[Report, numbers.Charts | None, list[Cutoff]]:
    evidence, options = backend.evidence, pipeline.options.learning
    diagnosis = diagnose_dataset(dataset, backend, options, "independence")
    evaluation, truth, predicted = _evaluate(pipeline, dataset, backend)
    with log.recorded([], silent=True):  # nothing that is said of so few labels concerns the user's own
        curve = [] if dataset.plan.forecast else learning_curve(evidence, pipeline.methods, options.seed)
    fitted = pipeline.fit(backend)
    diagnosis = recommending(diagnosis, fitted)
    uncertain = _least_certain(pipeline, dataset, backend, fitted) if dataset.missing else []
    ranked = sorted(statistics.relevance(dataset).items(), key=lambda pair: (-round(pair[1], 9), pair[0]))
    found = Report(
        target=dataset.plan.name,
        method=pipeline.method,
        rows=len(evidence.labels),
        classes=dict(zip(evidence.classes, np.bincount(evidence.labels[evidence.known]).tolist(), strict=True)),
        diagnosis=replace(diagnosis, warnings=pipeline.warnings),
        evaluation=replace(evaluation, warnings=pipeline.warnings),
        curve=tuple(curve),
        confusion=_confusion(evidence.target, truth, predicted),
        features=tuple(TopFeature(*pair) for pair in ranked[: queries.MOST_FEATURES] if pair[1] > 1e-9),
        least_certain=tuple(uncertain),
        warnings=pipeline.warnings,
        notes=tuple(message.text for message in pipeline.messages if message.level < logging.WARNING),
        sql=queries.queries(dataset, diagnosis),
        expected=pipeline.expected,
    )
    times = dataset.plan.forecast and dataset.time_order(dataset.views["_index"])
    cutoffs = backtest(evidence, times.values, pipeline.method, fitted, options) if times else []
    return found, numbers.lay_out(truth, predicted) if dataset.plan.target.numbers else None, cutoffs


def _evaluate(pipeline: Pipeline, dataset: Dataset, backend: Backend) -> tuple[Evaluation, Values, Floats]:
    """Return the scores, and the truth and the main method's predictions for the rows of the same folds."""
    seen: list[tuple[Values, Floats]] = []

    def observe(spec: _methods.MethodSpec, truth: Values, predictions: Floats) -> None:
        if spec.name == pipeline.method:
            seen.append((truth, predictions))

    splits = replace(pipeline.options.evaluation, folds=min(_FOLDS, backend.known))
    evaluation = compare(dataset.plan.name, backend.validate(splits), pipeline.methods, splits, observe)
    truth, predictions = map(np.concatenate, zip(*seen, strict=True))
    return evaluation, truth, predictions


def _confusion(target: TargetType, truth: Values, predictions: Floats) -> dict[str, dict[str, int]]:
    """Count the rows by true and by predicted class, or by the ranges of a number."""
    classes, predicted = target.classes, predictions.argmax(axis=1)
    if isinstance(target, NumberTarget):
        truth, predicted = target.ranges_of(truth), target.ranges_of(predictions[:, 0])
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (truth, predicted), 1)
    return dict(zip(classes, (dict(zip(classes, row, strict=True)) for row in counts.tolist()), strict=True))


def _least_certain(pipeline: Pipeline, dataset: Dataset, backend: Backend, fitted: _methods.Fitted) -> list[Uncertain]:
    explain = _methods.supports(pipeline.method, "reasons", pipeline.options.learning.learner)
    found = pipeline.predict(dataset, backend, fitted, explain=explain).frame
    keys, classes, result = len(dataset.plan.rows.key_names), backend.evidence.classes, []
    of_numbers, first_column = bool(dataset.plan.target.numbers), keys + 2 * (not dataset.plan.target.numbers)
    beliefs = found.iloc[:, first_column:].iloc[:, : 3 if of_numbers else len(classes)].to_numpy()
    certainty = beliefs[:, 1] - beliefs[:, 2] if of_numbers else beliefs.max(axis=1)
    for row in np.argsort(certainty, kind="stable")[:_MOST_UNCERTAIN]:
        key, reasons = ", ".join(found.iloc[[row], :keys].astype("str").iloc[0]), str(found.iloc[row, -1]) * explain
        its = beliefs[row].tolist()
        if of_numbers:
            result.append(Uncertain(key, in_figures(its[0], 4), None, None, None, reasons, its[1], its[2]))
        else:
            first, second = np.argsort(-beliefs[row], kind="stable")[:2]
            result.append(Uncertain(key, classes[first], its[first], classes[second], its[second], reasons))
    return result
