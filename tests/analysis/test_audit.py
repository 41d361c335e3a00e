"""`audit`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score
from sklearn.neighbors import KNeighborsClassifier

import relpipe
from helpers import frames, houses, network, run, save


def test_the_labels_that_were_changed_come_first():
    tables = network(600, homophily=0.9, degree=8, known=0.9)[0]
    node = tables["node"]
    changed = node.dropna().sample(25, random_state=0).index
    node.loc[changed, "label"] = node["label"][changed].map({"a": "b", "b": "c", "c": "a"})
    found = relpipe.audit(tables, "node.label", method="ica", explain=True)
    assert list(found) == ["id", "label", "prediction", "probability", "label_probability", "reasons"]
    assert dict(zip(found["id"], found["label"], strict=True)) == node["label"].dropna().to_dict()
    assert average_precision_score(found["id"].isin(changed), -found.index) > 0.85
    assert found["label_probability"].is_monotonic_increasing
    agreeing = found[found["label"] == found["prediction"]]
    assert agreeing["label_probability"].equals(agreeing["probability"])
    assert np.mean([it.reasons.split("; ")[0].endswith(f" {it.prediction}") for it in found[:15].itertuples()]) > 0.8


@pytest.mark.parametrize(
    "options",
    [
        {"method": "ica", "learner": KNeighborsClassifier(1)},
        {"method": "wvrn"},
        pytest.param({}, marks=pytest.mark.slow),
    ],
)
def test_no_prediction_has_seen_its_own_label(options):
    """The labels are noise, so only a leak can beat a coin."""
    tables = network(400, shares=(0.5, 0.5), homophily=0, signal=0, known=1)[0]
    found = relpipe.audit(tables, "node.label", **options)
    assert len(found) == 400 and (found["label"] == found["prediction"]).mean() < 0.6


def test_a_split_by_group_hides_the_whole_group():
    label = np.random.default_rng(0).choice(["a", "b"], 100).repeat(5)
    tables = frames(track={"id": range(500), "album_id": np.arange(500) // 5, "label": label}, album={"id": range(100)})
    by_row, by_album = (
        relpipe.audit(tables, "track.label", method="wvrn", **it)
        for it in ({}, {"split": "group", "split_by": "album_id"})
    )
    assert (by_row["label"] == by_row["prediction"]).mean() > 0.97
    assert (by_album["label"] == by_album["prediction"]).mean() < 0.65 and len(by_album) == 500


@pytest.mark.slow
def test_with_a_time_no_later_label_is_learned_from():
    random = np.random.default_rng(0)
    sale = {"id": range(600), "team_id": np.arange(600) // 4, "label": random.choice(["a", "b"], 150).repeat(4)}
    sale["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.permutation(600), "D")
    tables = frames(sale=sale, team={"id": range(150)})
    found = relpipe.audit(tables, "sale.label", method="stacked", time="day").merge(tables["sale"][["id", "day"]])
    right, place = found["label"] == found["prediction"], found.groupby(found["id"] // 4)["day"].rank()
    assert len(found) == 600 and right[place == 1].mean() < 0.65 and right[place == 4].mean() > 0.85


def test_numbers_with_a_slipped_digit_come_first():
    tables = houses(400)[0]
    slipped = tables["house"].dropna().index[[3, 50, 120]]
    tables["house"].loc[slipped, "price"] *= [10, 0.1, 10]
    found = relpipe.audit(tables, "house.price", method="ic")
    assert list(found) == ["id", "label", "prediction", "low", "high"] and set(found["id"][:3]) == set(slipped)
    assert 0.84 < found["label"].between(found["low"], found["high"]).mean() < 0.96


def test_the_command_writes_a_file_and_says_how_many_disagree(tmp_path):
    source = save(tmp_path / "net", network()[0])
    result = run("audit", source, "node.label", "--method", "drn", "--top", 2, "-o", tmp_path / "out.csv")
    found = pd.read_csv(tmp_path / "out.csv")
    assert list(found)[-2:] == ["prediction_2", "probability_2"]
    assert f"hidden: {(found['label'] != found['prediction']).sum()} get another class" in " ".join(
        result.stderr.split()
    )


def test_too_few_labels_are_refused():
    with pytest.raises(relpipe.DataError, match="at least 10 known rows, and there are 6"):
        relpipe.audit(frames(node={"id": range(6), "x": [1, 5, 2, 6, 1, 7], "label": list("ababab")}), "node.label")
