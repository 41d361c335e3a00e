"""The first sign of today's state: a column agrees with today's history far better than it did with an earlier day's.

A total equals today's sum of the events, and no earlier sum. A fixed column agrees with each day's about equally well.
This needs no label.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from relpipe._analysis.state.ranks import best_blend, correlations, ranks_of, variance_of_correlation
from relpipe._core.evidence import Floats, Ints

_FEWEST_UNUSUAL = 10  # rows that differ from a column's commonest value
_STANDARD_ERRORS = 4.0
_WITHOUT_EXCEPTION = 0.9999  # a correlation that chance does not give, so that half as many standard errors will do
_MOST_TESTED = 3  # of a column's features
_MOST_STEPS = 8  # categories that may be steps of one scale, as tiers are


class Agreement(NamedTuple):
    """How well a doubtful feature follows the history, as a rank correlation that is 1 if no row is an exception."""

    history: list[str]  # the names of the features that it follows today
    today: float
    before: float

    def in_words(self) -> str:
        digits = 2 if self.today - self.before >= 0.02 else 4
        return (
            f"it follows {' and '.join(self.history)} as of today, with a rank correlation of "
            f"{self.today:.{digits}f}, where the history of an earlier day gives only {self.before:.{digits}f}"
        )


class _Match(NamedTuple):
    """The ranks of a doubtful feature at one time, and those of the history that it follows best."""

    own: Floats
    history: Floats
    names: list[str]
    correlation: float


class HistoryRanks:
    """The ranks of the features of history that have passed, today and before."""

    def __init__(self, today: Ints, before: Ints, most_left: float, shared: Collection[str] = ()) -> None:
        """Compare two sets of a sample's rows.

        What history leaves unexplained of a column must fall to `most_left` of what it was. `shared` names the features
        that many rows have in common.
        """
        self._rows = [today, before]
        self._most_left = most_left
        self._shared = shared
        self._names: list[str] = []
        self._ranks = [np.zeros((len(rows), 0)) for rows in self._rows]

    def add(self, values: Floats, names: Sequence[str]) -> None:
        """Trust some more features. One with blanks is ranked twice, with those first and with those last."""
        with_blanks = np.flatnonzero(np.isnan(values).any(axis=0)).tolist()
        self._names += [*names, *(names[column] for column in with_blanks)]
        filled = np.hstack([_filled(values, -np.inf), _filled(values[:, with_blanks], np.inf)])
        self._ranks = [
            np.hstack([old, ranks_of(filled[rows])]) for old, rows in zip(self._ranks, self._rows, strict=True)
        ]

    def rise_in_agreement(self, values: Floats, least: float, *, may_blend: bool) -> Agreement | None:
        """Return the evidence, if a feature follows the history by at least `least` today, and far less before.

        With `may_blend` it may also follow several features together, as a score or a sum of products does.
        """
        if not self._names:
            return None
        own = [ranks_of(_filled(values, -np.inf)[rows]) for rows in self._rows]
        is_varied = np.minimum(*(_unusual_rows(ranks) for ranks in own)) >= _FEWEST_UNUSUAL
        if not is_varied.any():
            return None
        own = [ranks[:, is_varied] for ranks in own]
        tables = [correlations(ranks, history) for ranks, history in zip(own, self._ranks, strict=True)]
        today, before = (table.max(axis=1) for table in tables)
        largest_rise_first = np.argsort(before - today, kind="stable")
        candidates = [
            feature for feature in largest_rise_first if self._has_risen(today[feature], before[feature], least)
        ]
        for feature in candidates[:_MOST_TESTED]:
            matches = [self._match(time, own[time][:, feature], tables[time][feature]) for time in (0, 1)]
            if agreement := self._unless_luck(*matches):
                return agreement
        if may_blend and (scale := self._as_one_scale(own, tables[0])):
            blends = [self._blend(time, scale[time]) for time in (0, 1)]
            if self._has_risen(blends[0].correlation, blends[1].correlation, least):
                return self._unless_luck(*blends)
        return None

    def _has_risen(self, today: float, before: float, least: float) -> bool:
        return today >= least and 1 - today <= self._most_left * (1 - before)

    def _match(self, time: int, own: Floats, with_each: Floats) -> _Match:
        best = int(with_each.argmax())
        return _Match(own, self._ranks[time][:, best], [self._names[best]], float(with_each[best]))

    def _blend(self, time: int, own: Floats) -> _Match:
        is_own = np.array([name not in self._shared for name in self._names])
        members, blend = best_blend(own, self._ranks[time] * is_own)
        names = list(dict.fromkeys(self._names[member] for member in members))
        return _Match(own, blend, names, float(correlations(own[:, None], blend[:, None])[0, 0]))

    def _as_one_scale(self, own: list[Floats], today: Floats) -> list[Floats] | None:
        """Return the ranks of a column's best number, or of its categories in the order of the history.

        A flag has neither. It is too easily matched by a blend.
        """
        values = np.array([len(np.unique(ranks)) for ranks in own[0].T])
        if (values > 2).any():
            best = int(np.where(values > 2, today.max(axis=1), -1).argmax())
            return [ranks[:, best] for ranks in own]
        if not 2 < len(values) <= _MOST_STEPS:
            return None
        history = self._ranks[0][:, today.mean(axis=0).argmax()]
        steps = history @ (own[0] > 0) / (own[0] > 0).sum(axis=0)
        return [ranks_of((ranks > 0) @ steps[:, None])[:, 0] for ranks in own]

    def _unless_luck(self, today: _Match, before: _Match) -> Agreement | None:
        is_shared = today.names[0] in self._shared
        variance = sum(variance_of_correlation(match.own, match.history, is_shared) for match in (today, before))
        is_exact = today.correlation >= _WITHOUT_EXCEPTION and not is_shared
        errors = _STANDARD_ERRORS / 2 if is_exact else _STANDARD_ERRORS
        if today.correlation - before.correlation <= errors * np.sqrt(variance) + 1e-9:
            return None
        return Agreement(today.names, today.correlation, before.correlation)


def _filled(values: Floats, blank: float) -> Floats:
    return np.where(np.isnan(values), blank, values)


def _unusual_rows(ranks: Floats) -> Floats:
    return np.asarray((ranks != np.median(ranks, axis=0)).sum(axis=0))
