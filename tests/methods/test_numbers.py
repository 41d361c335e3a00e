"""Methods for numbers, and their intervals."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.metrics import mean_absolute_error, r2_score

import protocol
import relpipe
from helpers import able_to, houses


def table(make, size=2500, seed=0):
    """One table whose `y` is made from three columns, with 40% of it blank; and the true values."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(3, size))
    truth = pd.Series(make(*x, random), dtype=float)
    rows = pd.DataFrame(
        {"id": range(size), "a": x[0], "b": x[1], "c": x[2], "y": truth.mask(random.random(size) < 0.4)}
    )
    return {"row": rows}, truth


def regressed(made, target="row.y", **options):
    found = relpipe.regress(made[0], target, **options)
    found["truth"] = made[1][found["id"]].to_numpy()
    return found.assign(held=found["truth"].between(found["low"], found["high"]), width=found["high"] - found["low"])


@pytest.mark.parametrize("method", able_to("numbers"))
@pytest.mark.slow
def test_every_method_gives_intervals_that_hold_and_saves_them(method, tmp_path):
    made = houses(1200)
    found = regressed(made, "house.price", method=method, explain=True)
    assert list(found)[:5] == ["id", "prediction", "low", "high", "reasons"] and found["reasons"].str.len().min() > 10
    assert found["prediction"].between(found["low"], found["high"]).all() and 0.85 < found["held"].mean() < 0.95
    assert r2_score(found["truth"], found["prediction"]) > {"majority": -0.02, "auto": 0.75, "stacked": 0.75}.get(
        method, 0.2
    )
    expected = found.attrs["expected"]
    assert expected["metric"] == "rmse"
    assert expected["low"] < np.sqrt(np.mean(np.square(found["truth"] - found["prediction"]))) < expected["high"]
    relpipe.fit(made[0], "house.price", method=method, output=tmp_path / "model")
    pd.testing.assert_frame_equal(relpipe.predict(made[0], tmp_path / "model", explain=True), found.iloc[:, :5])


def test_the_votes_are_means_and_the_baseline_is_the_best_constant():
    """A chain 0-1-2-3-4-5, and 6 by itself."""
    tables = {
        "node": pd.DataFrame({"id": range(7), "y": [10.0, None, None, 40.0, None, 100.0, None]}),
        "link": pd.DataFrame({"source": range(5), "target": range(1, 6)}),
    }

    def predicted(method, **options):
        return relpipe.regress(tables, "node.y", method=method, **options)["prediction"].tolist()

    assert predicted("drn") == pytest.approx([10, 40, 70, 50])
    assert predicted("wvrn") == pytest.approx([20, 30, 70, 50])
    assert (predicted("majority"), predicted("majority", metric="mae")) == ([50] * 4, [40] * 4)
    assert "Too few values" in relpipe.regress(tables, "node.y").attrs["warnings"][0]


def test_a_straight_line_is_found_and_followed_past_the_known_rows():
    area = np.arange(300.0) + np.arange(300) % 7 / 10
    rows = pd.DataFrame({"id": range(300), "area": area, "y": pd.Series(50 + 3 * area).mask(area >= 250)})
    assert relpipe.regress({"row": rows}, "row.y")["prediction"].to_numpy() == pytest.approx(
        50 + 3 * area[250:], rel=0.01
    )


@pytest.mark.parametrize(
    "make",
    [lambda a, b, c, random: random.normal(size=len(a)), lambda a, b, c, random: random.lognormal(0, 1.5, len(a))],
)
def test_noise_gets_the_mean(make):
    found = regressed(table(make))
    assert r2_score(found["truth"], found["prediction"]) > -0.02 and 0.87 < found["held"].mean() < 0.93


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_an_interval_is_wider_where_a_row_is_harder(coverage):
    found = regressed(
        table(lambda a, b, c, random: a + np.where(b > 0, 3, 0.5) * random.normal(size=len(a))), coverage=coverage
    )
    hard = (table(lambda a, b, c, random: b)[1][found["id"]] > 0).to_numpy()
    assert found["width"][hard].median() > 3 * found["width"][~hard].median()
    assert [found["held"][it].mean() for it in (hard, ~hard)] == pytest.approx([coverage] * 2, abs=0.07)


