"""History features against plain Python, and how each table's time is found."""

import math
import re
from statistics import mean

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import dataset_of, features, frames, rows, save
from relpipe._features.history import views

START = pd.Timestamp("2024-01-01")


def dates(days):
    return START + pd.to_timedelta(np.asarray(days, float), "D")


def races(seed):
    """Tasks about drivers, whose results have ties in time, blanks, a team, and a blank date."""
    random, size = np.random.default_rng(seed), 240
    result = pd.DataFrame(
        {
            "driver_id": random.integers(1, 6, size),
            "team_id": random.integers(1, 4, size),
            "day": random.integers(0, 400, size),
            "points": np.where(random.random(size) < 0.2, np.nan, random.integers(-200, 2000, size) / 100),
            "status": random.choice(["finished", "crashed", "broke"], size, p=[0.6, 0.3, 0.1]),
        }
    )
    task = pd.DataFrame(
        {"id": range(30), "driver_id": random.integers(1, 7, 30), "day": 30 * random.integers(0, 14, 30)}
    )
    dated = result.assign(date=dates(result["day"]).where(result.index > 0)).drop(columns="day")
    tables = frames(
        driver={"driver_id": range(1, 7), "dob": dates(-9000 - 100 * np.arange(6))}, team={"team_id": [1, 2, 3]}
    )
    labeled = task.assign(date=dates(task["day"]), label=["a", "b", None] * 10).drop(columns="day")
    return {**tables, "result": dated, "task": labeled}, task, list(result[1:].itertuples())


def statistic(function, events, day, span, value):
    """One feature by its definition in docs/forecasting.md. `value` gives an event's number, or NaN."""
    events = [it for it in events if it.day < day]
    days, within, window = sorted({it.day for it in events}), events, None
    if found := re.fullmatch(r"last (\d+)(d?)", span):
        window, last = int(found[1]) if found[2] else None, int(found[1])
        within = [it for it in events if it.day >= (day - window if window else days[-last:][0])]
    gaps = np.diff(days)[-last:] if found else np.diff(days)

    def average(some):
        numbers = [value(it) for it in some if not math.isnan(value(it))]
        return mean(numbers) if numbers else math.nan

    if function == "trend" and value is None:
        return len(within) - len(events) * window / max(day - days[0] if days else 0, window)
    return {
        "count": lambda: len(within),
        "moments": lambda: len({it.day for it in within}),
        "since_last": lambda: day - days[-1] if days else math.nan,
        "since_first": lambda: day - days[0] if days else math.nan,
        "mean_gap": lambda: gaps.mean() if len(gaps) else math.nan,
        "overdue": lambda: (day - days[-1]) / gaps.mean() if len(gaps) else math.nan,
        "sum": lambda: np.nansum([value(it) for it in within]),
        "avg": lambda: average(within),
        "share": lambda: average(within),
        "null_share": lambda: mean(math.isnan(value(it)) for it in within) if within else math.nan,
        "trend": lambda: average(within) - average(events),
    }[function]()


def expected(name, task, tasks, results):
    if name == "age(driver.dob)":
        return task.day + 9000 + 100 * (task.driver_id - 1)
    pattern = r"(\w+)\((driver\.result(?:\.team\.result)?|task\[driver_id\])(?:\.(\w+)(?: = '(\w+)')?)?(?:, (.+))?\)"
    function, path, column, category, span = re.fullmatch(pattern, name).groups()

    def value(event):
        return getattr(event, column) if category is None else float(str(getattr(event, column)) == category)

    own = [it for it in (tasks if path.startswith("task") else results) if it.driver_id == task.driver_id]
    groups = [own]
    if "team" in path:
        latest = max((it.day for it in own if it.day < task.day), default=None)
        teams = {it.team_id for it in own if it.day == latest}
        groups = [[it for it in results if it.team_id == team] for team in teams]
    found = [statistic(function, group, task.day, span or "", column and value) for group in groups]
    found = [it for it in found if not math.isnan(it)]
    return mean(found) if found else math.nan


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_every_feature_of_history_equals_plain_python(seed):
    tables, tasks, results = races(seed)
    dataset, tasks = dataset_of(tables, "task.label", time="date"), list(tasks.itertuples())
    found, in_view = dataset.evidence.features, features(tables, "task.label", time="date")
    history = {at: it.name for at, it in enumerate(found.number_names) if it.aggregate == "history"}
    for at, name in history.items():
        wanted = [expected(name, task, tasks, results) for task in tasks]
        assert found.numbers[:, at] == pytest.approx(wanted, abs=1e-5, nan_ok=True), name
        assert [in_view.get((task.id, name), math.nan) for task in tasks] == pytest.approx(
            wanted, abs=1e-5, nan_ok=True
        )
    assert {name.partition("(")[0] for name in history.values()} >= {
        *(
            "count",
            "since_last",
            "since_first",
            "mean_gap",
            "overdue",
            "trend",
            "sum",
            "avg",
            "share",
            "null_share",
            "age",
        )
    }
    spans = {name.rpartition(", ")[2] for name in history.values() if name.startswith("avg(driver.result.points")}
    assert spans == {f"last {it})" for it in (1, 3, 10, 30, "30d", "90d", "360d")} | {"so far)"}
    assert "avg(driver.result.team.result.points, last 10)" in history.values()
    assert not any("days(" in it.name for it in found.names)


