"""What a forecast asks, as a model file keeps it, and that question put to one database."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from relpipe._core.durations import Duration
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._paths.paths import JoinPath

EARLIER_LABELS = 3


@dataclass(frozen=True)
class Question:
    """What the events of each row of `table` will come to within a length of time."""

    table: str
    events: str  # the name of the path to them
    outcome: str
    within: Duration
    active: Duration | None
    at: float  # of the fit, in days since 1970
    earlier: int  # how many of a row's earlier labels are among its columns


@dataclass(frozen=True)
class Forecast:
    """A question at a date. Its examples are a table of their own, whose first hop leads to the table asked about."""

    question: Question
    at: datetime
    events: JoinPath
    terms: Mapping[str, Sql]  # the numbers in the outcome's aggregates, over one event, by their text
    columns: Sequence[str]  # of the events, that the outcome reads
    views: Namespace  # which holds the examples, and is to hold the task's other views
    on_any_day: Callable[[], Sql]  # gives a SELECT of the rows to predict at the end of whatever events it then finds
    doubts: Sequence[str] = ()  # why the events may be incomplete
