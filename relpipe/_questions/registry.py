"""The registry of the kinds of question."""

from relpipe._core.options import TaskOptions
from relpipe._questions.column import ColumnQuestion
from relpipe._questions.forecast.question import Forecast
from relpipe._questions.row_outcome import RowOutcome
from relpipe._questions.task import Question

# They are tried in this order. The last is asked whenever no other is.
QUESTIONS: tuple[type[Question], ...] = (Forecast, RowOutcome, ColumnQuestion)


def kind_of_question(name: str, options: TaskOptions) -> type[Question]:
    """Return the kind of question that a command's TARGET or TABLE and its options put."""
    return next(kind for kind in QUESTIONS if kind.is_asked(name, options))
