"""Learners: from one row's features, and aggregates of its neighbors' labels, to class probabilities."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from typing import TYPE_CHECKING, cast

from relpipe._core.checks import check_choice
from relpipe._core.errors import UsageError
from relpipe._core.names import option
from relpipe._core.registry import Objective, Registration

if TYPE_CHECKING:
    from relpipe._learners.base import Learner

# Each module has `fit(examples, seed)`. A learner's abilities limit those of the method that it is in.
LEARNERS = {
    "logistic": Registration("logistic", "linear", "sql", "export", "reasons", "saving"),
    "table": Registration("table", "sql", "reasons", "saving"),
    "naive-bayes": Registration("naive_bayes", "sql", "reasons", "saving"),
    "rbc": Registration("rbc", "sql", "reasons", "saving"),
    "rpt": Registration("rpt", "objects", "reasons", "saving"),
    "c45": Registration("c45", "sql", "reasons", "saving"),
    "svm": Registration("svm", "linear", "sql", "export", "reasons", "saving"),
    "boosted": Registration("boosted", "sql", "export", "reasons", "saving", numbers="regressors.fit_boosted"),
}
SCIKIT_LEARN = Registration("scikit_learn", "sql", numbers="regressors.fit_scikit_learn")
ENSEMBLE = "ensemble"  # no user names it: stacking uses it where there is history
SMALL_TREES = "small-trees"  # nor these two, which stacking uses where a class is rare
LARGE_TREES = "large-trees"
_OTHERS = {
    ENSEMBLE: Registration("ensemble.fitting", numbers="ensemble.fitting.fit"),
    SMALL_TREES: Registration("rare.small"),
    LARGE_TREES: Registration("rare.large"),
}
_DEFAULT = Registration("logistic", numbers="regressors.fit_linear")


def check_learner(learner: object) -> None:
    """Accept None, the name of a learner, or a scikit-learn classifier or regressor."""
    if isinstance(learner, str):
        check_choice("learner", learner, LEARNERS)
    elif learner is not None:
        from sklearn.base import BaseEstimator, is_classifier, is_regressor

        if not (isinstance(learner, BaseEstimator) and (is_classifier(learner) or is_regressor(learner))):
            raise UsageError(
                f"a learner is a name or a scikit-learn classifier or regressor, such as SVC(), and not {learner!r}."
            )


def check_suits(learner: object, objective: Objective) -> None:
    """Refuse a learner of classes for numbers, and the reverse."""
    if learner is None or objective in _objectives_of(learner):
        return
    name = learner_name(learner)
    instead = f"Leave out {option('learner')} for a linear one, or use boosted or a scikit-learn regressor"
    refusals = {
        "classes": f"{name} is a regressor, and the target has classes. Pass a scikit-learn classifier.",
        "numbers": f"the learner {name} has no meaning for numbers. {instead}.",
    }
    raise UsageError(refusals[objective])


def _objectives_of(learner: object) -> Collection[str]:
    if isinstance(learner, str):
        return LEARNERS[learner].abilities
    from sklearn.base import is_regressor

    return ["numbers"] if is_regressor(learner) else ["classes"]


def find_learner(learner: object, objective: Objective = "classes") -> Learner:
    """Return the function that fits a learner. None stands for logistic regression, or for numbers ridge regression."""
    if learner is None:
        return cast("Learner", _DEFAULT.load(__name__, objective))
    if isinstance(learner, str):
        return cast("Learner", (LEARNERS | _OTHERS)[learner].load(__name__, objective))
    return partial(SCIKIT_LEARN.load(__name__, objective), learner)


def is_linear(learner: object) -> bool:
    """Return whether a learner of classes gives a `LinearModel`, as the default one does."""
    return learner is None or "linear" in LEARNERS.get(learner_name(learner) or "", SCIKIT_LEARN).abilities


def needs_objects(learner: object) -> bool:
    """Return whether a learner reads `Features.objects`, which are fetched only then."""
    return isinstance(learner, str) and learner in LEARNERS and "objects" in LEARNERS[learner].abilities


def learner_name(learner: object) -> str | None:
    """Return a learner's name, which for a scikit-learn classifier is that of its class."""
    return learner if learner is None or isinstance(learner, str) else type(learner).__name__
