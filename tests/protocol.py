"""The protocol behind every accuracy figure: blank labels in a copy of the source, classify, and score."""

import csv
import json
import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, r2_score, roc_auc_score
from sklearn.model_selection import ShuffleSplit, StratifiedKFold, StratifiedShuffleSplit

import relpipe

DATA = Path(os.environ.get("RELPIPE_DATA", Path(__file__).parents[2] / "shared" / "data"))

KEYS = DATA.with_name("keys")

TARGETS = {
    "cora": "node.label",
    "citeseer": "node.label",
    "webkb-cornell": "node.label",
    "chinook": "Track.GenreId",
    "mutagenesis": "molecule.mutagenic",
    "uw-cse": "person.professor",
    "imdb-netkit": "entity.class",
    "minesweeper": "node.label",
    "tolokers": "node.label",
    "twitch": "ENGB_target.mature",
    "financial": "loan.status",
}
COUNTY_TARGETS = {"income": 0.785, "education": 0.71, "unemployment": 0.785, "election": 0.74}  # the R² to reach
RETAIL = {
    "churn": {"events": "invoice", "outcome": "count(*) = 0", "within": "60d", "active": "90d", "at": "2011-10-01"},
    "spend": {
        "events": "line",
        "outcome": "coalesce(sum(quantity * unit_price), 0)",
        "within": "30d",
        "at": "2011-11-01",
    },
}
FORECASTS = {  # each one's task, metric and target
    "top3": ("top3", "roc-auc", 0.92),
    "dnf": ("dnf", "roc-auc", 0.83),
    "position": ("position", "mae", 2.6),
    "churn": ("churn", "roc-auc", 0.72),
    "spend-mae": ("spend", "mae", 215),
    "spend-rmse": ("spend", "rmse", 780),
}
IGNORED = {"uw-cse": ["person.student"]}
RANKED = ("minesweeper", "tolokers")  # scored by ROC AUC


def labels(name):
    """Key to label, in file order, read without relpipe."""
    return _edit(DATA / name, name, set())


