"""Running methods side by side on the same hidden rows."""

import itertools
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from relpipe import _methods, _notes
from relpipe._errors import UsageError
from relpipe._evaluation.results import Comparison, Evaluation, Result
from relpipe._evaluation.scores import score
from relpipe._evaluation.significance import corrected_t_test, holm
from relpipe._evidence import Evidence
from relpipe._learners import check_learner, find_learner
from relpipe._methods.folds import stratified_folds
from relpipe._names import listed
from relpipe._options import Settings, as_tuple, check_choice


@dataclass
class Entry:
    """One entry of --methods, such as ic:rpt, and its scores so far."""

    name: str
    method: str
    settings: Settings
    scores: list[dict[str, float]] = field(default_factory=list)
    choices: Counter[str] = field(default_factory=Counter)

    def mean(self, measure: str) -> float | None:
        values = [fold[measure] for fold in self.scores if measure in fold]
        return float(np.mean(values)) if values else None


def parse_entries(methods: str | Sequence[str], settings: Settings) -> list[Entry]:
    """The majority baseline comes first unless it is listed."""
    names = [name.strip() for group in as_tuple(methods) for name in group.split(",") if name.strip()]
    if not names:
        raise UsageError("--methods is empty. List some, as in --methods ic,drn,ica.")
    entries = []
    for name in dict.fromkeys(names if "majority" in names else ["majority", *names]):
        method, _, learner = name.partition(":")
        check_choice("method", method, _methods.METHODS)
        own = replace(settings, learner=learner) if learner else settings
        check_learner(own.learner)
        entries.append(Entry(name, method, own))
    return entries


def cross_validate(target: str, evidence: Evidence, entries: Sequence[Entry], folds: int, seed: int) -> Evaluation:
    parts = stratified_folds(evidence, folds, seed)
    sizes = np.bincount(evidence.labels[evidence.known])
    if rare := [name for name, size in zip(evidence.classes, sizes, strict=True) if size < len(parts)]:
        _notes.warn(f"Fewer rows than folds have the class {listed(rare)}, so scores on it say little.")
    positive = int(sizes[1] <= sizes[0]) if len(sizes) == 2 else None
    for entry in entries:
        _methods.load(entry.method)  # now, so that no method's time includes an import
        find_learner(entry.settings.learner)
    for part, entry in _notes.track(list(itertools.product(parts, entries)), "Evaluating"):
        trial = evidence.hiding(part)
        began = time.perf_counter()
        fitted = _methods.fit(entry.method, trial, entry.settings)
        beliefs = fitted.infer(trial)[np.searchsorted(trial.hidden, part)]
        seconds = time.perf_counter() - began
        entry.scores.append(score(evidence.labels[part], beliefs, positive) | {"seconds": seconds})
        entry.choices.update(filter(None, [_methods.chosen(fitted)]))

    known = round(100 * (1 - 1 / len(parts)), 1)
    pairs = [(later, earlier) for earlier, later in itertools.combinations(entries, 2)]
    differences = [
        np.array([a["accuracy"] - b["accuracy"] for a, b in zip(x.scores, y.scores, strict=True)]) for x, y in pairs
    ]
    p_values = holm([corrected_t_test(each, 1 / (len(parts) - 1)) for each in differences])
    comparisons = tuple(
        Comparison(entry.name, against.name, known, float(difference.mean()), p_value)
        for (entry, against), difference, p_value in zip(pairs, differences, p_values, strict=True)
    )
    results = tuple(_result(entry, known) for entry in entries)
    positive_class = None if positive is None else evidence.classes[positive]
    return Evaluation(target, len(evidence.known), len(parts), positive_class, results, comparisons, ())


def _result(entry: Entry, known: float) -> Result:
    accuracy, macro_f1, log_loss, seconds = (
        entry.mean(each) or 0.0 for each in ("accuracy", "macro_f1", "log_loss", "seconds")
    )
    chosen = entry.choices.most_common(1)[0][0] if entry.choices else None
    return Result(
        entry.name,
        chosen,
        known,
        accuracy,
        macro_f1,
        log_loss,
        seconds,
        entry.mean("roc_auc"),
        entry.mean("average_precision"),
    )
