"""Notes, warnings and progress. The library logs them and never prints."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal, TypeVar

Item = TypeVar("Item")

# Opens a progress bar from a description and a total (None if unknown); the bar is a function that advances it.
Bars = Callable[[str, int | None], AbstractContextManager[Callable[[], None]]]

logger = logging.getLogger("relpipe")
logger.addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Note:
    """One message, with its level of logging."""

    level: int
    text: str
    place: Literal["first", "between", "late", "last"] = "between"  # among the notes that are printed


def _log(message: Note) -> None:
    logger.log(message.level, message.text, extra={"place": message.place})


_listener: ContextVar[Callable[[Note], None]] = ContextVar("listener", default=_log)
bars: ContextVar[Bars] = ContextVar("bars", default=lambda description, total: nullcontext(lambda: None))


def note(text: str) -> None:
    """Log what was guessed, chosen or left out."""
    replay([Note(logging.INFO, text)])


def lead_with(text: str) -> None:
    """Log a part of what a run found or made."""
    replay([Note(logging.INFO, text, "first")])


def add_to_close(text: str) -> None:
    """Log a line that goes just before the one that sums up a run."""
    replay([Note(logging.INFO, text, "late")])


def close_with(text: str) -> None:
    """Log the line that sums up a run."""
    replay([Note(logging.INFO, text, "last")])


def warn(text: str) -> None:
    """Log that the data may not mean what the user thinks."""
    replay([Note(logging.WARNING, text)])


def replay(notes: Iterable[Note]) -> None:
    """Log messages that were recorded earlier."""
    for each in notes:
        _listener.get()(each)


def warnings_in(notes: Iterable[Note]) -> tuple[str, ...]:
    """Return the texts of the warnings among some messages."""
    return tuple(each.text for each in notes if each.level >= logging.WARNING)


@contextmanager
def recorded(into: list[Note], *, silent: bool = False) -> Iterator[list[Note]]:
    """Append each distinct message of the block to a list and, unless `silent`, log it too."""
    outer = _listener.get()

    def listen(message: Note) -> None:
        if message not in into:
            into.append(message)
            if not silent:
                outer(message)

    token = _listener.set(listen)
    try:
        yield into
    finally:
        _listener.reset(token)


def track(items: Sequence[Item], description: str) -> Iterator[Item]:
    """Iterate over items under a progress bar."""
    with bars.get()(description, len(items)) as advance:
        for item in items:
            yield item
            advance()


def working(description: str) -> AbstractContextManager[object]:
    """Show a progress bar without a total for the length of a block."""
    return bars.get()(description, None)
