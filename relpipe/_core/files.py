"""Writing a file so that it appears whole or not at all, whenever the process dies or the disk fills."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from relpipe._core.errors import DataError, EngineError, first_line, is_full_disk
from relpipe._core.names import quoted

FULL_DISK = "no space is left on its disk. Make room"
_ABANDONED = 24 * 3600  # seconds, after which an untouched temporary file is that of a killed run


def is_url(place: object) -> bool:
    """Return whether a path is on a file system that only a cluster reads."""
    return isinstance(place, str) and bool(re.match(r"(?i)(file|hdfs|viewfs|s3a?|gs|abfss?|wasbs?|dbfs):/", place))


def check_folder(path: Path) -> None:
    """Check that a file's folder exists. Call it before the work, so that a mistake costs no time."""
    if not path.parent.is_dir():
        raise DataError(f"cannot write {quoted(path)}: there is no folder {quoted(path.parent)}. Create it first.")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a hidden temporary file, which takes the place of `path` once the block has finished it."""
    special = path.exists() and not path.is_file()  # such as /dev/stdout, which must not be replaced
    final = path if special else path.resolve()
    temporary = final if special else final.with_name(f".relpipe-{secrets.token_hex(6)}.part")
    try:
        yield temporary
        if not special:
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            if final.exists():
                shutil.copymode(final, temporary)
            temporary.replace(final)
    except (OSError, EngineError) as error:
        why = FULL_DISK if is_full_disk(error) else f"{first_line(error)}. Check the folder"
        raise DataError(f"cannot write {quoted(path)}: {why}, or name another file.") from error
    finally:
        with suppress(OSError):
            for each in () if special else final.parent.glob(".relpipe-*.part*"):
                if each.name.startswith(temporary.name) or time.time() - each.stat().st_mtime > _ABANDONED:
                    each.unlink()


def write_text_file(path: Path, text: str) -> None:
    """Write text as UTF-8, whole or not at all."""
    with atomic_file(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace")
