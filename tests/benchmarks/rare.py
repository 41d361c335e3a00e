"""How well the defaults rank a rare class, beside a script of LightGBM and extra trees. Run from the project's root:

python tests/benchmarks/rare.py --tables telco,adult,claims --seeds 0,1,2,3,4
"""

import argparse
import io
import logging
import re
import time
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from measuring import protocol, report
from scipy import optimize, special
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold

import relpipe

TARGETS = {"telco": ("Churn", "Yes"), "adult": ("income >50K", "1")}  # each table's column and its positive class
_HIDDEN_SHARE = 0.25


class RareTable(NamedTuple):
    """A table in which one class is rare, and a quarter of the labels are blank."""

    table: pd.DataFrame  # its key is `id`, which is also each row's position
    column: str
    positive: str
    is_positive: np.ndarray  # of every row, blank or not

    @property
    def is_hidden(self):
        return self.table[self.column].isna().to_numpy()


def thinned(name, seed, share=0.03):
    """A table of `everyday` with all its other rows, and as many random positive ones as make up this share."""
    column, positive = TARGETS[name]
    table = pd.read_csv(protocol.DATA / "everyday" / f"{name}.csv", dtype={column: "str"}, na_values=[" "])
    table = table.drop(columns="customerID", errors="ignore")
    random = np.random.default_rng(seed)
    positives = np.flatnonzero(table[column] == positive)
    kept_count = round((len(table) - len(positives)) * share / (1 - share))
    return _blanked(table.drop(index=random.permutation(positives)[kept_count:]), column, positive, random)


def claims(seed, rows=8000, share=0.05):
    """Generated claims. Fraud follows weakly from a few columns, and from some combinations of categories."""
    random = np.random.default_rng(seed)
    sizes = random.choice([2, 2, 3, 4, 5, 7, 12, 20], 22)
    codes = [random.choice(size, rows, p=random.dirichlet(np.full(size, 3.0))) for size in sizes]
    numbers = random.normal(size=(3, rows))
    risk = 0.25 * numbers[0] + 0.5 * (numbers[1] > 1)
    for column in range(4):
        risk += random.normal(0, 0.35, sizes[column])[codes[column]]
    for count in (2, 2, 2, 3, 3):
        columns = random.choice(10, count, replace=False)
        halves = [random.permutation(sizes[column])[codes[column]] < sizes[column] // 2 for column in columns]
        risk += random.choice([-1, 1, 1]) * random.uniform(0.8, 1.8) * np.all(halves, axis=0)
    intercept = optimize.brentq(lambda shift: special.expit(risk + shift).mean() - share, -30, 30)
    table = pd.DataFrame({f"kind_{number}": np.char.add("k", code.astype(str)) for number, code in enumerate(codes)})
    table = table.assign(**{f"amount_{number}": values.round(3) for number, values in enumerate(numbers)})
    table["fraud"] = np.where(random.random(rows) < special.expit(risk + intercept), "yes", "no")
    return _blanked(table, "fraud", "yes", random)


def _blanked(table, column, positive, random):
    table = table.reset_index(drop=True).rename_axis("id").reset_index()
    is_positive = (table[column] == positive).to_numpy()
    table[column] = table[column].mask(random.permutation(len(table)) < _HIDDEN_SHARE * len(table))
    return RareTable(table, column, positive, is_positive)


def by_relpipe(rare, **options):
    """Each blank row's probability of the positive class."""
    found = relpipe.classify({"rows": rare.table}, f"rows.{rare.column}", **options)
    return found.sort_values("id")[f"p_{rare.positive}"].to_numpy()


def by_script(rare):
    """The same from five LightGBM models, each stopped early on its fold, averaged two to one with extra trees."""
    inputs = rare.table.drop(columns=["id", rare.column])
    categories = inputs.columns.difference(inputs.select_dtypes("number").columns)
    inputs = inputs.astype(dict.fromkeys(categories, "category"))
    known, labels, hidden = inputs[~rare.is_hidden], rare.is_positive[~rare.is_hidden], inputs[rare.is_hidden]
    settings = {"objective": "binary", "learning_rate": 0.05, "feature_fraction": 0.7, "bagging_fraction": 0.8}
    settings |= {"bagging_freq": 1, "seed": 0, "num_threads": 1, "verbosity": -1}
    boosted = []
    for parts in StratifiedKFold(5, shuffle=True, random_state=0).split(known, labels):
        trained, watched = (lightgbm.Dataset(known.iloc[part], labels[part]) for part in parts)
        stop = lightgbm.early_stopping(50, verbose=False)
        boosted.append(lightgbm.train(settings, trained, 2000, [watched], callbacks=[stop]).predict(hidden))
    codes = inputs.assign(**{name: inputs[name].cat.codes for name in categories}).fillna(-1)
    forest = ExtraTreesClassifier(100, min_samples_leaf=2, random_state=0).fit(codes[~rare.is_hidden], labels)
    return (2 * np.mean(boosted, axis=0) + forest.predict_proba(codes[rare.is_hidden])[:, 1]) / 3


def table_of(name, seed):
    return claims(seed) if name == "claims" else thinned(name, seed)


def measure(name, seeds):
    tables = [table_of(name, seed) for seed in seeds]

    def mean_precision(predict):
        return np.mean([average_precision_score(rare.is_positive[rare.is_hidden], predict(rare)) for rare in tables])

    of_script = round(mean_precision(by_script), 4)
    ways = {"the defaults": by_relpipe, "--positive": lambda rare: by_relpipe(rare, positive=rare.positive)}
    for way, predict in ways.items():
        began = time.perf_counter()
        precision = mean_precision(predict)
        seconds = (time.perf_counter() - began) / len(tables)
        report(f"{name}: average precision with {way}, in {seconds:.1f} s a table", precision, least=of_script)


def measure_flags(names, seeds):
    """How often the stated range of `--flag 5%` holds the real count."""
    holds = []
    for rare in (table_of(name, seed) for name in names for seed in seeds):
        said = io.StringIO()
        handler = logging.StreamHandler(said)
        logging.getLogger("relpipe").addHandler(handler)
        found = relpipe.classify({"rows": rare.table}, f"rows.{rare.column}", flag="5%")
        logging.getLogger("relpipe").removeHandler(handler)
        low, high = re.search(r"of them will be .*? \((\d+) to (\d+)\)", said.getvalue()).groups()
        holds.append(int(low) <= rare.is_positive[found["id"][found["flagged"]]].sum() <= int(high))
    report(f"the share of {len(holds)} runs in which the range of --flag 5% holds", np.mean(holds), least=0.9)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", default="telco,adult,claims")
    parser.add_argument("--seeds", default="0,1,2,3,4")
    arguments = parser.parse_args()
    names, seeds = arguments.tables.split(","), [int(seed) for seed in arguments.seeds.split(",")]
    for name in names:
        measure(name, seeds)
    logging.getLogger("relpipe").setLevel(logging.INFO)
    measure_flags(names, seeds)


if __name__ == "__main__":
    main()
