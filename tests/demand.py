"""Generated series whose true means are known: stores, spare parts, bakeries, meters, accounts and launches."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import relpipe


@dataclass
class Demand:
    """A source, its question, and the rows that were cut off its end, with the `mean` that each was drawn from."""

    tables: dict
    key: list
    future: pd.DataFrame
    question: dict = field(default_factory=dict)

    @property
    def target(self):
        return f"sales.{','.join(self.key)}"

    def forecast(self, **options):
        return relpipe.forecast(self.tables, self.target, **self.question | options)

    def beside_truth(self, predictions):
        return predictions.merge(self.future.rename(columns={"date": "start"}), on=[*self.key, "start"])


def cut(keys, dates, mean, units, within, steps, *, omits_zeros=False, **others):
    """Lay out (rows, dates) matrices as a table, without its last steps. A NaN is a row that does not exist."""
    rows = keys.loc[keys.index.repeat(len(dates))].reset_index(drop=True)
    rows = rows.assign(date=np.tile(dates, len(keys)), units=units.ravel(), mean=mean.ravel()).dropna(subset="units")
    is_past = rows["date"] < dates[-steps]
    sales = rows[is_past & ((rows["units"] != 0) | (not omits_zeros))].drop(columns="mean").reset_index(drop=True)
    key = [name for name in keys if name != "family"]
    question = {"outcome": "sum(units)", "within": within, "steps": steps}
    return Demand({"sales": sales, **others}, key, rows[~is_past], question)


def wander(rng, rows, count, spread):
    return np.exp(rng.normal(0, spread, (rows, count)).cumsum(axis=1))


def products(count):
    return pd.DataFrame({"product": [f"P{number:04}" for number in range(count)]})


def stores(rng, store_count=15, dept_count=12, steps=13):
    """Weekly sales of very different sizes, with seasons by department, and markdowns that are known ahead."""
    dates = pd.date_range("2021-01-04", periods=156 + steps, freq="7D")
    store, dept = np.indices((store_count, dept_count)).reshape(2, -1)
    angle = 2 * np.pi * dates.day_of_year.to_numpy() / 365
    season = np.exp(rng.uniform(0, 0.5, (dept_count, 1)) * np.sin(angle + rng.uniform(0, 6.3, (dept_count, 1))))
    season *= 1 + rng.uniform(0, 1.5, (dept_count, 1)) * ((dates.month == 12) & (dates.day >= 12) & (dates.day < 26))
    markdown = rng.choice([0, 0.1, 0.3], (store_count, len(dates)), p=[0.7, 0.2, 0.1])
    size = np.exp(rng.normal(0, 0.6, store_count)[store] + rng.normal(7, 1.3, dept_count)[dept])
    mean = size[:, None] * season[dept] * np.exp(2 * markdown[store]) * wander(rng, len(store), len(dates), 0.01)
    plans = pd.DataFrame(
        {
            "store": np.repeat(np.arange(1, store_count + 1), len(dates)),
            "date": np.tile(dates, store_count),
            "markdown": markdown.ravel(),
            "fuel": (3 * wander(rng, store_count, len(dates), 0.02)).ravel().round(2),
        }
    )
    units = (mean * rng.gamma(100, 0.01, mean.shape)).round(2)
    return cut(pd.DataFrame({"store": store + 1, "dept": dept + 1}), dates, mean, units, "1w", steps, features=plans)


def spare_parts(rng, count=1200, steps=6):
    """Monthly counts that are mostly zero, and have no row then."""
    dates = pd.date_range("2020-01-01", periods=48 + steps, freq="MS")
    mean = rng.gamma(0.8, 0.6, (count, 1)) * wander(rng, count, len(dates), 0.06)
    units = rng.poisson(mean * rng.gamma(2, 0.5, mean.shape)).astype(float)
    return cut(products(count), dates, mean, units, "1mo", steps, omits_zeros=True)


def bakery(rng, count=30, steps=14):
    """Daily counts with a busy Saturday, no Sunday, and a rush on the first of the month."""
    dates = pd.date_range("2023-01-02", periods=420 + steps)
    weekdays = np.array([1, 0.9, 0.9, 1, 1.3, 2, 0])[dates.day_of_week]
    mean = np.exp(rng.normal(3, 1, (count, 1))) * weekdays * np.where(dates.day == 1, 1.6, 1)
    mean = mean * wander(rng, count, len(dates), 0.01)
    return cut(products(count), dates, mean, rng.poisson(mean).astype(float), "1d", steps)


def meters(rng, count=8, steps=24):
    """Hourly loads that follow the hour of the day, and differ at weekends."""
    dates = pd.date_range("2024-03-04", periods=24 * 40 + steps, freq="60min")
    is_open = (dates.hour >= 8) & (dates.hour < 18) & (dates.day_of_week < 5)
    mean = rng.uniform(5, 200, (count, 1)) * np.where(is_open, 2.5, 1) * wander(rng, count, len(dates), 0.002)
    return cut(products(count), dates, mean, (mean * rng.normal(1, 0.08, mean.shape)).round(2), "1h", steps)


def accounts(rng, count=120, steps=6):
    """Monthly profits on either side of zero, with a trend and a season."""
    dates = pd.date_range("2018-01-01", periods=60 + steps, freq="MS")
    size = np.exp(rng.normal(5, 1.2, (count, 1)))
    trend = rng.normal(0, 0.03, (count, 1)) * (np.arange(len(dates)) - 40)
    mean = size * (rng.normal(0, 0.5, (count, 1)) + trend + np.sin(2 * np.pi * dates.month.to_numpy() / 12))
    return cut(products(count), dates, mean, (mean + size * rng.normal(0, 0.3, mean.shape)).round(2), "1mo", steps)


def launches(rng, count=240, steps=6):
    """Monthly sales of products that start and end at any time, with the season and the size of their family."""
    dates = pd.date_range("2020-07-01", periods=48 + steps, freq="MS")
    family = rng.integers(0, 4, count)
    season = np.exp(0.7 * np.sin(2 * np.pi * (dates.month.to_numpy() / 12 + family[:, None] / 4)))
    mean = np.array([10, 40, 200, 900])[family, None] * np.exp(rng.normal(0, 0.4, (count, 1))) * season
    first = rng.integers(-30, 47, (count, 1))
    mean = mean * (np.arange(len(dates)) < first + 6 + rng.exponential(80, (count, 1)))
    units = np.where(np.arange(len(dates)) >= first, rng.poisson(mean * rng.gamma(40, 0.025, mean.shape)), np.nan)
    keys = products(count).assign(family=np.array(["tea", "jam", "soap", "rice"])[family])
    return cut(keys, dates, mean, units, "1mo", steps, omits_zeros=True)


def airline(rng, steps=12):
    """A single monthly series that grows."""
    dates = pd.date_range("2015-01-01", periods=96 + steps, freq="MS")
    mean = (100 + 3 * np.arange(len(dates)))[None] * (1 + 0.25 * np.sin(2 * np.pi * dates.month.to_numpy() / 12))
    return cut(products(1), dates, mean, (mean * rng.normal(1, 0.03, mean.shape)).round(), "1mo", steps)


def rents(rng, count=60, steps=1):
    """Monthly amounts that stay as they are, but for a rare change. Nothing beats the last of them."""
    dates = pd.date_range("2022-01-01", periods=30 + steps, freq="MS")
    changes = np.where(rng.random((count, len(dates))) < 0.03, rng.normal(0, 0.3, (count, len(dates))), 0)
    mean = (np.exp(rng.normal(6, 0.5, (count, 1)) + changes.cumsum(axis=1))).round()
    return cut(products(count), dates, mean, mean, "1mo", steps)


KINDS = [stores, spare_parts, bakery, meters, accounts, launches, airline]
