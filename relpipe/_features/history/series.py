"""A series of events, the statistics that are taken of it, and their names. A model file keeps them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from relpipe._paths.paths import JoinPath

Function = Literal[
    "count", "moments", "since_last", "since_first", "mean_gap", "overdue", "trend",
    "sum", "avg", "null_share", "share", "age", "delay",
]  # fmt: skip


class Span(NamedTuple):
    """The events that a statistic covers: the last few, those of a window that ends at the row's time, or all."""

    name: str = ""  # such as "last 3" or "last 30d"
    events: int = 0  # rows with the same time are one event
    length: float = 0


ALL = Span()


@dataclass(frozen=True)
class Statistic:
    """A function of the events, or of one of their columns, over each of some spans. See docs/forecasting.md."""

    function: Function
    column: str | None = None  # or the text of a term in a forecast's outcome
    category: str | None = None
    spans: tuple[Span, ...] = (ALL,)


@dataclass(frozen=True)
class Series:
    """The rows at the end of a path, as events in time.

    The first `lead` hops find whose events they are: the row's customer, or the team of its driver's last race. A path
    that is all lead has no events, and gives the ages of its dates.
    """

    path: JoinPath
    lead: int
    latest: bool = False  # whether a lead with several ends is followed from its latest event only
    date: str | None = None  # of the last table. The events count from it, as a ticket does from its closing
    until: str | None = None  # the events count only until this date
    statistics: tuple[Statistic, ...] = ()

    @property
    def spans(self) -> list[Span]:
        return list(dict.fromkeys(span for statistic in self.statistics for span in statistic.spans))

    @property
    def is_linked(self) -> bool:
        """Whether a row can have several leads, over which its statistics are averaged."""
        return any(hop.many for hop in self.path.hops[: self.lead])

    def features(self) -> Iterator[tuple[str, Statistic, Span]]:
        """Yield the name of each feature, such as `avg(invoice.total, last 3)`, with what it is."""
        for statistic in self.statistics:
            subject = ".".join(filter(None, [self.path.name, statistic.column]))
            if statistic.category is not None:
                subject += " = '" + statistic.category.replace("'", "''") + "'"
            if self.date and statistic.column != self.date:
                subject += f" by {self.date}"
            for span in statistic.spans:
                within = f"before {self.until}" if self.until else span.name or "so far"
                is_plain = not (span.name or self.until) and statistic.function not in ("count", "sum", "avg")
                yield f"{statistic.function}({subject}{'' if is_plain else f', {within}'})", statistic, span
