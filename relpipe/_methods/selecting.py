"""Selecting features and paths before a method is fitted. Only the known rows count, so it is safe inside a fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from relpipe import _methods
from relpipe._core.checks import feature_count
from relpipe._core.evidence import Evidence, Floats, Ints, Values
from relpipe._core.evidence.folds import Fold
from relpipe._core.options import MethodOptions
from relpipe._learners.selection import mrmr
from relpipe._learners.selection.levels import Levels
from relpipe._methods.fitted import Step
from relpipe._methods.relevance import relevant_relations
from relpipe._validation.comparison import CLEAR, has_lower_loss
from relpipe._validation.folds import folds_to_compare
from relpipe._validation.out_of_fold import each_fold, joined, out_of_fold
from relpipe._validation.validated import Validated

_SHARES = ("1%", "5%", "10%", "20%", "35%", "50%")  # of the features, that `features="auto"` tries
_MOST_TRIED = 2000  # features
_QUICK_METHODS = ("ic", "drn", "wvrn")  # these judge a selection themselves


@dataclass(frozen=True)
class Selection:
    """The features and paths that are kept."""

    columns: Ints | None  # None keeps all
    paths: tuple[str, ...] | None
    options: MethodOptions  # for what is left: nothing more to select, and perhaps another aggregate

    def of(self, evidence: Evidence) -> Evidence:
        kept = evidence.only(self.columns, self.paths)
        return kept if self.columns is None else replace(kept, features=replace(kept.features, texts=()))

    def notes(self, evidence: Evidence) -> list[str]:
        """Say what was kept."""
        said = []
        if self.columns is not None:
            total = len(evidence.features.names)
            said.append(f"Kept {len(self.columns):,} of {total:,} features." if len(self.columns) else NOTHING_TO_PICK)
        if self.paths is not None:
            dropped = ", ".join(name for name in evidence.paths if name not in self.paths) or "none"
            how = f" by {self.options.aggregate}" if self.options.aggregate else ""
            said.append(f"Paths followed{how}: {', '.join(self.paths) or 'none'}. Dropped as no help: {dropped}.")
        return said


NOTHING_TO_PICK = "Nothing to pick: no content feature varies among the known rows."


@dataclass(frozen=True)
class Selected(Step):
    """A method that was fitted on a selection, and applies it to any evidence."""

    selection: Selection

    def infer(self, evidence: Evidence) -> Floats:
        return self.fitted.infer(self.inner_evidence(evidence))

    def inner_evidence(self, evidence: Evidence) -> Evidence:
        return self.selection.of(evidence)

    def notes(self, evidence: Evidence) -> list[str]:
        return self.selection.notes(evidence)


def fit(method: str, evidence: Evidence, options: MethodOptions) -> Selected:
    """Select features and paths, and fit a method on them."""
    selection = select(method, evidence, options)
    return Selected(_methods.fit(method, selection.of(evidence), selection.options), selection)


def resolve_feature_count(method: str, evidence: Evidence, options: MethodOptions) -> MethodOptions:
    """Replace `features="auto"` by a count: that with the lowest validated loss, of those that add no errors."""
    if options.features != "auto":
        return options
    total = len(evidence.features.names)
    counts = sorted({min(feature_count(share, total), _MOST_TRIED) for share in _SHARES})
    counts = [count for count in counts if count < total]
    folds = folds_to_compare(evidence, options.seed)
    if not counts or not folds:
        return replace(options, features=total or None)
    judge = _judge_for(_methods.problem_of(evidence).judge_of_feature_counts(method), evidence)
    predict = partial(_predict, judge, _without_selection(options))

    def try_counts(training: Evidence, fold: Fold) -> dict[int, Floats]:
        ranked = mrmr.rank_content(training, counts[-1], options.selection).columns
        with_fewer = {count: predict(training.only(ranked[:count]), fold) for count in counts}
        return {total: predict(training, fold), **with_fewer}

    by_fold = each_fold(evidence, folds, try_counts)
    runs = {count: joined(evidence, folds, [tried[count] for tried in by_fold]) for count in [total, *counts]}
    errors = {count: _mean(evidence.target.errors, run) for count, run in runs.items()}
    harmless = [count for count in runs if errors[count] <= errors[total]]
    return replace(options, features=min(harmless, key=lambda count: _mean(evidence.target.losses, runs[count])))


def select(method: str, evidence: Evidence, options: MethodOptions) -> Selection:
    """Select the features and paths that the options ask for, of those that the method reads."""
    options = resolve_feature_count(method, evidence, options)
    total = len(evidence.features.names)
    columns = None
    if options.features is not None and _methods.supports(method, "content"):
        count = feature_count(options.features, total)
        columns = np.arange(total) if count >= total else mrmr.rank_content(evidence, count, options.selection).columns
    if not options.select_links or not _methods.supports(method, "links"):
        return Selection(columns, None, _without_selection(options))
    return Selection(columns, *_select_links(method, evidence.only(columns), _without_selection(options)))


def rank_links(evidence: Evidence) -> dict[tuple[str, str], float]:
    """Rank each path and aggregate by the mean mutual information between the class and the aggregate's columns."""
    labels = evidence.labels[evidence.known]
    information = {}
    for path, (relation, *_) in evidence.paths.items():
        for aggregate, columns in _methods.problem_of(evidence).neighbor_aggregates(evidence, relation).items():
            levels = Levels.of(sparse.csr_array(columns.round(9)))
            information[path, aggregate] = float(mrmr.relevance_to(labels, levels).mean())
    ranked = sorted(information, key=lambda pair: (-round(information[pair], 11), pair))
    return {pair: information[pair] for pair in ranked}


