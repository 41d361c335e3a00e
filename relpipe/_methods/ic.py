"""Independent classification, which predicts each row from its content alone."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from relpipe import _methods
from relpipe._core import parallel
from relpipe._core.evidence import Evidence, Features, Floats, Ints
from relpipe._core.evidence.folds import Fold
from relpipe._core.evidence.population import population_of
from relpipe._core.options import MethodOptions
from relpipe._learners import ENSEMBLE, LARGE_TREES, SMALL_TREES, find_learner
from relpipe._learners.base import Classifier, Examples, describe, no_neighbors
from relpipe._learners.lightgbm_wrapper import TrialRows
from relpipe._methods.fitted import Fitted
from relpipe._methods.rarity import has_rare_class
from relpipe._validation.out_of_fold import each_fold, joined, out_of_fold
from relpipe._validation.validated import Validated

_FEWEST_BOOSTED_ROWS = 100  # known ones, below which trees are not tried unasked
_MOST_BOOSTED_TREES = 10  # in a round, past which they take too long to be tried unasked
_MOST_BOOSTED_CELLS = 600_000  # known rows times the trees in a round, for the same reason
_MOST_HISTORY_CLASSES = 30  # for the learner of history, which grows trees for each
_BLOCK_CELLS = 10_000_000  # that are copied at once to be scored
_LEAST_BLOCK_ROWS = 1000  # however wide the rows are


@dataclass(frozen=True)
class Independent(Fitted):
    """A fitted classifier that ignores links."""

    model: Classifier
    reads_labels = False  # of other rows, when it predicts

    def infer(self, evidence: Evidence) -> Floats:
        population = population_of(evidence)
        return population.for_hidden(partial(self._from_features, len(evidence.classes)), population.features)

    def predict(self, evidence: Evidence, rows: Ints) -> Floats:
        """Return the predictions for any rows, known or hidden."""
        block_rows = max(_BLOCK_CELLS // (len(evidence.features.number_names) + 1), _LEAST_BLOCK_ROWS)
        blocks = (evidence.features.take(rows[block]) for block in parallel.blocks(len(rows), block_rows))
        return np.concatenate([self._from_features(len(evidence.classes), features) for features in blocks])

    def describe(self) -> list[str]:
        return describe(self.model)

    def _from_features(self, class_count: int, features: Features) -> Floats:
        return self.model.given(features)(np.arange(len(features)), no_neighbors(len(features), class_count))


def fit(evidence: Evidence, options: MethodOptions) -> Independent:
    """Fit the learner on the features of the known rows."""
    learn = find_learner(options.learner, evidence.target.objective)
    return Independent(learn(_examples(evidence, options), options.seed))


def _examples(evidence: Evidence, options: MethodOptions) -> Examples:
    known = evidence.known
    order = evidence.holdout.order
    return Examples(
        evidence.features.take(known),
        evidence.labels[known],
        evidence.classes,
        no_neighbors(len(known), len(evidence.classes)),
        values=_methods.problem_of(evidence).known_numbers(evidence),
        times=order.values[known] if order else None,
        medians=options.medians,
        scored=population_of(evidence).rows_to_score,
    )


def held_out(evidence: Evidence, options: MethodOptions, folds: Sequence[Fold]) -> Validated:
    """Fit the learner without each fold, and predict that fold. This needs no SQL, so the folds run side by side."""

    def predict(training: Evidence, fold: Fold) -> Floats:
        return fit(training, options).predict(training, fold.tested)

    with _quiet_learners():
        return out_of_fold(evidence, folds, predict, in_threads=True)


def fit_and_hold_out(
    evidence: Evidence, options: MethodOptions, folds: Sequence[Fold]
) -> tuple[Independent, Validated]:
    """Return both `fit` and `held_out`, with the fit on all known rows made side by side with those of the folds."""
    if options.learner == ENSEMBLE:
        return _fit_and_hold_out_ensemble(evidence, options, folds)

    def fit_and_predict(training: Evidence, fold: Fold) -> tuple[Independent, Floats]:
        fitted = fit(training, options)
        return fitted, fitted.predict(training, fold.tested)

    hiding_nothing = Fold.of(evidence.known[:0])
    with _quiet_learners():
        (fitted, _), *of_folds = each_fold(evidence, [hiding_nothing, *folds], fit_and_predict, in_threads=True)
    return fitted, joined(evidence, folds, [predictions for _, predictions in of_folds])


def _fit_and_hold_out_ensemble(
    evidence: Evidence, options: MethodOptions, folds: Sequence[Fold]
) -> tuple[Independent, Validated]:
    """The learner of history fits all folds in one go, since they share most of its work."""
    from relpipe._learners.ensemble import fitting  # which a task without history never loads

    known = evidence.known
    training = [np.flatnonzero(~np.isin(known, fold.hidden)) for fold in folds]
    tested = [np.unique(np.searchsorted(known, fold.tested), return_inverse=True) for fold in folds]
    trials = [TrialRows(learned, rows) for learned, (rows, _) in zip(training, tested, strict=True)]
    with _quiet_learners():
        model, of_folds = fitting.fit_and_hold_out(_examples(evidence, options), trials, options.seed)
    predictions = [of_fold[order] for of_fold, (_, order) in zip(of_folds, tested, strict=True)]
    return Independent(model), joined(evidence, folds, predictions)


def learners_to_try(evidence: Evidence, options: MethodOptions) -> list[object]:
    """Return the learner of history, or else the options' learner and perhaps boosted trees."""
    if learns_from_history(evidence, options):
        return [ENSEMBLE]
    if tries_trees_for_rare_class(evidence, options):
        return [options.learner, SMALL_TREES, LARGE_TREES]
    if tries_boosted_trees(evidence, options):
        return [options.learner, "boosted"]
    return [options.learner]


def learns_from_history(evidence: Evidence, options: MethodOptions) -> bool:
    """Return whether the learner of history takes the place of the default one."""
    return options.learner is None and evidence.features.has_history and len(evidence.classes) <= _MOST_HISTORY_CLASSES


def tries_boosted_trees(evidence: Evidence, options: MethodOptions) -> bool:
    """Return whether boosted trees are tried beside the default learner, as they are if they can win and cost little.

    On random folds, a stack's own boosters learn from every known row and leave them nothing to add to its accuracy.
    """
    if options.learner is not None or learns_from_history(evidence, options) or not evidence.features.number_names:
        return False
    can_win = bool(evidence.holdout.folds) or options.metric != "accuracy"
    return can_win and _affords_trees(evidence)


def tries_trees_for_rare_class(evidence: Evidence, options: MethodOptions) -> bool:
    """Return whether a stack tries the trees for a rare class, which then take the place of `boosted`."""
    if options.learner is not None or learns_from_history(evidence, options):
        return False
    return has_rare_class(evidence) and _affords_trees(evidence)


def _affords_trees(evidence: Evidence) -> bool:
    """Return whether the known rows are enough for trees, and few enough that those cost little."""
    trees = _methods.problem_of(evidence).trees_per_round(evidence)
    row_count = len(evidence.known)
    costs_little = trees <= _MOST_BOOSTED_TREES and row_count * trees <= _MOST_BOOSTED_CELLS
    return costs_little and row_count >= _FEWEST_BOOSTED_ROWS


@contextmanager
def _quiet_learners() -> Iterator[None]:
    """Ignore the learners' warnings about data and convergence, since threads would undo each other's filters.

    Deprecations still show.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        warnings.simplefilter("ignore", RuntimeWarning)
        yield
