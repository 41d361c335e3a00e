"""Judging each doubtful column of a sample by the two signs of today's state."""

from collections.abc import Sequence

import numpy as np

from relpipe._analysis.state.agreement import Agreement, HistoryRanks
from relpipe._analysis.state.sample import FEWEST_ROWS, SortedFeatures, StateSample
from relpipe._analysis.state.shift import CrossFit, Shift, with_cohorts
from relpipe._analysis.state.suspects import Doubt, Origin, Suspect
from relpipe._core.evidence import Floats

# Events change for good reasons too, as when a log is new or the season turns. They take plainer evidence.
_OF_EVENTS = (Doubt.MAIN_EVENT_COLUMN, Doubt.OTHER_EVENTS, Doubt.OTHER_EVENT_COLUMN)
_UNDATED = (Doubt.PERIODS, Doubt.UNDATED)
_CLOSE_AGREEMENT = 0.65  # rank correlation
_EXACT_AGREEMENT = 0.99

# History grows by a tenth between the two times, and what it leaves unexplained of a fixed column falls about as much.
# A forecast's may grow by a half, if it is short or its season peaks.
_MOST_LEFT_BY_LABELS = 0.78
_MOST_LEFT_BY_EVENTS = 0.65

_CLEAR_SHIFT = 0.15  # of a column's effect
_ABRUPT_SHIFT = 0.5
_RECENT_SHIFT = 0.1  # since the rows just before, where the mix of the rows drifts by itself

_LEAST_GAIN = 0.05  # of that of all doubtful columns together. A column with less is not tried alone
_MOST_TRIED = 6  # columns, in one round


def judge(sample: StateSample) -> dict[Origin, str]:
    """Return what holds today's state, each with the evidence in words."""
    origins = list(dict.fromkeys(origin for origin in sample.inputs.origins if origin))
    failed = judge_by_labels(sample) | _by_agreement(sample, origins)
    if len(sample.learned_from) >= 2 * FEWEST_ROWS:
        for outcome in sample.outcomes:
            fit = CrossFit.constant(sample, outcome).adding(_first_inputs(sample, failed))
            for doubts in (_OF_EVENTS, _UNDATED):
                fit = _by_shift(fit, [origin for origin in origins if origin.doubt in doubts], failed)
    return failed


def judge_by_labels(sample: StateSample) -> dict[Origin, str]:
    """Return the columns that sum up the labels as of today. This needs no end of the other tables."""
    inputs = sample.inputs
    origins = [origin for origin in dict.fromkeys(inputs.origins) if origin and origin.doubt not in _OF_EVENTS]
    failed: dict[Origin, str] = {}
    for labels in sample.label_histories:
        if min(len(labels.today), len(labels.before)) < FEWEST_ROWS:
            continue
        history = HistoryRanks(labels.today, labels.before, _MOST_LEFT_BY_LABELS)
        history.add(labels.values, labels.names)
        for origin in _still_in(origins, failed):
            if agreement := _agreement_of(origin, inputs, history):
                failed[origin] = agreement.in_words()
    return failed


def _first_inputs(sample: StateSample, failed: dict[Origin, str]) -> Floats:
    """Return what predictions start from. Endings are so few in a period that its date would only add noise."""
    columns = _surely_past(sample, failed)
    if not sample.ends_rows:
        return with_cohorts(sample, columns)
    return sample.inputs.matrix[:, [it for it in columns if sample.inputs.features[it].aggregate == "history"]]


def _surely_past(sample: StateSample, failed: dict[Origin, str]) -> list[int]:
    """Return the columns that predictions start from. A row's own are among them, since they may shift as they like."""
    return [
        column
        for column, origin in enumerate(sample.inputs.origins)
        if origin is None or (origin.doubt == Doubt.OWN_COLUMN and origin not in failed)
    ]


def _by_agreement(sample: StateSample, origins: Sequence[Origin]) -> dict[Origin, str]:
    inputs = sample.inputs
    today, before = np.flatnonzero(sample.is_today), np.flatnonzero(sample.is_before)
    history = HistoryRanks(today, before, _MOST_LEFT_BY_EVENTS, sample.shared)
    passed = inputs.columns_of(None)
    failed: dict[Origin, str] = {}
    for doubt in sorted({origin.doubt for origin in origins}):
        passed = [column for column in passed if inputs.features[column].aggregate == "history"]
        history.add(inputs.matrix[:, passed], [inputs.features[column].name for column in passed])
        passed = []
        for origin in _still_in([origin for origin in origins if origin.doubt == doubt], failed):
            if agreement := _agreement_of(origin, inputs, history):
                failed[origin] = agreement.in_words()
            elif doubt in _OF_EVENTS:
                passed += inputs.columns_of(origin)
    return failed


def _agreement_of(origin: Origin, inputs: SortedFeatures, history: HistoryRanks) -> Agreement | None:
    """Return the evidence that an origin follows today's history. What has a time of its own must do so exactly."""
    is_undated = origin.doubt in _UNDATED
    least = _CLOSE_AGREEMENT if is_undated else _EXACT_AGREEMENT
    return history.rise_in_agreement(inputs.matrix[:, inputs.columns_of(origin)], least, may_blend=is_undated)


def _by_shift(base: CrossFit, origins: Sequence[Origin], failed: dict[Origin, str]) -> CrossFit:
    """Add to `failed` those of some origins that move today's mean, and return the fit with all the others.

    They are tried together first, so that data without a useful doubtful column costs one fit.
    """
    inputs = base.sample.inputs
    cleared: set[Origin] = set()
    while remaining := _still_in(origins, failed):
        columns = [column for origin in remaining for column in inputs.columns_of(origin)]
        together = base.adding(inputs.matrix[:, columns])
        if not together.is_sharper:
            break
        gains = dict.fromkeys(remaining, 0.0)
        for column, gain in zip(columns, together.gains, strict=True):
            if origin := inputs.origins[column]:
                gains[origin] += gain / max(together.gains.sum(), 1e-9)
        useful = [origin for origin in remaining if gains[origin] >= _LEAST_GAIN and origin not in cleared]
        count = len(failed)
        for origin in sorted(useful, key=lambda origin: -gains[origin])[:_MOST_TRIED]:
            alone = together if len(remaining) == 1 else base.adding(inputs.matrix[:, inputs.columns_of(origin)])
            shift = alone.shift() if alone.is_sharper else None
            if shift and _is_too_far(shift, origin.doubt, ends_rows=base.sample.ends_rows):
                failed[origin] = (
                    f"it sharpens past predictions, but pushes today's all one way (by {shift.size:.2f} standard "
                    "deviations of the outcome), which the events do not account for"
                )
            else:
                cleared.add(origin)
        if len(failed) == count:
            return together
    return base


def _is_too_far(shift: Shift, doubt: Doubt, *, ends_rows: bool) -> bool:
    if doubt in _OF_EVENTS:
        return min(shift.share_of_effect, shift.since_before) >= _ABRUPT_SHIFT
    return shift.share_of_effect >= _CLEAR_SHIFT and (not ends_rows or shift.since_before >= _RECENT_SHIFT)


def _still_in(origins: Sequence[Origin], failed: dict[Origin, str]) -> list[Origin]:
    """Return the origins that have not failed, under any doubt or with their whole table."""
    out = {origin.suspect for origin in failed}
    return [origin for origin in origins if out.isdisjoint([origin.suspect, Suspect(origin.suspect.table, None)])]
