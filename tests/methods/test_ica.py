import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import relpipe
from helpers import accuracy, class_target, network
from relpipe._core.evidence import Evidence, Features, Links, Memberships
from relpipe._core.option_table import AGGREGATES
from relpipe._learners.base import Linear
from relpipe._methods.sweeper import Sweeper


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("known", [0.1, 0.3, 0.8])
@pytest.mark.slow
def test_one_class_does_not_flood_a_dense_graph_with_weak_attributes(known, seed):
    tables, truth = network(1200, shares=(0.6, 0.4), degree=60, homophily=0.25, signal=0.2, known=known, seed=seed)
    with relpipe.connect(tables) as database:
        ica, vote = (relpipe.classify(database, "node.label", method=method) for method in ("ica", "drn"))
    assert (ica["prediction"] == "a").mean() == pytest.approx(0.6, abs=0.12)
    assert accuracy(ica, truth) >= accuracy(vote, truth)


@pytest.mark.parametrize("method", ["cautious-ica", "gibbs", "rdn", "lbp", "mean-field"])
@pytest.mark.slow
def test_nor_does_it_under_the_other_schedules(method):
    tables, truth = network(1200, shares=(0.6, 0.4), degree=60, homophily=0.25, signal=0.2, known=0.3)
    predictions = relpipe.classify(tables, "node.label", method=method, samples=200)
    assert (predictions["prediction"] == "a").mean() == pytest.approx(0.6, abs=0.12)
    assert accuracy(predictions, truth) > 0.8


@pytest.mark.parametrize("aggregate", AGGREGATES)
def test_every_aggregate_improves_on_content(aggregate):
    tables, truth = network(600)
    with relpipe.connect(tables) as database:
        content = accuracy(relpipe.classify(database, "node.label", method="ic"), truth)
        assert (
            accuracy(relpipe.classify(database, "node.label", method="ica", aggregate=aggregate), truth) > content + 0.1
        )


def test_a_shared_entity_carries_labels_to_rows_without_content():
    random = np.random.default_rng(0)
    team = random.integers(60, size=400)
    truth = pd.Series(np.array(["a", "b"])[team % 2])
    node = pd.DataFrame({"id": range(400), "label": truth.where(random.random(400) < 0.7)})
    tables = {
        "node": node,
        "team": pd.DataFrame({"id": range(60)}),
        "plays": pd.DataFrame({"node_id": range(400), "team_id": team}),
    }
    assert accuracy(relpipe.classify(tables, "node.label", method="ica"), truth) > 0.97


def test_direction_is_used_where_it_carries_the_label():
    """Links run from a to b to c to a, so only direction tells a row's class from one neighbor."""
    truth = pd.Series(list("abc") * 200)
    source = np.arange(0, 600, 2)
    node = pd.DataFrame({"id": range(600), "label": truth.where((np.arange(600) % 8 != 0) & (np.arange(600) % 8 != 3))})
    tables = {"node": node, "link": pd.DataFrame({"source": source, "target": source + 1})}
    assert accuracy(relpipe.classify(tables, "node.label", method="ica"), truth) == 1


def reduced(totals, aggregate):
    if not totals.sum() or aggregate == "count":
        return totals
    return {
        "exists": totals > 0,
        "proportion": totals / totals.sum(),
        "mode": np.arange(len(totals)) == totals.argmax(),
    }[aggregate]


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("linear", [True, False])
@pytest.mark.parametrize("aggregate", AGGREGATES)
def test_a_sweep_equals_the_pseudocode_run_row_by_row(aggregate, linear, timed):
    random, size, classes = np.random.default_rng(0), 40, 3
    links = (random.random((size, size)) < 0.1) * random.integers(1, 4, (size, size)) * (1 - np.eye(size))
    members = (random.random((size, 6)) < 0.25) * random.integers(1, 3, (size, 6)).astype(float)
    times = random.integers(8, size=size).astype(float) if timed else None
    shared = members @ members.T * (times[:, None] > times if timed else 1 - np.eye(size))
    relations = (Links("l", sparse.csr_array(links)), Memberships("m", sparse.csr_array(members), times=times))
    labels = np.where(random.random(size) < 0.3, random.integers(classes, size=size), -1)
    evidence = Evidence(
        Features(np.zeros((size, 0)), (), sparse.csr_array((size, 0)), ()), relations, labels, class_target(*"abc")
    )
    hidden = evidence.hidden
    model = Linear(random.normal(size=(len(hidden), classes)), random.normal(size=(2 * classes, classes)) / 3)
    start, order = random.integers(classes, size=len(hidden)), random.permutation(len(hidden))

    current, expected = labels.copy(), np.zeros((len(hidden), classes))
    current[hidden] = start
    for at in order:
        seen = [reduced(pairs[hidden[at]] @ np.eye(classes)[current], aggregate) for pairs in (links, shared)]
        odds = np.exp(model.base[at] + np.concatenate(seen) @ model.weights)
        expected[at], current[hidden[at]] = odds / odds.sum(), odds.argmax()

    sweeper = Sweeper(evidence, relations, aggregate, model if linear else model.__call__)
    updated, beliefs = sweeper.sweep(start, order)
    assert updated.tolist() == current[hidden].tolist()
    np.testing.assert_allclose(beliefs, expected, atol=1e-12)
