"""Forecasts: their examples against plain Python, that no future leaks, their errors, and their saved models."""

import json
import re
import zipfile

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import relpipe
from helpers import FIXTURES, run, save, store

START, AT = pd.Timestamp("2024-01-01"), pd.Timestamp("2024-10-01")
CHURN = {"events": "invoice", "outcome": "count(*) = 0", "within": "30d"}
SPEND = {"events": "line", "outcome": "coalesce(sum(quantity * price), 0)", "within": "1mo"}


def examples(tables, **question):
    found = relpipe.query(tables, "select * from examples", target="customer", **question)
    return {(it.customer_id, it.as_of): None if pd.isna(it.label) else it.label for it in found.itertuples()}


@pytest.mark.parametrize(
    ("question", "window", "label"),
    [
        (CHURN | {"active": "6w"}, pd.Timedelta(days=30), lambda it: str(it.empty).lower()),
        (SPEND, pd.DateOffset(months=1), lambda it: pytest.approx((it.quantity * it.price).sum())),
        (
            {"events": "LINE", "outcome": "mode(line.Aisle) filter (where quantity > 2)", "within": "240h"},
            pd.Timedelta(hours=240),
            lambda it: next(iter(it.aisle[it.quantity > 2].mode()), None),
        ),
    ],
)
def test_the_examples_equal_plain_python(question, window, label):
    tables = store(size=25)
    found, events = examples(tables, at=AT, **question), tables["invoice"].merge(tables["line"])
    cutoffs, expected = sorted({cutoff for _, cutoff in found}), {}
    assert cutoffs[-1] == AT and cutoffs[-2] + window == AT and len(cutoffs) > 8
    for customer in tables["customer"].customer_id:
        own = events[(events.customer_id == customer) & (events.placed < AT)]
        for cutoff in cutoffs:
            before = own[own.placed < cutoff]
            if "active" in question and not (before.placed >= cutoff - pd.Timedelta(weeks=6)).any():
                continue
            if cutoff == AT:
                expected[customer, cutoff] = None
            elif (
                len(before) and (its := label(own[(own.placed >= cutoff) & (own.placed < cutoff + window)])) is not None
            ):
                expected[customer, cutoff] = its
    assert found == expected


def test_a_row_with_a_time_exists_from_it_and_the_default_date_follows_the_last_event():
    tables = store(size=25)
    tables["invoice"]["placed"] = tables["invoice"].placed.dt.floor("D")
    tables["customer"]["signed_up"] = [START - pd.Timedelta(days=9)] * 24 + [pd.Timestamp("2030-01-01")]
    found = pd.DataFrame(list(examples(tables, **CHURN)), columns=["customer", "as_of"])
    assert found.as_of.max() == tables["invoice"].placed.max() + pd.Timedelta(days=1)
    assert (found.groupby("as_of").customer.agg(set) == set(range(1, 25))).all()


def test_earlier_labels_and_the_outcomes_terms_are_features():
    tables, names = store(size=25), ["label 2mo earlier", "sum(invoice.line.(quantity * price), last 30d)"]
    query = f'select customer_id, "{names[0]}", "{names[1]}" from universal where label is null'
    found = relpipe.query(tables, query, target="customer", at=AT, **SPEND).set_index("customer_id")
    events = tables["invoice"].merge(tables["line"]).eval("total = quantity * price")
    for name, (first, last) in zip(names, [("2024-08-01", "2024-09-01"), ("2024-09-01", AT)], strict=True):
        totals = events[events.placed.between(first, last, "left")].groupby("customer_id").total.sum()
        assert found[name].fillna(0).to_numpy() == pytest.approx(totals.reindex(found.index, fill_value=0))


