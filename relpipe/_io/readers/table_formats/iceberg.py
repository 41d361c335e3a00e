"""Reading an Iceberg table from its folder, without the catalog that would name its current metadata file."""

import re
from collections.abc import Sequence
from typing import Any

from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import StaticTable
from pyiceberg.table.metadata import TableMetadata

from relpipe._core.errors import DataError
from relpipe._core.names import listed


def iceberg_rows(folder: str, metadata_files: Sequence[str]) -> Any:
    """Return the rows of the latest of the named metadata files, as a stream of Arrow batches."""
    name, metadata = _current(folder, metadata_files)
    files = _MovedFiles(metadata.location, folder)
    table = StaticTable(("static", name), metadata, f"{folder}/metadata/{name}", files, NoopCatalog("static"))
    return table.scan().to_arrow_batch_reader()


class _MovedFiles(PyArrowFileIO):
    """Finds a table's files in its folder. The metadata has their full paths, which in a copy are the original's."""

    def __init__(self, written_at: str, folder: str) -> None:
        super().__init__()
        self._prefix = _without_scheme(written_at).rstrip("/") + "/"
        self._folder = folder

    def new_input(self, location: str) -> PyArrowFile:
        path = _without_scheme(location)
        if path.startswith(self._prefix):
            return super().new_input(f"{self._folder}/{path.removeprefix(self._prefix)}")
        if self.parse_location(self._folder)[0] == "file" and self.parse_location(location)[0] != "file":
            raise DataError(f"its file {location} is not on this machine")
        return super().new_input(location)


def _without_scheme(location: str) -> str:
    """Return what file:///a, file:/a and /a have in common, as do s3://a and s3a://a."""
    return re.sub(r"^(\w+:)?/+", "", location)


def _current(folder: str, names: Sequence[str]) -> tuple[str, TableMetadata]:
    """Return the metadata file that was written last, unless a failed commit leaves it in doubt."""
    last_files = _without_successor(folder, names)
    name, latest = max(last_files.items(), key=lambda item: (item[1].last_updated_ms, _version(item[0])))
    for other_name, other in last_files.items():
        if other.table_uuid == latest.table_uuid:
            is_rival = other_name != name and _version(other_name) >= _version(name)
        else:  # a table that was dropped, or else this one is only what a refused CREATE left behind
            is_rival = not latest.snapshots
        if is_rival:
            raise DataError(
                f"only its catalog knows which of {listed([name, other_name])} is current. Pass that file as the "
                "source, or move the other away"
            )
    return name, latest


def _without_successor(folder: str, names: Sequence[str]) -> dict[str, TableMetadata]:
    """Read the metadata files that no other lists as an earlier version.

    A file lists only so many, so the oldest in each list is read for the ones before it.
    """
    files = PyArrowFileIO()
    last_files = {}
    superseded: set[str] = set()
    oldest_listed: set[str] = set()
    for name in sorted(names, key=lambda name: (_version(name), name), reverse=True):
        if name in superseded and name not in oldest_listed:
            continue
        metadata = FromInputFile.table_metadata(files.new_input(f"{folder}/metadata/{name}"))
        if name not in superseded:
            last_files[name] = metadata
        earlier = [entry.metadata_file.rpartition("/")[2] for entry in metadata.metadata_log]
        superseded.update(earlier)
        oldest_listed.update(earlier[:1])
    return last_files


def _version(name: str) -> int:
    """Return the number of a metadata file, which is named as v12.metadata.json or 00012-<uuid>.metadata.json."""
    return int(re.split(r"[-.]", name.removeprefix("v"))[0])
