"""Held-out rows look like the rows to predict. Each check is made on the tables, apart from the planning code."""

import numpy as np
import pandas as pd
import pytest

import relpipe
import unlike
from helpers import dataset_of, network, run, save
from relpipe._core.options import EvaluationOptions
from relpipe._validation.planning import weights
from relpipe._validation.planning.planner import Planner

TARGET = "sale.label"


def planned(tables, target=TARGET):
    """The target's rows in key order, the evidence to learn from, and its holdout."""
    evidence = dataset_of(tables, target).evidence
    blanks, planner = Planner(EvaluationOptions()).find_blanks(evidence, evidence.hidden)
    training = planner.with_holdout(blanks.training, evidence.hidden)
    return tables[target.split(".")[0]].reset_index(drop=True), training, training.holdout


def visible(rows, fold):
    return rows[rows["label"].notna() & ~rows.index.isin(fold.hidden)]


def weighted_share(holdout, of_fold):
    values = np.concatenate([of_fold(fold) for fold in holdout.folds])
    return np.average(values, weights=np.concatenate([fold.weights for fold in holdout.folds]))


def with_blanks(tables, rows, **columns):
    sale = tables["sale"]
    return tables | {"sale": sale.assign(label=sale["label"].mask(rows), **columns)}


@pytest.mark.parametrize(("seed", "share"), [(0, 0.02), (1, 0.2), (2, 0.5), (3, 0.95)])
def test_labels_that_are_missing_at_random_keep_plain_random_folds(seed, share):
    tables = with_blanks(unlike.orders(seed, 2000)[0], np.random.default_rng(seed).random(2000) < share)
    _, training, holdout = planned(tables)
    assert (holdout.split, holdout.folds, holdout.unmatched) == ("kfold", (), 0)
    assert training.features.names == dataset_of(tables, TARGET).evidence.features.names


def test_later_rows_are_tested_after_the_same_gap():
    rows, _, holdout = planned(unlike.blanked("later + gap", 0, 2000)[0])
    blank = rows["label"].isna()
    gap = rows["day"][blank].min() - rows["day"][~blank].max()
    assert holdout.split == "temporal" and '"day"' in holdout.reason and len(holdout.folds) >= 2
    for fold in holdout.folds:
        assert rows["day"][fold.tested].min() - visible(rows, fold)["day"].max() >= 0.85 * gap


@pytest.mark.parametrize(
    "spelled",
    [
        lambda day: day.dt.strftime("%YQ") + day.dt.quarter.astype(str),
        lambda day: day.dt.strftime("%Y-%m"),
        lambda day: -day.dt.day_of_year - 365 * day.dt.year,
    ],
)
def test_periods_as_text_and_plain_numbers_are_orders_too(spelled):
    tables, facts = unlike.orders(1, 2000)
    day = tables["sale"]["day"]
    sale = with_blanks(tables, day >= "2023-10-01", day=spelled(day), sale_id=facts["place"].argsort().argsort())[
        "sale"
    ]
    order = np.argsort(sale["sale_id"].to_numpy())
    _, _, holdout = planned({"sale": sale.iloc[order]})
    assert holdout.split == "temporal"
    days = day.iloc[order].reset_index(drop=True)
    for fold in holdout.folds:
        assert days[fold.tested].min() > days[(days < "2023-10-01") & ~days.index.isin(fold.hidden)].max()


def test_the_last_keys_count_as_later_only_if_the_rows_change_along_the_key():
    node = network(1500, known=1)[0]["node"]
    last = node["id"] >= 1200
    assert planned({"node": node.assign(label=node["label"].mask(last))}, "node.label")[2].split == "kfold"
    drifting = node["label"].mask(np.random.default_rng(0).random(1500) < node["id"] / 2000, "c").mask(last)
    assert planned({"node": node.assign(label=drifting)}, "node.label")[2].split == "temporal"


@pytest.mark.parametrize(("kind", "column"), [("new customers", "customer_id"), ("new stores", "store_id")])
def test_whole_groups_are_held_out_along_the_path_that_has_no_known_neighbor(kind, column):
    rows, _, holdout = planned(unlike.blanked(kind, 2, 2000)[0])
    assert holdout.split == "group" and column in holdout.reason
    for fold in holdout.folds:
        assert not set(rows[column][fold.tested]) & set(visible(rows, fold)[column])


