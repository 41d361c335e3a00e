"""Running methods side by side on the same hidden rows."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from relpipe import _methods
from relpipe._analysis.evaluation.results import Comparison, Evaluation, MethodScores
from relpipe._analysis.evaluation.significance import Estimate, holm, t_test
from relpipe._core import log
from relpipe._core.errors import UsageError
from relpipe._core.evidence import HIDDEN, Evidence, Floats, Ints
from relpipe._core.names import counted, listed
from relpipe._core.options import EvaluationOptions, MethodOptions, as_tuple, check_choice
from relpipe._learners import check_learner, find_learner
from relpipe._task.scores import F1, score
from relpipe._task.splits import Split, make_splits
from relpipe._task.trials import prepare


@dataclass(frozen=True)
class Entry:
    """One entry of --methods, such as ic:rpt."""

    name: str
    method: str
    method_options: MethodOptions


def parse_entries(methods: str | Sequence[str], method_options: MethodOptions) -> list[Entry]:
    """The majority baseline comes first unless it is listed."""
    names = [name.strip() for group in as_tuple(methods) for name in group.split(",") if name.strip()]
    if not names:
        raise UsageError("--methods is empty. List some, as in --methods ic,drn,ica.")
    entries = []
    for name in dict.fromkeys(names if "majority" in names else ["majority", *names]):
        method, _, learner = name.partition(":")
        check_choice("method", method, _methods.METHODS)
        own = replace(method_options, learner=learner) if learner else method_options
        check_learner(own.learner)
        entries.append(Entry(name, method, own))
    return entries


Scores = dict[str, list[dict[str, float]]]  # by entry, for each split
Observer = Callable[[Entry, Ints, Floats], None]  # gets the truth and the beliefs of each trial


def cross_validate(
    target: str,
    evidence: Evidence,
    entries: Sequence[Entry],
    options: EvaluationOptions,
    seed: int,
    by: Floats | None = None,
    observe: Observer | None = None,
) -> Evaluation:
    repeats = [make_splits(evidence, options, by, (seed + number) % 2**32) for number in range(options.repeats)]
    sizes = np.bincount(evidence.labels[evidence.known])
    if rare := [name for name, size in zip(evidence.classes, sizes, strict=True) if size < len(repeats[0])]:
        log.warn(f"Fewer rows than folds have the class {listed(rare)}, so scores on it say little.")
    if options.split_by and options.repeats > 1 and not options.known:
        log.note(f"Every repeat has the same {options.split} splits, so without --known it adds nothing.")
    return compare(target, evidence, entries, repeats, options, seed, observe)


def compare(
    target: str,
    evidence: Evidence,
    entries: Sequence[Entry],
    repeats: Sequence[Sequence[Split]],
    options: EvaluationOptions,
    seed: int,
    observe: Observer | None = None,
) -> Evaluation:
    sizes, splits = np.bincount(evidence.labels[evidence.known]), list(itertools.chain(*repeats))
    scores, choices = _run(evidence, entries, splits, options.known, positive_class(sizes), seed, observe)

    def labeled(side: str) -> int:
        return sum(int(np.count_nonzero(evidence.labels[getattr(each, side)] != HIDDEN)) for each in splits)

    ratio = labeled("test") / labeled("train")
    return tabulate(target, evidence.classes, sizes, scores, choices, options, len(repeats), ratio)


def positive_class(sizes: Ints) -> int | None:
    return int(sizes[1] <= sizes[0]) if len(sizes) == 2 else None


def tabulate(
    target: str,
    classes: Sequence[str],
    sizes: Ints,
    scores: Sequence[Scores],
    choices: dict[str, Counter[str]],
    options: EvaluationOptions,
    repeats: int,
    ratio: float,
) -> Evaluation:
    """`ratio` is that of test rows to training rows."""
    positive, first = positive_class(sizes), next(iter(choices))
    splits = len(scores[0][first])
    unranked = [sum("roc_auc" not in each for each in found[first]) for found in scores]
    if positive is not None and any(unranked):
        log.warn(
            f"ROC AUC and average precision leave out {max(unranked)} of {counted(splits, 'split')}, where the "
            "test rows have one class."
        )
    # Periods are the only splits whose training rows do not overlap.
    overlap = ratio if options.test == "corrected" and options.split != "temporal" else 0

    def estimate(values: Floats) -> Estimate:
        """Repeats of the same groups or periods are no new evidence."""
        return t_test(values.reshape(repeats, -1).mean(axis=0) if options.split_by else values, overlap)

    results, comparisons = [], []
    for found in scores:
        accuracy = {name: np.array([each["accuracy"] for each in its]) for name, its in found.items()}
        known = round(float(np.mean([each["known"] for each in found[first]])), 1)
        results += [_result(name, known, its, choices[name], estimate(accuracy[name])) for name, its in found.items()]
        for against, name in itertools.combinations(found, 2):
            it = estimate(accuracy[name] - accuracy[against])
            comparisons.append(Comparison(name, against, known, it.mean, it.p_value, it.low, it.high))
    if options.test == "corrected":
        corrected = holm([each.p_value for each in comparisons])
        comparisons = [replace(each, p_value=p_value) for each, p_value in zip(comparisons, corrected, strict=True)]
    return Evaluation(
        target,
        int(sizes.sum()),
        splits // repeats,
        None if positive is None else classes[positive],
        tuple(results),
        tuple(comparisons),
        (),
        options.split,
        repeats,
        options.test,
        bool(options.known),
    )


def _run(
    evidence: Evidence,
    entries: Sequence[Entry],
    splits: Sequence[Split],
    shares: Sequence[float],
    positive: int | None,
    seed: int,
    observe: Observer | None = None,
) -> tuple[list[Scores], dict[str, Counter[str]]]:
    """The scores for each known share, and what auto chose."""
    scores: list[Scores] = [{entry.name: [] for entry in entries} for _ in range(len(shares) or 1)]
    choices = {entry.name: Counter[str]() for entry in entries}
    for entry in entries:
        _methods.load(entry.method)  # now, so that no method's time includes an import
        find_learner(entry.method_options.learner)
    with log.bars.get()("Evaluating", len(splits) * len(entries)) as advance:
        for number, split in enumerate(splits):
            training, trials = prepare(evidence, split, shares, seed + number)
            for entry in entries:
                began = time.perf_counter()
                fitted = _methods.fit(entry.method, training, entry.method_options)
                fitting = time.perf_counter() - began
                choices[entry.name].update(filter(None, [_methods.chosen(fitted)]))
                for trial, found in zip(trials, scores, strict=True):
                    began = time.perf_counter()
                    beliefs = fitted.infer(trial.evidence)[trial.scored]
                    facts = {"seconds": fitting + time.perf_counter() - began, "known": trial.known}
                    found[entry.name].append(score(trial.truth, beliefs, positive) | facts)
                    if observe:
                        observe(entry, trial.truth, beliefs)
                advance()
    return scores, choices


def _result(
    name: str, known: float, scores: list[dict[str, float]], choices: Counter[str], accuracy: Estimate
) -> MethodScores:
    def mean(measure: str) -> float | None:
        values = [each[measure] for each in scores if measure in each]
        return float(np.mean(values)) if values else None

    by_class = sorted({measure for each in scores for measure in each if measure.startswith(F1)})
    macro_f1 = float(np.mean([mean(each) or 0.0 for each in by_class]))
    log_loss, seconds = (mean(each) or 0.0 for each in ("log_loss", "seconds"))
    chosen = choices.most_common(1)[0][0] if choices else None
    ranking = mean("roc_auc"), mean("average_precision")
    return MethodScores(
        name, chosen, known, accuracy.mean, macro_f1, log_loss, seconds, *ranking, accuracy.standard_error
    )
