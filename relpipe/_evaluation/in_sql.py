"""Cross-validation where the rows stay in the engine. Each fold is hidden whole, and scored on its sampled rows."""

import time
from collections import Counter
from collections.abc import Sequence

import numpy as np

from relpipe import _methods, _notes
from relpipe._errors import DataError
from relpipe._evaluation.comparing import Entry, Scores, positive_class, tabulate
from relpipe._evaluation.results import Evaluation
from relpipe._evaluation.scores import score
from relpipe._options import Protocol
from relpipe._rounds import methods
from relpipe._rounds.evidence import Tables


def obstacle(entries: Sequence[Entry], protocol: Protocol) -> str | None:
    if protocol.split != "kfold" or protocol.known:
        return "--known" if protocol.known else f"--split {protocol.split}"
    return next(filter(None, (methods.obstacle(each.method, each.settings) for each in entries)), None)


def cross_validate(tables: Tables, entries: Sequence[Entry], protocol: Protocol, seed: int) -> Evaluation:
    sample, positive, folds = tables.sample, positive_class(tables.members), protocol.folds
    scores: Scores = {entry.name: [] for entry in entries}
    choices = {entry.name: Counter[str]() for entry in entries}
    for number in _notes.track(range(protocol.repeats * folds), "Evaluating"):
        rows = tables.fold(number % folds, folds, seed + number // folds)
        tested = tables.sampled_among(rows)
        if len(tested) in (0, len(sample.positions)):
            raise DataError(f"too few labels are known for {folds} folds. Lower --folds, or raise --max-collect.")
        with tables.scratch.passing():
            trial, truth = tables.hiding(rows), sample.evidence.labels[np.searchsorted(sample.positions, tested)]
            known, scored = 100 * float(trial.members.sum() / tables.members.sum()), tables.rows_at(tested)
            for entry in entries:
                began = time.perf_counter()
                fitted = methods.fit(entry.method, trial, entry.settings)
                beliefs = trial.fetched(methods.infer(fitted, trial), scored)
                choices[entry.name].update(filter(None, [_methods.chosen(fitted)]))
                facts = {"seconds": time.perf_counter() - began, "known": known}
                scores[entry.name].append(score(truth, beliefs, positive) | facts)
    about = tables.task.name, sample.evidence.classes, tables.members
    return tabulate(*about, [scores], choices, protocol, protocol.repeats, 1 / (folds - 1))
