"""Cross-validation where the rows stay in the engine. Each fold is hidden whole, and scored on its sampled rows."""

import time
from collections import Counter
from collections.abc import Sequence

import numpy as np

from relpipe import _methods
from relpipe._analysis.evaluation.comparison import Entry, Scores, positive_class, tabulate
from relpipe._analysis.evaluation.results import Evaluation
from relpipe._backends.sql import methods
from relpipe._backends.sql.evidence import SqlEvidence
from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.options import EvaluationOptions
from relpipe._task.scores import score


def obstacle(entries: Sequence[Entry], options: EvaluationOptions) -> str | None:
    if options.split != "kfold" or options.known:
        return "--known" if options.known else f"--split {options.split}"
    return next(filter(None, (methods.obstacle(each.method, each.method_options) for each in entries)), None)


def cross_validate(tables: SqlEvidence, entries: Sequence[Entry], options: EvaluationOptions, seed: int) -> Evaluation:
    sample, positive, folds = tables.sample, positive_class(tables.members), options.folds
    scores: Scores = {entry.name: [] for entry in entries}
    choices = {entry.name: Counter[str]() for entry in entries}
    for number in log.track(range(options.repeats * folds), "Evaluating"):
        rows = tables.fold(number % folds, folds, seed + number // folds)
        tested = tables.sampled_among(rows)
        if len(tested) in (0, len(sample.positions)):
            raise DataError(f"too few labels are known for {folds} folds. Lower --folds, or raise --max-collect.")
        with tables.scratch.passing():
            trial, truth = tables.hiding(rows), sample.evidence.labels[np.searchsorted(sample.positions, tested)]
            known, scored = 100 * float(trial.members.sum() / tables.members.sum()), tables.rows_at(tested)
            for entry in entries:
                began = time.perf_counter()
                fitted = methods.fit(entry.method, trial, entry.method_options)
                beliefs = trial.fetched(methods.infer(fitted, trial), scored)
                choices[entry.name].update(filter(None, [_methods.chosen(fitted)]))
                facts = {"seconds": time.perf_counter() - began, "known": known}
                scores[entry.name].append(score(truth, beliefs, positive) | facts)
    about = tables.dataset.name, sample.evidence.classes, tables.members
    return tabulate(*about, [scores], choices, options, options.repeats, 1 / (folds - 1))
