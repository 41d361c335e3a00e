"""The relational probability tree: its scores, and the randomization tests that keep it from splitting on chance."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import relpipe
from helpers import frames
from relpipe._learners.rpt.cuts import best_cuts

ROWS = 400


def rules(tables):
    predictions = relpipe.classify(tables, "node.label", method="ic", split="kfold", learner="rpt")
    return {rule.rpartition(" (")[0] for rule in predictions.attrs["model"]}


def nodes(labels, **columns):
    """The last row is the one to predict."""
    return pd.DataFrame({"id": range(len(labels)), **columns, "label": [*np.array(list("ab"))[labels[:-1]], None]})


def random_words(random):
    row, word = np.nonzero(random.random((ROWS, 500)) < 0.04)
    words = pd.DataFrame({"node_id": row, "word": [f"w{it}" for it in word]})
    return {"node": nodes(random.integers(2, size=ROWS)), "node_word": words}


def random_studio(random):
    """The rows of a studio share a label, so there are only forty independent cases."""
    of_row, label = random.integers(40, size=ROWS), random.integers(2, size=40)
    studio = {"studio_id": range(40), "size": random.normal(size=40), "town": random.choice(list("pqrs"), 40)}
    return {"node": nodes(label[of_row], studio_id=of_row), **frames(studio=studio)}


def unequal_degrees(random):
    """One class has three times the orders, and so a larger maximum of any random value."""
    labels = random.integers(2, size=ROWS)
    of_order = np.repeat(range(ROWS), random.poisson(2 + 4 * labels) + 1)
    order = {"node_id": of_order, "price": random.normal(size=len(of_order))}
    return {"node": nodes(labels), **frames(order=order)}


def test_a_cut_scores_scipys_chi_square():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=300)
    values = random.integers(-2, 3, (300, 4)) + (labels == 1)[:, None]
    [scores], [thresholds] = best_cuts(sparse.csr_array(values.astype(float)), labels, np.ones(300))
    for column, score, threshold in zip(values.T, scores, thresholds, strict=True):
        expected = {
            cut + 0.5: stats.chi2_contingency(stats.contingency.crosstab(column > cut, labels).count).statistic
            for cut in range(-2, 3)
        }
        assert (threshold, score) == pytest.approx(max(expected.items(), key=lambda it: it[1]))


def test_indicators_score_scipys_chi_square_in_each_sample():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=300)
    samples = random.random((2, 300, 4)) < 0.2 + 0.2 * (labels == 1)[:, None]
    scores, thresholds = best_cuts(sparse.csr_array(np.vstack(samples).astype(float)), labels, np.ones(300))
    tables = [[stats.contingency.crosstab(column, labels).count for column in sample.T] for sample in samples]
    assert scores == pytest.approx(np.array([[stats.chi2_contingency(it).statistic for it in its] for its in tables]))
    assert (thresholds == 0.5).all()


def test_a_threshold_on_an_aggregate_is_found():
    random = np.random.default_rng(0)
    order = pd.DataFrame({"node_id": random.integers(300, size=3000), "state": random.choice(["late", "fine"], 3000)})
    late = np.bincount(order["node_id"], order["state"] == "late", 301)
    assert rules({"node": nodes((late > 5).astype(int), x=random.normal(size=301)), "order": order}) == {
        "if count(order.state = 'late') <= 5.5 then a",
        "if count(order.state = 'late') > 5.5 then b",
    }


@pytest.mark.parametrize("generate", [random_words, random_studio])
def test_chance_grows_no_tree(generate):
    assert sum(len(rules(generate(np.random.default_rng(seed)))) == 1 for seed in range(10)) >= 9


def test_a_degree_does_not_pass_for_the_values_that_it_counts():
    found = [" ".join(rules(unequal_degrees(np.random.default_rng(seed)))) for seed in range(5)]
    assert all("count(order)" in each for each in found) and sum("price" in each for each in found) <= 1


def test_a_word_or_an_entity_that_tells_the_class_is_found():
    tables = random_words(np.random.default_rng(0))
    telling = pd.DataFrame({"node_id": np.flatnonzero(tables["node"]["label"] == "a")[::2], "word": "yes"})
    assert any("yes" in it for it in rules(tables | {"node_word": pd.concat([tables["node_word"], telling])}))
    tables = random_studio(np.random.default_rng(0))
    tables["studio"]["size"] += 3 * (tables["node"].groupby("studio_id")["label"].first() == "a")
    assert any("size" in it for it in rules(tables))


def test_a_threshold_sets_the_few_rows_of_a_rare_class_apart():
    """Seven rows of the class b have two orders. Its three others have one, as eight rows of the class a have."""
    orders = np.repeat([0, 1, 1, 2, 0], [156, 8, 3, 7, 1])
    labels = np.repeat([0, 0, 1, 1, 0], [156, 8, 3, 7, 1])
    tables = [stats.contingency.crosstab(orders[:-1] > cut, labels[:-1]).count for cut in (0.5, 1.5)]
    wide, narrow = (stats.chi2_contingency(table, correction=False).statistic for table in tables)
    assert narrow > wide
    of_order = np.repeat(range(len(orders)), orders)
    assert "if count(order) > 1.5 then b" in rules({"node": nodes(labels), **frames(order={"node_id": of_order})})
