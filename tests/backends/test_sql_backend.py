"""Inference as SQL, which a small --max-collect brings about on DuckDB too, against inference in memory."""

import logging
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import relpipe
from helpers import accuracy, frames, network, run, shop
from relpipe._backends.sql import sample
from relpipe._engines import columns, sql

TARGET = "customer.segment"
IN_SQL = {"max_collect": "1kB"}


def assert_close(found, expected, within=1e-7):
    pd.testing.assert_frame_equal(found, expected, rtol=0, atol=within)


def weighted_shop():
    tables, random = shop()[0], np.random.default_rng(1)
    tables["link"]["weight"] = random.choice([2e-9, 7e-9, 3e-8], len(tables["link"])) * 1e6
    return tables


@pytest.mark.parametrize(
    "options",
    [
        {"method": "majority"},
        {"method": "ic"},
        {"method": "ic", "learner": "svm", "balance": True},
        {"method": "ic", "learner": "boosted"},
        {"method": "drn"},
        {"method": "drn", "transform": "entities-to-links", "time": "joined"},
        {"method": "wvrn", "iterations": 6},
        {"method": "wvrn", "iterations": 4, "time": "joined"},
    ],
    ids=str,
)
@pytest.mark.slow
def test_the_probabilities_are_those_in_memory(options):
    tables = weighted_shop()
    assert_close(
        relpipe.classify(tables, TARGET, **options, **IN_SQL), relpipe.classify(tables, TARGET, **options), 1e-6
    )


def test_drn_goes_by_role_as_in_memory():
    advisor, student = np.arange(120) % 30, np.arange(30, 150)
    person = {"id": range(150), "professor": pd.Series(np.arange(150) < 30).where(np.arange(150) % 4 > 0)}
    tables = frames(person=person, advises={"source": advisor, "target": student})
    found, expected = (relpipe.classify(tables, "person.professor", method="drn", **it) for it in (IN_SQL, {}))
    assert found.attrs["model"] == expected.attrs["model"] != []
    assert_close(found, expected)


@pytest.mark.parametrize("aggregate", ["count", "mode", "exists", "proportion"])
@pytest.mark.slow
def test_where_no_two_hidden_rows_are_linked_ica_equals_that_in_memory(aggregate):
    """There the order of the updates cannot matter."""
    tables = network(400, known=0.8, signal=2)[0]
    hidden = tables["node"]["label"].isna().to_numpy()
    tables["link"] = tables["link"][~(hidden[tables["link"]["source"]] & hidden[tables["link"]["target"]])]
    model = relpipe.fit(tables, "node.label", method="ica", aggregate=aggregate)
    assert_close(relpipe.predict(tables, model, **IN_SQL), relpipe.predict(tables, model), 1e-6)


@pytest.mark.parametrize(
    "network_of",
    [{"known": 0.1}, {"homophily": -0.8}, {"shares": (0.7, 0.3), "degree": 30, "homophily": 0.2, "known": 0.1}],
    ids=str,
)
@pytest.mark.slow
def test_ica_is_as_accurate_as_in_memory(network_of):
    tables, truth = network(3000, **network_of)
    found, expected = (
        accuracy(relpipe.classify(tables, "node.label", method="ica", **it), truth) for it in (IN_SQL, {})
    )
    assert found > max(expected - 0.015, accuracy(relpipe.classify(tables, "node.label", method="ic"), truth) + 0.05)


def test_linked_rows_do_not_swap_their_classes_for_ever():
    """Couples agree, and the content of each hidden couple leans two ways."""
    random = np.random.default_rng(0)
    truth = np.repeat(random.integers(2, size=400), 2)
    x = np.where(np.arange(800) < 600, truth - 0.5 + random.normal(size=800), np.tile([-0.3, 0.3], 400))
    node = {"id": range(800), "x": x, "label": pd.Series(truth).where(np.arange(800) < 600)}
    tables = frames(node=node, link={"source": range(0, 800, 2), "target": range(1, 800, 2)})
    couples = relpipe.classify(tables, "node.label", method="ica", **IN_SQL)["prediction"].to_numpy().reshape(-1, 2)
    assert (couples[:, 0] == couples[:, 1]).mean() > 0.97


def test_models_are_fitted_on_a_bounded_and_seeded_sample(monkeypatch, caplog):
    monkeypatch.setattr(sample, "_FEWEST_SAMPLED", 400)
    monkeypatch.setattr(sample, "_MOST_SAMPLED", 400)
    tables, truth = network(4000, shares=(0.597, 0.4, 0.003))
    with caplog.at_level(logging.INFO, "relpipe"):
        first, again, other = (
            relpipe.classify(tables, "node.label", method="ica", seed=it, **IN_SQL) for it in (0, 0, 1)
        )
    sampled = int(next(it for it in caplog.messages if it.startswith("Fitting on")).split()[2])
    assert 340 < sampled < 480
    assert first.equals(again) and not first.equals(other)
    assert accuracy(first, truth) > 0.9 and first["p_c"].max() > 1e-3  # the rare class is not lost


