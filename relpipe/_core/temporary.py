"""Temporary folders. One that a killed process left behind is removed by the next process that makes one."""

import os
import shutil
import sys
import tempfile
import weakref
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import cache
from pathlib import Path

if sys.platform != "win32":
    import fcntl

_PREFIX, _LOCK = "relpipe-", ".relpipe-lock"


class TemporaryFolder(AbstractContextManager[Path]):
    """A private folder that holds a locked file. The system lifts that lock when the process ends, however it ends."""

    def __init__(self) -> None:
        _remove_abandoned(Path(tempfile.gettempdir()))
        self.path, undo = Path(tempfile.mkdtemp(prefix=_PREFIX)), ExitStack()
        self.remove = weakref.finalize(self, undo.close)
        undo.callback(shutil.rmtree, self.path, ignore_errors=True)
        if sys.platform != "win32":
            with suppress(OSError):  # on a file system without locks, the folder is never taken for abandoned
                draft = self.path / f"{_LOCK}.new"
                fcntl.flock(undo.enter_context(draft.open("wb")), fcntl.LOCK_EX)
                draft.rename(self.path / _LOCK)  # only now, so that no other process finds it unlocked

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *error: object) -> None:
        self.remove()


@cache
def _remove_abandoned(parent: Path) -> None:
    if sys.platform == "win32":
        return
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.getuid():
                with (folder / _LOCK).open("rb+") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)
