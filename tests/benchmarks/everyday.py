"""Single business tables, beside a script of LightGBM and extra trees. Run from the project's root:

python tests/benchmarks/everyday.py --tasks california,bikes:latest
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from measuring import command, protocol, report
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold

import relpipe


class Table(NamedTuple):
    column: str
    dates: tuple[str, ...] = ()  # the first is the one by which rows are the latest
    positive: object = None  # of two classes


TABLES = {
    "california": Table("median_house_value"),
    "bikes": Table("cnt", ("dteday",)),
    "taxis": Table("fare", ("pickup", "dropoff")),
    "telco": Table("Churn", positive="Yes"),
    "adult": Table("income >50K", positive=1),
}
TARGETS = {
    "california": 0.858,
    "bikes": 0.950,
    "bikes:latest": 0.875,
    "taxis": 0.920,
    "taxis:latest": 0.883,
    "telco": 0.840,
    "adult": 0.918,
}


def read(task, seed=0):
    """Return a task's whole table, what is known of it, and which rows are blank."""
    name, _, split = task.partition(":")
    about = TABLES[name]
    table = pd.read_csv(protocol.DATA / "everyday" / f"{name}.csv", parse_dates=list(about.dates), na_values=[" "])
    is_hidden = np.random.default_rng(seed).permutation(len(table)) < len(table) / 4
    if split == "latest":
        is_hidden = table[about.dates[0]].rank(method="first").to_numpy() > 0.75 * len(table)
    return table, about, is_hidden


def by_relpipe(table, about, is_hidden, **options):
    """Return the blank rows' numbers or probabilities, and all that relpipe gave."""
    labels = table[about.column].convert_dtypes().mask(is_hidden)
    source = {"rows": table.assign(**{about.column: labels})}
    predict = relpipe.regress if about.positive is None else relpipe.classify
    found = predict(source, f"rows.{about.column}", **options)
    if (key := found.columns[0]) in table:
        found = found.set_index(key).loc[table[key][is_hidden]]
    return found["prediction" if about.positive is None else f"p_{about.positive}"].to_numpy(), found


def by_script(table, about, is_hidden):
    """The same from five LightGBM models, each stopped early on its fold, averaged two to one with extra trees."""
    inputs = table.drop(columns=[about.column, "customerID"], errors="ignore")
    for name in about.dates:
        date = inputs.pop(name)
        parts = {"month": date.dt.month, "weekday": date.dt.day_of_week, "hour": date.dt.hour}
        parts["days"] = (date - pd.Timestamp(0)).dt.total_seconds() / 86400
        inputs = inputs.assign(**{f"{name}_{part}": values for part, values in parts.items()})
    categories = inputs.columns.difference(inputs.select_dtypes("number").columns)
    inputs = inputs.astype(dict.fromkeys(categories, "category"))
    inputs = inputs.rename(columns={name: f"c{at}" for at, name in enumerate(inputs)})
    is_number = about.positive is None
    truth = table[about.column] if is_number else table[about.column] == about.positive
    known, labels, hidden = inputs[~is_hidden], truth[~is_hidden].to_numpy(), inputs[is_hidden]
    settings = {"objective": "l2" if is_number else "binary", "learning_rate": 0.05, "feature_fraction": 0.7}
    settings |= {"bagging_fraction": 0.8, "bagging_freq": 1, "seed": 0, "num_threads": 1, "verbosity": -1}
    boosted = []
    for parts in KFold(5, shuffle=True, random_state=0).split(known):
        trained, watched = (lightgbm.Dataset(known.iloc[part], labels[part]) for part in parts)
        stop = lightgbm.early_stopping(50, verbose=False)
        boosted.append(lightgbm.train(settings, trained, 2000, [watched], callbacks=[stop]).predict(hidden))
    codes = inputs.apply(lambda column: column.cat.codes if column.dtype == "category" else column).fillna(-1)
    forest = (ExtraTreesRegressor if is_number else ExtraTreesClassifier)(100, min_samples_leaf=2, random_state=0)
    forest.fit(codes[~is_hidden], labels)
    of_forest = forest.predict(codes[is_hidden]) if is_number else forest.predict_proba(codes[is_hidden])[:, 1]
    return (2 * np.mean(boosted, axis=0) + of_forest) / 3