def _select_links(method: str, evidence: Evidence, options: MethodOptions) -> tuple[tuple[str, ...], MethodOptions]:
    """Try the paths in order of rank, and keep each that clearly lowers the held-out loss. Then try an aggregate."""
    folds = folds_to_compare(evidence, options.seed)
    if not folds:
        return tuple(evidence.paths), options
    followed = {evidence.relations[relation].name for relation in relevant_relations(evidence)}
    ranked = [(path, aggregate) for path, aggregate in rank_links(evidence) if path in followed]
    judge = _judge_for(method, evidence)

    def validate(paths: Sequence[str], tried: MethodOptions) -> Validated:
        return out_of_fold(evidence.only(paths=paths), folds, partial(_predict, judge, tried))

    kept: tuple[str, ...] = ()
    best = validate(kept, options)
    for path in dict.fromkeys(path for path, _ in ranked):
        with_path = validate([*kept, path], options)
        if has_lower_loss(evidence.target.losses, with_path, best, CLEAR):
            kept += (path,)
            best = with_path
    if not kept or options.aggregate is not None or not _methods.supports(method, "aggregate"):
        return kept, options
    best_aggregate = next(aggregate for path, aggregate in ranked if path in kept)
    if best_aggregate == _methods.problem_of(evidence).usual_aggregate:
        return kept, options
    with_aggregate = replace(options, aggregate=best_aggregate)
    is_better = has_lower_loss(evidence.target.losses, validate(kept, with_aggregate), best, CLEAR)
    return kept, with_aggregate if is_better else options


def _without_selection(options: MethodOptions) -> MethodOptions:
    return replace(options, features=None, select_links=False)


def _judge_for(method: str, evidence: Evidence) -> str:
    """Return the method that is run to judge a selection for another, which may be too slow to run so often."""
    return method if method in _QUICK_METHODS else _methods.problem_of(evidence).link_method


def _predict(method: str, options: MethodOptions, training: Evidence, fold: Fold) -> Floats:
    return _methods.infer_rows(_methods.fit(method, training, options), training, fold.tested)


def _mean(measure: Callable[[Values, Floats], Floats], run: Validated) -> float:
    return round(run.mean(measure(run.truth, run.predictions)), 9)
