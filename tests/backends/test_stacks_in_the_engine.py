"""The default past --max-collect, where links stay in the engine, against the same work in memory."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import protocol
import relpipe
from helpers import FIXTURES, accuracy, houses, network, run, save, shop
from relpipe._backends.sql import graph, sample
from relpipe._backends.sql.blocks import evaluation, sums
from relpipe._engines.duckdb import DuckDB
from relpipe._methods.stacked import designs

IN_SQL = {"max_collect": "1kB"}
SAVED = {
    "stacked-boosted": "models-1/shop",
    "timed": "models-1/shop",
    "number-stacked": "models-3/homes",
    "number-drn": "models-3/homes",
    "spend": "models-3/store",
    "snapshot": "models-3/store",
    "text": "models-3/notes",
}


def assert_alike(found, expected):
    """Sums differ in their last digit, which now and then puts a row on the other side of a tree's threshold."""
    pd.testing.assert_frame_equal(found.select_dtypes(exclude=float), expected.select_dtypes(exclude=float))
    assert np.isclose(found.select_dtypes(float), expected.select_dtypes(float), 1e-4, 1e-4).all(axis=1).mean() > 0.95


@pytest.fixture
def small_pieces(monkeypatch):
    """Several blocks of rows, several parts of the links, and several rounds for a wide table."""
    monkeypatch.setattr(evaluation, "_BLOCK_ROWS", (170, 170))
    monkeypatch.setattr(sums, "_WIDTHS", (12, 12))
    monkeypatch.setattr(graph, "_PAIRS_AT_ONCE", 150)


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(sample, "_FEWEST_SAMPLED", 600)
    monkeypatch.setattr(sample, "_MOST_SAMPLED", 600)
    monkeypatch.setattr(sample, "_MOST_TO_PREDICT", 300)


@pytest.mark.parametrize("name", [pytest.param(it, marks=[pytest.mark.slow] * (at > 0)) for at, it in enumerate(SAVED)])
def test_a_saved_model_predicts_and_explains_as_in_memory(name, small_pieces):
    source, model = FIXTURES / SAVED[name], FIXTURES / "models-3" / f"{name}.relpipe"
    found, expected = (relpipe.predict(source, model, explain=True, **it) for it in (IN_SQL, {}))
    assert (found.pop("reasons") == expected.pop("reasons")).mean() > 0.97
    assert_alike(found, expected)


@pytest.mark.parametrize("options", [{}, {"time": "joined"}], ids=str)
@pytest.mark.slow
def test_a_stack_of_narrow_attributes_is_the_one_in_memory(options, monkeypatch):
    monkeypatch.setattr(designs, "_AXES", 128)
    tables, random = shop()[0], np.random.default_rng(1)
    tables["link"]["weight"] = random.choice([2e-3, 7e-3, 3e-2], len(tables["link"]))
    tables = {"customer": tables["customer"][["id", "x", "joined", "store_id", "segment"]], "link": tables["link"]}
    found, expected = (relpipe.classify(tables, "customer.segment", **options, **it) for it in (IN_SQL, {}))
    assert found.attrs["method"] == "stacked" and found.attrs["expected"] == pytest.approx(expected.attrs["expected"])
    pd.testing.assert_frame_equal(found, expected, rtol=0, atol=0.02)


@pytest.mark.slow
def test_numbers_and_their_intervals_are_those_in_memory(tmp_path):
    tables = houses()[0]
    relpipe.regress(tables, "house.price", output=tmp_path / "out.csv", **IN_SQL)
    found, expected = pd.read_csv(tmp_path / "out.csv"), relpipe.regress(tables, "house.price")
    pd.testing.assert_frame_equal(found, expected, rtol=0.01)


def test_a_sample_learns_from_the_neighbors_attributes_and_no_table_is_fetched_whole(
    small_sample, monkeypatch, tmp_path
):
    """A row's class is the sign of its neighbors' x, which neither its own x nor their labels show."""
    random = np.random.default_rng(0)
    link = pd.DataFrame(random.integers(6000, size=(20_000, 2)), columns=["source", "target"])
    x = random.normal(size=6000)
    around = np.bincount(link["source"], x[link["target"]], 6000) + np.bincount(link["target"], x[link["source"]], 6000)
    truth = pd.Series(np.where(around > 0, "a", "b"))
    node = pd.DataFrame({"id": range(6000), "x": x, "label": truth.where(random.random(6000) < 0.5)})
    sizes, fetch = [], DuckDB.arrays

    def counting(self, select):
        found = fetch(self, select)
        sizes.append(len(next(iter(found.values()))))
        return found

    monkeypatch.setattr(DuckDB, "arrays", counting)
    monkeypatch.setattr(evaluation, "_BLOCK_ROWS", (1500, 1500))
    source = save(tmp_path / "in", {"node": node, "link": link})
    said = run("classify", source, "node.label", "--max-collect", "1kB", "-o", tmp_path / "o.csv").stderr
    real, stated = accuracy(pd.read_csv(tmp_path / "o.csv"), truth), int(re.search(r"about (\d+)% right", said)[1])
    assert "Fitting on" in said and real > 0.93 and stated / 100 == pytest.approx(real, abs=0.04) and max(sizes) < 2000


