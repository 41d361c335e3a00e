"""What a forecast asks."""

from dataclasses import dataclass

from relpipe._core.durations import Duration
from relpipe._questions.forecast.event_dates import EventDate
from relpipe._questions.forecast.facts import Fact
from relpipe._questions.forecast.flat import DistinctRows
from relpipe._questions.forecast.plans.terms import PlannedRows
from relpipe._questions.forecast.row_filter import RowFilter
from relpipe._questions.forecast.series.cycles import CycleName, cycles_of
from relpipe._questions.outcomes import fingerprint_of

EARLIER_LABELS = 3
_MOST_STEPS = 1000


@dataclass(frozen=True)
class Smoothing:
    """How each row's series of outcomes is followed."""

    seasons: tuple[CycleName, ...]
    groupings: tuple[Fact, ...]  # by which rows borrow from each other
    has_classes: bool
    of_class: str | None  # whose share is followed, if they are not made from a number


@dataclass(frozen=True)
class Terms:
    """What the events of each row of `table` will come to within a length of time."""

    table: str
    events: str  # the name of the path to them
    outcome: str
    within: Duration
    active: Duration | None
    at: float  # of the fit, in days since 1970
    earlier: int  # how many of a row's earlier labels are among its columns
    ends_row: bool  # whether an event happens at most once, so that a row which has had it is no example
    steps: int | None  # the number of windows in a row, if that was asked
    distinct: DistinctRows | None  # what `table` is made from, if the source has no such table
    plans: tuple[PlannedRows, ...]
    smoothing: Smoothing | None
    where: RowFilter | None
    event_date: EventDate | None  # if that was named

    @property
    def name(self) -> str:
        return str(self.distinct or self.table)

    @property
    def fingerprint(self) -> str:
        return fingerprint_of_forecast(self.events, self.outcome, self.within)

    @property
    def is_of_series(self) -> bool:
        """Whether it was put as one about series: for several steps, or for the values of some columns."""
        return bool(self.steps or self.distinct)

    def is_consistent(self) -> bool:
        """Return whether these terms, which may come from a damaged file, are ones that a fit could have made."""
        lengths = [length for length in (self.within, self.active) if length]
        return (
            self.earlier <= EARLIER_LABELS
            and all(Duration.read(length) for length in lengths)
            and (self.steps or 1) <= _MOST_STEPS
            and (not self.smoothing or set(self.smoothing.seasons) <= set(cycles_of(self.within)))
        )


def fingerprint_of_forecast(events: str, outcome: str, within: Duration) -> str:
    """Return a digest of the terms that decide a forecast's labels."""
    return fingerprint_of(events, outcome, f"{within.months}mo" if within.months else f"{within.days:g}")