def score(table, about, is_hidden, predictions):
    truth = table[about.column][is_hidden]
    if about.positive is None:
        return r2_score(truth, predictions)
    return roc_auc_score(truth == about.positive, predictions)


def timed(predict, *task):
    began = time.process_time()
    return predict(*task), time.process_time() - began


def coverage_with_few_known(known, seeds=120):
    """The mean share of 200 random rows that the intervals hold, over small samples of the tables of numbers."""
    tables = [read(name)[:2] for name in ("california", "bikes", "taxis")]
    held = []
    for seed in range(seeds):
        table, about = tables[seed % len(tables)]
        table = table.sample(known + 200, random_state=seed).sort_index().reset_index(drop=True)
        is_hidden = np.random.default_rng(seed).permutation(len(table)) >= known
        held.append(share_held(table[about.column][is_hidden], by_relpipe(table, about, is_hidden)[1]))
    return np.mean(held)


def share_held(truth, found):
    return np.mean((found["low"].to_numpy() <= truth) & (truth <= found["high"].to_numpy()))


def cost_of_places(rows=1_000_000):
    """Return the seconds of `regress` on a generated table, with links from its places and without."""
    random = np.random.default_rng(0)
    towns = random.uniform([35, -110], [45, -80], (500, 2))
    places = towns[random.integers(len(towns), size=rows)] + random.normal(0, 0.1, (rows, 2))
    table = pd.DataFrame(random.normal(size=(rows, 6)), columns=list("abcdef"))
    price = table["a"] + table["b"] * table["c"] + np.sin(20 * places).sum(axis=1) + random.normal(size=rows)
    table = table.assign(lat=places[:, 0], lon=places[:, 1], price=price.mask(random.random(rows) < 0.25))
    with tempfile.TemporaryDirectory() as folder:
        table.to_parquet(Path(folder) / "house.parquet")
        arguments = ("regress", folder, "house.price", "-o", Path(folder) / "out" / "prices.parquet")
        (Path(folder) / "out").mkdir()
        linked, _ = command(*arguments)
        (Path(folder) / "relpipe.toml").write_text("version = 1\n[tables.house]\nlocation = []\n")
        return linked, command(*arguments)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", default=",".join(TARGETS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--few", type=int, help="measure the intervals with so many known rows instead")
    parser.add_argument("--scale", action="store_true", help="time a million rows with places instead")
    arguments = parser.parse_args()
    if arguments.few:
        return report(f"90% intervals with {arguments.few} known", coverage_with_few_known(arguments.few), least=0.895)
    if arguments.scale:
        linked, plain = cost_of_places()
        return report(f"a million rows with places, {linked:.0f} s, as times {plain:.0f} s", linked / plain, limit=2)
    seconds = np.zeros(2)
    for name in arguments.tasks.split(","):
        table, about, is_hidden = task = read(name, arguments.seed)
        (predictions, found), own_time = timed(by_relpipe, *task)
        of_script, script_time = timed(by_script, *task)
        seconds += own_time, script_time
        times = f"{own_time:.1f} s against {script_time:.1f} s"
        report(
            f"{name}, where the script has {score(*task, of_script):.4f}, in {times}",
            score(*task, predictions),
            least=TARGETS[name],
        )
        if about.positive is None:
            report(f"{name}: 90% intervals hold", share_held(table[about.column][is_hidden], found), least=0.87)
    return report("CPU time, as times the script's", seconds[0] / seconds[1], limit=1.5)


if __name__ == "__main__":
    main()
