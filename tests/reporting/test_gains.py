"""The report's gains chart."""

import re

import numpy as np
import pandas as pd
import pytest

import relpipe
from relpipe._reporting.report import gains
from relpipe._validation.validated import Validated


def held_out(truth, probabilities, weights=None, periods=None):
    count = len(truth)
    predictions = np.column_stack([1 - np.array(probabilities), probabilities])
    weights = np.ones(count) if weights is None else np.array(weights, float)
    periods = np.zeros(count, int) if periods is None else np.array(periods)
    return Validated(np.array(truth), predictions, weights, np.arange(count), periods)


def test_rows_count_by_their_weights():
    chart = gains.lay_out(held_out([1, 1, 0, 1, 0], [0.99, 0.9, 0.8, 0.7, 0.1], weights=[0, 1, 1, 3, 5]), positive=1)
    assert [chart.points[percent][1] for percent in (0, 10, 20, 50, 100)] == pytest.approx([0, 0.25, 0.25, 1, 1])
    assert (chart.in_top_tenth, chart.share_of_top_tenth, chart.class_share) == pytest.approx((0.25, 1, 0.4))


def test_rows_are_ranked_within_their_fold():
    probabilities = [*np.linspace(0.9, 0.6, 10), *np.linspace(0.4, 0.1, 10)]
    rows = held_out([1, *[0] * 9] * 2, probabilities, periods=[0] * 10 + [1] * 10)
    assert gains.lay_out(rows, positive=1).in_top_tenth == pytest.approx(1)


def test_a_constant_gives_the_diagonal_whatever_the_order_of_the_rows():
    taken, found = np.transpose(gains.lay_out(held_out([1] * 4 + [0] * 16, [0.2] * 20), positive=1).points)
    assert found == pytest.approx(taken)


def test_there_is_no_chart_without_a_row_of_the_class():
    assert gains.lay_out(held_out([1, 0, 0], [0.5, 0.4, 0.3], weights=[0, 1, 1]), positive=1) is None


@pytest.mark.parametrize(
    ("others", "positive", "is_drawn"),
    [(["no"], None, True), (["no", "open"], "fraud", True), (["no", "open"], None, False)],
)
def test_the_page_says_what_the_top_tenth_holds_of_a_positive_class(others, positive, is_drawn):
    random = np.random.default_rng(0)
    is_fraud = random.permutation(500) < 100
    label = np.where(is_fraud, "fraud", random.choice(others, 500))
    claim = pd.DataFrame({"id": range(500), "amount": 9 * is_fraud + random.normal(size=500), "label": label})
    page = relpipe.report({"claim": claim}, "claim.label", method="ic", methods="ic", positive=positive).html
    sentences = re.findall(r'holds (\d+)% of those that are "(\w+)",.* tenth, ([\d.]+)% .* all rows ([\d.]+)%', page)
    assert sentences == ([("50", "fraud", "100.0", "20.0")] if is_drawn else [])
