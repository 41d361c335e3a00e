"""The stacked method, auto's choice, class weights, and the limits on threads and memory."""

import tempfile
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics import recall_score, roc_auc_score

import protocol
import relpipe
from helpers import accuracy, dataset_of, network, run, save
from relpipe import _methods
from relpipe._analysis.diagnosis import gain
from relpipe._analysis.runs import Runs
from relpipe._backends.memory.backend import MemoryBackend
from relpipe._core import parallel
from relpipe._core.evidence import Links, Memberships
from relpipe._core.evidence.population import spread_of
from relpipe._core.options import MethodOptions, SourceOptions
from relpipe._engines import sql
from relpipe._methods.stacked import budget, ridge
from relpipe._methods.stacked.walks import MatrixWalk
from relpipe._schema.catalog import Catalog


def by_neighbors(size=1500, seed=0):
    """A row's class is that of its neighbors' mean x. Neither its own x nor their labels say much."""
    random = np.random.default_rng(seed)
    x, (source, target) = random.normal(size=size), random.integers(size, size=(2, 6 * size))
    around = np.bincount(source, x[target], size) + np.bincount(target, x[source], size)
    truth = pd.Series(np.where(around > 0, "up", "down"))
    node = pd.DataFrame({"id": range(size), "x": x, "label": truth.where(random.random(size) < 0.7)})
    return {"node": node, "link": pd.DataFrame({"source": source, "target": target})}, truth


def test_each_column_of_the_ridge_is_scikit_learns_on_its_own_rows():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(200, 1)).astype(np.float32)  # with one column, the probes measure the spread exactly
    targets, used = 2 * inputs + random.normal(size=(200, 3)), random.random((200, 3)) < 0.7
    weights, intercepts = ridge.solve(ridge.Design.of(inputs), np.float32(targets * used), np.float32(used), 20)
    for at, rows in enumerate(used.T):
        expected = Ridge(20 * inputs.var()).fit(inputs[rows], targets[rows, at])
        assert weights[:, at] == pytest.approx(expected.coef_, abs=1e-4)
        assert intercepts[at] + targets[rows, at].mean() == pytest.approx(expected.intercept_, abs=1e-4)


@pytest.mark.parametrize("kind", ["links", "entities", "entities in time"])
def test_walks_are_the_products_of_the_listed_pairs(kind):
    random = np.random.default_rng(0)
    matrix = (random.random((30, 30)) < 0.1) * random.integers(1, 4, (30, 30)) * (1.0 - np.eye(30))
    times = random.integers(5, size=30).astype(float) if "time" in kind else None
    if kind == "links":
        relation, pairs = Links("it", sparse.csr_array(matrix)), matrix
    else:
        relation = Memberships("it", sparse.csr_array(matrix), times=times)
        pairs = matrix @ matrix.T * (1 - np.eye(30) if times is None else times[:, None] > times)
    walk, identity = MatrixWalk(relation, spread_of(relation)), np.eye(30, dtype=np.float32)
    mean = pairs / np.maximum(pairs.sum(axis=1, keepdims=True), 1e-9)
    assert walk.averaged("near", identity) == pytest.approx(mean, abs=1e-5)
    assert walk.averaged("far", identity) == pytest.approx(mean @ mean, abs=1e-5)
    for reach in ("near", "far", "around"):
        assert walk.transposed(reach, identity) == pytest.approx(walk.averaged(reach, identity).T, abs=1e-5)


def test_the_neighbors_attributes_are_used_and_diagnose_says_so():
    tables, truth = by_neighbors()
    found = {it: accuracy(relpipe.classify(tables, "node.label", method=it), truth) for it in ("ic", "auto")}
    assert found["ic"] < 0.6 and found["auto"] > 0.93
    diagnosis = relpipe.diagnose(tables, "node.label")
    assert (diagnosis.verdict, diagnosis.method) == ("collective", "auto")


@pytest.mark.slow
def test_what_trees_find_in_content_is_not_put_down_to_links():
    tables, _ = network(1500, homophily=0, known=1)
    y = np.random.default_rng(1).normal(size=1500)
    truth = pd.Series(np.where((tables["node"]["x"] > 0.5) == (y > 0), "same", "other"))
    tables["node"] = tables["node"].assign(y=y, label=truth.where(np.arange(1500) % 4 > 0))
    assert accuracy(relpipe.classify(tables, "node.label"), truth) > 0.9
    runs = Runs(MemoryBackend(dataset_of(tables, "node.label").evidence))
    assert gain.through_attributes(runs, MethodOptions()) is None


