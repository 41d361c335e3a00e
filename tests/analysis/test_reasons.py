"""--explain."""

import re

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

import relpipe
from helpers import FIXTURES, able_to, frames, network, rows, run, save
from relpipe._analysis.reasons.boosters import credit_inputs
from relpipe._learners import LEARNERS

EXPLAINED = able_to("reasons", among=LEARNERS)


def first(predictions):
    return (
        predictions["reasons"]
        .str.replace(r"^(above|below) the usual rate of .*?: ", "", regex=True)
        .str.split("; ")
        .str[0]
    )


def test_a_vote_is_given_in_words():
    paper = {"id": range(8), "area": ["Theory"] * 4 + ["Systems", None, None, None]}
    tables = frames(paper=paper, cites={"citing": [5] * 5 + [6] * 2, "cited": [0, 1, 2, 3, 4, 4, 5]})
    assert relpipe.classify(tables, "paper.area", method="drn", explain=True)["reasons"].tolist() == [
        "below the usual rate of Systems: 4 of 5 labeled papers linked by cites are Theory",
        "above the usual rate of Systems: 1 of 1 labeled papers linked by cites is Systems",
        "nothing beyond the usual rate of Systems",
    ]


@pytest.mark.slow
def test_the_counts_are_those_of_the_view(demo):
    found = relpipe.classify(demo, "paper.area", method="lbp", explain=True)
    counts = pd.DataFrame(
        rows(demo, "select row, label, neighbors from neighbor_count where path = 'cites.cited'", "paper.area")
    )
    counts, checked = counts.set_index([0, 1])[2], 0
    for key, reasons in zip(found["paper_id"], found["reasons"], strict=True):
        for some, everyone, label in re.findall(
            r"([1-9]\d*) of (\d+) (?:labeled )?cited papers (?:is|are) ([A-Z]\w+)", reasons
        ):
            assert (int(some), int(everyone)) == (counts[key, label], counts[key].sum())
            checked += 1
    assert checked > 50


@pytest.mark.parametrize(
    ("method", "learner"), [*(("ic", it) for it in EXPLAINED), ("stacked", None), ("mln", None), ("lbp", None)]
)
@pytest.mark.slow
def test_the_word_that_decides_is_the_first_reason(method, learner):
    random = np.random.default_rng(0)
    truth = random.integers(2, size=400)
    noise = pd.DataFrame({"node_id": np.repeat(range(400), 3), "word": random.choice(list("uvwxyz"), 1200)})
    telling = pd.DataFrame({"node_id": range(400), "word": np.where(truth, "bayes", "kernel")})
    node = pd.DataFrame(
        {"id": range(400), "size": random.random(400), "label": pd.Series(truth).where(np.arange(400) % 4 > 0)}
    )
    tables = {"node": node, "node_word": pd.concat([noise, telling]).drop_duplicates()}
    found = relpipe.classify(tables, "node.label", method=method, learner=learner, explain=True)
    for label, own, other in ((1, "bayes", "kernel"), (0, "kernel", "bayes")):
        true = {f'at least one of its node words has word "{own}"', f'none of its node words has word "{other}"'}
        assert set() < set(first(found[found["prediction"] == label])) <= true


@pytest.mark.parametrize(
    ("method", "learner"),
    [*((it, None) for it in able_to("links", "reasons")), *(("ica", it) for it in EXPLAINED)],
)
@pytest.mark.slow
def test_where_only_links_tell_they_are_the_first_reason(method, learner):
    tables, _ = network(400, homophily=0.9, signal=0, degree=10)
    found = relpipe.classify(tables, "node.label", method=method, learner=learner, explain=True, samples=50)
    naming = [
        bool(re.search(f"nodes .* {label}$", reason))
        for reason, label in zip(first(found), found["prediction"], strict=True)
    ]
    assert np.mean(naming) > (0.5 if learner in ("rpt", "c45", "boosted") else 0.85)
    assert first(found).str.contains("nodes").mean() > 0.9


def test_where_links_join_opposites_the_other_class_is_named():
    tables, _ = network(400, shares=(0.5, 0.5), homophily=-0.9, signal=0)
    found = relpipe.classify(tables, "node.label", method="ica", explain=True)
    assert (first(found).str[-1] == found["prediction"].map({"a": "b", "b": "a"})).mean() > 0.9


def test_the_reasons_are_the_models_and_not_the_datas():
    """The model learned from x, which today is noise beside a perfect y."""
    random = np.random.default_rng(0)
    truth, noise = random.integers(2, size=300), random.normal(size=300)
    node = pd.DataFrame({"id": range(300), "x": truth + noise / 9, "y": noise[::-1], "label": truth})
    model = relpipe.fit({"node": node}, "node.label", method="ic")
    today = node.assign(x=random.permutation(node["x"]), y=truth + 0.5, label=node["label"].where(node["id"] > 99))
    found = relpipe.predict({"node": today}, model, explain=True)
    low, high = today["x"].quantile([0.25, 0.75])
    assert first(found).tolist() == [
        f"x = {value:.4g}" + " (low)" * (value < low) + " (high)" * (value > high) for value in today["x"][:100]
    ]