@pytest.mark.parametrize(("kind", "most"), [("some random + some new customers", 0), ("one label a customer", 1)])
def test_as_many_tested_rows_have_few_known_neighbors_as_rows_to_predict_do(kind, most):
    rows, _, holdout = planned(unlike.blanked(kind, 3, 2000)[0])

    def few(among, seen):
        return among["customer_id"].map(seen["customer_id"].value_counts()).fillna(0) <= most

    wanted = few(rows[rows["label"].isna()], rows[rows["label"].notna()]).mean()
    found = weighted_share(holdout, lambda fold: few(rows.loc[fold.tested], visible(rows, fold)))
    assert wanted > 0.35 and found == pytest.approx(wanted, abs=0.03)
    assert holdout.split == ("group" if most else "mixed")


def test_a_region_of_the_network_is_imitated_by_regions():
    tables = unlike.blanked("region", 4, 2000)[0]
    (rows, _, holdout), (one, other) = planned(tables), tables["related"].to_numpy().T

    def alone(fold):
        seen = visible(rows, fold).index
        return ~np.isin(fold.tested, [*one[np.isin(other, seen)], *other[np.isin(one, seen)]])

    assert holdout.split == "snowball" and weighted_share(holdout, alone) > 0.85


def test_a_mixture_of_later_and_scattered_rows_gets_both_kinds_of_fold():
    rows, _, holdout = planned(unlike.blanked("some random + later", 5, 2000)[0])
    blank = rows["label"].isna()
    found = weighted_share(holdout, lambda fold: rows["day"][fold.tested] > visible(rows, fold)["day"].max())
    assert holdout.split == "mixed"
    assert found == pytest.approx((rows["day"][blank] > rows["day"][~blank].max()).mean(), abs=0.02)


def test_known_rows_are_weighted_to_match_a_shifted_column():
    rows, _, holdout = planned(unlike.blanked("high numbers", 6, 3000)[0])
    found = weighted_share(holdout, lambda fold: rows["weight_gain"][fold.tested])
    assert holdout.split == "kfold" and "weight_gain" in holdout.reason
    assert found == pytest.approx(rows["weight_gain"][rows["label"].isna()].mean(), abs=0.12) and found > 0.7


def test_raking_matches_every_margin():
    first, second = np.random.default_rng(0).random((2, 1000)) < [[0.2], [0.6]]
    found, off = weights.rake([weights.Covariate("", first, 0.5), weights.Covariate("", second, 0.3)], np.ones(1000))
    assert [np.average(it, weights=found) for it in (first, second)] == pytest.approx([0.5, 0.3]) and off < 1e-6


@pytest.mark.parametrize("blank", [None, "unknown", "awaiting review", 0, -1])
def test_a_column_that_is_blank_in_the_rows_to_predict_is_not_learned_from(blank):
    tables, truth = network(600)
    node = tables["node"]
    code = truth.map({"a": 1.5, "b": 2.5, "c": 3.5}) + node["id"] / 1e4 if isinstance(blank, int) else "shelf " + truth
    leaking = {"node": node.assign(shelf=code.mask(node["label"].isna(), blank))}
    found = relpipe.classify(leaking, "node.label", method="ic")
    pd.testing.assert_frame_equal(found, relpipe.classify({"node": node}, "node.label", method="ic"))
    assert any("Not learned from" in it and '"shelf"' in it for it in found.attrs["warnings"])
    assert not found.equals(relpipe.classify(leaking, "node.label", method="ic", split="kfold"))


@pytest.mark.parametrize(("method", "options"), [("mln", {"samples": 20}), ("auto", {"max_collect": "1kB"})])
def test_a_saved_model_leaves_out_the_same_column(method, options, tmp_path):
    tables, truth = network(200)
    tables["node"]["shelf"] = ("shelf " + truth).mask(tables["node"]["label"].isna())
    model = relpipe.fit(tables, "node.label", method=method, output=tmp_path / "model", **options)
    found = relpipe.predict(tables, tmp_path / "model", strict=True)
    assert model.features == 4 and (found["prediction"].to_numpy() == truth[found["id"]]).mean() > 0.7


