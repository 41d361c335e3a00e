"""Independent classification, which predicts each row from its content alone."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from relpipe._core import parallel
from relpipe._core.evidence import Evidence, Features, Floats, Ints
from relpipe._core.evidence.population import population_of
from relpipe._core.options import MethodOptions
from relpipe._learners import ENSEMBLE, find_learner
from relpipe._learners.base import Classifier, Examples, describe, no_neighbors
from relpipe._methods.fitted import Fitted

_MOST_BOOSTED_CLASSES, _FEWEST_BOOSTED, _MOST_BOOSTED = 10, 100, 600_000  # the last is known rows times classes
_MOST_ENSEMBLE_CLASSES = 30
_BLOCK_CELLS = 10_000_000  # that are copied at once to be scored


@dataclass(frozen=True)
class Independent(Fitted):
    """A fitted classifier that ignores links."""

    model: Classifier
    reads_labels = False  # of other rows, when it predicts

    def infer(self, evidence: Evidence) -> Floats:
        everyone = population_of(evidence)
        return everyone.for_hidden(partial(self._of, len(evidence.classes)), everyone.features)

    def predict(self, evidence: Evidence, rows: Ints) -> Floats:
        """Return the predictions for any rows, known or hidden."""
        size = max(_BLOCK_CELLS // (len(evidence.features.number_names) + 1), 1000)
        blocks = (evidence.features.take(rows[it]) for it in parallel.blocks(len(rows), size))
        return np.concatenate([self._of(len(evidence.classes), it) for it in blocks])

    def _of(self, classes: int, features: Features) -> Floats:
        return self.model.given(features)(np.arange(len(features)), no_neighbors(len(features), classes))

    def describe(self) -> list[str]:
        return describe(self.model)


def learners_to_try(evidence: Evidence, options: MethodOptions) -> list[object]:
    """Return the options' learner and, where they can win and cost little, boosted trees.

    On random folds, a stack's own boosters learn from every known row and leave them nothing to add to its accuracy.
    History has a learner of its own, which replaces both.
    """
    if options.learner is None and evidence.features.has_history and len(evidence.classes) <= _MOST_ENSEMBLE_CLASSES:
        return [ENSEMBLE]
    classes = len(evidence.classes) if evidence.values is None else _MOST_BOOSTED_CLASSES  # numbers take more rounds
    may_win = bool(evidence.holdout.folds) or options.metric != "accuracy"
    affordable = classes <= _MOST_BOOSTED_CLASSES and _FEWEST_BOOSTED <= len(evidence.known) <= _MOST_BOOSTED / classes
    boosts = options.learner is None and may_win and affordable and bool(evidence.features.number_names)
    return [options.learner, *["boosted"] * boosts]


def fit(evidence: Evidence, options: MethodOptions) -> Independent:
    """Fit the learner on the features of the known rows."""
    known = evidence.known
    order = evidence.holdout.order
    examples = Examples(
        evidence.features.take(known),
        evidence.labels[known],
        evidence.classes,
        no_neighbors(len(known), len(evidence.classes)),
        values=None if evidence.values is None else evidence.values[known],
        times=order.values[known] if order else None,
        medians=options.medians,
        scored=population_of(evidence).rows_to_score,
    )
    learn = find_learner(options.learner, evidence.target.objective)
    return Independent(learn(examples, options.seed))