@pytest.mark.parametrize("homophily", [0.7, 0, -0.7])
@pytest.mark.parametrize(("signal", "known"), [(None, 0.5), (0.7, 0.5), (3, 0.05), (0.7, 0.03)])
@pytest.mark.slow
def test_auto_is_not_meaningfully_worse_than_ic_or_drn(homophily, signal, known):
    scores = []
    for seed in range(3):
        tables, truth = network(800, homophily=homophily, signal=signal or 0, known=known, seed=seed)
        tables["node"] = tables["node"] if signal else tables["node"][["id", "label"]]
        evidence = dataset_of(tables, "node.label").evidence
        beliefs = (_methods.fit(it, evidence, MethodOptions()).infer(evidence) for it in ("auto", "ic", "drn"))
        scores.append(
            [np.mean(np.take(evidence.classes, it.argmax(axis=1)) == truth[evidence.hidden]) for it in beliefs]
        )
    auto, *others = np.mean(scores, axis=0)
    assert auto > max(others) - 0.03


def test_two_columns_that_tell_only_together_are_found():
    u, v = np.random.default_rng(0).normal(size=(2, 800))
    truth = pd.Series(np.where(u * v > 0, "same", "other"))
    node = pd.DataFrame({"id": range(800), "u": u, "v": v, "label": truth.where(np.arange(800) % 4 > 0)})
    assert accuracy(relpipe.classify({"node": node}, "node.label"), truth) > 0.9


def test_probabilities_are_calibrated():
    tables, truth = network(6000, homophily=0.3, known=0.5)
    found = relpipe.classify(tables, "node.label")
    assert protocol.calibration_error([found.assign(expected=found["id"].map(truth))]) < 0.05


@pytest.mark.slow
def test_five_positives_in_two_thousand_rows_still_rank_the_others():
    scores = []
    for seed in range(4):
        tables, truth = network(4000, shares=(0.99, 0.01), homophily=0.5, signal=1.5, known=1, seed=seed)
        shown = [*truth.index[truth == "a"][:1995], *truth.index[truth == "b"][:5]]
        tables["node"]["label"] = truth.where(truth.index.isin(shown))
        found = relpipe.classify(tables, "node.label")
        scores.append(roc_auc_score(truth[found["id"]] == "b", found["p_b"]))
    assert min(scores) > 0.65 and np.mean(scores) > 0.85  # x alone allows Φ(1.5 / √2) = 0.86


@pytest.mark.parametrize("method", ["auto", "ic", "ica"])
def test_balance_finds_the_rare_class(method):
    tables, truth = network(3000, shares=(0.96, 0.04), homophily=0.1, signal=1.2)
    plain, balanced = (relpipe.classify(tables, "node.label", method=method, balance=it) for it in (False, True))
    before, after = (recall_score(truth[it["id"]], it["prediction"], average="macro") for it in (plain, balanced))
    assert after > max(before + 0.05, 0.7)


def test_on_many_links_the_cheap_base_models_suffice_only_where_they_solve_it(monkeypatch):
    def reaches(**settings):
        evidence = dataset_of(network(6000, **settings)[0], "node.label").evidence
        return {model.reach for model in _methods.fit("stacked", evidence, MethodOptions()).base_models}

    monkeypatch.setattr(budget, "MANY_LINKS", 0)
    assert reaches(degree=30, homophily=0.9) == {"own", "near"}
    assert reaches(degree=4, homophily=0.9, known=0.2) > {"own", "near"}


def test_the_number_of_threads_changes_no_prediction():
    tables, _ = by_neighbors()
    first, second = (relpipe.classify(tables, "node.label", threads=count) for count in (1, 3))
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_one_thread_starts_no_other(monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (started.append(thread), start(thread)))
    relpipe.classify(network()[0], "node.label", threads=1)
    assert not started
    relpipe.classify(network()[0], "node.label", threads=2)
    assert started and parallel.each(abs, [-1, -2]) == [1, 2]


def test_the_sql_keeps_to_its_limits_and_spills_to_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    engine = Catalog(network()[0], SourceOptions(threads=1, memory_limit=64 * 2**20)).stage().engine
    assert engine.rows("select current_setting('threads'), current_setting('memory_limit')") == [(1, "64.0 MiB")]
    engine.materialize(sql.name("large"), sql.text("select random() x, random() y from range(6000000)"))  # 96 MB
    assert any(each.stat().st_size for each in tmp_path.glob("relpipe-*/spill/*"))


@pytest.mark.parametrize("option", [("--threads", "0"), ("--memory-limit", "much"), ("--memory-limit", "1MB")])
def test_a_limit_that_makes_no_sense_is_wrong_usage(option, tmp_path):
    result = run("classify", save(tmp_path, network()[0]), "node.label", *option)
    assert result.exit_code == 2 and f"{option[0]} takes" in result.stderr
