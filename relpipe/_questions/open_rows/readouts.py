"""Finding an outcome as a function of the time by which a row's ending passes its anchor."""

from collections.abc import Iterator, Sequence

import numpy as np

from relpipe._core.evidence import Floats
from relpipe._core.evidence.clock import Readout
from relpipe._questions.open_rows.waiting import TimeAnchor
from relpipe._schema.staging import StagedTable

_DAYS_OF_A_NUMBER = (1.0, 1 / 24, 7.0, 1 / 1440)
_MOST_ANCHORS = 40
_MOST_KNOTS = 200
_DIGITS = 7  # of a day, which is less than a second


def possible_anchors(table: StagedTable, start: str, read: Sequence[str]) -> list[TimeAnchor]:
    """Return the anchors that can be made of a start and of the other columns that an outcome reads."""
    dates = dict.fromkeys([*(name for name in read if table.profiles[name].family == "date"), start])
    numbers = [name for name in read if table.profiles[name].family in ("whole", "real")]

    def of_date(date: str) -> Iterator[TimeAnchor]:
        for is_floored in (False,) if table.profiles[date].type == "DATE" else (False, True):
            yield TimeAnchor(date, is_floored)
            yield from (TimeAnchor(date, is_floored, number, days) for number in numbers for days in _DAYS_OF_A_NUMBER)

    return [anchor for date in dates for anchor in of_date(date)][:_MOST_ANCHORS]


def find_readout(excess: Floats, labels: Floats, *, are_classes: bool) -> Readout | None:
    """Return the function from some rows' excess to their labels, if they show that there is one."""
    knots, first, place = np.unique(excess.round(_DIGITS), return_index=True, return_inverse=True)
    values = labels[first]
    if len(knots) < 2 or not np.allclose(labels, values[place], atol=1e-6):
        return None
    changes = np.diff(values)
    if not are_classes:
        kept = np.unique(np.linspace(0, len(knots) - 1, _MOST_KNOTS).round().astype(int))
        return Readout(knots[kept], values[kept]) if changes.min() >= -1e-6 or changes.max() <= 1e-6 else None
    [before] = np.nonzero(changes)
    if len(before) > len(np.unique(values)):  # one class may lie on both sides of the others
        return None
    cuts = [_between(knots[at], knots[at + 1]) for at in before]
    return Readout(np.array(cuts), values[np.r_[0, before + 1]])


def _between(low: float, high: float) -> float:
    """Return where a class most likely changes: at a whole number, if the excess itself is not whole."""
    middle = (low + high) / 2
    return float(round(middle)) if low < round(middle) < high and (low % 1 or high % 1) else float(middle)
