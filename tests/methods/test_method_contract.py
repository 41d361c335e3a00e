"""What every method promises, whatever it does inside."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import accuracy, dataset_of, network, save
from relpipe import _methods
from relpipe._core.evidence import Evidence
from relpipe._core.options import MethodOptions

pytestmark = pytest.mark.parametrize("method", list(_methods.METHODS))


def with_teams(tables, seed=0):
    """Adds the routes by which a row's own label could come back to it: a shared entity, a self-link, a cycle."""
    random, size = np.random.default_rng(seed), len(tables["node"])
    node = tables["node"].assign(
        team_id=random.integers(size // 3, size=size), parent_id=random.integers(size, size=size)
    )
    loops = pd.DataFrame({"source": range(size), "target": range(size)})
    return {"node": node, "link": pd.concat([tables["link"], loops]), "team": pd.DataFrame({"id": range(size // 3)})}


@pytest.fixture(scope="module")
def evidence():
    return dataset_of(with_teams(network(known=1)[0]), "node.label").grounded(MethodOptions())


def assert_valid(predictions, count):
    probabilities = predictions.filter(like="p_")
    assert len(predictions) == count
    assert ((probabilities >= 0) & (probabilities <= 1)).all().all()
    assert probabilities.sum(axis=1).to_numpy() == pytest.approx(np.ones(count), abs=1e-9)
    assert predictions["probability"].tolist() == probabilities.max(axis=1).tolist()
    assert ("p_" + predictions["prediction"]).tolist() == probabilities.idxmax(axis=1).tolist()


@pytest.mark.slow
def test_scrambling_the_hidden_labels_changes_nothing(method, evidence):
    """From the source on: two databases differ only in the labels of the rows that are then hidden."""
    tables = with_teams(network(known=1)[0])
    hidden = np.arange(0, 300, 4)
    tables["node"].loc[hidden, "label"] = np.random.default_rng(1).permutation(tables["node"]["label"][hidden])
    scrambled = dataset_of(tables, "node.label").grounded(MethodOptions())
    assert (scrambled.labels != evidence.labels).sum() > 30
    first, second = (
        _methods.fit(method, each, MethodOptions()).infer(each)
        for each in (evidence.hiding(hidden), scrambled.hiding(hidden))
    )
    np.testing.assert_array_equal(first, second)


@pytest.mark.slow
def test_random_labels_score_at_chance(method):
    tables = with_teams(network(600, known=1)[0])
    tables["node"]["label"] = np.random.default_rng(2).permutation(["a", "b"] * 300)
    result = relpipe.evaluate(tables, "node.label", methods=[method], folds=3).results[-1]
    assert result.accuracy == pytest.approx(0.5, abs=0.07)  # 3.4 standard errors


def test_it_learns_and_its_probabilities_are_valid(method):
    tables, truth = network()
    predictions = relpipe.classify(tables, "node.label", method=method)
    assert_valid(predictions, tables["node"]["label"].isna().sum())
    floor = 0.8 if _methods.supports(method, "links") else 0.48 if _methods.supports(method, "content") else 0.3
    assert accuracy(predictions, truth) > floor


@pytest.mark.slow
def test_it_leaves_its_evidence_as_it_was(method, evidence):
    trial = evidence.hiding(np.arange(50))
    before = (
        Evidence(trial.features, trial.relations, trial.labels.copy(), trial.target),
        trial.relations[0].matrix.copy(),
    )
    _methods.fit(method, trial, MethodOptions()).infer(trial)
    np.testing.assert_array_equal(trial.labels, before[0].labels)
    assert (trial.relations[0].matrix != before[1]).nnz == 0


@pytest.mark.parametrize(
    "case", ["no links", "no attributes", "nothing", "no known neighbor", "class of one", "two labels"]
)
@pytest.mark.slow
def test_it_copes_with(method, case):
    tables, _ = network(60)
    node, link = tables["node"], tables["link"]
    if case in ("no links", "nothing"):
        del tables["link"]
    if case in ("no attributes", "nothing"):
        tables["node"] = node[["id", "label"]]
    if case == "no known neighbor":
        blank = node["label"].isna().to_numpy()
        tables["link"] = link[blank[link["source"]] == blank[link["target"]]]
    if case == "class of one":
        node.loc[0, "label"] = "rare"
    if case == "two labels":
        node["label"] = ["a", "b", *[None] * 58]
    assert_valid(relpipe.classify(tables, "node.label", method=method), tables["node"]["label"].isna().sum())


@pytest.mark.slow
def test_row_order_and_column_order_change_nothing(method):
    tables = with_teams(network(150)[0])
    tables["visit"] = pd.DataFrame(
        {"node_id": np.arange(900) % 150, "spent": np.random.default_rng(0).normal(size=900)}
    )
    shuffled = {name: frame.sample(frac=1, random_state=3) for name, frame in reversed(tables.items())}
    shuffled["node"] = shuffled["node"][shuffled["node"].columns[::-1]]
    first, second = (relpipe.classify(each, "node.label", method=method) for each in (tables, shuffled))
    pd.testing.assert_frame_equal(first, second, check_exact=True)


@pytest.fixture(scope="module")
def printed_twice(tmp_path_factory):
    """What the command prints with each method, in two processes that differ in their hash seed and threads."""
    source = save(tmp_path_factory.mktemp("teams"), with_teams(network(150)[0]))
    script = """
import sys
from relpipe._cli.main import main
for method in sys.argv[2:]:
    main(["classify", sys.argv[1], "node.label", "--method", method, "--format", "csv", "-q"], standalone_mode=False)
"""
    command = [sys.executable, "-c", script, source, *_methods.METHODS]
    runs = [
        subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"PYTHONHASHSEED": n, "OMP_NUM_THREADS": n})
        for n in ("1", "2")
    ]
    return [dict(zip(_methods.METHODS, it.communicate()[0].split(b"id,prediction")[1:], strict=True)) for it in runs]


@pytest.mark.slow
@pytest.mark.xdist_group("printed_twice")
def test_hash_seed_and_threads_change_nothing(method, printed_twice):
    first, second = (each[method] for each in printed_twice)
    assert first.count(b"\n") > 10 and first == second