def blanked_copy(name, hidden, folder):
    shutil.copytree(DATA / name, folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    _edit(folder, name, set(hidden))
    return folder


def hidden_keys(truth, split):
    keys, classes = np.array(list(truth)), np.array(list(truth.values()))
    dense, sparse = (
        StratifiedKFold(5, shuffle=True, random_state=0),
        StratifiedShuffleSplit(5, train_size=0.05, random_state=0),
    )
    return [keys[test].tolist() for _, test in (dense if split == "dense" else sparse).split(keys, classes)]


def trials(name, methods, scratch, split="dense", folds=5, **options):
    """For each method, given as METHOD or METHOD:LEARNER, each fold's predictions, with the truth as `expected`."""
    truth = labels(name)
    results = {entry: [] for entry in methods}
    for number, hidden in enumerate(hidden_keys(truth, split)[:folds]):
        source = blanked_copy(name, hidden, Path(scratch) / f"{name}-{split}-{number}")
        with relpipe.connect(source, ignore=IGNORED.get(name, ())) as database:
            for entry in methods:
                method, _, learner = entry.partition(":")
                predictions = relpipe.classify(
                    database, TARGETS[name], method=method, learner=learner or None, **options
                )
                keys = predictions.iloc[:, 0].astype(str)
                assert sorted(keys) == sorted(hidden)
                results[entry].append(predictions.assign(expected=keys.map(truth).str.lower()))
        shutil.rmtree(source)
    return results


def scores(name, methods, scratch, split="dense", folds=5):
    return {entry: score(name, found) for entry, found in trials(name, methods, scratch, split, folds).items()}


def score(name, folds):
    if name in RANKED:
        return float(np.mean([roc_auc_score(each["expected"] == "1", each["p_1"]) for each in folds]))
    return float(np.mean([_right(each).mean() for each in folds]))


def accepted(name, split, precision, scratch):
    """The share of the rows that a precision accepts over the five folds, and the share of those that is right."""
    pooled = pd.concat(trials(name, ["auto"], scratch, split, precision=precision)["auto"])
    taken = pooled[pooled["accepted"]]
    return len(taken) / len(pooled), _right(taken).mean()


def audit_precision(name, seed=0):
    """The average precision of `audit`'s order, once 5% of the labels are changed to another class at random."""
    with relpipe.connect(DATA / name) as database:
        tables = {it: relpipe.query(database, f"from {it}") for it in ("node", "node_word", "cites")}
    node, random = tables["node"], np.random.default_rng(seed)
    classes, flipped = node["label"].unique(), random.choice(len(node), len(node) // 20, replace=False)
    node.loc[flipped, "label"] = [random.choice(classes[classes != it]) for it in node["label"][flipped]]
    found = relpipe.audit(tables, "node.label")
    return average_precision_score(found["id"].isin(node["id"][flipped]), -found.index)


def county_scores(column, method="auto", splits=5, **options):
    """R² and the coverage of the intervals on each split of the counties, with 60% of the values known."""
    county, border = (pd.read_csv(DATA / "county" / f"{name}.csv") for name in ("county", "border"))
    valued, (method, _, learner), found = county.index[county[column].notna()], method.partition(":"), []
    for _, test in ShuffleSplit(splits, train_size=0.6, random_state=0).split(valued):
        tables = {
            "county": county.assign(**{column: county[column].mask(county.index.isin(valued[test]))}),
            "border": border,
        }
        predictions = relpipe.regress(tables, f"county.{column}", method=method, learner=learner or None, **options)
        rows = county.loc[valued[test]].merge(predictions, on="id")
        found.append(
            (r2_score(rows[column], rows["prediction"]), rows[column].between(rows["low"], rows["high"]).mean())
        )
    return found


def f1_with_task(name, scratch):
    """A copy of `f1` with one task's table, whose test labels are blank, and that table as it is."""
    source = shutil.copytree(DATA / "f1", scratch / name, copy_function=shutil.copyfile)
    source.chmod(0o755)
    rows = pd.read_csv(DATA / "f1-tasks" / f"{name}.csv", dtype={"label": str})
    blanked = rows.assign(label=rows["label"].mask(rows["part"] == "test")).drop(columns="part")
    blanked.to_csv(source / "task.csv", index=False)
    return source, rows


def forecast_score(task, scratch):
    """The score of one of FORECASTS, with the predictions."""
    (name, metric), scratch = FORECASTS[task][:2], Path(scratch)
    if name in RETAIL:
        options = {"metric": "mae"} if metric == "mae" else {}
        found = relpipe.forecast(past_retail(name, scratch), "customer", **RETAIL[name], **options)
        truth = retail_truth(name).reindex(found["customer_id"], fill_value=int(name == "churn")).to_numpy()
    else:
        source, rows = f1_with_task(name, scratch)
        run, options = (relpipe.regress, {"metric": "mae"}) if metric == "mae" else (relpipe.classify, {})
        found = run(source, "task.label", time="date", **options)
        truth = rows.set_index("id")["label"][found["id"]].to_numpy(float)
    if metric == "roc-auc":
        return roc_auc_score(truth, found.iloc[:, -1]), found
    errors = np.abs(found["prediction"] - truth)
    return errors.mean() if metric == "mae" else np.sqrt(np.square(errors).mean()), found


def past_retail(name, folder):
    """Write the shop without the invoices from a task's date on, their lines, and the customers who have no other."""
    tables = {path.stem: duckdb.read_parquet(str(path)).df() for path in (DATA / "retail").glob("*.parquet")}
    tables["invoice"] = invoice = tables["invoice"][tables["invoice"]["date"] < RETAIL[name]["at"]]
    for table, key in (("line", "invoice_id"), ("customer", "customer_id")):
        tables[table] = tables[table][tables[table][key].isin(invoice[key])]
    (folder := Path(folder) / name).mkdir()
    for table, frame in tables.items():
        duckdb.from_df(frame).write_parquet(str(folder / f"{table}.parquet"))
    return folder


def retail_truth(name):
    """The outcome of each customer who had an invoice in the window, computed without relpipe."""
    invoice, line = (duckdb.read_parquet(str(DATA / "retail" / f"{it}.parquet")).df() for it in ("invoice", "line"))
    start = pd.Timestamp(RETAIL[name]["at"])
    sold = invoice[invoice["date"].between(start, start + pd.Timedelta(RETAIL[name]["within"].upper()), "left")].merge(
        line
    )
    spend = (sold["quantity"] * sold["unit_price"]).groupby(sold["customer_id"]).sum()
    return spend * (name == "spend")


def calibration_error(folds):
    """The gap between confidence and accuracy in ten bins of equal width, weighted by their rows. Folds are pooled."""
    confidence = np.concatenate([each["probability"] for each in folds])
    right = np.concatenate([_right(each) for each in folds])
    return float(np.abs(np.bincount(np.minimum(confidence * 10, 9).astype(int), right - confidence)).sum() / len(right))


def _right(predictions):
    return predictions["prediction"].astype(str).str.lower() == predictions["expected"]


def _edit(folder, name, hidden):
    """Returns the labels as they were, and blanks those of the hidden keys."""
    table, column = TARGETS[name].split(".")
    if name == "chinook":
        return _edit_sqlite(next(folder.glob("*.sqlite")), hidden)
    if name == "uw-cse":
        return _edit_facts(sorted(folder.glob("*.db")), hidden)
    if name == "imdb-netkit":
        return _edit_rows(folder / "imdb_all.csv", ",", None, hidden)
    for content in folder.glob("*.content"):
        return _edit_rows(content, "\t", None, hidden)
    return _edit_rows(next(folder.glob(f"{table}.*")), ";" if name == "financial" else ",", column, hidden)


def _edit_rows(path, separator, column, hidden):
    with path.open(newline="") as file:
        rows = list(csv.reader(file, delimiter=separator))
    at, body = (-1, rows) if column is None else (rows[0].index(column), rows[1:])
    truth = {row[0]: row[at] for row in body}
    if hidden:
        for row in body:
            row[at] = "" if row[0] in hidden else row[at]
        with path.open("w", newline="") as file:
            csv.writer(file, delimiter=separator, lineterminator="\n").writerows(rows)
    return truth


def _edit_sqlite(path, hidden):
    with (
        closing(sqlite3.connect(f"{path.as_uri()}?mode={'rw' if hidden else 'ro'}", uri=True)) as connection,
        connection,
    ):
        truth = {
            str(key): str(label)
            for key, label in connection.execute("select TrackId, GenreId from Track order by rowid")
        }
        if hidden:
            connection.executemany("update Track set GenreId = null where TrackId = ?", [(int(key),) for key in hidden])
    return truth


def _edit_facts(paths, hidden):
    truth = {}
    for path in paths:
        text = path.read_text()
        people = re.findall(r"(?m)^(professor|student)\((\w+)\)", text)
        truth |= {person: str(role == "professor") for role, person in people}
        if hidden:
            mine = [person for _, person in people if person in hidden]
            kept = [line for line in text.splitlines() if line.strip() not in {f"professor({each})" for each in mine}]
            path.write_text("\n".join([*kept, *(f"?professor({each})" for each in mine)]) + "\n")
    return truth


class FoundKeys(NamedTuple):
    right: set
    false: set
    missed: set
    listed: set  # the missed ones that are candidates


def found_keys(name):
    """Score the keys of one of the databases in KEYS. True keys that were not declared do not count."""

    def spelled(keys):
        pairs = ((key, sorted(zip(key["columns"], key["referenced_columns"], strict=True))) for key in keys)
        return {
            f"{key['table']} -> {key['references']} on {', '.join(map(' = '.join, its))}".lower() for key, its in pairs
        }

    truth, schema = json.loads((KEYS / f"{name}.json").read_text()), relpipe.schema(KEYS / name).to_dict()
    # The key from a table of nested records to its parent is made with that table, and is no guess.
    discovered = [key for key in schema["foreign_keys"] if key["origin"] == "discovered"]
    true, found = spelled(truth["foreign_keys"]), spelled(discovered) - spelled(truth.get("undeclared", []))
    return FoundKeys(found & true, found - true, true - found, (true - found) & spelled(schema["candidates"]))


# The months that are deleted, and the targets: MASE over all of them, and RMSE in the first.
SERIES = {"tourism": (24, 1.40, 6800), "hospital": (12, 0.75, 50)}
SERIES_QUESTION = {"outcome": "sum(value)", "within": "1mo"}


def past_series(name, scratch):
    """Write a set of series without its last months. Return that file, what was kept and what was deleted."""
    rows = pd.read_parquet(DATA / name / "observation.parquet")
    is_kept = rows["month"] < sorted(rows["month"].unique())[-SERIES[name][0]]
    path = Path(scratch) / "observation.parquet"
    rows[is_kept].to_parquet(path, index=False)
    return path, rows[is_kept], rows[~is_kept].assign(month=lambda later: pd.to_datetime(later["month"]))


def mase(predictions, kept, deleted):
    """The mean absolute scaled error of some steps, and the share of them whose interval holds."""
    rows = predictions.merge(deleted, left_on=["series_id", "start"], right_on=["series_id", "month"])
    assert len(rows) == len(deleted)
    scales = kept.pivot(index="month", columns="series_id", values="value").diff(12).abs().mean()
    errors = (rows["prediction"] - rows["value"]).abs().groupby(rows["series_id"]).mean()
    return (errors / scales).mean(), rows["value"].between(rows["low"], rows["high"]).mean()


def rmse_of_first_month(predictions, deleted):
    rows = predictions.merge(deleted, left_on=["series_id", "as_of"], right_on=["series_id", "month"])
    assert len(rows) == len(predictions)
    return np.sqrt(np.square(rows["prediction"] - rows["value"]).mean())