@pytest.mark.parametrize(("seed", "question"), [(1, CHURN), pytest.param(2, SPEND, marks=pytest.mark.slow)])
def test_deleting_or_scrambling_the_future_changes_no_forecast(seed, question):
    tables, random = store(seed, 50), np.random.default_rng(seed)
    invoice, line = tables["invoice"], tables["line"]
    later = invoice.placed >= AT
    its_lines = line.invoice_id.isin(invoice.invoice_id[later])
    deleted = {
        "invoice": invoice[~later].assign(paid_at=invoice.paid_at.mask(invoice.paid_at >= AT)),
        "line": line[~its_lines],
    }
    moved = AT + pd.to_timedelta(random.integers(0, 3, len(invoice)) * 200, "D")
    scrambled = {
        "invoice": invoice.assign(
            customer_id=invoice.customer_id.mask(later, 7),
            placed=invoice.placed.mask(later, moved),
            paid_at=invoice.paid_at.mask(invoice.paid_at >= AT, moved + pd.Timedelta(days=20)),
        ),
        "line": line.assign(price=line.price.mask(its_lines, 1e9), aisle=line.aisle.mask(its_lines, "new")),
    }
    first, *others = (
        relpipe.forecast(tables | it, "customer", at=AT, explain=True, **question) for it in ({}, deleted, scrambled)
    )
    assert later.sum() > 50 and first.iloc[:, -2].nunique() > 20
    for other in others:
        pd.testing.assert_frame_equal(other, first, check_exact=True)
        assert other.attrs["expected"] == first.attrs["expected"]


@pytest.fixture(scope="module")
def churn(tmp_path_factory):
    """A shop, a model of it as a file, and its forecast."""
    folder = tmp_path_factory.mktemp("churn")
    source = save(folder / "shop", store(size=250))
    relpipe.fit(source, "customer", at=AT, output=folder / "model", metric="roc-auc", **CHURN)
    return source, folder / "model", relpipe.predict(source, folder / "model", at=AT, explain=True)


@pytest.mark.slow
def test_a_saved_model_forecasts_what_forecast_does_and_as_well_as_it_says(churn):
    source, _, found = churn
    direct = relpipe.forecast(source, "customer", at="2024-10-01", metric="roc-auc", explain=True, **CHURN)
    pd.testing.assert_frame_equal(found, direct, atol=1e-6)
    assert list(direct.columns[:-1]) == ["customer_id", "as_of", "prediction", "probability", "p_false", "p_true"]
    invoice, expected = store(size=250)["invoice"], direct.attrs["expected"]
    stayed = invoice.customer_id[invoice.placed.between(AT, AT + pd.Timedelta(days=30), "left")]
    real = roc_auc_score(~direct.customer_id.isin(stayed), direct.p_true)
    assert 0.7 < expected["low"] <= real <= expected["high"] and expected["split"] == "temporal"


