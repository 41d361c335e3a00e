"""Copies of a known row stay in one fold, unless the rows to predict have known copies too."""

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import dataset_of
from relpipe._core.options import EvaluationOptions
from relpipe._validation.planning.planner import Planner

COUNT = 300  # different known rows, and as many to predict
NUMBERS = list("abcdef")


def originals():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(2 * COUNT, 6)).round(3), columns=NUMBERS)
    return table.assign(label=np.where(table.a + random.normal(0, 1.6, len(table)) > 0, "x", "y"))


KNOWN = originals()[:COUNT]
NEW = originals()[COUNT:]
COPIED = pd.concat([KNOWN] * 4)


def joined(known, to_predict):
    """Return the table with new ids, and which original each row is."""
    table = pd.concat([known, to_predict.assign(label=None)]).sample(frac=1, random_state=0)
    return {"t": table.reset_index(drop=True).rename_axis("id").reset_index()}, table.index.to_numpy()


def planned(known, to_predict):
    tables, original = joined(known, to_predict)
    evidence = dataset_of(tables, "t.label").evidence
    holdout = Planner(EvaluationOptions("auto")).with_holdout(evidence, evidence.hidden).holdout
    return evidence, holdout, original


def share_that_sees_a_copy(evidence, holdout, original):
    sees = [
        np.isin(original[fold.tested], original[np.setdiff1d(evidence.known, fold.hidden)]) for fold in holdout.folds
    ]
    return np.average(np.concatenate(sees), weights=np.concatenate([fold.weights for fold in holdout.folds]))


def with_noise(table):
    noise = np.random.default_rng(1).normal(0, 0.02, (len(table), 6))
    return table.assign(**dict(zip(NUMBERS, (table[NUMBERS].to_numpy() + noise).T, strict=True)))


def with_new_columns(table):
    random = np.random.default_rng(len(table))
    return table.assign(stamp=random.random(len(table)), source=random.choice(["web", "app", "mail"], len(table)))


def as_text(table):
    texts = [" ".join(f"w{word}x" for word in np.random.default_rng(row).integers(200, size=12)) for row in table.index]
    return with_new_columns(table[["label"]].assign(text=texts))


@pytest.mark.parametrize("change", [pd.DataFrame.copy, with_noise, with_new_columns, as_text])
@pytest.mark.parametrize("to_predict", [NEW, NEW[:0]], ids=["new rows", "none"])
def test_copies_stay_in_one_fold_and_are_one_cluster(change, to_predict):
    evidence, holdout, original = planned(change(COPIED), change(to_predict))
    assert share_that_sees_a_copy(evidence, holdout, original) < 0.03
    assert len(set(holdout.clusters[evidence.known])) == pytest.approx(COUNT, rel=0.1)
    assert "copies" in holdout.reason


def test_as_many_tested_rows_keep_a_copy_as_rows_to_predict_have_one():
    assert share_that_sees_a_copy(*planned(COPIED, pd.concat([NEW[:180], KNOWN[:120]]))) == pytest.approx(0.4, abs=0.03)


def test_an_oversampled_class_weighs_as_its_originals():
    evidence, holdout, _ = planned(pd.concat([KNOWN, *[KNOWN[KNOWN.label == "x"]] * 5]), NEW)
    is_x = np.concatenate([evidence.labels[fold.tested] for fold in holdout.folds]) == evidence.classes.index("x")
    weights = np.concatenate([fold.weights for fold in holdout.folds])
    assert np.average(is_x, weights=weights) == pytest.approx((KNOWN.label == "x").mean(), abs=0.02)


def as_categories(table):
    return table[["label"]].assign(**{name: np.where(table[name] > 0, "high", "low") for name in NUMBERS})


@pytest.mark.parametrize(
    ("known", "to_predict"),
    [
        (KNOWN, NEW),
        (COPIED, KNOWN),
        (as_categories(KNOWN), as_categories(NEW)),
        (as_categories(KNOWN), as_categories(NEW[:0])),
    ],
)
def test_random_folds_stay_where_known_rows_have_no_more_copies_than_the_others(known, to_predict):
    assert not planned(known, to_predict)[1].folds


@pytest.mark.slow
def test_the_stated_accuracy_holds_and_an_evaluation_agrees():
    tables, original = joined(COPIED, NEW)
    predicted = relpipe.classify(tables, "t.label")
    real = np.mean(predicted["prediction"].to_numpy() == originals().label.to_numpy()[original[predicted["id"]]])
    assert predicted.attrs["expected"]["low"] <= real <= predicted.attrs["expected"]["high"]
    # The best rule is right in 68% of the rows, so only a fit that saw their copies can pass.
    relpipe.evaluate(tables, "t.label", methods=["ic"], learner="boosted", split="kfold", min_accuracy=0.75)
    with pytest.raises(relpipe.QualityError):
        relpipe.evaluate(tables, "t.label", methods=["ic"], learner="boosted", min_accuracy=0.75)
