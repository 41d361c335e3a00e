"""How well durations are predicted where a blank means "not yet". Run from the project's root:

python tests/benchmarks/open_rows.py
"""

import argparse

import numpy as np
from measuring import report

import deliveries  # isort: skip
import relpipe

OPEN_SHARES = (0.1, 0.2, 0.3, 0.4, 0.5)
SIZES = (1000, 2000, 4000)


def measure(seed, metric):
    """Return the figures of one generated table."""
    shape = list(deliveries.SHAPES)[seed % len(deliveries.SHAPES)]
    share, count = OPEN_SHARES[seed % len(OPEN_SHARES)], SIZES[seed // 2 % len(SIZES)]
    case = deliveries.orders(seed, count=count, shape=shape, open_share=share)
    found = relpipe.regress(case.source("lead_days"), "order.lead_days", metric=metric)
    truth = case.days[case.is_open]
    errors = np.abs(found["prediction"].to_numpy() - truth)
    score = errors.mean() if metric == "mae" else np.sqrt(np.square(errors).mean())
    stated = found.attrs["expected"]
    held = np.mean((found["low"] <= truth) & (truth <= found["high"]))
    ratio = errors.mean() / np.abs(case.medians[case.is_open] - truth).mean()
    print(
        f"{shape}, {count} rows, {share:.0%} open: holds {held:.3f}, {metric} {score:.1f}, stated "
        f"{stated['estimate']:.1f} ({stated['low']:.1f} to {stated['high']:.1f}), {ratio:.3f} of the best MAE"
    )
    return held, stated["low"] <= score <= stated["high"], ratio


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--tables", type=int, default=30)
    parser.add_argument("--metrics", default="mae,rmse")
    arguments = parser.parse_args()
    for metric in arguments.metrics.split(","):
        seeds = range(arguments.first, arguments.first + arguments.tables)
        held, is_stated, ratios = np.array([measure(seed, metric) for seed in seeds]).T
        report(f"{metric}: 90% intervals hold", held.mean(), least=0.85, limit=0.95)
        report(f"{metric}: tables in which they hold 85% to 95%", np.mean((held >= 0.85) & (held <= 0.95)))
        report(f"{metric}: stated intervals that hold the real score", is_stated.mean(), least=0.9)
        report(f"{metric}: MAE, as times that of the true conditional median", ratios.mean(), limit=1.15)
        report(f"{metric}: the same at worst", ratios.max())
