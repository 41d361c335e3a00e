"""A target that is a number, through every command."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score

import relpipe
from helpers import dataset_of, frames, houses, network, rows, run, save, write
from relpipe._analysis.statistics import Counts

TARGET = "house.price"


@pytest.fixture(scope="module")
def tables():
    return houses()[0]


def typed(folder, values, separator=";"):
    """A table whose last value is to be predicted, and the numbers that were read from the others."""
    lines = [f"{at}{separator}{at % 7}{separator}{value}" for at, value in enumerate([*values, ""])]
    write(folder, sale_csv="\n".join([separator.join(["id", "size", "amount"]), *lines]))
    return folder


def known(folder, **options):
    return [
        it for (it,) in rows(folder, 'select label from known order by "row"', "sale.amount", task="regress", **options)
    ]


@pytest.mark.parametrize(
    ("values", "numbers"),
    [
        (["$1,200", "$950", "$12,500.50", "N/A"], [1200, 950, 12500.5]),
        (["$1,200", "$950", "$12,500"], [1200, 950, 12500]),
        (["12%", "7.5%", "-3%"], [12, 7.5, -3]),
        (["1.234,5", "12,25", "1.000", "?"], [1234.5, 12.25, 1000]),
        (["007", "012", "130"], [7, 12, 130]),
        (["(1,200.00)", "35.5", " 2 "], [-1200, 35.5, 2]),
    ],
)
def test_a_target_is_read_as_people_type_it(values, numbers, tmp_path):
    assert known(typed(tmp_path, values)) == numbers
    assert len(relpipe.regress(tmp_path, "sale.amount")) == len(values) - len(numbers) + 1


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (
            [*(f"{it}.5" for it in range(1500)), "on request"],
            '1 value that cannot be read as a number, such as "on request"',
        ),
        (["low", "high", "low"], 'such as "high"'),
        (["5", "5.0", "5"], "is 5 in every known row"),
        (["N/A", "N/A"], "no known value"),
        (["1,200", "950", "12,500"], "may mark decimals or not"),
        (["1.550 €", "405 €", "4.265 €"], "may mark thousands or decimals"),
        (["$12", "€15", "$30"], "different units"),
        (["1e200", "2", "3"], "past 1e"),
    ],
)
def test_a_target_that_is_no_number_is_refused(values, message, tmp_path):
    with pytest.raises(relpipe.DataError, match=message):
        relpipe.regress(typed(tmp_path, values), "sale.amount")


def test_missing_names_text_and_numbers(tmp_path):
    folder = typed(tmp_path, [*(f"{it}.5" for it in range(40)), "on request", "-999.0"])
    assert known(folder, missing=["on request", "-999"]) == [it + 0.5 for it in range(40)]
    assert any(
        "--missing -999" in it for it in relpipe.regress(folder, "sale.amount", missing="on request").attrs["warnings"]
    )


def test_a_saved_model_reads_new_values_with_the_decimal_mark_of_its_fit(tmp_path):
    model = relpipe.fit(
        typed(tmp_path / "then", ["1.234,5", "2.000,5", "900,25"]), "sale.amount", task="regress", method="drn"
    )
    today = typed(tmp_path / "today", ["1.200", "3.400"])
    relpipe.predict(today, model, workspace=tmp_path / "work.duckdb")
    assert rows(tmp_path / "work.duckdb", "select label from sale_amount.known order by 1") == [(1200,), (3400,)]


def test_a_value_far_from_all_others_is_named(tmp_path):
    found = relpipe.regress(typed(tmp_path, [*range(60), 999999]), "sale.amount", method="majority")
    assert "the value 999999," in found.attrs["warnings"][0]


@pytest.mark.parametrize(("factor", "words"), [(np.nan, "is known in 0 rows"), (100, "about 100 times larger")])
def test_a_model_of_neighbors_warns_if_their_values_are_gone_or_in_another_unit(factor, words, tables):
    today = tables | {"house": tables["house"].assign(price=tables["house"]["price"] * factor)}
    with pytest.raises(relpipe.QualityError, match=words):
        relpipe.predict(today, relpipe.fit(tables, TARGET, method="drn"), strict=True)
    assert len(relpipe.predict(today, relpipe.fit(tables, TARGET, method="ic"), strict=True))


def test_the_task_follows_the_target_unless_it_is_given(tables):
    with pytest.raises(relpipe.DataError, match="relpipe regress"):
        relpipe.classify(tables, TARGET)
    assert relpipe.fit(tables, TARGET, method="drn").classes == ()
    assert relpipe.fit(tables, "house.rooms", method="drn").classes == tuple("12345")
    assert relpipe.fit(tables, "house.rooms", method="drn", task="regress").expected.metric == "rmse"


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        ("regress", {"method": "ica"}, "no meaning for numbers. Use auto, majority, ic, drn, wvrn or stacked"),
        ("evaluate", {"methods": "ic:rpt"}, "the learner rpt has no meaning for numbers"),
        ("regress", {"learner": LogisticRegression()}, "LogisticRegression has no meaning for numbers"),
        ("regress", {"metric": "roc-auc"}, "Use one of rmse, mae, r2"),
        ("regress", {"coverage": 90}, "between 0 and 1"),
        ("regress", {"method": "wvrn", "max_collect": "1kB"}, "wvrn for numbers needs them in memory"),
        ("evaluate", {"min_accuracy": 0.5}, "Use `min_score`"),
        ("fit", {"balance": True}, "`balance` is not for numbers"),
    ],
)
def test_what_has_no_meaning_for_numbers_is_refused(function, options, message, tables):
    with pytest.raises(relpipe.RelpipeError, match=message):
        getattr(relpipe, function)(tables, TARGET, **options)


@pytest.mark.parametrize("options", [{"metric": "rmse"}, {"coverage": 0.8}, {"learner": Ridge()}])
def test_what_has_no_meaning_for_classes_is_refused(options):
    with pytest.raises(relpipe.UsageError, match="classes"):
        relpipe.fit(network(60)[0], "node.label", **options)


@pytest.mark.slow
def test_evaluate_scores_and_gates(tables, tmp_path):
    folder = save(tmp_path, tables)
    found = json.loads(run("evaluate", folder, TARGET, "--coverage", 0.8, "--format", "json").stdout)
    results = {each["method"]: each for each in found["results"]}
    assert list(results) == ["majority", "ic", "drn", "stacked", "auto"] and found["positive_class"] is None
    assert results["majority"]["rmse"] == pytest.approx(tables["house"]["price"].std(), rel=0.02)
    assert results["stacked"]["r2"] > results["ic"]["r2"] + 0.2 and results["ic"]["accuracy"] is None
    assert all(it["score"] == it["rmse"] > it["mae"] and 0.74 < it["coverage"] < 0.86 for it in results.values())
    rmse = results["ic"]["rmse"]
    for gate, status in (
        ([1.01 * rmse], 0),
        ([0.99 * rmse], 1),
        ([0.1, "--metric", "r2"], 0),
        ([0.9, "--metric", "r2"], 1),
    ):
        assert run("evaluate", folder, TARGET, "--methods", "ic", "--min-score", *gate).exit_code == status


def test_diagnose_gives_morans_i_and_the_gain(tables):
    house = tables["house"].dropna(subset="price")
    z, size = (house["price"] - house["price"].mean()).to_numpy(), len(tables["house"])
    near = np.zeros((size, size))
    near[tables["near"]["source"], tables["near"]["target"]] = 1
    same = house["agent_id"].to_numpy()[:, None] == house["agent_id"].to_numpy()
    pairs = {"near": np.maximum(near, near.T)[np.ix_(house["id"], house["id"])], "agent_id": same - np.eye(len(z))}
    found = relpipe.diagnose(tables, TARGET)
    by_formula = {name: len(z) / it.sum() * (z @ it @ z) / (z @ z) for name, it in pairs.items()}
    assert {path.name: path.morans_i for path in found.paths} == pytest.approx(by_formula)
    assert found.verdict == "collective" and found.gain.low > 0.1 and "R² goes from" in found.summary


def test_numbers_are_read_and_correlated_alike_on_every_engine(engine):
    """On the chain 1-2-6, the values less their mean are -2, -1 and 3, so I = (2 - 3) / 2 / (14 / 3)."""
    tables = frames(node={"id": range(4), "y": ["$1", "$2", "$6", "N/A"]}, link={"source": [0, 1], "target": [1, 2]})
    dataset = dataset_of(tables, "node.y", engine=engine, task="regress")
    dataset.build_statistics_views()
    assert Counts(dataset).morans_i(timed=False)["link"] == pytest.approx(-3 / 28)
    assert dataset.evidence.values[:3].tolist() == [1, 2, 6]


def test_links_at_random_are_no_help(tables, tmp_path):
    shuffled = tables["near"].assign(target=np.random.default_rng(0).permutation(tables["near"]["target"]))
    printed = run("diagnose", save(tmp_path, tables | {"near": shuffled}), TARGET, "--task", "regress").stdout
    verdict, summary, *statistics = printed.splitlines()
    assert verdict == "Verdict: independent" and summary.endswith(f"regress {tmp_path} {TARGET}")
    assert any("Moran's I" in line for line in statistics)


@pytest.mark.slow
def test_selection_and_the_views(tables):
    picks = relpipe.select(tables, TARGET, features=1, select_links=True)
    assert picks["name"].tolist() == ["area"]
    assert [(it["path"], it["aggregate"]) for it in picks.attrs["links"] if it["kept"]] == [("near", "mean")]
    assert len(relpipe.regress(tables, TARGET, features=2, select_links=True, method="stacked"))
    prices = tables["house"]["price"].dropna()
    assert rows(tables, "select avg(price) from universal", TARGET)[0][0] == pytest.approx(prices.mean())
    sizes = rows(tables, "select sum(count) from contingency where feature = 'area' group by label", TARGET)
    assert [it for (it,) in sizes] == pytest.approx([len(prices) / 5] * 5, abs=1)


def test_reasons_name_what_moved_the_number(tables):
    found = relpipe.regress(tables, TARGET, method="ic", explain=True).merge(tables["house"], on="id")
    assert found.loc[found["area"].idxmax(), "reasons"].startswith("above average: area = ")
    assert found.loc[found["area"].idxmin(), "reasons"].startswith("below average: area = ")
    first = relpipe.regress(tables, TARGET, method="drn", explain=True).iloc[0]
    assert first["reasons"].endswith(f"known houses linked by near average {float(f'{first.prediction:.3g}'):g}")


def test_predictions_are_written_back_and_are_no_evidence_next_time(tables, tmp_path):
    with closing(sqlite3.connect(tmp_path / "homes.sqlite")) as connection:
        for name, frame in tables.items():
            frame.to_sql(name, connection, index=False)
        first = relpipe.regress(tmp_path / "homes.sqlite", TARGET, method="ic", into="guess")
        pd.testing.assert_frame_equal(pd.read_sql("select * from guess", connection), first)
    assert relpipe.regress(tmp_path / "homes.sqlite", TARGET, method="ic", into="guess", replace=True).equals(first)
    nothing = relpipe.regress({"house": tables["house"].dropna()}, TARGET)
    assert nothing.empty and list(nothing) == ["id", "prediction", "low", "high"]


@pytest.mark.slow
def test_the_regressor_sees_only_the_numbers_of_its_fit():
    tables, truth = houses(400)
    keys, filled = tables["house"][["id"]], tables | {"house": tables["house"].assign(price=truth)}
    scrambled = tables | {"house": tables["house"].assign(price=truth.sample(frac=1, random_state=0).to_numpy())}
    one, other = (
        relpipe.RelationalRegressor(it, TARGET).fit(keys[::2], truth[::2]).predict(keys[1::2])
        for it in (filled, scrambled)
    )
    blanked = tables | {"house": tables["house"].assign(price=truth.where(keys["id"] % 2 == 0))}
    assert one.tolist() == other.tolist() == relpipe.regress(blanked, TARGET)["prediction"].tolist()
    assert cross_val_score(relpipe.RelationalRegressor(filled, TARGET, method="ic"), keys, truth, cv=2).min() > 0.2


def test_a_view_that_is_the_same_for_all_rows_gets_no_weight():
    """Every house has six neighbors, so the view of degrees holds only rounding errors. The noise is 30."""
    tables, truth = houses(3000)
    found = relpipe.regress(tables, "house.price")
    assert np.sqrt(np.mean(np.square(found["prediction"] - truth[found["id"]].to_numpy()))) < 40
