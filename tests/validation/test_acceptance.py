"""--precision and --top."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import relpipe
from helpers import accuracy, houses, network, run, save
from relpipe._core.evidence.folds import Holdout
from relpipe._targets.classes.scoring import ClassScoring
from relpipe._validation.acceptance import acceptance_for, precision_curve
from relpipe._validation.validated import Validated
from unlike import blanked, real_accuracy

TABLES, TRUTH = network(2000, homophily=0.45, known=0.5)


def calibrated(size, seed):
    """Held-out rows that are right as often as they say, which is from half the time to always."""
    random, rows = np.random.default_rng(seed), np.arange(size)
    stated = random.uniform(0.5, 1, size)
    truth = (random.random(size) > stated).astype(int)
    return Validated(truth, np.column_stack([stated, 1 - stated]), np.ones(size), rows, np.zeros(size, int))


def test_the_margin_for_independent_rows_is_wilsons():
    found = calibrated(400, 0)
    right = int((found.truth == 0).sum())
    everything = precision_curve(found, Holdout())[-1]
    assert (everything.share, everything.precision) == pytest.approx((1, right / 400))
    assert everything.least == pytest.approx(binomtest(right, 400).proportion_ci(0.9, "wilson").low, abs=1e-4)


@pytest.mark.parametrize(("size", "least_share"), [(200, 0.1), (3000, 0.3)])
def test_the_precision_is_seldom_missed_and_more_held_out_rows_accept_more(size, least_share):
    """Above a threshold t the true precision is (1 + t) / 2, so 0.9 needs t = 0.8, which accepts 40%."""
    target = ClassScoring(pd.DataFrame({"label": ["a", "b"]}))
    accepted = [acceptance_for(0.9, target, "b", calibrated(size, seed), Holdout()) for seed in range(40)]
    thresholds = np.array([it.threshold or 1 for it in accepted])
    assert np.mean((1 + thresholds) / 2 < 0.89) <= 0.1
    assert np.mean(2 * (1 - thresholds)) > least_share


@pytest.mark.parametrize("method", ["ica", "drn", pytest.param("auto", marks=pytest.mark.slow)])
def test_the_accepted_rows_are_as_right_as_was_asked(method):
    found = relpipe.classify(TABLES, "node.label", method=method, precision=0.9, explain=True)
    taken, left = found[found["accepted"]], found[~found["accepted"]]
    assert list(found)[-2:] == ["reasons", "accepted"] and len(taken) > 50
    assert accuracy(found, TRUTH) < 0.85 and accuracy(taken, TRUTH) > 0.89
    assert taken["probability"].min() > left["probability"].max()


def test_a_model_file_the_sql_backend_and_exported_sql_accept_the_same_rows(tmp_path):
    relpipe.fit(TABLES, "node.label", method="ic", precision=0.7, output=tmp_path / "model", sql=tmp_path / "q.sql")
    found = relpipe.predict(TABLES, tmp_path / "model")
    expected = found["accepted"].tolist()
    assert 0.05 < np.mean(expected) < 0.9 and accuracy(found[found["accepted"]], TRUTH) > 0.69
    assert relpipe.predict(TABLES, tmp_path / "model", max_collect="1kB")["accepted"].tolist() == expected
    with duckdb.connect() as connection:
        for name, frame in TABLES.items():
            connection.register(name, frame)
        assert connection.sql((tmp_path / "q.sql").read_text()).df().sort_values("id")["accepted"].tolist() == expected


def test_changed_data_brings_a_warning_about_the_accepted_rows():
    model, node = relpipe.fit(TABLES, "node.label", method="ic", precision=0.7), TABLES["node"]
    for factor in (1, 100):
        found = relpipe.predict(TABLES | {"node": node.assign(x=node["x"] * factor)}, model)
        assert any("`accepted`" in it for it in found.attrs["warnings"]) == (factor > 1)


def test_a_precision_that_cannot_be_had_accepts_none_and_names_one_that_can(tmp_path):
    asking = ("classify", save(tmp_path, TABLES), "node.label", "--method", "ic", "--format", "csv", "--precision")
    result = run(*asking, 0.99)
    assert result.exit_code == 0 and "true" not in result.stdout.lower() and "Accepted no row" in result.stderr
    result = run(*asking, " ".join(result.stderr.split()).split("--precision ")[1].split()[0])
    accepted = result.stdout.lower().count("true")
    assert accepted and result.stderr.count(f"Accepted {accepted} of ") == 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["new customers", "later + blank column"])
def test_the_precision_holds_on_rows_unlike_the_known_ones(kind):
    tables, truth, options = blanked(kind, 1, 3000)
    found = relpipe.classify(tables, "sale.label", precision=0.65, **options)
    assert found["accepted"].any() and real_accuracy(found[found["accepted"]], truth) > 0.64


@pytest.mark.parametrize("options", [{}, {"max_collect": "1kB"}])
def test_top_gives_the_likeliest_classes_in_place_of_every_probability(options):
    tables = network(shares=(0.25,) * 4)[0]
    whole, found = (relpipe.classify(tables, "node.label", method="ic", **it) for it in ({}, {"top": 3, **options}))
    assert list(found) == [*list(whole)[:3], "prediction_2", "probability_2", "prediction_3", "probability_3"]
    for (_, row), ranked in zip(whole.iloc[:, 3:].iterrows(), found.iloc[:, 1:].to_numpy(), strict=True):
        best = row.nlargest(3)
        assert ["p_" + it for it in ranked[::2]] == list(best.index)
        assert list(ranked[1::2]) == pytest.approx(list(best), abs=1e-6)


def test_numbers_have_neither():
    with pytest.raises(relpipe.UsageError, match="precision"):
        relpipe.fit(houses(100)[0], "house.price", precision=0.9)
    with pytest.raises(relpipe.UsageError, match="top"):
        relpipe.audit(houses(100)[0], "house.price", top=2)
