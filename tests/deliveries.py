"""Generated orders, some of which are still open at the end of the data, with the truth about each."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

FIRST_DAY = pd.Timestamp("2022-01-01")
SPAN = 730  # days

# Each is the distribution of a duration as a multiple of its row's scale.
SHAPES = {
    "lognormal": stats.lognorm(0.7),
    "exponential": stats.expon(),
    "weibull": stats.weibull_min(2.5),
    "gamma": stats.gamma(0.7),
    "log-logistic": stats.fisk(4),
    "two humps": stats.rv_histogram(([6, 0.3, 1], [0.4, 0.8, 1.8, 2.6]), density=True),
}


class Orders(NamedTuple):
    """`table` has what was known on the last day, and `days` the real duration of every order."""

    table: pd.DataFrame
    days: np.ndarray
    medians: np.ndarray  # of each order's duration, given that it is open
    waited: np.ndarray

    @property
    def is_open(self):
        return self.days > self.waited

    def source(self, *columns):
        """Return a source with the columns that are known from the start, and with some others."""
        return {"order": self.table[["order_id", "placed", "vendor", "weight", "note", *columns]]}


def orders(seed=0, *, count=2000, shape="lognormal", open_share=0.15, never=0.0):
    rng = np.random.default_rng(seed)
    start = rng.integers(0, SPAN, count)
    vendor = rng.integers(0, 6, count)
    weight = rng.lognormal(0, 0.6, count).round(2)
    scale = np.exp(0.2 * vendor + 0.3 * np.log(weight) + 0.4 * (weight > 2) * (vendor % 2))
    draws = SHAPES[shape].ppf(rng.random(count))
    waited = SPAN - 1 - start
    factors = np.geomspace(0.1, 2000, 400)
    scale *= factors[np.argmin([abs(np.mean(it * scale * draws > waited) - open_share) for it in factors])]
    days = np.where(rng.random(count) < never, np.inf, np.ceil(scale * draws))
    medians = np.ceil(scale * SHAPES[shape].isf(np.maximum(SHAPES[shape].sf(waited / scale), 1e-12) / 2))
    known = np.where(days > waited, np.nan, days)
    placed = FIRST_DAY + pd.to_timedelta(start, "D")
    table = pd.DataFrame(
        {
            "order_id": np.arange(1, count + 1),
            "placed": placed,
            "vendor": np.array(list("abcdef"))[vendor],
            "weight": weight,
            "note": rng.choice(["gift", "plain"], count),
            "lead_days": known,
            "delivered": placed + pd.to_timedelta(known, "D"),
            "promised": placed + pd.to_timedelta(np.ceil(np.median(scale) * (0.8 + 0.15 * vendor)), "D"),
            "status": np.where(np.isnan(known), "open", "done"),
        }
    )
    return Orders(table, days, medians, waited)
