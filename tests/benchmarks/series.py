"""The accuracy, speed and memory of demand forecasts. Run from the project's root:

python tests/benchmarks/series.py --parts accuracy,generated,scale
pip install statsforecast && python tests/benchmarks/series.py --parts statsforecast
"""

import argparse
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
from measuring import command, process, protocol, report
from sklearn.metrics import roc_auc_score

import demand  # isort: skip
import relpipe

# Weekly sales with a size, a season and a trend of their own.
_GENERATE = """
create macro draw(a, b) as (hash(a, b) % 1000003) / 1000003.0;
copy (
    select product + 1 as product, date '2022-01-03' + (7 * week)::int as week,
        round(
            exp(1 + 5 * draw(product, 1)) * (1 + 0.4 * sin(2 * pi() * (week / 52.18 + draw(product, 2))))
            * (1 + week * (draw(product, 3) - 0.5) / 200) * (0.7 + 0.6 * draw(product * 1000 + week, 4))
        )::int as units
    from range({products}) as products (product), range(156) as weeks (week)
) to '{path}'
"""


def accuracy(scratch, _):
    for name, (steps, most_mase, most_rmse) in protocol.SERIES.items():
        source, kept, deleted = protocol.past_series(name, scratch)
        found = relpipe.forecast(source, "observation.series_id", steps=steps, metric="mae", **protocol.SERIES_QUESTION)
        mase, coverage = protocol.mase(found, kept, deleted)
        real = np.abs(found["prediction"].to_numpy() - deleted.sort_values(["series_id", "month"])["value"]).mean()
        report(f"{name}, {steps} steps: states MAE {_stated(found)} for {real:.4g}, has MASE", mase, most_mase)
        report(f"{name}: its 90% intervals hold", coverage, 0.95, least=0.85)
        found = relpipe.forecast(source, "observation.series_id", **protocol.SERIES_QUESTION)
        rmse = protocol.rmse_of_first_month(found, deleted)
        report(f"{name}, first month: states {_stated(found)}, has RMSE", rmse, most_rmse)
    question = {name: value for name, value in protocol.RETAIL["churn"].items() if name != "events"}
    [invoices] = protocol.past_retail("churn", scratch).glob("invoice.*")
    found = relpipe.forecast(invoices, "invoice.customer_id", **question)
    idle = ~found["customer_id"].isin(protocol.retail_truth("churn").index)
    report("retail churn from its invoices alone, ROC AUC", roc_auc_score(idle, found["p_true"]), least=0.719)


def _stated(predictions):
    return "{estimate:.4g} ({low:.4g} to {high:.4g})".format(**predictions.attrs["expected"])


def generated(_scratch, _):
    """Each kind of tests/demand.py on five seeds."""
    for kind in demand.KINDS:
        figures = []
        for seed in range(100, 105):
            case = kind(np.random.default_rng(seed))
            found = case.forecast()
            rows, expected = case.beside_truth(found), found.attrs["expected"]
            real, least = (np.sqrt(np.square(rows[name] - rows["units"]).mean()) for name in ("prediction", "mean"))
            bias = (rows["prediction"] - rows["mean"]).sum() / rows["mean"].abs().sum()
            holds = bool(expected) and expected["low"] <= real <= expected["high"]
            figures.append([real / least, bias, rows["units"].between(rows["low"], rows["high"]).mean(), holds])
        ratio, bias, coverage, holds = np.mean(figures, axis=0)
        what = f"{kind.__name__}: RMSE {ratio:.2f} times that of the true means, total {bias:+.1%}"
        report(f"{what}, stated range holds in {holds:.0%}, intervals hold", coverage, 0.95, least=0.85)


def beside_statsforecast(scratch, python):
    source, _, _ = protocol.past_series("tourism", scratch)
    question = "--outcome", "sum(value)", "--within", "1mo", "--steps", "24", "--metric", "mae"
    ours, _ = command("forecast", source, "observation.series_id", *question, "-o", scratch / "ours.csv", "-q")
    theirs, _ = process(python, Path(__file__).with_name("peer_series.py"), source, "24", scratch / "theirs.csv")
    report(f"AutoETS takes {theirs:.1f} s and forecast {ours:.1f} s", theirs / ours, least=3, unit="times")


def scale(scratch, _):
    def run(products, steps):
        path = scratch / "sales.parquet"
        duckdb.connect().execute(_GENERATE.format(products=products, path=path))
        question = "--outcome", "sum(units)", "--within", "1w", "--steps", str(steps)
        return command("forecast", path, "sales.product", *question, "-o", scratch / "out.parquet", "-q")

    (seconds, megabytes), (tenth, _), (longer, _) = run(100_000, 13), run(10_000, 13), run(10_000, 130)
    report(f"100,000 weekly series of three years, 13 steps, in {seconds:.0f} s", megabytes, 4000, "MB")
    report(f"over the {tenth:.0f} s of a tenth of the series", seconds / tenth, 12, "times")
    report("ten times the steps, for that tenth", longer / tenth, 12, "times")


def main():
    parts = {"accuracy": accuracy, "generated": generated, "statsforecast": beside_statsforecast, "scale": scale}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", default="accuracy,generated,scale")
    parser.add_argument("--python", default=sys.executable, help="the Python that has statsforecast")
    arguments = parser.parse_args()
    for name in arguments.parts.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch), arguments.python)


if __name__ == "__main__":
    main()
