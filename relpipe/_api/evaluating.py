"""Scoring methods on known rows."""

import numbers
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from relpipe._analysis.evaluation import comparison, in_sql
from relpipe._analysis.evaluation.results import Evaluation
from relpipe._api import steps
from relpipe._api.calls import keep_workspace, opened, single_threaded_blas
from relpipe._api.in_sql import is_needed, note_limits
from relpipe._backends.sql.evidence import to_learn_from
from relpipe._backends.sql.methods import METHODS
from relpipe._core import log, parallel
from relpipe._core.errors import QualityError, UsageError
from relpipe._core.options import (
    EvaluationOptions,
    FilePath,
    LearningKeywords,
    MethodOptions,
    SourceOptions,
    TaskOptions,
    check_known,
    percentages,
    pick,
)
from relpipe._graph.dataset import Dataset


def evaluate(
    source: object,
    target: str,
    *,
    methods: str | Sequence[str] = ("ic", "drn", "ica"),
    folds: int = 5,
    split: str = "kfold",
    split_by: str | None = None,
    repeats: int = 1,
    known: str | float | Sequence[float] | None = None,
    test: str = "corrected",
    min_accuracy: float | None = None,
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
) -> Evaluation:
    """Score methods side by side, and the majority baseline, on the same hidden rows.

    Each fold's labels are hidden in turn; its rows keep their content and their links. With `known` percentages, they
    instead form their own graph, and that share of their labels is revealed. docs/evaluating.md describes the splits.

    Raises a `QualityError` if none of the methods reaches `min_accuracy`.
    """
    check_known(options, LearningKeywords.__annotations__)
    if min_accuracy is not None and not (isinstance(min_accuracy, numbers.Real) and 0 <= min_accuracy <= 1):
        raise UsageError(f"--min-accuracy takes a share from 0 to 1, such as 0.85, not {min_accuracy!r}.")
    protocol = EvaluationOptions(split, split_by, folds, repeats, percentages(known), test)
    task_options, method_options = (
        pick(TaskOptions, options),
        pick(MethodOptions, {**options, "learner": learner, "seed": seed}),
    )
    entries = comparison.parse_entries(methods, method_options)
    steps.check_rules([entry.method for entry in entries], method_options)
    reading, evaluation = (
        SourceOptions(schema, ignore, encoding, engine, threads, memory_limit, master, max_collect),
        None,
    )
    with log.recorded([]) as said:
        with opened(source, reading) as catalog:
            dataset = Dataset(catalog, target, task_options)
            keep_workspace(workspace, catalog, dataset)
            if is_needed(dataset, in_sql.obstacle(entries, protocol)):
                with to_learn_from(dataset, seed) as tables, single_threaded_blas():
                    note_limits(tables, METHODS if any(it.method == "auto" for it in entries) else ())
                    evaluation = in_sql.cross_validate(tables, entries, protocol, seed)
                features, kinds = tables.sample.evidence.features, tables.graph.kinds
            else:
                evidence = dataset.evidence_for([entry.method for entry in entries], method_options)
                by = None if split_by is None else dataset.split_values(split_by, ordered=split == "temporal")
                features, kinds = evidence.features, evidence.kinds
        for entry in entries:
            steps.note_if_idle(features, kinds, entry.method, entry.method_options)
        with single_threaded_blas(), parallel.limited(catalog.options.threads):
            evaluation = evaluation or comparison.cross_validate(dataset.name, evidence, entries, protocol, seed, by)
    evaluation = replace(evaluation, warnings=log.warnings_in(said))
    if min_accuracy is not None:
        _check_quality(evaluation, min_accuracy)
    return evaluation


def _check_quality(evaluation: Evaluation, least: float) -> None:
    """The baseline does not count beside others: a method that falls below it is just what must not pass."""
    results = [each for each in evaluation.results if each.method != "majority"] or evaluation.results
    for known in dict.fromkeys(each.known for each in results):
        best = max((each for each in results if each.known == known), key=lambda each: each.accuracy)
        if best.accuracy < least - 1e-12:
            raise QualityError(
                f"the best accuracy, {best.accuracy:.4f} by {best.method} with {known:g}% known, is below "
                f"--min-accuracy {least:g}.",
                evaluation,
            )
