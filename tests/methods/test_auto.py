"""The candidates of auto, and its choice among them whoever runs them."""

from dataclasses import dataclass

import numpy as np
import pytest

from helpers import dataset_of, network
from relpipe._backends.sql import methods as in_sql
from relpipe._core.options import MethodOptions
from relpipe._methods import auto
from relpipe._methods.auto.candidates import CANDIDATES, candidates_for
from relpipe._methods.auto.trials import Trials
from relpipe._methods.majority import Majority
from relpipe._validation.folds import random_folds
from relpipe._validation.validated import Validated


@pytest.fixture(scope="module")
def evidence():
    return dataset_of(network(300, shares=(0.5, 0.5))[0], "node.label").evidence


@pytest.mark.parametrize(
    ("available", "options", "expected"),
    [
        (CANDIDATES, {}, ["majority", "ic", "drn", "stacked"]),
        (CANDIDATES, {"aggregate": "mode"}, ["majority", "ic", "drn", "ica", "stacked"]),
        (CANDIDATES, {"metric": "log-loss"}, ["majority", "ic", "ic:boosted", "drn", "stacked"]),
        (in_sql.METHODS, {"metric": "log-loss"}, ["majority", "ic", "drn", "wvrn", "ica"]),
        (in_sql.LINEAR, {}, ["ic", "ica"]),
    ],
)
def test_the_methods_that_a_stack_replaces_are_tried_where_none_can_run(evidence, available, options, expected):
    assert candidates_for(evidence, MethodOptions(**options), available) == expected


def test_a_candidate_needs_something_to_go_by(evidence):
    bare = evidence.only(columns=np.zeros(0, int), paths=())
    assert candidates_for(bare, MethodOptions(), CANDIDATES) == ["majority"]
    assert candidates_for(bare, MethodOptions(), in_sql.LINEAR) == ["ic"]  # an export must choose something


@dataclass
class Scripted:
    """A runner whose candidates are wrong on the first so many held-out rows."""

    evidence: object
    mistakes: dict

    @property
    def methods(self):
        return self.mistakes

    def validate(self, candidates):
        folds = random_folds(self.evidence, 5, seed=0)
        held_out = {}
        for name in candidates:
            predictions = self.evidence.outputs(np.concatenate([fold.tested for fold in folds]))
            predictions[: self.mistakes[name]] = 1 - predictions[: self.mistakes[name]]
            held_out[name] = Validated.of(self.evidence, folds, predictions)
        return Trials(held_out, fitted={})

    def fit(self, candidate):
        return Majority(self.evidence.prior)


@pytest.mark.parametrize(
    ("rival", "fewer_mistakes", "expected"),
    [("drn", 4, "ic"), ("drn", 5, "drn"), ("ica", 1, "ic"), ("ica", 2, "ica"), ("stacked", 2, "stacked")],
)
def test_a_rival_needs_two_standard_errors_and_the_fullest_method_one(evidence, rival, fewer_mistakes, expected):
    """A gain on n rows and a loss on none is the root of n standard errors."""
    runner = Scripted(evidence, {"ic": 40, rival: 40 - fewer_mistakes})
    assert auto.fit_with(runner, evidence, MethodOptions()).chosen == expected