@pytest.mark.parametrize("split", ["group", "temporal", "snowball"])
@pytest.mark.slow
def test_each_split_scores_as_in_memory(split):
    tables = network(900, known=1)[0]
    tables["node"]["year"] = 2000 + tables["node"]["id"] % 4
    options = {"split": split, "split_by": None if split == "snowball" else "year", "methods": "ic", "folds": 2}
    found, expected = (relpipe.evaluate(tables, "node.label", **options, **it) for it in (IN_SQL, {}))
    assert (found.split, found.folds) == (split, expected.folds)
    assert [it.accuracy for it in found.results] == pytest.approx([it.accuracy for it in expected.results], abs=0.01)


@pytest.mark.parametrize("split", ["group", "temporal"])
@pytest.mark.slow
def test_a_fold_hides_the_unsampled_rows_of_its_groups(split, small_sample):
    """Only a team's own labels tell its class, so with whole teams held out nothing beats chance."""
    random = np.random.default_rng(0)
    team = np.arange(6000) // 30
    label = pd.Series(random.choice(["a", "b"], 200)[team]).where(team < 190)
    tables = {"node": pd.DataFrame({"id": range(6000), "team_id": team, "label": label})}
    options = {"split": split, "split_by": "team_id", "folds": 2, **IN_SQL}
    assert relpipe.evaluate(tables, "node.label", methods="stacked", **options).results[-1].accuracy < 0.62
    options.pop("folds")
    assert relpipe.classify(tables, "node.label", method="stacked", **options).attrs["expected"]["estimate"] < 0.65


@pytest.mark.slow
def test_a_stack_in_a_trial_validates_itself_on_rows_like_the_tested_ones():
    """On random folds it would lean on the values of a row's team, which no tested row has."""
    random, team = np.random.default_rng(1), np.arange(600) // 5
    level = random.integers(2, size=120)[team]
    node = {"id": range(600), "team_id": team, "half": team // 60, "x": 1.5 * level + random.normal(size=600)}
    tables = {"node": pd.DataFrame(node | {"v": 10 * level + random.normal(0, 0.1, 600)})}
    options = {"split": "group", "split_by": "half", "methods": "stacked"}
    found, expected = (relpipe.evaluate(tables, "node.v", **options, **it).results[-1].mae for it in (IN_SQL, {}))
    assert found < 1.5 * expected


def test_only_the_rows_that_fit_are_explained(small_sample, monkeypatch):
    monkeypatch.setattr(sample, "_SAMPLE_SHARE", 0)
    found = relpipe.classify(network(1500, known=0.4)[0], "node.label", method="ica", explain=True, **IN_SQL)
    assert (found["reasons"] != "").tolist() == [True] * 600 + [False] * (len(found) - 600)
    assert any("first 600 rows have reasons" in it for it in found.attrs["warnings"])
    assert found["reasons"][:600].str.contains("linked by link").mean() > 0.7


@pytest.mark.parametrize(("words", "backend"), [([], "memory"), (["--max-collect", "1kB"], "sql")])
def test_a_fit_names_its_backend(words, backend, demo, tmp_path):
    done = run("fit", demo, "paper.area", "--method", "drn", "-o", tmp_path / "m", "--format", "json", *words)
    assert json.loads(done.stdout)["backend"] == relpipe.Model.load(tmp_path / "m").to_dict()["backend"] == backend


@pytest.mark.parametrize("name", ["cora", "minesweeper"])
def test_on_real_data_the_default_is_as_good_as_in_memory(name, data, tmp_path):
    found, expected = (
        protocol.score(name, protocol.trials(name, ["auto"], tmp_path / str(at), folds=1, **it)["auto"])
        for at, it in enumerate([IN_SQL, {}])
    )
    assert found > max(expected - 0.015, 0.88)


def test_without_python_where_the_rows_lie_auto_does_without_stacked_and_the_rest_is_refused(monkeypatch):
    monkeypatch.setattr(DuckDB, "missing_for_blocks", lambda _: "lightgbm")
    tables, truth = network(600)
    found = relpipe.classify(tables, "node.label", **IN_SQL)
    assert found.attrs["method"] == "ica" and accuracy(found, truth) > 0.9
    assert any("lack lightgbm" in it for it in found.attrs["warnings"])
    with pytest.raises(relpipe.DataError, match="stacked needs Python on the executors"):
        relpipe.classify(tables, "node.label", method="stacked", **IN_SQL)