@pytest.mark.parametrize("method", ["ica", "wvrn", "stacked"])
@pytest.mark.slow
def test_neither_row_order_nor_threads_change_a_bit(method):
    tables = weighted_shop()
    shuffled = {name: frame.sample(frac=1, random_state=0) for name, frame in tables.items()}
    options = {"method": method, "iterations": 5, **IN_SQL}
    assert relpipe.classify(shuffled, TARGET, threads=1, **options).equals(relpipe.classify(tables, TARGET, **options))


@given(st.lists(st.floats(-100, 100), min_size=2, max_size=30))
def test_rounded_terms_add_up_in_any_order(terms):
    select = f"select {columns.exact(sql.name('x'))} from (select unnest(?::double[]) as x)"
    rounded = [it for (it,) in duckdb.execute(select, [terms]).fetchall()]
    assert sum(rounded) == sum(sorted(rounded)) == pytest.approx(sum(terms), abs=1e-8)


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["classify", "--method", "gibbs"], "the method gibbs"),
        (["classify", "--method", "ica", "--learner", "boosted"], "not linear"),
        (["classify", "--learner", "rpt"], "the learner rpt"),
        (["evaluate", "--known", "30"], "--known"),
        (["diagnose", "--features", "3"], "--features"),
        (["report"], "a report"),
    ],
)
@pytest.mark.slow
def test_what_needs_memory_is_refused_past_the_limit(words, named, demo):
    done = run(words[0], demo, "paper.area", *words[1:], "--max-collect", "10kB", "-q")
    assert done.exit_code == 1 and done.stderr.count("\n") == 1
    assert named in done.stderr and "past --max-collect 10kB" in done.stderr


@pytest.mark.parametrize("method", ["drn", "wvrn", "ica", "auto"])
@pytest.mark.slow
def test_a_saved_model_equals_classify_and_takes_other_data(method, tmp_path):
    tables, (later, truth), options = shop()[0], shop(seed=1), {"method": method, "iterations": 8, **IN_SQL}
    relpipe.fit(tables, TARGET, output=tmp_path / "m", **options)
    assert relpipe.predict(tables, tmp_path / "m", **IN_SQL).equals(relpipe.classify(tables, TARGET, **options))
    assert accuracy(relpipe.predict(later, tmp_path / "m", **IN_SQL), truth) > 0.8
    unlinked = later | {"link": later["link"].head(0), "customer": later["customer"].assign(store_id=None)}
    assert_close(relpipe.predict(unlinked, tmp_path / "m", **IN_SQL), relpipe.predict(unlinked, tmp_path / "m"), 1e-6)


def read_parquet(path):
    return duckdb.read_parquet(str(path)).df()


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl", "xlsx"])
@pytest.mark.slow
def test_the_engine_writes_what_classify_returns(ending, tmp_path):
    tables, path = shop()[0], tmp_path / f"out.{ending}"
    tables["customer"]["segment"] = tables["customer"]["segment"].replace({"a": 'it\'s, "a"', "b": "C"})
    expected = relpipe.classify(tables, TARGET, method="drn")
    returned = relpipe.classify(tables, TARGET, method="drn", output=path, **IN_SQL)
    read = {"csv": pd.read_csv, "parquet": read_parquet, "xlsx": partial(pd.read_excel, engine="openpyxl")}.get(ending)
    assert_close(read(path) if read else pd.read_json(path, lines=True), expected)
    assert returned.empty and list(returned) == list(expected)


@pytest.mark.slow
def test_evaluate_diagnose_and_select_work_past_the_limit():
    tables = shop(900)[0]
    large, small = (relpipe.evaluate(tables, TARGET, **it) for it in (IN_SQL, {}))
    assert [it.accuracy for it in large.results] == pytest.approx([it.accuracy for it in small.results], abs=0.025)
    large, small = (relpipe.diagnose(tables, TARGET, **it) for it in (IN_SQL, {}))
    assert [it.table for it in large.paths] == [it.table for it in small.paths]
    assert (large.direct.corrected, large.verdict, large.linkage) == (
        pytest.approx(small.direct.corrected),
        "collective",
        None,
    )
    assert_close(relpipe.select(tables, TARGET, **IN_SQL), relpipe.select(tables, TARGET))


def test_random_labels_score_as_chance():
    tables = shop(1500)[0]
    tables["customer"]["segment"] = np.random.default_rng(0).choice(list("abc"), 1500)
    found = relpipe.evaluate(tables, TARGET, methods="drn,wvrn,ica", folds=2, iterations=3, **IN_SQL)
    assert max(it.accuracy for it in found.results) < 0.37
