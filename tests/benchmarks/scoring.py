"""`score`: its figures on the shop, how often its gate fails, and its speed. Run from the project's root:

python tests/benchmarks/scoring.py retail gate speed
"""

import argparse
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from measuring import command, process, protocol, report
from scipy import optimize, special

import databases
import relpipe

MONTHS = pd.date_range("2011-06-01", periods=6, freq="MS")


def retail(scratch):
    """Append six monthly runs to each kind of database, and compare each score with that of pandas."""
    tables = {path.stem: duckdb.read_parquet(str(path)).df() for path in (protocol.DATA / "retail").glob("*.parquet")}
    sold = tables["invoice"].merge(tables["line"]).eval("amount = quantity * unit_price")
    questions = {name: protocol.RETAIL[name] | {"at": MONTHS[0]} for name in ("churn", "spend")}
    models = {name: relpipe.fit(tables, "customer", **question) for name, question in questions.items()}
    for kind in ("duckdb", "sqlite", "postgresql"):
        with databases.store(kind, scratch) as store:
            store.fill(tables)
            for name, model in models.items():
                expected = []
                for month in MONTHS:
                    run = relpipe.predict(store.source, model, at=month, into=name, append=True)
                    end = month + pd.Timedelta(questions[name]["within"].upper())
                    spend = sold[sold["date"].between(month, end, "left")].groupby("customer_id")["amount"].sum()
                    spend = run["customer_id"].map(spend)
                    errors = run["prediction"] - spend.fillna(0) if name == "spend" else None
                    score = (
                        (run["prediction"] == spend.isna()).mean() if errors is None else np.sqrt(np.mean(errors**2))
                    )
                    expected.append(score if end <= sold["date"].max() else np.nan)
                found = relpipe.score(store.source, name, model=model)
                equal = np.isclose(found["score"], expected, rtol=1e-9, equal_nan=True).sum()
                report(f"{name} in {kind}: runs that score as in pandas. {found.attrs['summary']}", equal, least=6)


def history(seed):
    """A table with 1,000 blanks, their labels, and labels by which its rule is right ten points less often."""
    random = np.random.default_rng(seed)
    known, classes = int(random.choice([300, 1000, 3000])), int(random.choice([2, 2, 3, 5]))
    inputs = random.normal(size=(known + 1000, 4))
    slopes = random.normal(size=(4, classes))
    scores = inputs @ (slopes - slopes.mean(axis=1, keepdims=True))
    odds = special.softmax(scores * random.uniform(1, 4) / scores.std(), axis=1)
    draws = random.random(len(inputs))[:, None]
    labels = (odds.cumsum(axis=1) < draws).sum(axis=1)

    def blurred(share):
        return (1 - share) * odds + share / classes

    share = optimize.brentq(lambda it: odds.max(axis=1).mean() - blurred(it).max(axis=1).mean() - 0.1, 0, 1)
    fallen = (blurred(share).cumsum(axis=1) < draws).sum(axis=1)
    table = pd.DataFrame(inputs.round(3), columns=list("abcd")).rename_axis("id").reset_index()
    names = np.array(list("vwxyz"))
    is_blank = random.permutation(len(table)) < 1000
    return table.assign(label=pd.Series(names[labels]).mask(is_blank)), names[labels], names[fallen]


def gate(scratch, histories=100):
    failures = []
    for seed in range(histories):
        table, *labels = history(seed)
        with relpipe.connect({"rows": table}) as database:
            model = relpipe.fit(database, "rows.label")
            past = relpipe.predict(database, model)
        failures.append([fails({"rows": table.assign(label=each)}, past, model) for each in labels])
    unchanged, fallen = np.mean(failures, axis=0)
    report(f"--strict fails where nothing changed, of {histories} histories", unchanged, 0.05)
    report("--strict fails where accuracy fell by ten points", fallen, least=0.9)


def fails(source, past, model):
    try:
        relpipe.score(source, past, model=model, strict=True)
    except relpipe.QualityError:
        return True
    return False


_JOIN = """
import duckdb, sys
with duckdb.connect(sys.argv[1], read_only=True) as connection:
    connection.execute(sys.argv[2]).fetchall()
"""
_JOINS = (
    "create temp table joined as from past join node using (id)",
    "select avg((prediction = label)::int) from past join node using (id)",
)


def speed(scratch, size=10_000_000):
    """One run of ten million predictions, and ten runs of a million, each against one join of the two tables."""
    for runs in (1, 10):
        path, rows = scratch / f"runs_{runs}.duckdb", size // runs
        with duckdb.connect(str(path)) as connection:
            connection.execute(
                f"""
                create table node as
                select id, x, case when x + random() > 1 then 'yes' else 'no' end as label
                from (select range as id, random() as x from range({rows}));
                create table past as
                select
                    id, case when x > 0.5 then 'yes' else 'no' end as prediction, greatest(x, 1 - x) as probability,
                    1 - x as p_no, x as p_yes, timestamp '2025-01-01' + to_days(run::int) as run_at,
                    'node.label:0123456789abcdef' as model_id
                from node, range({runs}) as runs (run) order by run, id
                """
            )
            sample = connection.execute("from node limit 2000").df()
        relpipe.fit({"node": sample}, "node.label", output=scratch / "node.relpipe")
        ways = {"--model": scratch / "node.relpipe", "--target": "node.label"}
        timings = [[process(sys.executable, "-c", _JOIN, path, it)[0] for it in _JOINS] for _ in range(3)]
        join, summed = np.median(timings, axis=0)
        for flag, value in ways.items():
            words = "score", path, "past", flag, value, "-q"
            seconds = np.median([command(*words)[0] for _ in range(3)])
            against = f"{join:.1f} s for the join, and {summed:.1f} s for one that is only summed up"
            report(
                f"{runs} x {rows:,} rows with {flag}: {seconds:.1f} s, against {against}", seconds / join, 5, "times"
            )
        seconds, peak = command(*words, "--memory-limit", "500MB")
        report(
            f"the same under --memory-limit 500MB, in {seconds:.1f} s: the peak of the whole process", peak, unit="MB"
        )


def main():
    parts = {"retail": retail, "gate": gate, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    for name in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
