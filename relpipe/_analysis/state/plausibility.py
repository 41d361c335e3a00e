"""The last check before a score is stated: are the predictions anything like those of the backtest?"""

from collections.abc import Mapping

import numpy as np

from relpipe._analysis.state.sample import FEWEST_ROWS, SortedFeatures, StateSample
from relpipe._analysis.state.shift import CrossFit, equal_periods
from relpipe._analysis.state.suspects import Origin
from relpipe._core.differences import sampled
from relpipe._core.evidence import Evidence, Floats
from relpipe._core.names import in_figures, quoted
from relpipe._validation.validated import Validated

_LEAST_DISTANCE = 0.5  # standard deviations of the outcome, from every mean that would account for the predictions
_STANDARD_ERRORS = 4.0
_MOST_PERIODS = 50
_MOST_SAMPLED = 4000  # known rows, and rows to predict


def why_implausible(
    evidence: Evidence, held_out: Validated, means: Floats, doubtful: Mapping[tuple[str, str], Origin] | None
) -> str | None:
    """Return a sentence if the mean prediction is far from the backtest's, and nothing accounts for that.

    `means` has the mean of each class's probability, or of the number. An earlier period with a like mean accounts for
    the difference, as a season would. So does a like move in predictions from the features that are not `doubtful`.
    `doubtful` is None where the events are incomplete, and then only an earlier period can account for it.
    """
    order = evidence.holdout.order
    if order is None or not len(evidence.hidden):
        return None
    known = evidence.known[~np.isnan(order.values[evidence.known])]
    outcomes = evidence.outputs(known)
    width = outcomes.shape[1]
    backtest = np.average(held_out.predictions[:, :width], axis=0, weights=held_out.weights)
    seen = np.vstack([_means_by_period(order.values[known], outcomes), backtest])
    spread = outcomes.std(axis=0)
    margin = spread * (_LEAST_DISTANCE + _STANDARD_ERRORS / np.sqrt(evidence.holdout.asked or len(evidence.hidden)))
    excess = np.maximum(means[:width] - seen.max(axis=0), seen.min(axis=0) - means[:width]) - margin
    excess[spread == 0] = 0
    if excess.max() <= 0:
        return None

    # Of two classes, which are equally far, name the second.
    output = width - 1 if width == 2 else int(excess.argmax())
    if doubtful is not None:
        by_events = backtest[output] + spread[output] * _move_of_events(evidence, order.values, output, doubtful)
        is_higher = means[output] > backtest[output]
        if (means[output] - by_events if is_higher else by_events - means[output]) <= margin[output]:
            return None
    if evidence.values is None:
        figures = f"{means[output]:.0%} of the rows to be {quoted(evidence.classes[output])}"
        before = f"{backtest[output]:.0%}"
    else:
        figures = f"a mean of {in_figures(means[output])}"
        before = in_figures(backtest[output])
    if doubtful is None:
        cause = "The latest events seem to be incomplete."
    else:
        cause = "Neither the events nor any earlier period account for that, so a column may hold today's state."
    return f"No score is stated: the predictions expect {figures}, where the backtest expected {before}. {cause}"


def _means_by_period(times: Floats, outcomes: Floats) -> Floats:
    count = int(np.clip(len(times) // FEWEST_ROWS, 1, _MOST_PERIODS))
    period_of_row = equal_periods(times, count)
    return np.array([outcomes[period_of_row == period].mean(axis=0) for period in np.unique(period_of_row)])


def _move_of_events(
    evidence: Evidence, times: Floats, output: int, doubtful: Mapping[tuple[str, str], Origin]
) -> float:
    """Return how far predictions from what is surely past move for the rows to predict, in standard deviations."""
    known = sampled(evidence.known, _MOST_SAMPLED)
    rows = np.concatenate([known, sampled(evidence.hidden, _MOST_SAMPLED)])
    inputs = SortedFeatures.of(evidence.features.take(rows), doubtful)
    outcome = evidence.outputs(known)[:, output]
    is_today = np.arange(len(rows)) >= len(known)
    sample = StateSample(inputs, times[rows], is_today, ~is_today, np.arange(len(known)), [])
    start = CrossFit.constant(sample, (outcome - outcome.mean()) / (outcome.std() or 1))
    predictions = start.adding(inputs.matrix[:, inputs.columns_of(None)]).predictions
    is_latest = ~is_today & (sample.times >= np.nanquantile(times[known], 0.75))
    return float(predictions[is_today].mean() - predictions[is_latest].mean())
