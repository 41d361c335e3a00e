"""What a run says besides its result: notes, warnings and progress. The library itself never prints."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")

# Opens a progress bar from a description and a total (None if unknown); the bar is a function that advances it.
Bars = Callable[[str, int | None], AbstractContextManager[Callable[[], None]]]

logger = logging.getLogger("relpipe")
logger.addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Note:
    level: int
    text: str


_listener: ContextVar[Callable[[Note], None]] = ContextVar("listener", default=lambda n: logger.log(n.level, n.text))
bars: ContextVar[Bars] = ContextVar("bars", default=lambda description, total: nullcontext(lambda: None))


def note(text: str) -> None:
    """Say what was guessed, chosen or passed over."""
    replay([Note(logging.INFO, text)])


def warn(text: str) -> None:
    """Say that the data may not mean what the user thinks."""
    replay([Note(logging.WARNING, text)])


def replay(notes: Iterable[Note]) -> None:
    for each in notes:
        _listener.get()(each)


def warnings_in(notes: Iterable[Note]) -> tuple[str, ...]:
    return tuple(each.text for each in notes if each.level >= logging.WARNING)


@contextmanager
def recorded(into: list[Note], *, silent: bool = False) -> Iterator[list[Note]]:
    """Keep each distinct note of the block; unless `silent`, pass it on too."""
    outer = _listener.get()

    def listen(said: Note) -> None:
        if said not in into:
            into.append(said)
            if not silent:
                outer(said)

    token = _listener.set(listen)
    try:
        yield into
    finally:
        _listener.reset(token)


def track(items: Sequence[Item], description: str) -> Iterator[Item]:
    with bars.get()(description, len(items)) as advance:
        for item in items:
            yield item
            advance()


def working(description: str) -> AbstractContextManager[object]:
    return bars.get()(description, None)
