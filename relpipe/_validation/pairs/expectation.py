"""What to expect of a recommender's lists, from those that it made in a trial."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from relpipe._core.durations import from_day, spelled
from relpipe._core.names import in_figures, plural
from relpipe._targets.metrics import METRICS
from relpipe._validation.expectation import FEWEST_TESTED, Expected, Naive
from relpipe._validation.pairs.checked import CheckedLists
from relpipe._validation.pairs.trials import Check

_PRESUMED_DRIFT = 0.05  # the standard deviation between periods, relative to a score
_PRESUMED_PERIODS = 2  # the number of observed periods that this presumption weighs as much as
_LATEST_PERIODS = 5  # that show the drift. Earlier ones had less history, and score lower for that alone
_FIRST_LOSS = 1.5  # how much more the first pairs that are lost may lower a score than the next, as a power


class ListWords(NamedTuple):
    """How sentences speak of one question's pairs."""

    row: str  # as in "customer"
    is_bought: bool
    rules: Mapping[str, str]  # what they call each rule of thumb, the most popular items first
    window: str


@dataclass(frozen=True, eq=False)
class ExpectedLists(Expected):
    """How right some lists will be. `_constant` names the most popular items."""

    _top: int = 0
    _hits: tuple[float, float, float, float] = (0, 0, 0, 0)  # in a list: estimate, low, high and baseline
    _right: str = "right"

    @property
    def _in_short(self) -> str:
        return f"about {_count(self._hits[0])} of each {self._top} to be {self._right}"

    def __str__(self) -> str:
        _, low, high, baseline = map(_count, self._hits)
        no_better = ", which is no worse" * (self.estimate <= self.baseline)
        naive = f" and {self._figure(self.naive.score)} for {self.naive.name}" if self.naive else ""
        return (
            f"Expect {self._in_short} ({low} to {high}), against {baseline} for {self._constant}{no_better}. "
            f"{METRICS[self.metric].words} is about {self._figure(self.estimate)} ({self._interval}), against "
            f"{self._figure(self.baseline)} for those{naive}. {self.reason}"
        )


def _count(hits: float) -> str:
    return f"{hits:.1f}" if hits >= 0.095 else in_figures(hits, 1)


def expect_of_lists(
    metric: str,
    checked: Mapping[str, CheckedLists],
    choice: str,
    sparser: CheckedLists | None,
    earlier: Sequence[CheckedLists],
    check: Check,
    words: ListWords,
) -> ExpectedLists | None:
    """Return what to expect of the chosen method, or None if too few were scored.

    `earlier` are the lists of one rule in several periods, the latest first.
    """
    lists = checked[choice]
    if lists.scored < FEWEST_TESTED:
        return None
    (popular, popular_words), *rules = ((checked[name], it) for name, it in words.rules.items() if name in checked)
    top = lists.is_hit.shape[1]
    # The rows that will be scored are other ones, and about as many in proportion.
    to_come = max(check.asked * (1 if check.split == "rows" else lists.scored / len(lists.relevant)), 1)
    critical_value = float(special.stdtrit(lists.scored - 1, 0.975))

    def interval(name: str) -> tuple[float, float, float]:
        score = lists.score(name)
        variance = lists.standard_error(name) ** 2 * (1 + lists.scored / to_come)
        if sparser is None:
            variance += 2 * (_drift(earlier, name) * score) ** 2
        margin = critical_value * math.sqrt(variance)
        ends = score, score * lists.rise_from(sparser, name) ** _FIRST_LOSS
        return score, max(min(ends) - margin, 0), min(max(ends) + margin, 1)

    best_rule, name = max(rules, key=lambda rule: rule[0].score(metric), default=(popular, ""))
    naive = Naive(name, best_rule.score(metric)) if best_rule.score(metric) > popular.score(metric) else None
    hits, low, high = (top * share for share in interval("precision"))
    return ExpectedLists(
        metric,
        *interval(metric),
        popular.score(metric),
        check.split,
        _reason(check, lists, words),
        popular_words,
        naive,
        top,
        (hits, low, high, top * popular.score("precision")),
        "bought" if words.is_bought else "right",
    )


def _reason(check: Check, lists: CheckedLists, words: ListWords) -> str:
    rows = plural(words.row)
    if check.split == "rows":
        return f"That is for the {rows} that have no item yet. Checked by hiding all items of other {rows}."
    if check.cutoff is None:
        return (
            f"That is for the {rows} that lack any, if a fifth of all pairs are missing. "
            "Checked by hiding pairs at random."
        )
    share = lists.scored / max(len(lists.relevant), 1)
    anything = ("buy anything" if words.is_bought else "get anything") + " new" * check.only_new
    return (
        f"That is for the {rows} that {anything}, which {share:.0%} did in the {words.window} "
        f"from {spelled(from_day(check.cutoff))}, on which it was checked."
    )


def _drift(periods: Sequence[CheckedLists], metric: str) -> float:
    """Return how much a score differs between periods beyond chance, as a share of it."""
    usable = [it for it in periods if it.scored >= FEWEST_TESTED and it.score(metric) > 0][:_LATEST_PERIODS]
    scores = np.array([it.score(metric) for it in usable])
    squares = 0.0
    if len(usable) > 1:
        by_chance = np.mean([it.standard_error(metric) ** 2 for it in usable])
        squares = (len(usable) - 1) * max(scores.var(ddof=1) - by_chance, 0) / scores.mean() ** 2
    return math.sqrt((_PRESUMED_PERIODS * _PRESUMED_DRIFT**2 + squares) / (_PRESUMED_PERIODS + max(len(usable) - 1, 0)))
