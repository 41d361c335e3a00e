"""Learners: from one row's features, and aggregates of its neighbors' labels, to class probabilities."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, cast

from relpipe._core.checks import check_choice
from relpipe._core.errors import UsageError
from relpipe._core.registry import Registration

if TYPE_CHECKING:
    from relpipe._learners.base import Learner

# Each module has `fit(examples, seed)`. A learner's abilities limit those of the method that it is in.
LEARNERS = {
    "logistic": Registration("logistic", "sql", "export", "reasons", "saving"),
    "table": Registration("table", "reasons", "saving"),
    "naive-bayes": Registration("naive_bayes", "reasons", "saving"),
    "rbc": Registration("rbc", "reasons", "saving"),
    "rpt": Registration("rpt", "reasons", "saving"),
    "c45": Registration("c45", "reasons", "saving"),
    "svm": Registration("svm", "sql", "export", "reasons", "saving"),
    "boosted": Registration("boosted", "reasons", "saving"),
}
SCIKIT_LEARN = Registration("scikit_learn")


def check_learner(learner: object) -> None:
    """Accept None, the name of a learner, or a scikit-learn classifier."""
    if isinstance(learner, str):
        check_choice("learner", learner, LEARNERS)
    elif learner is not None:
        from sklearn.base import BaseEstimator, is_classifier

        if not (isinstance(learner, BaseEstimator) and is_classifier(learner)):
            raise UsageError(f"a learner is a name or a scikit-learn classifier, such as SVC(), and not {learner!r}.")


def find_learner(learner: object) -> Learner:
    """Return the function that fits a learner. None stands for logistic."""
    if learner is None or isinstance(learner, str):
        return cast("Learner", LEARNERS[learner or "logistic"].load(__name__))
    return partial(SCIKIT_LEARN.load(__name__), learner)


def learner_name(learner: object) -> str | None:
    """Return a learner's name, which for a scikit-learn classifier is that of its class."""
    return learner if learner is None or isinstance(learner, str) else type(learner).__name__
