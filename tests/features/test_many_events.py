"""The aggregates of events that far outnumber the rows, which are summed up between the rows' times."""

import numpy as np
import pandas as pd
import pytest

import relpipe


@pytest.mark.parametrize("seed", range(2))
def test_each_row_has_the_aggregates_of_just_the_earlier_events_of_its_parent(engine, seed):
    random = np.random.default_rng(seed)

    def days(count):  # so few that many are the same, and some are blank
        dates = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(15, size=count), "D"))
        return dates.mask(random.random(count) < 0.05)

    machine = pd.DataFrame({"machine_id": range(8)})
    reading = pd.DataFrame({"reading_id": range(400), "machine_id": random.integers(8, size=400), "date": days(400)})
    reading["heat"] = random.normal(size=400).round(2)
    check = pd.DataFrame({"check_id": range(40), "machine_id": random.integers(7, size=40), "date": days(40)})
    check["result"] = random.choice(["good", "bad"], 40)
    tables = {"machine": machine, "reading": reading, "check": check}
    cells = relpipe.query(tables, "select * from features", target="check.result", time="date", engine=engine)
    found = cells.pivot(index="row", columns="feature", values="value").rename(index=int)

    pairs = check.merge(reading, on="machine_id", suffixes=("", "_read")).query("date_read < date")
    for aggregate, name in {"sum": "sum", "mean": "avg", "min": "min", "max": "max"}.items():
        expected = pairs.groupby("check_id")["heat"].agg(aggregate)
        assert found[f"{name}(machine.reading.heat)"].dropna().to_dict() == pytest.approx(expected.to_dict())
