"""`relpipe.report`: gather all findings on one page."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from relpipe import _methods
from relpipe._analysis import statistics
from relpipe._analysis.diagnosis.diagnose import diagnose_dataset, recommending
from relpipe._analysis.evaluation.comparison import compare
from relpipe._analysis.evaluation.curve import learning_curve
from relpipe._analysis.evaluation.results import Evaluation
from relpipe._api.docstrings import documented
from relpipe._api.pipeline import Pipeline
from relpipe._backends.base import Backend
from relpipe._core.evidence import Floats, Ints
from relpipe._core.options import FilePath, LearningKeywords
from relpipe._graph.dataset import Dataset
from relpipe._reporting.destination import Destination
from relpipe._reporting.report import page, queries
from relpipe._reporting.report.results import Report, TopFeature, Uncertain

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
    **options: Unpack[LearningKeywords],
) -> Report:
    """Diagnose, evaluate and classify, and lay the findings out as one HTML page that needs no network.

    Args:
        source: A folder, a file, a database URL, a dict of DataFrames, or anything else that `connect` takes.
        target: The column to predict, as "table.column".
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
        found = _gather(pipeline, dataset, pipeline.backend(dataset, "report"))
    found = replace(found, html=page.render(found, dataset.plan))
    if path:
        Destination(path, "html").write(found.html)
    return found


def _gather(pipeline: Pipeline, dataset: Dataset, backend: Backend) -> Report:
    evidence, options = backend.evidence, pipeline.options.learning
    diagnosis = diagnose_dataset(dataset, backend, options, "independence")
    evaluation, confusion = _evaluate(pipeline, dataset, backend)
    curve = learning_curve(evidence, pipeline.methods, options.seed)
    fitted = pipeline.fit(backend)
    diagnosis = recommending(diagnosis, fitted)
    uncertain = _least_certain(pipeline, dataset, backend, fitted) if dataset.missing else []
    ranked = sorted(statistics.relevance(dataset).items(), key=lambda pair: (-round(pair[1], 9), pair[0]))
    return Report(
        target=dataset.plan.name,
        method=pipeline.method,
        rows=len(evidence.labels),
        classes=dict(zip(evidence.classes, np.bincount(evidence.labels[evidence.known]).tolist(), strict=True)),
        diagnosis=replace(diagnosis, warnings=pipeline.warnings),
        evaluation=replace(evaluation, warnings=pipeline.warnings),
        curve=tuple(curve),
        confusion=confusion,
        features=tuple(TopFeature(*pair) for pair in ranked[: queries.MOST_FEATURES] if pair[1] > 1e-9),
        least_certain=tuple(uncertain),
        warnings=pipeline.warnings,
        notes=tuple(message.text for message in pipeline.messages if message.level < logging.WARNING),
        sql=queries.queries(dataset, diagnosis),
        expected=pipeline.expected,
    )


def _evaluate(pipeline: Pipeline, dataset: Dataset, backend: Backend) -> tuple[Evaluation, dict[str, dict[str, int]]]:
    """Return the scores, and the main method's confusion matrix on the same folds."""
    classes = backend.evidence.classes
    counts = np.zeros((len(classes), len(classes)), int)

    def observe(spec: _methods.MethodSpec, truth: Ints, beliefs: Floats) -> None:
        if spec.name == pipeline.method:
            np.add.at(counts, (truth, beliefs.argmax(axis=1)), 1)

    splits = replace(pipeline.options.evaluation, folds=min(_FOLDS, backend.known))
    evaluation = compare(dataset.plan.name, backend.validate(splits), pipeline.methods, splits, observe)
    rows = (dict(zip(classes, row, strict=True)) for row in counts.tolist())
    return evaluation, dict(zip(classes, rows, strict=True))


def _least_certain(pipeline: Pipeline, dataset: Dataset, backend: Backend, fitted: _methods.Fitted) -> list[Uncertain]:
    explain = _methods.supports(pipeline.method, "reasons", pipeline.options.learning.learner)
    found = pipeline.predict(dataset, backend, fitted, explain=explain).frame
    keys, classes, result = len(dataset.plan.rows.key_names), backend.evidence.classes, []
    beliefs = found.iloc[:, keys + 2 :].iloc[:, : len(classes)].to_numpy()
    for row in np.argsort(beliefs.max(axis=1), kind="stable")[:_MOST_UNCERTAIN]:
        first, second = np.argsort(-beliefs[row], kind="stable")[:2]
        key, reasons = ", ".join(found.iloc[[row], :keys].astype("str").iloc[0]), str(found.iloc[row, -1]) * explain
        odds = beliefs[row].tolist()
        result.append(Uncertain(key, classes[first], odds[first], classes[second], odds[second], reasons))
    return result