def test_universal_has_the_history_too_and_batches_change_nothing(monkeypatch):
    tables, name = races(0)[0], "avg(driver.result.points, last 3)"
    whole = dataset_of(tables, "task.label", time="date").evidence.features
    column = whole.numbers[:, [it.name for it in whole.number_names].index(name)]
    shown = relpipe.query(tables, f'select "{name}" from universal order by row', target="task.label", time="date")
    assert shown[name].to_numpy() == pytest.approx(column, nan_ok=True)
    monkeypatch.setattr(views, "_BATCH_ROWS", 200)
    np.testing.assert_array_equal(
        dataset_of(tables, "task.label", time="date").evidence.features.numbers, whole.numbers
    )


def accounts(**others):
    """Four accounts, all reviewed on day 100."""
    account = {"account_id": [1, 2, 3, 4], "reviewed": dates([100] * 4), "label": ["a", "b", "a", None]}
    return frames(account=account, **others)


def of_first(tables, time="reviewed", **options):
    return {
        name: value
        for (row, name), value in features(tables, "account.label", time=time, **options).items()
        if row == 1
    }


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("event_date", lambda it: it.strftime("%Y%m%d").astype(int)),
        ("ts", lambda it: it.as_unit("s").astype("int64")),
        ("createdAt", lambda it: it.as_unit("ms").astype("int64")),
        ("event_time", lambda it: it.as_unit("ns").astype("int64")),
        ("timestamp", lambda it: it.as_unit("s").astype("int64") + 0.0),
    ],
)
def test_times_that_are_stored_as_numbers_count(name, spell):
    event = {"account_id": [1, 1, 1, 1, 2], name: spell(dates([10, 93, 100, 130, 50]))}
    found = of_first(accounts(event=event))
    assert (found["count(event)"], found["since_last(event)"]) == (2, 7)
    tables = accounts(event={"account_id": [1, 1, 1, 2], "date": dates([10, 93, 130, 50])})
    tables["account"]["reviewed"] = spell(dates([100] * 4))
    assert of_first(tables)["since_last(event)"] == 7


def test_an_amount_in_the_range_of_unix_times_is_no_time():
    assert of_first(accounts(deal={"account_id": [1, 1, 2], "amount": [1.8e9, 1.9e9, 1.6e9]}))["count(deal)"] == 2


def test_a_table_without_a_time_takes_its_parents_and_the_rest_are_named(caplog):
    tables = accounts(
        invoice={"invoice_id": [11, 12, 13], "date": dates([90, 100, 120])},
        line={"invoice_id": [11, 11, 12, 13, 13], "account_id": [1, 1, 1, 1, 2], "amount": [1.5, 2, 40, 800, 7]},
        badge={"account_id": [1, 1, 2], "color": ["red", "red", "blue"]},
    )
    with caplog.at_level("INFO", "relpipe"):
        found = of_first(tables)
    assert (found["sum(line.amount)"], found["sum(line.amount, so far)"], found["since_last(line)"]) == (3.5, 3.5, 10)
    assert 'Rows of "line" take the time of their "invoice"' in "\n".join(caplog.messages)
    assert 'All rows of "badge" count: with no time, they may hold today\'s state' in "\n".join(caplog.messages)


def tickets():
    """Account 1 has one that closed before its review and one that closed after. The others make the pattern plain."""
    opened, closed = (
        [50, 80, *range(10, 40)],
        [60, 150, *(day + day % 7 + 1 if day % 2 else math.nan for day in range(10, 40))],
    )
    done = ~np.isnan(closed)
    ticket = {"account_id": [1, 1, *[2, 3] * 15], "closed_at": dates(closed), "opened_at": dates(opened)}
    ticket |= {"status": np.where(done, "closed", "open"), "rating": np.where(done, 1 + np.arange(32) % 5, np.nan)}
    return accounts(
        ticket=ticket | {"days_taken": np.nan_to_num(np.subtract(closed, opened)), "size": np.arange(32) % 3}
    )


def test_what_comes_with_a_later_date_is_not_yet_known():
    tables = tickets()
    found = of_first(tables)
    assert (found["count(ticket)"], found["count(ticket, before closed_at)"], found["sum(ticket.size)"]) == (2, 1, 1)
    assert (found["max(ticket.rating)"], found["max(ticket.days_taken)"], found["delay(ticket.closed_at)"]) == (
        1,
        10,
        10,
    )
    tables["ticket"].loc[1, ["closed_at", "status", "rating", "days_taken"]] = [pd.NaT, "open", np.nan, 0]
    assert of_first(tables) == found
    shown = "select count(*), count(closed_at), count(rating) from join_ticket where account_id = 1"
    assert rows(tickets(), shown, "account.label", time="reviewed") == [(2, 1, 1)]


