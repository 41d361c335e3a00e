"""Reasons state only facts, and in plain words."""

import math
import re
from collections import Counter

import demand
import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import able_to, dataset_of, frames, network, shop, store
from relpipe._analysis.reasons import Wording
from relpipe._learners import LEARNERS

START = pd.Timestamp("2024-01-01")
NUMBER = r"(-?[\d,.]+)"
ROWS = r"the (last (?:\d+ )?\w+|\d+ \w+ so far|(?:only )?\w+ so far|(?:only )?\w+ in the last \d+ days)"
# A call, a dotted path, a span such as 720d, a key in brackets, an internal name, or a word of SQL.
RAW = re.compile(r"\w\(|[A-Za-z_\]]\.[A-Za-z_]|\b\d+(?:h|d|w|mo|y)\b|\w\[|since_|mean_gap|_share|\bnull\b|\bnan\b|<=")


def purchases(seed, size):
    """Most customers have few invoices, and some have two on one day. A few invoices have no line."""
    random = np.random.default_rng(seed)
    customer = np.repeat(np.arange(size), random.poisson(random.gamma(1.2, 6, size)))
    day = random.integers(0, 360, len(customer))
    day[1:] = np.where(random.random(len(day) - 1) < 0.05, day[:-1], day[1:])
    of_line = np.repeat(np.arange(len(day)), random.choice(4, len(day), p=[0.05, 0.35, 0.3, 0.3]))
    return frames(
        customer={"customer_id": range(size), "region": random.choice(["north", "south"], size)},
        invoice={
            "invoice_id": 1000 + np.arange(len(day)),
            "customer_id": customer,
            "placed": START + pd.to_timedelta(day, "D"),
            "postage": np.where(random.random(len(day)) < 0.2, np.nan, random.integers(100, 900, len(day)) / 100),
            "channel": random.choice(["web", "phone", "store"], len(day)),
        },
        line={"invoice_id": 1000 + of_line, "price": random.integers(100, 900, len(of_line)) / 100},
    )


def terms_of(reasons):
    return re.sub(r"^(above|below) [^:]*: ", "", reasons).split("; ")


def number(text):
    return float(text.replace(",", ""))


def is_near(text, truth):
    """Return whether a number is the truth, to the digits that it is given with."""
    return abs(number(text) - truth) <= 0.5 * 10 ** -len(text.partition(".")[2]) + 1e-6


