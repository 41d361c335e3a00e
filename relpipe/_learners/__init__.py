"""Learners: from one row's features, and aggregates of its neighbors' labels, to class probabilities."""

from __future__ import annotations

import importlib
from functools import partial
from typing import TYPE_CHECKING, cast

from relpipe._core.errors import UsageError
from relpipe._core.options import check_choice

if TYPE_CHECKING:
    from relpipe._learners.base import Learner

# Each name's module has `fit(examples, seed)`. It is imported on first use, to keep --help quick.
LEARNERS = {
    "logistic": "logistic",
    "table": "table",
    "naive-bayes": "naive_bayes",
    "rbc": "rbc",
    "rpt": "rpt",
    "c45": "c45",
    "svm": "svm",
    "boosted": "boosted",
}


def check_learner(learner: object) -> None:
    if isinstance(learner, str):
        check_choice("learner", learner, LEARNERS)
    elif learner is not None:
        from sklearn.base import BaseEstimator, is_classifier

        if not (isinstance(learner, BaseEstimator) and is_classifier(learner)):
            raise UsageError(f"a learner is a name or a scikit-learn classifier, such as SVC(), and not {learner!r}.")


def find_learner(learner: object) -> Learner:
    if learner is None or isinstance(learner, str):
        return cast("Learner", importlib.import_module(f"{__name__}.{LEARNERS[learner or 'logistic']}").fit)
    from relpipe._learners import scikit_learn

    return partial(scikit_learn.fit, learner)
