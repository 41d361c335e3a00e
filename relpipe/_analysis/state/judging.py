"""Judging each doubtful column of a sample by the two signs of today's state."""

from collections.abc import Sequence

from relpipe._analysis.state.agreement import HistoryRanks
from relpipe._analysis.state.sample import FEWEST_ROWS, StateSample
from relpipe._analysis.state.shift import CrossFit, Shift, with_cohorts
from relpipe._analysis.state.suspects import Doubt, Origin, Suspect

# Events change for good reasons too, as when a log is new or the season turns. They take plainer evidence.
_OF_EVENTS = (Doubt.MAIN_EVENT_COLUMN, Doubt.OTHER_EVENTS, Doubt.OTHER_EVENT_COLUMN)
_UNDATED = (Doubt.PERIODS, Doubt.UNDATED)
_CLOSE_AGREEMENT = 0.65  # rank correlation
_EXACT_AGREEMENT = 0.99
_CLEAR_SHIFT = 0.15  # of a column's effect
_ABRUPT_SHIFT = 0.5

_LEAST_GAIN = 0.05  # of that of all doubtful columns together. A column with less is not tried alone
_MOST_TRIED = 6  # columns, in one round


def judge(sample: StateSample) -> dict[Origin, str]:
    """Return what holds today's state, each with the evidence in words."""
    origins = list(dict.fromkeys(origin for origin in sample.inputs.origins if origin))
    failed = _by_agreement(sample, origins)
    if len(sample.learned_from) >= 2 * FEWEST_ROWS:
        for outcome in sample.outcomes:
            fit = CrossFit.constant(sample, outcome).adding(with_cohorts(sample, _surely_past(sample, failed)))
            for doubts in (_OF_EVENTS, _UNDATED):
                fit = _by_shift(fit, [origin for origin in origins if origin.doubt in doubts], failed)
    return failed


def _surely_past(sample: StateSample, failed: dict[Origin, str]) -> list[int]:
    """Return the columns that predictions start from. A row's own are among them, since they may shift as they like."""
    return [
        column
        for column, origin in enumerate(sample.inputs.origins)
        if origin is None or (origin.doubt == Doubt.OWN_COLUMN and origin not in failed)
    ]


def _by_agreement(sample: StateSample, origins: Sequence[Origin]) -> dict[Origin, str]:
    inputs = sample.inputs
    history = HistoryRanks(sample)
    passed = inputs.columns_of(None)
    failed: dict[Origin, str] = {}
    for doubt in sorted({origin.doubt for origin in origins}):
        history.add([column for column in passed if inputs.features[column].aggregate == "history"])
        passed = []
        least = _CLOSE_AGREEMENT if doubt in _UNDATED else _EXACT_AGREEMENT
        for origin in _still_in([origin for origin in origins if origin.doubt == doubt], failed):
            if agreement := history.rise_in_agreement(inputs.columns_of(origin), least):
                digits = 2 if agreement.today - agreement.before >= 0.02 else 4
                failed[origin] = (
                    f"its rank correlation with {agreement.history} is {agreement.today:.{digits}f} today, and with "
                    f"any history at most {agreement.before:.{digits}f} earlier"
                )
            elif doubt in _OF_EVENTS:
                passed += inputs.columns_of(origin)
    return failed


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
            if shift and _is_too_far(shift, origin.doubt):
                failed[origin] = (
                    f"it sharpens past predictions, but moves the mean of today's by {shift.size:.2f} standard "
                    "deviations, which the events do not account for"
                )
            else:
                cleared.add(origin)
        if len(failed) == count:
            return together
    return base


def _is_too_far(shift: Shift, doubt: Doubt) -> bool:
    if doubt in _OF_EVENTS:
        return min(shift.share_of_effect, shift.since_before) >= _ABRUPT_SHIFT
    return shift.share_of_effect >= _CLEAR_SHIFT


def _still_in(origins: Sequence[Origin], failed: dict[Origin, str]) -> list[Origin]:
    """Return the origins that have not failed, under any doubt or with their whole table."""
    out = {origin.suspect for origin in failed}
    return [origin for origin in origins if out.isdisjoint([origin.suspect, Suspect(origin.suspect.table, None)])]