class Past:
    """One customer's invoices and lines before a date, as dicts with their `age` in days, the latest first."""

    def __init__(self, tables, customer, date):
        invoice = tables["invoice"]
        invoice = invoice[(invoice["customer_id"] == customer) & (invoice["placed"] < date)]
        invoice = invoice.assign(age=(date - invoice["placed"]).dt.days).sort_values("age")
        self.events = {"invoice": invoice.to_dict("records"), "line": invoice.merge(tables["line"]).to_dict("records")}

    def rows(self, words):
        """Return the rows that some words name. Any number in the words must be that of the rows."""
        events = self.events[re.search("invoice|line", words)[0]]
        if days := re.search(r"in the last (\d+) days", words):
            events = [event for event in events if event["age"] <= int(days[1])]
        elif occasions := re.search(r"on the last (\d*) ?occasion", words):
            ages = sorted({event["age"] for event in events})
            events = [event for event in events if event["age"] <= ages[int(occasions[1] or 1) - 1]]
        elif last := re.match(r"last (\d*)", words):
            count = int(last[1] or 1)
            assert len(events) == count or events[count - 1]["age"] < events[count]["age"]
            events = events[:count]
        elif counted := re.match(r"\d+", words):
            assert len(events) == int(counted[0])
        assert len(events) == 1 or not words.startswith("only")
        return events

    def values(self, column, words):
        return [event[column] for event in self.rows(words) if not pd.isna(event[column])]

    def check(self, term):
        """Assert that a term is true, and return its kind, or None if it is of no kind that is checked."""
        term = re.sub(r"^for its customer, | \((high|low)\)$", "", term)
        for kind, pattern, holds in self.facts():
            if found := re.fullmatch(pattern, term):
                assert holds(*found.groups()), term
                return kind
        return None

    def facts(self):
        period = r"(?:so far|in the last \d+ days|on the last (?:\d+ )?occasions?)"
        return [
            ("none", rf"no ((?:invoice|line) (?:yet|{period}))", lambda words: not self.rows(words)),
            ("count", rf"(?:only )?(\d+) ((?:invoice|line)s? {period})", lambda n, it: int(n) == len(self.rows(it))),
            ("days", r"(?:no invoice for|last invoice) (\d+) days?(?: ago)?", lambda n: int(n) == self.ages[0]),
            ("days", r"first invoice (\d+) days? ago", lambda n: int(n) == self.ages[-1]),
            ("gap", rf"{NUMBER} days? (?:on average )?between {ROWS}", self.is_gap),
            ("sum", rf"the total (\w+) of {ROWS} is {NUMBER}", lambda c, it, n: is_near(n, sum(self.values(c, it)))),
            (
                "average",
                rf"the (?:average )?(\w+) of {ROWS} is {NUMBER}",
                lambda column, words, n: is_near(n, np.mean(self.values(column, words))),
            ),
            ("trend", rf"the average (\w+) of {ROWS} is {NUMBER} (above|below) its average so far", self.is_trend),
            ("blank", rf"no (\w+) is known for {ROWS}", lambda column, words: not self.values(column, words)),
            ("share", rf'(\w+) is ("\w+"|unknown) in (\w+%?) of {ROWS}', self.is_share),
            (
                "category",
                r"the last invoice's (\w+) is (not )?\"(\w+)\"",
                lambda column, negated, value: (self.values(column, "last invoice") == [value]) != bool(negated),
            ),
            (
                "aggregate",
                rf"the (total|average|lowest|highest) (postage|price) of its customer's (\w+) is {NUMBER}",
                self.is_aggregate,
            ),
            (
                "aggregate",
                r"(\d+) of its customer's invoices ha\w+ channel \"(\w+)\"",
                lambda n, value: int(n) == self.values("channel", "invoices").count(value),
            ),
        ]

    @property
    def ages(self):
        return self.values("age", "invoices")

    def is_gap(self, days, words):
        ages = self.values("age", words)
        return is_near(days, (ages[-1] - ages[0]) / (len(ages) - 1))

    def is_trend(self, column, words, amount, side):
        difference = np.mean(self.values(column, words)) - np.mean(
            self.values(column, re.search("invoice|line", words)[0])
        )
        return is_near(amount, difference if side == "above" else -difference)

    def is_share(self, column, value, part, words):
        rows = self.rows(words)
        count = sum(pd.isna(row[column]) if value == "unknown" else f'"{row[column]}"' == value for row in rows)
        if part.endswith("%"):
            return is_near(part[:-1], 100 * count / len(rows))
        return count == int({"all": len(rows), "none": 0}.get(part, part))

    def is_aggregate(self, adjective, column, words, value):
        function = {"total": math.fsum, "average": np.mean, "lowest": min, "highest": max}[adjective]
        return is_near(value, function(self.values(column, words)))


def every_feature_in_words(dataset):
    """Yield each row's position with the words for each of its features, whether or not a model would cite it."""
    wording, features = Wording.of(dataset.plan), dataset.evidence.features
    said = [(place, feature) for place, feature in enumerate(features.names) if wording.is_said(feature)]
    names = [feature.name for feature in features.number_names]
    for row, values in enumerate(np.hstack([features.numbers, features.indicators.toarray()]).tolist()):
        numbers = dict(zip(names, values, strict=False))
        for place, feature in said:
            yield row, wording.feature(feature, values[place], (1, 20) if place < len(names) else None, numbers.get)


def with_snapshots(tables):
    customers = tables["customer"]["customer_id"]
    snapshot = pd.DataFrame({"customer_id": np.tile(customers, 3), "day": np.repeat([290, 320, 350], len(customers))})
    snapshot = snapshot.assign(
        taken=START + pd.to_timedelta(snapshot.pop("day"), "D"), label=np.arange(len(snapshot)) % 2
    )
    return tables | {"snapshot": snapshot.rename_axis("id").reset_index()}


