"""Forecasts from applications that overwrite their columns, beside those from the clean tables. Run from the root:

python tests/benchmarks/live.py --databases 100

Each database has random names, five random kinds of state, and in one of five its orders are recorded late. The clean
tables have the same rows, and their keys, but none of that state.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import report
from sklearn.metrics import r2_score

import relpipe
from applications import STATES, Application, Renamed, churn_labels, recorded_late

FIXED = ("plan", "size")  # the customers' useful columns that never change


def answer(question, app, tables, folder, random):
    """Return the real score, what was stated, and the names of what was left out."""
    renamed = Renamed.of(tables, random)
    names = renamed.names
    source = renamed.save(folder)
    asked = {"events": names["order"], "within": f"{app.window}d"}
    if question == "spend":
        outcome = f"coalesce(sum({names['order', 'amount']}), 0)"
        found = relpipe.forecast(source, names["customer"], outcome=outcome, metric="r2", **asked)
        spend = app.next_orders.groupby("customer_id").amount.sum().reindex(found.iloc[:, 0], fill_value=0)
        real = r2_score(spend, found.prediction)
    else:
        if question == "churn":
            found = relpipe.forecast(source, names["customer"], outcome="count(*) = 0", active="90d", **asked)
            customers = found.iloc[:, 0]
            says_churn = found.p_true > 0.5
        else:
            found = relpipe.classify(source, f"{names['task']}.{names['task', 'label']}", time=names["task", "date"])
            customers = tables["task"].set_index("id").customer_id[found.iloc[:, 0]]
            says_churn = found.prediction == "leaves"
        churned = ~customers.isin(app.next_orders.customer_id).to_numpy()
        real = float(np.mean(says_churn.to_numpy() == churned))
    said = " ".join(warning for warning in found.attrs["warnings"] if "left out" in warning)
    left_out = {
        key[1] if isinstance(key, tuple) else key
        for key, name in names.items()
        if (f'.{name}"' if isinstance(key, tuple) else f'"{name}"') in said
    }
    return real, found.attrs["expected"], left_out


def one_database(seed, folder):
    random = np.random.default_rng([seed, 2])
    app = Application(
        seed,
        customers=int(random.choice([400, 800, 1500, 2500])),
        today=int(random.integers(300, 700)),
        window=int(random.choice([14, 30, 30, 60])),
        joining=str(random.choice(["steadily", "steadily", "faster", "never"])),
        season=float(random.choice([0, 0, 0.2, 0.4])),
    )
    question = str(random.choice(["churn", "churn", "spend", "time"]))
    kinds = [str(kind) for kind in random.choice(list(STATES), 5, replace=False)]
    has_visits = random.random() < 0.3
    live = app.live(kinds, visits=has_visits)
    clean = app.clean(visits=has_visits)
    is_late = random.random() < 0.2 and question != "time"
    if is_late:
        live["order"] = recorded_late(app, live["order"], 14)
        clean["order"] = live["order"][[*clean["order"].columns, "recorded"]]
    if question == "time":
        live["task"] = clean["task"] = churn_labels(app)
    real, stated, left_out = answer(question, app, live, folder / "live", random)
    of_clean, stated_of_clean, lost_of_clean = answer(question, app, clean, folder / "clean", random)
    result = {
        "holds": bool(stated and stated["low"] <= real <= stated["high"]),
        "holds_of_clean": bool(stated_of_clean and stated_of_clean["low"] <= of_clean <= stated_of_clean["high"]),
        "is_near": real >= of_clean - 0.02,
        "lost": len(left_out & set(FIXED)) / len(FIXED),
        "clean_has_warning": bool(lost_of_clean),
        "found": len(left_out & set(kinds)) / len(kinds),
    }
    interval = "{estimate:.3f} ({low:.3f} to {high:.3f})".format(**stated) if stated else "nothing"
    print(
        f"{seed} {question}{', late' if is_late else ''}, {len(app.customer)} customers: real {real:.3f}, "
        f"clean {of_clean:.3f}, stated {interval}; kept {sorted(set(kinds) - left_out)}, "
        f"lost {sorted(left_out - set(kinds))} and of the clean {sorted(lost_of_clean)}",
        flush=True,
    )
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--databases", type=int, default=100)
    parser.add_argument("--first", type=int, default=1000, help="the first seed. The rules were set on those below 200")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    results = []
    for seed in range(arguments.first, arguments.first + arguments.databases):
        with tempfile.TemporaryDirectory() as folder:
            results.append(one_database(seed, Path(folder)))
    percent = 100 * pd.DataFrame(results).mean()
    report("the stated interval holds the real score", percent.holds, least=90, unit="%")
    report("the same, from the clean tables", percent.holds_of_clean, unit="%")
    report("the real score is at most 2 points under that from the clean tables", percent.is_near, least=95, unit="%")
    report("useful fixed columns that are lost", percent.lost, 5, "%")
    report("clean databases of which anything is left out", percent.clean_has_warning, unit="%")
    report("kinds of state that are left out", percent.found, unit="%")


if __name__ == "__main__":
    main()
