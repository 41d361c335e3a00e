"""The accuracy, speed and memory of history and forecasts. Run from the project's root:

python tests/benchmarks/forecasts.py --parts accuracy,scale
python tests/benchmarks/forecasts.py --parts featuretools --python PEER/bin/python

PEER is an environment of its own, since the time features of featuretools fail on the pandas that relpipe needs:

python -m venv PEER && PEER/bin/pip install featuretools lightgbm pyarrow "pandas<3" "setuptools<81"
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from measuring import command, process, protocol, report
from sklearn.metrics import roc_auc_score

import relpipe

# Customers differ in how often they come, in what they spend, and in when they stop.
_GENERATE = """
create macro draw(a, b) as (hash(a, b) % 1000003) / 1000003.0;
copy (
    select i + 1 as customer_id, ['FR', 'DE', 'ES', 'SE'][1 + (hash(i, 1) % 4)::int] as country,
        18 + (hash(i, 2) % 60)::int as age
    from range({customers}) as rows (i)
) to '{folder}/customer.parquet';
copy (
    select row_number() over () as event_id, * from (
        select who + 1 as customer_id,
            timestamp '2024-01-01' + to_seconds((86400 * 720 * draw(i, 3) * least(1, 0.3 + 1.4 * draw(who, 4)))::bigint)
                as happened,
            round(exp(2 + 2 * draw(who, 5) + draw(i, 6)), 2) as amount,
            ['web', 'shop', 'app'][1 + (hash(i, 7) % 3)::int] as channel
        from (
            select i, floor({customers} * pow(draw(i, 8) + draw(i, 9) / 1000003, 1.3))::bigint as who
            from range(20 * {customers}) as rows (i)
        )
        order by happened
    )
) to '{folder}/event.parquet'
"""
_GROUP_BY = """import duckdb
duckdb.sql("create table totals as select customer_id, count(*), sum(amount) from '{}' group by 1")"""


def flags(question):
    return [word for name, value in question.items() for word in (f"--{name}", value)]


def accuracy(scratch, _):
    for task, (_, metric, target) in protocol.FORECASTS.items():
        (folder := scratch / task).mkdir()
        began, (score, found) = time.perf_counter(), protocol.forecast_score(task, folder)
        stated = "{metric} {estimate:.3g} ({low:.3g} to {high:.3g})".format(**found.attrs["expected"])
        what = f"{task}: {len(found):,} rows in {time.perf_counter() - began:.0f} s, states {stated}, has {metric}"
        report(what, score, **{"least" if metric == "roc-auc" else "limit": target})


def beside_featuretools(scratch, python):
    """The peer is given relpipe's cutoffs and labels, whose making is not timed for it."""
    source, question, output = protocol.past_retail("churn", scratch), protocol.RETAIL["churn"], scratch / "out.csv"
    examples = relpipe.query(source, "select * from examples order by row", target="customer", **question)
    duckdb.from_df(examples).write_parquet(str(scratch / "examples.parquet"))

    def score():
        found = pd.read_csv(output)
        return roc_auc_score(~found["customer_id"].isin(protocol.retail_truth("churn").index), found["p_true"])

    ours = np.median(
        [command("forecast", source, "customer", *flags(question), "-o", output, "-q") for _ in range(3)], axis=0
    )
    our_score, script = score(), Path(__file__).with_name("peer_churn.py")
    theirs = process(python, script, source, scratch / "examples.parquet", output)
    report(
        f"featuretools takes {theirs[0]:.1f} s and forecast {ours[0]:.1f} s", theirs[0] / ours[0], least=5, unit="times"
    )
    report("forecast's ROC AUC, beside featuretools'", our_score, least=round(score(), 4))


def scale(scratch, _):
    found, question = {}, {"events": "event", "outcome": "count(*) = 0", "within": "60d"}
    for customers in (100_000, 1_000_000):
        (folder := scratch / str(customers)).mkdir()
        duckdb.connect().execute(_GENERATE.format(customers=customers, folder=folder))
        found[customers] = command(
            "forecast", folder, "customer", *flags(question), "-o", scratch / "out.parquet", "-q"
        )
    (seconds, megabytes), tenth = found[1_000_000], found[100_000]
    grouping = min(process(sys.executable, "-c", _GROUP_BY.format(folder / "event.parquet"))[0] for _ in range(3))
    report("a million customers with 20 million events", megabytes, 4000, "MB")
    report(f"{seconds:.1f} s, over one GROUP BY's {grouping:.2f} s", seconds / grouping, 100, "times")
    report(f"over the {tenth[0]:.1f} s of a tenth of them", seconds / tenth[0], 12, "times")


def main():
    parts = {"accuracy": accuracy, "featuretools": beside_featuretools, "scale": scale}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", default="accuracy,scale")
    parser.add_argument("--python", default=sys.executable, help="the Python that has featuretools")
    arguments = parser.parse_args()
    for name in arguments.parts.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch), arguments.python)


if __name__ == "__main__":
    main()