@pytest.mark.parametrize("change", ["no closing event", "a word", "zero"])
def test_a_related_table_that_is_unfinished_in_the_rows_to_predict_is_not_learned_from(change):
    tables, truth = network(600)
    node, blank = tables["node"], tables["node"]["label"].isna()
    event = pd.DataFrame({"node_id": node["id"], "kind": "closed " + truth})
    if change == "no closing event":
        event = pd.concat([event.assign(kind="opened"), event[~blank]])
    elif change == "a word":
        event = pd.concat([event.assign(kind=event["kind"].mask(blank, "awaiting review"))] * 2)
    else:
        event = pd.concat(
            [event.assign(kind=(truth.map({"a": 0, "b": 5, "c": 9}) * np.arange(600) / 7).mask(blank, 0))] * 2
        )
    found = relpipe.classify({"node": node, "event": event}, "node.label")
    expected = found.attrs["expected"]
    assert (found["prediction"].to_numpy() == truth[found["id"]]).mean() > 0.5 and expected["high"] < 0.72


def test_a_count_that_has_hardly_begun_in_the_newest_rows_is_not_learned_from():
    random, (tables, truth) = np.random.default_rng(0), network(900, known=1)
    year = random.integers(1990, 2020, 900)
    votes = np.where(
        year >= 2015, random.integers(40, size=900), random.integers(100, 9000, 900) * (1 + 9 * (truth == "a"))
    )
    _, training, holdout = planned(
        {"node": tables["node"].assign(year=year, votes=votes, label=truth.mask(year >= 2015))}, "node.label"
    )
    assert '"year"' in holdout.reason and "votes" not in [it.name for it in training.features.names]


def test_a_few_rows_that_lack_a_column_get_a_true_estimate_and_the_model_keeps_the_column():
    tables, truth = network(600, known=1)
    few = tables["node"]["id"] % 150 == 7
    node = tables["node"].assign(shelf="shelf " + truth, label=truth.mask(few))
    model = relpipe.fit({"node": node.assign(shelf=node["shelf"].mask(few))}, "node.label")
    later = relpipe.predict({"node": node.assign(label=None)}, model)
    assert model.expected.estimate < 0.7 and (later["prediction"] == truth).mean() > 0.95


def test_a_rare_column_that_only_one_class_has_is_blank_too():
    random = np.random.default_rng(0)
    fraud, blank = random.random(4000) < 0.03, random.random(4000) < 0.3
    refund = pd.Series(random.uniform(5, 50, 4000)).where(fraud & ~blank)
    rows = pd.DataFrame(
        {"id": range(4000), "x": random.random(4000), "refund": refund, "label": pd.Series(fraud).mask(blank)}
    )
    assert [it.name for it in planned({"payment": rows}, "payment.label")[1].features.names] == ["x"]


def test_a_column_that_is_often_blank_is_blanked_in_as_many_known_rows():
    rows, training, _ = planned(unlike.blanked("random + half blank column", 7, 2000)[0])
    column = [it.name for it in training.features.indicator_names].index("shelf is null")
    is_blank = training.features.indicators[:, [column]].toarray().ravel()
    assert is_blank[training.known].mean() == pytest.approx(rows["shelf"][training.hidden].isna().mean(), abs=0.05)
    assert (is_blank[training.hidden] == rows["shelf"][training.hidden].isna()).all()


@pytest.mark.parametrize("options", [{}, {"max_collect": "1kB"}])
def test_links_that_the_rows_to_predict_lack_are_not_counted_on(options):
    tables, truth = network(800, homophily=0.9)
    known = tables["node"]["id"][tables["node"]["label"].notna()]
    tables["link"] = tables["link"][tables["link"].isin(set(known)).all(axis=1)]
    found = relpipe.classify(tables, "node.label", **options)
    real, expected = (found["prediction"].to_numpy() == truth[found["id"]]).mean(), found.attrs["expected"]
    assert expected["low"] <= real <= expected["high"] < 0.8


def test_where_no_split_can_imitate_the_rows_it_says_so_and_widens_the_interval():
    tables, facts = unlike.orders(8, 1500)
    later = facts["day"] >= 600
    near, far = (
        relpipe.fit(
            {"sale": with_blanks(tables, later, day=tables["sale"]["day"] + later.astype(int) * shift)["sale"]}, TARGET
        ).expected
        for shift in pd.to_timedelta([0, 3000], "D")
    )
    assert "widened" in far.reason and "widened" not in near.reason
    assert far.high - far.low > 1.3 * (near.high - near.low)


