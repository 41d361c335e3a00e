"""Scoring past lists of items."""

import math

from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._predictions.scores.measured import Bin, Measured


def measure_lists(engine: Engine, joined: Sql, metric: str) -> tuple[dict[int, Measured], dict[int, int]]:
    """Score each run, by its number, and return how long its lists are too.

    `joined` selects the listed items with whether each was right. Precision is of all rows, since it is the score
    of lists whose rows may or may not lack anything. It has no baseline, since nothing says which pairs are new.
    """
    relation = sql.table("_scored lists")
    engine.materialize(relation, joined)
    try:
        runs, popular = (
            engine.frame(sql.step("scores/lists", joined=relation, metric=metric, label=sql.name(label)))
            for label in ("label", "label_of_popular")
        )
        bins = engine.rows(sql.step("scores/bins_of_lists", joined=relation))
    finally:
        engine.run(sql.text("drop table {it}", it=relation))
    runs["baseline"] = math.nan if metric == "precision" else runs["run"].map(popular.set_index("run")["score"])
    measures = {}
    for run in runs.astype(float).to_dict("records"):
        found, due, scored = (int(run[name]) for name in ("found", "due", "scored"))
        error = math.sqrt(run["variance"] / run["lists"]) if run["lists"] > 1 else math.inf
        own = [Bin(*values) for number, *values in bins if number == run["run"]]
        measures[int(run["run"])] = Measured(
            found, due, scored, run["score"], run["baseline"], standard_error=error, bins=own
        )
    return measures, dict(zip(runs["run"], runs["top"], strict=True))
