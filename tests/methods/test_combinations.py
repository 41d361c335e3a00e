"""What columns say together, the average of a stack with trees, and wild rows."""

import logging
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import haversine_distances

import relpipe
from helpers import dataset_of, features
from relpipe._core.evidence.combinations import Combination
from relpipe._features.operands import operands_of
from relpipe._methods.auto.choice import choose
from relpipe._methods.auto.trials import Trials
from relpipe._methods.combinations.picking import pick
from relpipe._validation.folds import all_folds
from relpipe._validation.validated import Validated


def trips(count=800, seed=0):
    random = np.random.default_rng(seed)
    began = pd.Timestamp("2024-03-01") + pd.to_timedelta(random.integers(0, 40 * 1440, count), "min")
    table = pd.DataFrame({"id": range(count), "began": began})
    table["ended"] = began + pd.to_timedelta(random.integers(5, 90, count), "min")
    for end in ("from", "to"):
        table[f"{end}_lat"], table[f"{end}_lon"] = random.uniform([40, -75], [42, -72], (count, 2)).T
    return table.assign(price=random.lognormal(3, 0.6, count).round(2), seats=random.integers(0, 9, count))


TRIPS = trips()
KILOMETERS = 6371 * np.diag(
    haversine_distances(*(np.radians(TRIPS[[f"{it}_lat", f"{it}_lon"]]) for it in ("from", "to")))
)
TRUTHS = {
    "days(ended) - days(began)": (TRIPS["ended"] - TRIPS["began"]) / pd.Timedelta(days=1),
    "distance(from_lat, from_lon, to_lat, to_lon)": pd.Series(KILOMETERS),
    "price * seats": TRIPS["price"] * TRIPS["seats"],
    "price / seats": TRIPS["price"] / TRIPS["seats"].replace(0, np.nan),
}


def with_fare(signal, noise=0.3):
    fare = 10 + (signal - signal.mean()) / signal.std() + np.random.default_rng(1).normal(0, noise, len(TRIPS))
    return {"trip": TRIPS.assign(fare=fare.mask(TRIPS["id"] % 5 == 0))}


def picked(source):
    dataset = dataset_of(source, "trip.fare")
    return [combination.name for combination in pick(dataset.evidence, operands_of(dataset.plan), 0)]


def test_the_view_and_the_learners_have_what_pandas_computes(engine):
    source = with_fare(TRIPS["price"])
    in_view, dataset = features(source, "trip.fare", engine=engine), dataset_of(source, "trip.fare")
    candidates = operands_of(dataset.plan).candidates()
    assert {candidate.name for candidate in candidates} == set(TRUTHS)
    learned = dataset.evidence.features.with_combinations(candidates).numbers[:, -len(candidates) :]
    for candidate, column in zip(candidates, learned.T, strict=True):
        np.testing.assert_allclose(column, TRUTHS[candidate.name], atol=1e-7)
        np.testing.assert_allclose(
            [in_view.get((row, candidate.name), np.nan) for row in TRIPS["id"]], column, atol=1e-7
        )


@pytest.mark.parametrize("name", list(TRUTHS)[:2])
def test_the_combination_that_makes_the_target_is_picked(name):
    assert picked(with_fare(TRUTHS[name])) == [name]


def test_a_difference_of_dates_is_picked_even_where_a_line_finds_it():
    days = np.random.default_rng(0).uniform(1, 40, len(TRIPS))
    source = with_fare(pd.Series(days))
    began = TRIPS["began"] + pd.to_timedelta(TRIPS["id"] // 2, "D")  # over a year, so that trees cannot find it
    source["trip"] = source["trip"].assign(began=began, ended=began + pd.to_timedelta(days, "D"))
    assert picked(source) == ["days(ended) - days(began)"]


def test_no_distance_leads_to_a_place_without_a_fix():
    source = with_fare(TRIPS["price"])
    source["trip"].loc[0, ["to_lat", "to_lon"]] = 0
    distance = Combination("distance", ("from_lat", "from_lon", "to_lat", "to_lon"))
    assert (0, distance.name) not in features(source, "trip.fare")
    assert np.isnan(dataset_of(source, "trip.fare").evidence.features.with_combinations([distance]).numbers[0, -1])


def test_a_threshold_on_a_ratio_is_found_among_many_amounts():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.lognormal(3, 1, (3000, 30))).add_prefix("x")
    table["fare"] = np.where(table["x3"] / table["x17"] > 1, "high", "low")
    assert {*picked({"trip": table})[0].split(" / ")} == {"x3", "x17"}


