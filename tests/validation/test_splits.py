"""Which rows train and which are scored, and how methods are compared on them."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import relpipe
from helpers import dataset_of, frames, network
from relpipe._analysis.evaluation.significance import t_test
from relpipe._backends.memory.validation import as_separate_graphs
from relpipe._core.evidence.folds import Sides
from relpipe._validation.planning.snowball import snowball


def majority(tables, **options):
    return relpipe.evaluate(tables, "node.label", methods="majority", **options)


def yearly(years):
    """30 rows a year, of which 27, 18, 6 and 12 are of class a."""
    labels = [label for count in (27, 18, 6, 12) for label in ["a"] * count + ["b"] * (30 - count)]
    return frames(node={"id": np.random.default_rng(0).permutation(120), "year": np.repeat(years, 30), "label": labels})


@pytest.mark.parametrize("years", [[1998, 1999, 2000, 2001], [8, 9, 10, 11], [f"{y}-06-01" for y in range(2001, 2005)]])
def test_a_temporal_split_trains_on_one_period_and_tests_on_the_next(years):
    found = majority(yearly(years), split="temporal", split_by="year")
    assert (found.folds, found.results[0].accuracy) == (3, pytest.approx((18 + 6 + 18) / 90))


def test_dates_count_by_month_where_one_year_has_nearly_all_rows():
    found = majority(
        yearly(["2020-12-15", "2021-01-15", "2021-02-15", "2021-03-15"]), split="temporal", split_by="year"
    )
    assert (found.folds, found.results[0].accuracy) == (3, pytest.approx((18 + 6 + 18) / 90))


def test_splits_of_one_class_do_not_inflate_macro_f1():
    """Class a has an F1 of 1 in four splits and 0 in the fifth, where b has 0."""
    tables = frames(node={"id": range(50), "site": np.repeat(list("pqrst"), 10), "label": ["a"] * 40 + ["b"] * 10})
    found = majority(tables, split="group", split_by="site")
    assert found.results[0].macro_f1 == pytest.approx((0.8 + 0) / 2)
    assert any("5 of 5 splits" in each for each in found.warnings)


def test_a_group_split_leaves_each_group_out():
    found = majority(yearly(list("pqrs")), split="group", split_by="node.year")
    assert (found.folds, found.results[0].accuracy) == (4, pytest.approx((3 + 18 + 6 + 12) / 120))


def test_many_groups_are_packed_into_folds_and_never_divided():
    """A group has one class, and its members are linked: were it divided, the vote would be right."""
    ids = np.arange(400)
    tables = frames(
        node={"id": ids, "site": np.char.add("s", (ids // 4).astype(str)), "label": np.where(ids // 4 % 2, "a", "b")},
        link={"source": ids, "target": ids // 4 * 4 + (ids + 1) % 4},
    )
    found = relpipe.evaluate(tables, "node.label", methods="drn", split="group", split_by="site")
    assert found.folds == 5 and found.results[1].accuracy == found.results[0].accuracy <= 0.5
    assert relpipe.evaluate(tables, "node.label", methods="drn").results[1].accuracy > 0.9


@pytest.mark.parametrize(
    ("options", "error", "said"),
    [
        ({"split": "temporal"}, relpipe.UsageError, "split_by"),
        ({"split_by": "year"}, relpipe.UsageError, "split_by"),
        ({"split": "group", "split_by": "yaer"}, relpipe.DataError, '"year"'),
        ({"known": "0.3"}, relpipe.UsageError, "percentages"),
        ({"known": [30, 100]}, relpipe.UsageError, "percentages"),
        ({"split": "group", "split_by": "year"}, relpipe.DataError, "fewer than two values"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(options, error, said):
    with pytest.raises(error, match=said):
        majority(yearly([2000] * 4), **options)


def test_a_snowball_keeps_the_class_shares_and_grows_along_links():
    evidence = dataset_of(network(1000, degree=3, known=1)[0], "node.label").evidence
    sample = snowball(evidence, 0.2, np.random.default_rng(0))
    assert len(set(sample)) == len(sample)
    assert np.bincount(evidence.labels[sample]).tolist() == np.round(0.2 * np.bincount(evidence.labels)).tolist()
    inner = evidence.relations[0].matrix[sample][:, sample]
    assert np.mean(np.diff(inner.indptr) > 0) > 0.95  # of a random fifth, under half would have a neighbor in it


def test_a_snowball_restarts_when_its_component_runs_out():
    tables = frames(
        node={"id": range(100), "label": list("aabb") * 25},
        link={"source": range(0, 100, 2), "target": range(1, 100, 2)},
    )
    sample = snowball(dataset_of(tables, "node.label").evidence, 0.2, np.random.default_rng(0))
    assert (len(sample), len(set(sample // 2))) == (20, 10)


def test_with_known_shares_the_test_rows_are_a_graph_of_their_own():
    tables, _ = network(known=1)
    evidence = dataset_of(tables, "node.label").evidence
    training, trials = as_separate_graphs(evidence, Sides(np.arange(200), np.arange(200, 300)), [0, 30, 90], seed=0)
    inside = {frozenset(pair) for pair in tables["link"].to_numpy() if min(pair) >= 200}
    assert (len(training.known), len(training.hidden)) == (200, 0)
    given = []
    spy = SimpleNamespace(infer=lambda evidence: given.append(evidence) or np.zeros((len(evidence.hidden), 3)))
    assert [len(trial.predict(spy)) for trial in trials] == [100, 70, 10]
    assert [len(evidence.known) for evidence in given] == [0, 30, 90]
    assert {evidence.relations[0].matrix.nnz for evidence in given} == {2 * len(inside)}
    assert set(given[1].known) < set(given[2].known)


def test_with_no_label_revealed_the_vote_is_the_majority():
    tables = network(600, degree=30, known=1)[0]
    found = relpipe.evaluate(tables, "node.label", methods="drn", known="0,30,90", folds=3, repeats=2)
    accuracy = {(each.method, each.known): each.accuracy for each in found.results}
    assert accuracy["drn", 0] == accuracy["majority", 0] < 0.5 < accuracy["drn", 30] < accuracy["drn", 90]
    assert [each.known for each in found.comparisons] == [0, 30, 90]


def test_the_papers_test_is_the_paired_t_test():
    first, second = np.random.default_rng(0).normal(size=(2, 12))
    found, expected = t_test(first - second), stats.ttest_rel(first, second)
    assert (found.p_value, found.low, found.high) == pytest.approx((expected.pvalue, *expected.confidence_interval()))


def test_the_default_test_widens_the_papers_and_applies_holms_correction():
    tables = network(300, known=1, homophily=0.3)[0]
    paired, corrected = (
        pd.DataFrame(relpipe.evaluate(tables, "node.label", methods="ic,drn", test=test).comparisons)
        for test in ("paired", "corrected")
    )
    widening = np.sqrt(1 + 5 / 4)
    raw = 2 * stats.t.sf(stats.t.isf(paired["p_value"] / 2, 4) / widening, 4)
    holm = np.minimum(np.maximum.accumulate(np.sort(raw) * [3, 2, 1]), 1)
    assert np.sort(corrected["p_value"]) == pytest.approx(holm)
    assert (corrected["high"] - corrected["low"]).tolist() == pytest.approx(widening * (paired["high"] - paired["low"]))