@pytest.mark.parametrize("seed", range(2))
def test_what_is_said_of_any_feature_is_true(seed):
    tables = with_snapshots(purchases(seed, 40))
    pasts = [Past(tables, row.customer_id, row.taken) for row in tables["snapshot"].itertuples()]
    said = every_feature_in_words(dataset_of(tables, "snapshot.label", time="taken"))
    terms = {(row, term) for row, term in said if "snapshot" not in term}
    checked = Counter(pasts[row].check(term) for row, term in terms)
    assert min(checked[kind] for kind, _, _ in pasts[0].facts()) >= 10, checked
    assert checked[None] < 0.35 * len(terms)


def test_the_reasons_of_a_forecast_are_true():
    tables = purchases(0, 300)
    found = relpipe.forecast(
        tables, "customer", events="invoice", outcome="count(*) = 0", within="60d", method="ic", explain=True
    )
    checked = Counter()
    for row in found.itertuples():
        past = Past(tables, row.customer_id, pd.Timestamp(row.as_of))
        checked.update(past.check(term) for term in terms_of(row.reasons))
    assert checked.total() - checked[None] > len(found), checked


def raw_among(texts):
    """Return the texts that hold a raw name outside of a quoted value."""
    texts = set(texts)
    assert len(texts) > 1
    return sorted(text for text in texts if RAW.search(re.sub(r'"[^"]*"', "", text)))


def test_no_feature_is_given_by_a_raw_name():
    tables = store(size=25)
    random, lines = np.random.default_rng(0), tables["line"]
    lines["product_id"] = random.integers(12, size=len(lines))
    product = {"product_id": range(12), "weight": random.random(12), "shelf": random.choice(["top", "low"], 12)}
    dataset = dataset_of(with_snapshots(tables | frames(product=product)), "snapshot.label", time="taken")
    functions = {statistic.function for series in dataset.plan.history for statistic in series.statistics}
    assert functions >= {"count", "since_last", "since_first", "mean_gap", "overdue", "trend", "share", "delay"}
    assert any(series.is_linked for series in dataset.plan.history)
    assert raw_among(term for _, term in every_feature_in_words(dataset)) == []


def test_an_event_that_is_over_is_not_said_never_to_have_happened():
    tables = with_snapshots(store(size=25))
    said = set(every_feature_in_words(dataset_of(tables, "snapshot.label", time="taken")))
    counts = 0
    for row in tables["snapshot"].itertuples():
        own = tables["invoice"].query("customer_id == @row.customer_id and placed < @row.taken")
        unpaid = (own["paid_at"] >= row.taken).sum()
        assert ((row.id, "for its customer, no invoice yet") in said) == own.empty
        if unpaid > 1:
            counts += 1
            assert (row.id, f"for its customer, {unpaid} invoices still awaiting paid_at") in said
    assert counts > 5


@pytest.mark.slow
@pytest.mark.parametrize("case", [demand.stores, demand.bakery])
def test_no_column_of_a_forecast_is_given_by_a_raw_name(case, monkeypatch):
    plans = []
    monkeypatch.setattr(Wording, "of", lambda plan: plans.append(plan) or Wording(plan, {}))
    reasons = case(np.random.default_rng(0)).forecast(explain=True)["reasons"]
    [plan] = plans
    made = [it.name for it in plan.attributes if not it.path.hops and it.form == "number" and it.name == it.column]
    phrases = [plan.question.feature_in_words(name) for name in made]
    assert len(made) > 8 and not set(made) & set(phrases)
    assert raw_among([*reasons, *phrases]) == []


@pytest.mark.slow
@pytest.mark.parametrize("outcome", ["count(*) = 0", "coalesce(sum(quantity * price) filter (where aisle = 'tea'), 0)"])
def test_no_reason_of_a_forecast_holds_a_raw_name(outcome):
    found = relpipe.forecast(store(size=200), "customer", events="line", outcome=outcome, within="30d", explain=True)
    assert raw_among(found["reasons"]) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [*({"method": "ica", "learner": it} for it in able_to("reasons", among=LEARNERS)), {"method": "mln"}]
)
def test_no_learner_gives_a_raw_name(options):
    for tables, target in ((shop()[0], "customer.segment"), (network()[0], "node.label")):
        assert raw_among(relpipe.classify(tables, target, explain=True, samples=20, **options)["reasons"]) == []