@pytest.mark.parametrize("noise", [0.5, 100])
def test_nothing_is_picked_for_a_plain_sum_or_for_noise(noise):
    assert picked(with_fare(np.log(TRIPS["price"]) + TRIPS["seats"] / 3, noise)) == []


def test_what_only_held_out_rows_show_is_not_picked():
    dataset = dataset_of(with_fare(TRUTHS["days(ended) - days(began)"]), "trip.fare")
    evidence = dataset.evidence
    fold = all_folds(evidence, 0)[0]
    values = np.where(np.isnan(evidence.values), np.nan, np.random.default_rng(0).normal(10, 0.3, len(TRIPS)))
    values[fold.tested] = evidence.values[fold.tested]
    assert pick(replace(evidence, values=values), operands_of(dataset.plan), 0) == ()


def test_a_combination_is_saved_explained_and_applied_past_memory(tmp_path):
    source = with_fare(TRUTHS["days(ended) - days(began)"])
    source["trip"] = source["trip"][["id", "began", "ended", "fare"]]
    model = relpipe.fit(source, "trip.fare", output=tmp_path / "model")
    assert model.expected["estimate"] < 0.36
    found = relpipe.predict(source, tmp_path / "model", explain=True)
    minutes = (TRUTHS["days(ended) - days(began)"][::5] * 1440).round()
    said = found["reasons"].str.extract(r"ended is (\d+) minutes after began")[0].astype(float).to_numpy()
    assert np.mean(said == minutes) > 0.5 and ((said == minutes) | np.isnan(said)).all()
    in_engine = relpipe.predict(source, tmp_path / "model", max_collect=1000)
    np.testing.assert_allclose(in_engine["prediction"], found["prediction"], rtol=1e-4)


def test_a_quantity_times_a_price_is_summed_over_the_lines(engine):
    random = np.random.default_rng(0)
    product = pd.DataFrame({"product_id": range(40), "price": random.lognormal(2, 1, 40).round(2)})
    line = pd.DataFrame({"order_id": random.integers(0, 60, 300), "product_id": random.integers(0, 40, 300)})
    line = line.assign(quantity=random.integers(1, 30, 300), paid=random.lognormal(2, 1, 300).round(2))
    line["discount"] = random.integers(0, 11, 300)
    order = pd.DataFrame({"order_id": range(60), "freight": random.lognormal(3, 1, 60)})
    found = features({"order": order, "line": line, "product": product}, "order.freight", engine=engine)
    joined = line.merge(product)
    for name, column in (("line.paid", "paid"), ("line.product.price", "price")):
        totals = (joined["quantity"] * joined[column]).groupby(joined["order_id"]).sum()
        assert [found[row, f"sum(line.quantity * {name})"] for row in totals.index] == pytest.approx(list(totals))


def test_one_odd_row_gets_no_wild_prediction():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.lognormal(5, 0.3, (700, 5))).add_prefix("area")
    price = (table.prod(axis=1) ** 0.5 * random.lognormal(0, 0.25, 700) / 100).mask(table.index >= 600)
    table.iloc[-1] *= 6
    assert relpipe.regress({"house": table.assign(price=price)}, "house.price")["prediction"].iloc[-1] < 2 * price.max()


def test_the_score_of_the_choice_is_that_of_the_closing_line(caplog):
    source = with_fare(TRUTHS["price * seats"])
    source["trip"] = source["trip"][["id", "price", "seats"]].assign(fare=np.exp(source["trip"]["fare"].clip(upper=13)))
    for metric in ("rmse", "mae", "r2"):
        with caplog.at_level(logging.INFO, "relpipe"):
            found = relpipe.regress(source, "trip.fare", metric=metric)
        line = [message for message in caplog.messages if message.startswith("auto chose")][-1]
        printed = re.search(rf" {found.attrs['method']} (-?[\d,.]*\d)", line.partition("rows:")[2])[1]
        assert float(printed.replace(",", "")) == pytest.approx(found.attrs["expected"]["estimate"], rel=0.006)


def test_a_far_better_candidate_wins_without_a_test():
    """Its gain lies in three rows, so that it is less than two standard errors."""
    evidence = dataset_of(with_fare(TRIPS["price"]), "trip.fare").evidence
    truth = np.r_[np.linspace(-1, 1, 97), 30, 30, 30]
    rows = np.arange(100)
    runs = {
        name: Validated(truth, predicted[:, None], np.ones(100), rows, np.zeros(100, int))
        for name, predicted in {"majority": 0 * truth, "ic": truth / 2, "stacked": truth.clip(max=1) / 2}.items()
    }
    assert choose(evidence, "rmse", list(runs), Trials(runs, {}, favorite="stacked")).name == "ic"
