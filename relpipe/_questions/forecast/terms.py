"""What a forecast asks."""

from dataclasses import dataclass

from relpipe._core.durations import Duration

EARLIER_LABELS = 3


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

    def is_consistent(self) -> bool:
        """Return whether these terms, which may come from a damaged file, are ones that a fit could have made."""
        lengths = [length for length in (self.within, self.active) if length]
        return self.earlier <= EARLIER_LABELS and all(Duration.read(length) for length in lengths)
