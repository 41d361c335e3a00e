"""Gathering all that the report shows."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from relpipe._analysis import statistics
from relpipe._analysis.diagnosis import diagnose
from relpipe._analysis.evaluation import comparison
from relpipe._analysis.evaluation.curve import learning_curve
from relpipe._analysis.evaluation.results import Evaluation, Point
from relpipe._api import steps
from relpipe._api.calls import keep_workspace, opened, single_threaded_blas
from relpipe._core import log
from relpipe._core.evidence import Evidence, Floats, Ints
from relpipe._core.files import check_folder
from relpipe._core.options import EvaluationOptions, FilePath, LearningKeywords, MethodOptions, SourceOptions, as_tuple
from relpipe._graph.dataset import Dataset
from relpipe._reporting.report import page, queries
from relpipe._reporting.report.results import Report, TopFeature, Uncertain

_MOST_UNCERTAIN = 10
_FOLDS = 5


def report(
    source: object,
    target: str,
    *,
    output: FilePath | None = None,
    method: str = "auto",
    methods: str | Sequence[str] = ("ic", "drn", "ica"),
    learner: Any = None,
    seed: int = 0,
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

    `method` makes the predictions, and is compared with `methods`. With `output`, the page is also saved there.
    """
    task_options, method_options = steps.checked(method, learner, seed, {**options, "rules": None})
    method_options = replace(method_options, rules=options.get("rules"))
    entries = comparison.parse_entries([*as_tuple(methods), method], method_options)
    steps.check_rules([entry.method for entry in entries], method_options)
    with (
        log.recorded([]) as said,
        opened(
            source, SourceOptions(schema, ignore, encoding, engine, threads, memory_limit, master, max_collect)
        ) as catalog,
    ):
        if output is not None:
            check_folder(Path(output).expanduser())
            catalog.refuse_to_overwrite(Path(output).expanduser())
        dataset = Dataset(catalog, target, task_options)
        keep_workspace(workspace, catalog, dataset)
        evidence = dataset.evidence_for([entry.method for entry in entries], method_options)
        with single_threaded_blas():
            diagnosis = diagnose.diagnose(dataset, method_options, "independence")
            evaluation, confusion, curve = _validated(dataset.name, evidence, entries, method, seed)
        uncertain = _least_certain(dataset, evidence, method, method_options) if len(evidence.hidden) else []
        ranked = sorted(statistics.relevance(dataset).items(), key=lambda each: (-round(each[1], 9), each[0]))
        sql = queries.queries(dataset, diagnosis)
        sql |= {
            f"attribute {it.name}": queries.of_attribute(dataset, it.name)
            for it in diagnosis.attributes[: queries.MOST_TABLES]
        }
    warnings = log.warnings_in(said)
    found = Report(
        dataset.name,
        method,
        len(evidence.labels),
        dict(zip(evidence.classes, np.bincount(evidence.labels[evidence.known]).tolist(), strict=True)),
        replace(diagnosis, warnings=warnings),
        replace(evaluation, warnings=warnings),
        tuple(curve),
        confusion,
        tuple(TopFeature(*each) for each in ranked[: queries.MOST_FEATURES] if each[1] > 1e-9),
        tuple(uncertain),
        warnings,
        tuple(each.text for each in said if each.level < logging.WARNING),
        sql,
    )
    found = replace(found, html=page.render(found, dataset.plan))
    if output is not None:
        found.save(output)
        log.note(f"Wrote {output}.")
    return found


def _validated(
    target: str, evidence: Evidence, entries: Sequence[comparison.Entry], method: str, seed: int
) -> tuple[Evaluation, dict[str, dict[str, int]], list[Point]]:
    """The scores, the confusion matrix of `method` on the same folds, and the curve."""
    classes = evidence.classes
    counts = np.zeros((len(classes), len(classes)), int)

    def observe(entry: comparison.Entry, truth: Ints, beliefs: Floats) -> None:
        if entry.name == method:
            np.add.at(counts, (truth, beliefs.argmax(axis=1)), 1)

    protocol = EvaluationOptions(folds=min(_FOLDS, len(evidence.known)))
    evaluation = comparison.cross_validate(target, evidence, entries, protocol, seed, observe=observe)
    confusion = {name: dict(zip(classes, row, strict=True)) for name, row in zip(classes, counts.tolist(), strict=True)}
    return evaluation, confusion, learning_curve(evidence, entries, seed)


def _least_certain(dataset: Dataset, evidence: Evidence, method: str, method_options: MethodOptions) -> list[Uncertain]:
    rows, explain, classes = (
        steps.Unlabeled(dataset),
        not steps.is_foreign(method, method_options.learner),
        evidence.classes,
    )
    found = rows.predicted(steps.learn(evidence, method, method_options), evidence, method, explain=explain)
    beliefs = found.iloc[:, rows.keys.shape[1] + 2 :].iloc[:, : len(classes)].to_numpy()
    result = []
    for row in np.argsort(beliefs.max(axis=1), kind="stable")[:_MOST_UNCERTAIN]:
        first, second = np.argsort(-beliefs[row], kind="stable")[:2]
        key, reasons = ", ".join(rows.keys.iloc[[row]].astype("str").iloc[0]), str(found.iloc[row, -1]) * explain
        odds = beliefs[row].tolist()
        result.append(Uncertain(key, classes[first], odds[first], classes[second], odds[second], reasons))
    return result
