"""The report's section "Where it is weak"."""

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import dataset_of, rows
from relpipe._analysis.weak_segments import weak_segments
from relpipe._validation.validated import Validated

SIZE = 1200


def customers(random):
    store = pd.DataFrame({"store_id": range(40), "region": np.tile(["north", "south", "o'east", "west"], 10)})
    customer = pd.DataFrame(
        {
            "customer_id": range(SIZE),
            "store_id": random.integers(40, size=SIZE),
            "weight": random.normal(size=SIZE).round(3),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=SIZE), "D"),
            "plan": random.choice(["a", "b", "c", None], SIZE),
        }
    )
    return {"customer": customer.assign(vip=np.where(customer["weight"] > 0, "yes", "no")), "store": store}


@pytest.fixture(scope="module")
def source():
    return customers(np.random.default_rng(0))


@pytest.fixture(scope="module")
def dataset(source):
    return dataset_of(source, "customer.vip")


def segments_of(dataset, is_wrong):
    positions = np.arange(SIZE)
    predictions = np.column_stack([~is_wrong, is_wrong]).astype(float)
    held_out = Validated(np.zeros(SIZE, int), predictions, np.ones(SIZE), positions, np.zeros(SIZE, int))
    return [segment.words for segment in weak_segments(dataset, held_out, positions)]


def test_noise_gives_none(dataset):
    random = np.random.default_rng(1)
    assert not any(segments_of(dataset, random.random(SIZE) < rate) for rate in np.repeat([0.01, 0.1, 0.4], 8))


def test_each_weakness_is_named_once(source, dataset):
    customer, draws = source["customer"], np.random.default_rng(2).random(SIZE)
    early = customer["joined"] < customer["joined"].quantile(0.25)
    assert segments_of(dataset, (draws < np.where(early, 0.5, 0.05)))[0].startswith("joined is before 2020-0")
    rates = np.select([customer["store_id"] % 4 == 2, customer["plan"].isna()], [0.5, 0.3], 0.05)
    assert segments_of(dataset, draws < rates) == ['store.region is "o\'east"', "plan is blank"]


def test_the_sql_of_the_report_gives_its_figures():
    random = np.random.default_rng(3)
    source = customers(random)
    customer = source["customer"]
    is_chance = customer["store_id"] % 4 == 2
    customer["vip"] = customer["vip"].mask(is_chance, random.choice(["yes", "no"], SIZE)).mask(customer.index % 9 == 0)
    report = relpipe.report(source, "customer.vip", methods="ic")
    [(name, select)] = [pair for pair in report.sql.items() if pair[0].startswith("weak")]
    (_, size, inside), (_, _, outside) = rows(source, select, "customer.vip")
    assert name == 'weak where store.region is "o\'east"' and inside < 0.6 < 0.9 < outside
    section = report.html.partition('id="weak"')[2].partition("</section>")[0]
    assert all(figure in section for figure in (f">{size}<", f"{inside:.1%}", f"{outside:.1%}", "o&#39;east"))
