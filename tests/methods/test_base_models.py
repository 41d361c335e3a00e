"""The list of a stack's base models, and the interface that a new one implements."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import accuracy, dataset_of, network
from relpipe._core.options import MethodOptions
from relpipe._graph.deferred import rowwise
from relpipe._methods import ic
from relpipe._methods.stacked import candidates, training
from relpipe._methods.stacked.base_models import BaseModel, BaseScores


@dataclass(frozen=True)
class Parity(BaseModel):
    """Votes for the first class where the only number is even, which no other base model can find."""

    relation = None
    reach = "own"
    reads_labels = False

    def score(self, inputs, beliefs):
        def votes(features):
            is_even = features.numbers[:, 0] % 2 == 0
            scores = np.column_stack([is_even, ~is_even]).astype(np.float32)
            return np.repeat(scores[:, None], fold_count, axis=1)

        fold_count = len(inputs.folds)
        return BaseScores(rowwise(votes, inputs.population.features))

    def reason(self, neighbors, prediction):
        return f"its parity points to {prediction}"


@pytest.mark.parametrize("options", [{}, pytest.param({"max_collect": "1kB"}, marks=pytest.mark.slow)], ids=str)
def test_a_new_base_model_is_one_class_and_one_entry(options, monkeypatch):
    amount = np.random.default_rng(0).integers(100_000, size=400)
    truth = pd.Series(np.where(amount % 2 == 0, "even", "odd"))
    tables = {"node": pd.DataFrame({"id": range(400), "amount": amount, "label": truth.where(truth.index % 4 > 0)})}
    assert accuracy(relpipe.classify(tables, "node.label", **options), truth) < 0.7

    monkeypatch.setattr(candidates, "OF_CONTENT", [*candidates.OF_CONTENT, lambda inputs, relations: [Parity()]])
    predictions = relpipe.classify(tables, "node.label", explain=True, **options)
    assert accuracy(predictions, truth) == 1
    assert (
        predictions["reasons"][0].partition(": ")[2].startswith(f"its parity points to {truth[predictions['id'][0]]}")
    )


def test_a_trained_stack_hands_on_what_its_learner_predicted_without_each_fold():
    evidence = dataset_of(network(200)[0], "node.label").evidence
    trained = training.train(evidence, MethodOptions())
    folds = trained.model.validated.folds
    by_hand = [ic.fit(evidence.hiding(fold), MethodOptions()).predict(evidence, fold.tested) for fold in folds]
    assert sorted(trained.model.validated.rows) == list(evidence.known)
    assert trained.learner_predictions[None] == pytest.approx(np.concatenate(by_hand))


@pytest.mark.parametrize(("homophily", "follows"), [(0.8, True), (0, False)])
def test_training_says_whether_linked_rows_have_similar_content(homophily, follows):
    evidence = dataset_of(network(500, homophily=homophily, signal=2, known=0.1)[0], "node.label").evidence
    assert training.train(evidence, MethodOptions()).content_follows_links == follows