@pytest.mark.slow
def test_forecasts_of_two_dates_are_appended_with_their_dates_in_the_key(churn, tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        for file in churn[0].iterdir():
            connection.read_csv(file).create(file.stem)
    for at in (AT, "2024-11-01", "2024-11-01"):
        relpipe.predict(tmp_path / "shop.duckdb", churn[1], at=at, into="risk", append=True)
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        key = "select constraint_column_names from duckdb_constraints() where constraint_type = 'PRIMARY KEY'"
        assert connection.sql(key).fetchall() == [(["customer_id", "as_of", "run_at"],)]
        assert connection.sql("select count(distinct as_of), count(distinct run_at) from risk").fetchall() == [(2, 2)]


def test_reasons_give_the_true_silences_and_counts(churn):
    invoice, silences, counts = store(size=250)["invoice"].query("placed < @AT"), 0, 0
    for row in churn[2].itertuples():
        ages = (AT - invoice.placed[invoice.customer_id == row.customer_id]) / pd.Timedelta(days=1)
        for days in re.findall(r"no invoice for (\d+) days", row.reasons):
            silences += 1
            assert int(days) == int(ages.min())
        for count, days in re.findall(r"[:;] (\d+) invoices in the last (\d+) days", row.reasons):
            counts += 1
            assert int(count) == (ages <= int(days)).sum()
    assert silences > 10 and counts > 0


def test_predict_moves_with_the_data_and_doubts_a_stopped_feed_or_an_earlier_date(churn):
    source, model, _ = churn
    today = relpipe.predict(source, model, strict=True)
    assert (today.as_of == store(size=250)["invoice"].placed.max() + pd.Timedelta(seconds=1)).all()
    with pytest.raises(relpipe.QualityError, match=r'"invoice" has no event in the \d+ days before 2025-03-01'):
        relpipe.predict(source, model, at="2025-03-01", strict=True)
    assert any("has seen the future" in it for it in relpipe.predict(source, model, at="2024-09-20").attrs["warnings"])
    with pytest.raises(relpipe.UsageError, match="is for a forecast"):
        relpipe.predict(FIXTURES / "models-1" / "shop", FIXTURES / "models-1" / "ic.relpipe", at=AT)


def test_no_window_after_the_end_of_the_data_is_learned_from():
    tables = store(size=25)
    end = tables["invoice"].placed.max() + pd.Timedelta(seconds=1)
    cutoffs = sorted({cutoff for _, cutoff in examples(tables, **CHURN)})
    assert cutoffs[-2] + pd.Timedelta(days=30) == cutoffs[-1] == end


def test_an_outcome_that_is_known_late_is_waited_for_and_a_misdated_first_event_adds_no_cutoff():
    tables = store(size=25)
    tables["invoice"].loc[0, ["placed", "paid_at"]] = pd.Timestamp("1970-01-01")
    found = examples(tables, at=AT, **CHURN | {"outcome": "count(paid_at) > 0"})
    cutoffs = sorted({cutoff for _, cutoff in found})
    assert cutoffs[0] > START and 30 + 33 <= (AT - cutoffs[-2]).days <= 30 + 39  # invoices are paid within 39 days


FORBIDDEN = {
    "(select count(*) from read_text('{secret}')) > count(*)": "a subquery",
    "count(*) from read_text('{secret}')": "one expression",
    "count(*); copy customer to '{written}'": "one expression",
    "count(*)) as a from invoice; copy customer to '{written}'; --": "not valid SQL",
    "max(getenv('HOME'))": 'cannot call "getenv"',
    "max(current_setting('temp_directory'))": 'cannot call "current_setting"',
    "sum(random())": 'cannot call "random"',
    "count(*) over ()": "a window function",
    "max(columns(*))": "cannot hold star",
    "max(customer.region)": 'only the columns of "invoice"',
    "count(*) where true": "one expression",
    "count(*), 1": "one expression",
}


@pytest.mark.parametrize("outcome", FORBIDDEN)
def test_an_outcome_in_a_model_file_can_only_aggregate(outcome, churn, tmp_path):
    (tmp_path / "secret").write_text("secret")
    with zipfile.ZipFile(churn[1]) as old, zipfile.ZipFile(tmp_path / "model", "w") as new:
        document = json.loads(old.read("model.json"))
        document["recipe"]["question"]["outcome"] = outcome.format(secret=tmp_path / "secret", written=tmp_path / "out")
        for name in old.namelist():
            new.writestr(name, json.dumps(document) if name == "model.json" else old.read(name))
    with pytest.raises(relpipe.DataError, match=re.escape(FORBIDDEN[outcome])):
        relpipe.predict(store(size=10), tmp_path / "model")
    assert not (tmp_path / "out").exists()


def without_dates(tables):
    return tables | {"invoice": tables["invoice"].drop(columns=["placed", "paid_at"])}


def with_only_a_stores_opening(tables):
    shop = pd.DataFrame({"store_id": [1, 2], "opened": [START, AT]})
    return tables | {"store": shop, "invoice": without_dates(tables)["invoice"].eval("store_id = 1 + invoice_id % 2")}


def with_two_keys(tables):
    tables["invoice"]["billed_customer_id"] = tables["invoice"].customer_id[::-1].to_numpy()
    return tables


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({"within": "200d"}, None, r"too little history: .* Shorten `within` to \d+d"),
        ({"outcome": "count(*) >= 0"}, None, 'never varies: it is "true" in all'),
        ({"outcome": "0 * count(*)"}, None, "never varies: it is 0 in all"),
        ({"outcome": "max(placed) filter (where false) = max(placed)"}, None, "only 0 of the rows"),
        ({"outcome": "count(* = 0"}, None, "is not valid SQL"),
        ({"outcome": "sum(plased)"}, None, 'no column "plased". Did you mean "placed"'),
        ({"outcome": "invoice_id > 3"}, None, "outside any aggregate"),
        ({"outcome": "1 = 1"}, None, "has no aggregate"),
        ({"outcome": "sum(placed)"}, None, "cannot be computed"),
        ({"outcome": "max(placed)"}, None, "is of type TIMESTAMP"),
        ({"outcome": "last(invoice_id)"}, None, "needs an order"),
        ({"events": "invoices"}, None, 'no table "invoices". Did you mean "invoice"'),
        ({"at": "2020-01-01"}, None, "has no event before 2020-01-01"),
        ({"events": "line", "depth": 1}, None, 'no key leads from "customer" to the events in "line"'),
        ({}, without_dates, 'the events in "invoice" have no time'),
        ({}, with_only_a_stores_opening, 'the events in "invoice" have no time'),
        ({"at": "2025-06-01"}, None, '"invoice" has no event in the 158 days before 2025-06-01'),
        ({}, with_two_keys, r'several keys lead .* "invoice\[customer_id\]"'),
    ],
)
def test_a_question_that_cannot_be_answered_says_what_to_change(options, change, message):
    with pytest.raises(relpipe.DataError, match=message):
        relpipe.forecast((change or dict)(store(size=25)), "customer", **CHURN | options)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["forecast", "customer"], '--events invoice and --outcome "count(*) = 0" and --within 60d'),
        (["evaluate", "customer.region", "--active", "9d"], "a forecast also needs"),
        (["forecast", "customer", "--within", "2 months"], "a whole number and h, d, w, mo or y"),
        (["forecast", "customer", "--at", "01/02/2024"], "a date such as 2024-12-31"),
    ],
)
def test_a_mistyped_question_is_refused_before_any_work(words, message, churn):
    result = run(words[0], churn[0], *words[1:])
    assert result.exit_code == 2 and message in result.stderr


