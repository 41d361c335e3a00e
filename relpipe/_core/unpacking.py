"""The limit on what a packed file may unpack to, so that a small file cannot take all memory."""

from pathlib import Path

from relpipe._core.errors import DataError

ALWAYS_ALLOWED = 10**9  # bytes
_MOST_TIMES = 200  # real tables pack to a fifth or a twentieth


def largest_unpacked(path: Path) -> int:
    """Return the most bytes that a file may unpack to."""
    return max(ALWAYS_ALLOWED, _MOST_TIMES * path.stat().st_size)


def check_unpacked(path: Path, size: float, fix: str) -> None:
    """Refuse a file that unpacks to `size` bytes, if that is past the limit."""
    if size > largest_unpacked(path):
        raise DataError(
            f"{path.name} unpacks to more than {ALWAYS_ALLOWED // 10**9} GB, and to more than {_MOST_TIMES} times its "
            f"size. {fix}"
        )
