"""Where an embedding model's files lie: in a folder, or in one revision of a repository on the hub."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, Protocol

from relpipe._core import log
from relpipe._core.errors import DataError, UsageError, first_line
from relpipe._core.names import option, quoted
from relpipe._core.options import FilePath

EXAMPLE = "Xenova/all-MiniLM-L6-v2"


class DownloadError(DataError):
    """The hub could not say whether it has a file, or could not deliver it."""


class ModelStore(Protocol):
    """The files of one embedding model."""

    name: str  # on the hub, or the folder's path
    revision: str | None  # the hub's commit, once a file has been found
    has_downloaded: bool

    def find(self, *files: str) -> Path | None:
        """Return the first of some files that the model has, or None."""


def open_store(name: FilePath, revision: str | None) -> ModelStore:
    """Open the folder of this name or, if there is none, the hub's repository."""
    folder = Path(name).expanduser()
    if not folder.exists() and isinstance(name, str) and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        return HubRepository(name, revision)
    if not folder.is_dir():
        raise UsageError(
            f"{option('embed')}: {quoted(folder)} is neither a folder nor a name on the model hub, such as {EXAMPLE}."
        )
    return ModelFolder(folder)


def named_file(store: ModelStore, folder: str, file: str) -> Path:
    """Return a file that another of the model's files names, by its path from one of the model's folders."""
    if PureWindowsPath(file).anchor or ".." in PureWindowsPath(file).parts:  # which takes both kinds of slash
        raise DataError(
            f"the embedding model {quoted(store.name)} refers to {quoted(file)}, outside its folder. Name another."
        )
    path = str(PurePosixPath(folder, file))
    if (found := store.find(path)) is None:
        raise DataError(
            f"the embedding model {quoted(store.name)} needs {quoted(path)}, which it lacks. Copy it again."
        )
    return found


class ModelFolder:
    """A `ModelStore` on this machine."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self.name = str(self._folder)
        self.revision: str | None = None
        self.has_downloaded = False

    def find(self, *files: str) -> Path | None:
        return next((self._folder / file for file in files if (self._folder / file).is_file()), None)


class HubRepository:
    """A `ModelStore` on the hub, read through the hub's own cache. All files come from the commit of the first."""

    def __init__(self, name: str, revision: str | None) -> None:
        self.name = name
        self.revision = revision
        self.has_downloaded = False

    def find(self, *files: str) -> Path | None:
        """The network is used only if the cache has none of the files, and does not know them to be absent."""
        import huggingface_hub as hub

        cached = {file: hub.try_to_load_from_cache(self.name, file, revision=self.revision) for file in files}
        for file, path in cached.items():
            if isinstance(path, str):
                return self._pinned(file, path)
        return self._download([file for file, path in cached.items() if path is None])

    def _download(self, files: Sequence[str]) -> Path | None:
        import huggingface_hub as hub

        for file in files:
            try:
                with log.working(f"Downloading {self.name}"), _quiet(hub):
                    path = hub.hf_hub_download(self.name, file, revision=self.revision)
            except Exception as error:  # of the hub, of its HTTP client, or of the disk
                if _is_absent(error):
                    continue
                revision = f" at its revision {self.revision}" if self.revision else ""
                raise DownloadError(
                    f"cannot download the embedding model {quoted(self.name)}{revision} ({first_line(error)}). "
                    "Check the name and the network, or copy the model to a folder and name that with "
                    f"{option('embed', 'FOLDER')}."
                ) from error
            self.has_downloaded = True
            return self._pinned(file, path)
        return None

    def _pinned(self, file: str, path: str) -> Path:
        """Keep to the commit of a file, which the cache holds as snapshots/COMMIT/FILE."""
        self.revision = Path(path).parents[file.count("/")].name
        return Path(path)


def _is_absent(error: Exception) -> bool:
    """Return whether a download failed for lack of that file. A mirror of the hub says so by its status alone."""
    from huggingface_hub import errors

    if isinstance(error, errors.RemoteEntryNotFoundError):
        return True
    cause = error.__cause__
    return type(cause) is errors.HfHubHTTPError and cause.response.status_code == HTTPStatus.NOT_FOUND


@contextmanager
def _quiet(hub: Any) -> Iterator[None]:
    """Keep the hub's own bars and log lines off the terminal."""
    level, had_bars = hub.logging.get_verbosity(), not hub.utils.are_progress_bars_disabled()
    hub.logging.set_verbosity_error()
    hub.utils.disable_progress_bars()
    try:
        yield
    finally:
        hub.logging.set_verbosity(level)
        if had_bars:
            hub.utils.enable_progress_bars()
