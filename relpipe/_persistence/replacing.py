"""Replacing the two files of a fit together, so that a failure never leaves a new query beside an old model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from relpipe._core.errors import DataError, first_line
from relpipe._core.files import atomic_file
from relpipe._core.names import quoted


@contextmanager
def undone_on_failure(path: Path) -> Iterator[None]:
    """Put a small file back as it was if the block replaces it and then fails."""
    final = path.resolve()
    try:
        before = _content(final)
    except OSError as error:
        raise DataError(f"cannot replace {quoted(path)}: {first_line(error)}. Name another file.") from error
    try:
        yield
    except BaseException:
        if _content(final) != before:
            _restore(final, before)
        raise


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _restore(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink()
        return
    with atomic_file(path) as temporary:
        temporary.write_bytes(content)