def snapshots():
    """Orders are pure noise, and a label says whether a customer orders in the next 60 days."""
    random, start = np.random.default_rng(0), pd.Timestamp("2023-01-01")
    order = pd.DataFrame({"customer_id": random.integers(250, size=1300), "day": random.integers(420, size=1300)})
    rows = pd.DataFrame(
        [(it, day) for day in (120, 150, 180, 210, 240, 270, 300, 360) for it in range(250)], columns=list(order)
    )
    pairs = rows.reset_index().merge(order, on="customer_id")
    truth = pd.Series(rows.index.isin(pairs.query("day_x <= day_y < day_x + 60")["index"])).map(
        {True: "kept", False: "lost"}
    )
    rows = rows.assign(id=rows.index, label=truth.mask(rows["day"] == 360))
    dated = {"snapshot": rows, "orders": order.query("day < 360")}
    dated = {name: it.assign(day=start + pd.to_timedelta(it["day"], "D")) for name, it in dated.items()}
    return dated | {"customer": pd.DataFrame({"customer_id": range(250)})}, truth


def test_known_rows_do_not_learn_from_events_that_the_rows_to_predict_cannot_have_yet():
    tables, truth = snapshots()
    model = relpipe.fit(tables, "snapshot.label")
    found = relpipe.predict(tables, model)
    assert any('`time="day"`' in it for it in model.warnings) and model.expected.split == "temporal"
    assert model.expected.low <= (found["prediction"].to_numpy() == truth[found["id"]]).mean() <= model.expected.high
    assert model.expected.estimate < 0.58
    pd.testing.assert_frame_equal(found, relpipe.classify(tables, "snapshot.label", time="day"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"split": "temporal", "split_by": "day"}, 'latest known rows by "day"'),
        ({"split": "group", "split_by": "store_id"}, 'whole groups of "store_id"'),
        ({"split": "snowball"}, "whole regions"),
        ({"split": "kfold"}, "at random"),
    ],
)
def test_a_split_that_is_asked_for_is_the_one_used(options, words):
    expected = relpipe.fit(unlike.blanked("new customers", 9, 600)[0], TARGET, **options).expected
    assert expected.split == options["split"] and words in expected.reason


def memorized():
    """The label is the album's and nothing else tells it, so a new album is a coin toss."""
    random = np.random.default_rng(0)
    album = random.integers(150, size=1200)
    label = pd.Series(random.choice(["a", "b"], 150)[album]).mask(album % 4 == 0)
    track = pd.DataFrame({"id": random.permutation(1200), "album_id": album, "x": random.random(1200), "label": label})
    return {"track": track, "album": pd.DataFrame({"album_id": range(150)})}


@pytest.mark.slow
def test_evaluate_its_gate_and_diagnose_use_the_same_split(tmp_path):
    tables = memorized()
    found, plain = (relpipe.evaluate(tables, "track.label", methods="wvrn,auto", split=it) for it in ("auto", "kfold"))
    assert (found.split, plain.split) == ("group", "kfold")
    assert max(it.accuracy for it in found.results) < 0.62 and min(it.accuracy for it in plain.results[1:]) > 0.95
    assert run("evaluate", save(tmp_path, tables), "track.label", "--min-accuracy", 0.8).exit_code == 1
    assert relpipe.diagnose(tables, "track.label").gain.collective < 0.62


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "sampled"), [("new customers", False), ("new customers", True), ("later + gap", True)]
)
def test_the_splits_hold_where_the_rows_stay_in_the_engine(kind, sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr("relpipe._backends.sql.sample._FEWEST_SAMPLED", 1500)
    tables, truth, _ = unlike.blanked(kind, 4, 4000)
    found = relpipe.classify(tables, TARGET, max_collect="1kB")
    expected = found.attrs["expected"]
    assert expected["split"] == ("group" if kind == "new customers" else "temporal")
    assert expected["low"] <= unlike.real_accuracy(found, truth) <= expected["high"]


def test_a_fold_of_a_sample_also_hides_the_rest_of_its_groups(engine, monkeypatch):
    monkeypatch.setattr("relpipe._backends.sql.sample._FEWEST_SAMPLED", 300)
    options = {"methods": "wvrn", "folds": 2, "iterations": 1, "max_collect": "1kB", "engine": engine}
    found = relpipe.evaluate(memorized(), "track.label", **options)
    assert found.split == "group" and found.results[1].accuracy < 0.65