def test_skewed_amounts_get_means_or_medians_and_no_negative_bound():
    made = table(lambda a, b, c, random: np.exp(3 + a + random.normal(size=len(a))))
    means, medians = (regressed(made, method="ic", metric=it) for it in ("rmse", "mae"))
    middle = np.exp(3 + made[0]["row"]["a"][means["id"]].to_numpy())
    assert np.median(medians["prediction"] / middle) == pytest.approx(1, abs=0.12)
    assert np.median(means["prediction"] / middle) == pytest.approx(np.exp(0.5), abs=0.2)
    assert mean_absolute_error(medians["truth"], medians["prediction"]) < mean_absolute_error(
        means["truth"], means["prediction"]
    )
    assert means["low"].min() >= 0 and 0.87 < means["held"].mean() < 0.93
    assert ((means["high"] - means["prediction"]) > (means["prediction"] - means["low"])).all()


def test_amounts_that_are_mostly_zero():
    made = table(lambda a, b, c, random: (a + random.normal(size=len(a)) > 1.2) * random.lognormal(3, 0.6, len(a)))
    means, medians = (regressed(made, metric=it) for it in ("rmse", "mae"))
    assert means["prediction"].min() >= 0 and means["prediction"].mean() == pytest.approx(
        means["truth"].mean(), rel=0.15
    )
    assert (means["low"] == 0).mean() > 0.9 and 0.87 < means["held"].mean() < 0.94
    assert (medians["prediction"] == 0).mean() > 0.7


def test_where_nearly_all_are_zero_the_likeliest_rows_still_get_an_interval():
    found = regressed(
        table(lambda a, b, c, random: (a + random.normal(size=len(a)) > 2) * random.lognormal(3, 0.6, len(a)))
    )
    assert found.nlargest(100, "prediction")["held"].mean() > 0.8


def test_a_dozen_rows_are_enough_for_a_clear_line_and_invent_no_ceiling():
    x = np.random.default_rng(0).random(400)
    truth, known = pd.Series(40 + 95 * x), (x < 0.63) & (np.arange(400) < 20)
    found = regressed(({"row": pd.DataFrame({"id": range(400), "x": x, "y": truth.where(known)})}, truth))
    assert r2_score(found["truth"], found["prediction"]) > 0.95 and found["prediction"].max() > 120


@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e3, 1.7e12)])
def test_the_unit_changes_nothing(unit, offset):
    tables, _ = houses(300)
    moved = tables | {"house": tables["house"].assign(price=offset + unit * tables["house"]["price"])}
    plain, other = (
        relpipe.regress(it, "house.price", method="ic")[["prediction", "low", "high"]] for it in (tables, moved)
    )
    assert ((other - offset) / unit).to_numpy() == pytest.approx(plain.to_numpy(), rel=1e-3)


def test_a_scikit_learn_regressor_gets_the_numbers_as_they_are():
    made = table(lambda a, b, c, random: random.poisson(np.exp(1 + a / 2)), 600)
    for learner, method in ((PoissonRegressor(alpha=0), "ic"), (LinearRegression(), "auto"), ("boosted", "ic")):
        found = regressed(made, method=method, learner=learner)
        assert r2_score(found["truth"], found["prediction"]) > 0.3


def test_intervals_hold_on_whole_new_groups():
    random = np.random.default_rng(0)
    shop, x = random.integers(300, size=3000), random.normal(size=3000)
    truth = pd.Series(x + random.normal(size=300)[shop] + 0.1 * random.normal(size=3000))
    rows = pd.DataFrame({"id": range(3000), "shop_id": shop, "x": x, "y": truth.mask(shop % 2 == 0)})
    found = regressed(({"row": rows, "shop": pd.DataFrame({"shop_id": range(300)})}, truth))
    assert found.attrs["expected"]["split"] == "group" and 0.82 < found["held"].mean() < 0.97


@pytest.mark.slow
@pytest.mark.parametrize(("column", "target"), protocol.COUNTY_TARGETS.items())
def test_the_counties(column, target, data):
    r2, coverage = np.mean(protocol.county_scores(column), axis=0)
    assert r2 >= target and 0.87 <= coverage <= 0.93