def claims(outcomes=("yes", "no"), moved_as=("moved", "same")):
    """A move makes the first outcome far likelier, yet never the likeliest. Return the tables and who moved."""
    random = np.random.default_rng(0)
    moved = random.random(3000) < 0.1
    is_rare = random.random(3000) < np.where(moved, 0.25, 0.02)
    fraud = pd.Series(np.where(is_rare, outcomes[0], random.choice(outcomes[1:], 3000)))
    claim = {"id": range(3000), "address": np.where(moved, *moved_as), "fraud": fraud.mask(fraud.index % 5 == 0)}
    return frames(claim=claim), moved[::5]


@pytest.mark.parametrize("options", [{}, {"balance": True}, {"learner": "rpt"}])
def test_a_rare_class_is_explained_against_its_usual_rate(options):
    tables, moved = claims()
    found = relpipe.classify(tables, "claim.fraud", method="ic", explain=True, **options)
    assert set(found["reasons"][moved]) == {'above the usual rate of fraud yes: address is "moved"'}
    assert set(found["reasons"][~moved]) == {'below the usual rate of fraud yes: address is "same"'}


def test_the_lack_of_a_flag_is_a_reason():
    tables, moved = claims(moved_as=(True, False))
    found = relpipe.classify(tables, "claim.fraud", method="ic", explain=True)
    assert set(found["reasons"][~moved]) == {'below the usual rate of fraud yes: address is not "true"'}


def test_a_named_class_is_the_one_spoken_of_among_any_number():
    tables, moved = claims(("staged", "honest", "mistaken"))
    named, plain = (
        relpipe.classify(tables, "claim.fraud", method="ic", explain=True, **it) for it in ({"positive": "staged"}, {})
    )
    assert set(named["reasons"][moved]) == {'above the usual rate of staged: address is "moved"'}
    assert set(named["reasons"][~moved]) == {'below the usual rate of staged: address is "same"'}
    assert not plain["reasons"].str.contains("usual rate").any()


def test_the_usual_rate_is_that_of_the_fit():
    tables, moved = claims()
    model = relpipe.fit(tables, "claim.fraud", method="ic")
    tables["claim"]["fraud"] = tables["claim"]["fraud"].replace({"yes": "no", "no": "yes"})
    reasons = relpipe.predict(tables, model, explain=True)["reasons"]
    assert reasons.str.startswith("above the usual rate of fraud yes").tolist() == moved.tolist()


def test_an_earlier_model_without_labels_to_go_by_explains_its_predicted_class():
    found = relpipe.predict(FIXTURES / "models-3" / "store", FIXTURES / "models-3" / "churn.relpipe", explain=True)
    assert not found["reasons"].str.contains("usual rate").any()
    assert found["reasons"].str.contains("invoice").mean() > 0.5


def test_dates_are_given_as_dates():
    days = pd.date_range("2024-01-01", periods=200)
    hidden = np.isin(np.arange(200), [5, 199])
    node = pd.DataFrame({"id": range(200), "seen": days})
    for labels, expected in (
        (days > "2024-04-09", ["seen = 2024-01-06 (early)", "seen = 2024-07-18 (late)"]),
        (days.day_of_week == 5, ["seen is on a Saturday", "seen is on a Thursday"]),
    ):
        tables = {"node": node.assign(label=pd.Series(labels).mask(hidden))}
        assert first(relpipe.classify(tables, "node.label", method="ic", explain=True)).tolist() == expected


def test_a_group_that_agrees_with_the_prediction_is_named_by_that_class():
    random = np.random.default_rng(0)
    genre, album = random.integers(12, size=90), np.arange(900) // 10
    track = pd.DataFrame({"id": range(900), "album_id": album, "genre": pd.Series(genre[album]).map("g{}".format)})
    track.loc[::10, "genre"] = None
    found = relpipe.classify({"track": track, **frames(album={"id": range(90)})}, "track.genre", explain=True)
    said = found["reasons"].str.findall(r"\d+ of \d+ [^;]*").explode().dropna()
    assert len(said) > 45
    assert said.tolist() == [f"9 of 9 tracks that share its album are g{genre[at]}" for at in said.index]


@pytest.mark.slow
def test_the_inputs_of_boosted_trees_add_up_to_their_score():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(500, 4))
    labels = (inputs[:, 0] > 0).astype(int) + (inputs[:, 1] > 1)
    parameters = {"objective": "multiclass", "num_class": 3, "verbosity": -1}
    booster, direction = lightgbm.train(parameters, lightgbm.Dataset(inputs, labels), 8), np.array([1, -0.3, -0.7])
    credit = credit_inputs(booster, inputs, np.tile(direction, (500, 1))).toarray()
    assert np.ptp(booster.predict(inputs, raw_score=True) @ direction - credit.sum(axis=1)) < 1e-9
    assert np.abs(credit[:, 2:]).mean() < 0.05 * np.abs(credit[:, 0]).mean()


def test_explaining_changes_no_prediction(tmp_path):
    source = save(tmp_path, network()[0])
    plain, explained = (
        run("classify", source, "node.label", "--format", "csv", *it).stdout for it in ([], ["--explain"])
    )
    assert all(
        long.startswith(f"{short},") for short, long in zip(plain.split("\n")[:-1], explained.split("\n"), strict=False)
    )
    with pytest.raises(relpipe.UsageError, match="built-in"):
        relpipe.classify(source, "node.label", learner=SVC(), explain=True)