def subscriptions():
    """Accounts 1 and 2 look alike on day 100, but only the first will cancel. The others make the pattern plain."""
    ends = np.array([150, math.nan, *[40, math.nan] * 20])
    gone = ~np.isnan(ends)
    rows = {
        "account_id": [1, 2, *[3, 4] * 20],
        "started": dates([10] * 42),
        "fee": [5.5] * 2 + [1.5, 2.5, 2.5, 1.5] * 10,
    }
    return rows, ends, gone


@pytest.mark.parametrize(
    "columns",
    [
        lambda ends, gone: {"ended": dates(ends), "kind": np.where(gone & (np.arange(42) != 4), "gone", "here")},
        lambda ends, gone: {"ended": dates(ends), "renews": ~gone & (np.arange(42) % 20 != 3)},
        lambda ends, gone: {"valid_to": dates(ends), "newest": ~gone},
        lambda ends, gone: {"valid_to": dates(np.nan_to_num(ends, nan=70_000)), "newest": ~gone},
        lambda ends, gone: {"updated_at": dates(np.nan_to_num(ends, nan=10)), "status": np.where(gone, "gone", "here")},
    ],
)
def test_a_state_that_is_set_later_does_not_tell_rows_apart(columns):
    rows, ends, gone = subscriptions()
    found = features(accounts(plan=rows | columns(ends, gone)), "account.label", time="reviewed")
    first, second = ({name: value for (row, name), value in found.items() if row == it} for it in (1, 2))
    assert first == second and first["avg(plan.fee, last 1)"] == 5.5


def test_a_parents_dates_are_ages_once_they_have_passed():
    owner = {
        "owner_id": [7, 8],
        "born": dates([-9000, -8000]),
        "cancelled_on": dates([130, 40]),
        "last_login": dates([99, 30]),
    }
    tables = accounts(owner=owner | {"score": [1.5, 2.5]})
    tables["account"]["owner_id"] = [7, 8, 7, 8]
    found = features(tables, "account.label", time="reviewed")
    assert {name: value for (row, name), value in found.items() if row == 1} == {
        **{"owner_id = '7'": 1, "owner.score": 1.5, "age(owner.born)": 9100},
        **{name: 0 for row, name in found if row == 1 and "account[owner_id]" in name},
    }
    assert found[2, "age(owner.cancelled_on)"] == 60


@pytest.mark.parametrize("end", ["valid_to", "superseded"])
def test_a_versioned_table_gives_the_version_in_force(end, tmp_path):
    plan = {"account_id": [1, 1, 1, 2], "valid_from": dates([0, 60, 140, 5]), end: dates([60, 140, math.nan, math.nan])}
    source = save(tmp_path, accounts(plan=plan | {"fee": [10.5, 20.5, 40.5, 3.5]}))
    if end != "valid_to":
        (source / "relpipe.toml").write_text(f'version = 1\n[tables.plan]\nvalid_to = "{end}"\n')
    found = features(source, "account.label", time="reviewed")
    assert [found[row, f"avg(plan.fee, before {end})"] for row in (1, 2)] == [20.5, 3.5]


def test_a_declared_end_must_be_a_date(tmp_path):
    source = save(tmp_path, accounts(plan={"account_id": [1, 2], "since": dates([0, 5]), "fee": [1.5, 2.5]}))
    (source / "relpipe.toml").write_text('version = 1\n[tables.plan]\nvalid_to = "fee"\n')
    with pytest.raises(relpipe.DataError, match=r"tables.plan.valid_to must hold dates"):
        features(source, "account.label", time="reviewed")


def snapshots(seed=0):
    """Accounts whose state, which no column tells, seldom changes from one month to the next."""
    random = np.random.default_rng(seed)
    state = (random.random((60, 1)) < 0.5) ^ (np.cumsum(random.random((60, 16)) < 0.1, axis=1) % 2 == 1)
    snapshot = {
        "id": range(960),
        "account_id": np.repeat(range(60), 16),
        "month": dates(np.tile(range(0, 480, 30), 60)),
    }
    label = pd.Series(np.where(state.ravel(), "good", "bad"))
    return frames(snapshot=snapshot | {"x": random.random(960), "label": label.mask(label.index % 16 == 15)}), label


def test_a_rows_latest_earlier_label_counts_most():
    tables, label = snapshots()
    found = relpipe.classify(tables, "snapshot.label", time="month", explain=True)
    assert (found.prediction.to_numpy() == label[found.id - 1].to_numpy()).mean() > 0.95
    assert found.reasons.str.contains("the latest known of the snapshots that share its account").mean() > 0.9
