"""Learners: from one row's features, and aggregates of its neighbors' labels, to class probabilities."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, cast

from relpipe._options import check_choice

if TYPE_CHECKING:
    from relpipe._learners.base import Learner

# Each name's module has `fit(examples, seed)`. It is imported on first use, to keep --help quick.
LEARNERS = {
    "logistic": "logistic",
}


def check_learner(learner: object) -> None:
    if learner is not None:
        check_choice("learner", learner, LEARNERS)


def find_learner(learner: object, default: str = "logistic") -> Learner:
    name = default if learner is None else str(learner)
    return cast("Learner", importlib.import_module(f"{__name__}.{LEARNERS[name]}").fit)