def test_keys_of_any_shape_come_back_as_they_were_written(tmp_path):
    tables = store(size=40)
    for name in ("customer", "invoice"):
        tables[name] = tables[name].assign(label="x", customer_id=tables[name].customer_id.map("{:04}".format))
    source = save(tmp_path, {"examples": tables["customer"], "invoice": tables["invoice"]})
    (source / "relpipe.toml").write_text(
        'version = 1\n[tables.examples]\nprimary_key = ["label", "customer_id"]\n[tables.invoice]\n'
        'foreign_keys = [{ columns = ["label", "customer_id"], references = "examples" }]\n'
    )
    found = relpipe.forecast(source, "examples", **CHURN | {"outcome": "count(*)"}, method="ic")
    assert list(found.columns) == ["label", "customer_id", "as_of", "prediction", "low", "high"]
    assert list(found.customer_id) == list(tables["customer"].customer_id) and (found.low >= 0).all()


@pytest.mark.slow
def test_the_other_commands_take_the_same_question(churn, tmp_path):
    source, words = churn[0], [word for name, value in CHURN.items() for word in (f"--{name}", value)]
    scores = json.loads(run("evaluate", source, "customer", *words, "--folds", 2, "--format", "json", "-q").stdout)
    accuracy = {it["method"]: it["accuracy"] for it in scores["results"]}
    assert scores["split"] == "temporal" and accuracy["auto"] > accuracy["majority"] + 0.15
    assert "Next: relpipe forecast" in run("diagnose", source, "customer", *words).stdout

    report = relpipe.report(source, "customer", at=AT, methods="ic", workspace=tmp_path / "work.duckdb", **CHURN)
    lines = re.findall(r'<tr><td>(2024-\d\d-\d\d)</td><td class="number">(\d+)</td>', report.html)
    sizes = relpipe.query(tmp_path / "work.duckdb", "select as_of, count(*) from customer_forecast.examples group by 1")
    assert len(lines) >= 3 and lines[-1][0] == "2024-09-01"
    assert all(sizes.set_index("as_of").loc[day].item() == int(count) for day, count in lines)
