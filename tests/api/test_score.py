"""Past predictions against what happened. Every expected score is computed here, without relpipe."""

import numpy as np
import pandas as pd
import pytest
from deliveries import FIRST_DAY, SPAN, orders
from sklearn import metrics

import relpipe
from helpers import FIXTURES, houses, network, run, save, store
from relpipe import DataError, QualityError, UsageError

CHURN = {"events": "invoice", "outcome": "count(*) = 0", "within": "30d"}
COLUMNS = ["as_of", "run_at", "model_id", "rows", "scored", "metric", "score", "baseline", "stated", "low", "high"]


def tickets(seed=0, size=2000, noise=0.15):
    """A table whose later half has no label yet, and the labels. One in `noise` is against its rule."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"id": [f"{number:05}" for number in range(size)], "x": random.normal(size=size).round(3)})
    truth = pd.Series(np.where((table["x"] > 0.5) != (random.random(size) < noise), "=high", "NONE"))
    return table.assign(urgency=truth.mask(random.permutation(size) < size / 2)), truth


@pytest.fixture(scope="module")
def ticketing():
    table, truth = tickets()
    model = relpipe.fit({"ticket": table}, "ticket.urgency", precision=0.8, flag=100)
    return table, truth, model, relpipe.predict({"ticket": table}, model)


def scored(table, labels, predictions, **options):
    return relpipe.score({"ticket": table.assign(urgency=labels)}, predictions, **options)


@pytest.mark.parametrize("ending", ["csv", "tsv", "json", "jsonl", "parquet", "xlsx"])
def test_every_file_that_relpipe_writes(ticketing, ending, tmp_path):
    table, truth, model, predictions = ticketing
    relpipe.predict({"ticket": table}, model, output=tmp_path / f"past.{ending}")
    found = scored(table, truth, tmp_path / f"past.{ending}", model=model)
    labels = truth[table["urgency"].isna()].to_numpy()
    is_right, flagged = predictions["prediction"] == labels, predictions["flagged"]
    assert list(found) == [*COLUMNS, "coverage"]
    assert found.loc[0, ["rows", "scored", "score"]].tolist() == [1000, 1000, is_right.mean()]
    assert found["baseline"][0] == (labels == "NONE").mean()
    assert found.loc[0, ["stated", "low", "high"]].tolist() == [
        model.expected[it] for it in ("estimate", "low", "high")
    ]
    assert found[["as_of", "run_at", "model_id", "coverage"]].isna().all(axis=None)
    summary = found.attrs["summary"]
    assert summary.startswith(f"1 of 1 run can be scored. The latest was {is_right.mean():.0%} right, within")
    assert f"accepted rows, {is_right[predictions['accepted']].mean():.1%} were right, where 80%" in summary
    assert f'Of 100 flagged rows, {(labels[flagged] == "=high").sum()} were "=high"' in summary


@pytest.mark.parametrize("top", [None, 1])
def test_every_metric_of_classes(ticketing, top):
    table, truth, model, whole = ticketing
    predictions = relpipe.predict({"ticket": table}, model, top=top)
    labels = truth[table["urgency"].isna()].to_numpy()
    expected = {
        "balanced-accuracy": metrics.balanced_accuracy_score(labels, whole["prediction"]),
        "macro-f1": metrics.f1_score(labels, whole["prediction"], average="macro"),
        "roc-auc": metrics.roc_auc_score(labels == "=high", whole["p_=high"]),
        "average-precision": metrics.average_precision_score(labels == "=high", whole["p_=high"]),
        "log-loss": metrics.log_loss(labels == "=high", whole["p_=high"]),
    }
    for metric, score in expected.items():
        found = scored(table, truth, predictions, target="ticket.urgency", metric=metric)
        assert found["score"][0] == pytest.approx(score) and np.isnan(found["stated"][0])


@pytest.mark.parametrize("column", ["p_=high", "p_NONE"])
def test_a_lost_probability_is_not_taken_for_zero(ticketing, column):
    table, truth, _, whole = ticketing
    expected = metrics.log_loss(truth[table["urgency"].isna()] == "=high", whole["p_=high"])
    for damaged in (whole.drop(columns=column), whole.assign(**{column: whole[column].mask(whole.index == 3)})):
        found = scored(table, truth, damaged, target="ticket.urgency", metric="log-loss")
        assert found["score"][0] == pytest.approx(expected)
    blank = whole.assign(probability=whole["probability"].mask(whole.index == 3))
    with pytest.raises(DataError, match='probability" is blank or cannot be read in 1 row'):
        scored(table, truth, blank, target="ticket.urgency")


def test_of_three_classes_a_lost_probability_is_named():
    table = pd.DataFrame({"id": range(30), "urgency": list("abc") * 10})
    past = pd.DataFrame({"id": range(30), "prediction": list("ab") * 15, "probability": 0.4, "p_a": 0.4, "p_b": 0.4})
    with pytest.raises(DataError, match="needs the probability of each class"):
        scored(table, table["urgency"], past, target="ticket.urgency", metric="log-loss")


def test_a_class_that_was_never_predicted_is_wrong(engine):
    tables, truth = network(90)
    predictions = relpipe.classify(tables, "node.label", method="drn")
    truth = truth.mask(truth.index % 7 == 0, "new").mask(truth.index % 5 == 0)
    tables["node"] = tables["node"].assign(label=truth).drop(index=predictions["id"][1])
    found = relpipe.score(tables, predictions, target="node.label", engine=engine)
    labels = predictions["id"].map(tables["node"].set_index("id")["label"])
    assert found.loc[0, ["scored", "score"]].tolist() == [
        labels.count(),
        (labels == predictions["prediction"]).sum() / labels.count(),
    ]


def test_the_gate_fails_only_where_the_fall_is_clear(ticketing, tmp_path):
    table, _, model, predictions = ticketing
    worse = tickets(noise=0.27)[1]
    with pytest.raises(QualityError, match=r"right, below the \d+ to \d+ that was stated\..* Fit again\.$") as failure:
        scored(table, worse, predictions, model=model, strict=True)
    assert failure.value.evaluation["scored"][0] == 1000
    few = scored(table, worse.where(worse.index < 40), predictions, model=model, strict=True)
    assert few["score"][0] < few["low"][0] and "no more than chance allows" in few.attrs["summary"]
    none = scored(table, table["urgency"], predictions, model=model, strict=True)
    assert none.attrs["summary"].startswith("0 of 1 run can be scored: none of their rows has a label")

    model.save(tmp_path / "model.relpipe")
    predictions.to_csv(tmp_path / "past.csv", index=False)
    source = save(tmp_path / "source", {"ticket": table.assign(urgency=worse)})
    words = "score", source, tmp_path / "past.csv", "--model", tmp_path / "model.relpipe"
    assert run(*words).exit_code == 0
    failed = run(*words, "--strict", "-o", tmp_path / "scores.html")
    page = (tmp_path / "scores.html").read_text()
    assert failed.exit_code == 1 and "Fit again." in failed.stderr
    assert 'class="band"' in page and 'id="calibration"' in page and "<script" not in page


def test_keys_that_a_spreadsheet_took_for_numbers(ticketing):
    table, truth, model, predictions = ticketing
    resaved = predictions.assign(id=predictions["id"].astype(int))
    pd.testing.assert_frame_equal(*(scored(table, truth, past, model=model) for past in (predictions, resaved)))


def test_a_gate_that_could_not_fail_is_refused(ticketing):
    table, truth, _, predictions = ticketing
    with pytest.raises(UsageError, match="needs `model"):
        scored(table, truth, predictions, target="ticket.urgency", strict=True)
    silent = relpipe.fit({"ticket": table}, "ticket.urgency", method="ic")
    with pytest.raises(DataError, match="states no score"):
        scored(table, truth, predictions, model=silent, strict=True)


def test_a_biased_few_are_named_and_not_held_against_the_model(ticketing):
    table, truth, model, predictions = ticketing
    plain = predictions.drop(columns=["accepted", "flagged"])
    is_unsure = plain.groupby("prediction")["probability"].rank(pct=True) < 0.15
    arrivals = [
        (predictions, table["id"].isin(predictions["id"][predictions["flagged"]]), "100% of them are flagged"),
        (plain, table["id"].isin(plain["id"][is_unsure]), "their mean probability is"),
        (plain.assign(prediction="NONE", probability=0.7), truth == "=high", '100% of them are "=high"'),
    ]
    for past, is_in, words in arrivals:
        found = scored(table, truth.where(is_in), past, model=model, strict=True)
        assert "biased few" in found.attrs["summary"] and words in found.attrs["warnings"][0]
    assert not scored(table, truth.where(truth.index % 4 == 0), predictions, model=model).attrs["warnings"]


def test_numbers(tmp_path):
    tables, truth = houses(200)
    predictions = relpipe.regress(tables, "house.price", method="ic")
    predictions.to_csv(
        tmp_path / "past.csv", sep=";", decimal=",", index=False, header=list(map(str.upper, predictions))
    )
    tables["house"] = tables["house"].assign(price=truth)
    labels = truth[predictions["id"]].to_numpy()
    errors = predictions["prediction"] - labels
    expected = {
        "rmse": (np.sqrt(np.mean(errors**2)), labels.std()),
        "mae": (errors.abs().mean(), np.abs(labels - np.median(labels)).mean()),
        "r2": (metrics.r2_score(labels, predictions["prediction"]), 0),
    }
    for metric, figures in expected.items():
        found = relpipe.score(tables, tmp_path / "past.csv", target="house.price", metric=metric)
        assert tuple(found.loc[0, ["score", "baseline"]]) == pytest.approx(figures)
    assert found["coverage"][0] == pytest.approx(
        ((predictions["low"] <= labels) & (labels <= predictions["high"])).mean()
    )


def test_dates_of_which_the_quick_ones_come_first(tmp_path):
    data = orders(count=800, open_share=0.3)
    model = relpipe.fit(data.source("delivered"), "order.delivered")
    relpipe.predict(data.source("delivered"), model, output=tmp_path / "past.csv")
    predictions = pd.read_csv(tmp_path / "past.csv", parse_dates=["prediction"])
    delivered = data.table["placed"] + pd.to_timedelta(data.days, "D")
    today = data.source("delivered")["order"]
    found = relpipe.score({"order": today.assign(delivered=delivered)}, tmp_path / "past.csv", model=model)
    errors = (predictions["prediction"] - delivered[data.is_open].to_numpy()).dt.days
    assert found["score"][0] == pytest.approx(np.sqrt(np.mean(errors**2))) and not found.attrs["warnings"]
    soon = {"order": today.assign(delivered=delivered.where(delivered < FIRST_DAY + pd.Timedelta(SPAN + 60, "D")))}
    assert "the quick ones" in relpipe.score(soon, tmp_path / "past.csv", model=model).attrs["warnings"][0]


def churned(tables, predictions):
    invoice = tables["invoice"]
    bought = [
        (
            (invoice["customer_id"] == key) & invoice["placed"].between(as_of, as_of + pd.Timedelta(30, "D"), "left")
        ).any()
        for key, as_of in zip(predictions["customer_id"], predictions["as_of"], strict=True)
    ]
    return ~np.array(bought)


@pytest.fixture(scope="module")
def churn():
    return relpipe.fit(store(), "customer", at="2024-09-01", **CHURN)


def test_appended_runs_and_a_window_that_is_still_open(database, churn):
    tables = store()
    database.clear()
    database.fill(tables)
    with relpipe.connect(database.source) as opened:
        runs = [relpipe.predict(opened, churn, at=at, into="past", append=True) for at in ("2024-12-01", "2024-10-01")]
        found = relpipe.score(opened, "past", model=churn)
    assert found["as_of"].tolist() == [pd.Timestamp("2024-10-01"), pd.Timestamp("2024-12-01")]
    assert found["model_id"].tolist() == [runs[0]["model_id"][0]] * 2 and found["stated"].notna().all()
    assert found["scored"].tolist() == [len(runs[1]), 0] and np.isnan(found["score"][1])
    assert found["score"][0] == (runs[1]["prediction"] == churned(tables, runs[1])).mean()
    for other in ({"within": "60d"}, {"outcome": "count(*) > 0"}):
        with pytest.raises(DataError, match="another outcome, window or table of events"):
            relpipe.score(database.source, "past", target="customer", **CHURN | other)
    database.clear()


def test_only_the_models_own_runs_are_held_to_its_estimate(churn, engine):
    tables = store()
    predictions = relpipe.predict(tables, churn, at="2024-10-01")
    ids = ["customer:0123456789abcdef", "invoice:0123456789abcdef"]
    past = pd.concat([predictions.assign(run_at=pd.Timestamp(2024, 10, 1), model_id=it) for it in ids])
    found = relpipe.score(tables, past, model=churn, engine=engine)
    assert found["model_id"].tolist() == ids[:1] and found["stated"].isna().all()
    assert found["score"][0] == (predictions["prediction"] == churned(tables, predictions)).mean()


def test_a_filter_and_a_date_narrow_what_is_scored(churn):
    tables = store()
    runs = [relpipe.predict(tables, churn, at=at) for at in ("2024-09-01", "2024-10-01")]
    found = relpipe.score(
        tables, pd.concat(runs), target="customer", at="2024-10-01", where="region = 'north'", **CHURN
    )
    north = runs[1].merge(tables["customer"]).query("region == 'north'")
    assert found[["scored", "score"]].to_numpy().tolist() == [
        [len(north), (north["prediction"] == churned(tables, north)).mean()]
    ]


def test_steps_of_a_flat_file_are_scored_as_their_months_come_in():
    random = np.random.default_rng(0)
    months = pd.date_range("2022-01-01", periods=30, freq="MS")
    sales = pd.DataFrame([(store, dept, month) for store in "ab" for dept in range(6) for month in months])
    sales = (
        sales.set_axis(["store", "dept", "month"], axis="columns")
        .assign(units=random.poisson(3, 360))
        .query("units > 0")
    )
    question = {"outcome": "sum(units)", "within": "1mo", "steps": 4}
    predictions = relpipe.forecast(
        {"sales": sales[sales["month"] < months[-3]]}, "sales.store,dept", method="ic", **question
    )
    found = relpipe.score({"sales": sales}, predictions, target="sales.store,dept", **question)
    ended = predictions[predictions["start"] <= months[-1]]
    labels = ended.merge(sales.rename(columns={"month": "start"}), how="left")["units"].fillna(0).to_numpy()
    assert found.loc[0, ["rows", "scored"]].tolist() == [48, 36]
    assert found["score"][0] == pytest.approx(np.sqrt(np.mean((ended["prediction"] - labels) ** 2)))
    with pytest.raises(DataError, match="no window of 1w"):
        relpipe.score({"sales": sales}, predictions, target="sales.store,dept", **question | {"within": "1w"})
    with pytest.raises(DataError, match='go by "dept" too'):
        relpipe.score({"sales": sales}, predictions, target="sales.store", **question)


@pytest.mark.parametrize(("name", "model_id"), [("churn", "e61f57386bd64e26"), ("spend", "105e7cdf4bde057a")])
def test_a_run_that_the_release_of_format_3_appended_is_its_models(name, model_id):
    folder = FIXTURES / "models-3"
    past = pd.read_csv(folder / f"{name}.csv", dtype="str").assign(run_at="2025-01-01", model_id=f"customer:{model_id}")
    found = relpipe.score(folder / "store", past, model=folder / f"{name}.relpipe")
    assert found["stated"][0] == relpipe.Model.load(folder / f"{name}.relpipe").expected.estimate


def test_predictions_of_another_question_are_refused(ticketing, churn, tmp_path):
    table, truth, model, predictions = ticketing
    table = table.assign(urgency=truth, color=np.where(table["x"] > 0, "red", "blue"))
    numbers = predictions[["id"]].assign(prediction=1.0, low=0.0, high=2.0)
    refusals = [
        (predictions, {"target": "ticket.color"}, "their classes are"),
        (predictions.rename(columns={"id": "paper"}), {"model": model}, 'goes by "id"'),
        (predictions.assign(id="x" + predictions["id"]), {"model": model}, "no row of"),
        (predictions.assign(as_of=pd.Timestamp(2024, 1, 1)), {"model": model}, "they are a forecast"),
        (numbers, {"model": model}, "each is a number"),
        (table, {"model": model}, "holds no predictions"),
        (numbers.assign(prediction=np.nan), {"target": "ticket.x"}, "blank or cannot be read"),
        (pd.concat([predictions, predictions[:3]]), {"model": model}, "predicts 3 rows more than once"),
        (predictions.assign(accepted="WAHR"), {"model": model}, "accepted. is blank or cannot be read"),
        (
            pd.concat([predictions["id"], truth.rename("label"), predictions.iloc[:, 1:]], axis=1),
            {"model": model},
            "an audit",
        ),
        (tmp_path / "absent.csv", {"model": model}, "no file or table"),
    ]
    for past, options, words in refusals:
        with pytest.raises(DataError, match=words):
            relpipe.score({"ticket": table}, past, **options)
